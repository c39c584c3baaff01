/* facts.h: gathers what the rules need to know about one object. Private to this module. */
#pragma once

#include "cluster/cluster.h"
#include "rules/rules.h"

/* SOURCE is the cluster's view, or one that was read anew. Free the replicas with replicas_done. */
Facts gather_facts(const Cluster *cluster, const View *source, const Object *object);
/* Adds what only the guards need, which most objects never reach. */
void gather_for_guards(const Cluster *cluster, const View *source, Facts *facts);
