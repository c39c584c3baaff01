/* pem.h: checks of certificates and keys that give better errors than a failed handshake would. */
#pragma once

#include "base/base64.h"
#include "base/clock.h"
#include "base/memory.h"

/* A copy without what OpenSSL would stumble over: indents, and blocks joined without a line break. */
char *pem_tidy(const char *text);
int pem_read(const char *path, char **ret, char **error); /* tidied */

bool pem_has_certificate(const char *pem);
/* A copy that OpenSSL can read. Go takes a key in any encoding under any label, such as Talos's ED25519 PRIVATE KEY. */
char *pem_standard_key(const char *pem);
/* Gives the time at which the certificate expires. An error quotes nothing from the key. */
int pem_check_pair(const char *certificate, const char *key, Usec *ret_expiry, char **error);
