/* rules.h: pure functions from facts, a policy and the time to a verdict. They do no I/O and change nothing.
 * CHECKS may be NULL; otherwise it receives every check, passed or failed. */
#pragma once

#include "base/set.h"
#include "prometheus/usage.h"
#include "rules/verdict.h"
#include "track/node.h"
#include "track/pause.h"
#include "track/quota.h"
#include "track/workload.h"
#include "view/view.h"

/* Something that is not watched, and that a guard reads when an action is due. */
typedef struct LookupQuery {
    Kind kind;
    const char *namespace, *name; /* without a name, it is a list */
    Usec after;                   /* the read may not begin earlier */
} LookupQuery;

/* A replay has no server to ask, and gets neither a view nor an error. */
typedef struct Lookup {
    const View *view;
    const char *error;
    Usec at;
    LeaseMemory lease; /* for a Lease: what the reads so far have shown */
} Lookup;

#define RESTORED_AT_KEY "reapd/restored-at" /* on a node; RFC 3339 */
#define RESTORED_NODE_WAIT DAY

/* What a repair needs to know besides the Node. */
typedef struct RepairFacts {
    bool known; /* reapd wrote its step; a kubelet may annotate its own Node */
    bool ordered;
    const char *counted; /* reapd's own copy of REPAIRS_KEY, or NULL */
    Result outcome;      /* of the record that wrote its step; none while that is open, or is another host's */
    ActionType setback;  /* the last try at a reboot, a taint or its power in this step, if that did not succeed */

    const Node *other; /* for the guards: one that is being drained or rebooted */
} RepairFacts;

/* All that is known about one object. */
typedef struct Facts {
    Usec now;
    const Object *object;
    const Object *namespace;         /* NULL for a node, or if it is not in the view */
    const View *view;                /* the one that the watches keep */
    const char *unknown[KIND_COUNT]; /* why the view cannot tell about a kind, or NULL */

    /* For a workload. */
    const WorkloadMemory *memory;
    Replicas replicas;
    const Set *failing; /* of WorkloadMemory */
    const Set *autoscalers;

    /* For a node, or the node of a pod. */
    const Node *node;
    NodeMemory node_memory;
    const Pod *pods;         /* on the node */
    const Pod *watched_pods; /* the same by the watch, since not every fresh read has pods */
    const Pod *waiting_pods; /* unbound, and limited to certain nodes */
    const char *held_data;   /* by pods that may have been evicted since */
    Mask roles;              /* of Role */
    const Set *nodes, *volumes;
    const Set *attachments; /* NULL but in a fresh read, or for a node under repair */
    const NodeUsage *usage; /* for the policy at hand; NULL without Prometheus */

    /* For a node that has a fence device. */
    Members control_plane[ROLE_COUNT];
    const Node *same_machine;         /* and alive */
    const char *same_machine_cluster; /* if that is another */

    /* For a node that is not Ready, sick or under repair, if a policy fences. */
    const char *fence_device; /* the name of its [Fence] section, or NULL */
    LeaseMemory lease;
    Usec powered_on; /* when reapd last did that, or 0 */

    RepairFacts repair;

    const Policy *removed_by; /* if it is a new Node of a machine that reapd removed, and has nothing back yet */
    Usec restored_at;         /* when the node was restored, unless it has been back since; or 0 */
    bool history_unknown;     /* what the database has about the node could not be read */

    /* About the cluster, for the guards. */
    NodeCounts node_counts;
    const char *cluster; /* its name, for the commands in advice: clusters may have nodes of the same name */
    const char *stale, *wrong_cluster;
    const Pause *pause;
    const Pod *paused_pod; /* if the pause covers only a pod that the action would take away */
    Rate rate;             /* of the verdict's policy and action */
    Quota quota;
    Usec wall;               /* this host's time at `now` */
    const Policy *beginning; /* the verdict's policy, unless the action goes on with what has begun, or is a retry */
    bool needs_approval;
    const char *denied_by;
    int64_t asking; /* the record that asks for approval, or 0 */
    Lookup (*look_up)(void *userdata, LookupQuery query);
    void *look_up_userdata;
} Facts;

/* Over `pods` and `watched_pods`, so a pod may come twice. */
#define NODE_POD_FOREACH(pod, facts)                                                                                   \
    for (int pass_ = 0; pass_ < 2; pass_++)                                                                            \
        for (const Pod *pod = pass_ ? (facts)->watched_pods : (facts)->pods; (pod); (pod) = LIST_NEXT(pod, neighbours))

Verdict rule_crash_loop(const Facts *facts, const Policy *policy, Checks *checks);
/* Whether the policy's filters admit the workload. Needs only the object and its namespace. */
bool crash_loop_covers(const Facts *facts, const Policy *policy);
/* For a workload that is held. POLICY is the one that stopped it, or else one that covers it, or NULL. */
Verdict rule_held(const Facts *facts, const Policy *policy, Checks *checks);
/* A failing retry that a guard or its team keeps from being stopped must not stay at one replica. In the end this makes
 * its verdict a restore, and returns true. */
bool end_unstoppable_retry(const Facts *facts, Verdict *verdict);
/* The next retry of a workload that is stopped with those annotations, if nothing brings it forward; or NEVER. */
Usec next_retry(const CrashLoopSettings *settings, const Workload *workload, const Marks *marks, Usec now);
Verdict rule_stuck_pod(const Facts *facts, const Policy *policy, Checks *checks);
Verdict rule_node(const Facts *facts, const Policy *policy, Checks *checks);
/* Whether the filters and protections of a [Nodes] policy admit the node. */
bool nodes_covers(const Policy *policy, const Node *node);
/* For a node that reapd marked as off and that is Ready again. It needs no policy. */
Verdict rule_returned_node(const Facts *facts, Checks *checks);
#define REASON_REGISTERED "registered-again"
Verdict rule_registered_node(const Facts *facts, Checks *checks); /* if facts->removed_by is set */

/* Puts a [CrashLoop] verdict off for as long as the workload or its namespace asks. */
void apply_patience(const Facts *facts, Verdict *verdict, Checks *checks);

/* These let an action go ahead in the end, with no change to its object. */
#define GUARDS_THAT_DEFER (BIT(GUARD_RATE_LIMIT) | BIT(GUARD_WINDOW) | BIT(GUARD_APPROVAL))

/* Withholds a verdict that is due, if a guard applies. */
void apply_guards(const Facts *facts, Verdict *verdict, Checks *checks);
/* Whether apply_guards would withhold it because too many nodes are down or sick, if for no earlier reason. */
bool is_withheld_by_node_counts(const Facts *facts, const Verdict *verdict);
/* Why the operator may not fence the node, with the guards in ALLOW lifted; or NULL. */
char *guard_ordered_fence(const Facts *facts, Mask allow);

typedef struct Kubelet {
    const char *error; /* why nothing can be told */
    bool alive;
    Usec heard; /* when it last renewed its Lease; 0 if there is none */
} Kubelet;

Kubelet look_up_kubelet(const Facts *facts);

/* Whether A stands rather than B, before the guards. The order is total, so the order of policies does not matter. */
bool verdict_outranks(const Verdict *a, const Verdict *b);

/* The container's part in a failure that POLICY watches for, or NULL. */
const char *container_failure(const Policy *policy, const Pod *pod, const Container *container, Usec now);
/* The finalizers on NODE that POLICY may remove. */
char **removable_finalizers(const Policy *policy, const Node *node);
