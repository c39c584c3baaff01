/* Work goes in rounds: a step of the election, then an exchange with the ConfigMap. A host leads only on a round in
 * which both went well, and each automatic write waits for a round that began after its intent was stored. */
#include "standby/private.h"

#define RENEW_PERIOD (2 * SECOND)
#define RETRY_PERIOD SECOND
/* A host that does not act needs the pauses only for status and dry runs. */
#define FOLLOW_PERIOD (3 * SECOND)

static Usec next_round(const Standby *standby) {
    if (standby->asked_at > standby->round_began)
        return 0;
    if (!standby->elects)
        return NEVER;
    if (standby->stopping)
        return standby->wanted ? 100 * MSEC : NEVER;
    if (standby_is_leading(standby) && !standby->lease_error && !standby->config_map_error)
        return RENEW_PERIOD;
    Usec left = standby->election->runs_out - clock_boot();
    return left > 0 ? MIN(left, RETRY_PERIOD) : RETRY_PERIOD;
}

static void end_round(Standby *standby) {
    standby->busy = false;
    standby_note_role(standby);
    actions_wake(&member_of(standby->cluster)->remedies.actions);
    timer_start(&standby->timer, next_round(standby));
    if (!standby->decided && !standby->stopping &&
        (standby->led || standby->lease_error || standby->obstacle || standby->election->other_renews)) {
        standby->decided = true;
        member_review_parts(standby->cluster);
    }
}

static void on_exchanged(void *userdata, const char *error) {
    Standby *standby = userdata;
    /* The Lease is taken only once the ConfigMap has been read. */
    if (!standby->exchanged_at && standby->elects && !standby->stopping)
        standby->asked_at = clock_boot();
    standby->exchanged_at = standby->round_began;
    text_set(&standby->config_map_error, error);

    /* If the Lease had lapsed, that is noted before it is renewed, so that what fell due meanwhile is judged again. */
    standby_note_role(standby);
    if (!error && !standby->lease_error && standby->election->held_until) {
        standby->leads_until = standby->election->held_until;
        standby->confirmed_at = standby->round_began;
    }
    end_round(standby);
}

static void exchange(Standby *standby) {
    const Cluster *cluster = standby->cluster;
    CLEANUP_FREE char *mismatch = cluster_mismatch(cluster, cluster->view);
    if (mismatch)
        on_exchanged(standby, mismatch);
    else
        config_map_sync(standby->config_map, standby->election->held_until, !standby_is_leading(standby));
}

static void on_elected(void *userdata, const char *error) {
    Standby *standby = userdata;
    bool holds = clock_boot() < standby->election->held_until;
    text_set(&standby->lease_error, error);
    if (!holds)
        standby->leads_until = 0;
    if (standby->led && !standby_is_leading(standby))
        standby_note_role(standby);

    bool due = standby->asked_at > standby->exchanged_at || clock_boot() - standby->exchanged_at >= FOLLOW_PERIOD;
    if (holds ? !error : due)
        exchange(standby);
    else
        end_round(standby);
}

void standby_leave(Standby *standby) {
    election_free(MOVE(standby->election));
    config_map_free(MOVE(standby->config_map));
    free(MOVE(standby->namespace));
    free(MOVE(standby->lease_error));
    free(MOVE(standby->config_map_error));
    free(MOVE(standby->obstacle));
    free(MOVE(standby->told));
    standby->exchanged_at = standby->leads_until = 0;
    standby->wanted = standby->told_of_lease_error = standby->led = standby->vacant = false;
}

static void join(Standby *standby) {
    Cluster *cluster = standby->cluster;
    standby->namespace = xstrdup(cluster->config->lease_namespace);
    standby->election = election_new(cluster->client, cluster->name, standby->namespace, on_elected, standby);
    standby->config_map = config_map_new(cluster, standby->namespace, on_exchanged, standby);
}

void standby_begin_round(void *userdata) {
    Standby *standby = userdata;
    Cluster *cluster = standby->cluster;
    /* The old Lease gets one round to be given up in. */
    if (standby_is_outdated(standby) && !standby->wanted) {
        standby_leave(standby);
        if (cluster->config->leader_elect)
            join(standby);
    }
    if (!standby->election)
        return;

    standby->round_began = clock_boot();
    /* Until the namespaces are known, this may be the wrong cluster. Their arrival asks for a round. */
    if (standby->elects && !feed_state(cluster->feed, KIND_NAMESPACE, NULL).settled)
        return;

    standby->busy = true;
    standby->wanted = standby_wants_lease(standby);
    if (!standby->elects)
        exchange(standby);
    else
        election_step(standby->election, standby->wanted);
}

void standby_ask_for_round(Standby *standby, Usec since) {
    if (since <= standby->asked_at)
        return;
    standby->asked_at = since;
    if (!standby->busy)
        timer_start(&standby->timer, 0);
}
