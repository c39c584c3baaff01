/* credentials.h: what authenticates a request, kept current: token files are read again, and an exec plugin
 * is run off the loop, cached, and run again before its answer expires. */
#pragma once

#include "kube/kubeconfig.h"

typedef struct Credentials Credentials;

/* Lent until the next call, or the next turn of the loop. */
typedef struct Authentication {
    const char *authorization; /* a whole header; may be NULL */
    const char *certificate, *key;
    uint64_t serial;
} Authentication;

/* CONFIG is lent. ANSWERED runs from the loop each time that a plugin has finished. */
Credentials *credentials_new(const Kubeconfig *config, void (*answered)(void *userdata), void *userdata);
void credentials_free(Credentials *credentials);

/* -EAGAIN while the plugin has to be waited for. */
int credentials_get(Credentials *credentials, Authentication *ret, char **error);
/* The server answered 401 to the authentication with this serial. */
void credentials_refused(Credentials *credentials, uint64_t serial);
