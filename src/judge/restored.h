/* restored.h: a node that was restored is not removed again until it has been back, or a day has passed.
 * The Node has the time of its restore, so every host knows that. That it has been back, each host sees for itself. */
#pragma once

#include "cluster/cluster.h"
#include "rules/rules.h"

void gather_restored(const Cluster *cluster, Facts *facts);
/* NODE is Ready, and no rule has a reason to remove it. */
void note_node_back(Cluster *cluster, const Node *node);
