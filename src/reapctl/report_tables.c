/* A summary as tables, which the text and the page share. */
#include <inttypes.h>

#include "reapctl/report.h"

const char *report_scope(json_object *summary) {
    const char *cluster = or_else(json_get_string(summary, "cluster"), "all clusters");
    const char *namespace = json_get_string(summary, "namespace");
    return namespace ? textf("namespace %s in %s", namespace, cluster) : cluster;
}

static const char *time_text(json_object *entry, const char *key) {
    return textf("%s", format_local(json_get_time(entry, key)).text);
}

static const char *length_text(json_object *entry, const char *unknown) {
    int64_t seconds = json_get_integer(entry, "seconds", -1);
    return seconds < 0 ? unknown : textf("%s", format_duration(seconds * SECOND).text);
}

static void add_open(Table *table, json_object *entry) {
    TABLE_ROW(table, time_text(entry, "since"), member_text(entry, "cluster"), member_text(entry, "object"),
              member_text(entry, "state"), member_text(entry, "id"), member_text(entry, "message"));
}

static void add_finding(Table *table, json_object *entry) {
    TABLE_ROW(table, member_text(entry, "cluster"), member_text(entry, "object"), member_text(entry, "message"));
}

static void add_dry_run(Table *table, json_object *entry) {
    TABLE_ROW(table, member_text(entry, "cluster"), member_text(entry, "policy"), member_text(entry, "action"),
              member_text(entry, "count"), member_text(entry, "healed"), member_text(entry, "fixed"));
}

static void add_outage(Table *table, json_object *entry) {
    const char *by = json_get_string(entry, "ended_by");
    int64_t retries = json_get_integer(entry, "retries", 0);
    /* Nobody is named if, for example, it was deleted. */
    const char *end = by ? textf("%s by %s", json_get_bool(entry, "back") ? "brought back" : "left stopped", by)
                         : or_else(json_get_string(entry, "end_message"), "not back");
    TABLE_ROW(table, time_text(entry, "began"), member_text(entry, "object"), member_text(entry, "type"),
              length_text(entry, NULL),
              retries ? textf("%s, after %" PRId64 " %s", end, retries, retries == 1 ? "retry" : "retries") : end,
              member_text(entry, "message"));
}

static void add_withheld(Table *table, json_object *entry) {
    TABLE_ROW(table, time_text(entry, "began"), member_text(entry, "object"), member_text(entry, "action"),
              length_text(entry, NULL), member_text(entry, "guard"));
}

static void send_list(json_object *parent, const char *key, const char *heading, const char *columns,
                      void (*add)(Table *table, json_object *entry), TableSink sink) {
    json_object *list = json_get_array(parent, key), *entry = NULL;
    int64_t omitted = json_get_integer(json_get_object(parent, "omitted"), key, 0);
    if (json_length(list) == 0)
        return;
    Table table = { omitted ? textf("%s (%" PRId64 " more are left out)", heading, omitted) : heading, .indent = 2 };
    CLEANUP_STRV char **names = strv_split(columns, ",");
    table_add(&table, (const char *const *)names, strv_length(names));
    JSON_FOREACH(entry, list)
        add(&table, entry);
    sink(&table);
}

void report_overview(json_object *summary, TableSink sink) {
    send_list(summary, "open", "Still open, oldest first", "SINCE,CLUSTER,OBJECT,STATE,ID,WHY", add_open, sink);
    send_list(summary, "findings", "Findings", "CLUSTER,OBJECT,FINDING", add_finding, sink);
    send_list(summary, "dry_run", "What the rules in dry run would have done",
              "CLUSTER,RULE,ACTION,TIMES,HEALED BY ITSELF,FIXED BY A CHANGE", add_dry_run, sink);
}

void report_cluster(json_object *cluster, TableSink sink) {
    send_list(cluster, "outages", "Taken away, newest first", "BEGAN,OBJECT,WHAT,TOOK,END,WHY", add_outage, sink);
    send_list(cluster, "withheld", "Withheld, newest first", "BEGAN,OBJECT,ACTION,FOR,GUARD", add_withheld, sink);
}
