/* act.h: the write state machine. No other module changes a workload, pod or node.
 *
 *   read anew -> plan -> intent on disk -> lead confirmed -> send -> done, failed or taken back
 *       ^------------------ a conflict, or no answer ---------'
 *
 * The intent is stored before the request leaves, so a crash hides no action. One whose reply was lost stays `unknown`,
 * and its object locked, until a read settles it. Every write is conditional on what was read, so sending it again can
 * never do it twice, and an action keeps one record however many tries it takes. */
#pragma once

#include "base/loop.h"
#include "report/report.h"
#include "view/fetch.h"

#define MAX_SENDS 6
/* The server is told to give a write up after 15 s. The rest is for a proxy or an etcd that delays it. */
#define WRITE_LIFETIME (70 * SECOND)

typedef struct Action Action;

/* One write of a remedy. Only name, actions and plan are required. */
typedef struct Step {
    const char *name; /* stored with the record: never change one */
    /* A new record begins at the first step that has its action, and its kind and reason if those are given. */
    Mask actions;
    Kind kind;
    const char *reason;

    void (*begin)(Action *action, const Object *object); /* for a verdict, in place of reading at once */
    void (*read)(const Action *action, Fetch *fetch);    /* besides the object and the namespaces */
    /* Comes before the plan. True if it has ended the action, or has it read again later. */
    bool (*intercept)(Action *action, const View *fresh, const Object *object);
    /* OBJECT is what has that name now, or NULL. Fills in the record and the request, or returns why not.
     * For a verdict it begins with action_confirm, which judges the object again. */
    char *(*plan)(Action *action, const View *fresh, const Object *object);
    void (*send)(Action *action); /* in place of the request */
    /* Whether a write whose answer was lost took effect. Without it, no read can show that. */
    bool (*landed)(const Action *action, const Object *object);
    /* True if it may have, and no later read could tell. Its record then stays unknown instead of failing. */
    bool (*may_have_landed)(const Action *action);
    void (*succeeded)(Action *action);
    const struct Step *then; /* the action is not done with this step, and its record goes on to that one */
    /* Set for the last step of another action, by whose name the rules know it. Its record is never taken back. */
    ActionType completes;
    bool only_notes; /* what the step before has done, so the record is done even if this one fails */
} Step;

/* Runs once, from the loop. RECORD is NULL if the order was refused, and ERROR is NULL only if it is done (or a
 * dry run that would have been). Both are lent. */
typedef void (*OrderDone)(void *userdata, const Record *record, const char *error);

/* An order needs no view, no policy and no leadership, and obeys neither DryRun, a pause nor a rate limit. */
typedef struct Order {
    ActionType action; /* restore, confirm-off or fence. A fence is answered with the record of its last step */
    Kind kind;
    const char *namespace, *name;
    int64_t record;   /* restore: the very record to undo, or 0 for the newest */
    int32_t replicas; /* restore: 0 is the previous count */
    Mask allow;       /* fence: the guards to lift */
    bool dry_run;     /* checks everything, writes and records nothing */
    const char *actor, *reason;
    OrderDone done;
    void *userdata;
} Order;

typedef enum Ending {
    ENDING_DONE,
    ENDING_FAILED,
    ENDING_CALLED_OFF, /* the object changed first, or is no longer due */
} Ending;

/* All that the machine knows of rules, clusters and other hosts. */
typedef struct ActionHooks {
    void (*read)(Action *action); /* it has its turn; leads to action_plan or action_give_up */
    /* For an automatic write: why this host may not make it, or NULL. *RET_WAIT if that is not known yet. */
    char *(*refusal)(Action *action, bool *ret_wait);
    bool (*is_still_due)(Action *action); /* the same, as the request leaves */
    KubeCall *(*request)(Action *action, const KubeRequest *request);
    void (*outdated)(Action *action); /* the server has refused the version in its intent */
    void (*ended)(Action *action, Ending ending);
    void (*cancel)(Action *action); /* whatever a hook or its step waits for */
} ActionHooks;

/* The open actions of one cluster. The owner fills in the first group, and keeps it up to date. */
typedef struct Actions {
    const ActionHooks *hooks;
    const char *cluster;
    Store *store;
    Reporter *reporter;
    size_t max_turns;
    bool read_only;
    bool automatic; /* it may send the automatic writes of an earlier process again */

    TAILQ_HEAD(, Action) all, line;
    Set locks;
    size_t open, turns;
    size_t failed; /* since the start */
    Timer dispatch;
    bool stopping;
} Actions;

typedef enum Stage {
    STAGE_DORMANT, /* left by an earlier process, and not yet taken up */
    STAGE_ACTIVE,
    STAGE_WAITING, /* only time can settle it */
} Stage;

struct Action {
    char *name; /* kind/namespace/name: what it locks */
    Actions *actions;
    const Step *step;
    Record *record;
    Stage stage;
    TAILQ_ENTRY(Action) all, line;

    bool ordered;
    Order order; /* its strings are in the record; done is NULL once answered */

    const char *method;
    char *path;
    json_object *body;
    unsigned sends, reads;
    unsigned too_late; /* sends that were refused because the object had changed or gone */
    bool uncertain;    /* a write left, and what became of it is not known */
    char *error;       /* the last answer to a write */
    bool continued;    /* by another action, which has its lock and its order */
    bool continues;    /* another action, so its record is never taken back */

    bool has_turn;
    bool blocked, blocks_order;      /* it waits for actions_wake; an order waits for its lock */
    void (*on_turn)(Action *action); /* set while it is in line */
    StoreJob intent;
    int64_t intent_id;
    Usec intent_saved; /* on clock_boot() */
    Usec left_at;      /* the same, for the last request to leave; or 0 */
    KubeCall *call;
    Timer timer;
};

/* queue.c */
void actions_init(Actions *actions);
/* Takes the record over. SIZE is that of a struct that begins with the Action. */
Action *action_new(Actions *actions, size_t size, Record *record, const Step *step);
void action_set_step(Action *action, const Step *step);
void action_lock(Action *action);
void action_free(Action *action);
bool action_concerns(const Action *action, const Object *object); /* it is the very object, by UID */
ActionType action_due_as(const Action *action);                   /* the action that a verdict has to ask for */
void action_take_turn(Action *action, void (*then)(Action *action));
void action_yield_turn(Action *action);
void action_block(Action *action, void (*then)(void *action));
void actions_wake(Actions *actions);                             /* what a blocked action waits for may have come */
bool actions_lock(const Actions *actions, const Object *object); /* an action on that name is open */
bool actions_idle(const Actions *actions);     /* none is open, but for those that only time can settle */
size_t actions_failed(const Actions *actions); /* those left unknown included */

/* actions.c */
void action_order(Action *action, const Order *order); /* begins it once its object is free */
void action_take_up(Action *action);                   /* its record is the intent of an earlier process */
void actions_resume(Actions *actions);                 /* starts settling those, and takes up a new max_turns */
void actions_stop(Actions *actions);                   /* calls off what has not been sent */
void actions_done(Actions *actions);                   /* writes in flight stay unknown */

/* machine.c */
void action_plan(Action *action, const View *view, const Object *object);
void action_save_then_read(Action *action);
void action_finish_step(Action *action); /* it has landed: the action succeeds, or goes on to Step.then */
void action_send_unrecorded(Action *action);
/* For a Step.send: sends the request that was planned. */
void action_request(Action *action, bool (*may_leave)(void *action),
                    void (*done)(void *action, const KubeReply *reply));
bool action_may_send(Action *action);
bool action_may_yet_land(const Action *action, const Object *object); /* a write that was sent before */

/* outcome.c */
void action_read_in_turn(Action *action);
void action_read_after(Action *action, Usec delay); /* others have its turn meanwhile */
bool action_may_have_landed(const Action *action);  /* and no read can tell */
/* These end the action. */
void action_end_failed(Action *action, Ending ending, const char *why);
void action_succeed(Action *action);
void action_fail(Action *action, const char *why);
/* So do these, unless a write may have landed. Without a write they leave no record. */
void action_give_up(Action *action, Ending ending, const char *why);
void action_call_off(Action *action, const char *why); /* in the middle of a step */
/* These do not. */
void action_settle_later(Action *action, const char *why);
void action_answer(Action *action, const Record *record, const char *error);

/* write.c: the requests, each conditional on OBJECT's UID and version. They return the body to fill in. */
json_object *write_patch(Action *action, const Object *object);
json_object *write_delete(Action *action, const Object *object);
/* Of its pod or Job, which ends in its own time. */
void write_delete_child(Action *action, const Object *object, const Object *child);
json_object *write_create(Action *action);
json_object *patch_annotations(json_object *patch);
void note_intent(Action *action, const Object *object); /* without a request; OBJECT may be NULL */
