/* action.h: one action on its way, and the operations that it can carry out. Private to this module.
 *
 *   begin.c -> [logs.c] -> read.c -> plan.c -> send.c -> outcome.c
 *                            ^--- conflict, or no answer ---'
 *
 * Every write is conditional on what was read, so sending it again can never do it twice, and an action keeps one
 * record however many tries it takes. */
#pragma once

#include "act/act.h"
#include "act/agenda.h"
#include "act/limits.h"
#include "act/witness.h"
#include "base/loop.h"
#include "base/text.h"
#include "power/agent.h"
#include "view/survey.h"

#define MAX_SENDS 6
/* The server is told to give a write up after 15 s. The rest is for a proxy or an etcd that delays it. */
#define WRITE_LIFETIME (70 * SECOND)

typedef struct Action Action;
typedef struct LogCapture LogCapture;

typedef struct Operation {
    /* Optional: what to read anew, besides the object and the namespaces. */
    void (*read)(const Action *action, Survey *survey);
    /* OBJECT is what has that name now, or NULL. Fills in the record and the request (write.c), or returns why not. */
    char *(*plan)(Action *action, const View *fresh, const Object *object);
    /* Whether a write whose answer was lost took effect. */
    bool (*landed)(const Action *action, const Object *object);
    void (*succeeded)(Action *action); /* optional */
    /* Optional: comes before the plan. True if it has ended the action, or has it read again later. */
    bool (*intercept)(Action *action, const View *fresh, const Object *object);
    void (*send)(Action *action); /* optional: takes the place of the request */
    /* Set for the last step of another action, by whose name the rules know it. Its record is never taken back. */
    ActionType completes;
} Operation;

extern const Operation operation_stop, operation_restore_workload;
extern const Operation operation_force_delete, operation_delete_node, operation_remove_finalizers;
extern const Operation operation_restore_node, operation_taint, operation_untaint;
extern const Operation operation_fence, operation_taint_fenced, operation_power_on;

/* What an action knows of its machine. Its own times are on clock_boot(). */
typedef struct PowerSteps {
    Agent *agent;
    Power reading;
    bool was_off; /* before this action first ran the agent */
    Usec read_at;
    Usec waiting_since; /* for its kubelet to count as silent */
    Seconds last_renewal;
    bool lease_is_final;
} PowerSteps;

typedef enum Stage {
    STAGE_DORMANT, /* left by an earlier process, and not yet taken up */
    STAGE_ACTIVE,
    STAGE_WAITING, /* only time can settle it */
} Stage;

struct Action {
    char *name; /* kind/namespace/name: what it locks */
    Cluster *cluster;
    const Operation *operation;
    Record *record;
    Stage stage;
    TAILQ_ENTRY(Action) all, line;

    bool ordered;
    Order order; /* its strings are in the record; done is NULL once answered */

    Charge charge;

    const char *method;
    char *path;
    json_object *body;
    unsigned sends, reads;
    unsigned too_late; /* sends that were refused because the object had changed or gone */
    bool uncertain;    /* a write left, and what became of it is not known */
    char *error;       /* the last answer to a write */
    bool continued;    /* by another action, which has its lock and its order */

    bool has_turn;
    void (*on_turn)(Action *action); /* set while it is in line */
    LogCapture *capture;
    Inquiry *inquiry;
    PowerSteps power;
    KubeCall *policy_read;
    Survey *survey;
    StoreJob intent;
    int64_t intent_id;
    Usec intent_saved; /* on clock_boot() */
    Usec left_at;      /* the same, for the last request to leave; or 0 */
    KubeCall *call;
    Timer timer;
};

struct Actions {
    Cluster *cluster;
    TAILQ_HEAD(, Action) all, line;
    Set locks;
    size_t open, turns, failed;
    Timer dispatch;
    bool stopping;
};

/* action.c */
const Operation *operation_for(const Record *record); /* NULL if it is no record of a write */
char *action_lock_name(Kind kind, const char *namespace, const char *name);
Action *action_new(Cluster *cluster, Record *record); /* takes the record over */
void action_cancel_step(Action *action);              /* whatever it waits for, but a turn or the answer to its write */
void action_free(Action *action);
const Object *action_object(const Action *action);                /* in the cluster's view, or NULL */
bool action_concerns(const Action *action, const Object *object); /* it is the very object, by UID */
ActionType action_due_as(const Action *action);                   /* the action that a verdict has to ask for */

/* actions.c */
void action_take_turn(Action *action, void (*then)(Action *action));
void action_yield_turn(Action *action);

/* begin.c */
int action_take_up(void *userdata, const Record *unknown); /* USERDATA is the cluster */

/* read.c: each leads to action_plan. */
void action_read(Action *action); /* it has its turn */
void action_read_in_turn(Action *action);
void action_read_after(Action *action, Usec delay); /* others have its turn meanwhile */
void survey_pods_on(Survey *survey, const Cluster *cluster, const char *node);

/* plan.c */
void action_plan(Action *action, const View *view);
/* Runs the rules on what was read. NULL if the action is still due, with the record brought up to date. */
char *action_confirm(Action *action, const View *fresh, const Object *object, Verdict *ret);
bool action_may_send(Action *action);
bool action_may_yet_land(const Action *action, const Object *object); /* a write that was sent before */

/* send.c */
void action_save_then_send(Action *action);
void action_save_then_read(Action *action);
void action_send_unrecorded(Action *action);

/* outcome.c: these end the action. One that may have switched the power never fails: it stays unknown. */
void action_succeed(Action *action);
void action_fail(Action *action, const char *why);
void action_end_failed(Action *action, Ending ending, const char *why);
/* So do these, unless a write may have landed. Without a write they leave no record. */
void action_give_up(Action *action, Ending ending, const char *why);
void action_call_off(Action *action, const char *why); /* in the middle of a step */
/* These do not. */
void action_settle_later(Action *action, const char *why);
void action_answer(Action *action, const Record *record, const char *error);

/* write.c: the requests, each conditional on OBJECT's UID and version. They return the body to fill in. */
json_object *write_patch(Action *action, const Object *object);
json_object *write_delete(Action *action, const Object *object);
json_object *write_create(Action *action);
json_object *patch_annotations(json_object *patch);
void patch_marks(json_object *patch, const Marks *marks); /* NULL takes them off */
void note_intent(Action *action, const Object *object);   /* without a request; OBJECT may be NULL */

/* taint.c */
#define LEASE_UNDECODED "cannot tell whether its kubelet is silent: its Lease could not be decoded"
void write_taint(Action *action, const Node *node);
void write_untaint(Action *action, const Node *node);

/* power.c: an agent may have been told to switch, and no reading since says that it has not. */
bool power_may_have_switched(const Action *action);

/* power_on.c: the intercept and the sequel of a node's restore. */
bool restore_is_power_on(Action *action, const View *fresh, const Object *object);
bool was_fenced(const Record *record); /* by the node that it saved */
void power_on_if_fenced(Action *restore);

/* evidence.c */
void describe_verdict(Record *record, const Cluster *cluster, const View *source, const Object *object,
                      const Verdict *verdict);
/* WHY becomes the message, and why it was due is kept as the finding. */
void record_setback(Record *record, Result result, Guard guard, const char *why);
json_object *taints_to_json(const Node *node, const char *but_key);

/* logs.c: THEN always comes, within a few seconds. NULL if there is nothing to fetch. */
LogCapture *log_capture_start(Action *action, void (*then)(Action *action));
void log_capture_free(LogCapture *capture);
