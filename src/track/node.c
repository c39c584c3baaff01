#include "track/node.h"

#include <strings.h>

#include "base/text.h"
#include "track/pod.h"

/* The controller turns a silent node Unknown within a minute, which can be just after it was declared off. */
#define OFF_SLACK (2 * MINUTE)

const Taint *node_taint(const Node *node, const char *key) {
    ARRAY_FOREACH(taint, node->taints, node->n_taints)
        if (streq(taint->key, key) && !streq(taint->effect, "PreferNoSchedule"))
            return taint;
    return NULL;
}

bool node_is_unhealthy(const Node *node) {
    return node->ready == READY_FALSE || node->ready == READY_UNKNOWN;
}

bool node_is_fenced(const Node *node) {
    return streq(labels_get(node->annotations, OFF_KEY), FENCED) && node_taint(node, OUT_OF_SERVICE_TAINT);
}

bool repair_owns_cordon(const Node *node) {
    return node->cordoned && node->repair.cordoned && !node->cordoned_by_others;
}

static Usec declared_off_at(const Node *node, const Taint *taint) {
    const char *text = labels_get(node->annotations, OFF_AT_KEY);
    Usec at = 0;
    return text && time_parse(text, &at) >= 0 ? at : usec_of(taint->added);
}

NodeMemory node_memory_advance(NodeMemory old, const Node *node, Usec now) {
    NodeMemory memory = old;
    Usec reported = believable_time(node->ready_changed, &node->object, now);

    if (!old.since)
        memory.since = reported;
    else if (old.ready != node->ready)
        memory.since = now;
    else if (node->ready_changed > old.transition)
        memory.since = MAX(old.since, reported);

    if (node->ready != READY_TRUE)
        memory.empty_since = 0;

    /* Only a kubelet reports False. */
    const Taint *taint = node_taint(node, OUT_OF_SERVICE_TAINT);
    bool reported_since =
        node->ready == READY_TRUE || (old.since && old.ready != READY_FALSE && node->ready == READY_FALSE);
    memory.declared_off = taint ? declared_off_at(node, taint) : 0;
    memory.came_back = taint && (reported_since || (old.came_back && old.declared_off == memory.declared_off));

    memory.uid = node->object.uid;
    memory.ready = node->ready;
    memory.transition = node->ready_changed;
    return memory;
}

/* The time in a Lease is from the node's own clock, so a renewal counts from when reapd saw it, if it did. */
LeaseMemory lease_memory_advance(LeaseMemory old, const Lease *lease, Usec now) {
    if (old.heard && lease->renewed == old.renewed)
        return old;
    if (old.heard && lease->renewed > old.renewed)
        return (LeaseMemory){ lease->renewed, now, old.watched_since, lease->duration };
    Usec heard = lease->renewed ? MIN(usec_of(lease->renewed), now) : now;
    return (LeaseMemory){ lease->renewed, heard, now, lease->duration };
}

bool node_is_off(const Node *node, const NodeMemory *memory) {
    if (!node_taint(node, OUT_OF_SERVICE_TAINT) || memory->came_back || node->repair.powered_on)
        return false;
    /* A later transition means that it came back, and failed again, while nobody watched. */
    return !memory->declared_off || usec_of(node->ready_changed) <= memory->declared_off + OFF_SLACK;
}

static bool same_id(const char *a, const char *b) {
    return !isempty(a) && b && strcasecmp(a, b) == 0;
}

static bool same_address(const Node *a, const Node *b) {
    STRV_FOREACH(address, a->addresses)
        STRV_FOREACH(other, b->addresses)
            if (same_id(*address, *other) && !word_in(*address, "127.0.0.1 ::1 0.0.0.0 localhost"))
                return true;
    return false;
}

const char *node_shared_identity(const Node *a, const Node *b) {
    if (same_id(a->system_uuid, b->system_uuid))
        return "system UUID";
    return same_id(a->machine_id, b->machine_id) ? "machine ID" : NULL;
}

const Node *node_alive_as(const Node *node, const Set *nodes, bool same_network) {
    const Node *other, *first = NULL;
    SET_FOREACH(other, nodes)
        /* Only a kubelet reports False. */
        if ((other->ready == READY_TRUE || other->ready == READY_FALSE) &&
            !uid_equal(other->object.uid, node->object.uid) &&
            (node_shared_identity(node, other) || (same_network && same_address(node, other))) &&
            (!first || strcmp(other->object.name, first->object.name) < 0))
            first = other;
    return first;
}

bool pod_is_workload(const Pod *pod) {
    return !pod->daemon && !pod->mirror;
}

bool pod_uses_node(const Pod *pod) {
    return pod_is_workload(pod) && !pod->finished;
}

const Pod *first_workload_pod(const Pod *pods) {
    while (pods && !pod_uses_node(pods))
        pods = LIST_NEXT(pods, neighbours);
    return pods;
}

bool pod_outlasts_taint(const Pod *pod) {
    return pod->tolerates_out_of_service && !pod->finished && !pod->object.deleted;
}

bool pod_is_stateful(const Pod *pod) {
    const Owner *owner = pod->object.owner;
    /* A host path may be a share that every host mounts. */
    return !pod->finished && (pod->persistent || (owner && streq(owner->kind, "StatefulSet")) ||
                              (pod_extras(pod)->host_data && pod_is_workload(pod)));
}
