/* facts.h: gathers what the rules need to know about one object. */
#pragma once

#include "cluster/cluster.h"
#include "rules/rules.h"

/* SOURCE is the cluster's view, or one that was read anew. Free the replicas with replicas_done. */
Facts gather_facts(const Cluster *cluster, const View *source, const Object *object);
/* Adds what only the guards need, which most objects never reach. */
void gather_for_guards(const Cluster *cluster, const View *source, Facts *facts);
/* For a node. It walks the nodes of every cluster. */
void gather_same_machine(const Cluster *cluster, const View *source, Facts *facts);

/* fence_facts.c */
void gather_for_fence(const Cluster *cluster, const View *source, Facts *facts);
/* NULL, unless another cluster's view has a node of that name with the same device; then what to tell the operator. */
char *fence_device_conflict(const Cluster *cluster, const char *node);
/* A machine that reapd has powered on since its taint is not off, whatever the taint says. */
void gather_power_on(const Cluster *cluster, Facts *facts);
/* An operator on this host ordered the node's taint, or the power-on that brought it back. */
bool untaint_finishes_order(const Cluster *cluster, const Facts *facts);

/* repair_facts.c */
void gather_repair(const Cluster *cluster, Facts *facts);
void gather_other_repair(const View *source, Facts *facts);
/* The rule that began the node's repair, or the defaults in dry run if that is gone. */
const Policy *repair_policy(const Cluster *cluster, const Node *node);
Sickness cluster_sickness(const Cluster *cluster, const Node *node, const NodeMemory *memory); /* by any rule */
bool node_is_troubled(const Cluster *cluster, const Node *node); /* it is down, sick or under repair */
void count_troubled_nodes(const Cluster *cluster, const View *source, NodeCounts *counts); /* the rest is counted */
bool cluster_has_ordered_repair(const Cluster *cluster);

/* restored.c */
void gather_removal(const Cluster *cluster, Facts *facts); /* registered.c */
void gather_restored(const Cluster *cluster, Facts *facts);
void note_node_back(Cluster *cluster, const Node *node); /* it is Ready, and no rule has a reason to remove it */

/* consent.c. An action that is UNDER_WAY has passed its window and its approval. */
void gather_consent(const Cluster *cluster, const Verdict *verdict, bool under_way, Facts *facts);
int64_t find_approval_request(const Cluster *cluster, Uid uid, ActionType action); /* the record that stands, or 0 */
