/* remedy.h: what the files of the remedies share. Private to this module. */
#pragma once

#include "base/child.h"
#include "base/text.h"
#include "judge/evidence.h"
#include "judge/limits.h"
#include "power/level.h"
#include "remedies/remedies.h"

typedef struct LogCapture LogCapture;

/* What an action knows of its machine. Its own times are on clock_boot(). */
typedef struct PowerState {
    LevelRun *run;
    int64_t level; /* of the devices in use; 0 before the first */
    Power reading;
    bool switched; /* an earlier level may have done what was wanted */
    bool was_off;  /* before this action first ran the agent */
    Usec read_at;
    Usec waiting_since; /* for its kubelet to count as silent */
    Seconds last_renewal;
    bool lease_is_final;
} PowerState;

typedef struct Remedy {
    Action action;
    QuotaUse quota_use;
    PowerState power;
    char **setbacks; /* of the devices or evictions that did not work */
    json_object *evictions;
    size_t n_asked;
    Child *command;
    LogCapture *capture;
    WitnessQuery *query;
    KubeCall *side_read; /* of its CrashLoopPolicy, or of a revision */
    void (*after_revision)(Action *action);
    Fetch *fetch;
    bool without_server; /* an operator powers on a machine of a cluster that cannot be read */
    Usec made_at;        /* on clock_boot() */
} Remedy;

static inline Remedy *remedy_of(const Action *action) {
    return CONTAINER_OF(action, Remedy, action);
}

static inline Remedies *remedies_of(const Action *action) {
    return CONTAINER_OF(action->actions, Remedies, actions);
}

static inline Cluster *cluster_of(const Action *action) {
    return remedies_of(action)->cluster;
}

#define STEP(name) extern const Step name;
#include "remedies/steps.def"
#undef STEP

/* remedy.c */
Action *remedy_new(Remedies *remedies, Record *record, const Step *step); /* takes the record over */
/* Has the operator, and the lock, wait for the next step, which has a record of its own. */
Action *action_continue(Action *action, const Step *step);
const Object *action_object(const Action *action); /* in the cluster's view, or NULL */
/* Runs the rules on what was read. NULL if the action is still due, with the record brought up to date. */
char *action_confirm(Action *action, const View *fresh, const Object *object, Verdict *ret);
bool action_is_still_due(Action *action);                                        /* by the cluster's own view */
void action_report_withheld(const Action *action, Guard guard, const char *why); /* once while the trouble lasts */
char *plan_delete(Action *action, const View *fresh, const Object *object);
bool intent_is_on_node(const Action *action, const Object *object); /* for Step.landed */
void fetch_namespaces(Fetch *fetch, const Action *action);          /* its own, and those that identify the cluster */
void fetch_pods_on(Fetch *fetch, const Cluster *cluster, const char *node);

/* workload.c */
void patch_marks(json_object *patch, const Marks *marks);            /* NULL takes them off */
void patch_running(json_object *patch, Kind kind, int32_t replicas); /* 0 stops it; a CronJob takes any other count */
void note_spec_unchanged(Action *action);                            /* for a patch of its annotations alone */
void read_workload_pods(const Action *action, Fetch *fetch);
const Marks *marks_now(const Action *action, const Workload *workload); /* NULL if it has none */

/* hold.c: finds the hold that an order or verdict is about, and puts what it knows into the record; or returns why not.
 */
char *find_hold(Action *action, const Workload *workload);

/* advice.c: fills in the record of a stop. MARKS are those that it will leave. */
void advise_team(Record *record, const Workload *workload, const CrashLoopSettings *settings, const Marks *marks);
void number_revision(Action *action, void (*then)(Action *action)); /* revision.c */

void read_anew(Action *action); /* fresh_read.c */

/* shared_read.c: what was read for many actions at once, and serves this one too. NULL if it has to read for itself,
 * or with *RET_WAIT, if actions_wake will tell when to ask again. */
const View *shared_read(const Action *action, bool *ret_wait);
void shared_reads_free(Remedies *remedies);

/* taint.c */
#define LEASE_UNDECODED "cannot tell whether its kubelet is silent: its Lease could not be decoded"
void write_taint(Action *action, const Node *node);
void write_untaint(Action *action, const Node *node);

/* power_on.c: a node's restore may have to power it on, instead or afterwards. */
bool restore_is_power_on(Action *action, const View *fresh, const Object *object);
bool power_on_without_server(Action *action); /* after a read has failed: true if it goes on as a power-on */
bool was_fenced(const Record *record);        /* by the node that it saved */
void go_on_to_power_on(Action *restore);
void power_on_if_fenced(Action *restore);

/* repair.c */
void read_for_repair(const Action *action, Fetch *fetch);
/* As action_confirm, and the verdict must still begin at the Step that the action is at. */
char *repair_confirm(Action *action, const View *fresh, const Object *object, Verdict *ret);
/* The node's repair at STEP. If it has none, VERDICT begins one. */
Repair repair_at(const Action *action, const Node *node, const Verdict *verdict, RepairStep step);
json_object *write_repair(Action *action, const Node *node, const Repair *repair);
void patch_repair(Action *action, const Node *node, const Repair *repair); /* NULL takes it off */
void patch_cordon(json_object *patch, bool cordoned);

/* logs.c: the read always follows, within a few seconds of its turn. */
void capture_logs_then_read(Action *action, const Object *workload);
void log_capture_free(LogCapture *capture);
