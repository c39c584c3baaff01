/* server.h: the control socket. A client sends one request as a line of JSON, and reads one reply to the end.
 * Requests are bounded in size, time and number, so no client can stall the daemon. */
#pragma once

#include <sys/un.h>

#include "fleet/fleet.h"

typedef struct ControlServer ControlServer;

/* -EADDRINUSE if another daemon answers at PATH. */
int control_server_new(Fleet *fleet, const char *path, ControlServer **ret, char **error);
void control_server_free(ControlServer *server); /* comes before fleet_free */
DEFINE_CLEANUP(ControlServer *, control_server_free)

int control_address(const char *path, struct sockaddr_un *ret, char **error);
/* The client's end, which blocks. -ECONNREFUSED, with no error text, if no daemon listens at PATH. */
int remote_call(const char *path, json_object *request, Usec timeout, json_object **ret_reply, char **error);
