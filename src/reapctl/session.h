/* session.h: gets requests answered (see control/handlers.h): by the daemon, or in this process while it is stopped.
 * In that case root becomes the state directory's owner for good, so that it leaves nothing the daemon cannot open. */
#pragma once

#include "reapctl/command.h"
#include "store/store.h"

typedef struct Session Session;

Session *session_new(const Invocation *invocation);
void session_free(Session *session);
DEFINE_CLEANUP(Session *, session_free)

/* A request for COMMAND, with the invocation's cluster and namespace. */
json_object *request_new(const Invocation *invocation, const char *command);

/* These return an exit status, having printed the error if it is not 0. REQUEST is lent. */
int session_request(Session *session, json_object *request, json_object **ret_answer);
int request_once(const Invocation *invocation, json_object *request, json_object **ret_answer);
int become_owner(const char *directory); /* if this is root */
/* The database, to read. It needs no daemon, and no configuration but [Daemon]. */
int open_history(const Invocation *invocation, Store **ret);
