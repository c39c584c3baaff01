#include "act/fence_facts.h"

#include "act/agent.h"
#include "act/judge.h"
#include "base/text.h"

bool cluster_fences(const Cluster *cluster) {
    ARRAY_FOREACH(policy, cluster->policies, cluster->n_policies)
        if ((*policy)->type == POLICY_NODES && (*policy)->nodes.fence_after != NEVER)
            return true;
    return false;
}

static int note_time(void *userdata, const Record *record) {
    *(Usec *)userdata = record->time;
    return 0;
}

/* On the server's clock, or 0. An attempt that was not verified may have worked too. */
static Usec last_power_on(const Cluster *cluster, const char *node, Usec now) {
    const RecordFilter filter = {
        .cluster = cluster->name,
        .kind = KIND_NODE,
        .name = node,
        .actions = BIT(ACTION_POWER_ON),
        .limit = 1,
    };
    Usec time = 0;
    (void)store_each_record(cluster->store, &filter, note_time, &time);
    return time ? now - MAX(cluster_wall(cluster) - time, 0) : 0;
}

void gather_for_fence(const Cluster *cluster, const View *source, Facts *facts) {
    const char *name = facts->object->name;
    if (!node_is_unhealthy(facts->node) || !cluster_fences(cluster))
        return;

    const FenceConfig *device = fence_device(cluster->settings, cluster->name, name);
    const Lease *lease = as_lease(view_find(source, KIND_LEASE, NODE_LEASE_NAMESPACE, name));
    facts->fence_device = device ? device->name : NULL;
    facts->powered_on = last_power_on(cluster, name, facts->now);
    facts->leases_unknown = cluster_stale(cluster, BIT(KIND_LEASE), NULL);
    if (lease && lease->object.damaged)
        facts->leases_unknown = "its Lease could not be decoded";
    else if (lease)
        facts->lease = tracker_lease(cluster->tracker, lease, facts->now);
    /* A recording has no Leases, but a node turns Unknown only when its Lease has run out. */
    else if (cluster->mode == MODE_REPLAY && facts->node->ready == READY_UNKNOWN)
        facts->lease.heard = facts->node_memory.since - NODE_LEASE_DURATION;
}

static char *charge_key(const Policy *policy, const Node *node) {
    CLEANUP_FREE char *key = quota_key(policy, ACTION_FENCE);
    return xasprintf("%s: %s", key, node->object.name);
}

void fence_charge(Cluster *cluster, const Node *node, const Policy *policy) {
    CLEANUP_FREE char *key = charge_key(policy, node);
    /* A window of no length opens anew each time. */
    if (policy->nodes.max_fences.count)
        quotas_spend(cluster->quotas, key, 0, cluster_now(cluster));
}

bool fence_is_charged(const Cluster *cluster, const Object *object, const Verdict *verdict) {
    if (verdict->action != ACTION_FENCE)
        return false;
    Usec now = cluster_now(cluster);
    CLEANUP_FREE char *key = charge_key(verdict->policy, as_node(object));
    Quota charge = quotas_get(cluster->quotas, key, NEVER, now);
    return charge.spent > 0 && charge.opened >= tracker_node(cluster->tracker, as_node(object), now).since;
}
