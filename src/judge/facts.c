#include "judge/facts.h"

#include "base/text.h"
#include "power/device.h"
#include "rules/guards.h"

static void gather_workload(const Cluster *cluster, const View *source, Facts *facts) {
    static const WorkloadMemory never_seen = { 0 };
    const Object *object = facts->object;

    const WorkloadMemory *memory = tracker_workload(cluster->tracker, object->uid);
    facts->memory = memory ? memory : &never_seen;
    facts->failing = tracker_failing(cluster->tracker);
    facts->autoscalers = view_all(cluster->view, KIND_AUTOSCALER);
    tracker_replicas(cluster->tracker, source, as_workload(object), facts->now, &facts->replicas);
}

static void gather_node(const Cluster *cluster, const View *source, Facts *facts) {
    const Pod *pod = as_pod(facts->object);
    if (!pod)
        facts->node = as_node(facts->object);
    else if (pod->node)
        facts->node = as_node(view_find(source, KIND_NODE, NULL, pod->node));
    if (facts->node) {
        facts->node_memory = tracker_node(cluster->tracker, facts->node, facts->now);
        gather_power_on(cluster, facts);
    }
    if (pod)
        return;

    facts->pods = view_pods_on(source, facts->object->name);
    facts->watched_pods = view_pods_on(cluster->view, facts->object->name);
    facts->waiting_pods = view_waiting_pods(cluster->view);
    facts->nodes = view_all(source, KIND_NODE);
    facts->attachments = source == cluster->view ? NULL : view_all(source, KIND_ATTACHMENT);
    facts->volumes = view_all(cluster->view, KIND_VOLUME);
    gather_for_fence(cluster, source, facts);
    gather_restored(cluster, facts);
    gather_removal(cluster, facts);
    gather_repair(cluster, facts);
}

Facts gather_facts(const Cluster *cluster, const View *source, const Object *object) {
    Facts facts = {
        .now = cluster_now(cluster), .object = object, .view = cluster->view, .node_counts = cluster->node_counts
    };
    facts.cluster = cluster->name;
    if (object->namespace)
        facts.namespace = view_find(source, KIND_NAMESPACE, NULL, object->namespace);
    if (kind_is_workload(object->kind))
        gather_workload(cluster, source, &facts);
    else
        gather_node(cluster, source, &facts);
    return facts;
}

/* An undecodable pod, ReplicaSet or Job that shows no owner may belong to any workload of its namespace. */
static bool may_own_undecoded(const View *source, const Object *workload) {
    Mask kinds = kinds_behind(workload->kind) & ~(WORKLOAD_KINDS | BIT(KIND_NAMESPACE));
    for (Kind kind = 0; kind < KIND_COUNT; kind++) {
        if (!(kinds & BIT(kind)) || !view_damaged(source, kind))
            continue;
        const Object *each;
        SET_FOREACH(each, view_all(source, kind))
            if (each->damaged && !each->owner && each->namespace == workload->namespace)
                return true;
    }
    return false;
}

static const char *damage(const View *source, const Facts *facts) {
    if (facts->object->damaged)
        return "it could not be decoded";
    if (facts->namespace && facts->namespace->damaged)
        return "its namespace could not be decoded";
    const Workload *owner = as_pod(facts->object) ? view_workload_of(facts->view, facts->object) : NULL;
    if (owner && owner->object.damaged)
        return "its workload, which may have opted out, could not be decoded";
    /* Which node such a pod is on is unknown. */
    if (facts->object->kind == KIND_NODE && view_damaged(source, KIND_POD))
        return "a pod that may be on it could not be decoded";
    if (kind_is_workload(facts->object->kind) && (facts->replicas.damaged || may_own_undecoded(source, facts->object)))
        return "a pod, ReplicaSet, Job or node that it depends on could not be decoded";
    return NULL;
}

static const char *undecoded(const Cluster *cluster, Kind kind, const char *namespace) {
    const char *stale = cluster_stale(cluster, BIT(kind), namespace);
    return stale || !view_damaged(cluster->view, kind) ? stale : "one of them could not be decoded";
}

static bool may_lose_power(const Cluster *cluster, const Node *node) {
    return cluster_repairs(cluster) || fence_device(cluster->settings, cluster->name, node->object.name);
}

/* The other clusters are searched too, since a machine may have joined one of them. */
void gather_same_machine(const Cluster *cluster, const View *source, Facts *facts) {
    const Node *node = facts->node;
    if (!may_lose_power(cluster, node))
        return;
    facts->same_machine = node_alive_as(node, view_all(source, KIND_NODE), true);
    const Cluster *other;
    for (size_t index = 0; !facts->same_machine && (other = cluster->sibling(cluster, index)); index++)
        if (other != cluster && !identity_same(cluster->identity, other->identity) &&
            (facts->same_machine = node_alive_as(node, view_all(other->view, KIND_NODE), false)))
            facts->same_machine_cluster = other->name;
}

static void gather_node_guards(const Cluster *cluster, const View *source, Facts *facts) {
    const Node *node = facts->node;
    facts->roles = tracker_node_roles(cluster->tracker, source, node);
    facts->held_data = tracker_node_data(cluster->tracker, node);
    if (source != cluster->view) {
        facts->node_counts =
            tracker_count_nodes(cluster->tracker, source, cluster_unhealthy_limit(cluster), facts->now);
        count_troubled_nodes(cluster, source, &facts->node_counts);
    }
    if (facts->roles && may_lose_power(cluster, node))
        tracker_count_control_plane(cluster->tracker, source, node, NULL, facts->control_plane);
}

static const Pause *pause_on(const Cluster *cluster, const Object *object, Usec at) {
    if (!object)
        return NULL;
    const PauseScope scope = { cluster->name, object->namespace, object->kind, object->name };
    return pauses_find(cluster->pauses, &scope, at);
}

static const Pause *pause_on_pod(const Cluster *cluster, const Pod *pod, Usec at) {
    const Pause *pause = pause_on(cluster, (const Object *)view_workload_of(cluster->view, &pod->object), at);
    return pause ? pause : pause_on(cluster, &pod->object, at);
}

/* A pause of a pod holds back what would take that pod away, and a pause of a workload covers its pods. */
static void gather_pause(const Cluster *cluster, Facts *facts) {
    Usec at = cluster_wall(cluster) + MAX(facts->now - cluster_now(cluster), 0);
    const Pod *own = as_pod(facts->object);
    facts->paused_pod = NULL;
    facts->pause = own ? pause_on_pod(cluster, own, at) : pause_on(cluster, facts->object, at);
    if (facts->pause || pauses_count(cluster->pauses) == 0)
        return;

    ARRAY_FOREACH(replica, facts->replicas.items, facts->replicas.count)
        if ((facts->pause = pause_on(cluster, &replica->pod->object, at))) {
            facts->paused_pod = replica->pod;
            return;
        }
    NODE_POD_FOREACH(pod, facts) {
        const Pause *pause = pause_on_pod(cluster, pod, at);
        /* Every node has a pod of each DaemonSet, so the pause of its namespace would stop all node actions. */
        if (pause && (pause->scope.name || pod_uses_node(pod)) && first_by_name(facts->paused_pod, pod) == pod) {
            facts->pause = pause;
            facts->paused_pod = pod;
        }
    }
}

/* Those that tell whether a pause or an opt-out covers the pod, or a pod on the node. */
static Mask owner_kinds(const Object *object) {
    if (object->kind == KIND_NODE)
        return OWNER_KINDS;
    const char *owner = object->kind == KIND_POD && object->owner ? object->owner->kind : NULL;
    Mask kinds = 0;
    KIND_FOREACH(kind, WORKLOAD_KINDS)
        if (streq(owner, kind_info(kind_info(kind)->via ? kind_info(kind)->via : kind)->name))
            kinds |= kinds_behind(kind);
    return kinds;
}

void gather_for_guards(const Cluster *cluster, const View *source, Facts *facts) {
    const Object *object = facts->object;

    Mask kinds = kinds_behind(object->kind) | (owner_kinds(object) & cluster_kinds(cluster));
    if (kind_is_workload(object->kind) && !cluster_lacks_nodes(cluster))
        kinds |= BIT(KIND_NODE);
    facts->stale = cluster_stale(cluster, kinds, object->namespace);
    if (!facts->stale)
        facts->stale = damage(source, facts);
    /* A recording need not hold namespaces. */
    if (!facts->stale && object->namespace && !facts->namespace && cluster->feed)
        facts->stale = "its namespace is not in the view";

    facts->wrong_cluster = cluster->wrong_cluster;
    facts->unknown[KIND_NODE] = cluster_stale(cluster, BIT(KIND_NODE), NULL);
    GUARD_FOREACH(row)
        KIND_FOREACH(kind, row->watches)
            facts->unknown[kind] = undecoded(cluster, kind, object->namespace);

    if (object->kind == KIND_NODE)
        gather_node_guards(cluster, source, facts);
    gather_pause(cluster, facts);
}
