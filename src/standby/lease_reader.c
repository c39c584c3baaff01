/* A host without LeaderElect never takes the Lease, but reads it before each automatic write, and does not act while
 * another host holds it. */
#include "standby/private.h"

#define RETRY_PERIOD (2 * SECOND)
/* How long --once waits for a Lease that may have been abandoned. */
#define LONGEST_WAIT (16 * SECOND)

extern const ClusterPart part_lease_reader;

/* Times are on clock_boot(). */
typedef struct LeaseReader {
    Cluster *cluster;
    Election *election;
    Timer timer;
    bool busy, held;
    Usec first_read, began;
    Usec asked_at; /* by a write */
    Usec read_at;  /* when the last read began that went well */
    char *error;
} LeaseReader;

static bool leads(const Cluster *cluster) {
    const LeaseReader *reader = cluster_part(cluster, &part_lease_reader);
    /* One pass gives no action a second try, so it first learns whether it has to wait. */
    return reader && !reader->held && !reader->error && reader->first_read;
}

static void read_soon(LeaseReader *reader) {
    if (!reader->busy)
        timer_start(&reader->timer, 0);
}

static bool confirms_lead(Cluster *cluster, Usec since) {
    LeaseReader *reader = cluster_part(cluster, &part_lease_reader);
    if (reader->read_at < since && reader->asked_at < since) {
        reader->asked_at = since;
        read_soon(reader);
    }
    return reader->read_at >= since;
}

static void on_read(void *userdata, const char *error) {
    LeaseReader *reader = userdata;
    Cluster *cluster = reader->cluster;
    const Election *election = reader->election;
    const char *holder = election->holder;
    bool led = leads(cluster), was_held = reader->held;

    /* An account that is confined to some namespaces need have no right in that of the Lease. */
    if (!error || (election->lease.status == 403 && cluster->config->namespaces &&
                   !strv_contains(cluster->config->namespaces, reader->election->lease.namespace))) {
        reader->read_at = reader->began;
        reader->held = holder && !streq(holder, election->identity) && clock_boot() < election->runs_out;
        free(MOVE(reader->error));
    } else if (reader->asked_at > reader->read_at && reader->asked_at <= reader->began)
        text_set(&reader->error, error);
    reader->busy = false;
    if (!reader->first_read)
        reader->first_read = clock_boot();

    if (reader->held && !was_held)
        log_about(LOG_NOTICE, cluster->name, "standing by: %s holds the Lease", holder);
    if (leads(cluster) != led) {
        agenda_review(member_of(cluster)->agenda);
        member_review_parts(cluster);
    }
    actions_wake(&member_of(cluster)->remedies.actions);
    Usec wait = reader->held || reader->error ? RETRY_PERIOD : cluster->config->sync_period;
    timer_start(&reader->timer, reader->asked_at > reader->began ? 0 : wait);
}

static void read_lease(void *userdata) {
    LeaseReader *reader = userdata;
    reader->busy = true;
    reader->began = clock_boot();
    election_step(reader->election, false);
}

static void reader_free(void *state) {
    LeaseReader *reader = state;
    timer_done(&reader->timer);
    election_free(reader->election);
    free(reader->error);
    free(reader);
}

static void configure(Cluster *cluster, void **state) {
    const ClusterConfig *config = cluster->config;
    bool wanted = !config->leader_elect && !cluster->read_only;
    LeaseReader *reader = *state;
    if (reader && !(wanted && streq(reader->election->lease.namespace, config->lease_namespace)))
        reader_free(MOVE(*state));
    if (!wanted)
        return;

    cluster->leads = leads;
    member_of(cluster)->remedies.confirms_lead = confirms_lead;
    if (*state)
        return;
    reader = *state = NEW(LeaseReader);
    *reader = (LeaseReader){
        .cluster = cluster,
        .election = election_new(cluster->client, cluster->name, config->lease_namespace, on_read, reader),
        .timer = { .fire = read_lease, .userdata = reader },
    };
    read_soon(reader);
}

const char *lease_reader_holder(const Cluster *cluster) {
    const LeaseReader *reader = cluster_part(cluster, &part_lease_reader);
    return reader && reader->held ? reader->election->holder : NULL;
}

const char *lease_reader_error(const Cluster *cluster) {
    const LeaseReader *reader = cluster_part(cluster, &part_lease_reader);
    return reader ? reader->error : NULL;
}

static void warn(const void *state, char ***warnings) {
    const LeaseReader *reader = state;
    if (reader->error)
        strv_addf(warnings, "%s. Until that is mended, this host does not act by itself: another may hold the Lease",
                  reader->error);
    else if (reader->held && cluster_is_live(reader->cluster))
        strv_addf(warnings, "another host holds the Lease, so this one does not act. To take turns: LeaderElect=yes");
}

static bool idle(const void *state) {
    const LeaseReader *reader = state;
    if (member_of(reader->cluster)->fleet->stopping)
        return true;
    return reader->first_read && (!reader->held || !cluster_is_live(reader->cluster) ||
                                  reader->election->other_renews || reader->began - reader->first_read > LONGEST_WAIT);
}

const ClusterPart part_lease_reader = { .configure = configure, .warn = warn, .idle = idle, .free = reader_free };
