/* What is still held, off or waiting for a person, however long ago that began. */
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

static bool is_newest(const Walk *walk, const Record *record) {
    if (!summary_admits(walk->summary, record))
        return false;
    CLEANUP_FREE char *object = object_spelling(record->kind, record->namespace, record->name);
    CLEANUP_FREE char *key = xasprintf("%s %s", record->cluster, object);
    bool first = !json_get_bool(walk->decided, key);
    json_set_bool(walk->decided, key, true);
    return first;
}

static int add_node(void *userdata, const Record *record) {
    const Walk *walk = userdata;
    if (!is_newest(walk, record))
        return 0;
    if (record->action == ACTION_QUARANTINE)
        add_entry(walk, record, "in quarantine");
    else if (action_does(record->action, CUTS_POWER | DECLARES_OFF) && record->action != ACTION_REBOOT)
        add_entry(walk, record, "off");
    else if (record->action == ACTION_DELETE_NODE && record->time >= walk->summary->scope->since)
        add_entry(walk, record, "removed");
    return 0;
}

static int has_any(UNUSED void *userdata, UNUSED const Record *record) {
    return 1;
}

/* A request stands until something is done to its object, or that recovers or is denied. */
static int add_request(void *userdata, const Record *record) {
    const Walk *walk = userdata;
    if (record->guard != GUARD_APPROVAL || !is_newest(walk, record))
        return 0;
    const RecordFilter later = {
        .cluster = record->cluster,
        .uid = record->uid,
        .after = record->id,
        .limit = 1,
        .actions = ALL_BITS & ~(BIT(ACTION_FAILING) | BIT(ACTION_PAUSE) | BIT(ACTION_RESUME)),
        .results = BIT(RESULT_DONE),
    };
    int r = store_each_record(walk->summary->store, &later, has_any, NULL);
    if (r == 0)
        add_entry(walk, record, "waits for approval");
    return MIN(r, 0);
}

static int compare_entries(const void *left, const void *right) {
    int64_t a = json_get_integer(*(json_object *const *)left, "id", 0),
            b = json_get_integer(*(json_object *const *)right, "id", 0);
    return (a > b) - (a < b);
}

int add_open(Summary *summary) {
    const SummaryScope *scope = summary->scope;
    CLEANUP_JSON json_object *nodes = json_new_object(), *requests = json_new_object(), *open = json_new_array();
    RecordFilter filter = { .cluster = scope->cluster, .namespace = scope->namespace, .held = true };
    int r = store_each_record(summary->store, &filter, add_hold, &(Walk){ summary, NULL, open });

    filter =
        (RecordFilter){ .cluster = scope->cluster,
                        .kind = KIND_NODE,
                        .results = BIT(RESULT_DONE),
                        .limit = RECORD_LIMIT,
                        .actions = actions_that(TAKES_NODE_AWAY | DECLARES_OFF | BRINGS_BACK) | BIT(ACTION_RECOVERED) };
    if (r >= 0 && !scope->namespace)
        r = store_each_record(summary->store, &filter, add_node, &(Walk){ summary, nodes, open });

    filter = (RecordFilter){ .cluster = scope->cluster,
                             .namespace = scope->namespace,
                             .since = scope->since,
                             .results = BIT(RESULT_WITHHELD),
                             .limit = RECORD_LIMIT };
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
