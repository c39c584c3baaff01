/* FenceAfter, the part of [Nodes] that powers off a dead node. */
#include "rules/checklist.h"

#define TIME_TO_BOOT (15 * MINUTE)

/* A machine needs time to boot after it was powered on, and to report after a partition has healed. */
Usec unhealthy_since(const Facts *facts, const char **ret_event) {
    Usec restarted = MAX(facts->powered_on, facts->node_counts.calm_since);
    if (restarted <= facts->node_memory.since)
        *ret_event = "";
    else
        *ret_event = restarted == facts->powered_on ? " since it was powered on" : " since a mass failure ended";
    return MAX(restarted, facts->node_memory.since);
}

bool fence_is_in_question(const Facts *facts, const Policy *policy) {
    return policy->nodes.fence_after != NEVER && node_is_unhealthy(facts->node) &&
           !node_is_off(facts->node, &facts->node_memory);
}

Usec check_lease(Checklist *list, Usec span) {
    const Facts *facts = list->facts;
    const LeaseMemory *lease = &facts->lease;
    /* The stale-view guard tells of that. */
    if (facts->unknown[KIND_LEASE])
        return 0;
    if (!lease->heard) {
        check_that(list, false, OUTCOME_IGNORED, "kubelet Lease", NULL,
                   "it has no Lease, so nothing shows that its kubelet is silent");
        return NEVER;
    }

    Usec lifetime = lease_lifetime(lease->duration), silence = MAX(span, lifetime);
    Usec due = usec_add(lease->heard, silence);
    /* The control plane sets Unknown when the kubelet is silent. False comes from the kubelet itself. */
    bool kubelet_reported = facts->node->ready == READY_FALSE;
    bool alive = kubelet_reported && facts->now - lease->heard < lifetime;
    if (kubelet_reported)
        due = MAX(due, lease_watched_enough(lease));
    if (alive)
        list->verdict.recheck = lease->heard + lifetime;
    check_that(list, facts->now >= due, alive ? OUTCOME_IGNORED : OUTCOME_DUE, "kubelet Lease",
               format_duration(silence).text, "renewed %s ago", format_age(lease->heard, facts->now).text);
    return due;
}

void check_device(Checklist *list) {
    const char *device = list->facts->fence_device;
    check_that(list, device, OUTCOME_IGNORED, "[Fence]", NULL, "%s%s",
               device ? "its device is in the section " : "no [Fence] section names it", or_else(device, ""));
}

static Verdict rule_fence(Checklist *list, const Facts *facts) {
    Usec fence_after = list->verdict.policy->nodes.fence_after;
    bool unreachable = facts->node->ready == READY_UNKNOWN;
    list->verdict.action = ACTION_FENCE;
    list->verdict.reason = reap_name(unreachable ? REAP_UNREACHABLE : REAP_NOT_READY);

    check_device(list);
    check_opt_out_of_pods(list);

    const char *event;
    Usec since = unhealthy_since(facts, &event);
    CLEANUP_FREE char *state =
        xasprintf("%s for %s%s", unreachable ? "unreachable" : "not Ready", format_age(since, facts->now).text, event);
    Usec due = check_wait(list, "FenceAfter", since, fence_after, "%s", state);
    /* The taint keeps its pods away, so there is no hurry to cut a slow boot short. */
    if (facts->powered_on > facts->node_memory.since && node_taint(facts->node, OUT_OF_SERVICE_TAINT))
        due = MAX(due, check_wait(list, "time to boot", facts->powered_on, TIME_TO_BOOT, "powered on %s ago",
                                  format_age(facts->powered_on, facts->now).text));

    Usec silent = check_lease(list, fence_after);
    if (facts->unknown[KIND_LEASE])
        return checklist_end(list, due, "%s", state);
    return checklist_end(list, MAX(due, silent), "%s, and its kubelet silent for %s", state,
                         format_age(facts->lease.heard, facts->now).text);
}

Verdict fence_or(Checklist *list, Verdict other) {
    Verdict fence = rule_fence(list, list->facts);
    bool first = fence.outcome == OUTCOME_DUE || (fence.outcome == OUTCOME_WAITING && fence.due <= other.due);
    Verdict verdict = first ? fence : other;
    verdict.recheck = MIN(fence.recheck, other.recheck);
    return verdict;
}
