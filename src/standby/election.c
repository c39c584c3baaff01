#include "standby/election.h"

#include <errno.h>

#include "base/host.h"
#include "base/text.h"
#include "base/uid.h"

#define LEASE_SECONDS 15
#define RENEW_DEADLINE (10 * SECOND)
#define MAX_CONFLICTS 3

/* The identity differs for a cloned host, a second daemon and a second name for the cluster. A reload keeps it. */
static char *make_identity(const char *cluster) {
    static UidText process;
    if (!*process.text)
        process = format_uid(uid_random());
    CLEANUP_FREE char *seed = xasprintf("%s/%s", process.text, cluster);
    return xasprintf("%s_%s", host_name().nodename, format_uid(uid_parse(seed)).text);
}

static bool is_ours(const Election *election) {
    return streq(election->holder, election->identity);
}

static void observe(Election *election) {
    json_object *spec = json_get_object(election->lease.json, "spec");
    const char *text = spec ? json_text(spec) : "";
    election->in_doubt = false;
    if (streq(text, election->spec))
        return;

    /* The holder of a Lease that someone has deleted goes on until it notices, so it is still waited for. */
    if (election->lease.json)
        text_set(&election->holder, or_else(json_get_string(spec, "holderIdentity"), NULL));
    int64_t seconds = json_get_integer(spec, "leaseDurationSeconds", LEASE_SECONDS);
    election->runs_out = clock_boot() + MIN(MAX(seconds, 1), INT32_MAX) * SECOND;
    election->other_renews = election->spec && spec && election->holder && !is_ours(election);
    text_set(&election->spec, text);
    if (!is_ours(election))
        election->held_until = 0;
}

static void on_read(SharedObject *lease, int result);

static void on_written(SharedObject *lease, int result) {
    Election *election = CONTAINER_OF(lease, Election, lease);
    if (result == -EAGAIN && ++election->conflicts < MAX_CONFLICTS) {
        shared_object_read(lease, on_read);
        return;
    }
    if (result >= 0)
        observe(election);
    /* This host counts from when it sent the write. Other hosts count from when they see it, which is later. */
    if (result >= 0 && election->wanted && is_ours(election))
        election->held_until = election->sent_at + RENEW_DEADLINE;
    election->done(election->userdata, lease->error);
}

static void write_lease(Election *election) {
    CLEANUP_JSON json_object *draft = shared_object_draft(&election->lease);
    json_object *spec = draft_member(draft, "spec");
    TimeText now = format_micro_time(clock_wall());

    if (!election->lease.json || !election->wanted || !is_ours(election))
        json_set_string(spec, "acquireTime", now.text);
    int64_t transitions = MIN(json_get_integer(spec, "leaseTransitions", 0), INT32_MAX - 1);
    json_set_integer(spec, "leaseTransitions", transitions + (election->lease.json && !is_ours(election)));
    json_set_string(spec, "holderIdentity", election->wanted ? election->identity : "");
    json_set_integer(spec, "leaseDurationSeconds", election->wanted ? LEASE_SECONDS : 1);
    json_set_string(spec, "renewTime", now.text);

    election->in_doubt = true;
    election->sent_at = clock_boot();
    shared_object_write(&election->lease, draft, on_written);
}

static void on_read(SharedObject *lease, int result) {
    Election *election = CONTAINER_OF(lease, Election, lease);
    if (result >= 0)
        observe(election);

    bool is_free = !election->holder || clock_boot() >= election->runs_out;
    if (result >= 0 && (is_ours(election) || (election->wanted && is_free)))
        write_lease(election);
    else
        election->done(election->userdata, lease->error);
}

void election_step(Election *election, bool wanted) {
    election->wanted = wanted;
    election->conflicts = 0;
    if (!wanted)
        election->held_until = 0;

    if (is_ours(election) && !election->in_doubt)
        write_lease(election);
    else
        shared_object_read(&election->lease, on_read);
}

Election *election_new(KubeClient *client, const char *cluster, const char *namespace, StepDone done, void *userdata) {
    const KindInfo *kind = kind_info(KIND_LEASE);
    Election *election = NEW(Election);
    *election = (Election){
        .lease = { client, kind->api_version, kind->name, kind->resource, xstrdup(namespace) },
        .identity = make_identity(cluster),
        .done = done,
        .userdata = userdata,
    };
    return election;
}

void election_free(Election *election) {
    if (!election)
        return;
    shared_object_done(&election->lease);
    free(election->identity);
    free(election->holder);
    free(election->spec);
    free(election);
}

bool election_is_claimed(const Election *election) {
    return (is_ours(election) || election->in_doubt) && clock_boot() < election->sent_at + LEASE_SECONDS * SECOND;
}
