/* Whether a node's kubelet is alive, by its Lease. */
#include "rules/guards.h"

static bool is_renewed(const Lookup *lookup) {
    return lookup->lease.heard && lookup->at - lookup->lease.heard < lease_lifetime(lookup->lease.duration);
}

Kubelet look_up_kubelet(const Facts *facts) {
    Usec changed = facts->node_memory.since < facts->now ? facts->node_memory.since : 0;
    LookupQuery query = { KIND_LEASE, NODE_LEASE_NAMESPACE, facts->object->name, changed };
    Lookup lookup = guard_look_up(facts, query);
    /* Only a kubelet reports False, and the control plane makes that Unknown once the kubelet is silent. */
    bool own_word = facts->node->ready == READY_FALSE;
    if (!lookup.view && !lookup.error)
        return (Kubelet){ facts->stale, own_word };

    if (lookup.view && own_word && lookup.lease.heard && !is_renewed(&lookup)) {
        query.after = lease_watched_enough(&lookup.lease);
        lookup = guard_look_up(facts, query);
    }
    return (Kubelet){ lookup.error, lookup.view && is_renewed(&lookup), lookup.lease.heard };
}
