/* reapctl report */
#include "reapctl/report.h"

#include "summary/summary.h"

#define USUAL_PERIOD (7 * DAY)
#define CLUSTERS_IN_FULL 3

static void print_table(Table *table) {
    table->heading = textf("%s:", table->heading);
    table_print(table);
}

static void print_summary(json_object *summary) {
    json_object *clusters = json_get_array(summary, "clusters"), *cluster = NULL;
    print_text(0, "What reapd did in %s since %s: %s.", report_scope(summary),
               format_local_full(json_get_time(summary, "since")).text,
               (const char *)until_exit(summary_sentence(json_get_object(summary, "totals"))));
    report_overview(summary, print_table);

    bool in_full = json_length(clusters) <= CLUSTERS_IN_FULL;
    Table table = { "Clusters (for more about one, add --cluster NAME):", .indent = 2, .whole = true };
    JSON_FOREACH(cluster, clusters) {
        const char *totals = until_exit(summary_sentence(json_get_object(cluster, "totals")));
        if (!in_full) {
            TABLE_ROW(&table, member_text(cluster, "name"), totals);
            continue;
        }
        if (json_length(clusters) > 1)
            print_heading("%s: %s.", member_text(cluster, "name"), totals);
        report_cluster(cluster, print_table);
    }
    table_print(&table);
}

static int run(const Invocation *invocation) {
    RecordFilter filter = parse_filter(invocation);
    if (flag_given(invocation, "html") && invocation->json)
        usage_error(invocation, "give either --html or --json, not both");

    Usec now = clock_wall();
    const SummaryScope scope = { filter.since ? filter.since : now - USUAL_PERIOD, now, filter.cluster,
                                 filter.namespace };
    if (scope.since >= now)
        usage_error(invocation, "--since must lie in the past");
    CLEANUP(store_closep) Store *store = open_history(invocation);
    CLEANUP_JSON json_object *summary = NULL;
    CLEANUP(record_freep) Record *any = NULL;
    if (summary_make(store, &scope, &summary) < 0)
        die(EXIT_FAILURE, "%s", store_read_error(store));
    /* A misspelt cluster must not pass for one where nothing happened. */
    if (scope.cluster && store_find_record(store, &(RecordFilter){ .cluster = scope.cluster }, &any) < 0)
        print_note("The history has no record at all of a cluster named \"%s\".", scope.cluster);
    print_answer(invocation, summary, flag_given(invocation, "html") ? print_report_page : print_summary);
    return 0;
}

const Command command_report = {
    .name = "report",
    .summary = "Sum up what reapd did in the last week",
    .details = "Lists what was stopped, brought back, repaired and withheld, what is still open, what only the history "
               "shows, and what the rules in dry run would have done. --cluster and -n narrow it.",
    .flags = FLAGS({ "since", "TIME", "From this time, not from 7 days ago: 30d, yesterday, 2026-12-01" },
                   { "html", NULL, "Print one page that can be mailed" }),
    .run = run,
};
