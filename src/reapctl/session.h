/* session.h: gets requests answered (see control/handlers.h): by the daemon, or in this process while it is stopped.
 * In that case root becomes the state directory's owner for good, so that it leaves nothing the daemon cannot open. */
#pragma once

#include "reapctl/command.h"
#include "store/store.h"

/* The file that the command line names. The caller owns what load_config gives. */
const char *chosen_config_path(const Invocation *invocation);
Config *load_config(const Invocation *invocation);
const DaemonConfig *load_daemon_config(const Invocation *invocation);
/* The configuration with the cluster NAME in it, which need not have a kubeconfig yet. */
const Config *load_config_with(const Invocation *invocation, const char *name);

/* A request for COMMAND, with the invocation's cluster and namespace. Requests and answers last until exit. */
json_object *request_new(const Invocation *invocation, const char *command);
json_object *send_request(const Invocation *invocation, json_object *request);
/* The same, but it returns an exit status, having printed the error if that is not 0. */
int try_request(const Invocation *invocation, json_object *request, json_object **ret_answer);

void become_owner(const char *directory); /* if this is root */
/* The database, to read. It needs no daemon, and no configuration but [Daemon]. */
Store *open_history(const Invocation *invocation);
