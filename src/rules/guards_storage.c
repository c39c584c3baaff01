/* The guard last-copy. Longhorn and Rook can tell whether there are other copies; of all other data, reapd cannot. */
#include "rules/guards.h"

#include "track/contents.h"

#define QUESTION "whether its data has a healthy copy elsewhere"
/* Rook checks every minute, unless its operator is down. */
#define CEPH_HEALTH_LIFETIME (5 * MINUTE)

typedef struct Storage {
    bool longhorn, rook;
    char *other; /* data that is of neither */
} Storage;

/* Takes DATA over. It is a sentence of track/contents.c, since that is all that is remembered of an evicted pod. The
 * helper pods in a system's namespace write to the host too. */
static void add_data(Storage *storage, char *data) {
    bool longhorn = data && (startswith(data, "stores data for Longhorn ") || strstr(data, " pod longhorn-system/"));
    bool rook = data && (startswith(data, "stores data for Rook ") || strstr(data, " pod rook-ceph/"));
    storage->longhorn |= longhorn;
    storage->rook |= rook;
    if (longhorn || rook)
        free(data);
    else
        text_keep_first(&storage->other, data);
}

static Storage storage_on(const Facts *facts) {
    Storage storage = { 0 };
    NODE_POD_FOREACH(pod, facts)
        add_data(&storage, pod->finished ? NULL : data_of_pod(pod, facts->view));
    add_data(&storage, xstrdup(facts->held_data));
    add_data(&storage, data_pinned(facts->node, facts->volumes, NULL, facts->nodes));
    add_data(&storage, data_declared(facts->node));
    return storage;
}

static bool has_other_copy(const Facts *facts, const Set *replicas, const LonghornReplica *replica) {
    const LonghornReplica *other;
    SET_FOREACH(other, replicas) {
        if (other->volume != replica->volume || other->node == replica->node || !other->filled || other->failed ||
            other->object.deleted)
            continue;
        const Node *node = as_node(view_find(facts->view, KIND_NODE, NULL, other->node));
        if (node && node->ready == READY_TRUE && !repair_takes_down(&node->repair))
            return true;
    }
    return false;
}

static char *last_longhorn_copy(const Facts *facts) {
    Lookup lookup = guard_look_up(facts, (LookupQuery){ KIND_LONGHORN_REPLICA });
    if (!lookup.view)
        return cannot_tell(QUESTION, lookup.error);
    const Set *replicas = view_all(lookup.view, KIND_LONGHORN_REPLICA);
    char *first = NULL;
    const LonghornReplica *replica;
    SET_FOREACH(replica, replicas)
        if (streq(replica->node, facts->object->name) && replica->filled && !has_other_copy(facts, replicas, replica))
            text_keep_first(&first,
                            xasprintf("the Longhorn volume %s has no healthy replica on another node that is Ready",
                                      or_else(replica->volume, replica->object.name)));
    return first;
}

char *guard_last_copy(const Facts *facts, UNUSED Usec *recheck) {
    Storage storage = storage_on(facts);
    CLEANUP_FREE char *other = storage.other;
    if (other)
        return xasprintf("cannot tell " QUESTION ": it %s", other);
    if (facts->unknown[KIND_VOLUME])
        return cannot_tell("whether it holds local volumes", facts->unknown[KIND_VOLUME]);
    return storage.longhorn ? last_longhorn_copy(facts) : NULL;
}

/* Only at the start, since the drain itself makes Ceph warn. From then on Rook's budgets guard the other copies. */
char *guard_ceph_health(const Facts *facts, UNUSED Usec *recheck) {
    Storage storage = storage_on(facts);
    free(storage.other);
    Lookup lookup = storage.rook ? guard_look_up(facts, (LookupQuery){ KIND_CEPH_CLUSTER }) : (Lookup){ 0 };
    if (!lookup.view)
        return cannot_tell(QUESTION, lookup.error);

    const Set *clusters = view_all(lookup.view, KIND_CEPH_CLUSTER);
    char *first =
        clusters->count ? NULL : xstrdup("cannot tell " QUESTION ": it runs Rook's pods, but there is no CephCluster");
    const CephCluster *ceph;
    SET_FOREACH(ceph, clusters) {
        bool recent = lookup.at - usec_of(ceph->checked) < CEPH_HEALTH_LIFETIME;
        if (!recent || !streq(ceph->health, "HEALTH_OK"))
            text_keep_first(&first,
                            xasprintf("cannot tell " QUESTION ": CephCluster %s/%s reports %s", ceph->object.namespace,
                                      ceph->object.name, recent ? or_else(ceph->health, "nothing") : "nothing recent"));
    }
    return first;
}
