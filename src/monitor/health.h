/* health.h: how a cluster and the fleet are doing, for status, metrics and alerts. */
#pragma once

#include "member/member.h"

#define CREDENTIAL_NOTICE (30 * DAY)
/* The Date header has whole seconds, and a slow reply adds to that. */
#define NOTABLE_SKEW (30 * SECOND)

typedef struct Health {
    bool connected; /* the API server answers */
    bool fresh;     /* everything that the policies need is current */
    Usec view_age;  /* 0 while fresh; NEVER if it never was */
    char *error;    /* why it is not fresh */
    char **warnings;
} Health;

Health cluster_health(const Cluster *cluster);
Health cluster_connection(const Cluster *cluster); /* only what the feed tells, without warnings */
void health_done(Health *health);

/* What the control plane's devices and endpoints say while the cluster is not connected, or NULL. Sets *PENDING while
 * some have yet to answer. */
json_object *cluster_outage(const Cluster *cluster, const Health *health, bool *pending);

/* INCIDENTS has those that were announced and are not over, and is brought up to date. */
void check_incidents(const Cluster *cluster, json_object *incidents);

/* A sentence, by UID, for each retry and repair that this host has no live rule to finish. */
json_object *cluster_unfinished(const Cluster *cluster);

char *credential_warning(const Cluster *cluster); /* NULL until CREDENTIAL_NOTICE before the expiry */

/* Pods that cannot leave a silent node. Returns their number; VISIT may be NULL. */
size_t cluster_stranded(const Cluster *cluster, void (*visit)(void *userdata, const Pod *pod), void *userdata);
bool node_is_known_off(const Cluster *cluster, const Node *node);
size_t node_stranded(const Cluster *cluster, const Node *node, void (*visit)(void *userdata, const Pod *pod),
                     void *userdata);

char **fleet_warnings(const Fleet *fleet); /* about the daemon as a whole */
char *fleet_summary(const Fleet *fleet);   /* one line, for the service manager */
char *fleet_metrics(const Fleet *fleet);   /* in Prometheus's text format */

typedef struct AbsentNode {
    const char *name;
    const char *state; /* "off", "may be off" or "removed" */
    Usec since;
    const Record *record; /* NULL if this host has none */
} AbsentNode;

/* Negative if the history could not be read. */
int cluster_absent_nodes(const Cluster *cluster, void (*visit)(void *userdata, const AbsentNode *node), void *userdata);
