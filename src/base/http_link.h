/* http_link.h: the inside of http.h. A link is the connections to one server with one set of options. It has a
 * multi handle of its own, so that a new link is certain to mean a new connection. */
#pragma once

#include <curl/curl.h>
#include <sys/queue.h>

#include "base/http.h"
#include "base/http_identity.h"
#include "base/loop.h"

typedef struct HttpLink HttpLink;

struct HttpLink {
    LIST_ENTRY(HttpLink) siblings;
    TAILQ_HEAD(, HttpCall) calls;
    HttpClient *client; /* NULL once that is gone */
    HttpCall *pilot;    /* the call that is opening its first connection */
    size_t connections;
    TAILQ_ENTRY(HttpLink) line;
    bool in_line; /* for its turn to open a connection */
    bool retired; /* takes no new call, and goes with its last one */
    Timer chores;

    /* Called after each turn of libcurl, outside it. */
    void (*turned)(HttpLink *link);
    CURLM *multi;
    Timer curl_timer;

    char *origin; /* scheme://host:port */
    char *proxy, *tls_server_name, *host_header;
    struct curl_slist *connect_to;
    HttpIdentity *identity;
    int ca_fd;
    bool insecure;
};

int http_link_new(const char *origin, const HttpOptions *options, HttpLink **ret, char **error);
void http_link_free(HttpLink *link);
/* Points EASY at URL by way of this link. HEADERS may gain one. */
void http_link_aim(const HttpLink *link, CURL *easy, const char *url, struct curl_slist **headers);
