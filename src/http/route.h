/* route.h: the inside of http.h. The way to one server: by which proxy, and under which TLS name. */
#pragma once

#include <curl/curl.h>

#include "http/http.h"

typedef struct HttpRoute {
    char *origin; /* scheme://host:port */
    char *proxy;  /* empty for none */
    char *tls_server_name, *host_header;
    struct curl_slist *connect_to;
} HttpRoute;

HttpRoute http_route_choose(const char *origin, const HttpOptions *options);
void http_route_done(HttpRoute *route);

bool http_route_suits_http2(const HttpRoute *route);
/* Points EASY at URL by this route. HEADERS may gain one. */
void http_route_aim(const HttpRoute *route, CURL *easy, const char *url, struct curl_slist **headers);
