#include "act/facts.h"

#include "act/fence_facts.h"
#include "act/restored.h"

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
        heed_power_on(cluster, facts);
    }
    if (pod)
        return;

    facts->pods = view_pods_on(source, facts->object->name);
    facts->pods_awaited = view_pods_on(cluster->view, facts->object->name);
    facts->nodes = view_all(source, KIND_NODE);
    facts->attachments = source == cluster->view ? NULL : view_all(source, KIND_ATTACHMENT);
    facts->volumes = view_all(cluster->view, KIND_VOLUME);
    gather_for_fence(cluster, source, facts);
    gather_restored(cluster, facts);
}

Facts gather_facts(const Cluster *cluster, const View *source, const Object *object) {
    Facts facts = { .now = cluster_now(cluster), .object = object, .census = cluster->census };
    if (object->namespace)
        facts.namespace = view_find(source, KIND_NAMESPACE, NULL, object->namespace);
    if (kind_is_workload(object->kind))
        gather_workload(cluster, source, &facts);
    else
        gather_node(cluster, source, &facts);
    return facts;
}

/* An undecodable pod, ReplicaSet or Job that shows no owner may belong to any workload of its namespace. */
static bool may_own_a_stray(const View *source, const Object *workload) {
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
    /* Which node such a pod is on is unknown. */
    if (facts->object->kind == KIND_NODE && view_damaged(source, KIND_POD))
        return "a pod that may be on it could not be decoded";
    if (kind_is_workload(facts->object->kind) && (facts->replicas.damaged || may_own_a_stray(source, facts->object)))
        return "a pod, ReplicaSet, Job or node that it depends on could not be decoded";
    return NULL;
}

static const char *undecoded(const Cluster *cluster, Kind kind, const char *namespace) {
    const char *stale = cluster_stale(cluster, BIT(kind), namespace);
    return stale || !view_damaged(cluster->view, kind) ? stale : "one of them could not be decoded";
}

void gather_for_guards(const Cluster *cluster, const View *source, Facts *facts) {
    const Object *object = facts->object;

    Mask kinds = kinds_behind(object->kind);
    if (kind_is_workload(object->kind) && !cluster_lacks_nodes(cluster))
        kinds |= BIT(KIND_NODE);
    facts->stale = cluster_stale(cluster, kinds, object->namespace);
    if (!facts->stale)
        facts->stale = damage(source, facts);
    /* A recording need not hold namespaces. */
    if (!facts->stale && object->namespace && !facts->namespace && cluster->mode != MODE_REPLAY)
        facts->stale = "its namespace is not in the view";

    facts->wrong_cluster = cluster->wrong_cluster;
    facts->nodes_unknown = cluster_stale(cluster, BIT(KIND_NODE), NULL);
    facts->volumes_unknown = undecoded(cluster, KIND_VOLUME, NULL);
    facts->autoscalers_unknown = undecoded(cluster, KIND_AUTOSCALER, object->namespace);

    if (object->kind == KIND_NODE && source != cluster->view)
        facts->census = tracker_count_nodes(cluster->tracker, source,
                                            cluster_unhealthy_limit(cluster, facts->nodes->count), facts->now);

    const PauseScope scope = { cluster->name, object->namespace, object->kind, object->name };
    facts->pause = pauses_find(cluster->pauses, &scope, cluster_wall(cluster));
}
