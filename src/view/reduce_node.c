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
    }
    ARRAY_FOREACH(entry, status->addresses, status->n_addresses) {
        Atom address = atom_of(&(*entry)->address);
        if (address)
            strv_add(&node->addresses, address);
        atom_unref(address);
    }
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

Object *reduce_node(const Wire__Node *message) {
    const Wire__Meta *meta = message->metadata;
    Node *node = object_new(KIND_NODE, meta, true);

    node->annotations = labels_of(meta->annotations, meta->n_annotations);
    node->finalizers = strv_of(meta->finalizers, meta->n_finalizers);
    node->foreign = foreign_marks_of(KIND_NODE, meta, message->spec);
    if (message->spec)
        read_spec(node, message->spec);
    if (message->status)
        read_status(node, message->status);
    return &node->object;
}

Object *reduce_volume(const Wire__Volume *message) {
    static const Wire__VolumeSpec no_spec;
    const Wire__VolumeSpec *spec = message->spec ? message->spec : &no_spec;
    const Wire__NodeSelector *required = spec->node_affinity ? spec->node_affinity->required : NULL;
    Volume *volume = object_new(KIND_VOLUME, message->metadata, false);

    volume->bound = message->status && streq(message->status->phase, "Bound");
    if (spec->claim_ref && spec->inline_source && spec->inline_source->host_path) {
        CLEANUP_FREE char *claim =
            xasprintf("%s/%s", or_else(spec->claim_ref->namespace_, ""), or_else(spec->claim_ref->name, ""));
        volume->host_claim = atom_get(claim);
    }
    if (read_placement(&volume->placement, NULL, 0, required))
        return &volume->object;
    facts_free(&volume->object);
    return NULL;
}

Object *reduce_attachment(const Wire__Attachment *message) {
    Attachment *attachment = object_new(KIND_ATTACHMENT, message->metadata, false);
    if (message->spec)
        attachment->node = atom_get(message->spec->node_name);
    return &attachment->object;
}

Object *reduce_lease(const Wire__Lease *message) {
    Lease *lease = object_new(KIND_LEASE, message->metadata, false);
    if (message->spec) {
        lease->renewed = seconds_of(message->spec->renew_time);
        lease->duration = (Seconds)MAX(message->spec->lease_duration_seconds, 0);
    }
    return &lease->object;
}
