#include "call/target.h"

#include "base/text.h"

#define CHOICES_NAMED 10

Target target_from_json(json_object *json) {
    return pause_from_json(json).scope;
}

void json_set_target(json_object *json, const Target *target) {
    json_set_string(json, "cluster", target->cluster);
    json_set_string(json, "kind", kind_info(target->kind)->name);
    json_set_string(json, "namespace", target->namespace);
    json_set_string(json, "name", target->name);
}

json_object *target_to_json(const Target *target) {
    json_object *json = json_new_object();
    json_set_target(json, target);
    return json;
}

json_object *object_to_json(const Cluster *cluster, const Object *object) {
    return target_to_json(&(Target){ cluster->name, object->namespace, object->kind, object->name });
}

char *target_text(const Target *target) {
    char *text = object_spelling(target->kind, target->namespace, target->name);
    return text ? text : xstrdup("everything");
}

Target call_target(const Call *call) {
    Target target = target_from_json(call->request);
    if (!target.cluster && call->fleet->n_clusters == 1)
        target.cluster = call->fleet->clusters[0]->name;
    return target;
}

bool target_is_whole(const Target *target) {
    return target->cluster && target->name && target->kind != KIND_NONE &&
           (target->namespace || !kind_info(target->kind)->namespaced);
}

static void fail_ambiguous(Call *call, const char *object, json_object *matches) {
    call_fail(call, EXIT_FAILURE, "%s is ambiguous; add one of:", object);
    for (size_t i = 0; i < MIN(json_length(matches), CHOICES_NAMED); i++) {
        Target choice = target_from_json(json_object_array_get_idx(matches, i));
        call_hint(call, "  --cluster %s%s%s", choice.cluster, choice.namespace ? " -n " : "",
                  or_else(choice.namespace, ""));
    }
    if (json_length(matches) > CHOICES_NAMED)
        call_hint(call, "  and %zu more", json_length(matches) - CHOICES_NAMED);
}

json_object *call_single(Call *call, json_object *matches, const char *unread) {
    if (json_length(matches) == 1)
        return json_object_array_get_idx(matches, 0);

    Target target = call_target(call);
    CLEANUP_FREE char *object = target_text(&target);
    if (json_length(matches) > 1)
        fail_ambiguous(call, object, matches);
    else if (unread)
        call_fail(call, EXIT_FAILURE, "cannot look for %s: %s", object, unread);
    else
        call_fail(call, EXIT_FAILURE, "there is no %s in %s", object, or_else(target.cluster, "any cluster"));
    return NULL;
}

void collect_matches(Call *call, const Search *search, const Cluster *cluster, const View *view, Kind kind,
                     json_object *matches) {
    Target target = call_target(call);
    const Object *object = NULL;
    SET_FOREACH(object, view_all(view, kind)) {
        if ((target.name && !streq(object->name, target.name)) ||
            (target.namespace && object->namespace && !streq(object->namespace, target.namespace)))
            continue;
        json_object *found =
            search->describe ? search->describe(call, cluster, object) : object_to_json(cluster, object);
        if (found)
            json_append(matches, found);
    }
}

typedef struct RunningSearch {
    Call *call;
    Search search;
    json_object *matches;
    const char *unread;
    size_t open;
} RunningSearch;

typedef struct ClusterRead {
    RunningSearch *running;
    const char *cluster;
    Mask kinds;
} ClusterRead;

static void note_unread(RunningSearch *running, const char *cluster, const char *why) {
    if (why && !running->unread)
        running->unread = call_defer(running->call, free, xasprintf("%s: %s", cluster, why));
}

static int compare_matches(const void *a, const void *b) {
    return strverscmp(json_text(*(json_object *const *)a), json_text(*(json_object *const *)b));
}

static void close_read(RunningSearch *running) {
    if (--running->open > 0)
        return;
    json_object_array_sort(running->matches, compare_matches);
    running->search.done(running->call, running->matches, running->unread);
}

static void on_fetched(void *userdata, const View *fresh, const char *error) {
    ClusterRead *read = userdata;
    RunningSearch *running = read->running;
    const Cluster *cluster = fleet_find(running->call->fleet, read->cluster);

    note_unread(running, read->cluster, error);
    if (cluster && !error)
        KIND_FOREACH(kind, read->kinds)
            collect_matches(running->call, &running->search, cluster, fresh, kind, running->matches);
    close_read(running);
}

static void start_read(RunningSearch *running, const Cluster *cluster, Mask kinds) {
    Target target = call_target(running->call);
    CLEANUP_FREE char *by_name = target.name ? xasprintf("metadata.name=%s", target.name) : NULL;
    ClusterRead *read = CALL_NEW(running->call, ClusterRead);
    *read = (ClusterRead){ running, call_copy(running->call, cluster->name), kinds };
    Fetch *fetch = call_fetch(running->call, cluster->config, on_fetched, read);
    running->open++;

    KIND_FOREACH(kind, kinds) {
        if (target.namespace || !cluster->config->namespaces || !kind_info(kind)->namespaced)
            fetch_list(fetch, kind, target.namespace, NULL, by_name);
        else
            STRV_FOREACH(namespace, cluster->config->namespaces)
                fetch_list(fetch, kind, *namespace, NULL, by_name);
    }
}

static void search_cluster(RunningSearch *running, const Cluster *cluster) {
    Target target = call_target(running->call);
    char *const *watched = cluster->config->namespaces;
    bool unwatched = target.namespace && watched && !strv_contains(watched, target.namespace);
    Mask kinds = unwatched ? 0 : running->search.kinds & cluster_kinds(cluster);
    if (cluster_lacks_nodes(cluster))
        kinds &= ~BIT(KIND_NODE);

    /* Its account may have no right to what no rule needs, so only a cluster that was named is asked for that. */
    if (!kinds && target.cluster)
        start_read(running, cluster, running->search.kinds);
    else if (kinds && (!running->call->fleet->mode->automatic || (target.cluster && !cluster_settled(cluster))))
        start_read(running, cluster, kinds);
    else if (kinds) {
        note_unread(running, cluster->name, cluster_stale(cluster, kinds, target.namespace));
        KIND_FOREACH(kind, kinds)
            collect_matches(running->call, &running->search, cluster, cluster->view, kind, running->matches);
    }
}

void call_search(Call *call, Search search) {
    const char *named = call_target(call).cluster;
    if ((named || call->fleet->n_clusters == 0) && !call_cluster(call, named))
        return;

    RunningSearch *running = CALL_NEW(call, RunningSearch);
    *running = (RunningSearch){ call, search, call_keep(call, json_new_array()), .open = 1 };
    ARRAY_FOREACH(cluster, call->fleet->clusters, call->fleet->n_clusters)
        if (!named || streq(named, (*cluster)->name))
            search_cluster(running, *cluster);
    close_read(running);
}
