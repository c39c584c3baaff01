/* reapd/ignore: on an object, on what it belongs to, or on a pod that would go with it. */
#include "rules/checklist.h"

/* A Deployment copies its annotations to its ReplicaSets, where they stay after it has lost them. */
static const Object *opted_out_owner(const View *view, const Pod *pod) {
    const Owner *owner = pod->object.owner;
    if (!view || !owner)
        return NULL;
    const Object *workload = (const Object *)view_workload_of(view, &pod->object);
    Kind kind = kind_parse(owner->kind);
    const Object *between = kind_is(kind, INTERMEDIATE) ? view_get(view, kind, owner->uid) : NULL;
    if (between && between->ignored && !(workload && kind_is(kind, INHERITS_ANNOTATIONS)))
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

void check_opt_out(Checklist *list) {
    const Object *marked = opted_out(list->facts);
    if (marked)
        check_that(list, false, OUTCOME_IGNORED, IGNORE_KEY, NULL, "%s %s has " IGNORE_KEY,
                   kind_info(marked->kind)->name, marked->name);
    else
        check_that(list, true, OUTCOME_IGNORED, IGNORE_KEY, NULL, "not set");
}

static const Object *opted_out_pod(const View *view, const Pod *pod) {
    const Object *marked = pod->object.ignored ? &pod->object : opted_out_owner(view, pod);
    /* Every node has a pod of each DaemonSet, so the opt-out of its namespace would stop all node actions. */
    if (marked || !view || !pod_uses_node(pod))
        return marked;
    const Object *namespace = view_find(view, KIND_NAMESPACE, NULL, pod->object.namespace);
    return namespace && namespace->ignored ? namespace : NULL;
}

void check_opt_out_of_pods(Checklist *list) {
    CLEANUP_FREE char *first = NULL;
    NODE_POD_FOREACH(pod, list->facts) {
        const Object *marked = opted_out_pod(list->facts->view, pod);
        if (marked)
            text_keep_first(&first, xasprintf("its pod %s/%s would go with it, and %s %s has " IGNORE_KEY,
                                              pod->object.namespace, pod->object.name, kind_info(marked->kind)->name,
                                              marked->name));
    }
    if (first)
        check_that(list, false, OUTCOME_IGNORED, IGNORE_KEY, NULL, "%s", first);
}
