#include "judge/evidence.h"

#include "base/host.h"
#include "base/text.h"
#include "judge/allocations.h"
#include "rules/rules.h"

#define MAX_CONTAINERS 100

static json_object *describe_container(const Pod *pod, const Container *container, const char *reason) {
    static const char *const states[] = {
        [RUN_WAITING] = "waiting",
        [RUN_RUNNING] = "running",
        [RUN_TERMINATED] = "terminated",
    };
    const Run *exit = container->now.state == RUN_TERMINATED ? &container->now : &container->last;

    json_object *json = json_new_object();
    json_set_string(json, "pod", pod->object.name);
    json_set_string(json, "node", pod->node);
    json_set_string(json, "container", container->name);
    json_set_string(json, "image", container->image);
    json_set_string(json, "state", states[container->now.state]);
    json_set_string(json, "reason", reason);
    /* What the process said as it died tells more than kubelet's note about its back-off. */
    json_set_string(json, "message", exit->message ? exit->message : container->now.message);
    json_set(json, "exit_code", exit->state == RUN_TERMINATED ? must(json_object_new_int(exit->exit_code)) : NULL);
    json_set_string(json, "last_reason", exit->reason);
    json_set_integer(json, "restarts", container->restarts);
    json_set_string(json, "probe", container_killing_probe(container));
    return json;
}

static char **changes_since_healthy(const WorkloadMemory *memory) {
    char **changes = NULL;
    if (memory->healthy_template == memory->template)
        return NULL;
    if (memory->healthy_images != memory->images)
        strv_add(&changes, "images");
    CLEANUP_STRV char **others = template_changes(memory->healthy_parts, memory->parts);
    STRV_FOREACH(change, others)
        strv_add(&changes, *change);
    if (!changes)
        strv_add(&changes, "another part of the pod template");
    return changes;
}

static void describe_workload(Record *record, const Cluster *cluster, const View *source, const Workload *workload,
                              const Policy *policy) {
    Usec now = cluster_now(cluster);
    CLEANUP(replicas_done) Replicas replicas = { 0 };
    tracker_replicas(cluster->tracker, source, workload, now, &replicas);

    json_object *evidence = json_replace(&record->detail.evidence, json_new_object());
    json_object *containers = json_set(evidence, "containers", json_new_array());
    ARRAY_FOREACH(replica, replicas.items, replicas.count)
        CONTAINER_FOREACH(container, replica->pod) {
            const char *reason = container_failure(policy, replica->pod, container, now);
            if (reason && json_length(containers) < MAX_CONTAINERS)
                json_append(containers, describe_container(replica->pod, container, reason));
        }
    if (replicas.failed_pod && json_length(containers) == 0)
        CONTAINER_FOREACH(container, replicas.failed_pod)
            if (container->now.exit_code != 0)
                json_append(containers, describe_container(replicas.failed_pod, container, container->now.reason));
    json_set_string(evidence, "images", workload->images);
    json_set_string(evidence, "revision", workload->revision);

    const WorkloadMemory *memory = tracker_workload(cluster->tracker, workload->object.uid);
    if (memory && memory->healthy_template) {
        json_object *healthy = json_set(evidence, "last_healthy", json_new_object());
        json_set_string(healthy, "images", memory->healthy_images);
        json_set_integer(healthy, "replicas", memory->healthy_replicas);
        json_set_time(healthy, "time", memory->failing_since);
        json_set_string(healthy, "revision", memory->healthy_revision);
        json_set_bool(healthy, "same_template", memory->healthy_template == memory->template);
        CLEANUP_STRV char **changes = changes_since_healthy(memory);
        json_set(healthy, "changes", json_new_strv(changes));
    }
    if (record->action == ACTION_SCALE_DOWN)
        record->previous_replicas = workload->replicas;
}

static json_object *labels_to_json(Labels labels) {
    json_object *json = json_new_object();
    const char *key;
    const char *value;
    for (const char *cursor = labels; labels_next(&cursor, &key, &value);)
        json_set_string(json, key, value);
    return json;
}

json_object *taints_to_json(const Node *node, const char *but_key) {
    json_object *taints = json_new_array();
    ARRAY_FOREACH(taint, node->taints, node->n_taints) {
        if (streq(taint->key, but_key))
            continue;
        json_object *json = json_append(taints, json_new_object());
        json_set_string(json, "key", taint->key);
        if (taint->value)
            json_set_string(json, "value", taint->value);
        json_set_string(json, "effect", taint->effect);
        if (taint->added)
            json_set_time(json, "timeAdded", usec_of(taint->added));
    }
    return taints;
}

static void describe_node(Record *record, const View *source, const Node *node) {
    json_object *json = json_replace(&record->detail.node, json_new_object());
    json_set(json, "labels", labels_to_json(node->object.labels));
    json_set(json, "annotations", labels_to_json(node->annotations));
    /* Only an undo needs these, and finding them takes a pass over all nodes. */
    if (record->result == RESULT_UNKNOWN)
        json_set(json, "shared", shared_keys(node, view_all(source, KIND_NODE)));
    json_set(json, "taints", taints_to_json(node, NULL));
    json_set(json, "podCIDRs", json_new_strv(node->pod_cidrs));
    json_set_string(json, "providerID", node->provider_id);
    json_set_string(json, "systemUUID", node->system_uuid);
    json_set_string(json, "machineID", node->machine_id);
    json_set_bool(json, "unschedulable", node->cordoned);
    json_set_time(json, "created", usec_of(node->object.created));
}

void describe_verdict(Record *record, const Cluster *cluster, const View *source, const Object *object,
                      const Verdict *verdict) {
    text_set(&record->reason, verdict->reason);
    text_set(&record->message, verdict->finding);
    if (action_does(verdict->action, STOPS_WORKLOAD | REPLACES_POD))
        describe_workload(record, cluster, source, as_workload(object), verdict->policy);
    else if (object->kind == KIND_NODE)
        describe_node(record, source, as_node(object));
}

Record *record_of_verdict(const Cluster *cluster, const Object *object, const Verdict *verdict, Result result) {
    Record *record = record_about(object, verdict->action, result);
    describe_verdict(record, cluster, cluster->view, object, verdict);

    record->detail.step = xstrdup(verdict->step);
    if (verdict->policy)
        record->policy = xstrdup(verdict->policy->name);
    if (verdict->policy && verdict->policy->object_uid)
        text_set(&record->detail.policy_uid, verdict->policy->object_uid);
    if (verdict->guard == GUARD_APPROVAL && cluster->config->leader_elect)
        text_set(&record->detail.host, host_name().nodename);
    if (result == RESULT_WITHHELD)
        record_setback(record, result, verdict->guard, verdict->obstacle);
    return record;
}
