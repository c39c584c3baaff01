/* The guards that concern a whole cluster. */
#include <inttypes.h>

#include "rules/guards.h"

char *guard_wrong_cluster(const Facts *facts, UNUSED Usec *recheck) {
    return xstrdup(facts->wrong_cluster);
}

char *guard_nodes_down(const Facts *facts, UNUSED Usec *recheck) {
    const NodeCounts *counts = &facts->node_counts;
    if (!counts->too_many_down)
        return NULL;

    CLEANUP_FREE char *removed =
        counts->removed ? xasprintf(", counting %zu that reapd removed within a day", counts->removed) : xstrdup("");
    if (counts->unhealthy > counts->limit)
        return xasprintf(
            "%zu of %zu nodes are not Ready%s, which may be a network fault. No node is touched until %zu or "
            "fewer are (MaxUnhealthy)",
            counts->unhealthy, counts->total, removed, counts->limit);
    return xasprintf("%zu of %zu workers are not Ready%s. No node is touched while more than half of them are down",
                     counts->workers_down, counts->workers, removed);
}

char *guard_nodes_were_down(const Facts *facts, Usec *recheck) {
    const NodeCounts *counts = &facts->node_counts;
    if (counts->quiet_until <= facts->now)
        return NULL;
    *recheck = MIN(*recheck, counts->quiet_until);
    if (counts->quiet_until == NEVER)
        return xasprintf("%zu of %zu nodes turned not Ready within a day, so the cause may be there. Nothing is scaled "
                         "down until 30m after %zu or fewer are (MaxUnhealthy)",
                         counts->recent, counts->total, counts->limit);
    return xasprintf("many nodes were down a moment ago, and workloads need time to recover. Nothing is scaled down "
                     "until %s",
                     format_time(counts->quiet_until).text);
}

char *guard_stale_view(const Facts *facts, UNUSED Usec *recheck) {
    return facts->stale ? xasprintf("%s. It is judged again once the view is current", facts->stale) : NULL;
}

char *guard_stale_leases(const Facts *facts, UNUSED Usec *recheck) {
    return facts->unknown[KIND_LEASE]
               ? xasprintf("cannot tell whether its kubelet is silent: %s", facts->unknown[KIND_LEASE])
               : NULL;
}

char *guard_unread_history(const Facts *facts, Usec *recheck) {
    if (!facts->history_unknown)
        return NULL;
    *recheck = MIN(*recheck, facts->now + MINUTE);
    return xasprintf("the database cannot be read, so reapd cannot tell what was done to node %s. For the cause: "
                     "reapctl history node/%s",
                     facts->node->object.name, facts->node->object.name);
}

char *guard_paused(const Facts *facts, UNUSED Usec *recheck) {
    const Pause *pause = facts->pause;
    if (!pause)
        return NULL;

    Buffer text = { 0 };
    if (facts->paused_pod)
        buffer_printf(&text, "its pod %s/%s is ", facts->paused_pod->object.namespace, facts->paused_pod->object.name);
    buffer_printf(&text, "paused by %s", or_else(pause->actor, "an operator"));
    if (pause->until != NEVER)
        buffer_printf(&text, " until %s", format_time(pause->until).text);
    if (pause->reason)
        buffer_printf(&text, ": %s", pause->reason);

    /* Without its scope, the command would end every other pause too. */
    buffer_printf(&text, ". To go on: reapctl resume");
    if (pause->scope.name)
        buffer_printf(&text, " %s/%s", kind_info(pause->scope.kind)->label, pause->scope.name);
    if (pause->scope.namespace)
        buffer_printf(&text, " -n %s", pause->scope.namespace);
    if (pause->scope.cluster)
        buffer_printf(&text, " --cluster %s", pause->scope.cluster);
    return buffer_take(&text);
}

char *guard_rate_limit(const Facts *facts, Usec *recheck) {
    if (facts->rate.count == 0 || facts->quota.spent < facts->rate.count)
        return NULL;
    Usec next = usec_add(facts->quota.opened, facts->rate.window);
    *recheck = MIN(*recheck, next);
    return xasprintf("the limit of %" PRId64 " in %s is spent. The next window opens at %s", facts->rate.count,
                     format_duration(facts->rate.window).text, format_time(next).text);
}
