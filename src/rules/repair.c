/* [Repair]: when the repair of a silent or sick node begins. */
#include "rules/repair.h"

#include <inttypes.h>

#include "rules/guards.h"

/* The control plane sets Unknown when the kubelet is silent. False comes from the kubelet itself. */
bool kubelet_is_silent(const Facts *facts) {
    const LeaseMemory *lease = &facts->lease;
    return facts->node->ready == READY_UNKNOWN || (facts->node->ready == READY_FALSE && lease->heard &&
                                                   facts->now - lease->heard >= lease_lifetime(lease->duration));
}

static bool moves_once_off(const Pod *pod) {
    return pod_is_stateful(pod) && pod_is_workload(pod) && !pod_outlasts_taint(pod);
}

const Pod *find_stranded_pod(const Facts *facts) {
    return find_pod_on_node(facts, moves_once_off);
}

static Usec check_restored(Checklist *list) {
    const Facts *facts = list->facts;
    if (!facts->restored_at || facts->node->repair.step)
        return 0;
    return check_wait(list, RESTORED_AT_KEY, facts->restored_at, RESTORED_NODE_WAIT,
                      "restored %s ago, and not healthy since", format_age(facts->restored_at, facts->now).text);
}

#define RESTORED_NOTE ", but it was restored, and has a day to come back"

Verdict fence_when_silent(Checklist *list, bool over) {
    const Facts *facts = list->facts;
    const RepairSettings *settings = &list->verdict.policy->repair;
    list->verdict.action = ACTION_FENCE;
    list->verdict.step = STEP_MARK_FENCE;
    list->verdict.reason = reap_name(facts->node->ready == READY_UNKNOWN ? REAP_UNREACHABLE : REAP_NOT_READY);
    check_device(list);
    if (!list->verdict.ordered)
        check_opt_out_of_pods(list);

    const Pod *stranded = find_stranded_pod(facts);
    bool hurries = stranded && settings->stranded_for < settings->silent_for;
    Usec span = hurries ? settings->stranded_for : settings->silent_for;
    CLEANUP_FREE char *state = facts->lease.heard ? xasprintf("its kubelet has been silent for %s",
                                                              format_age(facts->lease.heard, facts->now).text)
                                                  : xstrdup("it is not Ready");
    if (stranded)
        text_setf(&state, "%s, and its stateful pod %s/%s cannot move", state, stranded->object.namespace,
                  stranded->object.name);

    Usec due = check_lease(list, 0), restored = check_restored(list);
    if (!over) {
        /* A machine needs time to report after a partition has healed, and to boot after it was powered on. */
        Usec since =
            MAX(facts->lease.heard ? facts->lease.heard : facts->node_memory.since, facts->node_counts.calm_since);
        Usec waited = check_wait(list, hurries ? "StrandedFor" : "SilentFor", since, span, "%s", state);
        due = MAX(MAX(due, waited), facts->powered_on ? usec_add(facts->powered_on, settings->silent_for) : 0);
    }
    return checklist_end(list, MAX(due, restored), "%s%s", state, restored ? RESTORED_NOTE : "");
}

static Verdict cordon_when_sick(Checklist *list) {
    const Facts *facts = list->facts;
    const RepairSettings *settings = &list->verdict.policy->repair;
    Sickness sickness = node_sickness(facts->node, &facts->node_memory, settings->conditions, facts->now);
    CLEANUP_FREE char *listed = list->checks ? strv_join(settings->conditions, " ") : NULL;
    if (!check_that(list, sickness.condition, facts->node->ready == READY_FALSE ? OUTCOME_IGNORED : OUTCOME_HEALTHY,
                    "Conditions", listed, "it reports %s", or_else(sickness.condition, "no sickness")))
        return list->verdict;

    list->verdict.reason = sickness.condition;
    if (!settings->reboot_command)
        check_device(list);
    check_opt_out_of_pods(list);

    Usec since = MAX(sickness.since, MAX(facts->node_counts.calm_since, facts->powered_on));
    CLEANUP_FREE char *state =
        xasprintf("it has reported %s for %s", sickness.condition, format_age(since, facts->now).text);
    Usec due = check_wait(list, "SickFor", since, settings->sick_for, "%s", state), restored = check_restored(list);
    return checklist_end(list, MAX(due, restored), "%s%s", state, restored ? RESTORED_NOTE : "");
}

static Verdict unless_repaired_too_often(Checklist *list) {
    const Facts *facts = list->facts;
    Verdict verdict = list->verdict;
    Rate limit = verdict.policy->repair.max_repairs;
    if ((verdict.outcome != OUTCOME_DUE && verdict.outcome != OUTCOME_WAITING) || !limit.count)
        return verdict;

    Usec since = MAX(facts->now, verdict.due) - limit.window;
    CLEANUP_STRV char **shown = repairs_since(labels_get(facts->node->annotations, REPAIRS_KEY), since);
    CLEANUP_STRV char **counted = repairs_since(facts->repair.counted, since);
    int64_t count = (int64_t)MAX(strv_length(shown), strv_length(counted));
    CLEANUP_FREE char *allowed = xasprintf("%" PRId64 "/%s", limit.count, format_duration(limit.window).text);
    if (check_that(list, count < limit.count, OUTCOME_DUE, "MaxRepairs", allowed, "%" PRId64 " repair%s", count,
                   plural(count)))
        return verdict;

    list->verdict.outcome = OUTCOME_DUE;
    list->verdict.action = ACTION_QUARANTINE;
    list->verdict.step = NULL;
    return checklist_end(list, verdict.due, "%s, after %" PRId64 " repair%s within %s (MaxRepairs)", verdict.finding,
                         count, plural(count), format_duration(limit.window).text);
}

Verdict rule_repair(const Facts *facts, const Policy *policy, Checks *checks) {
    Checklist list = checklist_begin(facts, policy, ACTION_CORDON, checks);
    check_selector(&list, "NodeLabelSelector", policy->repair.node_label_selector, true, facts->object);
    check_opt_out(&list);
    if (node_is_off(facts->node, &facts->node_memory))
        check_that(&list, false, OUTCOME_IGNORED, OUT_OF_SERVICE_TAINT, NULL,
                   "it is out of service, and a repair powers on only what it powered off");

    if (kubelet_is_silent(facts))
        fence_when_silent(&list, false);
    else
        cordon_when_sick(&list);
    return unless_repaired_too_often(&list);
}

/* Kubernetes' pod collector would do the same, but runs only every 20 s. */
Verdict rule_pod_on_off_node(const Facts *facts, const Policy *policy, Checks *checks) {
    Checklist list = checklist_begin(facts, policy, ACTION_FORCE_DELETE, checks);
    list.verdict.phase = PHASE_FINISHES;
    list.verdict.reason = "node-off";
    check_opt_out(&list);
    return checklist_end(&list, facts->now, "its node %s is off, and its replacement waits for it to go",
                         facts->node->object.name);
}
