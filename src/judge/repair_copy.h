/* repair_copy.h: reapd's own copy of what it wrote into a Node's reapd/repair.
 * A kubelet may annotate its Node, so the annotation is believed only while it matches the copy. That is kept among the
 * quotas, which are on disk, and shared with a standby, before a write leaves. */
#pragma once

#include "cluster/cluster.h"

#define REASON_REPAIR_LOST "repair-lost" /* of the record that says that a machine was left off */

/* For a write of REPAIR that is conditional on the version of NODE. */
void repair_copy_note(Cluster *cluster, const Node *node, const Repair *repair);
bool repair_is_known(const Cluster *cluster, const Node *node);
bool repair_is_ordered(const Cluster *cluster, const Node *node);

/* Forgets what the node of that name no longer shows, so that nobody can put it back. If that leaves its machine off,
 * a record says so. The nodes must be in full view. */
void repair_copy_review(Cluster *cluster, const char *name);
char **repair_copy_nodes(const Cluster *cluster);
