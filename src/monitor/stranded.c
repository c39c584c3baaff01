/* Pods that cannot leave a dead node: stateful ones until it is known to be off, and then those that tolerate its
 * taint. */
#include "monitor/health.h"

bool node_is_known_off(const Cluster *cluster, const Node *node) {
    NodeMemory memory = tracker_node(cluster->tracker, node, cluster_now(cluster));
    return node_is_off(node, &memory);
}

size_t node_stranded(const Cluster *cluster, const Node *node, void (*visit)(void *userdata, const Pod *pod),
                     void *userdata) {
    if (node->ready != READY_UNKNOWN)
        return 0;

    bool off = node_is_known_off(cluster, node);
    size_t count = 0;
    for (const Pod *pod = view_pods_on(cluster->view, node->object.name); pod; pod = LIST_NEXT(pod, neighbours)) {
        if (!(off ? pod_outlasts_taint(pod) : pod_is_stateful(pod)) || !pod_is_workload(pod))
            continue;
        count++;
        if (visit)
            visit(userdata, pod);
    }
    return count;
}

size_t cluster_stranded(const Cluster *cluster, void (*visit)(void *userdata, const Pod *pod), void *userdata) {
    size_t count = 0;
    const Object *node;
    SET_FOREACH(node, view_all(cluster->view, KIND_NODE))
        count += node_stranded(cluster, as_node(node), visit, userdata);
    return count;
}
