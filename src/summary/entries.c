/* The parts that a summary is built from. */
#include "summary/private.h"

/* A failed zone has thousands, and nobody reads them all. */
#define LIST_LIMIT 200

bool summary_admits(const Summary *summary, const Record *record) {
    const SummaryScope *scope = summary->scope;
    return record->cluster && record->name &&
           (!scope->admits || scope->admits(scope->userdata, record->cluster, record->namespace));
}

Subject *subject_of(Summary *summary, const char *cluster, Kind kind, const char *namespace, const char *name) {
    CLEANUP_FREE char *object = object_spelling(kind, namespace, name);
    CLEANUP_FREE char *key = xasprintf("%s %s", cluster, object);
    Subject *subject = set_get(&summary->subjects, key);
    if (subject)
        return subject;
    subject = NEW(Subject);
    *subject = (Subject){ MOVE(key), xstrdup(cluster), xstrdup(namespace), xstrdup(name), MOVE(object), kind };
    set_put(&summary->subjects, subject);
    return subject;
}

void subject_free(void *item) {
    Subject *subject = item;
    free(subject->key);
    free(subject->cluster);
    free(subject->namespace);
    free(subject->name);
    free(subject->object);
    record_free(subject->end);
    record_free(subject->recovery);
    json_object_put(subject->outage);
    free(subject);
}

json_object *cluster_entry(const Summary *summary, const char *name) {
    json_object *entry = json_get_object(summary->clusters, name);
    if (entry)
        return entry;
    entry = json_set(summary->clusters, name, json_new_object());
    json_set_string(entry, "name", name);
    json_object *totals = json_set(entry, "totals", json_new_object());
    json_object_object_foreach(json_get_object(summary->json, "totals"), key, value) {
        (void)value;
        json_set_integer(totals, key, 0);
    }
    json_set(entry, "outages", json_new_array());
    json_set(entry, "withheld", json_new_array());
    json_set(entry, "omitted", json_new_object());
    return entry;
}

void count_up(json_object *counts, const char *key) {
    json_object *count = json_object_object_get(counts, key);
    if (count)
        json_object_int_inc(count, 1);
    else
        json_set_integer(counts, key, 1);
}

void count_total(const Summary *summary, const char *cluster, const char *key) {
    count_up(json_get_object(cluster_entry(summary, cluster), "totals"), key);
    count_up(json_get_object(summary->json, "totals"), key);
}

json_object *entry_about(const Record *record) {
    CLEANUP_FREE char *object = object_spelling(record->kind, record->namespace, record->name);
    json_object *entry = json_new_object();
    json_set_string(entry, "cluster", record->cluster);
    json_set_string(entry, "object", object);
    json_set_count(entry, "id", record->id ? record->id : -1);
    return entry;
}

json_object *add_listed(json_object *parent, const char *key, json_object *entry) {
    json_object *list = json_get_array(parent, key);
    if (json_length(list) < LIST_LIMIT)
        return json_append(list, entry);
    json_object_put(entry);
    count_up(json_get_object(parent, "omitted"), key);
    return NULL;
}
