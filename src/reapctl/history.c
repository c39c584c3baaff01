/* reapctl history */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "reapctl/object.h"
#include "report/report.h"

#define USUAL_ROWS 100
#define WIDE_COLUMNS 10
#define ROWS_AT_ONCE 1000
#define WATCH_POLL (500 * MSEC)

typedef struct Listing {
    Table table;
    size_t count, most;
    bool wide;
} Listing;

static int print_as_json(void *userdata, const Record *record) {
    CLEANUP_JSON json_object *json = record_to_json(record);
    print_json_item(json, ((Listing *)userdata)->count++);
    return 0;
}

static int add_row(void *userdata, const Record *record) {
    Listing *listing = userdata;
    if (++listing->count > listing->most)
        return 1;
    CLEANUP_FREE char *id = xasprintf("%" PRId64, record->id), *object = record_object(record);
    CLEANUP_FREE char *why = !record_actor_to_name(record) || listing->wide
                                 ? xstrdup(record->message)
                                 : xasprintf("%s (%s)", or_else(record->message, "-"), record->actor);
    if (listing->count == 1 && listing->wide)
        TABLE_ROW(&listing->table, "ID", "TIME", "CLUSTER", "OBJECT", "ACTION", "RESULT", "POLICY", "GUARD", "ACTOR",
                  "WHY");
    else if (listing->count == 1)
        TABLE_ROW(&listing->table, "ID", "TIME", "CLUSTER", "OBJECT", "ACTION", "RESULT", "WHY");
    if (listing->wide)
        TABLE_ROW(&listing->table, id, format_local_full(record->time).text, record->cluster, object,
                  action_name(record->action), result_name(record->result), record->policy, guard_name(record->guard),
                  record->actor, why);
    else
        TABLE_ROW(&listing->table, id, format_local(record->time).text, record->cluster, object,
                  action_name(record->action), result_name(record->result), why);
    if (listing->count % ROWS_AT_ONCE == 0)
        table_print(&listing->table);
    return 0;
}

void print_records(const Invocation *invocation, Store *store, RecordFilter filter, size_t most) {
    size_t widths[WIDE_COLUMNS] = { 0 };
    Listing listing = { .table.widths = widths, .most = most, .wide = invocation->wide };
    int r = store_each_record(store, &filter, invocation->json ? print_as_json : add_row, &listing);
    const char *why = r < 0 ? store_read_error(store) : NULL;
    CLEANUP(record_freep) Record *any = NULL;
    if (invocation->json && (!why || listing.count > 0))
        (void)puts(listing.count == 0 ? "[]" : "\n]");
    else if (listing.count > 0)
        table_print(&listing.table);
    /* A misspelt cluster must not pass for one where nothing happened. */
    else if (!why && filter.cluster &&
             store_find_record(store, &(RecordFilter){ .cluster = filter.cluster }, &any) == -ENOENT)
        print_note("The history has no record at all of a cluster named \"%s\".", filter.cluster);
    else if (!why)
        print_note("No records.");
    if (why)
        die(EXIT_FAILURE, "%s", why);
    if (r > 0)
        print_note("These are the newest %zu. For all of them, add --limit 0", most);
}

/* One look at the history. A record is saved before its write leaves, so it can end after newer ones. */
typedef struct Look {
    Listing *listing;
    bool json;
    int64_t settled; /* no record up to this ID will change its result */
    json_object *seen_before, *seen;
    int64_t shown_after; /* only higher IDs are printed */
    size_t left;         /* how many of the newest are printed; 0 is all */
} Look;

static int note_settled(void *userdata, const Record *record) {
    Look *look = userdata;
    if (!look->settled || (record_is_open(record) && record->id <= look->settled))
        look->settled = record->id - record_is_open(record);
    return 0;
}

static bool is_news(const Record *record) {
    return !record_is_open(record) || record->detail.announced;
}

static int find_start(void *userdata, const Record *record) {
    Look *look = userdata;
    if (!is_news(record) || --look->left > 0)
        return 0;
    look->shown_after = record->id - 1;
    return 1;
}

static int print_news(void *userdata, const Record *record) {
    Look *look = userdata;
    if (!is_news(record))
        return 0;
    CLEANUP_FREE char *key = xasprintf("%" PRId64 " %s", record->id, result_name(record->result));
    if (record->id > look->settled)
        json_set_bool(look->seen, key, true);
    if (record->id <= look->shown_after || json_get_bool(look->seen_before, key))
        return 0;
    if (!look->json)
        return add_row(look->listing, record);
    CLEANUP_JSON json_object *json = record_to_json(record);
    print_json_line(json);
    return 0;
}

static void take_look(const Invocation *invocation, RecordFilter filter, Look *look) {
    CLEANUP(store_closep) Store *store = open_history(invocation);
    bool failed = store_each_record(store, &(RecordFilter){ .limit = 1 }, note_settled, look) < 0 ||
                  store_each_record(store, &(RecordFilter){ .results = BIT(RESULT_UNKNOWN) }, note_settled, look) < 0 ||
                  (look->left && store_each_record(store, &filter, find_start, look) < 0);
    filter.oldest_first = true;
    filter.after = MAX(filter.after, MIN(look->shown_after, look->settled));
    if (failed || store_each_record(store, &filter, print_news, look) < 0)
        die(EXIT_FAILURE, "%s", store_read_error(store));
}

/* Oldest first, until it is interrupted or nobody reads on. */
static int watch(const Invocation *invocation, RecordFilter filter) {
    size_t widths[WIDE_COLUMNS] = { 0 };
    Listing listing = { .table.widths = widths, .most = SIZE_MAX, .wide = invocation->wide };
    size_t first = filter.limit ? (size_t)filter.limit : flag_given(invocation, "limit") ? 0 : USUAL_ROWS;
    CLEANUP_JSON json_object *seen = NULL;
    for (filter.limit = 0; fflush(stdout) == 0 && !ferror(stdout); usleep(WATCH_POLL)) {
        Look look = { &listing, invocation->json, .seen_before = seen, .seen = json_new_object(),
                      .left = seen ? 0 : first };
        take_look(invocation, filter, &look);
        table_print(&listing.table);
        (void)fflush(stdout);
        json_replace(&seen, look.seen);
        filter.after = look.settled;
    }
    return 0;
}

static int run(const Invocation *invocation) {
    RecordFilter filter = parse_filter(invocation);
    if (flag_given(invocation, "watch"))
        return watch(invocation, filter);
    CLEANUP(store_closep) Store *store = open_history(invocation);
    print_records(invocation, store, filter, flag_given(invocation, "limit") || filter.held ? SIZE_MAX : USUAL_ROWS);
    return 0;
}

const Command command_history = {
    .name = "history",
    .arguments = "[OBJECT]",
    .summary = "List what reapd did or withheld, newest first",
    .details = OBJECT_HELP "\nThe table has the newest 100 records unless --limit or --held is given; --json has all.",
    .flags = FLAGS(FILTER_FLAGS, { "watch", NULL, "List oldest first, and go on with new records", 'w' }),
    .max_words = 2,
    .run = run,
};
