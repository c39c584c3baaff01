#include "recording/replay.h"

#include <errno.h>

#include "base/text.h"
#include "fleet/fleet.h"
#include "recording/file.h"
#include "recording/live_actions.h"

/* Without bookmarks, nothing tells where the first lists end. */
#define FIRST_LISTS SECOND

typedef struct Replay {
    RecordingReader *recording;
    Cluster *cluster;
    Usec complete_from; /* as the daemon does, judge nothing on a partial picture; NEVER while it is one */
    char **lacks;
    bool has_policy_objects;
    size_t events;
    LiveActions live_actions;
} Replay;

static bool is_bookmark(const RecordingEvent *event) {
    return event->type == EVENT_BOOKMARK && streq(json_get_string(event->object, "kind"), BOOKMARK_KIND);
}

static const char *cluster_name(const Config *config, const RecordingEvent *first) {
    const char *recorded = NULL;
    if (is_bookmark(first))
        recorded = json_get_metadata(first->object, "name");

    ARRAY_FOREACH(cluster, config->clusters, config->n_clusters)
        if (config->n_clusters == 1 || streq(cluster->name, recorded))
            return cluster->name;
    return or_else(recorded, "recording");
}

/* Judges all that comes due before TIME, each at its own moment, and then moves the clock there. */
static void advance(Replay *state, Usec time) {
    Cluster *cluster = state->cluster;

    for (Usec next = MAX(cluster->replay_time, state->complete_from); next < time;) {
        cluster->replay_time = next;
        next = agenda_run(member_of(cluster)->agenda);
        next = MAX(next, cluster->replay_time + MSEC);
    }
    cluster->replay_time = time;
}

static void apply_bookmark(Replay *state, const RecordingEvent *event) {
    bool complete = json_get_bool(event->object, "complete");
    if (complete && state->complete_from > event->at) {
        tracker_note_gap(state->cluster->tracker);
        agenda_review(member_of(state->cluster)->agenda);
    }
    state->complete_from = complete ? event->at : NEVER;

    json_object *resource = NULL;
    JSON_FOREACH(resource, json_get_array(event->object, "lacks"))
        if (json_object_is_type(resource, json_type_string) &&
            !strv_contains(state->lacks, json_object_get_string(resource)))
            strv_add(&state->lacks, json_object_get_string(resource));
}

/* KIND_NONE for a kind that reapd does not read, such as another API group's Job. */
static Kind kind_of(json_object *object) {
    const char *name = json_get_string(object, "kind"), *version = json_get_string(object, "apiVersion");

    for (Kind kind = KIND_NONE + 1; kind < KIND_COUNT; kind++) {
        if (!streq(name, kind_info(kind)->name) || kind_is(kind, UNWATCHED))
            continue;
        const char *slash = version ? strchr(version, '/') : NULL;
        CLEANUP_FREE char *group = slash ? xstrndup(version, (size_t)(slash - version)) : xstrdup("");
        return !version || streq(group, kind_info(kind)->group) ? kind : KIND_NONE;
    }
    return KIND_NONE;
}

static bool is_watched(const Cluster *cluster, Kind kind, json_object *object) {
    if (!cluster->config->namespaces || (kind != KIND_NAMESPACE && !kind_info(kind)->namespaced))
        return true;
    const char *key = kind == KIND_NAMESPACE ? "name" : "namespace";
    return strv_contains(cluster->config->namespaces, json_get_metadata(object, key));
}

static int apply(Replay *state, const RecordingEvent *event, char **error) {
    if (is_bookmark(event))
        apply_bookmark(state, event);
    if (event->type == EVENT_BOOKMARK || event->type == EVENT_ERROR)
        return 0;
    if (isempty(json_get_string(event->object, "kind")))
        return recording_fail(state->recording, error, "the object has no kind");

    state->events++;
    state->has_policy_objects |= streq(json_get_string(event->object, "kind"), POLICY_KIND);
    Kind kind = kind_of(event->object);
    if (kind == KIND_NONE || !is_watched(state->cluster, kind, event->object))
        return 0;

    if (state->complete_from <= event->at)
        live_actions_note(&state->live_actions, state->cluster, kind, event);

    const RawObject raw = { .json = event->object };
    View *view = state->cluster->view;
    if ((event->type == EVENT_DELETED ? view_remove(view, kind, &raw) : view_put(view, kind, &raw)) < 0)
        return recording_fail(state->recording, error,
                              "the object's metadata is malformed, or lacks its name, namespace or uid");
    return 0;
}

/* EVENT is the first. END is NEVER to stop with the last. */
static int play(Replay *state, RecordingEvent event, Usec end, char **error) {
    Cluster *cluster = state->cluster;
    int r = 1;

    cluster->replay_time = event.at;
    state->complete_from = event.at + FIRST_LISTS;
    while (r > 0 && event.at <= end) {
        advance(state, event.at);
        r = apply(state, &event, error);
        if (r >= 0)
            r = recording_read(state->recording, &event, error);
    }
    if (r < 0)
        return r;

    if (end != NEVER)
        advance(state, end);
    if (state->complete_from != NEVER)
        agenda_run(member_of(cluster)->agenda);
    else
        log_warning("the cluster could not be read at the end of the recording, so nothing was judged there");
    return 0;
}

static void warn_of_limits(const Replay *state) {
    const Cluster *cluster = state->cluster;

    live_actions_warn(&state->live_actions);
    if (state->lacks) {
        strv_sort(state->lacks);
        CLEANUP_FREE char *kinds = strv_join(state->lacks, ", ");
        log_warning("the recording lacks %s, which reapd was not allowed to read; the replay saw none", kinds);
    }
    if (cluster->config->crash_loop_policies || state->has_policy_objects)
        log_warning(
            "CrashLoopPolicy objects are not replayed. To try their settings, make sections of them: reapctl import");
    if (cluster->n_policies == 0)
        log_warning("no rule of this configuration applies to the cluster %s; --cluster names another", cluster->name);
}

int replay(Config *config, const ReplayOptions *options, Store *store, Replayed *ret, char **error) {
    CLEANUP(fleet_freep) Fleet *fleet = NULL;
    int r = fleet_new(config, store, (FleetOptions){ .mode = &mode_replay }, &fleet, error);
    if (r < 0)
        return r;

    CLEANUP(recording_closep) RecordingReader *recording = NULL;
    RecordingEvent first = { 0 };
    r = recording_open(options->path, &recording, error);
    if (r >= 0)
        r = recording_read(recording, &first, error);
    if (r <= 0)
        return r < 0 ? r : fail(error, -ENODATA, "%s holds no events", options->path);

    Usec end = options->duration > 0 ? usec_add(first.at, options->duration) : NEVER;
    if (options->until > 0)
        end = options->until;
    if (end < first.at)
        return fail(error, -ERANGE, "%s begins only at %s", options->path, format_time(first.at).text);

    Replay state = { .recording = recording };
    r = fleet_add_replay(fleet, or_else(options->cluster, cluster_name(fleet->config, &first)), &state.cluster);
    if (r < 0)
        return fail(error, r, "cannot set up the replay: %s", strerror(-r));

    r = play(&state, first, end, error);
    if (r >= 0)
        warn_of_limits(&state);
    strv_free(state.lacks);
    if (r < 0)
        return r;

    r = store_flush(store);
    if (r < 0)
        return fail(error, r, "cannot keep the replay's records: %s", strerror(-r));
    *ret = (Replayed){ .events = state.events, .from = first.at, .to = state.cluster->replay_time };
    return 0;
}
