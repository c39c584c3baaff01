/* [Repair]: what comes next for a node under repair. It goes by the step that the Node shows. */
#include <stdio.h>

#include "rules/guards.h"
#include "rules/repair.h"

/* A kubelet that still reports this long after RebootCommand is not going down. */
#define SHUTDOWN_TIMEOUT (3 * MINUTE)
/* For a kubelet to report that a pod has ended, once its grace period is over. */
#define REPORT_TIME (5 * SECOND)

static const RepairSettings *settings_of(const Checklist *list) {
    return &list->verdict.policy->repair;
}

static Checklist *next(Checklist *list, ActionType action, const char *step) {
    list->verdict.action = action;
    list->verdict.step = step;
    if (!action_does(action, CUTS_POWER | LEADS_TO_REBOOT))
        list->verdict.phase = PHASE_FINISHES;
    return list;
}

static Usec deadline(const Checklist *list, Usec timeout) {
    return usec_add(list->facts->node->repair.since, timeout);
}

static TimeText step_age(const Checklist *list) {
    return format_age(list->facts->node->repair.since, list->facts->now);
}

static Sickness sickness_of(const Checklist *list) {
    const Facts *facts = list->facts;
    return node_sickness(facts->node, &facts->node_memory, settings_of(list)->conditions, facts->now);
}

bool repair_cut_power(const Facts *facts) {
    const Repair *repair = &facts->node->repair;
    return facts->repair.known && repair_may_have_left_off(repair) && repair->step != REPAIR_OFF &&
           facts->repair.outcome != RESULT_FAILED && !facts->history_unknown;
}

static bool has_rebooted(const Node *node) {
    return node->boot_id && node->boot_id != node->repair.boot_id;
}

static Verdict power_on(Checklist *list, const char *why) {
    return checklist_end(next(list, ACTION_POWER_ON, STEP_POWER_ON_REPAIRED), list->facts->now, "%s", why);
}

static Checklist reopen(const Facts *facts, const Verdict *verdict) {
    Checklist list = { facts, *verdict };
    list.verdict.outcome = OUTCOME_DUE;
    list.verdict.guard = GUARD_NONE;
    list.verdict.failed_check = NULL;
    *list.verdict.obstacle = '\0';
    return list;
}

bool repair_turns_back(const Facts *facts, Verdict *verdict) {
    bool guarded = verdict->outcome == OUTCOME_WITHHELD &&
                   !(BIT(verdict->guard) & (BIT(GUARD_STALE_VIEW) | BIT(GUARD_WRONG_CLUSTER) | BIT(GUARD_PAUSED)));
    bool ignored = verdict->outcome == OUTCOME_IGNORED && !object_opts_out(facts->object, facts->now);
    if (!(guarded || ignored) || verdict->phase != PHASE_CONTINUES || !repair_cut_power(facts))
        return false;
    CLEANUP_FREE char *why = guarded ? xasprintf("the guard %s has stopped its repair", guard_name(verdict->guard))
                                     : xasprintf("its repair cannot go on: %s", verdict->finding);
    Checklist list = reopen(facts, verdict);
    *verdict = power_on(&list, why);
    return true;
}

void repair_lacks_rule(const Facts *facts, Verdict *verdict) {
    const char *why = "the rule of its repair no longer covers it";
    if (verdict->outcome != OUTCOME_DUE || action_does(verdict->action, BRINGS_BACK | GIVES_UP))
        return;
    Checklist list = reopen(facts, verdict);
    *verdict = repair_cut_power(facts) ? power_on(&list, why)
                                       : checklist_end(next(&list, ACTION_QUARANTINE, NULL), facts->now, "%s", why);
}

void repair_is_unknown(const Facts *facts, Verdict *verdict) {
    const Repair *repair = &facts->node->repair;
    bool off = repair_may_have_left_off(repair);
    if (streq(verdict->step, STEP_END_REPAIR) && (repair->step == REPAIR_REQUESTED || repair->step > REPAIR_OFF))
        return;
    *verdict = (Verdict){ OUTCOME_WITHHELD,
                          verdict->policy,
                          off ? ACTION_POWER_ON : ACTION_REPAIR,
                          .reason = REPAIR_KEY,
                          .guard = GUARD_UNKNOWN_REPAIR,
                          .due = facts->now,
                          .recheck = NEVER };
    snprintf(verdict->finding, sizeof verdict->finding, "its annotation " REPAIR_KEY " shows the step %s",
             repair_step_name(repair->step));
    snprintf(
        verdict->obstacle, sizeof verdict->obstacle,
        "reapd has no record of writing that. Someone else did, or the database was lost, so reapd does nothing to "
        "this node. %s: reapctl restore node/%s --cluster %s",
        off ? "The machine may be off. To power it on" : "To end the repair, and undo its cordon and taint",
        facts->object->name, facts->cluster);
}

void repair_tell_if_off(const Facts *facts, Verdict *verdict) {
    bool ignored = verdict->outcome == OUTCOME_IGNORED, dry = verdict->outcome == OUTCOME_DUE && verdict->dry_run;
    if (!(facts->node->repair.step == REPAIR_OFF || repair_cut_power(facts)) || facts->object->deleted ||
        !kubelet_is_silent(facts) || !(ignored || dry || verdict->guard == GUARD_PAUSED))
        return;
    CLEANUP_FREE char *text = xasprintf(
        "%s. Its repair may have left the machine off. To power it on: reapctl restore node/%s --cluster %s",
        dry ? "this is a dry run" : or_else(verdict->obstacle, verdict->finding), facts->object->name, facts->cluster);
    verdict->action = ACTION_POWER_ON;
    verdict->step = STEP_POWER_ON_REPAIRED;
    verdict->due = facts->now;
    if (ignored) {
        verdict->outcome = OUTCOME_WITHHELD;
        verdict->guard = GUARD_DO_NOT_DISRUPT;
    }
    snprintf(verdict->finding, sizeof verdict->finding, "%s", dry ? text : "a repair powers on what it powered off");
    if (!dry)
        snprintf(verdict->obstacle, sizeof verdict->obstacle, "%s", text);
}

/* It is healthy. The taint goes first, and then the cordon. */
static Verdict end_after_probation(Checklist *list) {
    const Facts *facts = list->facts;
    const Node *node = facts->node;
    bool tainted = labels_get(node->annotations, OFF_KEY);
    const Object *left = tainted ? left_from_before(facts) : NULL;
    if (left)
        return checklist_end(next(list, ACTION_QUARANTINE, NULL), deadline(list, settings_of(list)->boot_timeout),
                             "it is Ready again, but %s %s is still there from before", kind_info(left->kind)->name,
                             left->name);

    next(list, tainted ? ACTION_UNTAINT : repair_owns_cordon(node) ? ACTION_UNCORDON : ACTION_RESTORE, STEP_END_REPAIR);
    /* That tool may count on the cordon that it found. */
    if (node->foreign.busy && !tainted)
        check_that(list, false, OUTCOME_WAITING, "do-not-disrupt", NULL, "it has %s", node->foreign.protection);
    Usec since =
        MAX(MAX(facts->node_memory.since, facts->node_memory.booted), MAX(node->repair.since, sickness_of(list).since));
    TimeText age = format_age(since, facts->now);
    Usec due = check_wait(list, "Probation", since, settings_of(list)->probation, "healthy for %s", age.text);
    return checklist_end(list, due, "it has been healthy for %s", age.text);
}

static bool is_healthy(const Checklist *list) {
    return list->facts->node->ready == READY_TRUE && !sickness_of(list).condition;
}

static Verdict await_return(Checklist *list, bool needs_reboot) {
    const Facts *facts = list->facts;
    const char *sickness = sickness_of(list).condition;
    if (is_healthy(list) && (!needs_reboot || has_rebooted(facts->node)))
        return end_after_probation(list);

    CLEANUP_FREE char *state = sickness ? xasprintf("reports %s", sickness) : xstrdup("is not Ready");
    if (needs_reboot && !has_rebooted(facts->node) && !kubelet_is_silent(facts))
        text_set(&state, "has its old boot ID");
    Usec due =
        check_wait(list, "BootTimeout", facts->node->repair.since, settings_of(list)->boot_timeout, "it %s", state);
    return checklist_end(next(list, ACTION_QUARANTINE, NULL), due, "it %s, %s into its reboot", state,
                         step_age(list).text);
}

/* It is a person's to bring back. */
static Verdict hold(Checklist *list, const char *state) {
    check_that(list, false, OUTCOME_HELD, REPAIR_KEY, NULL, "%s. To end that: reapctl restore node/%s --cluster %s",
               state, list->facts->object->name, list->facts->cluster);
    return list->verdict;
}

static Verdict reboot(Checklist *list, bool by_command, Usec due, const char *why) {
    if (by_command || list->facts->fence_device)
        return checklist_end(next(list, ACTION_REBOOT, by_command ? STEP_MARK_REBOOT : STEP_MARK_POWER_CYCLE), due,
                             "%s", why);
    return checklist_end(next(list, ACTION_QUARANTINE, NULL), due, "%s, and no [Fence] section names it", why);
}

bool pod_awaits_eviction(const Pod *pod) {
    return pod_uses_node(pod) && !pod->object.deleted;
}

char *drain_obstacle(const Facts *facts, const Policy *policy, const Pod *pod) {
    const char *namespace = pod->object.namespace, *name = pod->object.name;
    if (pod->finished || pod->object.deleted)
        return NULL;
    if (opted_out_pod(facts, pod))
        return xasprintf("pod %s/%s is covered by " IGNORE_KEY, namespace, name);
    if (!pod_is_workload(pod) || (policy->allow & BIT(GUARD_DO_NOT_DISRUPT)))
        return NULL;
    if (pod_extras(pod)->foreign.protection)
        return xasprintf("pod %s/%s has %s", namespace, name, pod_extras(pod)->foreign.protection);
    return pod->object.owner ? NULL
                             : xasprintf("pod %s/%s has no controller that would make it again", namespace, name);
}

static Verdict drain(Checklist *list) {
    const Facts *facts = list->facts;
    const RepairSettings *settings = settings_of(list);
    Usec timeout = deadline(list, settings->drain_timeout), ended = facts->node->repair.since;
    CLEANUP_FREE char *obstacle = NULL;
    const Pod *evictable = NULL, *ending = NULL;
    NODE_POD_FOREACH(pod, facts) {
        char *why = drain_obstacle(facts, list->verdict.policy, pod);
        if (!why && pod_awaits_eviction(pod) && usec_of(pod->object.created) > timeout)
            why = xasprintf("pods such as %s/%s keep coming to it", pod->object.namespace, pod->object.name);
        if (!why && pod_awaits_eviction(pod))
            evictable = first_by_name(evictable, pod);
        text_keep_first(&obstacle, why);
        if (pod_uses_node(pod) && pod->object.deleted) {
            ending = first_by_name(ending, pod);
            ended = MAX(ended, usec_of(pod->object.deleted) + REPORT_TIME);
        }
    }

    if (evictable)
        return checklist_end(next(list, ACTION_DRAIN, NULL), facts->now, "it still runs pod %s/%s",
                             evictable->object.namespace, evictable->object.name);
    if (obstacle)
        return checklist_end(next(list, ACTION_QUARANTINE, NULL), timeout, "its drain is blocked: %s", obstacle);
    if (facts->repair.setback && facts->now >= usec_add(timeout, settings->boot_timeout))
        return checklist_end(next(list, ACTION_QUARANTINE, NULL), facts->now, "it is drained, but cannot be rebooted");
    CLEANUP_FREE char *why = ending ? xasprintf("it is drained, but its kubelet has not ended pod %s/%s",
                                                ending->object.namespace, ending->object.name)
                                    : xstrdup("it is drained");
    return reboot(list, settings->reboot_command, ended, why);
}

/* New pods may have come to it, which no drain has asked to leave. */
static Verdict end_as_uncordoned(Checklist *list) {
    list->verdict.reason = REASON_UNCORDONED;
    return checklist_end(next(list, ACTION_RESTORE, STEP_END_REPAIR), list->facts->now,
                         "someone has uncordoned it, which ends its repair");
}

static Verdict while_draining(Checklist *list) {
    const Facts *facts = list->facts;
    if (!facts->node->cordoned)
        return end_as_uncordoned(list);
    if (kubelet_is_silent(facts) && facts->fence_device)
        return fence_when_silent(list, false);
    if (kubelet_is_silent(facts))
        return checklist_end(next(list, ACTION_QUARANTINE, NULL), deadline(list, settings_of(list)->drain_timeout),
                             "its kubelet has fallen silent, and no [Fence] section names it");
    return is_healthy(list) && !facts->repair.ordered ? end_after_probation(list) : drain(list);
}

static Verdict after_command(Checklist *list) {
    const Facts *facts = list->facts;
    const RepairSettings *settings = settings_of(list);
    bool silent = kubelet_is_silent(facts);
    if (has_rebooted(facts->node))
        return await_return(list, true);
    if (!facts->node->cordoned && !silent)
        return end_as_uncordoned(list);
    /* A host may have died just before it ran the command, and a second run does no harm. */
    if (!facts->repair.outcome && !silent && settings->reboot_command)
        return reboot(list, true, facts->now, "it is drained");
    if (facts->repair.outcome == RESULT_FAILED && !silent)
        return reboot(list, false, facts->now, "RebootCommand has failed");

    Usec due = deadline(list, settings->boot_timeout);
    if (facts->fence_device && !silent)
        due = MIN(due, deadline(list, SHUTDOWN_TIMEOUT));
    else if (facts->fence_device && find_stranded_pod(facts))
        due = MIN(due, check_lease(list, settings->stranded_for));
    CLEANUP_FREE char *why = xasprintf("it has no new boot ID %s after RebootCommand", step_age(list).text);
    return reboot(list, false, due, why);
}

/* The step was written, and whether the power has gone is known only to a host that has the record. */
static Verdict while_powering_off(Checklist *list) {
    const Facts *facts = list->facts;
    bool fences = facts->node->repair.step == REPAIR_FENCING, ours = repair_cut_power(facts);
    if (fences && !kubelet_is_silent(facts))
        return ours ? power_on(list, "its kubelet is back") : await_return(list, false);
    if (!fences && has_rebooted(facts->node))
        return await_return(list, true);

    if (!fences && !facts->node->cordoned && !kubelet_is_silent(facts) && facts->repair.outcome != RESULT_DONE)
        return ours ? power_on(list, "someone has uncordoned it") : end_as_uncordoned(list);

    if (!fences && facts->repair.outcome == RESULT_DONE) {
        if (facts->repair.setback != ACTION_TAINT && (!ours || first_workload_pod(facts->pods)))
            return checklist_end(next(list, ACTION_TAINT, STEP_TAINT_REBOOTED), facts->now, "it is off");
        if (ours)
            return power_on(list, "it was powered off for a reboot");
        return checklist_end(next(list, ACTION_QUARANTINE, NULL), facts->now,
                             "its device said off before reapd switched it, and it could not be tainted");
    }
    if (facts->repair.setback && facts->now >= deadline(list, settings_of(list)->boot_timeout))
        return ours ? power_on(list, "its repair cannot go on")
                    : checklist_end(next(list, ACTION_QUARANTINE, NULL), facts->now,
                                    "reapd has tried for %s to power it off", step_age(list).text);
    return fences ? fence_when_silent(list, true)
                  : reboot(list, false, facts->now, "it is drained, so its power is cycled");
}

static Verdict while_off(Checklist *list) {
    const Facts *facts = list->facts;
    const RepairSettings *settings = settings_of(list);
    if (!kubelet_is_silent(facts))
        return power_on(list, "its kubelet is back");
    const Object *left = left_from_before(facts);
    if (left)
        return checklist_end(next(list, ACTION_QUARANTINE, NULL), deadline(list, settings->drain_timeout),
                             "it is off, and stays so while %s %s is there", kind_info(left->kind)->name, left->name);
    if (facts->repair.setback && facts->now >= deadline(list, settings->boot_timeout))
        return checklist_end(next(list, ACTION_QUARANTINE, NULL), facts->now, "it is off, and cannot be powered on");
    return power_on(list, "its pods and volume attachments are gone");
}

static Verdict when_requested(Checklist *list) {
    const Facts *facts = list->facts;
    if (!facts->repair.ordered)
        return checklist_end(next(list, ACTION_RESTORE, STEP_END_REPAIR), deadline(list, MINUTE),
                             "this host knows of no order to repair it");
    list->verdict.phase = PHASE_BEGINS;
    if (kubelet_is_silent(facts))
        return fence_when_silent(list, true);
    if (!settings_of(list)->reboot_command)
        check_device(list);
    return checklist_end(next(list, ACTION_CORDON, NULL), facts->now,
                         "its kubelet is alive, so it is drained and rebooted");
}

Verdict rule_repair_step(const Facts *facts, const Policy *policy, Checks *checks) {
    const Repair *repair = &facts->node->repair;
    Checklist list = checklist_begin(facts, policy, ACTION_NONE, checks);
    list.verdict.phase = PHASE_CONTINUES;
    list.verdict.ordered = facts->repair.ordered;
    list.verdict.reason = repair->reason;
    if (!facts->repair.ordered)
        check_opt_out(&list);

    switch (repair->step) {
    case REPAIR_REQUESTED:
        return when_requested(&list);
    case REPAIR_DRAINING:
        return while_draining(&list);
    case REPAIR_REBOOTING:
        return after_command(&list);
    case REPAIR_POWER_CYCLING:
    case REPAIR_FENCING:
        return while_powering_off(&list);
    case REPAIR_OFF:
        return while_off(&list);
    case REPAIR_BOOTING:
        return await_return(&list, repair->boot_id || repair->drains);
    case REPAIR_LEFT_OFF:
        return is_healthy(&list) ? end_after_probation(&list)
                                 : hold(&list, "reapd did not power it off, so it waits for someone to start it");
    default:
        return is_healthy(&list) && !facts->node->cordoned ? end_after_probation(&list)
                                                           : hold(&list, "it is in quarantine");
    }
}
