/* judge.h: puts the facts about one object to every policy. It changes nothing, and explain,
 * replay, dry runs and real runs all come through it. */
#pragma once

#include "judge/lookups.h"
#include "judge/witness.h"

/* Where the facts about one cluster come from. */
typedef struct Judge {
    const Cluster *cluster;
    Witness *witness;
    Lookups *lookups;
} Judge;

typedef struct JudgeOptions {
    const View *fresh; /* the object and its pods as they were read anew; NULL is the cluster's view */
    bool quota_paid;   /* this action is under way, and has spent its part of the rate limit */
    Checks *checks;    /* receives every check of every policy */
    Reads *reads;      /* without it, the guards make do with what was last looked up */
    bool ordered;      /* the node's repair is an order that has not been noted yet */
    bool ahead;        /* an action that is not due yet is withheld already, if it will be then */
    bool no_lookups;   /* the guards that would need one pass */
} JudgeOptions;

/* OBJECT is a workload, pod or node. A verdict that is due has an obstacle if this host cannot act on it. */
Verdict judge_object(const Judge *judge, const Object *object, JudgeOptions options);
Kubelet judge_kubelet(const Judge *judge, const Node *node, Reads *reads);
bool record_is_of(const Record *record, const Policy *policy); /* that policy decided; it may be NULL */
/* Whether the filters of a [CrashLoop] policy admit it. */
bool judge_covers(const Cluster *cluster, const Policy *policy, const Object *workload);
