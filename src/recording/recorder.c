#include "recording/recorder.h"

#include <errno.h>
#include <signal.h>

#include "base/loop.h"
#include "base/text.h"
#include "fleet/fleet.h"
#include "recording/file.h"
#include "recording/redact.h"
#include "view/feed.h"

#define FLUSH_DELAY SECOND
#define HTTP_FORBIDDEN 403

/* All that a replay could need. Leases would outnumber the rest, and attachments are only read just before a write. */
#define RECORDED_KINDS                                                                                                 \
    ((BIT(KIND_COUNT) - 1) & ~(BIT(KIND_NONE) | BIT(KIND_LEASE) | BIT(KIND_ATTACHMENT) | kinds_that(UNWATCHED)))

/* Most updates change nothing that is recorded, and a new list repeats everything. */
typedef struct Written {
    Uid uid;
    uint64_t hash;
} Written;

typedef struct Recorder {
    const char *name;
    KubeClient *client;
    Feed *feed;
    RecordingWriter *recording;
    char **node_annotations;
    Set written;
    Recorded recorded;
    Mask forbidden;
    bool settled, complete, ever_complete, expired;
    char *trouble; /* why the picture is not complete */
    char *write_error;
    Timer flush_timer, end_timer;
} Recorder;

static void flush(void *userdata) {
    Recorder *recorder = userdata;
    recording_flush(recorder->recording, &recorder->write_error);
}

static void write_event(Recorder *recorder, EventType type, json_object *object) {
    Usec now = kube_now(recorder->client);
    recording_write(recorder->recording, &(RecordingEvent){ .at = now, .type = type, .object = object });
    recorder->recorded.events += type != EVENT_BOOKMARK;
    recorder->recorded.to = now;
    if (recorder->recorded.from == 0)
        recorder->recorded.from = now;
    if (!timer_pending(&recorder->flush_timer))
        timer_start(&recorder->flush_timer, FLUSH_DELAY);
}

static void write_bookmark(Recorder *recorder) {
    CLEANUP_JSON json_object *object = json_new_object();
    json_set_string(object, "kind", BOOKMARK_KIND);
    json_set_string(json_set(object, "metadata", json_new_object()), "name", recorder->name);
    json_set_bool(object, "complete", recorder->complete);

    json_object *lacks = json_set(object, "lacks", json_new_array());
    KIND_FOREACH(kind, recorder->forbidden)
        json_append(lacks, json_new_string(kind_info(kind)->resource));
    write_event(recorder, EVENT_BOOKMARK, object);
}

static void write_change(Recorder *recorder, EventType type, json_object *object) {
    if (recorder->recorded.from == 0)
        write_bookmark(recorder);
    write_event(recorder, type, object);
}

static uint64_t hash_without_version(json_object *object) {
    json_object *meta = json_get_object(object, "metadata");
    CLEANUP_FREE char *version = xstrdup(json_get_string(meta, "resourceVersion"));

    json_object_object_del(meta, "resourceVersion");
    const char *text = json_text(object);
    uint64_t hash = hash_bytes(text, strlen(text));
    json_set_string(meta, "resourceVersion", version);
    return hash;
}

static void on_object(void *userdata, Kind kind, const RawObject *raw) {
    Recorder *recorder = userdata;
    CLEANUP_JSON json_object *object = redact(kind, raw, recorder->node_annotations);
    Uid uid = uid_parse(json_get_metadata(object, "uid"));
    uint64_t hash = hash_without_version(object);

    Written *written = set_get(&recorder->written, &uid);
    if (written && written->hash == hash)
        return;
    write_change(recorder, written ? EVENT_MODIFIED : EVENT_ADDED, object);

    if (!written) {
        written = NEW(Written);
        written->uid = uid;
        set_put(&recorder->written, written);
    }
    written->hash = hash;
}

/* Deletions come from the view, so that those which only a new list shows are among them. */
static void on_view_changed(void *userdata, const Object *before, const Object *after) {
    Recorder *recorder = userdata;
    if (after)
        return;

    CLEANUP_JSON json_object *object = json_new_object();
    json_set_string(object, "apiVersion", kind_info(before->kind)->api_version);
    json_set_string(object, "kind", kind_info(before->kind)->name);
    json_object *meta = json_set(object, "metadata", json_new_object());
    json_set_string(meta, "name", before->name);
    if (before->namespace)
        json_set_string(meta, "namespace", before->namespace);
    json_set_string(meta, "uid", format_uid(before->uid).text);

    write_change(recorder, EVENT_DELETED, object);
    free(set_remove(&recorder->written, &before->uid));
}

/* An account need not have the right to every kind, but without pods there is nothing to replay. */
static bool can_do_without(Recorder *recorder, Kind kind, ReflectorState state) {
    bool was_forbidden = recorder->forbidden & BIT(kind);
    if (kind == KIND_POD || state.status != HTTP_FORBIDDEN)
        return false;
    if (!was_forbidden)
        log_about(LOG_WARNING, recorder->name, "recording without %s: %s", kind_info(kind)->resource, state.error);
    recorder->forbidden |= BIT(kind);
    return true;
}

static void on_feed_changed(void *userdata) {
    Recorder *recorder = userdata;
    Mask forbidden_before = recorder->forbidden;
    bool complete = true, had_trouble = recorder->trouble != NULL;

    recorder->settled = true;
    KIND_FOREACH(kind, RECORDED_KINDS) {
        ReflectorState state = feed_state(recorder->feed, kind, NULL);
        if (state.fresh || can_do_without(recorder, kind, state))
            continue;
        complete = false;
        recorder->settled &= state.settled;
        if (state.error)
            text_setf(&recorder->trouble, "cannot read %s: %s", kind_info(kind)->resource, state.error);
    }

    if (complete)
        free(MOVE(recorder->trouble));
    if (recorder->trouble && !had_trouble)
        log_about(LOG_WARNING, recorder->name, "%s; trying again", recorder->trouble);
    if (complete && !recorder->complete)
        log_about(LOG_INFO, recorder->name, recorder->ever_complete ? "recording again" : "recording");

    bool news = complete != recorder->complete || (complete && recorder->forbidden != forbidden_before);
    recorder->complete = complete;
    recorder->ever_complete |= complete;
    if (news)
        write_bookmark(recorder);
}

static void add_protection_keys(char ***keys, const Policy *policy) {
    STRV_FOREACH(entry, policy->nodes.protection_annotations) {
        CLEANUP_FREE char *key = xstrndup(*entry, strcspn(*entry, "="));
        strv_add(keys, key);
    }
}

static char **protection_keys(const Config *config) {
    char **keys = NULL;
    Policy defaults;

    policy_init(&defaults, POLICY_NODES, "defaults");
    add_protection_keys(&keys, &defaults);
    policy_done(&defaults);
    ARRAY_FOREACH(policy, config->policies, config->n_policies)
        if (policy->type == POLICY_NODES)
            add_protection_keys(&keys, policy);
    return keys;
}

static bool interrupted;

static int on_signal(UNUSED sd_event_source *source, UNUSED const struct signalfd_siginfo *info,
                     UNUSED void *userdata) {
    interrupted = true;
    return 0;
}

static void on_expiry(void *userdata) {
    ((Recorder *)userdata)->expired = true;
}

static bool is_over(void *userdata) {
    const Recorder *recorder = userdata;
    return interrupted || recorder->write_error || (recorder->expired && recorder->settled);
}

static int run_until_over(Recorder *recorder, char **error) {
    loop_on_signal(SIGINT, on_signal, NULL);
    loop_on_signal(SIGTERM, on_signal, NULL);
    loop_run_until(is_over, recorder, NEVER);
    if (recorder->write_error)
        return fail(error, -EIO, "%s", recorder->write_error);
    if (!recorder->ever_complete)
        return fail(error, -EIO, "%s: %s", recorder->name,
                    or_else(recorder->trouble, "stopped before the whole cluster was read"));
    write_bookmark(recorder);
    return 0;
}

int record_cluster(const Config *config, const ClusterConfig *cluster, const char *path, Usec duration, Recorded *ret,
                   char **error) {
    Recorder recorder = {
        .name = cluster->name,
        .flush_timer = { .fire = flush, .userdata = &recorder },
        .end_timer = { .fire = on_expiry, .userdata = &recorder },
    };
    int r = recording_create(path, &recorder.recording, error);
    if (r < 0)
        return r;

    const FeedOptions following = {
        .namespaces = cluster->namespaces,
        .changed = on_feed_changed,
        .tap = on_object,
        .userdata = &recorder,
    };
    CLEANUP(view_freep) View *view = view_new(on_view_changed, &recorder);
    recorder.node_annotations = protection_keys(config);
    recorder.client = client_for_cluster(cluster, true);
    recorder.feed = feed_new(recorder.client, view, &following);
    feed_follow(recorder.feed, RECORDED_KINDS);
    timer_start(&recorder.end_timer, duration);

    r = run_until_over(&recorder, error);
    int finished = recording_finish(recorder.recording, r < 0 ? NULL : error);

    timer_done(&recorder.flush_timer);
    timer_done(&recorder.end_timer);
    feed_free(recorder.feed);
    kube_client_free(recorder.client);
    set_done(&recorder.written, free);
    strv_free(recorder.node_annotations);
    free(recorder.trouble);
    free(recorder.write_error);

    if (r < 0 || finished < 0)
        return r < 0 ? r : finished;
    *ret = recorder.recorded;
    return 0;
}
