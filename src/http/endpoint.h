/* endpoint.h: how to reach one server: through which proxy, under which TLS name, and with which certificates. */
#pragma once

#include <curl/curl.h>

#include "http/http.h"
#include "http/pem.h"

/* It must outlive its connections. */
typedef struct HttpEndpoint {
    char *origin; /* scheme://host:port */
    char *proxy;  /* empty for none */
    char *tls_server_name, *host_header;
    struct curl_slist *connect_to;
    ClientCertificate client;
    int ca_fd; /* libcurl 7.76 takes a CA only as a file */
    bool insecure;
    bool http2; /* whether to offer it; cleared when the server declines */
} HttpEndpoint;

/* ORIGIN may be NULL, which is an error. ENDPOINT needs http_endpoint_done after a failure too. */
int http_endpoint_init(HttpEndpoint *endpoint, const char *origin, const HttpOptions *options, char **error);
void http_endpoint_done(HttpEndpoint *endpoint);
/* Points EASY at URL. */
void http_endpoint_apply(HttpEndpoint *endpoint, CURL *easy, const char *url, bool offer_http2);
