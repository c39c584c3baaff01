/* The memory of each node: its readiness, its Lease, and what it ran and held. */
#include "track/contents.h"
#include "track/sickness.h"
#include "track/tracker_private.h"

/* The pods of a node that has come back need time to start again. */
#define TIME_TO_RETURN (10 * MINUTE)

typedef struct LeaseEntry {
    Uid uid;
    LeaseMemory memory;
} LeaseEntry;

/* Eviction takes the pods that show this off a failed node, and leaves the data there. */
typedef struct Contents {
    Uid uid;
    Mask roles;
    char *data;
    char *control_plane; /* its name, if it is of the control plane: to be known without an API server */
} Contents;

static const MemoryType node_type = { sizeof(NodeMemory) }, lease_type = { sizeof(LeaseEntry) };
static const MemoryType contents_type = {
    sizeof(Contents), "node", FIELDS(FIELD(Contents, roles), FIELD(Contents, data), FIELD(Contents, control_plane))
};

int tracker_load_nodes(Tracker *tracker) {
    tracker->nodes.type = &node_type;
    tracker->leases.type = &lease_type;
    tracker->contents = (Memories){ &contents_type, tracker->store, tracker->cluster };
    return memories_load(&tracker->contents);
}

NodeMemory tracker_node(const Tracker *tracker, const Node *node, Usec now) {
    const NodeMemory *old = set_get(&tracker->nodes.items, &node->object.uid);
    return node_memory_advance(old ? *old : (NodeMemory){ 0 }, node, now);
}

LeaseMemory tracker_lease(const Tracker *tracker, const Lease *lease, Usec now) {
    const LeaseEntry *entry = set_get(&tracker->leases.items, &lease->object.uid);
    return lease_memory_advance(entry ? entry->memory : (LeaseMemory){ 0 }, lease, now);
}

void tracker_note_node(Tracker *tracker, const Object *before, const Object *after, Usec now) {
    if (!after) {
        memories_remove(as_node(before) ? &tracker->nodes : &tracker->leases, before->uid, false);
    } else if (as_node(after)) {
        NodeMemory *memory = memories_ensure(&tracker->nodes, after->uid);
        *memory = node_memory_advance(*memory, as_node(after), now);
        if (before)
            node_note_conditions(memory, as_node(before), as_node(after), now);
    } else {
        LeaseEntry *entry = memories_ensure(&tracker->leases, after->uid);
        entry->memory = lease_memory_advance(entry->memory, as_lease(after), now);
    }
}

/* Even a pod that is gone again before the node is next judged ends its emptiness. */
void tracker_note_use(Tracker *tracker, const Pod *pod, Usec now) {
    const Object *node = pod_uses_node(pod) ? view_find(tracker->view, KIND_NODE, NULL, pod->node) : NULL;
    NodeMemory *memory = node ? set_get(&tracker->nodes.items, &node->uid) : NULL;
    if (!memory)
        return;
    memory->empty_since = 0;
    memory->last_used = now;
}

void tracker_note_gap(Tracker *tracker) {
    NodeMemory *memory;
    SET_FOREACH(memory, &tracker->nodes.items)
        memory->empty_since = 0;
}

/* Only then does a missing pod mean that it has moved for good. */
static bool is_in_service(const Tracker *tracker, const Node *node, Usec now) {
    ARRAY_FOREACH(taint, node->taints, node->n_taints)
        if (streq(taint->effect, "NoExecute"))
            return false;
    return node->ready == READY_TRUE && !node->cordoned &&
           now - tracker_node(tracker, node, now).since >= TIME_TO_RETURN;
}

static void observe_contents(Tracker *tracker, const Node *node, Usec now) {
    const Object *object = &node->object;
    const Contents *old = set_get(&tracker->contents.items, &object->uid);
    Mask roles = view_roles_on(tracker->view, object->name);
    CLEANUP_FREE char *data = data_of_pods(view_pods_on(tracker->view, object->name), tracker->view);
    if (old && !is_in_service(tracker, node, now)) {
        roles |= old->roles;
        text_set(&data, or_else(old->data, data));
    }

    const char *name = roles || declared_roles(node, NULL) ? object->name : NULL;
    if (!name && !data)
        memories_remove(&tracker->contents, object->uid, true);
    else if (!old || old->roles != roles || !streq(old->data, data) || !streq(old->control_plane, name)) {
        Contents *contents = memories_ensure(&tracker->contents, object->uid);
        contents->roles = roles;
        text_set(&contents->data, data);
        text_set(&contents->control_plane, name);
        memories_save(&tracker->contents, contents);
    }
}

void tracker_observe_node(Tracker *tracker, const Node *node, Usec now) {
    NodeMemory *memory = set_get(&tracker->nodes.items, &node->object.uid);
    if (node->ready != READY_TRUE || first_workload_pod(view_pods_on(tracker->view, node->object.name)))
        memory->empty_since = 0;
    else if (!memory->empty_since)
        memory->empty_since = now;
    observe_contents(tracker, node, now);
}

/* A quota key that ends in ": NODE" notes a removal, which counts for a day, or a fence, which counts for as long as
 * the outage in which it was begun. One with a value stays until that is taken away. */
static bool has_expired(const Tracker *tracker, const char *key, Usec now) {
    const char *name = startswith(strrchr(key, ':'), ": ");
    Usec noted = quotas_get(tracker->quotas, key, NEVER, now).opened;
    const Node *node = as_node(view_find(tracker->view, KIND_NODE, NULL, name));
    bool same_outage = node && node_is_unhealthy(node) && tracker_node(tracker, node, now).since <= noted;
    return name && now - noted >= DAY && !same_outage && !quotas_value(tracker->quotas, key);
}

void tracker_sweep_nodes(Tracker *tracker, Usec now) {
    const Contents *contents;
    SET_FOREACH(contents, &tracker->contents.items)
        if (!view_get(tracker->view, KIND_NODE, contents->uid))
            memories_remove(&tracker->contents, contents->uid, true);

    CLEANUP_STRV char **keys = quotas_keys(tracker->quotas);
    STRV_FOREACH(key, keys)
        if (has_expired(tracker, *key, now) || quotas_value_is_gone(tracker->quotas, *key))
            quotas_delete(tracker->quotas, *key);
}

Mask tracker_node_roles(const Tracker *tracker, const View *source, const Node *node) {
    const Contents *contents = set_get(&tracker->contents.items, &node->object.uid);
    return declared_roles(node, NULL) | view_roles_on(source, node->object.name) |
           view_roles_on(tracker->view, node->object.name) | (contents ? contents->roles : 0);
}

void tracker_count_control_plane(const Tracker *tracker, const View *source, const Node *node, char *const *leaving,
                                 Members ret[ROLE_COUNT]) {
    memset(ret, 0, ROLE_COUNT * sizeof *ret);
    const Node *each;
    SET_FOREACH(each, view_all(source, KIND_NODE)) {
        /* One that cannot be read may be of the control plane, and down. */
        Mask roles = each->object.damaged ? ALL_BITS : tracker_node_roles(tracker, source, each);
        bool stays = each->ready == READY_TRUE && !repair_takes_down(&each->repair) &&
                     !uid_equal(each->object.uid, node->object.uid) && !strv_contains(leaving, each->object.name);
        for (Role role = 0; role < ROLE_COUNT; role++)
            if (roles & BIT(role)) {
                ret[role].total++;
                ret[role].staying += stays;
            }
    }
}

const char *tracker_node_data(const Tracker *tracker, const Node *node) {
    const Contents *contents = set_get(&tracker->contents.items, &node->object.uid);
    return contents ? contents->data : NULL;
}

char **tracker_control_plane(const Tracker *tracker) {
    char **names = NULL;
    const Contents *contents;
    SET_FOREACH(contents, &tracker->contents.items)
        if (contents->control_plane)
            strv_add_new(&names, contents->control_plane);
    strv_sort(names);
    return names;
}
