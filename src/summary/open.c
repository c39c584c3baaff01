/* What is still held, off or waiting for a person, however long ago that began. */
#include <errno.h>

#include "store/notes.h"
#include "summary/private.h"

/* Of nodes and of requests for approval. Whatever is open has a recent record. */
#define RECORD_LIMIT 10000

typedef struct Walk {
    Summary *summary;
    json_object *decided; /* has each object whose newest record has been seen */
    json_object *open;
} Walk;

static void add_entry(const Walk *walk, const Record *record, const char *state) {
    json_object *entry = json_append(walk->open, entry_about(record));
    json_set_string(entry, "state", state);
    json_set_time(entry, "since", record->time);
    json_set_string(entry, "message", or_else(record->detail.finding, record->message));
}

static int add_hold(void *userdata, const Record *record) {
    const Walk *walk = userdata;
    if (summary_admits(walk->summary, record))
        add_entry(walk, record, "held");
    return 0;
}

/* It was stopped by another host or program, so only the daemon's note on the workload tells of it. */
static void add_adopted(void *userdata, const char *cluster, json_object *note) {
    const SummaryScope *scope = ((const Walk *)userdata)->summary->scope;
    const Record hold = {
        .time = json_get_time(note, "marks_at"),
        .cluster = (char *)cluster,
        .kind = kind_parse(or_else(json_get_string(note, "kind"), "")),
        .namespace = (char *)json_get_string(note, "namespace"),
        .name = (char *)json_get_string(note, "adopted"),
        .message = (char *)json_get_string(note, "marks_reason"),
    };
    if (streq(or_else(scope->cluster, cluster), cluster) &&
        streq(or_else(scope->namespace, hold.namespace), hold.namespace))
        add_hold(userdata, &hold);
}

static bool is_newest(const Walk *walk, const Record *record) {
    if (!summary_admits(walk->summary, record))
        return false;
    CLEANUP_FREE char *object = object_spelling(record->kind, record->namespace, record->name);
    CLEANUP_FREE char *key = xasprintf("%s %s", record->cluster, object);
    bool first = !json_get_bool(walk->decided, key);
    json_set_bool(walk->decided, key, true);
    return first;
}

static int add_quarantined_node(void *userdata, const Record *record) {
    const Walk *walk = userdata;
    if (is_newest(walk, record) && record->action == ACTION_QUARANTINE)
        add_entry(walk, record, "in quarantine");
    return 0;
}

static int add_absent_node(void *userdata, const Record *record) {
    const Walk *walk = userdata;
    if ((record->result != RESULT_DONE && record->action != ACTION_FENCE) || !is_newest(walk, record))
        return 0;
    if (action_does(record->action, CUTS_POWER | DECLARES_OFF) && record->action != ACTION_REBOOT)
        add_entry(walk, record, record->result == RESULT_DONE ? "off" : "may be off");
    else if (record->action == ACTION_DELETE_NODE && record->time >= walk->summary->scope->since)
        add_entry(walk, record, "removed");
    return 0;
}

static int add_nodes(Summary *summary, json_object *open, Mask actions, Mask results,
                     int (*add)(void *userdata, const Record *record)) {
    CLEANUP_JSON json_object *decided = json_new_object();
    const RecordFilter filter = { .cluster = summary->scope->cluster,
                                  .kind = KIND_NODE,
                                  .actions = actions,
                                  .results = results,
                                  .limit = RECORD_LIMIT };
    return store_each_record(summary->store, &filter, add, &(Walk){ summary, decided, open });
}

static int has_any(UNUSED void *userdata, UNUSED const Record *record) {
    return 1;
}

/* A request stands until something is done to its object, or that recovers or is denied. */
static int add_request(void *userdata, const Record *record) {
    const Walk *walk = userdata;
    if (record->guard != GUARD_APPROVAL || !is_newest(walk, record))
        return 0;
    /* No record tells that a pod or workload is gone, but the daemon's note on its trouble goes with it. */
    CLEANUP_JSON json_object *episode = NULL;
    int r = store_get_note(walk->summary->store, record->cluster, "episode", record->uid, &episode);
    if (r < 0)
        return r == -ENOENT ? 0 : r;
    const RecordFilter later = {
        .cluster = record->cluster,
        .uid = record->uid,
        .after = record->id,
        .limit = 1,
        .actions = ALL_BITS & ~(BIT(ACTION_FAILING) | BIT(ACTION_CHANGED) | BIT(ACTION_PAUSE) | BIT(ACTION_RESUME)),
        .results = BIT(RESULT_DONE),
    };
    r = store_each_record(walk->summary->store, &later, has_any, NULL);
    if (r == 0)
        add_entry(walk, record, "waits for approval");
    return MIN(r, 0);
}

static int compare_entries(const void *left, const void *right) {
    json_object *first = *(json_object *const *)left, *second = *(json_object *const *)right;
    int64_t a = json_get_time(first, "since"), b = json_get_time(second, "since");
    if (a == b) {
        a = json_get_integer(first, "id", 0);
        b = json_get_integer(second, "id", 0);
    }
    return (a > b) - (a < b);
}

int add_open(Summary *summary) {
    const SummaryScope *scope = summary->scope;
    CLEANUP_JSON json_object *requests = json_new_object(), *open = json_new_array();
    RecordFilter filter = { .cluster = scope->cluster, .namespace = scope->namespace, .held = true };
    int r = store_each_record(summary->store, &filter, add_hold, &(Walk){ summary, NULL, open });
    if (r >= 0)
        r = store_each_note_with(summary->store, "workload", "adopted", add_adopted, &(Walk){ summary, NULL, open });

    /* A node stays in quarantine when it turns healthy. */
    Mask quarantine = BIT(ACTION_QUARANTINE) | BIT(ACTION_RESTORE) | BIT(ACTION_UNCORDON) | BIT(ACTION_UNTAINT) |
                      BIT(ACTION_CORDON) | BIT(ACTION_DELETE_NODE);
    Mask absence = actions_that(TAKES_NODE_AWAY | DECLARES_OFF | BRINGS_BACK) | BIT(ACTION_RECOVERED);
    if (r >= 0 && !scope->namespace)
        r = add_nodes(summary, open, quarantine, BIT(RESULT_DONE), add_quarantined_node);
    if (r >= 0 && !scope->namespace)
        r = add_nodes(summary, open, absence, BIT(RESULT_DONE) | BIT(RESULT_UNKNOWN), add_absent_node);

    filter = (RecordFilter){
        .cluster = scope->cluster, .namespace = scope->namespace, .results = BIT(RESULT_WITHHELD), .limit = RECORD_LIMIT
    };
    if (r >= 0)
        r = store_each_record(summary->store, &filter, add_request, &(Walk){ summary, requests, open });

    json_object *entry = NULL;
    json_object_array_sort(open, compare_entries);
    JSON_FOREACH(entry, open) {
        count_total(summary, json_get_string(entry, "cluster"), "open");
        add_listed(summary->json, "open", json_object_get(entry));
    }
    return r;
}
