#include "monitor/health.h"

#include "base/text.h"

static void add_state(Health *health, ReflectorState state, const char *resource) {
    health->connected |= state.fresh || state.status == 403;
    if (state.fresh)
        return;
    health->fresh = false;
    health->view_age = MAX(health->view_age, state.fresh_at ? clock_boot() - state.fresh_at : NEVER);
    if (state.error && !health->error)
        health->error = state.status ? xasprintf("cannot read %s: %s", resource, state.error) : xstrdup(state.error);
}

Health cluster_connection(const Cluster *cluster) {
    Mask kinds = cluster_needs(cluster, feed_kinds(cluster->feed));
    Health health = { .fresh = kinds != 0, .view_age = kinds ? 0 : NEVER };

    KIND_FOREACH(kind, kinds)
        add_state(&health, feed_state(cluster->feed, kind, NULL), kind_info(kind)->resource);
    if (cluster->policy_source)
        add_state(&health, cluster->policy_source->state(cluster->policy_source), "crashlooppolicies");
    return health;
}

char *credential_warning(const Cluster *cluster) {
    Usec expiry = kube_credential_expiry(cluster->client);
    Usec left = expiry - clock_wall();
    if (expiry == NEVER || left > CREDENTIAL_NOTICE)
        return NULL;
    CLEANUP_FREE char *when =
        left > 0 ? xasprintf("expires in %s", format_duration(left).text) : xstrdup("has expired");
    return xasprintf("its credential %s (%s). Replace %s, or run reapctl enroll; no restart is needed", when,
                     format_time(expiry).text, or_else(cluster->config->kubeconfig, "the kubeconfig"));
}

Health cluster_health(const Cluster *cluster) {
    Health health = cluster_connection(cluster);
    if (cluster->wrong_cluster) {
        health.fresh = false;
        text_set(&health.error, cluster->wrong_cluster);
    }

    Usec skew = cluster_clock_skew(cluster);
    if (llabs(skew) > NOTABLE_SKEW)
        strv_addf(&health.warnings, "this host's clock is %s %s the API server's. Thresholds go by the server's",
                  format_duration(llabs(skew)).text, skew > 0 ? "ahead of" : "behind");
    CLEANUP_FREE char *credential = credential_warning(cluster);
    if (credential)
        strv_addf(&health.warnings, "%s", credential);
    for (Kind kind = KIND_NONE + 1; kind < KIND_COUNT; kind++)
        if (view_damaged(cluster->view, kind))
            strv_addf(&health.warnings, "%zu of the %s could not be decoded; what depends on them is withheld",
                      view_damaged(cluster->view, kind), kind_info(kind)->resource);

    if (witness_error(member_of(cluster)->judge.witness))
        strv_addf(&health.warnings, "no node is removed: %s", witness_error(member_of(cluster)->judge.witness));
    if (cluster_lacks_nodes(cluster))
        strv_addf(&health.warnings,
                  "nodes cannot be read, so the guard mass-failure is off and volume-attached withholds");
    if (!cluster->n_policies && !cluster->config->crash_loop_policies)
        strv_addf(&health.warnings, "no rule applies to this cluster");
    CALL_PARTS(cluster, warn, &health.warnings);
    return health;
}

void health_done(Health *health) {
    free(health->error);
    strv_free(health->warnings);
}

char **fleet_warnings(const Fleet *fleet) {
    char **warnings = NULL;
    if (store_trouble(fleet->store))
        strv_addf(&warnings, "no new action begins, because none could be recorded: %s", store_trouble(fleet->store));
    if (fleet->reload_error)
        strv_addf(&warnings, "the last reload was refused, and the previous settings apply: %s", fleet->reload_error);
    if (!fleet->n_clusters)
        strv_addf(&warnings,
                  "no cluster yet. Run reapctl enroll NAME --kubeconfig FILE, or put a kubeconfig into %s, then reload",
                  fleet->config->daemon.cluster_directory);
    if (fleet->read_only)
        strv_addf(&warnings, "reapd runs with --dry-run, and sends no write");
    STRV_FOREACH(warning, fleet->config->warnings)
        strv_add(&warnings, *warning);
    return warnings;
}
