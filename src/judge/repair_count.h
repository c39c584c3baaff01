/* repair_count.h: reapd's own copy of a Node's reapd/repairs, so that erasing that does not reset MaxRepairs.
 * It is kept among the quotas, which the hosts share. */
#pragma once

#include "cluster/cluster.h"

const char *repair_count_entries(const Cluster *cluster, const Node *node); /* as in the annotation; lent, or NULL */
/* For a node whose step is known. It counts that repair once, however often it is called. */
void repair_count_note(Cluster *cluster, const Node *node, Rate limit);
void repair_count_reset(Cluster *cluster, const char *name);
void repair_count_sweep(Cluster *cluster);
