/* trunk.h: the inside of http.h. A trunk is one HTTP/2 connection that carries many streamed reads, so that a
 * cluster's watches do not cost a TLS connection each.
 *
 * libcurl makes the connection and nghttp2 speaks on it. libcurl's own HTTP/2 will not do: 7.88 overlooks bytes in
 * its input buffer (cf_h2_data_pending in lib/http2.c), and so leaves a reply undelivered on a quiet connection. */
#pragma once

#include "http/call.h"

/* Takes over EASY, a finished CONNECT_ONLY transfer whose server chose HTTP/2. */
HttpTrunk *http_trunk_new(HttpLink *link, CURL *easy);
/* It must carry no call. */
void http_trunk_free(HttpTrunk *trunk);

bool http_trunk_has_room(const HttpTrunk *trunk);
/* Its connection is over, and it has no call left. */
bool http_trunk_spent(const HttpTrunk *trunk);

void http_trunk_carry(HttpTrunk *trunk, HttpCall *call);
/* Cancels the call's stream if that is still open. */
void http_trunk_drop(HttpCall *call);
