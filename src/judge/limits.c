#include "judge/limits.h"

#include "base/text.h"

static char *quota_key(const Policy *policy, ActionType action) {
    return xasprintf("%s %s%s", policy->object_uid ? "CrashLoopPolicy" : policy_type_name(policy->type), policy->name,
                     action == ACTION_FENCE   ? " fences"
                     : action == ACTION_RETRY ? " retries"
                                              : "");
}

static Rate max_fences(const Policy *policy) {
    return policy->type == POLICY_REPAIR ? policy->repair.max_fences : policy->nodes.max_fences;
}

static char *node_key(const Policy *policy, const Node *node) {
    CLEANUP_FREE char *key = quota_key(policy, ACTION_FENCE);
    return xasprintf("%s: %s", key, node->object.name);
}

void limit_note_fence(Cluster *cluster, const Node *node, const Policy *policy) {
    CLEANUP_FREE char *key = node_key(policy, node);
    /* A window of no length opens anew each time. */
    if (max_fences(policy).count)
        quotas_spend(cluster->quotas, key, 0, cluster_now(cluster));
}

static bool fence_is_counted(const Cluster *cluster, const Node *node, const Policy *policy) {
    Usec now = cluster_now(cluster);
    CLEANUP_FREE char *key = node_key(policy, node);
    Quota quota_use = quotas_get(cluster->quotas, key, NEVER, now);
    return quota_use.spent > 0 && quota_use.opened >= tracker_node(cluster->tracker, node, now).since;
}

static Rate rate_of(const Cluster *cluster, const Object *object, const Verdict *verdict) {
    const Policy *policy = verdict->policy;
    if (policy && verdict->action == ACTION_RETRY)
        return policy->crash_loop.max_retries;
    if (!policy || action_does(verdict->action, BRINGS_BACK | FOLLOWS_UP))
        return (Rate){ 0 };
    if (verdict->phase != PHASE_BEGINS || verdict->ordered)
        return (Rate){ 0 };
    if (verdict->action != ACTION_FENCE)
        return policy->max_actions;
    return fence_is_counted(cluster, as_node(object), policy) ? (Rate){ 0 } : max_fences(policy);
}

void gather_limit(const Cluster *cluster, const Verdict *verdict, Facts *facts) {
    facts->rate = rate_of(cluster, facts->object, verdict);
    if (!facts->rate.count)
        return;
    CLEANUP_FREE char *key = quota_key(verdict->policy, verdict->action);
    facts->quota = quotas_get(cluster->quotas, key, facts->rate.window, facts->now);
}

QuotaUse limit_spend(Cluster *cluster, const Object *object, const Verdict *verdict) {
    Rate rate = rate_of(cluster, object, verdict);
    if (!rate.count)
        return (QuotaUse){ 0 };
    char *key = quota_key(verdict->policy, verdict->action);
    return (QuotaUse){ key, quotas_spend(cluster->quotas, key, rate.window, cluster_now(cluster)) };
}
