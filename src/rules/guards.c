/* Which guard watches over which action, and the guards that concern a whole cluster. */
#include "rules/guards.h"

#include <inttypes.h>
#include <stdio.h>

#define STOPS (BIT(ACTION_SCALE_DOWN) | BIT(ACTION_SUSPEND))
#define NODE_REMOVALS (BIT(ACTION_DELETE_NODE) | BIT(ACTION_REMOVE_FINALIZERS))
#define EVERYTHING (~0U)

static char *guard_wrong_cluster(const Facts *facts, UNUSED Usec *recheck) {
    return xstrdup(facts->wrong_cluster);
}

static char *guard_nodes_down(const Facts *facts, UNUSED Usec *recheck) {
    const Census *census = &facts->census;
    if (census->unhealthy <= census->limit)
        return NULL;
    return xasprintf("%zu of %zu nodes are not Ready, which may be a network fault. No node is touched until %zu or "
                     "fewer are (MaxUnhealthy)",
                     census->unhealthy, census->total, census->limit);
}

static char *guard_nodes_were_down(const Facts *facts, Usec *recheck) {
    const Census *census = &facts->census;
    if (census->quiet_until <= facts->now)
        return NULL;
    *recheck = MIN(*recheck, census->quiet_until);
    if (census->quiet_until == NEVER)
        return xasprintf("%zu of %zu nodes turned not Ready within a day, so the cause may be there. Nothing is scaled "
                         "down until 30m after %zu or fewer are (MaxUnhealthy)",
                         census->recent, census->total, census->limit);
    return xasprintf("many nodes were down a moment ago, and workloads need time to recover. Nothing is scaled down "
                     "until %s",
                     format_time(census->quiet_until).text);
}

static char *guard_stale_view(const Facts *facts, UNUSED Usec *recheck) {
    return facts->stale ? xasprintf("%s. It is judged again once the view is current", facts->stale) : NULL;
}

static char *guard_paused(const Facts *facts, UNUSED Usec *recheck) {
    const Pause *pause = facts->pause;
    if (!pause)
        return NULL;

    Buffer text = { 0 };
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

static char *guard_rate_limit(const Facts *facts, Usec *recheck) {
    if (facts->rate.count == 0 || facts->quota.spent < facts->rate.count)
        return NULL;
    Usec next = usec_add(facts->quota.opened, facts->rate.window);
    *recheck = MIN(*recheck, next);
    return xasprintf("the limit of %" PRId64 " in %s is spent. The next window opens at %s", facts->rate.count,
                     format_duration(facts->rate.window).text, format_time(next).text);
}

/* The first that applies is the one reported, so those that last come before those that pass by themselves. */
static const struct {
    Guard guard;
    Mask actions;
    GuardTest *test;
    bool despite_allow;
} guards[] = {
    { GUARD_WRONG_CLUSTER, EVERYTHING, guard_wrong_cluster },
    { GUARD_DELETES_VOLUMES, STOPS, guard_deletes_volumes },
    { GUARD_OPERATOR_OWNED, STOPS, guard_operator_owned },
    { GUARD_CRITICAL, STOPS, guard_critical },
    { GUARD_CONTESTED, STOPS, guard_contested },
    { GUARD_SHARED_FAILURE, STOPS, guard_shared_failure },
    { GUARD_FINALIZER, BIT(ACTION_FORCE_DELETE), guard_finalizer },
    { GUARD_MIRROR_POD, BIT(ACTION_FORCE_DELETE), guard_mirror_pod },
    { GUARD_VOLUME_ATTACHED, BIT(ACTION_FORCE_DELETE), guard_volume_attached },
    { GUARD_CONTROL_PLANE, NODE_REMOVALS, guard_control_plane },
    { GUARD_CONTROL_PLANE_FENCE, BIT(ACTION_FENCE), guard_control_plane_fence },
    { GUARD_CONTROL_PLANE_FENCE, BIT(ACTION_FENCE), guard_control_plane_majority, .despite_allow = true },
    { GUARD_CORDONED, BIT(ACTION_DELETE_NODE) | BIT(ACTION_FENCE), guard_cordoned },
    { GUARD_LOCAL_VOLUMES, BIT(ACTION_DELETE_NODE), guard_local_volumes },
    { GUARD_UNFENCED, NODE_REMOVALS, guard_unfenced },
    { GUARD_PROMETHEUS, BIT(ACTION_DELETE_NODE), guard_prometheus },
    { GUARD_MASS_FAILURE, NODE_REMOVALS | BIT(ACTION_FENCE), guard_nodes_down },
    { GUARD_MASS_FAILURE, STOPS, guard_nodes_were_down },
    { GUARD_STALE_VIEW, EVERYTHING, guard_stale_view },
    { GUARD_STALE_VIEW, BIT(ACTION_FENCE), guard_stale_leases },
    { GUARD_PAUSED, EVERYTHING, guard_paused },
    { GUARD_RATE_LIMIT, EVERYTHING, guard_rate_limit },
};

void apply_guards(const Facts *facts, Verdict *verdict, Checks *checks) {
    ARRAY_FOREACH(row, guards, ELEMENTSOF(guards)) {
        if (verdict->outcome != OUTCOME_DUE && !checks)
            return;
        if (!(row->actions & BIT(verdict->action)))
            continue;

        const char *name = guard_name(row->guard);
        bool liftable = guard_liftable(row->guard) && !row->despite_allow;
        if (liftable && (verdict->policy->allow & BIT(row->guard))) {
            checks_add(checks, verdict->policy, name, true, "lifted by Allow", NULL);
            continue;
        }

        Usec recheck = verdict->recheck;
        CLEANUP_FREE char *obstacle = row->test(facts, &recheck);
        if (obstacle && liftable)
            text_setf(&obstacle, "%s. %s=%s lifts this guard", obstacle,
                      verdict->policy->object_uid ? "The policy's annotation reapd/allow" : "Allow", name);
        checks_add(checks, verdict->policy, name, !obstacle, or_else(obstacle, "does not apply"), NULL);

        if (obstacle && verdict->outcome == OUTCOME_DUE) {
            verdict->outcome = OUTCOME_WITHHELD;
            verdict->guard = row->guard;
            verdict->recheck = recheck;
            snprintf(verdict->obstacle, sizeof verdict->obstacle, "%s", obstacle);
        }
    }
}
