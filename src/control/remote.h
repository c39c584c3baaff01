/* remote.h: the client's end of the control socket. It blocks. */
#pragma once

#include "base/json.h"

/* -ECONNREFUSED, with no error text, if no daemon listens at PATH. TIMEOUT is the handler's own. */
int remote_call(const char *path, json_object *request, Usec timeout, json_object **ret_reply, char **error);
