#include "rules/fence.h"

bool fence_is_in_question(const Facts *facts, const Policy *policy) {
    return policy->nodes.fence_after != NEVER && node_is_unhealthy(facts->node) &&
           !node_is_off(facts->node, &facts->node_memory);
}

/* Returns when the kubelet will have been silent for long enough. */
static Usec check_lease(Trial *trial, const Facts *facts, Usec fence_after) {
    const LeaseMemory *lease = &facts->lease;
    /* The stale-view guard tells of that. */
    if (facts->leases_unknown)
        return 0;
    if (!lease->heard) {
        trial_check(trial, false, OUTCOME_IGNORED, "kubelet Lease", NULL,
                    "it has no Lease, so nothing shows that its kubelet is silent");
        return NEVER;
    }

    Usec lifetime = lease_lifetime(lease->duration), silence = MAX(fence_after, lifetime);
    Usec due = usec_add(lease->heard, silence);
    /* Unknown is the control plane's own word for silence. False is the kubelet's last word. */
    bool own_word = facts->node->ready == READY_FALSE;
    bool alive = own_word && facts->now - lease->heard < lifetime;
    if (own_word)
        due = MAX(due, lease_watched_enough(lease));
    if (alive)
        trial->verdict.recheck = lease->heard + lifetime;
    trial_check(trial, facts->now >= due, alive ? OUTCOME_IGNORED : OUTCOME_DUE, "kubelet Lease",
                format_duration(silence).text, "renewed %s ago", format_age(lease->heard, facts->now).text);
    return due;
}

static Verdict rule_fence(Trial *trial, const Facts *facts) {
    Usec fence_after = trial->verdict.policy->nodes.fence_after;
    bool unreachable = facts->node->ready == READY_UNKNOWN;
    trial->verdict.action = ACTION_FENCE;
    trial->verdict.reason = reap_name(unreachable ? REAP_UNREACHABLE : REAP_NOT_READY);

    trial_check(trial, facts->fence_device, OUTCOME_IGNORED, "[Fence]", NULL, "%s%s",
                facts->fence_device ? "its device is in the section " : "no [Fence] section names it",
                or_else(facts->fence_device, ""));

    trial_opt_out_of_pods(trial, facts);

    const char *event;
    Usec since = unhealthy_since(facts, &event);
    Usec due = usec_add(since, fence_after);
    CLEANUP_FREE char *state =
        xasprintf("%s for %s%s", unreachable ? "unreachable" : "not Ready", format_age(since, facts->now).text, event);
    trial_check(trial, facts->now >= due, OUTCOME_DUE, "FenceAfter", format_duration(fence_after).text, "%s", state);

    Usec silent = check_lease(trial, facts, fence_after);
    if (facts->leases_unknown)
        return trial_end(trial, due, facts->now, "%s", state);
    return trial_end(trial, MAX(due, silent), facts->now, "%s, and its kubelet silent for %s", state,
                     format_age(facts->lease.heard, facts->now).text);
}

Verdict fence_or(Trial *trial, const Facts *facts, Verdict other) {
    Verdict fence = rule_fence(trial, facts);
    bool first = fence.outcome == OUTCOME_DUE || (fence.outcome == OUTCOME_WAITING && fence.due <= other.due);
    Verdict verdict = first ? fence : other;
    verdict.recheck = MIN(fence.recheck, other.recheck);
    return verdict;
}
