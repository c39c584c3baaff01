/* The guards on force-deleting a pod. */
#include "rules/guards.h"

char *guard_finalizer(const Facts *facts, UNUSED Usec *recheck) {
    const Pod *pod = as_pod(facts->object);
    if (!pod_detail(pod) || !strv_length(pod_detail(pod)->finalizers))
        return NULL;

    char *const *finalizers = pod_detail(pod)->finalizers;
    CLEANUP_FREE char *list = strv_join(finalizers, ", ");
    CLEANUP_FREE char *remedy = xstrdup("Check the controller that should remove it");
    if (strv_contains(finalizers, "batch.kubernetes.io/job-tracking")) {
        bool unheard = !pod->finished && facts->node && facts->node->ready == READY_UNKNOWN;
        if (unheard && !node_is_off(facts->node, &facts->node_memory))
            text_setf(&remedy,
                      "The Job controller removes it once the pod has ended, which a dead node never reports. If "
                      "the machine is off: reapctl confirm-off %s --cluster %s",
                      pod->node, facts->cluster);
        else if (pod->finished || unheard || !facts->node)
            text_set(&remedy, "The Job controller should remove it now: check kube-controller-manager");
        else
            text_setf(&remedy, "The Job controller removes it once the pod has ended: check the kubelet on %s",
                      pod->node);
    }
    return xasprintf("held by the finalizer%s %s, so a force-delete would not remove it. %s",
                     plural((int64_t)strv_length(finalizers)), list, remedy);
}

char *guard_mirror_pod(const Facts *facts, UNUSED Usec *recheck) {
    if (!as_pod(facts->object)->mirror)
        return NULL;
    return xstrdup("it only mirrors a static pod, so deleting it stops nothing. Remove its manifest from the node");
}

static const char *state_of(const Pod *pod) {
    if (pod->persistent)
        return "has a persistent volume";
    return pod_extras(pod)->host_data ? "keeps data in a host path" : "is a member of a StatefulSet";
}

/* Its replacement would be a second writer, unless its kubelet says that it has ended, or its machine is off. */
char *guard_volume_attached(const Facts *facts, UNUSED Usec *recheck) {
    const Pod *pod = as_pod(facts->object);
    const Node *node = facts->node;
    if (!pod_is_stateful(pod) || !pod->node)
        return NULL;
    if (facts->unknown[KIND_NODE])
        return xasprintf("it %s, and the state of its node %s is unknown: %s", state_of(pod), pod->node,
                         facts->unknown[KIND_NODE]);
    if (!node)
        return xasprintf("it %s, and its node %s is gone but not known to be off", state_of(pod), pod->node);
    if (node->ready == READY_TRUE ? pod->exited : node_is_off(node, &facts->node_memory))
        return NULL;
    if (node->ready != READY_UNKNOWN)
        return xasprintf(
            "it %s, and may still be running on its node %s. Check the kubelet and the container runtime there",
            state_of(pod), pod->node);
    return xasprintf("it %s, and its node %s is not Ready but may still be running it. If the "
                     "machine is off: reapctl confirm-off %s --cluster %s",
                     state_of(pod), pod->node, pod->node, facts->cluster);
}
