/* The nodes that are off or removed, and have not come back. */
#include "base/text.h"
#include "monitor/health.h"

/* The loop waits while they are read. */
#define RECORD_LIMIT 10000

typedef struct Walk {
    const Cluster *cluster;
    json_object *decided; /* has the name of each node whose newest record has been seen */
    void (*visit)(void *userdata, const AbsentNode *node);
    void *userdata;
} Walk;

static bool has_reported_since(const Cluster *cluster, const Node *node, Usec wall) {
    Usec now = cluster_now(cluster);
    NodeMemory memory = tracker_node(cluster->tracker, node, now);
    /* A machine that has lost its power stays Ready for a minute or so. */
    Usec age = cluster_wall(cluster) - wall;
    return memory.came_back || (node->ready != READY_UNKNOWN && (now - memory.since < age || age > 3 * MINUTE));
}

static int note_record(void *userdata, const Record *record) {
    Walk *walk = userdata;
    bool undoes = action_does(record->action, BRINGS_BACK);
    if (json_get_bool(walk->decided, record->name) || (undoes && record->result != RESULT_DONE))
        return 0;

    /* A confirmation lasts only as long as its taint, which a person or an etcd snapshot can take away. */
    const Node *node = as_node(view_find(walk->cluster->view, KIND_NODE, NULL, record->name));
    if (node && action_does(record->action, DECLARES_OFF) && !node_taint(node, OUT_OF_SERVICE_TAINT))
        return 0;
    json_set_bool(walk->decided, record->name, true);

    const char *state = record->result == RESULT_DONE ? "off" : "may be off";
    if (record->action == ACTION_DELETE_NODE)
        state = node ? NULL : "removed";
    else if (undoes || (node && has_reported_since(walk->cluster, node, record->time)))
        state = NULL;
    if (state)
        walk->visit(walk->userdata, &(AbsentNode){ record->name, state, record->time, record });
    return 0;
}

int cluster_absent_nodes(const Cluster *cluster, void (*visit)(void *userdata, const AbsentNode *node),
                         void *userdata) {
    CLEANUP_JSON json_object *decided = json_new_object();
    const RecordFilter filter = {
        .cluster = cluster->name,
        .kind = KIND_NODE,
        .actions = (BIT(ACTION_DELETE_NODE) | actions_that(CUTS_POWER | DECLARES_OFF | BRINGS_BACK)) &
                   ~actions_that(LEADS_TO_REBOOT),
        .results = BIT(RESULT_DONE) | BIT(RESULT_UNKNOWN),
        .limit = RECORD_LIMIT,
    };
    int r = store_each_record(cluster->store, &filter, note_record, &(Walk){ cluster, decided, visit, userdata });

    /* Another host may have done it, or its record may have expired. */
    const Node *node;
    SET_FOREACH(node, view_all(cluster->view, KIND_NODE)) {
        NodeMemory memory = tracker_node(cluster->tracker, node, cluster_now(cluster));
        if (labels_get(node->annotations, OFF_KEY) && node_is_off(node, &memory) &&
            !json_get_bool(decided, node->object.name))
            visit(userdata, &(AbsentNode){ node->object.name, "off", memory.declared_off });
    }
    return r;
}
