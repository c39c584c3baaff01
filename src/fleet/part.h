/* part.h: what a cluster may have besides its view and its rules. To add one, list it in parts.c. */
#pragma once

#include "fleet/fleet.h"

/* Only configure and free are required. The others are called only while the state is not NULL. No part runs in a
 * replay. */
typedef struct ClusterPart {
    /* When the cluster is made, and after each reload. *STATE is NULL at first, and may stay or become so. */
    void (*configure)(Cluster *cluster, void **state);
    /* Adds to cluster->policies with APPEND. A part whose policies change calls member_update_policies. */
    void (*add_policies)(void *state);
    /* The state of the view, the store or the pauses has changed. */
    void (*review)(void *state);
    void (*warn)(const void *state, char ***warnings);
    /* reapd is about to exit, and waits a little for idle. So does --once, without a limit. */
    void (*stop)(void *state);
    bool (*idle)(const void *state);
    void (*free)(void *state); /* after the cluster's actions, before its client */
} ClusterPart;

extern const ClusterPart *const cluster_parts[];
extern const size_t n_cluster_parts;

void *cluster_part(const Cluster *cluster, const ClusterPart *part); /* its state, or NULL */
void member_update_policies(Cluster *cluster);
