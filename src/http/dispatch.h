/* dispatch.h: the inside of http.h. Decides when a link's queued calls go, and by which connection. */
#pragma once

#include "http/link.h"

/* From then on, the link's chores start its calls, and remove it once it is retired and has none. */
void http_dispatch_add(HttpLink *link);
/* Takes the link off its list and frees it. It must have no call. */
void http_dispatch_remove(HttpLink *link);
