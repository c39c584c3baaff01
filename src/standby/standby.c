#include "standby/standby.h"

#include "standby/private.h"

extern const ClusterPart part_standby;

static bool leads(const Cluster *cluster) {
    const Standby *standby = cluster_part(cluster, &part_standby);
    return standby && !standby_is_outdated(standby) && standby_is_leading(standby);
}

static bool confirms_lead(Cluster *cluster, Usec since) {
    Standby *standby = cluster_part(cluster, &part_standby);
    if (standby->confirmed_at >= since)
        return true;
    standby_ask_for_round(standby, since);
    return false;
}

static Standby *standby_of(const Cluster *cluster) {
    return cluster->config->leader_elect ? cluster_part(cluster, &part_standby) : NULL;
}

bool standby_exchanged(Cluster *cluster, Usec since, const char **ret_error) {
    Standby *standby = standby_of(cluster);
    if (standby && standby->exchanged_at < since) {
        standby_ask_for_round(standby, since);
        return false;
    }
    *ret_error = standby ? standby->config_map_error : NULL;
    return true;
}

bool standby_may_report(const Cluster *cluster) {
    const Standby *standby = standby_of(cluster);
    return cluster_leads(cluster) || (standby && standby->vacant && !cluster_is_live(cluster));
}

bool standby_is_undecided(const Cluster *cluster) {
    const Standby *standby = standby_of(cluster);
    return standby && !standby->decided;
}

const char *standby_holder(const Cluster *cluster) {
    const Standby *standby = standby_of(cluster);
    return standby && standby->election ? standby->election->holder : lease_reader_holder(cluster);
}

const char *standby_error(const Cluster *cluster) {
    const Standby *standby = standby_of(cluster);
    return standby ? or_else(standby->lease_error, standby->config_map_error) : lease_reader_error(cluster);
}

static void review(void *state) {
    Standby *standby = state;
    if (standby->elects && !standby->stopping)
        standby_ask_for_round(standby, clock_boot());
}

static void configure(Cluster *cluster, void **state) {
    if (!*state && cluster->config->leader_elect) {
        Standby *standby = *state = NEW(Standby);
        *standby = (Standby){ .cluster = cluster,
                              .elects = member_of(cluster)->fleet->mode->automatic,
                              .timer = { .fire = standby_begin_round, .userdata = standby } };
    }
    bool elects = cluster->config->leader_elect && ((Standby *)*state)->elects;
    cluster->leads = elects ? leads : NULL;
    member_of(cluster)->remedies.confirms_lead = elects ? confirms_lead : NULL;
    if (*state)
        review(*state);
}

static void warn(const void *state, char ***warnings) {
    const Standby *standby = state;
    const char *error = or_else(standby->lease_error, standby->config_map_error);
    if (error)
        strv_addf(warnings, "%s. Until that is mended, this host does not act by itself", error);
    else if (standby->obstacle)
        strv_addf(warnings, "this host does not take the Lease: %s", standby->obstacle);

    const Cluster *cluster = standby->cluster;
    ARRAY_FOREACH(other, member_of(cluster)->fleet->clusters, member_of(cluster)->fleet->n_clusters)
        if (*other != cluster && cluster->config->namespaces && standby_holder(cluster) && cluster_leads(*other) &&
            streq(standby_holder(*other), standby_holder(cluster)))
            strv_addf(warnings,
                      "%s holds the same Lease, so nothing is done under this name. Give each its own "
                      "LeaseNamespace",
                      (*other)->name);
}

static void stop(void *state) {
    Standby *standby = state;
    standby->stopping = true;
    timer_done(&standby->timer);
    if (standby->election && (standby->busy || election_is_claimed(standby->election)))
        standby_ask_for_round(standby, clock_boot());
}

static bool idle(const void *state) {
    const Standby *standby = state;
    if (standby->stopping)
        return !standby->election || !election_is_claimed(standby->election) ||
               (!standby->busy && !timer_pending(&standby->timer));
    return !standby->elects || standby->decided;
}

static void standby_free(void *state) {
    Standby *standby = state;
    timer_done(&standby->timer);
    standby_leave(standby);
    free(standby);
}

const ClusterPart part_standby = {
    .configure = configure,
    .review = review,
    .warn = warn,
    .stop = stop,
    .idle = idle,
    .free = standby_free,
};
