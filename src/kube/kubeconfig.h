/* kubeconfig.h: one context of a kubeconfig, read as kubectl reads it, with the files that it names. */
#pragma once

#include "base/json.h"

typedef struct ExecPlugin {
    char **argv; /* NULL if there is none, or if other credentials take its place */
    char **environment;
    char *api_version, *install_hint;
} ExecPlugin;

/* What is not set is NULL. Certificates and keys are PEM text. */
typedef struct Kubeconfig {
    char *context;
    char *server; /* with a scheme, and without a trailing slash */
    char *ca, *tls_server_name, *proxy;
    bool insecure;

    char *certificate, *key;
    char *token, *token_file;
    char *basic; /* base64 of username:password */
    ExecPlugin exec;
    char **impersonation; /* as headers */
    Usec expiry;          /* of the certificate or the inline token; else NEVER */

    char **files, **stamps; /* what was read, and the state it was in */
} Kubeconfig;

/* A NULL path means $KUBECONFIG, or else ~/.kube/config. A NULL context means the current one. An error names the
 * file and line, and holds no secret. */
int kubeconfig_load(const char *path, const char *context, Kubeconfig **ret, char **error);
bool kubeconfig_outdated(const Kubeconfig *config);
void kubeconfig_free(Kubeconfig *config);
DEFINE_CLEANUP(Kubeconfig *, kubeconfig_free)

/* ADDRESS in the form of Kubeconfig.server. */
char *kubeconfig_server_url(const char *address);
