/* limits.h: which rate limit a verdict is under, and how it is spent. */
#pragma once

#include "cluster/cluster.h"
#include "rules/rules.h"

/* What an action has spent. The key is NULL if that is nothing. */
typedef struct QuotaUse {
    char *key;
    Usec opened;
} QuotaUse;

void gather_limit(const Cluster *cluster, const Verdict *verdict, Facts *facts); /* its rate and quota */
QuotaUse limit_spend(Cluster *cluster, const Object *object, const Verdict *verdict);
/* MaxFences counts nodes, not tries: one whose fence was begun in this outage can be finished, on any host. */
void limit_note_fence(Cluster *cluster, const Node *node, const Policy *policy);
