/* Whether this host leads, whether it is fit to, and how that is told. */
#include "standby/private.h"

/* A watch that is resumed at once, or one lost request, is no reason to hand over. */
#define FAULT_GRACE (4 * SECOND)
/* Only single guards need these, and they say so themselves. */
#define OPTIONAL_KINDS (BIT(KIND_AUTOSCALER) | BIT(KIND_VOLUME) | BIT(KIND_LEASE))

bool standby_is_leading(const Standby *standby) {
    return standby->election && clock_boot() < MIN(standby->leads_until, election_held_until(standby->election));
}

bool standby_is_outdated(const Standby *standby) {
    const ClusterConfig *config = standby->cluster->config;
    return !streq(standby->namespace, config->leader_elect ? config->lease_namespace : NULL);
}

static char *lasting_unfitness(const Cluster *cluster) {
    if (!cluster_is_live(cluster))
        return xstrdup("no rule is live here");
    if (store_trouble(cluster->store))
        return xasprintf("nothing can be recorded: %s", store_trouble(cluster->store));
    return cluster_mismatch(cluster, cluster->view);
}

static char *passing_unfitness(const Standby *standby) {
    const Cluster *cluster = standby->cluster;
    Mask kinds = cluster_needs(cluster, cluster_kinds(cluster) & ~OPTIONAL_KINDS);
    return xstrdup(or_else(cluster_stale(cluster, kinds, NULL), standby->ledger_error));
}

bool standby_wants_lease(Standby *standby) {
    Cluster *cluster = standby->cluster;
    bool holds = clock_boot() < election_held_until(standby->election);
    if (!standby->elects || standby_is_outdated(standby))
        return false;
    /* A successor must not begin while a write of this host is under way. */
    if (standby->stopping)
        return holds && !actions_idle(&member_of(cluster)->remedies.actions);

    CLEANUP_FREE char *lasting = lasting_unfitness(cluster);
    CLEANUP_FREE char *passing = passing_unfitness(standby);
    text_set(&standby->unfit, cluster_settled(cluster) ? or_else(lasting, passing) : NULL);
    if (lasting || passing)
        return !lasting && holds && clock_boot() - standby->fit_at < FAULT_GRACE;
    standby->fit_at = clock_boot();
    return standby->exchanged_at && (holds || cluster_settled(cluster));
}

/* NULL while there is nothing to say yet. */
static char *describe_role(const Standby *standby) {
    const char *holder = election_holder(standby->election);
    if (standby_is_leading(standby))
        return xasprintf("this host now holds the Lease %s/reapd, and acts", standby->namespace);
    if (standby->lease_error)
        return xasprintf("standing by: %s", standby->lease_error);
    if (standby->unfit)
        return xasprintf("standing by, and leaving the Lease to others: %s", standby->unfit);
    if (holder && !streq(holder, election_identity(standby->election)))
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
    bool repeats = !changed && standby->lease_error && startswith(standby->told, "standing by: cannot");
    if (role && !repeats && !streq(role, standby->told)) {
        log_about(standby->lease_error || standby->ledger_error ? LOG_WARNING : LOG_NOTICE, cluster->name, "%s", role);
        text_set(&standby->told, role);
    }

    bool vacant = standby->unfit && !standby->lease_error &&
                  (!election_holder(standby->election) || clock_boot() >= election_runs_out(standby->election));
    if (changed || vacant != standby->vacant)
        agenda_review(member_of(cluster)->agenda);
    standby->led = standby_is_leading(standby);
    standby->vacant = vacant;
}
