/* tls.h: the inside of http.h. The TLS of a link's connections: whom they trust, which certificate they present,
 * and whether they offer HTTP/2. It must outlive them. */
#pragma once

#include <curl/curl.h>

#include "http/http.h"

typedef struct HttpTls HttpTls;

int http_tls_new(const HttpOptions *options, HttpTls **ret, char **error);
void http_tls_free(HttpTls *tls);

void http_tls_apply(HttpTls *tls, CURL *easy, bool offer_http2);
bool http_tls_took_http2(const HttpTls *tls); /* the server, in the last handshake that offered it */
