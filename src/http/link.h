/* link.h: the inside of http.h. A link is the connections to one server with one set of options. It has a
 * multi handle of its own, so that a new link is certain to mean a new connection. */
#pragma once

#include <sys/queue.h>

#include "base/loop.h"
#include "http/route.h"
#include "http/tls.h"

typedef struct HttpLink HttpLink;
typedef struct HttpTrunk HttpTrunk;
typedef TAILQ_HEAD(HttpCalls, HttpCall) HttpCalls;

struct HttpLink {
    LIST_ENTRY(HttpLink) siblings;
    HttpCalls calls;
    HttpClient *client; /* NULL once that is gone */
    HttpCall *pilot;    /* the call that is opening its first connection, or a trunk */
    size_t connections; /* trunks too */
    HttpTrunk **trunks;
    size_t n_trunks;
    bool http2; /* the server took it in the last handshake that offered it; until then, whether to offer it */
    TAILQ_ENTRY(HttpLink) line;
    bool in_line; /* for its turn to open a connection */
    bool retired; /* takes no new call, and goes with its last one */
    Timer chores;

    /* Called after each turn of libcurl, outside it. */
    void (*turned)(HttpLink *link);
    CURLM *multi;
    Timer curl_timer;
    HttpRoute route;
    HttpTls *tls;
};

int http_link_new(const char *origin, const HttpOptions *options, HttpLink **ret, char **error);
void http_link_free(HttpLink *link);
