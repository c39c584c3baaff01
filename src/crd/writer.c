/* Writes the status of each CrashLoopPolicy whose state has changed, one at a time. */
#include <errno.h>

#include "base/text.h"
#include "crd/objects.h"
#include "crd/status.h"
#include "standby/standby.h"
#include "store/notes.h"

#define COUNT_TOPIC "policy-count"
#define BATCH_DELAY (200 * MSEC) /* changes come in bursts */
#define LONGEST_PAUSE (5 * MINUTE)
#define LASTING_GAP MINUTE

/* The count is noted with each scale-down, so it survives a write that failed. Taking the greater lets it go on from
 * crashloop-operator's or another host's, and makes a repeated write harmless. */
static int64_t count_of(const Cluster *cluster, const PolicyObject *object) {
    CLEANUP_JSON json_object *note = NULL;
    int64_t written = json_get_integer(object->status, "scaledDownWorkloads", 0);
    int r = store_get_note(cluster->store, cluster->name, COUNT_TOPIC, object->uid, &note);
    if (r < 0 && r != -ENOENT)
        log_about(LOG_WARNING, cluster->name, "scaledDownWorkloads of %s may be too low: %s", object->name,
                  store_read_error(cluster->store));
    return MAX(written, json_get_integer(note, "count", 0));
}

void policy_writer_count(PolicySource *source, const Record *hold) {
    const PolicyObjects *policies = CONTAINER_OF(source, PolicyObjects, source);
    const Cluster *cluster = policies->cluster;
    const PolicyObject *object = set_get(&policies->objects, or_else(hold->detail.policy_uid, ""));
    if (!object)
        return;

    json_object *note = json_new_object();
    json_set_integer(note, "count", MIN(count_of(cluster, object), INT32_MAX) + 1);
    store_remember(cluster->store, cluster->name, COUNT_TOPIC, object->uid, note);
    policy_writer_wake(source);
}

static void collect_key(void *keys, const char *key, UNUSED json_object *note) {
    strv_add(keys, key);
}

void policy_writer_forget_counts(PolicyObjects *policies) {
    const Cluster *cluster = policies->cluster;
    CLEANUP_STRV char **uids = NULL;

    (void)store_each_note(cluster->store, cluster->name, COUNT_TOPIC, collect_key, &uids);
    STRV_FOREACH(uid, uids)
        if (!set_get(&policies->objects, *uid))
            store_remember(cluster->store, cluster->name, COUNT_TOPIC, *uid, NULL);
}

static bool holds(const Cluster *cluster, const PolicyObject *object, const Workload *workload) {
    const WorkloadMemory *memory = tracker_workload(cluster->tracker, workload->object.uid);
    const Record *hold = memory ? memory->hold : NULL;
    /* By name, so that a policy that was made anew keeps its holds. A section of that name has its own. */
    if (!streq(workload_holder(workload, memory), object->name) || (hold && !hold->detail.policy_uid))
        return false;
    return object->invalid || judge_covers(cluster, &object->policy, &workload->object);
}

static void gather_held(const Cluster *cluster, const PolicyObject *object, PolicyState *state) {
    const Object *workload;
    KIND_FOREACH(kind, WORKLOAD_KINDS) {
        if (cluster_stale(cluster, BIT(kind), NULL))
            state->unread |= BIT(kind);
        SET_FOREACH(workload, view_all(cluster->view, kind))
            if (holds(cluster, object, as_workload(workload)))
                *APPEND(state->held, state->n_held) = workload;
    }
}

/* The first in alphabetical order, since the order of cases is arbitrary and the status must not churn. */
static void add_error(PolicyState *state, char *error) {
    state->errors++;
    text_keep_first(&state->first_error, error);
}

static void gather_errors(const Cluster *cluster, const Policy *policy, PolicyState *state) {
    KIND_FOREACH(kind, kinds_behind_all(policy->crash_loop.targets))
        if (cluster_stale(cluster, BIT(kind), NULL))
            add_error(state, xasprintf("cannot read %s", kind_info(kind)->resource));

    const Case *item;
    SET_FOREACH(item, agenda_cases(member_of(cluster)->agenda)) {
        bool failed = item->outcome == OUTCOME_DUE && item->failing;
        bool unjudged = item->outcome == OUTCOME_WITHHELD && item->guard == GUARD_STALE_VIEW;
        const Object *workload = view_get(cluster->view, item->kind, item->uid);
        if ((failed || unjudged) && workload && item->policy_is_object && streq(item->policy, policy->name))
            add_error(state, xasprintf("cannot stop %s %s/%s (see reapctl history)", kind_info(item->kind)->name,
                                       workload->namespace, workload->name));
    }
}

static json_object *status_of(const Cluster *cluster, const PolicyObject *object) {
    CLEANUP(policy_state_done)
    PolicyState state = { object->generation, object->invalid, count_of(cluster, object) };

    gather_held(cluster, object, &state);
    if (!object->invalid)
        gather_errors(cluster, &object->policy, &state);
    return policy_status_next(object->status, &state, cluster_now(cluster));
}

static bool may_write(void *userdata) {
    const Cluster *cluster = ((const PolicyObjects *)userdata)->cluster;
    return !cluster->wrong_cluster && standby_may_report(cluster);
}

static void on_written(void *userdata, const KubeReply *reply) {
    PolicyObjects *policies = userdata;
    PolicyWriter *writer = &policies->writer;
    PolicyObject *object = set_get(&policies->objects, writer->uid);

    writer->call = NULL;
    policy_writer_wake(&policies->source);
    if (!object)
        return;
    if (!reply->error)
        text_set(&object->written_over, writer->version);

    /* The watch will tell of an edit or a deletion. */
    const char *refusal = reply->status == 409 || reply->status == 404 || !reply->sent ? NULL : reply->error;
    if (refusal && !object->refusal && policies->mode->watches)
        log_about(LOG_WARNING, policies->cluster->name,
                  "cannot write the status of the CrashLoopPolicy %s: %s. Actions are not affected", object->name,
                  refusal);
    text_set(&object->refusal, refusal);
}

static void send_status(PolicyObjects *policies, PolicyObject *object, json_object *status) {
    PolicyWriter *writer = &policies->writer;
    CLEANUP_FREE char *name = text_url_encode(object->name);
    CLEANUP_FREE char *path = xasprintf(POLICY_COLLECTION "/%s/status?fieldManager=reapd", name);
    CLEANUP_JSON json_object *patch = policy_status_patch(status, object->version);
    const KubeRequest request = {
        .method = "PATCH",
        .path = path,
        .body = patch,
        .may_send = may_write,
        .done = on_written,
        .userdata = policies,
    };

    json_replace(&object->sent, json_object_get(status));
    object->sent_at = clock_boot();
    text_set(&writer->uid, object->uid);
    text_set(&writer->version, object->version);
    writer->call = kube_request(policies->cluster->client, &request);
}

/* Returns how long until it needs another look. */
static Usec update(PolicyObjects *policies, PolicyObject *object) {
    const Cluster *cluster = policies->cluster;
    if (streq(object->written_over, object->version) || (object->sent && !policies->mode->watches))
        return NEVER;

    CLEANUP_JSON json_object *status = status_of(cluster, object);
    if (policy_status_same(status, object->status)) {
        free(MOVE(object->refusal));
        return NEVER;
    }

    /* If the same status must be written again, the write was refused or another program undid it. So back off. */
    bool repeated = policy_status_same(status, object->sent);
    Usec wait = object->sent_at + MIN(SECOND << MIN(object->repeats, 16), LONGEST_PAUSE) - clock_boot();
    if (repeated && wait > 0)
        return wait;
    object->repeats = repeated ? object->repeats + 1 : 0;
    send_status(policies, object, status);
    return NEVER;
}

/* A gap that may soon close, as after a restart of the API server, is not worth two writes. */
static bool in_passing_gap(const Cluster *cluster) {
    Mask kinds = kinds_behind_all(WORKLOAD_KINDS);
    for (Kind kind = KIND_NONE + 1; kind < KIND_COUNT; kind++) {
        ReflectorState state = feed_state(cluster->feed, kind, NULL);
        if ((kinds & BIT(kind)) && !state.fresh && state.status != 403 && state.fresh_at &&
            clock_boot() - state.fresh_at < LASTING_GAP)
            return true;
    }
    return false;
}

/* No timer is needed for this: the writer is woken when the view changes state. */
static bool lacks_view(const PolicyObjects *policies) {
    const Cluster *cluster = policies->cluster;
    return policies->absent || !cluster_settled(cluster) || cluster_stale_policies(cluster) ||
           cluster_stale(cluster, BIT(KIND_POD) | BIT(KIND_NAMESPACE), NULL);
}

static void on_timer(void *userdata) {
    PolicyObjects *policies = userdata;
    const Cluster *cluster = policies->cluster;
    if (lacks_view(policies) || !may_write(policies))
        return;
    bool busy = !agenda_idle(member_of(cluster)->agenda);
    policies->writer.pausing = false;
    if (policies->mode->watches && (busy || in_passing_gap(cluster))) {
        timer_start(&policies->writer.timer, BATCH_DELAY);
        return;
    }
    /* One pass writes each status once, after its last action. */
    if (!policies->mode->watches && (busy || !actions_idle(&member_of(cluster)->remedies.actions))) {
        timer_await_event(&policies->writer.timer, BATCH_DELAY);
        return;
    }

    Usec wait = NEVER;
    PolicyObject *object;
    SET_FOREACH(object, &policies->objects) {
        Usec own = update(policies, object);
        wait = MIN(wait, own);
        if (policies->writer.call)
            return;
    }
    policies->writer.pausing = true;
    timer_start(&policies->writer.timer, wait);
}

void policy_writer_wake(PolicySource *source) {
    PolicyObjects *policies = CONTAINER_OF(source, PolicyObjects, source);
    PolicyWriter *writer = &policies->writer;
    const Cluster *cluster = policies->cluster;
    if (cluster->read_only || !policies->mode->automatic || writer->stopped || writer->call ||
        policies->objects.count == 0 || (timer_pending(&writer->timer) && !writer->pausing))
        return;

    writer->pausing = false;
    writer->timer.fire = on_timer;
    writer->timer.userdata = policies;
    timer_start(&writer->timer, policies->mode->watches ? BATCH_DELAY : 0);
}

void policy_writer_done(PolicyWriter *writer) {
    timer_done(&writer->timer);
    kube_cancel(writer->call);
    free(writer->uid);
    free(writer->version);
}
