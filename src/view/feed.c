/* Fills a view from reflectors. A fetch is a feed that reads once, into a view of its own. */
#include "view/feed.h"

#include "base/text.h"
#include "view/fetch.h"

/* One reflector, and the part of the view that it fills. */
typedef struct Informer {
    Feed *feed;
    Kind kind;
    const char *namespace; /* NULL is everywhere */
    Reflector *reflector;
    unsigned lists;
} Informer;

struct Feed {
    KubeClient *client;
    View *view;
    FeedOptions options;
    char **namespaces;
    bool overlaps; /* several reads may fill one part of the view, so none may sweep it */
    Informer **informers[KIND_COUNT];
    size_t n_informers[KIND_COUNT];
};

struct Fetch {
    Feed feed;
    FetchDone done;
    void *userdata;
};

static void on_list_begin(void *userdata) {
    Informer *informer = userdata;
    informer->lists++;
    if (!informer->feed->overlaps)
        view_mark(informer->feed->view, informer->kind, informer->namespace);
}

static int on_put(void *userdata, const RawObject *object) {
    Informer *informer = userdata;
    const FeedOptions *options = &informer->feed->options;

    int r = view_put(informer->feed->view, informer->kind, object);
    if (r >= 0 && options->tap)
        options->tap(options->userdata, informer->kind, object);
    return r;
}

static int on_remove(void *userdata, const RawObject *object) {
    Informer *informer = userdata;
    return view_remove(informer->feed->view, informer->kind, object);
}

static void on_list_end(void *userdata) {
    Informer *informer = userdata;
    view_sweep(informer->feed->view, informer->kind, informer->namespace);
}

static bool holds(void *userdata, Uid uid) {
    const Informer *informer = userdata;
    return view_get(informer->feed->view, informer->kind, uid) != NULL;
}

static void on_changed(void *userdata) {
    const FeedOptions *options = &((Informer *)userdata)->feed->options;
    if (options->changed)
        options->changed(options->userdata);
}

static void start_informer(Feed *feed, Kind kind, const char *namespace, const char *name, const char *labels,
                           const char *fields) {
    CLEANUP_FREE char *path = kube_path(kind, namespace, name);
    Informer *informer = *APPEND(feed->informers[kind], feed->n_informers[kind]) = NEW(Informer);
    const ReflectorOptions options = {
        .path = path,
        .labels = labels,
        .fields = fields,
        .single = name != NULL,
        .numerous = !feed->options.once,
        .once = feed->options.once,
        .list_begin = on_list_begin,
        .put = on_put,
        .remove = on_remove,
        .list_end = on_list_end,
        .holds = holds,
        .changed = on_changed,
        .userdata = informer,
    };

    *informer = (Informer){ feed, kind, feed->overlaps ? NULL : namespace };
    informer->reflector = reflector_new(feed->client, &options);
}

static void start_kind(Feed *feed, Kind kind) {
    const KindInfo *info = kind_info(kind);
    if (feed->namespaces && !info->only_in && (kind == KIND_NAMESPACE || info->namespaced))
        STRV_FOREACH(namespace, feed->namespaces)
            start_informer(feed, kind, *namespace, kind == KIND_NAMESPACE ? *namespace : NULL, NULL, NULL);
    else
        start_informer(feed, kind, info->only_in, NULL, NULL, NULL);
}

static void stop_kinds(Feed *feed, Mask kinds) {
    KIND_FOREACH(kind, kinds) {
        ARRAY_FOREACH(informer, feed->informers[kind], feed->n_informers[kind]) {
            reflector_free((*informer)->reflector);
            free(*informer);
        }
        free(MOVE(feed->informers[kind]));
        feed->n_informers[kind] = 0;
    }
}

Feed *feed_new(KubeClient *client, View *view, const FeedOptions *options) {
    Feed *feed = NEW(Feed);
    *feed = (Feed){ .client = client, .view = view, .options = *options };
    STRV_FOREACH(namespace, options->namespaces)
        strv_add_new(&feed->namespaces, *namespace);
    return feed;
}

void feed_free(Feed *feed) {
    if (!feed)
        return;
    stop_kinds(feed, ALL_BITS);
    strv_free(feed->namespaces);
    free(feed);
}

void feed_follow(Feed *feed, Mask kinds) {
    KIND_FOREACH(kind, kinds & ~feed_kinds(feed))
        start_kind(feed, kind);
    KIND_FOREACH(kind, feed_kinds(feed) & ~kinds) {
        stop_kinds(feed, BIT(kind));
        view_mark(feed->view, kind, NULL);
        view_sweep(feed->view, kind, NULL);
    }
}

Mask feed_kinds(const Feed *feed) {
    Mask kinds = 0;
    KIND_FOREACH(kind, ALL_BITS)
        kinds |= feed->informers[kind] ? BIT(kind) : 0;
    return kinds;
}

static ReflectorState worse(ReflectorState a, ReflectorState b) {
    ReflectorState state = a.error ? a : b;
    state.settled = a.settled && b.settled;
    state.fresh = a.fresh && b.fresh;
    state.fresh_at = MIN(a.fresh_at, b.fresh_at);
    return state;
}

ReflectorState feed_state(const Feed *feed, Kind kind, const char *namespace) {
    ReflectorState worst = { .settled = true, .error = "it is not being watched" };
    bool served = false;

    ARRAY_FOREACH(informer, feed->informers[kind], feed->n_informers[kind]) {
        if (namespace && (*informer)->namespace && !streq(namespace, (*informer)->namespace))
            continue;
        ReflectorState state = reflector_state((*informer)->reflector);
        worst = served ? worse(worst, state) : state;
        served = true;
    }
    return worst;
}

static void on_fetch_changed(void *userdata) {
    Fetch *fetch = userdata;
    CLEANUP_FREE char *error = NULL;
    bool settled = true;
    KIND_FOREACH(kind, ALL_BITS)
        ARRAY_FOREACH(informer, fetch->feed.informers[kind], fetch->feed.n_informers[kind]) {
            ReflectorState state = reflector_state((*informer)->reflector);
            settled &= state.settled;
            /* What an abandoned list has left in the view may be gone by now. */
            if (!error && state.settled && (!state.fresh || (*informer)->lists > 1))
                error = xstrdup(or_else(state.error, "the list was interrupted"));
        }
    if (!settled && !error)
        return;
    stop_kinds(&fetch->feed, ALL_BITS);
    fetch->done(fetch->userdata, fetch->feed.view, error);
}

Fetch *fetch_new(KubeClient *client, FetchDone done, void *userdata) {
    Fetch *fetch = NEW(Fetch);
    const FeedOptions options = { .once = true, .changed = on_fetch_changed, .userdata = fetch };
    *fetch = (Fetch){ { client, view_new(NULL, NULL), options, .overlaps = true }, done, userdata };
    return fetch;
}

void fetch_free(Fetch *fetch) {
    if (!fetch)
        return;
    stop_kinds(&fetch->feed, ALL_BITS);
    view_free(fetch->feed.view);
    free(fetch);
}

void fetch_get(Fetch *fetch, Kind kind, const char *namespace, const char *name) {
    start_informer(&fetch->feed, kind, namespace, name, NULL, NULL);
}

void fetch_list(Fetch *fetch, Kind kind, const char *namespace, const char *labels, const char *fields) {
    start_informer(&fetch->feed, kind, namespace, NULL, labels, fields);
}
