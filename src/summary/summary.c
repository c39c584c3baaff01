#include <inttypes.h>

#include "summary/private.h"

/* The totals, and how a sentence words one or more of each. */
static const char *const totals[][3] = {
    { "stopped", "workload stopped", "workloads stopped" },
    { "brought_back", "brought back by reapd", "brought back by reapd" },
    { "brought_back_by_others", "brought back by others", "brought back by others" },
    { "retries", "retry", "retries" },
    { "force_deleted", "pod force-deleted", "pods force-deleted" },
    { "repaired", "node repaired", "nodes repaired" },
    { "out_of_service", "node taken out of service", "nodes taken out of service" },
    { "removed", "node removed", "nodes removed" },
    { "withheld", "action withheld", "actions withheld" },
    { "failed", "action failed", "actions failed" },
    { "dry_runs", "dry run", "dry runs" },
    { "open", "still open", "still open" },
};

char *summary_sentence(json_object *counts) {
    Buffer text = { 0 };
    for (size_t i = 0; i < ELEMENTSOF(totals); i++) {
        int64_t count = json_get_integer(counts, totals[i][0], 0);
        if (count)
            buffer_printf(&text, "%s%" PRId64 " %s", text.size ? ", " : "", count, totals[i][count == 1 ? 1 : 2]);
    }
    return text.size ? buffer_take(&text) : xstrdup("nothing to do");
}

static void note_withheld(const Summary *summary, const Subject *subject, const Record *record) {
    Usec ended = subject ? subject->next_event : 0;
    json_object *entry = entry_about(record);
    json_set_string(entry, "action", action_name(record->action));
    json_set_string(entry, "guard", guard_name(record->guard));
    json_set_time(entry, "began", record->time);
    json_set_time(entry, "ended", ended);
    json_set_count(entry, "seconds", ended ? MAX(ended - record->time, 0) / SECOND : -1);
    add_listed(cluster_entry(summary, record->cluster), "withheld", entry);
}

static json_object *dry_run_entry(const Summary *summary, const Record *record) {
    json_object *list = json_get_array(summary->json, "dry_run"), *entry = NULL;
    JSON_FOREACH(entry, list)
        if (streq(json_get_string(entry, "cluster"), record->cluster) &&
            streq(json_get_string(entry, "policy"), record->policy) &&
            streq(json_get_string(entry, "action"), action_name(record->action)))
            return entry;
    entry = json_append(list, json_new_object());
    json_set_string(entry, "cluster", record->cluster);
    json_set_string(entry, "policy", record->policy);
    json_set_string(entry, "action", action_name(record->action));
    json_set_integer(entry, "count", 0);
    /* Pods have no history of their own, so nothing tells what became of them. */
    json_set_count(entry, "healed", record->kind == KIND_POD ? -1 : 0);
    json_set_count(entry, "fixed", record->kind == KIND_POD ? -1 : 0);
    return entry;
}

static void note_dry_run(const Summary *summary, const Subject *subject, const Record *record) {
    json_object *entry = dry_run_entry(summary, record);
    count_up(entry, "count");
    if (subject && subject->next_recovery)
        count_up(entry, subject->changed_before_recovery ? "fixed" : "healed");
}

static void note_course(Subject *subject, const Record *record) {
    if (record->action == ACTION_RECOVERED || record->action == ACTION_FAILING) {
        subject->next_recovery = record->action == ACTION_RECOVERED ? record->time : 0;
        subject->changed_before_recovery = false;
        subject->next_event = 0; /* what comes after a new failure is not the end of an older one */
    }
    /* A node that someone had fenced or repaired did not heal by itself either. */
    bool changes = record->action == ACTION_CHANGED ||
                   (record->result == RESULT_DONE && action_does(record->action, TAKES_NODE_AWAY));
    subject->changed_before_recovery |= changes && subject->next_recovery;
    if (record->result == RESULT_DONE &&
        (record->action == ACTION_RECOVERED || action_does(record->action, TAKES_AWAY | BRINGS_BACK)))
        subject->next_event = record->time;
}

static int note_record(void *userdata, const Record *record) {
    static const char *const by_result[RESULT_COUNT] = {
        [RESULT_DRY_RUN] = "dry_runs",
        [RESULT_WITHHELD] = "withheld",
        [RESULT_FAILED] = "failed",
    };
    Summary *summary = userdata;
    if (!summary_admits(summary, record) || action_does(record->action, INSTRUCTS_REAPD))
        return 0;
    const char *total = by_result[record->result];
    if (record->result == RESULT_DONE && (record->action == ACTION_RETRY || record->action == ACTION_FORCE_DELETE))
        total = record->action == ACTION_RETRY ? "retries" : "force_deleted";
    if (total)
        count_total(summary, record->cluster, total);

    Subject *subject = record->kind == KIND_POD
                           ? NULL
                           : subject_of(summary, record->cluster, record->kind, record->namespace, record->name);
    if (record->result == RESULT_WITHHELD)
        note_withheld(summary, subject, record);
    else if (record->result == RESULT_DRY_RUN)
        note_dry_run(summary, subject, record);
    if (subject) {
        note_course(subject, record);
        note_outage(summary, subject, record);
        note_pattern(summary, subject, record);
    }
    return 0;
}

static int compare_clusters(const void *a, const void *b) {
    return strcmp(json_get_string(*(json_object *const *)a, "name"), json_get_string(*(json_object *const *)b, "name"));
}

int summary_make(Store *store, const SummaryScope *scope, json_object **ret) {
    CLEANUP_JSON json_object *json = json_new_object(), *by_name = json_new_object();
    Summary summary = { scope, store, json, by_name, { SET_BY_STRING } };
    json_set_time(json, "since", scope->since);
    json_set_time(json, "until", scope->until);
    json_set_string(json, "cluster", scope->cluster);
    json_set_string(json, "namespace", scope->namespace);
    json_object *counts = json_set(json, "totals", json_new_object());
    for (size_t i = 0; i < ELEMENTSOF(totals); i++)
        json_set_integer(counts, totals[i][0], 0);
    json_set(json, "open", json_new_array());
    json_set(json, "findings", json_new_array());
    json_set(json, "dry_run", json_new_array());
    json_set(json, "omitted", json_new_object());

    const RecordFilter filter = { .cluster = scope->cluster, .namespace = scope->namespace, .since = scope->since };
    int r = store_each_record(store, &filter, note_record, &summary);
    if (r >= 0)
        r = close_outages(&summary);
    if (r >= 0)
        r = add_open(&summary);
    add_findings(&summary);
    set_done(&summary.subjects, subject_free);
    if (r < 0)
        return r;

    json_object *clusters = json_set(json, "clusters", json_new_array());
    json_object_object_foreach(by_name, name, cluster) {
        (void)name;
        json_append(clusters, json_object_get(cluster));
    }
    json_object_array_sort(clusters, compare_clusters);
    *ret = MOVE(json);
    return 0;
}
