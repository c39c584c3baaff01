/* The memory of each node. */
#include "track/tracker_private.h"

NodeMemory tracker_node(const Tracker *tracker, const Node *node, Usec now) {
    const NodeMemory *old = set_get(&tracker->nodes, &node->object.uid);
    return node_memory_advance(old ? *old : (NodeMemory){ 0 }, node, now);
}

void tracker_note_node(Tracker *tracker, const Node *before, const Node *after, Usec now) {
    if (!after) {
        free(set_remove(&tracker->nodes, &before->object.uid));
        return;
    }
    NodeMemory *memory = NEW(NodeMemory);
    *memory = tracker_node(tracker, after, now);
    free(set_put(&tracker->nodes, memory));
}

/* Even a pod that is gone again before the node is next judged ends its emptiness. */
void tracker_note_tenant(Tracker *tracker, const Pod *pod, Usec now) {
    if (!pod->node || !pod_uses_node(pod))
        return;
    const Object *node = view_find(tracker->view, KIND_NODE, NULL, pod->node);
    NodeMemory *memory = node ? set_get(&tracker->nodes, &node->uid) : NULL;
    if (!memory)
        return;
    memory->empty_since = 0;
    memory->last_used = now;
}

void tracker_note_gap(Tracker *tracker) {
    NodeMemory *memory;
    SET_FOREACH(memory, &tracker->nodes)
        memory->empty_since = 0;
}

void tracker_observe_node(Tracker *tracker, const Node *node, Usec now) {
    NodeMemory *memory = set_get(&tracker->nodes, &node->object.uid);
    if (node->ready != READY_TRUE || first_workload_pod(view_pods_on(tracker->view, node->object.name)))
        memory->empty_since = 0;
    else if (!memory->empty_since)
        memory->empty_since = now;
    tracker_observe_contents(tracker, node, now);
}
