/* What the rule for FenceAfter needs to know. */
#include "base/text.h"
#include "cluster/names.h"
#include "judge/facts.h"
#include "power/device.h"

char *fence_device_conflict(const Cluster *cluster, const char *node) {
    const Cluster *other;
    for (size_t index = 0; (other = cluster->sibling(cluster, index)); index++) {
        const FenceConfig *device = fence_shared_device(cluster->settings, cluster->name, node, other->name, node);
        if (other != cluster && device && view_find(other->view, KIND_NODE, NULL, node) &&
            !names_overlap(cluster, cluster->view, other))
            return xasprintf("cluster %s also has a node %s, with the same device. Set Clusters in [Fence %s]",
                             other->name, node, device->name);
    }
    return NULL;
}

static int note_power_on(void *userdata, const Record *record) {
    *(Usec *)userdata = record->action == ACTION_POWER_ON ? record->time : 0;
    return record->action == ACTION_POWER_ON || record->result == RESULT_DONE;
}

/* On the server's clock, or 0 if it has been tainted since. An attempt that was not verified may have worked too. */
static int last_power_on(const Cluster *cluster, const char *node, Usec now, Usec *ret) {
    const RecordFilter filter = {
        .cluster = cluster->name,
        .kind = KIND_NODE,
        .name = node,
        .actions = BIT(ACTION_POWER_ON) | BIT(ACTION_TAINT),
        .results = BIT(RESULT_DONE) | BIT(RESULT_FAILED) | BIT(RESULT_UNKNOWN),
    };
    Usec time = 0;
    int r = store_each_record(cluster->store, &filter, note_power_on, &time);
    if (r >= 0)
        *ret = time ? now - MAX(cluster_wall(cluster) - time, 0) : 0;
    return r;
}

/* A later taint may be another host's. Its time has whole seconds, from that host's estimate of the clock. */
static bool is_since_taint(Usec powered_on, const NodeMemory *memory) {
    return powered_on && powered_on >= memory->declared_off - 2 * SECOND;
}

void gather_power_on(const Cluster *cluster, Facts *facts) {
    NodeMemory *memory = &facts->node_memory;
    if (!node_is_unhealthy(facts->node) || !(cluster_fences(cluster) || node_is_off(facts->node, memory)))
        return;
    facts->history_unknown |= last_power_on(cluster, facts->node->object.name, facts->now, &facts->powered_on) < 0;
    memory->came_back |= is_since_taint(facts->powered_on, memory);
}

static int is_ordered_taint(void *token, const Record *record) {
    return record->detail.intent.ordered && streq(record->detail.intent.token, token);
}

bool untaint_finishes_order(const Cluster *cluster, const Facts *facts) {
    const Node *node = facts->node;
    const RecordFilter taints = {
        .cluster = cluster->name, .kind = KIND_NODE, .name = node->object.name, .actions = BIT(ACTION_TAINT)
    };
    void *token = (void *)labels_get(node->annotations, INTENT_KEY);
    Usec powered_on = 0;
    if (cluster->read_only || last_power_on(cluster, node->object.name, facts->now, &powered_on) < 0)
        return false;
    return is_since_taint(powered_on, &facts->node_memory) ||
           store_each_record(cluster->store, &taints, is_ordered_taint, token) > 0;
}

void gather_for_fence(const Cluster *cluster, const View *source, Facts *facts) {
    const char *name = facts->object->name;
    const Node *node = facts->node;
    if (!node->repair.step && !(node_is_troubled(cluster, node) && cluster_fences(cluster)))
        return;

    const FenceConfig *device = fence_device(cluster->settings, cluster->name, name);
    const Lease *lease = as_lease(view_find(source, KIND_LEASE, NODE_LEASE_NAMESPACE, name));
    facts->fence_device = device ? device->name : NULL;
    facts->unknown[KIND_LEASE] = cluster_stale(cluster, BIT(KIND_LEASE), NULL);
    if (lease && lease->object.damaged)
        facts->unknown[KIND_LEASE] = "its Lease could not be decoded";
    else if (lease)
        facts->lease = tracker_lease(cluster->tracker, lease, facts->now);
    /* A recording has no Leases, but a node turns Unknown only when its Lease has run out. */
    else if (!cluster->feed && facts->node->ready == READY_UNKNOWN)
        facts->lease.heard = facts->node_memory.since - NODE_LEASE_DURATION;
}
