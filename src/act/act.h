/* act.h: turns a verdict or an operator's order into a write. No other module changes a workload, pod or node.
 * The intent is stored before the request leaves, so a crash hides no action; one whose reply was lost stays
 * `unknown`, and its object locked, until a read settles it. */
#pragma once

#include "act/judge.h"

/* Also takes up the intents that an earlier process left unknown. */
int actions_new(Cluster *cluster, Actions **ret);
/* Orders still open get an error, and writes in flight stay unknown. */
void actions_free(Actions *actions);
/* Begins nothing more and calls off what has not been sent. Writes in flight go on. */
void actions_stop(Actions *actions);

/* Once the rules can be asked: starts settling what an earlier process left, and takes up a new limit of turns. */
void actions_resume(Actions *actions);

bool actions_lock(const Actions *actions, const Object *object); /* an action on that name is open */
bool actions_idle(const Actions *actions); /* none is open, but for those that only time can settle */
size_t actions_open(const Actions *actions);
size_t actions_failed(const Actions *actions); /* since the start, those left unknown included */

/* A record of VERDICT with its evidence, for a dry run or a withheld action as for a real one. */
Record *record_of_verdict(const Cluster *cluster, const Object *object, const Verdict *verdict, Result result);
/* VERDICT is due, and no dry run. */
void act_on_verdict(Cluster *cluster, const Object *object, const Verdict *verdict);

/* Runs once, from the loop. RECORD is NULL if the order was refused, and ERROR is NULL only if it is done (or a
 * dry run that would have been). detail.advice says what is left to do. Both are lent. */
typedef void (*OrderDone)(void *userdata, const Record *record, const char *error);

/* An order needs no view, no policy and no leadership, and obeys neither DryRun, a pause nor a rate limit. */
typedef struct Order {
    /* ACTION_RESTORE: a workload, from its record or else its annotations; or a removed or fenced node.
     * ACTION_CONFIRM_OFF, ACTION_FENCE: a node. A fence is answered with the record of its last step. */
    ActionType action;
    Kind kind;
    const char *namespace, *name;
    int64_t record;   /* restore: the very record to undo, or 0 for the newest */
    int32_t replicas; /* restore: 0 is the previous count */
    Mask allow;       /* fence: the guards to lift */
    bool dry_run;     /* checks everything, writes and records nothing */
    const char *actor;
    OrderDone done;
    void *userdata;
} Order;

void act_on_order(Cluster *cluster, const Order *order); /* copies it */
