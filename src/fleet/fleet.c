#include "fleet/fleet.h"

#include <errno.h>
#include <inttypes.h>
#include <systemd/sd-daemon.h>
#include <time.h>

#include "base/text.h"
#include "config/settings.h"
#include "fleet/clusters.h"
#include "monitor/endpoint.h"

Cluster *fleet_find(const Fleet *fleet, const char *name) {
    ARRAY_FOREACH(cluster, fleet->clusters, fleet->n_clusters)
        if (streq((*cluster)->name, name))
            return *cluster;
    return NULL;
}

static void on_store_trouble(void *userdata) {
    Fleet *fleet = userdata;
    const char *trouble = store_trouble(fleet->store);
    if (trouble)
        report_alert(fleet->reporter, ALERT_STORE_TROUBLE, NULL,
                     "no new action begins, because none could be recorded: %s. reapd carries on when there is room",
                     trouble);
    else
        log_about(LOG_NOTICE, NULL, "the history can be written again, so actions go on");

    ARRAY_FOREACH(cluster, fleet->clusters, fleet->n_clusters) {
        agenda_review(member_of(*cluster)->agenda);
        member_review_parts(*cluster);
    }
}

static int compare_names(const void *a, const void *b) {
    return strcmp((*(Cluster *const *)a)->name, (*(Cluster *const *)b)->name);
}

static int add_new_clusters(Fleet *fleet, char **error) {
    int r = 0;
    fleet->configured_at = clock_wall();
    ARRAY_FOREACH(config, fleet->config->clusters, fleet->config->n_clusters) {
        if (fleet_find(fleet, config->name))
            continue;
        Cluster *cluster;
        int made = member_new(fleet, config, &cluster);
        if (made < 0)
            r = fail(error, made, "%s: %s", config->name, store_read_error(fleet->store));
        else
            *APPEND(fleet->clusters, fleet->n_clusters) = cluster;
    }
    if (fleet->n_clusters)
        qsort(fleet->clusters, fleet->n_clusters, sizeof(Cluster *), compare_names);
    return r;
}

static void apply_settings(Fleet *fleet, const char *actor) {
    const Config *config = fleet->config;
    if (fleet->mode->connects)
        reporter_configure(fleet->reporter, config);
    if (!fleet->mode->automatic)
        return;

    log_setup(config->daemon.log_level, config->daemon.log_format);
    STRV_FOREACH(warning, config->warnings)
        log_warning("%s", *warning);
    store_set_retention(fleet->store, config->daemon.history_retention);
    fleet_record_settings(fleet, actor);
}

int fleet_new(Config *config, Store *store, FleetOptions options, Fleet **ret, char **error) {
    CLEANUP(fleet_freep) Fleet *fleet = NEW(Fleet);
    *fleet = (Fleet){
        .mode = options.mode,
        .read_only = options.read_only,
        .config = config,
        .store = store,
        .reporter = reporter_new(store, !options.mode->connects),
        .pause_timer = { .fire = fleet_expire_pauses, .userdata = fleet },
    };
    int r = pauses_new(store, &fleet->pauses);
    if (r < 0)
        return fail(error, r, "cannot tell what is paused: %s", store_read_error(store));

    if (fleet->mode == &mode_daemon) {
        fleet->endpoint = endpoint_new(fleet);
        r = endpoint_listen(fleet->endpoint, config->daemon.metrics_listen, error);
        if (r < 0)
            return r;
    }

    apply_settings(fleet, "reapd");
    if (fleet->mode->automatic) {
        store_on_trouble(store, on_store_trouble, fleet);
        if (store_trouble(store))
            on_store_trouble(fleet);
        fleet_expire_pauses(fleet);
    }
    r = fleet->mode->connects ? add_new_clusters(fleet, error) : 0;
    if (r >= 0)
        *ret = MOVE(fleet);
    return r;
}

void fleet_free(Fleet *fleet) {
    if (!fleet)
        return;
    store_on_trouble(fleet->store, NULL, NULL);
    endpoint_free(fleet->endpoint);
    while (fleet->n_clusters)
        member_free(fleet->clusters[--fleet->n_clusters]);
    reporter_free(fleet->reporter);
    timer_done(&fleet->pause_timer);
    pauses_free(fleet->pauses);
    config_free(fleet->config);
    free(fleet->clusters);
    free(fleet->reload_error);
    fields_done(SECTION_CLUSTER, &fleet->replay_config);
    free(fleet);
}

int fleet_load_config(const Fleet *fleet, Config **ret, char **error) {
    CLEANUP(config_freep) Config *config = NULL;
    int r = config_load(fleet->config->path, &config, error);
    if (r < 0)
        return r;
    const DaemonConfig *old = &fleet->config->daemon;
    if (!streq(config->daemon.state_directory, old->state_directory) ||
        !streq(config->daemon.control_socket, old->control_socket))
        return fail(error, -EINVAL, "%s: StateDirectory and ControlSocket change only with a restart", config->path);
    *ret = MOVE(config);
    return 0;
}

void fleet_end_cluster(Fleet *fleet, const char *name) {
    for (size_t index = 0; index < fleet->n_clusters; index++) {
        Cluster *cluster = fleet->clusters[index];
        if (!streq(cluster->name, name))
            continue;
        fleet->clusters[index] = fleet->clusters[--fleet->n_clusters];
        member_free(cluster);
        return;
    }
}

static void end_changed_clusters(Fleet *fleet, const Config *config, OpenOrder **orders, size_t *n_orders) {
    for (size_t index = fleet->n_clusters; index-- > 0;) {
        const Cluster *cluster = fleet->clusters[index];
        const ClusterConfig *wanted = config_find_cluster(config, cluster->name);
        if (wanted && member_fits(cluster, wanted))
            continue;
        remedies_hand_over(&member_of(cluster)->remedies, orders, n_orders);
        fleet_end_cluster(fleet, cluster->name);
    }
    /* A cluster that is made anew reads its memory and its open intents from the database. */
    (void)store_flush(fleet->store);
}

static int replace_config(Fleet *fleet, const char *actor, char **error) {
    Config *config = NULL;
    int r = fleet_load_config(fleet, &config, error);
    if (config && fleet->endpoint)
        r = endpoint_listen(fleet->endpoint, config->daemon.metrics_listen, error);
    if (r < 0 || !config) {
        config_freep(&config);
        return r;
    }

    CLEANUP_FREE OpenOrder *orders = NULL;
    size_t n_orders = 0;
    end_changed_clusters(fleet, config, &orders, &n_orders);
    Config *old = fleet->config;
    fleet->config = config;
    apply_settings(fleet, actor);
    ARRAY_FOREACH(cluster, fleet->clusters, fleet->n_clusters)
        member_configure(*cluster, config_find_cluster(config, (*cluster)->name));
    config_free(old);

    CLEANUP_FREE char *lost = NULL;
    if (add_new_clusters(fleet, &lost) < 0)
        log_error("%s. That cluster is left out until the next reload", lost);
    ARRAY_FOREACH(order, orders, n_orders) {
        const Cluster *cluster = fleet_find(fleet, order->record->cluster);
        remedies_take_over(cluster ? &member_of(cluster)->remedies : NULL, order);
    }
    return 0;
}

int fleet_reload(Fleet *fleet, const char *actor, char **error) {
    if (fleet->stopping)
        return fail(error, -ESHUTDOWN, "reapd is stopping");

    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%" PRId64, now.tv_sec * SECOND + now.tv_nsec / 1000);

    free(MOVE(fleet->reload_error));
    int r = replace_config(fleet, actor, &fleet->reload_error);
    if (r < 0)
        report_alert(fleet->reporter, ALERT_RELOAD_REFUSED, NULL,
                     "the reload was refused, and reapd keeps its previous settings: %s", fleet->reload_error);
    else
        log_info("reloaded %s", fleet->config->path);

    sd_notify(0, "READY=1");
    return r < 0 ? fail(error, r, "%s", fleet->reload_error) : 0;
}

void fleet_stop(Fleet *fleet) {
    fleet->stopping = true;
    timer_done(&fleet->pause_timer);
    ARRAY_FOREACH(cluster, fleet->clusters, fleet->n_clusters)
        member_stop(*cluster);
}

bool fleet_idle(const Fleet *fleet) {
    ARRAY_FOREACH(cluster, fleet->clusters, fleet->n_clusters)
        if (!member_idle(*cluster))
            return false;
    return reporter_idle(fleet->reporter) && (!store_backlog(fleet->store) || store_trouble(fleet->store));
}

int fleet_add_replay(Fleet *fleet, const char *name, Cluster **ret) {
    const ClusterConfig *config = config_find_cluster(fleet->config, name);
    if (!config) {
        fields_done(SECTION_CLUSTER, &fleet->replay_config);
        fields_init(SECTION_CLUSTER, &fleet->replay_config, name);
        config = &fleet->replay_config;
    }
    int r = member_new(fleet, config, ret);
    if (r >= 0)
        *APPEND(fleet->clusters, fleet->n_clusters) = *ret;
    return r;
}

int fleet_accept(Cluster *cluster, const char *actor, char **error) {
    const char *stale = cluster_stale(cluster, BIT(KIND_NAMESPACE), NULL);
    if (stale)
        return fail(error, -EAGAIN, "cannot tell which cluster %s is: %s", cluster->name, stale);
    CLEANUP_FREE char *difference = identity_mismatch(cluster->identity, cluster->view);
    if (!difference)
        return fail(error, -EALREADY, "%s", or_else(cluster->wrong_cluster, "there is nothing to accept"));

    identity_accept(cluster->identity, cluster->view, cluster->config->namespaces);
    Record *record = record_new(ACTION_CONFIGURE, RESULT_DONE);
    text_set(&record->actor, actor);
    record->message = xasprintf("the name now stands for another cluster: %s", difference);
    cluster_report(cluster, record);
    agenda_review(member_of(cluster)->agenda);
    member_review_parts(cluster);
    return 0;
}
