#include "cluster/cluster.h"

#include <stdio.h>

#include "base/text.h"
#include "cluster/names.h"
#include "rules/guards.h"

Usec cluster_now(const Cluster *cluster) {
    return cluster->client ? kube_now(cluster->client) : cluster->replay_time;
}

Usec cluster_wall(const Cluster *cluster) {
    return cluster->client ? clock_wall() : cluster->replay_time;
}

Usec cluster_clock_skew(const Cluster *cluster) {
    return kube_now(cluster->client) ? kube_clock_skew(cluster->client) : 0;
}

bool cluster_leads(const Cluster *cluster) {
    return !cluster->leads || cluster->leads(cluster);
}

bool cluster_dry_run(const Cluster *cluster, const Policy *policy) {
    return cluster->read_only || policy->dry_run || cluster->config->dry_run;
}

bool cluster_is_live(const Cluster *cluster) {
    ARRAY_FOREACH(policy, cluster->policies, cluster->n_policies)
        if (!cluster_dry_run(cluster, *policy))
            return true;
    return false;
}

bool cluster_has_policy(const Cluster *cluster, PolicyType type) {
    ARRAY_FOREACH(policy, cluster->policies, cluster->n_policies)
        if ((*policy)->type == type)
            return true;
    return false;
}

bool cluster_has_devices(const Cluster *cluster) {
    ARRAY_FOREACH(device, cluster->settings->fences, cluster->settings->n_fences)
        if (config_names_cluster(device->clusters, cluster->config->name))
            return true;
    return false;
}

bool policy_is_idle(const Cluster *cluster, const Policy *policy) {
    return policy->type == POLICY_REPAIR && !policy->repair.reboot_command && !cluster_has_devices(cluster);
}

bool cluster_repairs(const Cluster *cluster) {
    ARRAY_FOREACH(policy, cluster->policies, cluster->n_policies)
        if ((*policy)->type == POLICY_REPAIR && !policy_is_idle(cluster, *policy))
            return true;
    return false;
}

bool cluster_fences(const Cluster *cluster) {
    ARRAY_FOREACH(policy, cluster->policies, cluster->n_policies)
        if ((*policy)->type == POLICY_NODES && (*policy)->nodes.fence_after != NEVER)
            return true;
    return cluster_repairs(cluster);
}

bool policy_applies(const Policy *policy, const ClusterConfig *cluster) {
    /* Pods in other namespaces are out of sight, so no node can be called empty or safe to remove. */
    if ((policy->type == POLICY_NODES || policy->type == POLICY_REPAIR) && cluster->namespaces)
        return false;
    return policy->enabled && config_names_cluster(policy->clusters, cluster->name);
}

const Policy any_policy_object = { .type = POLICY_CRASH_LOOP, .crash_loop.targets = WORKLOAD_KINDS };

static Mask policy_kinds(const Policy *policy) {
    /* A pause or an opt-out on a workload covers its pods. */
    Mask kinds = kinds_behind_all(policy->type == POLICY_CRASH_LOOP ? policy->crash_loop.targets : WORKLOAD_KINDS);
    GUARD_FOREACH(row)
        kinds |= row->watches && guard_binds(row, policy) ? row->watches : 0;
    return kinds;
}

Mask cluster_kinds(const Cluster *cluster) {
    Mask kinds = BIT(KIND_NAMESPACE) | BIT(KIND_NODE) | BIT(KIND_POD);
    if (cluster_fences(cluster))
        kinds |= BIT(KIND_LEASE);
    if (cluster_repairs(cluster))
        kinds |= BIT(KIND_ATTACHMENT);
    if (cluster->config->crash_loop_policies)
        kinds |= policy_kinds(&any_policy_object);
    ARRAY_FOREACH(policy, cluster->policies, cluster->n_policies)
        kinds |= policy_is_idle(cluster, *policy) ? 0 : policy_kinds(*policy);
    return kinds;
}

bool cluster_settled(const Cluster *cluster) {
    if (!cluster->feed)
        return true;
    for (Kind kind = KIND_NONE + 1; kind < KIND_COUNT; kind++)
        if (!feed_state(cluster->feed, kind, NULL).settled)
            return false;
    return feed_kinds(cluster->feed) != 0 && (!cluster->policy_source || cluster->policy_source->settled);
}

const char *cluster_stale(const Cluster *cluster, Mask kinds, const char *namespace) {
    static char reasons[KIND_COUNT][512];

    for (Kind kind = KIND_NONE + 1; cluster->feed && kind < KIND_COUNT; kind++) {
        if (!(kinds & BIT(kind)))
            continue;
        ReflectorState state = feed_state(cluster->feed, kind, kind == KIND_NODE ? NULL : namespace);
        if (state.fresh)
            continue;
        snprintf(reasons[kind], sizeof reasons[kind], "the view of %s is not current (%s)", kind_info(kind)->resource,
                 or_else(state.error, "they have not been listed"));
        return reasons[kind];
    }
    return NULL;
}

const char *cluster_stale_policies(const Cluster *cluster) {
    static char reason[512];
    if (!cluster->policy_source)
        return NULL;

    ReflectorState state = cluster->policy_source->state(cluster->policy_source);
    if (state.fresh)
        return NULL;
    snprintf(reason, sizeof reason, "the view of crashlooppolicies is not current (%s)",
             or_else(state.error, "they have not been listed"));
    return reason;
}

bool cluster_lacks_nodes(const Cluster *cluster) {
    return cluster->feed && cluster->config->namespaces && feed_state(cluster->feed, KIND_NODE, NULL).status == 403;
}

Mask cluster_needs(const Cluster *cluster, Mask kinds) {
    return cluster_lacks_nodes(cluster) ? kinds & ~BIT(KIND_NODE) : kinds;
}

bool cluster_sees(void *userdata, Kind kind, const char *namespace) {
    const Cluster *cluster = userdata;
    char *const *watched = cluster->config->namespaces;
    if (namespace && watched && !strv_contains(watched, namespace))
        return false;
    return cluster->remembers && !cluster->wrong_cluster &&
           !cluster_stale(cluster, BIT(kind) | BIT(KIND_NAMESPACE), namespace);
}

char *cluster_mismatch(const Cluster *cluster, const View *view) {
    CLEANUP_FREE char *difference = identity_mismatch(cluster->identity, view);
    if (!difference)
        return name_refusal(cluster, view);
    return xasprintf("the name %s now points to another cluster than its history came from: %s. Mend the kubeconfig, "
                     "or if the change is meant: reapctl accept %s",
                     cluster->name, difference, cluster->name);
}

UnhealthyLimit cluster_unhealthy_limit(const Cluster *cluster) {
    Share share = cluster->config->max_unhealthy;
    return (UnhealthyLimit){ (size_t)share.value, share.percent };
}

void cluster_report(Cluster *cluster, Record *record) {
    text_set(&record->cluster, cluster->name);
    record->time = cluster_wall(cluster);
    report(cluster->reporter, record, NULL, NULL);
}
