/* names.h: one cluster has one name, since a second would escape the first one's pauses, DryRun and limits. Names that
 * watch different Namespaces of a cluster are no second names. */
#pragma once

#include "cluster/cluster.h"

/* VIEW, which was read under CLUSTER's name, shows a namespace that OTHER looks after too. */
bool names_overlap(const Cluster *cluster, const View *view, const Cluster *other);
/* NULL if CLUSTER's name is the only or the oldest one for VIEW's cluster; else why it is refused. */
char *name_refusal(const Cluster *cluster, const View *view);
/* Remembers which cluster the name stands for, unless it stood for another. */
void name_remember(Cluster *cluster);
/* Another name may yet turn out to stand for this cluster. That is waited for, but not for long. */
bool names_are_pending(const Cluster *cluster);
