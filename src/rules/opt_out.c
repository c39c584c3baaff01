/* reapd/ignore: on an object, on what it belongs to, or on a pod that would go with it. */
#include "rules/trial.h"

/* A Deployment copies its annotations to its ReplicaSets, where they stay after it has lost them. */
static const Object *opted_out_owner(const View *view, const Pod *pod) {
    const Owner *owner = pod->object.owner;
    if (!view || !owner)
        return NULL;
    const Object *workload = (const Object *)view_workload_of(view, &pod->object);
    const Object *between =
        view_get(view, workload || streq(owner->kind, "Job") ? KIND_JOB : KIND_REPLICA_SET, owner->uid);
    if (between && between->ignored)
        return between;
    return workload && workload->ignored ? workload : NULL;
}

static const Object *opted_out(const Facts *facts) {
    if (facts->object->ignored)
        return facts->object;
    if (facts->namespace && facts->namespace->ignored)
        return facts->namespace;
    ARRAY_FOREACH(replica, facts->replicas.items, facts->replicas.count)
        if (replica->pod->object.ignored)
            return &replica->pod->object;
    return as_pod(facts->object) ? opted_out_owner(facts->view, as_pod(facts->object)) : NULL;
}

void trial_opt_out(Trial *trial, const Facts *facts) {
    const Object *marked = opted_out(facts);
    if (marked)
        trial_check(trial, false, OUTCOME_IGNORED, IGNORE_KEY, NULL, "%s %s has " IGNORE_KEY,
                    kind_info(marked->kind)->name, marked->name);
    else
        trial_check(trial, true, OUTCOME_IGNORED, IGNORE_KEY, NULL, "not set");
}

static const Object *opted_out_pod(const View *view, const Pod *pod) {
    const Object *marked = pod->object.ignored ? &pod->object : opted_out_owner(view, pod);
    /* Every node has a pod of each DaemonSet, so the opt-out of its namespace would stop all node actions. */
    if (marked || !view || !pod_uses_node(pod))
        return marked;
    const Object *namespace = view_find(view, KIND_NAMESPACE, NULL, pod->object.namespace);
    return namespace && namespace->ignored ? namespace : NULL;
}

void trial_opt_out_of_pods(Trial *trial, const Facts *facts) {
    const Pod *const lists[] = { facts->pods, facts->watched_pods };
    CLEANUP_FREE char *first = NULL;
    ARRAY_FOREACH(list, lists, ELEMENTSOF(lists))
        for (const Pod *pod = *list; pod; pod = LIST_NEXT(pod, neighbours)) {
            const Object *marked = opted_out_pod(facts->view, pod);
            if (marked)
                text_keep_first(&first, xasprintf("its pod %s/%s would go with it, and %s %s has " IGNORE_KEY,
                                                  pod->object.namespace, pod->object.name,
                                                  kind_info(marked->kind)->name, marked->name));
        }
    if (first)
        trial_check(trial, false, OUTCOME_IGNORED, IGNORE_KEY, NULL, "%s", first);
}
