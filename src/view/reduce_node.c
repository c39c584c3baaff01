/* Nodes, and the volumes, attachments and leases that are tied to them. */
#include "view/reduce.h"

static void read_spec(Node *node, const Wire__NodeSpec *spec) {
    node->cordoned = spec->unschedulable;
    node->provider_id = atom_get(spec->provider_id);
    node->pod_cidrs = strv_of(spec->pod_cidrs, spec->n_pod_cidrs);
    if (!node->pod_cidrs && !isempty(spec->pod_cidr))
        strv_add(&node->pod_cidrs, spec->pod_cidr);

    ARRAY_FOREACH(taint, spec->taints, spec->n_taints)
        *APPEND(node->taints, node->n_taints) = (Taint){
            .key = atom_get((*taint)->key),
            .value = atom_get((*taint)->value),
            .effect = atom_get((*taint)->effect),
            .added = seconds_of((*taint)->time_added),
        };
}

static Readiness readiness_of(const char *status) {
    if (streq(status, "True"))
        return READY_TRUE;
    if (streq(status, "False"))
        return READY_FALSE;
    return streq(status, "Unknown") ? READY_UNKNOWN : READY_ABSENT;
}

static void read_status(Node *node, const Wire__NodeStatus *status) {
    if (status->node_info) {
        node->system_uuid = atom_of(&status->node_info->system_uuid);
        node->machine_id = atom_of(&status->node_info->machine_id);
        node->boot_id = atom_get(status->node_info->boot_id);
    }
    ARRAY_FOREACH(entry, status->addresses, status->n_addresses)
        if ((*entry)->address.len > 0)
            strv_add(&node->addresses, text_in(&(*entry)->address));
    ARRAY_FOREACH(condition, status->conditions, status->n_conditions)
        *APPEND(node->conditions, node->n_conditions) = (NodeCondition){
            .type = atom_get((*condition)->type),
            .status = atom_get((*condition)->status),
            .changed = seconds_of((*condition)->last_transition_time),
            .heartbeat = seconds_of((*condition)->last_heartbeat_time),
        };
    ARRAY_FOREACH(condition, status->conditions, status->n_conditions)
        if (streq((*condition)->type, "Ready")) {
            node->ready = readiness_of((*condition)->status);
            node->ready_changed = seconds_of((*condition)->last_transition_time);
            node->heartbeat = seconds_of((*condition)->last_heartbeat_time);
            node->ready_reason = atom_get((*condition)->reason);
            node->ready_message = atom_of(&(*condition)->message);
            return;
        }
}

static void read_node(Node *node, const Wire__Node *message) {
    const Wire__Meta *meta = message->metadata;
    node->annotations = labels_of(meta->annotations, meta->n_annotations);
    node->finalizers = strv_of(meta->finalizers, meta->n_finalizers);
    node->foreign = foreign_marks_of(KIND_NODE, meta, message->spec);
    read_spec(node, message->spec);
    read_status(node, message->status);

    node->repair = repair_parse(labels_get(node->annotations, REPAIR_KEY));
    ARRAY_FOREACH(entry, meta->managed_fields, meta->n_managed_fields)
        node->cordoned_by_others |=
            node->repair.cordoned && manages_field(*entry, "unschedulable") && !streq((*entry)->manager, "reapd");
}

static void node_done(Object *object) {
    const Node *node = (Node *)object;
    ATOMS_UNREF(node->annotations, node->provider_id, node->system_uuid, node->machine_id, node->ready_reason,
                node->ready_message, node->foreign.owner, node->foreign.protection, node->boot_id);
    repair_done(&node->repair);
    ARRAY_FOREACH(condition, node->conditions, node->n_conditions)
        ATOMS_UNREF(condition->type, condition->status);
    free(node->conditions);
    ARRAY_FOREACH(taint, node->taints, node->n_taints)
        ATOMS_UNREF(taint->key, taint->value, taint->effect);
    free(node->taints);
}
REDUCER(node_reducer, Node, wire__node__descriptor, read_node,
        FIELDS(FIELD(Node, addresses), FIELD(Node, finalizers), FIELD(Node, pod_cidrs)), node_done, .labelled = true);

static void read_volume(Volume *volume, const Wire__Volume *message) {
    const Wire__VolumeSpec *spec = message->spec;
    volume->bound = streq(message->status->phase, "Bound");
    if (spec->claim_ref && spec->inline_source && spec->inline_source->host_path) {
        CLEANUP_FREE char *claim =
            xasprintf("%s/%s", or_else(spec->claim_ref->namespace_, ""), or_else(spec->claim_ref->name, ""));
        volume->host_claim = atom_get(claim);
    }
    if (spec->node_affinity)
        volume->object.damaged = !read_placement(&volume->placement, NULL, 0, spec->node_affinity->required);
}

static void volume_done(Object *object) {
    placement_done(&((Volume *)object)->placement);
}
REDUCER(volume_reducer, Volume, wire__volume__descriptor, read_volume, FIELDS(FIELD(Volume, host_claim)), volume_done);

static void read_attachment(Attachment *attachment, const Wire__Attachment *message) {
    attachment->node = atom_get(message->spec->node_name);
}
REDUCER(attachment_reducer, Attachment, wire__attachment__descriptor, read_attachment, FIELDS(FIELD(Attachment, node)));

static void read_lease(Lease *lease, const Wire__Lease *message) {
    lease->renewed = seconds_of(message->spec->renew_time);
    lease->duration = (Seconds)MAX(message->spec->lease_duration_seconds, 0);
}
REDUCER(lease_reducer, Lease, wire__lease__descriptor, read_lease);
