/* fence_facts.h: what the rule for FenceAfter needs to know. */
#pragma once

#include "cluster/cluster.h"
#include "rules/rules.h"

void gather_for_fence(const Cluster *cluster, const View *source, Facts *facts);

/* NULL, unless another cluster's view has a node of that name with the same device; then what to tell the operator. */
char *fence_namesake(const Cluster *cluster, const char *node);
/* A machine that reapd has powered on since its taint is not off, whatever the taint says. */
void heed_power_on(const Cluster *cluster, Facts *facts);

/* An operator on this host ordered the node's taint, or the power-on that brought it back. */
bool untaint_finishes_order(const Cluster *cluster, const Facts *facts);
