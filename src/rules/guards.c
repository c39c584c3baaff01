/* Puts a verdict, or an operator's order, to the guards. */
#include "rules/guards.h"

#include <stdio.h>

/* A guard may have several rows. It shows as passed once, and only if all of them pass. */
static void add_check(Checks *checks, const Policy *policy, const char *name, bool passed, const char *observed) {
    if (!checks)
        return;
    ARRAY_FOREACH(check, checks->items, checks->count) {
        if (check->policy != policy || check->name != name || !(passed || check->passed))
            continue;
        if (!passed) {
            check->passed = false;
            text_set(&check->observed, observed);
        }
        return;
    }
    checks_add(checks, policy, name, passed, observed, NULL);
}

static void apply_guard(const GuardRow *row, const Facts *facts, Verdict *verdict, Checks *checks) {
    const char *name = guard_name(row->guard);
    bool liftable = guard_liftable(row->guard) && !row->despite_allow;
    if (liftable && (verdict->policy->allow & BIT(row->guard))) {
        add_check(checks, verdict->policy, name, true, "lifted by Allow");
        return;
    }

    Usec recheck = verdict->recheck;
    CLEANUP_FREE char *obstacle = row->test(facts, &recheck);
    if (obstacle && liftable)
        text_setf(&obstacle, "%s. %s=%s lifts this guard", obstacle,
                  verdict->policy->object_uid ? "The policy's annotation reapd/allow" : "Allow", name);
    add_check(checks, verdict->policy, name, !obstacle, or_else(obstacle, "does not apply"));

    if (obstacle && verdict->outcome == OUTCOME_DUE) {
        verdict->outcome = OUTCOME_WITHHELD;
        verdict->guard = row->guard;
        verdict->recheck = recheck;
        snprintf(verdict->obstacle, sizeof verdict->obstacle, "%s", obstacle);
    }
}

Lookup guard_look_up(const Facts *facts, LookupQuery query) {
    return facts->look_up && !facts->stale && !facts->wrong_cluster ? facts->look_up(facts->look_up_userdata, query)
                                                                    : (Lookup){ 0 };
}

const Pod *find_pod_on_node(const Facts *facts, bool (*wanted)(const Pod *pod)) {
    const Pod *const lists[] = { facts->pods, facts->watched_pods }, *first = NULL;
    ARRAY_FOREACH(list, lists, ELEMENTSOF(lists))
        for (const Pod *pod = *list; pod; pod = LIST_NEXT(pod, neighbours))
            if (wanted(pod) && (!first || strcmp(pod->object.name, first->object.name) < 0))
                first = pod;
    return first;
}

/* These cost requests, so they come after all that would withhold the action for long. */
const GuardRow lookup_guards[] = {
    { GUARD_SHARED_FAILURE, STOPS_WORKLOAD, guard_registry },
    { GUARD_DELETES_VOLUMES, REMOVES_REPLICAS, guard_deletes_claims },
    { GUARD_INFRASTRUCTURE, STOPS_WORKLOAD | DELETES_POD, guard_called_by_api_server },
    { GUARD_KUBELET_ALIVE, DELETES_NODE, guard_kubelet_alive, .unless = FINISHES_DELETION },
    { GUARD_NONE },
};

void apply_guards(const Facts *facts, Verdict *verdict, Checks *checks) {
    static const GuardRow *const tables[] = { identity_guards, infrastructure_guards, pod_guards,
                                              node_guards,     foreign_guards,        workload_guards,
                                              cluster_guards,  lookup_guards,         operator_guards };
    for (size_t index = 0; index < ELEMENTSOF(tables); index++)
        for (const GuardRow *row = tables[index]; row->guard && (verdict->outcome == OUTCOME_DUE || checks); row++)
            if (action_does(verdict->action, row->traits) && !action_does(verdict->action, row->unless))
                apply_guard(row, facts, verdict, checks);
}

char *guard_ordered_fence(const Facts *facts, Mask allow) {
    Usec recheck = NEVER;
    for (const GuardRow *row = node_guards; row->guard; row++) {
        bool lifted = !row->despite_allow && (allow & BIT(row->guard));
        char *obstacle = row->binds_orders && !lifted ? row->test(facts, &recheck) : NULL;
        if (obstacle && !row->despite_allow)
            text_setf(&obstacle, "%s. To go ahead, add --allow %s", obstacle, guard_name(row->guard));
        if (obstacle)
            return obstacle;
    }
    return NULL;
}
