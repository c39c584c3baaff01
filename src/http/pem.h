/* pem.h: certificates and keys, with better errors than a failed handshake would give. No error quotes a key. */
#pragma once

#include <openssl/ssl.h>

#include "base/clock.h"
#include "base/memory.h"

int pem_read(const char *path, char **ret, char **error);
char *pem_unindent(char *text); /* in place; OpenSSL finds no block in indented text */
bool pem_has_certificate(const char *pem);

/* Parsed once for all connections: libcurl would parse it for each, which is slow with OpenSSL 3. */
typedef struct ClientCertificate {
    X509 *leaf;
    STACK_OF(X509) * chain;
    EVP_PKEY *key;
    Usec expiry;
} ClientCertificate;

/* Fills CLIENT, which starts as zero and needs client_certificate_done after a failure too. */
int client_certificate_parse(ClientCertificate *client, const char *certificates, const char *key, char **error);
bool client_certificate_install(const ClientCertificate *client, SSL_CTX *context);
void client_certificate_done(ClientCertificate *client);
