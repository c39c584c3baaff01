/* check.h: tries, ahead of need, all that reapd depends on. It changes nothing.
 * To try something more, write a Probe in a file of its own and list it in check.c. */
#pragma once

#include "control/call.h"
#include "prometheus/query.h"
#include "report/post.h"
#include "view/survey.h"

typedef enum Grade {
    GRADE_OK,
    GRADE_WARNING, /* reapd works, but some part of it would not */
    GRADE_PROBLEM, /* makes check fail */
} Grade;

typedef struct Inspection {
    Call *call;
    json_object *findings;
    json_object *shared; /* for a probe that compares clusters, under a key of its own */
    size_t open;
} Inspection;

/* Each is optional, and may be left unfinished by the end of the call: release what it starts with call_defer. A
 * reload can end CLUSTER and the configuration at any later turn, so keep copies. */
typedef struct Probe {
    void (*of_host)(Inspection *inspection);
    void (*of_cluster)(Inspection *inspection, const Cluster *cluster);
    void (*of_reachable_cluster)(Inspection *inspection, const Cluster *cluster); /* once its API server has answered */
} Probe;

extern const Probe probe_host, probe_servers, probe_clock, probe_identity, probe_view, probe_rights, probe_fence,
    probe_prometheus, probe_notify;

void check_credentials(Inspection *inspection, const Cluster *cluster, bool reachable);

/* CLUSTER is NULL for the host. TOPIC is one word, such as "permissions". */
void add_finding(Inspection *inspection, const char *cluster, const char *topic, Grade grade, const char *format, ...)
    PRINTF(5, 6);
/* Around work that goes on after the probe has returned. The last release answers the call. */
void inspection_hold(Inspection *inspection);
void inspection_release(Inspection *inspection);

/* A hold for one request. What has not ended by the end of the call is cancelled. */
typedef struct Errand {
    Inspection *inspection;
    char *name;         /* of the cluster or section that it is about */
    KubeClient *client; /* lent */
    KubeCall *request;
    Survey *survey;
    Post *post;
    UsageRequest *question;
} Errand;

Errand *errand_begin(Inspection *inspection, const char *name);
void errand_end(Errand *errand); /* from the request's callback */
