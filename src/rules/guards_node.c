/* The guards on removing or fencing a node. */
#include "rules/guards.h"

#include "track/contents.h"

char *guard_control_plane(const Facts *facts, UNUSED Usec *recheck) {
    const char *sign = facts->roles & BIT(ROLE_ETCD) ? "it runs etcd" : "it runs one of its static pods";
    declared_roles(facts->node, &sign);
    return facts->roles
               ? xasprintf("it belongs to the control plane (%s), and removing it can remove an etcd member", sign)
               : NULL;
}

char *guard_control_plane_fence(const Facts *facts, UNUSED Usec *recheck) {
    return facts->roles ? xstrdup("it belongs to the control plane, and may run etcd") : NULL;
}

char *guard_control_plane_majority(const Facts *facts, UNUSED Usec *recheck) {
    static const char *const names[] = {
        [ROLE_ETCD] = "etcd", [ROLE_API_SERVER] = "control-plane", [ROLE_CONTROLLERS] = "control-plane"
    };
    Mask roles = facts->roles == BIT(ROLE_CONTROLLERS) ? facts->roles : facts->roles & ~BIT(ROLE_CONTROLLERS);
    for (Role role = 0; role < ROLE_COUNT; role++) {
        Members members = facts->control_plane[role];
        if ((roles & BIT(role)) && members.total > 0 && 2 * members.staying <= members.total)
            return xasprintf("only %zu of %zu %s nodes would be Ready without it, so powering it off could take the "
                             "cluster down",
                             members.staying, members.total, names[role]);
    }
    return NULL;
}

char *guard_same_machine(const Facts *facts, UNUSED Usec *recheck) {
    const Node *other = facts->same_machine;
    if (!other)
        return NULL;
    return xasprintf("node %s%s%s is alive and has the same %s, so it may be the same machine under another name",
                     other->object.name, facts->same_machine_cluster ? " of cluster " : "",
                     or_else(facts->same_machine_cluster, ""),
                     or_else(node_shared_identity(facts->node, other), "address"));
}

char *guard_cordoned(const Facts *facts, UNUSED Usec *recheck) {
    if (!facts->node->cordoned || repair_owns_cordon(facts->node))
        return NULL;
    return xasprintf("it is cordoned, so someone may be working on it. If not: kubectl uncordon %s",
                     facts->object->name);
}

char *guard_local_volumes(const Facts *facts, UNUSED Usec *recheck) {
    char *data = data_of_pods(facts->pods, facts->view);
    if (!data)
        data = xstrdup(facts->held_data);
    if (!data)
        data = data_pinned(facts->node, facts->volumes, facts->waiting_pods, facts->nodes);
    if (!data)
        data = data_declared(facts->node);
    if (!data && facts->unknown[KIND_VOLUME])
        return xasprintf("cannot tell whether it holds local volumes: %s", facts->unknown[KIND_VOLUME]);
    return data;
}

char *guard_unfenced(const Facts *facts, UNUSED Usec *recheck) {
    const Pod *pod = find_pod_on_node(facts, pod_is_stateful);
    if (!pod || node_is_off(facts->node, &facts->node_memory))
        return NULL;
    /* confirm-off is refused while the kubelet still reports. */
    const char *advice = facts->node->ready == READY_UNKNOWN
                             ? "If the machine is off"
                             : "Its kubelet still reports, so repair the node. Or power it off, and a minute later";
    return xasprintf("it is not known to be off, and its stateful pod %s/%s would start a second time elsewhere. %s: "
                     "reapctl confirm-off %s --cluster %s",
                     pod->object.namespace, pod->object.name, advice, facts->object->name, facts->cluster);
}

char *guard_kubelet_alive(const Facts *facts, UNUSED Usec *recheck) {
    if (!node_is_unhealthy(facts->node) || facts->stale)
        return NULL;
    Kubelet kubelet = look_up_kubelet(facts);
    if (kubelet.error)
        return cannot_tell("whether its kubelet is alive", kubelet.error);
    return kubelet.alive
               ? xstrdup("its kubelet still renews its Lease, so the machine is alive, and its pods may be serving")
               : NULL;
}

char *guard_prometheus(const Facts *facts, UNUSED Usec *recheck) {
    const NodeUsage *usage = facts->usage;
    if (!usage)
        return NULL;
    if (usage->awaited)
        return xstrdup("Prometheus has not answered yet");
    if (usage->error)
        return xasprintf("%s. No node is removed until Prometheus can tell which are in use", usage->error);
    if (!strv_contains(usage->used, facts->object->name))
        return NULL;
    return xasprintf("Prometheus saw a pod on it within the last %s (MinEmptyDuration), DaemonSet, static and finished "
                     "pods aside",
                     format_duration(usage->span).text);
}
