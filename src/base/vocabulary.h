/* vocabulary.h: the words in records, settings and the journal. They are stored and published by name. */
#pragma once

#include "base/kind.h"

typedef enum ActionType {
    ACTION_NONE,
    ACTION_SCALE_DOWN,
    ACTION_SUSPEND,
    ACTION_FORCE_DELETE,
    ACTION_DELETE_NODE,
    ACTION_REMOVE_FINALIZERS,
    ACTION_FENCE,
    ACTION_CONFIRM_OFF,
    ACTION_TAINT,
    ACTION_UNTAINT,
    ACTION_POWER_ON,
    ACTION_RESTORE,
    ACTION_PAUSE,
    ACTION_RESUME,
    ACTION_CONFIGURE,
    ACTION_FAILING,
    ACTION_RECOVERED,
    ACTION_CHANGED,
    ACTION_RELEASED,
    ACTION_COUNT,
} ActionType;

/* What stops a workload, and so begins a hold. */
#define STOP_ACTIONS (BIT(ACTION_SCALE_DOWN) | BIT(ACTION_SUSPEND))
/* What a workload went through, as opposed to what reapd did. */
#define HISTORY_ACTIONS (BIT(ACTION_FAILING) | BIT(ACTION_RECOVERED) | BIT(ACTION_CHANGED) | BIT(ACTION_RELEASED))

typedef enum Result {
    RESULT_NONE,
    RESULT_DONE,
    RESULT_DRY_RUN,
    RESULT_WITHHELD,
    RESULT_FAILED,
    RESULT_UNKNOWN,
    RESULT_COUNT,
} Result;

/* Each guard: its constant, its name, and the kinds of rule whose Allow= can lift it. */
#define GUARDS(X)                                                                                                      \
    X(GUARD_DELETES_VOLUMES, "deletes-volumes", ALLOW_NEVER)                                                           \
    X(GUARD_ORDERED_READY, "ordered-ready", ALLOW_NEVER)                                                               \
    X(GUARD_INFRASTRUCTURE, "infrastructure", ALLOW_WORKLOADS | ALLOW_PODS)                                            \
    X(GUARD_DO_NOT_DISRUPT, "do-not-disrupt", ALLOW_WORKLOADS | ALLOW_PODS | ALLOW_NODES)                              \
    X(GUARD_OPERATOR_OWNED, "operator-owned", ALLOW_WORKLOADS | ALLOW_NODES)                                           \
    X(GUARD_CRITICAL, "critical", ALLOW_WORKLOADS)                                                                     \
    X(GUARD_CONTESTED, "contested", ALLOW_WORKLOADS)                                                                   \
    X(GUARD_SHARED_FAILURE, "shared-failure", ALLOW_WORKLOADS)                                                         \
    X(GUARD_FINALIZER, "finalizer", ALLOW_NEVER)                                                                       \
    X(GUARD_VOLUME_ATTACHED, "volume-attached", ALLOW_PODS)                                                            \
    X(GUARD_MIRROR_POD, "mirror-pod", ALLOW_NEVER)                                                                     \
    X(GUARD_CONTROL_PLANE, "control-plane", ALLOW_NODES)                                                               \
    X(GUARD_CONTROL_PLANE_FENCE, "control-plane-fence", ALLOW_NODES)                                                   \
    X(GUARD_CORDONED, "cordoned", ALLOW_NODES)                                                                         \
    X(GUARD_LOCAL_VOLUMES, "local-volumes", ALLOW_NODES)                                                               \
    X(GUARD_UNFENCED, "unfenced", ALLOW_NODES)                                                                         \
    X(GUARD_KUBELET_ALIVE, "kubelet-alive", ALLOW_NODES)                                                               \
    X(GUARD_SAME_MACHINE, "same-machine", ALLOW_NODES)                                                                 \
    X(GUARD_PROMETHEUS, "prometheus", ALLOW_NEVER)                                                                     \
    X(GUARD_MASS_FAILURE, "mass-failure", ALLOW_NEVER)                                                                 \
    X(GUARD_STALE_VIEW, "stale-view", ALLOW_NEVER)                                                                     \
    X(GUARD_WRONG_CLUSTER, "wrong-cluster", ALLOW_NEVER)                                                               \
    X(GUARD_RATE_LIMIT, "rate-limit", ALLOW_NEVER)                                                                     \
    X(GUARD_PAUSED, "paused", ALLOW_NEVER)

#define GUARD_CONSTANT(guard, name, allow) guard,
typedef enum Guard {
    GUARD_NONE,
    GUARDS(GUARD_CONSTANT) GUARD_COUNT
} Guard;
_Static_assert(GUARD_COUNT <= 8 * sizeof(Mask), "a Mask has one bit for each guard");

enum {
    ALLOW_NEVER = 0,
    ALLOW_WORKLOADS = 1,
    ALLOW_PODS = 2,
    ALLOW_NODES = 4
};
#define BIT_FOR_WORKLOADS(guard, name, allow) | ((allow)&ALLOW_WORKLOADS ? BIT(guard) : 0)
#define BIT_FOR_PODS(guard, name, allow) | ((allow)&ALLOW_PODS ? BIT(guard) : 0)
#define BIT_FOR_NODES(guard, name, allow) | ((allow)&ALLOW_NODES ? BIT(guard) : 0)
enum {
    LIFTABLE_FOR_WORKLOADS = 0 GUARDS(BIT_FOR_WORKLOADS),
    LIFTABLE_FOR_PODS = 0 GUARDS(BIT_FOR_PODS),
    LIFTABLE_FOR_NODES = 0 GUARDS(BIT_FOR_NODES),
};

/* The name of NONE is NULL, and an unknown or NULL name parses as NONE. */
const char *action_name(ActionType action);
ActionType action_parse(const char *name);
const char *result_name(Result result);
Result result_parse(const char *name);
const char *guard_name(Guard guard);
Guard guard_parse(const char *name);
bool guard_liftable(Guard guard); /* by Allow= */
/* The names of those in a mask, in order, as a list for strv_free. */
char **action_names(Mask mask);
char **result_names(Mask mask);
char **guard_names(Mask mask);

enum {
    EXIT_USAGE = 2,
    EXIT_NOT_RUNNING = 3,
    EXIT_BAD_CONFIG = 78,
};
