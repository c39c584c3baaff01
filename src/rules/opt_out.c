/* reapd/ignore and reapd/ignore-until: on an object, on what it belongs to, or on a pod that would go with it. */
#include "rules/checklist.h"

/* A Deployment copies its annotations to its ReplicaSets, where they stay after it has lost them. */
static const Object *opted_out_owner(const Facts *facts, const Pod *pod) {
    const Owner *owner = pod->object.owner;
    if (!facts->view || !owner)
        return NULL;
    const Object *workload = (const Object *)view_workload_of(facts->view, &pod->object);
    Kind kind = kind_parse(owner->kind);
    const Object *between = kind_is(kind, INTERMEDIATE) ? view_get(facts->view, kind, owner->uid) : NULL;
    if (between && object_opts_out(between, facts->now) && !(workload && kind_is(kind, INHERITS_ANNOTATIONS)))
        return between;
    return workload && object_opts_out(workload, facts->now) ? workload : NULL;
}

static const Object *opted_out(const Facts *facts) {
    if (object_opts_out(facts->object, facts->now))
        return facts->object;
    if (facts->namespace && object_opts_out(facts->namespace, facts->now))
        return facts->namespace;
    ARRAY_FOREACH(replica, facts->replicas.items, facts->replicas.count)
        if (object_opts_out(&replica->pod->object, facts->now))
            return &replica->pod->object;
    return as_pod(facts->object) ? opted_out_owner(facts, as_pod(facts->object)) : NULL;
}

static char *describe(const Object *marked) {
    const char *kind = kind_info(marked->kind)->name;
    if (marked->ignored)
        return xasprintf("%s %s has " IGNORE_KEY, kind, marked->name);
    if (marked->ignored_until != UNREADABLE_TIME)
        return xasprintf("%s %s has " IGNORE_UNTIL_KEY "=%s", kind, marked->name,
                         format_time(usec_of(marked->ignored_until)).text);
    return xasprintf("%s %s has a " IGNORE_UNTIL_KEY " that cannot be read, which protects without end. Write a time "
                     "such as 2027-01-31T18:00:00Z, or a date such as 2027-01-31",
                     kind, marked->name);
}

static void look_again_at_its_end(Checklist *list, const Object *marked) {
    if (!marked->ignored && marked->ignored_until != UNREADABLE_TIME)
        list->verdict.recheck = MIN(list->verdict.recheck, usec_of(marked->ignored_until));
}

void check_opt_out(Checklist *list) {
    const Object *marked = opted_out(list->facts);
    CLEANUP_FREE char *observed = marked ? describe(marked) : NULL;
    if (marked)
        look_again_at_its_end(list, marked);
    if (marked && list->verdict.outcome == OUTCOME_DUE)
        list->verdict.unreadable = !marked->ignored && marked->ignored_until == UNREADABLE_TIME;
    check_that(list, !marked, OUTCOME_IGNORED, IGNORE_KEY, NULL, "%s", or_else(observed, "not set"));
}

const Object *opted_out_pod(const Facts *facts, const Pod *pod) {
    const Object *marked = object_opts_out(&pod->object, facts->now) ? &pod->object : opted_out_owner(facts, pod);
    /* Every node has a pod of each DaemonSet, so the opt-out of its namespace would stop all node actions. */
    if (marked || !facts->view || !pod_uses_node(pod))
        return marked;
    const Object *namespace = view_find(facts->view, KIND_NAMESPACE, NULL, pod->object.namespace);
    return namespace && object_opts_out(namespace, facts->now) ? namespace : NULL;
}

void check_opt_out_of_pods(Checklist *list) {
    CLEANUP_FREE char *first = NULL;
    NODE_POD_FOREACH(pod, list->facts) {
        const Object *marked = opted_out_pod(list->facts, pod);
        if (!marked)
            continue;
        CLEANUP_FREE char *mark = describe(marked);
        look_again_at_its_end(list, marked);
        text_keep_first(
            &first, xasprintf("its pod %s/%s would go with it, and %s", pod->object.namespace, pod->object.name, mark));
    }
    if (first)
        check_that(list, false, OUTCOME_IGNORED, IGNORE_KEY, NULL, "%s", first);
}
