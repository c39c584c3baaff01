/* reapctl history */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "reapctl/object.h"
#include "report/report.h"

#define USUAL_ROWS 100

typedef struct Listing {
    Table table;
    size_t count, most;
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
    if (listing->count == 1)
        TABLE_ROW(&listing->table, "ID", "TIME", "CLUSTER", "OBJECT", "ACTION", "RESULT", "WHY");
    CLEANUP_FREE char *id = xasprintf("%" PRId64, record->id), *object = record_object(record);
    CLEANUP_FREE char *why = !record_actor_to_name(record)
                                 ? xstrdup(record->message)
                                 : xasprintf("%s (%s)", or_else(record->message, "-"), record->actor);
    TABLE_ROW(&listing->table, id, format_local(record->time).text, record->cluster, object,
              action_name(record->action), result_name(record->result), why);
    return 0;
}

void print_records(const Invocation *invocation, Store *store, RecordFilter filter, size_t most) {
    Listing listing = { .most = most };
    /* Without a limit SQLite would sort every match before it gives the first. */
    if (!invocation->json && most != SIZE_MAX)
        filter.limit = (int64_t)most + 1;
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

static int run(const Invocation *invocation) {
    RecordFilter filter = parse_filter(invocation);
    CLEANUP(store_closep) Store *store = open_history(invocation);
    print_records(invocation, store, filter, flag_given(invocation, "limit") || filter.held ? SIZE_MAX : USUAL_ROWS);
    return 0;
}

const Command command_history = {
    .name = "history",
    .arguments = "[OBJECT]",
    .summary = "List what reapd did or withheld, newest first",
    .details = OBJECT_HELP "\nThe table has the newest 100 records unless --limit or --held is given; --json has all.",
    .flags = FLAGS(FILTER_FLAGS),
    .max_words = 2,
    .run = run,
};
