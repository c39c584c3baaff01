/* status --ignored: every object that keeps reapd away, or makes it wait. */
#include <inttypes.h>

#include "base/text.h"
#include "control/handlers.h"

/* VALUE is NULL if it cannot be read. */
static void add(json_object *list, const Cluster *cluster, const Object *object, const char *key, const char *value) {
    json_object *entry = json_append(list, object_to_json(cluster, object));
    json_set_string(entry, "key", key);
    json_set_string(entry, "value", value);
}

static void add_object(json_object *list, const Cluster *cluster, const Object *object) {
    Patience patience = object_patience(object);
    Usec until = usec_of(object->ignored_until);
    if (object->ignored)
        add(list, cluster, object, IGNORE_KEY, "true");
    if (until > cluster_now(cluster))
        add(list, cluster, object, IGNORE_UNTIL_KEY,
            object->ignored_until == UNREADABLE_TIME ? NULL : format_time(until).text);
    CLEANUP_FREE char *restarts = patience.restarts > 0 ? xasprintf("%" PRId64, patience.restarts) : NULL;
    if (patience.restarts)
        add(list, cluster, object, RESTART_THRESHOLD_KEY, restarts);
    if (patience.duration)
        add(list, cluster, object, DURATION_THRESHOLD_KEY,
            patience.duration < 0 ? NULL : format_duration(patience.duration).text);
}

static void add_cluster(json_object *answer, const Cluster *cluster, const char *namespace) {
    Mask kinds = cluster_kinds(cluster) & (OWNER_KINDS | BIT(KIND_POD) | BIT(KIND_NODE) | BIT(KIND_NAMESPACE));
    const char *stale = cluster_stale(cluster, cluster_needs(cluster, kinds), namespace);
    CLEANUP_FREE char *unread = stale ? xasprintf("the list may be incomplete for %s: %s", cluster->name, stale) : NULL;
    if (unread)
        json_append(json_get_array(answer, "unread"), json_new_string(unread));

    const Object *object;
    KIND_FOREACH(kind, kinds)
        SET_FOREACH(object, view_all(cluster->view, kind)) {
            bool inherited = kind_is(kind, INHERITS_ANNOTATIONS) && view_workload_of(cluster->view, object);
            if (!inherited &&
                (!namespace || streq(namespace, kind == KIND_NAMESPACE ? object->name : object->namespace)))
                add_object(json_get_array(answer, "ignored"), cluster, object);
        }
}

static int compare_entries(const void *a, const void *b) {
    return strcmp(json_text(*(json_object *const *)a), json_text(*(json_object *const *)b));
}

void handle_opt_outs(Call *call) {
    Target within = target_from_json(call->request);
    if (within.cluster && !call_cluster(call, within.cluster))
        return;
    json_object *answer = json_new_object(), *list = json_set(answer, "ignored", json_new_array());
    json_set(answer, "unread", json_new_array());
    ARRAY_FOREACH(cluster, call->fleet->clusters, call->fleet->n_clusters)
        if (!within.cluster || streq(within.cluster, (*cluster)->name))
            add_cluster(answer, *cluster, within.namespace);
    json_object_array_sort(list, compare_entries);
    call_answer(call, answer);
}
