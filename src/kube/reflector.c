#include "kube/reflector.h"

#include <errno.h>

#include "base/log.h"
#include "base/set.h"
#include "kube/client_state.h"

#define FIRST_BACKOFF (250 * MSEC)
#define LAST_BACKOFF (10 * SECOND)
#define FIRST_IDLE_TIMEOUT (15 * SECOND)
#define LAST_IDLE_TIMEOUT MINUTE
#define PAGE_TIMEOUT (10 * MINUTE)
#define PAGE_ITEMS 500
#define PAGE_LIMIT 10000
#define POLL_INTERVAL (10 * SECOND)
/* A watch continues from the start of its list, and a server may keep only the last 75 s of changes. */
#define SLOW_LIST MINUTE

#define SHORTEST_WATCH (60 * SECOND)
#define LONGEST_WATCH (90 * SECOND)
#define WATCH_SLACK (10 * SECOND)     /* a busy server ends a watch some seconds late */
#define LONGEST_SILENCE (70 * SECOND) /* bookmarks come once a minute */
#define WATCH_AFTER_SILENCE (15 * SECOND)
#define MOST_TURNS 20
#define RENEWAL_GRACE (3 * SECOND)
#define CATCH_UP SECOND
#define CATCH_UP_QUIET (250 * MSEC)

#define PROTOBUF "application/vnd.kubernetes.protobuf"
#define JSON "application/json"
#define SWITCHING "moving to another API server"
#define MOVED "the kubeconfig now names another server or CA"

/* What the request at hand is for. A reflector has at most one under way. */
typedef enum Step {
    STEP_LIST,
    /* A server accepts a watch from a version that it has not reached, or that another cluster gave. So after a
     * failure, a list of one item first shows whether this is the same cluster, and no earlier state of it. */
    STEP_PROBE,
    STEP_WATCH,
} Step;

struct Reflector {
    KubeListener listener;
    KubeClient *client;
    ReflectorOptions options;
    char *path, *labels, *fields, *resource;

    Step step;
    KubeCall *call;
    Stream stream;
    bool accepted;  /* the call's reply has begun */
    size_t server;  /* from which the last reply came */
    bool switching; /* another server has taken over, and the call is about to be dropped */
    Usec backoff, accepted_at, received_at;

    char *version;         /* that the owner has reached; NULL until a list is whole */
    char *backlog_version; /* that the watch has to catch up with before it is fresh; else NULL */

    struct {
        char *version, *next_page;
        size_t pages;
        bool may_use_cache;
        Usec began, idle_timeout;
    } list;
    struct {
        bool empty, known;
    } probe;
    struct {
        Usec timeout, ends_at;
        Timer freshness, silence;
        bool advanced; /* the last one brought a newer version, so the server will have bookmarks to send */
        bool follows_silence;
        int64_t turn; /* at which a long watch ends; 0 for a short one */
    } watch;

    ReflectorState state;
    char *error;
    Timer next_step, notification;
};

bool version_is_older(const char *version, const char *other) {
    int64_t a, b;
    return version && other && parse_integer(version, &a) >= 0 && parse_integer(other, &b) >= 0 && a < b;
}

static void query_add(Buffer *path, const char *name, const char *value) {
    if (isempty(value))
        return;
    CLEANUP_FREE char *encoded = text_url_encode(value);
    buffer_printf(path, "%c%s=%s", strchr(path->data, '?') ? '&' : '?', name, encoded);
}

static void notify_owner(void *userdata) {
    const Reflector *reflector = userdata;
    if (reflector->options.changed)
        reflector->options.changed(reflector->options.userdata);
}

/* ERROR is NULL for fresh. */
static void set_state(Reflector *reflector, int status, const char *error) {
    ReflectorState *state = &reflector->state;
    if (!state->settled || state->status != status || !streq(reflector->error, error))
        timer_start(&reflector->notification, 0);
    if (state->fresh)
        state->fresh_at = MIN(clock_boot(), reflector->watch.ends_at);
    text_set(&reflector->error, error);
    state->settled = true;
    state->fresh = !error;
    state->status = status;
    state->error = reflector->error;
    timer_done(&reflector->watch.freshness);
}

static void forget_list(Reflector *reflector) {
    free(MOVE(reflector->version));
    free(MOVE(reflector->backlog_version));
    free(MOVE(reflector->list.version));
    free(MOVE(reflector->list.next_page));
    reflector->list.pages = 0;
    reflector->step = STEP_LIST;
}

static void rewind_step(Reflector *reflector) {
    reflector->watch.advanced = reflector->watch.follows_silence = false;
    if (reflector->version)
        reflector->step = STEP_PROBE;
    else
        forget_list(reflector);
}

static void retry_later(Reflector *reflector, int status, const char *error, Usec at_least) {
    log_about(LOG_DEBUG, reflector->client->name, "%s: %s", reflector->path, error);
    set_state(reflector, status, error);
    if (reflector->options.once)
        return;
    rewind_step(reflector);
    Usec wait = reflector->backoff - reflector->backoff / 2 * uid_random().bytes[0] / UINT8_MAX;
    reflector->backoff = MIN(2 * reflector->backoff, LAST_BACKOFF);
    timer_start(&reflector->next_step, MIN(MAX(wait, at_least), LAST_BACKOFF));
}

/* Most servers read each page from etcd and decode it, at three times the cost of a list from their cache. So if a
 * first list is long, it begins again from the cache, once. Its first page has shown that the server reaches etcd,
 * and how far the watch must catch up. */
static bool is_cached(const Reflector *reflector) {
    return reflector->backlog_version && !reflector->list.next_page;
}

static bool is_slow(const Reflector *reflector) {
    return clock_boot() - reflector->list.began > SLOW_LIST;
}

static void prepare_page(Reflector *reflector, Buffer *path, KubeRequest *request) {
    if (reflector->options.single) {
        reflector->stream.shape = STREAM_OBJECT;
        return;
    }
    buffer_printf(path, "?limit=%d", PAGE_ITEMS);
    query_add(path, "continue", reflector->list.next_page);
    query_add(path, "resourceVersion", is_cached(reflector) ? "0" : NULL);
    request->bulk = reflector->list.next_page || is_cached(reflector);
    /* Before 1.33, a server encodes all of it before it sends any. */
    request->idle_timeout = is_cached(reflector) ? LAST_IDLE_TIMEOUT : reflector->list.idle_timeout;
}

static void begin_page(Reflector *reflector) {
    if (reflector->list.next_page)
        return;
    reflector->list.began = clock_boot();
    if (reflector->options.list_begin)
        reflector->options.list_begin(reflector->options.userdata);
}

static void end_list(Reflector *reflector) {
    const ReflectorOptions *options = &reflector->options;
    if (options->list_end)
        options->list_end(options->userdata);
    if (options->single || options->once) {
        forget_list(reflector);
        reflector->backoff = FIRST_BACKOFF;
        set_state(reflector, 0, NULL);
        timer_start(&reflector->next_step, options->once ? NEVER : POLL_INTERVAL);
        return;
    }
    reflector->version = MOVE(reflector->list.version);
    if (!version_is_older(reflector->version, reflector->backlog_version))
        text_set(&reflector->backlog_version, is_slow(reflector) ? reflector->version : NULL);
    reflector->step = STEP_WATCH;
    timer_start(&reflector->next_step, 0);
}

static void end_page(Reflector *reflector) {
    Stream *stream = &reflector->stream;
    if (stream->next && (streq(stream->next, reflector->list.next_page) || ++reflector->list.pages == PAGE_LIMIT)) {
        retry_later(reflector, 0, "bad reply: the pages of the list do not end", 0);
        return;
    }
    bool first_page = !reflector->list.next_page && !is_cached(reflector);
    bool use_cache = first_page && stream->next && reflector->list.may_use_cache;
    /* If the pages were too slow for a watch to follow them, they will be next time too. */
    reflector->list.may_use_cache = !use_cache && reflector->options.numerous && is_slow(reflector);
    if (use_cache)
        reflector->backlog_version = MOVE(stream->version);
    else {
        if (!reflector->list.version)
            reflector->list.version = MOVE(stream->version);
        text_set(&reflector->list.next_page, stream->next);
    }
    if (stream->next)
        timer_start(&reflector->next_step, 0);
    else
        end_list(reflector);
}

/* The reply at hand counts as a whole list, and is empty. */
static void list_nothing(Reflector *reflector) {
    forget_list(reflector);
    begin_page(reflector);
    end_page(reflector);
}

static void prepare_probe(Reflector *reflector, Buffer *path) {
    kube_client_notify(reflector->client, KUBE_RECONNECTING);
    reflector->probe.empty = true;
    reflector->probe.known = false;
    query_add(path, "limit", "1");
}

static void end_probe(Reflector *reflector) {
    const Stream *stream = &reflector->stream;
    if (version_is_older(stream->version, reflector->version)) {
        forget_list(reflector);
        set_state(reflector, 0, "the server has gone back to an earlier state");
    } else if (reflector->probe.empty && !stream->next)
        list_nothing(reflector);
    else if (reflector->probe.known) {
        text_set(&reflector->backlog_version, stream->version);
        reflector->step = STEP_WATCH;
    } else {
        forget_list(reflector);
        if (reflector->state.fresh)
            set_state(reflector, 0, "the watch has missed something");
    }
    timer_start(&reflector->next_step, 0);
}

static bool turn_is_taken(const KubeClient *client, int64_t turn) {
    const KubeListener *listener;
    LIST_FOREACH(listener, &client->listeners, siblings)
        if (CONTAINER_OF(listener, Reflector, listener)->watch.turn == turn)
            return true;
    return false;
}

/* A server sends bookmarks only once its version is past the watch's first. Until then only the end of a watch shows
 * that it was alive, so it is short. A cluster's short watches end together, which costs little more than one alone.
 * Its long ones end in turn, so that the Date of a reply keeps telling the server's time. Clusters differ by name. */
static Usec plan_watch(Reflector *reflector) {
    const char *name = or_else(reflector->client->name, "");
    Usec now = (clock_boot() / SECOND + (uint32_t)hash_bytes(name, strlen(name))) * SECOND;
    /* If this one is silent too, that must show as soon as it would have with short watches alone. */
    if (reflector->watch.follows_silence)
        return WATCH_AFTER_SILENCE;
    if (!MOVE(reflector->watch.advanced))
        return LONGEST_WATCH - now % (LONGEST_WATCH - SHORTEST_WATCH);

    int64_t first = (now + WATCH_SLACK) / LONGEST_WATCH + 1, turn = first;
    while (turn < first + MOST_TURNS - 1 && turn_is_taken(reflector->client, turn))
        turn++;
    reflector->watch.turn = turn;
    return turn * LONGEST_WATCH - now;
}

static void prepare_watch(Reflector *reflector, Buffer *path, KubeRequest *request) {
    Usec time = plan_watch(reflector);
    buffer_printf(path, "?watch=1&allowWatchBookmarks=true&timeoutSeconds=%d", (int)(time / SECOND));
    query_add(path, "resourceVersion", reflector->version);
    reflector->stream.shape = STREAM_WATCH;
    request->timeout = reflector->watch.timeout = time + WATCH_SLACK;
    request->watch = true;
}

static void on_freshness_timer(void *userdata) {
    Reflector *reflector = userdata;
    if (!reflector->accepted) {
        set_state(reflector, 0, "the server is slow to renew the watch");
        text_set(&reflector->backlog_version, reflector->version);
        if (reflector->step == STEP_PROBE)
            reflector->state.fresh_at = reflector->received_at;
    } else if (reflector->step != STEP_WATCH || (version_is_older(reflector->version, reflector->backlog_version) &&
                                                 clock_boot() - reflector->received_at < CATCH_UP_QUIET))
        timer_start(&reflector->watch.freshness, CATCH_UP_QUIET);
    else {
        free(MOVE(reflector->backlog_version));
        set_state(reflector, 0, NULL);
    }
}

static void begin_watch(Reflector *reflector) {
    reflector->watch.ends_at = reflector->accepted_at + reflector->watch.timeout;
    if (reflector->watch.turn)
        timer_start(&reflector->watch.silence, LONGEST_SILENCE);
    if (reflector->backlog_version)
        timer_start(&reflector->watch.freshness, CATCH_UP);
    else
        set_state(reflector, 0, NULL);
}

static void advance_watch(Reflector *reflector) {
    const Stream *stream = &reflector->stream;
    if (stream->version && !streq(stream->version, reflector->version)) {
        text_set(&reflector->version, stream->version);
        reflector->watch.advanced = true;
    }
    /* A resumed watch would only bring the same unreadable event again. */
    if (stream->error && !stream->status.found)
        free(MOVE(reflector->version));
}

/* The view stays fresh for as long as that should take. */
static void renew_watch(Reflector *reflector) {
    reflector->watch.ends_at = clock_boot() + RENEWAL_GRACE;
    timer_start(&reflector->watch.freshness, RENEWAL_GRACE);
    timer_start(&reflector->next_step, 0);
}

static void end_watch(Reflector *reflector) {
    reflector->watch.follows_silence = false;
    /* The server also ends a watch that has fallen behind, and when it shuts down. */
    Usec least = MIN(SHORTEST_WATCH, reflector->watch.timeout - WATCH_SLACK) - WATCH_SLACK;
    if (reflector_state(reflector).fresh && clock_boot() - reflector->accepted_at >= least)
        renew_watch(reflector);
    else
        retry_later(reflector, 0, "the watch was closed early", 0);
}

/* A proxy may allow no request that long. That is no gap, but the server may be another one now. */
static bool long_watch_was_cut(const Reflector *reflector) {
    Usec age = clock_boot() - reflector->accepted_at;
    return reflector->watch.turn && reflector->accepted && !reflector->stream.error &&
           reflector_state(reflector).fresh && age >= SHORTEST_WATCH - WATCH_SLACK &&
           age < reflector->watch.timeout - 2 * WATCH_SLACK;
}

static bool is_silent(const Reflector *reflector) {
    return reflector->watch.turn && reflector->accepted &&
           clock_boot() > reflector->received_at + LONGEST_SILENCE + RENEWAL_GRACE;
}

/* The watch has held changes back, so the view was not current, and is not until they have all come. */
static void catch_up(Reflector *reflector) {
    set_state(reflector, 0, "the watch is catching up after a silence");
    log_about(LOG_DEBUG, reflector->client->name, "%s: %s", reflector->path, reflector->error);
    if (!reflector->backlog_version)
        reflector->backlog_version = xstrdup(reflector->version);
    timer_start(&reflector->watch.freshness, CATCH_UP);
}

static int on_object(void *userdata, const RawObject *object, bool removed) {
    Reflector *reflector = userdata;
    const ReflectorOptions *options = &reflector->options;
    if (reflector->step == STEP_WATCH && reflector->watch.follows_silence && reflector->backlog_version &&
        reflector->state.fresh)
        catch_up(reflector);
    if (reflector->step != STEP_PROBE)
        return removed ? options->remove(options->userdata, object) : options->put(options->userdata, object);
    reflector->probe.empty = false;
    reflector->probe.known |= !options->holds || options->holds(options->userdata, raw_object_uid(object));
    return 0;
}

static int accept_reply(Reflector *reflector, const char *content_type) {
    size_t server = reflector->call->server;
    bool continues = reflector->step == STEP_WATCH || reflector->list.next_page;
    bool late = server != reflector->client->answering && !reflector->options.once;
    if (late || (continues && server != reflector->server))
        return fail(&reflector->stream.error, -ESTALE, SWITCHING);

    reflector->server = server;
    reflector->accepted = true;
    reflector->accepted_at = clock_boot();
    reflector->stream.protobuf = !reflector->options.json && startswith(content_type, PROTOBUF);
    if (!reflector->stream.protobuf && !startswith(content_type, JSON))
        return fail(&reflector->stream.error, -EBADMSG, "bad reply: asked for %s, and got %.64s", reflector->resource,
                    or_else(content_type, "something without a Content-Type"));

    if (reflector->step == STEP_LIST)
        begin_page(reflector);
    else if (reflector->step == STEP_WATCH)
        begin_watch(reflector);
    return 0;
}

static int on_bytes(void *userdata, const HttpReply *head, const char *bytes, size_t size) {
    Reflector *reflector = userdata;
    Stream *stream = &reflector->stream;
    if (reflector->switching)
        return -ECANCELED;
    /* After a freeze of this process, what has piled up may be read before any timer fires. */
    if (size > 0 && reflector->step == STEP_WATCH && reflector->state.fresh && is_silent(reflector))
        catch_up(reflector);
    reflector->received_at = clock_boot();
    int r = size == 0 ? accept_reply(reflector, head->content_type) : stream_feed(stream, bytes, size);
    if (size > 0 && reflector->step == STEP_WATCH)
        advance_watch(reflector);
    /* The call ends only in a later turn of the loop. */
    if (r < 0 && reflector->step == STEP_WATCH)
        set_state(reflector, stream->status.code, stream->error);
    return r;
}

static void on_failure(Reflector *reflector, const KubeReply *reply) {
    const Stream *stream = &reflector->stream;
    CLEANUP(kube_status_done) KubeStatus refusal = kube_status_from_body(reply->body, reply->size);
    const KubeStatus *status = stream->error ? &stream->status : &refusal;
    int code = stream->error ? status->code : reply->status;
    if (code == 410 || status->too_large || (code == 404 && status->found))
        free(MOVE(reflector->version));
    if (reply->timed_out && reflector->step == STEP_LIST)
        reflector->list.idle_timeout = MIN(2 * reflector->list.idle_timeout, LAST_IDLE_TIMEOUT);

    bool fell_silent = reflector->state.fresh && reply->timed_out;
    retry_later(reflector, code, stream->error ? stream->error : reply->error,
                MAX(reply->retry_after, status->retry_after));
    if (fell_silent)
        reflector->state.fresh_at = reflector->received_at;
}

static void drop_call(Reflector *reflector) {
    kube_cancel(MOVE(reflector->call));
    stream_done(&reflector->stream);
    timer_done(&reflector->watch.silence);
    reflector->watch.turn = 0;
    reflector->accepted = false;
}

static void on_done(void *userdata, const KubeReply *reply) {
    Reflector *reflector = userdata;
    reflector->call = NULL;
    if (reflector->switching)
        return;
    if (reflector->step == STEP_WATCH && reflector->accepted && clock_boot() - reflector->accepted_at > LAST_BACKOFF)
        reflector->backoff = FIRST_BACKOFF;

    if (reflector->options.single && reply->gone)
        list_nothing(reflector);
    else if (!reply->timed_out && long_watch_was_cut(reflector)) {
        reflector->step = STEP_PROBE;
        renew_watch(reflector);
    } else if (reply->error || stream_finish(&reflector->stream) < 0)
        on_failure(reflector, reply);
    else if (reflector->step == STEP_LIST)
        end_page(reflector);
    else if (reflector->step == STEP_PROBE)
        end_probe(reflector);
    else
        end_watch(reflector);
    drop_call(reflector);
}

static void on_silence_timer(void *userdata) {
    Reflector *reflector = userdata;
    Usec left = reflector->received_at + LONGEST_SILENCE - clock_boot();
    if (left > 0 || reflector->switching) {
        timer_start(&reflector->watch.silence, reflector->switching ? NEVER : left);
        return;
    }
    bool fresh = reflector_state(reflector).fresh;
    drop_call(reflector);
    rewind_step(reflector);
    if (fresh) {
        reflector->watch.follows_silence = true;
        renew_watch(reflector);
        return;
    }
    retry_later(reflector, 0, "the watch fell silent", 0);
    reflector->state.fresh_at = MIN(reflector->state.fresh_at, reflector->received_at);
}

static void start_step(void *userdata) {
    Reflector *reflector = userdata;
    if (reflector->switching) {
        drop_call(reflector);
        rewind_step(reflector);
    }
    reflector->switching = false;

    reflector->stream =
        (Stream){ .shape = STREAM_LIST, .resource = reflector->resource, .object = on_object, .userdata = reflector };
    KubeRequest request = { .accept = reflector->options.json ? JSON : PROTOBUF ", " JSON,
                            .timeout = PAGE_TIMEOUT,
                            .idle_timeout = FIRST_IDLE_TIMEOUT,
                            .stream = on_bytes,
                            .done = on_done,
                            .userdata = reflector };
    CLEANUP_BUFFER Buffer path = { 0 };
    buffer_add_text(&path, reflector->path);
    if (reflector->step == STEP_LIST)
        prepare_page(reflector, &path, &request);
    else if (reflector->step == STEP_PROBE)
        prepare_probe(reflector, &path);
    else
        prepare_watch(reflector, &path, &request);
    query_add(&path, "labelSelector", reflector->labels);
    query_add(&path, "fieldSelector", reflector->fields);
    request.path = path.data;
    reflector->call = kube_request(reflector->client, &request);
}

/* What it has read so far came from a server that has failed, and perhaps from another cluster. */
static void switch_server(Reflector *reflector) {
    if ((!reflector->accepted && !reflector->state.fresh) || reflector->server == reflector->client->server)
        return;
    reflector->switching = true;
    set_state(reflector, 0, SWITCHING);
    timer_start(&reflector->next_step, 0);
}

static void on_client_changed(KubeListener *listener, KubeChange change) {
    Reflector *reflector = CONTAINER_OF(listener, Reflector, listener);
    if (change == KUBE_SWITCHED) {
        if (!reflector->options.once)
            switch_server(reflector);
    } else if (change == KUBE_MOVED && !reflector->options.once) {
        drop_call(reflector);
        forget_list(reflector);
        reflector->backoff = FIRST_BACKOFF;
        set_state(reflector, 0, MOVED);
        timer_start(&reflector->next_step, 0);
    } else if (change == KUBE_MOVED && reflector->state.fresh)
        set_state(reflector, 0, MOVED);
    else if (reflector->options.single && !reflector->options.once && !reflector->call)
        timer_start(&reflector->next_step, 0);
}

/* The last segment of a collection's path, or the last but one of an object's. */
static char *resource_of(const char *path, bool single) {
    CLEANUP_STRV char **segments = strv_split(path, "/");
    size_t count = strv_length(segments), back = single ? 2 : 1;
    return xstrdup(count >= back ? segments[count - back] : "");
}

Reflector *reflector_new(KubeClient *client, const ReflectorOptions *options) {
    Reflector *reflector = NEW(Reflector);
    *reflector = (Reflector){ .listener = { .changed = on_client_changed },
                              .client = client,
                              .options = *options,
                              .path = xstrdup(options->path),
                              .labels = xstrdup(options->labels),
                              .fields = xstrdup(options->fields),
                              .resource = resource_of(options->path, options->single),
                              .step = STEP_LIST,
                              .backoff = FIRST_BACKOFF,
                              .list = { .may_use_cache = options->numerous, .idle_timeout = FIRST_IDLE_TIMEOUT },
                              .watch = { .ends_at = NEVER,
                                         .freshness = { .fire = on_freshness_timer, .userdata = reflector },
                                         .silence = { .fire = on_silence_timer, .userdata = reflector } },
                              .next_step = { .fire = start_step, .userdata = reflector },
                              .notification = { .fire = notify_owner, .userdata = reflector } };
    LIST_INSERT_HEAD(&client->listeners, &reflector->listener, siblings);
    timer_start(&reflector->next_step, 0);
    return reflector;
}

void reflector_free(Reflector *reflector) {
    if (!reflector)
        return;
    LIST_REMOVE(&reflector->listener, siblings);
    drop_call(reflector);
    forget_list(reflector);
    timer_done(&reflector->next_step);
    timer_done(&reflector->watch.freshness);
    timer_done(&reflector->notification);
    free(reflector->path);
    free(reflector->labels);
    free(reflector->fields);
    free(reflector->resource);
    free(reflector->error);
    free(reflector);
}

ReflectorState reflector_state(const Reflector *reflector) {
    ReflectorState state = reflector->state;
    Usec now = clock_boot();
    /* After a suspend or a freeze, the timer that ends the watch may not have had its turn yet. */
    if (state.fresh && (now > reflector->watch.ends_at || is_silent(reflector))) {
        state.fresh = false;
        state.fresh_at = reflector->received_at;
        state.error = "the watch is overdue";
    } else if (state.fresh)
        state.fresh_at = now;
    return state;
}
