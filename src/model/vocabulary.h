/* vocabulary.h: the words in records, settings and the journal. They are stored and published by name. */
#pragma once

#include "model/kind.h"

typedef enum ActionType {
    ACTION_NONE,
#define ACTION(constant, ...) constant,
#include "model/actions.def"
#undef ACTION
    ACTION_COUNT,
} ActionType;

/* What an action does. Guards choose by these, so a new action is covered before anyone thinks of it. */
enum {
    STOPS_WORKLOAD = 1 << 0,   /* and so begins a hold, unless it FOLLOWS_UP */
    REMOVES_REPLICAS = 1 << 1, /* the workload's pods are deleted */
    DELETES_POD = 1 << 2,
    TAKES_NODE_AWAY = 1 << 3,   /* the cluster has one node fewer to run pods on, by whatever means */
    DELETES_NODE = 1 << 4,      /* the Node object goes too */
    FINISHES_DELETION = 1 << 5, /* that someone else has asked for */
    CUTS_POWER = 1 << 6,
    DECLARES_OFF = 1 << 7,     /* Kubernetes may then move the node's pods and volumes */
    BRINGS_BACK = 1 << 8,      /* it undoes another action */
    INSTRUCTS_REAPD = 1 << 9,  /* it changes reapd, and no cluster */
    OBSERVES = 1 << 10,        /* it is what a workload went through, not what reapd did */
    LEADS_TO_REBOOT = 1 << 16, /* it is part of draining and rebooting a node whose kubelet lives */
    GIVES_UP = 1 << 17,        /* it leaves a node to a person */
    FOLLOWS_UP = 1 << 20,      /* it goes on with what an earlier action has begun */
    REPEATS = 1 << 21,         /* for as long as a hold lasts, so by default it sends no message */
    REPLACES_POD = 1 << 22,    /* of a workload, whose controller makes a new one */
    TAKES_AWAY = STOPS_WORKLOAD | DELETES_POD | TAKES_NODE_AWAY | REPLACES_POD,
};

typedef enum Undo {
    UNDO_NONE,
    UNDO_BY_RESTORE,
    UNDO_WHILE_HELD, /* by restore too */
    UNDO_ITS_HOLD,   /* the record only points to the one to restore */
    UNDO_BY_RESUME,
} Undo;

typedef struct ActionInfo {
    const char *name;
    Mask traits;
    const char *message_id;
    struct {
        const char *did, *to_do, *doing;
    } verb;            /* an observation has none */
    const char *after; /* the words after the object's name */
    struct {
        const char *done, *dry_run;
    } event;                /* the reasons of its Kubernetes Events */
    const char *icon;       /* Slack's name for it */
    const char *permission; /* the RBAC verb that it needs on its object */
    const char *changes;    /* what it changes on a node, in the words of check/rights.h */
    Undo undo;
    bool routine; /* logged at the level info */
} ActionInfo;

const ActionInfo *action_info(ActionType action);
Mask actions_that(Mask traits); /* that have any of them */

static inline bool action_does(ActionType action, Mask traits) {
    return action_info(action)->traits & traits;
}

static inline Mask actions_that_hold(void) {
    return actions_that(STOPS_WORKLOAD) & ~actions_that(FOLLOWS_UP);
}

static inline ActionType stop_action(Kind workload) {
    return kind_is(workload, SUSPENDED) ? ACTION_SUSPEND : ACTION_SCALE_DOWN;
}

typedef enum Result {
    RESULT_NONE,
    RESULT_DONE,
    RESULT_DRY_RUN,
    RESULT_WITHHELD,
    RESULT_FAILED,
    RESULT_UNKNOWN,
    RESULT_COUNT,
} Result;

#define REASON_UNCORDONED "uncordoned" /* a person has ended a repair in that way */

/* Each guard: its constant, its name, and the kinds of rule whose Allow= can lift it. */
#define GUARDS(X)                                                                                                      \
    X(GUARD_DELETES_VOLUMES, "deletes-volumes", ALLOW_NEVER)                                                           \
    X(GUARD_ORDERED_READY, "ordered-ready", ALLOW_NEVER)                                                               \
    X(GUARD_INFRASTRUCTURE, "infrastructure", ALLOW_WORKLOADS | ALLOW_PODS)                                            \
    X(GUARD_DO_NOT_DISRUPT, "do-not-disrupt", ALLOW_WORKLOADS | ALLOW_PODS | ALLOW_NODES | ALLOW_REPAIRS)              \
    X(GUARD_OPERATOR_OWNED, "operator-owned", ALLOW_WORKLOADS | ALLOW_NODES | ALLOW_REPAIRS)                           \
    X(GUARD_CRITICAL, "critical", ALLOW_WORKLOADS)                                                                     \
    X(GUARD_CONTESTED, "contested", ALLOW_WORKLOADS)                                                                   \
    X(GUARD_SHARED_FAILURE, "shared-failure", ALLOW_WORKLOADS)                                                         \
    X(GUARD_FINALIZER, "finalizer", ALLOW_NEVER)                                                                       \
    X(GUARD_VOLUME_ATTACHED, "volume-attached", ALLOW_PODS)                                                            \
    X(GUARD_MIRROR_POD, "mirror-pod", ALLOW_NEVER)                                                                     \
    X(GUARD_CONTROL_PLANE, "control-plane", ALLOW_NODES)                                                               \
    X(GUARD_CONTROL_PLANE_FENCE, "control-plane-fence", ALLOW_NODES | ALLOW_REPAIRS)                                   \
    X(GUARD_CORDONED, "cordoned", ALLOW_NODES | ALLOW_REPAIRS)                                                         \
    X(GUARD_LOCAL_VOLUMES, "local-volumes", ALLOW_NODES)                                                               \
    X(GUARD_UNFENCED, "unfenced", ALLOW_NODES)                                                                         \
    X(GUARD_KUBELET_ALIVE, "kubelet-alive", ALLOW_NODES)                                                               \
    X(GUARD_SAME_MACHINE, "same-machine", ALLOW_NODES | ALLOW_REPAIRS)                                                 \
    X(GUARD_LAST_COPY, "last-copy", ALLOW_REPAIRS)                                                                     \
    X(GUARD_ONE_AT_A_TIME, "one-at-a-time", ALLOW_NEVER)                                                               \
    X(GUARD_DISRUPTION_BUDGET, "disruption-budget", ALLOW_NEVER)                                                       \
    X(GUARD_UNKNOWN_REPAIR, "unknown-repair", ALLOW_NEVER)                                                             \
    X(GUARD_PROMETHEUS, "prometheus", ALLOW_NEVER)                                                                     \
    X(GUARD_MASS_FAILURE, "mass-failure", ALLOW_NEVER)                                                                 \
    X(GUARD_STALE_VIEW, "stale-view", ALLOW_NEVER)                                                                     \
    X(GUARD_WRONG_CLUSTER, "wrong-cluster", ALLOW_NEVER)                                                               \
    X(GUARD_RATE_LIMIT, "rate-limit", ALLOW_NEVER)                                                                     \
    X(GUARD_WINDOW, "window", ALLOW_NEVER)                                                                             \
    X(GUARD_APPROVAL, "approval", ALLOW_NEVER)                                                                         \
    X(GUARD_PAUSED, "paused", ALLOW_NEVER)

#define GUARD_CONSTANT(guard, name, allow) guard,
typedef enum Guard {
    GUARD_NONE,
    GUARDS(GUARD_CONSTANT) GUARD_COUNT
} Guard;
_Static_assert(GUARD_COUNT <= 8 * sizeof(Mask) && ACTION_COUNT <= 8 * sizeof(Mask), "a Mask has one bit for each");

enum {
    ALLOW_NEVER = 0,
    ALLOW_WORKLOADS = 1,
    ALLOW_PODS = 2,
    ALLOW_NODES = 4,
    ALLOW_REPAIRS = 8
};
#define BIT_FOR_WORKLOADS(guard, name, allow) | ((allow)&ALLOW_WORKLOADS ? BIT(guard) : 0)
#define BIT_FOR_PODS(guard, name, allow) | ((allow)&ALLOW_PODS ? BIT(guard) : 0)
#define BIT_FOR_NODES(guard, name, allow) | ((allow)&ALLOW_NODES ? BIT(guard) : 0)
#define BIT_FOR_REPAIRS(guard, name, allow) | ((allow)&ALLOW_REPAIRS ? BIT(guard) : 0)
enum {
    LIFTABLE_FOR_WORKLOADS = 0 GUARDS(BIT_FOR_WORKLOADS),
    LIFTABLE_FOR_PODS = 0 GUARDS(BIT_FOR_PODS),
    LIFTABLE_FOR_NODES = 0 GUARDS(BIT_FOR_NODES),
    LIFTABLE_FOR_REPAIRS = 0 GUARDS(BIT_FOR_REPAIRS),
};

/* The name of NONE is NULL, and an unknown or NULL name parses as NONE. */
typedef const char *(*NameOf)(unsigned value);
const char *action_name(unsigned action);
const char *result_name(unsigned result);
const char *guard_name(unsigned guard);
unsigned parse_name(NameOf name_of, const char *name);
char **names_in(NameOf name_of, Mask mask); /* in order */
bool guard_liftable(Guard guard);           /* by Allow= */

enum {
    EXIT_USAGE = 2,
    EXIT_NOT_RUNNING = 3,
    EXIT_BAD_CONFIG = 78,
};
