/* client_state.h: the inside of client.h, shared with its calls and with reflectors. */
#pragma once

#include <sys/queue.h>

#include "base/loop.h"
#include "kube/client.h"
#include "kube/credentials.h"
#include "kube/server_clock.h"

typedef enum KubeChange {
    KUBE_MOVED,        /* the kubeconfig names another server or CA: nothing read so far can be trusted */
    KUBE_RECONNECTING, /* a watch is starting again after a failure, in which the cluster may have been replaced */
    KUBE_SWITCHED,     /* another of the servers has begun to answer; told inside libcurl */
} KubeChange;

typedef struct KubeListener {
    LIST_ENTRY(KubeListener) siblings;
    void (*changed)(struct KubeListener *listener, KubeChange change); /* must not add or remove listeners */
} KubeListener;

struct KubeClient {
    char *name, *path, *context, *first_server;
    char **spare_servers;
    bool read_only;

    Kubeconfig *config; /* the last one that could be used */
    char *config_error; /* why the present one cannot */
    Timer config_timer;
    Credentials *credentials;

    char **servers;
    size_t server;    /* the one in use */
    size_t answering; /* the last one in use that answered well */
    char *shown_server;
    HttpClient *http;
    char *certificate; /* that http presents */
    ServerClock clock;

    LIST_HEAD(, KubeCall) calls;
    LIST_HEAD(, KubeListener) listeners;
};

struct KubeCall {
    LIST_ENTRY(KubeCall) siblings;
    KubeClient *client;
    KubeRequest request; /* without its strings and body */
    char *method, *path, *body;
    char **headers;
    Timer timer;
    Usec deadline;
    bool waiting;    /* for credentials */
    char *abandoned; /* why it must not go on */
    bool sent;

    HttpCall *http;
    size_t server; /* to which it was last sent */
    char *shown_server;
    uint64_t serial;
    Usec sent_at;
    bool answered, withdrawn;
    size_t refusals, throttles, failovers;
};

/* Reads the kubeconfig again if it has changed, which may end calls and tell listeners. */
void kube_client_refresh(KubeClient *client);
void kube_client_use_certificate(KubeClient *client, const Authentication *authentication);
/* Moves on to the next server, unless that has happened since FAILED was in use. */
void kube_client_fail_over(KubeClient *client, size_t failed);
void kube_client_answered(KubeClient *client, size_t server);
void kube_client_notify(KubeClient *client, KubeChange change);
