#include "member/member.h"

#include "base/text.h"

void *cluster_part(const Cluster *cluster, const ClusterPart *part) {
    const ClusterPart *const *parts = member_of(cluster)->fleet->mode->parts;
    for (size_t index = 0; parts[index]; index++)
        if (parts[index] == part)
            return member_of(cluster)->parts[index];
    return NULL;
}

static void add_signs(FailureSigns *signs, const CrashLoopSettings *settings) {
    STRV_FOREACH(reason, settings->watch_reasons)
        strv_add_new(&signs->wait_reasons, *reason);
    STRV_FOREACH(reason, settings->watch_termination_reasons)
        strv_add_new(&signs->exit_reasons, *reason);
    signs->restart_threshold = MIN(signs->restart_threshold, settings->restart_threshold);
    signs->restart_window = MAX(signs->restart_window, settings->restart_window);
}

/* The defaults count too, so that a workload's history does not depend on how narrow the policies are. */
static FailureSigns failure_signs(const Cluster *cluster) {
    FailureSigns signs = { .restart_threshold = INT64_MAX };
    Policy defaults;
    policy_init(&defaults, POLICY_CRASH_LOOP, "");
    add_signs(&signs, &defaults.crash_loop);
    policy_done(&defaults);

    ARRAY_FOREACH(policy, cluster->policies, cluster->n_policies)
        if ((*policy)->type == POLICY_CRASH_LOOP)
            add_signs(&signs, &(*policy)->crash_loop);
    return signs;
}

void member_update_policies(Cluster *cluster) {
    free(MOVE(cluster->policies));
    cluster->n_policies = 0;
    ARRAY_FOREACH(policy, cluster->settings->policies, cluster->settings->n_policies)
        if (policy_applies(policy, cluster->config))
            *APPEND(cluster->policies, cluster->n_policies) = policy;

    CALL_PARTS(cluster, add_policies);

    tracker_set_signs(cluster->tracker, failure_signs(cluster));
    if (member_of(cluster)->following)
        feed_follow(cluster->feed, cluster_kinds(cluster));
    agenda_review(member_of(cluster)->agenda);
}

void member_review_parts(Cluster *cluster) {
    CALL_PARTS(cluster, review);
}
