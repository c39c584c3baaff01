/* The guards on what another controller or tool has marked as its own concern. */
#include "rules/guards.h"

static ForeignMarks marks_of(const Object *object) {
    if (as_pod(object))
        return pod_extras(as_pod(object))->foreign;
    return as_node(object) ? as_node(object)->foreign : as_workload(object)->foreign;
}

char *guard_operator_owned(const Facts *facts, UNUSED Usec *recheck) {
    const Owner *owner = facts->object->owner;
    const char *mark = marks_of(facts->object).owner;
    const char *stake = facts->object->kind == KIND_NODE ? "may repair or replace it" : "may count on its pods";
    if (owner)
        return xasprintf("%s %s controls it, and %s", or_else(owner->kind, "the object"),
                         or_else(owner->name, format_uid(owner->uid).text), stake);
    return mark ? xasprintf("it has %s, so another controller manages it, and %s", mark, stake) : NULL;
}

/* Many DaemonSets carry a mark against eviction, and have a pod on every node. */
static bool protects_its_node(const Pod *pod) {
    const ForeignMarks *marks = &pod_extras(pod)->foreign;
    return marks->protection && !pod->finished && (pod_is_workload(pod) || marks->offline);
}

static const Pod *find_protected_pod(const Facts *facts) {
    if (facts->object->kind == KIND_NODE)
        return find_pod_on_node(facts, protects_its_node);
    ARRAY_FOREACH(replica, facts->replicas.items, facts->replicas.count)
        if (pod_extras(replica->pod)->foreign.protection)
            return replica->pod;
    return NULL;
}

char *guard_do_not_disrupt(const Facts *facts, UNUSED Usec *recheck) {
    const char *mark = marks_of(facts->object).protection;
    if (mark)
        return xasprintf("it has %s", mark);
    if (as_pod(facts->object) && facts->node && facts->node->foreign.offline)
        return xasprintf("its node %s has %s, so it is meant to run on while cut off", facts->node->object.name,
                         facts->node->foreign.protection);
    const Pod *pod = find_protected_pod(facts);
    return pod ? xasprintf("its pod %s/%s has %s", pod->object.namespace, pod->object.name,
                           pod_extras(pod)->foreign.protection)
               : NULL;
}

static bool works_on_its_node(const Pod *pod) {
    const ForeignMarks *marks = &pod_extras(pod)->foreign;
    return !pod->finished && (marks->busy || marks->offline);
}

/* A drain leaves any other marked pod where it is, and waits for it. */
char *guard_node_marks(const Facts *facts, UNUSED Usec *recheck) {
    const Pod *pod = find_pod_on_node(facts, works_on_its_node);
    if (facts->node->foreign.protection)
        return xasprintf("it has %s", facts->node->foreign.protection);
    return pod ? xasprintf("its pod %s/%s has %s", pod->object.namespace, pod->object.name,
                           pod_extras(pod)->foreign.protection)
               : NULL;
}
