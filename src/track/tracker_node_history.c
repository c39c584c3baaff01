/* The records `failing` and `recovered` of a node. */
#include "track/tracker_private.h"

typedef struct Trouble {
    Uid uid;
    Usec since;
    char *reason;
} Trouble;

static const MemoryType trouble_type = { sizeof(Trouble), "node-trouble",
                                         FIELDS(FIELD(Trouble, since), FIELD(Trouble, reason)) };

int tracker_load_node_troubles(Tracker *tracker) {
    tracker->node_troubles = (Memories){ &trouble_type, tracker->store, tracker->cluster };
    return memories_load(&tracker->node_troubles);
}

void tracker_sweep_node_troubles(Tracker *tracker) {
    const Trouble *trouble;
    SET_FOREACH(trouble, &tracker->node_troubles.items)
        if (!view_get(tracker->view, KIND_NODE, trouble->uid))
            memories_remove(&tracker->node_troubles, trouble->uid, true);
}

static Record *begin_trouble(Tracker *tracker, const Node *node, Sickness sickness, Usec now) {
    Trouble *trouble = memories_ensure(&tracker->node_troubles, node->object.uid);
    Record *record = record_about(&node->object, ACTION_FAILING, RESULT_DONE);
    if (node_is_unhealthy(node)) {
        bool silent = node->ready == READY_UNKNOWN;
        trouble->since = tracker_node(tracker, node, now).since;
        trouble->reason = xstrdup(silent ? "unreachable" : "not-ready");
        record->message = xasprintf("Ready=%s%s%s", silent ? "Unknown" : "False", node->ready_message ? ": " : "",
                                    or_else(node->ready_message, ""));
    } else {
        trouble->since = sickness.since;
        trouble->reason = xstrdup(sickness.condition);
        record->message = xasprintf("it reports %s", sickness.condition);
    }
    record->reason = xstrdup(trouble->reason);
    memories_save(&tracker->node_troubles, trouble);
    return record;
}

Record *tracker_node_history(Tracker *tracker, const Node *node, Sickness sickness, Usec now) {
    const Trouble *trouble = set_get(&tracker->node_troubles.items, &node->object.uid);
    if (node_is_unhealthy(node) || sickness.condition)
        return trouble ? NULL : begin_trouble(tracker, node, sickness, now);
    if (!trouble || node->ready != READY_TRUE)
        return NULL;

    Record *record = record_about(&node->object, ACTION_RECOVERED, RESULT_DONE);
    record->reason = xstrdup(trouble->reason);
    record->message =
        xasprintf("it is healthy after %s", format_duration(MAX(now - trouble->since, 0) / SECOND * SECOND).text);
    memories_remove(&tracker->node_troubles, node->object.uid, true);
    return record;
}
