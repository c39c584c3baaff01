/* identity.h: the inside of http.h. A client certificate and its key, parsed once for all of a link's
 * connections: libcurl would parse them for each, which is slow with OpenSSL 3. */
#pragma once

#include <openssl/ssl.h>
#include <stdbool.h>

typedef struct HttpIdentity HttpIdentity;

/* From PEM text. Certificates after the first are its chain. */
int http_identity_new(const char *certificates, const char *key, HttpIdentity **ret, char **error);
void http_identity_free(HttpIdentity *identity);
bool http_identity_install(const HttpIdentity *identity, SSL_CTX *context);
