/* client.h: requests to one cluster's API server, with its credentials and its clock. Knows no rule.
 * Callbacks come from the loop, never from inside the call that started the request. */
#pragma once

#include "base/json.h"
#include "http/http.h"
#include "model/kind.h"

typedef struct KubeClient KubeClient;
typedef struct KubeCall KubeCall;

typedef struct KubeOptions {
    const char *name;                 /* the cluster's, for the log */
    const char *kubeconfig, *context; /* NULL as for kubeconfig_load */
    char *const *servers;             /* to fail over to */
    bool read_only;                   /* refuses everything but GET */
    const char *server;               /* optional: a URL in place of the kubeconfig's */
} KubeOptions;

/* Never fails: while the kubeconfig cannot be used, requests fail with the reason, and the file is tried again. */
KubeClient *kube_client_new(const KubeOptions *options);
void kube_client_free(KubeClient *client); /* its lists and calls must be gone */

/* A lower bound of the API server's time, or 0 before its first reply. */
Usec kube_now(const KubeClient *client);
Usec kube_clock_skew(const KubeClient *client);        /* this host's clock less the server's */
Usec kube_credential_expiry(const KubeClient *client); /* of what reapd cannot renew by itself; else NEVER */
const char *kube_server(const KubeClient *client);     /* the address in use, without credentials; may be NULL */

/* PREFIX[/namespaces/NAMESPACE]/RESOURCE[/NAME], escaped. Either may be NULL. */
char *kube_path(Kind kind, const char *namespace, const char *name);

typedef struct KubeReply {
    int status;        /* 0 if no whole reply came */
    const char *error; /* NULL for 2xx; else a sentence, with the server's own message */
    bool sent;         /* false only if the request certainly never left */
    bool gone;         /* a 404 whose Status names the object, so not an unknown path or a proxy's page */
    bool timed_out;
    Usec retry_after;
    const char *content_type, *body;
    size_t size;
} KubeReply;

typedef struct KubeRequest {
    const char *method;       /* NULL is GET */
    const char *path;         /* with its query */
    const char *accept;       /* NULL is JSON */
    const char *content_type; /* NULL is a merge patch for PATCH, else JSON */
    json_object *body;        /* lent */
    Usec timeout;             /* 0 is 15 s */
    size_t limit;             /* of the reply; 0 is the default */
    /* Optional: asked just before each send, which may come late (credentials, 401, 429). False ends it unsent.
     * For a write it is asked again as the body leaves, inside libcurl, so it must not start or cancel requests. */
    bool (*may_send)(void *userdata);
    /* Optional, and as in HttpRequest. */
    int (*stream)(void *userdata, const HttpReply *head, const char *bytes, size_t size);
    Usec idle_timeout;
    bool bulk, watch;
    bool takes_429; /* as an answer, which it is to an eviction */
    void (*done)(void *userdata, const KubeReply *reply);
    void *userdata;
} KubeRequest;

/* Renews credentials and tries again once after 401, and a few times after 429. A write that may have reached the
 * server is never repeated, and the server is asked to give it up at the timeout too. The call is freed after done, or
 * by kube_cancel, which takes NULL. */
KubeCall *kube_request(KubeClient *client, const KubeRequest *request);
void kube_cancel(KubeCall *call);
