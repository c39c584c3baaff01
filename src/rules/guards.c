/* Puts a verdict, or an operator's order, to the guards. */
#include "rules/guards.h"

#include <stdio.h>

const GuardRow guard_rows[] = {
#define GUARD(...) { __VA_ARGS__ },
#include "rules/guards.def"
    { 0 },
};

static bool covers(const GuardRow *row, ActionType action) {
    return action_does(action, row->traits) && !action_does(action, row->unless);
}

static bool applies(const GuardRow *row, const Verdict *verdict) {
    if (!covers(row, verdict->action) || (row->only_at_start && verdict->phase != PHASE_BEGINS))
        return false;
    return row->traits == ALL_BITS || (verdict->phase != PHASE_FINISHES && (!verdict->ordered || row->binds_orders));
}

static bool is_lifted(const GuardRow *row, Mask allow) {
    return guard_liftable(row->guard) && !row->despite_allow && (allow & BIT(row->guard));
}

bool guard_binds(const GuardRow *row, const Policy *policy) {
    Mask actions = 0;
    if (policy->type == POLICY_CRASH_LOOP)
        KIND_FOREACH(kind, policy->crash_loop.targets)
            actions |= BIT(stop_action(kind));
    else if (policy->type == POLICY_STUCK_PODS)
        actions = actions_that(DELETES_POD);
    else
        actions = actions_that(TAKES_NODE_AWAY) &
                  ~actions_that(policy->type == POLICY_REPAIR ? DELETES_NODE : LEADS_TO_REBOOT | GIVES_UP);
    return (actions & actions_that(row->traits) & ~actions_that(row->unless)) && !is_lifted(row, policy->allow);
}

Mask guards_woken_by(Mask changes, Mask kinds) {
    Mask guards = 0;
    GUARD_FOREACH(row)
        guards |= (row->woken_by & changes) || (row->watches & kinds) ? BIT(row->guard) : 0;
    return guards;
}

/* A guard may have several rows. It shows as passed once, and only if all of them pass. */
static void add_check(Checks *checks, const Policy *policy, const char *name, bool passed, const char *observed) {
    if (!checks)
        return;
    ARRAY_FOREACH(item, checks->items, checks->count) {
        if (item->policy != policy || item->name != name || !(passed || item->passed))
            continue;
        if (!passed) {
            item->passed = false;
            text_set(&item->observed, observed);
        }
        return;
    }
    checks_add(checks, policy, name, passed, observed, NULL);
}

static void apply_guard(const GuardRow *row, const Facts *facts, Verdict *verdict, Checks *checks) {
    const char *name = guard_name(row->guard);
    bool liftable = is_lifted(row, ALL_BITS);
    if (liftable && is_lifted(row, verdict->ordered ? facts->node->repair.allow : verdict->policy->allow)) {
        add_check(checks, verdict->policy, name, true, "lifted by Allow");
        return;
    }

    Usec recheck = verdict->recheck;
    CLEANUP_FREE char *obstacle = row->test(facts, &recheck);
    if (obstacle && liftable && verdict->ordered)
        text_setf(&obstacle, "%s. reapctl repair --allow %s lifts this guard", obstacle, name);
    else if (obstacle && liftable)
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

void apply_guards(const Facts *facts, Verdict *verdict, Checks *checks) {
    GUARD_FOREACH(row)
        if ((verdict->outcome == OUTCOME_DUE || checks) && applies(row, verdict))
            apply_guard(row, facts, verdict, checks);
}

bool is_withheld_by_node_counts(const Facts *facts, const Verdict *verdict) {
    Verdict trial = *verdict;
    GUARD_FOREACH(row)
        if ((row->test == guard_nodes_down || row->test == guard_nodes_troubled) && applies(row, &trial))
            apply_guard(row, facts, &trial, NULL);
    return trial.outcome == OUTCOME_WITHHELD;
}

char *guard_ordered_fence(const Facts *facts, Mask allow) {
    Usec recheck = NEVER;
    GUARD_FOREACH(row) {
        bool binds = row->binds_orders && covers(row, ACTION_FENCE) && !is_lifted(row, allow);
        char *obstacle = binds ? row->test(facts, &recheck) : NULL;
        if (obstacle && !row->despite_allow)
            text_setf(&obstacle, "%s. To go ahead, add --allow %s", obstacle, guard_name(row->guard));
        if (obstacle)
            return obstacle;
    }
    return NULL;
}
