/* Force-deleting a pod. */
#include "remedies/remedy.h"

/* The delete is conditional on the pod's version, so the pod need not be read anew. A stateful pod's node must be. */
static void begin(Action *action, const Object *pod) {
    if (pod_is_stateful(as_pod(pod)))
        action_read_in_turn(action);
    else
        action_plan(action, cluster_of(action)->view, pod);
}

static void read_pods_node(const Action *action, Fetch *fetch) {
    const Pod *known = as_pod(action_object(action));
    if (known && pod_is_stateful(known) && known->node && !cluster_lacks_nodes(cluster_of(action)))
        fetch_get(fetch, KIND_NODE, NULL, known->node);
}

static bool pod_is_gone(const Action *action, const Object *object) {
    return !action_concerns(action, object);
}

const Step step_force_delete = {
    "force-delete",         BIT(ACTION_FORCE_DELETE), .begin = begin,
    .read = read_pods_node, .plan = plan_delete,      .landed = pod_is_gone,
};
