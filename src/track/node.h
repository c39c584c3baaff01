/* node.h: what a node is, how long it has been as it is, and whether it is known to be off. Pure functions. */
#pragma once

#include "base/set.h"
#include "view/facts.h"

#define CONDITION_SLOTS 16

typedef struct NodeMemory {
    Uid uid;
    Readiness ready;
    Seconds transition;
    Usec since;        /* it has had that readiness since */
    Usec empty_since;  /* it has been watched, Ready and empty, since; or 0 */
    Usec last_used;    /* when a pod that makes it used was last seen to come or go; or 0 */
    Usec declared_off; /* when the out-of-service taint was added, if that is known */
    bool came_back;    /* its kubelet has spoken since */
    Usec booted;       /* when its boot ID was seen to change, or 0 */
    /* When a condition was seen to change, by a hash of its type. Two that share a slot only make a wait longer. */
    Seconds condition_changed[CONDITION_SLOTS];
} NodeMemory;

/* The default of nodeLeaseDurationSeconds. A kubelet renews its Lease four times in that. */
#define NODE_LEASE_DURATION (40 * SECOND)
#define FENCED "fenced" /* the value of OFF_KEY after a fence */

typedef struct LeaseMemory {
    Seconds renewed; /* by the node's own clock */
    Usec heard;      /* when that was; 0 if there is no Lease */
    Usec watched_since;
    Seconds duration; /* as the Lease states it */
} LeaseMemory;

/* How long a kubelet may be quiet. It states that only when it makes its Lease, so a short time may be out of date. */
static inline Usec lease_lifetime(Seconds stated) {
    return MAX(usec_of(stated), NODE_LEASE_DURATION);
}

/* A kubelet whose clock is behind looks silent until it is seen to renew: allow one and a half of its turns. */
static inline Usec lease_watched_enough(const LeaseMemory *lease) {
    return lease->watched_since + lease_lifetime(lease->duration) * 3 / 8;
}

/* OLD is zero at first sight. */
LeaseMemory lease_memory_advance(LeaseMemory old, const Lease *lease, Usec now);
NodeMemory node_memory_advance(NodeMemory old, const Node *node, Usec now);

const Taint *node_taint(const Node *node, const char *key);
bool node_is_unhealthy(const Node *node); /* a missing Ready condition is not */
bool node_is_fenced(const Node *node);
bool repair_owns_cordon(const Node *node);
/* The out-of-service taint says so, whoever added it, and the kubelet has been silent ever since. */
bool node_is_off(const Node *node, const NodeMemory *memory);

/* Another of NODES whose kubelet is alive, on the same machine as NODE. Addresses repeat between networks. */
const Node *node_alive_as(const Node *node, const Set *nodes, bool same_network);
const char *node_shared_identity(const Node *a, const Node *b); /* what shows that, such as "system UUID" */

bool pod_outlasts_taint(const Pod *pod); /* it stays on a node that is out of service, until someone deletes it */
bool pod_is_workload(const Pod *pod);    /* it is neither a DaemonSet's nor static */
bool pod_uses_node(const Pod *pod);      /* that, and it has not finished */
const Pod *first_workload_pod(const Pod *pods); /* that uses the node, among a node's pods */
bool pod_is_stateful(const Pod *pod);           /* a second copy of it on another node can corrupt data */

/* The nodes that have one Role. */
typedef struct Members {
    size_t total, staying; /* the second are Ready, and not about to be powered off */
} Members;

/* All the nodes at a glance. One that reapd removed within a day still counts, as unhealthy. */
typedef struct NodeCounts {
    size_t total, unhealthy, removed;
    size_t workers, workers_down; /* the same without the control plane */
    size_t recent;                /* the unhealthy ones that turned so within a day */
    size_t limit;                 /* MaxUnhealthy, as a count */
    bool too_many_down;           /* by that limit, or because most workers are */
    size_t troubled;              /* those that are down, sick or under repair */
    bool too_many_troubled;
    Usec quiet_until; /* the end of the wait after a mass failure; NEVER during one */
    Usec calm_since;  /* when too many last ceased to be down, or 0 */
} NodeCounts;
