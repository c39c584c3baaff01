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

/* A record is saved before its write leaves, so it can end after newer ones. Only such records are read twice. */
typedef struct Watch {
    Listing listing;
    bool json;
    size_t left;         /* how many of the newest are printed at first; 0 is all */
    int64_t shown_after; /* at first, only higher IDs are printed */
    int64_t last;        /* the highest ID that a look has covered */
    json_object *open;   /* by the ID of each record that was open: the result that was printed for it, or null */
} Watch;

static bool is_news(const Record *record) {
    return !record_is_open(record) || record->detail.announced;
}

static int find_start(void *userdata, const Record *record) {
    Watch *watch = userdata;
    if (!is_news(record) || --watch->left > 0)
        return 0;
    watch->shown_after = record->id - 1;
    return 1;
}

static int note_last(void *userdata, const Record *record) {
    Watch *watch = userdata;
    watch->last = MAX(watch->last, record->id);
    return 0;
}

static int note_open(void *userdata, const Record *record) {
    Watch *watch = userdata;
    CLEANUP_FREE char *id = xasprintf("%" PRId64, record->id);
    bool passed_over = record->id <= watch->shown_after && is_news(record);
    if (record_is_open(record) && record->id <= watch->last)
        json_set_string(watch->open, id, passed_over ? result_name(record->result) : NULL);
    return 0;
}

static int print_news(void *userdata, const Record *record) {
    Watch *watch = userdata;
    CLEANUP_FREE char *id = xasprintf("%" PRId64, record->id);
    if (record->id > watch->last || !is_news(record) ||
        streq(json_get_string(watch->open, id), result_name(record->result)))
        return 0;
    if (json_object_object_get_ex(watch->open, id, NULL))
        json_set_string(watch->open, id, result_name(record->result));
    if (!watch->json)
        return add_row(&watch->listing, record);
    CLEANUP_JSON json_object *json = record_to_json(record);
    print_json_line(json);
    return 0;
}

static int is_open(UNUSED void *userdata, const Record *record) {
    return record_is_open(record);
}

/* An open record may match the filter only once it has ended. */
static int print_changes(Store *store, RecordFilter filter, Watch *watch) {
    json_object_object_foreach(watch->open, id, shown) {
        (void)shown;
        filter.id = strtoll(id, NULL, 10);
        int open = store_each_record(store, &(RecordFilter){ .id = filter.id }, is_open, NULL);
        if (open < 0 || store_each_record(store, &filter, print_news, watch) < 0)
            return -EIO;
        if (!open)
            json_object_object_del(watch->open, id);
    }
    return 0;
}

static void take_look(const Invocation *invocation, RecordFilter filter, Watch *watch) {
    CLEANUP(store_closep) Store *store = open_history(invocation);
    const RecordFilter unknown = { .results = BIT(RESULT_UNKNOWN), .after = watch->last, .oldest_first = true };
    bool failed = print_changes(store, filter, watch) < 0 ||
                  (watch->left && store_each_record(store, &filter, find_start, watch) < 0) ||
                  store_each_record(store, &(RecordFilter){ .limit = 1 }, note_last, watch) < 0 ||
                  store_each_record(store, &unknown, note_open, watch) < 0;
    filter.oldest_first = true;
    filter.after = MAX(unknown.after, watch->shown_after);
    if (failed || store_each_record(store, &filter, print_news, watch) < 0)
        die(EXIT_FAILURE, "%s", store_read_error(store));
    watch->left = 0;
}

/* Oldest first, until it is interrupted or nobody reads on. */
static int watch_history(const Invocation *invocation, RecordFilter filter) {
    size_t widths[WIDE_COLUMNS] = { 0 };
    size_t first = filter.limit ? (size_t)filter.limit : flag_given(invocation, "limit") ? 0 : USUAL_ROWS;
    CLEANUP_JSON json_object *open = json_new_object();
    Watch watch = {
        { .table.widths = widths, .most = SIZE_MAX, .wide = invocation->wide }, invocation->json, first, .open = open
    };
    for (filter.limit = 0; fflush(stdout) == 0 && !ferror(stdout); usleep(WATCH_POLL)) {
        take_look(invocation, filter, &watch);
        table_print(&watch.listing.table);
        (void)fflush(stdout);
    }
    return 0;
}

static int run(const Invocation *invocation) {
    RecordFilter filter = parse_filter(invocation);
    if (flag_given(invocation, "watch"))
        return watch_history(invocation, filter);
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
