/* Whether this host leads, whether it is fit to, and how that is told. */
#include "judge/facts.h"
#include "standby/private.h"

/* A watch that is resumed at once, or one lost request, is no reason to hand over. */
#define FAULT_GRACE (4 * SECOND)
/* Only single guards need these, and they say so themselves. */
#define REQUIRED_KINDS (kinds_behind_all(WORKLOAD_KINDS) | BIT(KIND_NODE))

bool standby_is_leading(const Standby *standby) {
    return standby->election && clock_boot() < MIN(standby->leads_until, standby->election->held_until);
}

bool standby_is_outdated(const Standby *standby) {
    const ClusterConfig *config = standby->cluster->config;
    return !streq(standby->namespace, config->leader_elect ? config->lease_namespace : NULL);
}

static char *lasting_obstacle(const Cluster *cluster) {
    if (!cluster_is_live(cluster) && (cluster->read_only || !cluster_has_ordered_repair(cluster)))
        return xstrdup("no rule is live here");
    if (store_trouble(cluster->store))
        return xasprintf("nothing can be recorded: %s", store_trouble(cluster->store));
    return cluster_mismatch(cluster, cluster->view);
}

static char *passing_obstacle(const Standby *standby) {
    const Cluster *cluster = standby->cluster;
    Mask kinds = cluster_needs(cluster, cluster_kinds(cluster) & REQUIRED_KINDS);
    return xstrdup(or_else(cluster_stale(cluster, kinds, NULL), standby->config_map_error));
}

bool standby_wants_lease(Standby *standby) {
    Cluster *cluster = standby->cluster;
    bool holds = clock_boot() < standby->election->held_until;
    if (!standby->elects || standby_is_outdated(standby))
        return false;
    /* A successor must not begin while a write of this host is under way. */
    if (standby->stopping)
        return holds && !actions_idle(&member_of(cluster)->remedies.actions);

    CLEANUP_FREE char *lasting = lasting_obstacle(cluster);
    CLEANUP_FREE char *passing = passing_obstacle(standby);
    text_set(&standby->obstacle, cluster_settled(cluster) ? or_else(lasting, passing) : NULL);
    if (lasting || passing)
        return !lasting && holds && clock_boot() - standby->fit_at < FAULT_GRACE;
    standby->fit_at = clock_boot();
    return standby->exchanged_at && (holds || cluster_settled(cluster));
}

/* NULL while there is nothing to say yet. */
static char *describe_role(const Standby *standby) {
    const char *holder = standby->election->holder;
    if (standby_is_leading(standby))
        return xasprintf("this host now holds the Lease %s/reapd, and acts", standby->namespace);
    if (standby->lease_error)
        return xasprintf("standing by: %s", standby->lease_error);
    if (standby->obstacle)
        return xasprintf("standing by, and leaving the Lease to others: %s", standby->obstacle);
    if (holder && !streq(holder, standby->election->identity))
        return xasprintf("standing by: %s holds the Lease", holder);
    return standby->led ? xstrdup("standing by: the Lease was not renewed in time") : NULL;
}

void standby_note_role(Standby *standby) {
    Cluster *cluster = standby->cluster;
    if (!standby->elects || standby->stopping || standby_is_outdated(standby))
        return;

    CLEANUP_FREE char *role = describe_role(standby);
    bool changed = standby_is_leading(standby) != standby->led;
    /* The words of an error can differ at each try. */
    bool repeats = !changed && standby->lease_error && standby->told_of_lease_error;
    if (role && !repeats && !streq(role, standby->told)) {
        log_about(standby->lease_error || standby->config_map_error ? LOG_WARNING : LOG_NOTICE, cluster->name, "%s",
                  role);
        text_set(&standby->told, role);
        standby->told_of_lease_error = standby->lease_error && !standby_is_leading(standby);
    }

    bool vacant = standby->obstacle && !standby->lease_error &&
                  (!standby->election->holder || clock_boot() >= standby->election->runs_out);
    if (changed || vacant != standby->vacant)
        agenda_review(member_of(cluster)->agenda);
    standby->led = standby_is_leading(standby);
    standby->vacant = vacant;
}
