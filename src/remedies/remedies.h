/* remedies.h: turns a verdict or an operator's order into the steps of a remedy. */
#pragma once

#include "act/act.h"
#include "judge/judge.h"

/* The owner fills in cluster and judge. */
typedef struct Remedies {
    Actions actions;
    Cluster *cluster;
    const Judge *judge;
    /* With cluster->leads: whether the cluster has confirmed that since SINCE, on clock_boot(), and knows of the quota
     * spent until then. If not, it is asked to, and actions_wake follows. */
    bool (*confirms_lead)(Cluster *cluster, Usec since);

    TAILQ_HEAD(, LogCapture) captures; /* that wait for their turn */
    size_t capturing;
    LIST_HEAD(, SharedRead) shared_reads;

    /* Tell the agenda. */
    void (*ended)(void *userdata, const Action *action, Ending ending);
    void (*outdated)(void *userdata, const Action *action);
    void *userdata;
} Remedies;

/* Takes up the intents that an earlier process left unknown. Unless AUTOMATIC, it only carries out orders. */
int remedies_start(Remedies *remedies, bool automatic);
void remedies_done(Remedies *remedies);

const Step *step_for(const Record *record); /* NULL if it is no record of a write */
void remedy_verdict(Remedies *remedies, const Object *object, const Verdict *verdict); /* due, and no dry run */
void remedy_order(Remedies *remedies, const Order *order);                             /* copies it */

/* An order that outlives the cluster that it was given to, because a reload makes that anew. */
typedef struct OpenOrder {
    Record *record;
    Order order;
} OpenOrder;

/* Adds them to *ORDERS. Their intents stay in the database, as after a crash. */
void remedies_hand_over(Remedies *remedies, OpenOrder **orders, size_t *count);
void remedies_take_over(Remedies *remedies, OpenOrder *open); /* frees its record; REMEDIES may be NULL */

/* A hold gets its annotations back if they were wiped, and a workload that runs loses them. */
bool annotations_are_wrong(const Cluster *cluster, const Workload *workload); /* and reapd's to correct */
bool annotations_are_paused(const Cluster *cluster, const Object *workload);
void annotations_correct(Remedies *remedies, const Workload *workload);
