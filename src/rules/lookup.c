/* What several guards look up. */
#include "rules/guards.h"

Lookup guard_look_up(const Facts *facts, LookupQuery query) {
    bool current = !facts->stale && !facts->wrong_cluster;
    return facts->look_up && current ? facts->look_up(facts->look_up_userdata, query) : (Lookup){ 0 };
}

char *cannot_tell(const char *question, const char *error) {
    return error
               ? xasprintf("cannot tell %s: %s. If a permission is missing, run reapctl enroll again", question, error)
               : NULL;
}

const Pod *find_pod_on_node(const Facts *facts, bool (*wanted)(const Pod *pod)) {
    const Pod *first = NULL;
    NODE_POD_FOREACH(pod, facts)
        first = wanted(pod) ? first_by_name(first, pod) : first;
    return first;
}

static bool is_renewed(const Lookup *lookup) {
    return lookup->lease.heard && lookup->at - lookup->lease.heard < lease_lifetime(lookup->lease.duration);
}

Kubelet look_up_kubelet(const Facts *facts) {
    Usec changed = facts->node_memory.since < facts->now ? facts->node_memory.since : 0;
    LookupQuery query = { KIND_LEASE, NODE_LEASE_NAMESPACE, facts->object->name, changed };
    Lookup lookup = guard_look_up(facts, query);
    /* Only a kubelet reports False, and the control plane makes that Unknown once the kubelet is silent. */
    bool kubelet_reported = facts->node->ready == READY_FALSE;
    if (!lookup.view && !lookup.error)
        return (Kubelet){ facts->stale, kubelet_reported };

    if (lookup.view && kubelet_reported && lookup.lease.heard && !is_renewed(&lookup)) {
        query.after = lease_watched_enough(&lookup.lease);
        lookup = guard_look_up(facts, query);
    }
    return (Kubelet){ lookup.error, lookup.view && is_renewed(&lookup), lookup.lease.heard };
}
