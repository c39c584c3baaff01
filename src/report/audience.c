#include "report/audience.h"

#include "base/text.h"
#include "store/notes.h"

#define TOPIC "namespace"

bool notify_needs_labels(const Config *config) {
    ARRAY_FOREACH(notify, config->notifies, config->n_notifies)
        if (notify->namespace_selector)
            return true;
    return false;
}

void notify_remember_namespace(Store *store, const char *cluster, const char *name, Labels labels) {
    json_object *note = json_new_object();
    const char *key, *value;
    for (const char *cursor = labels; labels_next(&cursor, &key, &value);)
        json_set_string(note, key, value);
    store_remember(store, cluster, TOPIC, name, note);
}

void notify_forget_namespace(Store *store, const char *cluster, const char *name) {
    store_remember(store, cluster, TOPIC, name, NULL);
}

/* A namespace whose labels are unknown matches nothing. */
static bool namespace_matches(Store *store, const Selector *selector, const char *cluster, const char *name) {
    CLEANUP_JSON json_object *note = NULL;
    CLEANUP_BUFFER Buffer text = { 0 };
    if (store_get_note(store, cluster, TOPIC, name, &note) < 0 || !json_object_is_type(note, json_type_object))
        return false;
    json_object_object_foreach(note, key, value) {
        const char *word = or_else(json_object_get_string(value), "");
        buffer_add(&text, key, strlen(key) + 1);
        buffer_add(&text, word, strlen(word) + 1);
    }
    Labels labels = text.size ? atom_get_bytes(text.data, text.size) : NULL;
    bool matches = selector_matches(selector, labels);
    atom_unref(labels);
    return matches;
}

bool notify_wants_place(Store *store, const Config *config, const NotifyConfig *notify, const char *cluster,
                        const char *namespace) {
    if ((!isempty(cluster) && !config_names_cluster(notify->clusters, cluster)) ||
        (notify->namespaces && !strv_contains(notify->namespaces, or_else(namespace, ""))))
        return false;
    if (!notify->namespace_selector || isempty(namespace))
        return !notify->namespace_selector;
    ARRAY_FOREACH(each, config->clusters, config->n_clusters)
        if ((isempty(cluster) ? config_names_cluster(notify->clusters, each->name) : streq(cluster, each->name)) &&
            namespace_matches(store, notify->namespace_selector, each->name, namespace))
            return true;
    return false;
}

bool notify_wants_record(Store *store, const Config *config, const NotifyConfig *notify, const Record *record) {
    /* A program can group records by itself. */
    if (record->detail.in_incident && notify->type == NOTIFY_SLACK)
        return false;
    /* Whoever hears of restores must hear that reapd cannot bring a workload back. */
    bool refused = action_does(record->action, REPEATS) && record->result == RESULT_FAILED;
    Mask action = BIT(record->action) | (refused ? BIT(ACTION_RESTORE) : 0);
    return (notify->actions & action) && (notify->results & BIT(record->result)) && !record->detail.elsewhere &&
           notify_wants_place(store, config, notify, record->cluster, record->namespace);
}
