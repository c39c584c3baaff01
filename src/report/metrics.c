#include "report/metrics.h"

#include <math.h>

#include "base/set.h"
#include "base/text.h"

/* Namespaces may come and go for years. Past this many series of one metric, new namespaces share a label. */
#define SERIES_LIMIT 5000
#define OTHER_NAMESPACES "_other"

/* A name that ends in _total is a counter, and any other a gauge. The first eight are those of crashloop-operator
 * and terminating-pod-reaper. */
static const struct {
    const char *name, *help;
    const char *labels[METRIC_LABEL_LIMIT];
} definitions[METRIC_COUNT] = {
    [METRIC_SCALED_DOWN] = { "crashloop_scaled_down_total",
                             "Workloads scaled down or suspended, dry runs included.",
                             { "cluster", "policy", "namespace", "kind", "reason", "dry_run" } },
    [METRIC_WORKLOADS_HELD] = { "crashloop_workloads_scaled_down",
                                "Workloads that the policy holds scaled down or suspended.",
                                { "cluster", "policy" } },
    [METRIC_POLICY_ERRORS] = { "crashloop_policy_evaluation_errors_total",
                               "Scale-downs and suspensions that failed.",
                               { "cluster", "policy" } },
    [METRIC_POLICY_READY] = { "crashloop_policy_ready",
                              "1 if the policy has a current view and none of its actions is failing.",
                              { "cluster", "policy" } },
    [METRIC_PODS_DELETED] = { "terminating_pod_reaper_pods_force_deleted_total",
                              "Pods force-deleted.",
                              { "cluster", "namespace" } },
    [METRIC_POD_DELETE_ERRORS] = { "terminating_pod_reaper_delete_errors_total",
                                   "Force-deletes that failed.",
                                   { "cluster", "namespace" } },
    [METRIC_PODS_SKIPPED] = { "terminating_pod_reaper_pods_skipped_total",
                              "Times that a filter or the rate limit passed over a terminating pod.",
                              { "cluster", "namespace", "reason" } },
    [METRIC_PODS_BLOCKED] = { "terminating_pod_reaper_pods_finalizer_blocked",
                              "Overdue terminating pods that finalizers hold.",
                              { "cluster", "namespace" } },
    [METRIC_ACTIONS] = { "reapd_actions_total",
                         "Records made, by action and result.",
                         { "cluster", "action", "result" } },
    [METRIC_WITHHELD] = { "reapd_withheld_total", "Actions that a guard withheld.", { "cluster", "guard" } },
    [METRIC_WITHHELD_NOW] = { "reapd_withheld_objects",
                              "Objects whose due action a guard withholds now.",
                              { "cluster", "guard" } },
    [METRIC_CONNECTED] = { "reapd_cluster_connected", "1 if the API server answers.", { "cluster" } },
    [METRIC_FRESH] = { "reapd_cluster_fresh", "1 if all that the policies need is current.", { "cluster" } },
    [METRIC_WRONG_CLUSTER] = { "reapd_cluster_mismatch",
                               "1 if the name points to another cluster than its history came from.",
                               { "cluster" } },
    [METRIC_VIEW_AGE] = { "reapd_view_age_seconds",
                          "Time since the view was last current; +Inf if it never was.",
                          { "cluster" } },
    [METRIC_OBJECTS] = { "reapd_view_objects", "Objects in the view.", { "cluster", "kind" } },
    [METRIC_LEADER] = { "reapd_leader", "1 if this host is the one that acts.", { "cluster" } },
    [METRIC_EVALUATIONS] = { "reapd_evaluations_total", "Objects judged.", { "cluster" } },
    [METRIC_EVALUATION_TIME] = { "reapd_evaluation_seconds_total", "Time spent judging objects.", { "cluster" } },
    [METRIC_QUEUE_DEPTH] = { "reapd_queue_depth", "Objects waiting to be judged.", { "cluster" } },
    [METRIC_ACTIONS_OPEN] = { "reapd_actions_open", "Actions begun and not yet settled.", { "cluster" } },
    [METRIC_STRANDED] = { "reapd_stranded_pods", "Pods that cannot leave a dead node.", { "cluster" } },
    [METRIC_CREDENTIAL_EXPIRY] = { "reapd_credential_expiry_timestamp_seconds",
                                   "When a credential that reapd cannot renew expires.",
                                   { "cluster" } },
    [METRIC_WITNESS_UP] = { "reapd_prometheus_up", "1 if Prometheus can tell which nodes are in use.", { "cluster" } },
    [METRIC_PAUSES] = { "reapd_pauses", "Pauses in force." },
    [METRIC_STORE_WRITABLE] = { "reapd_store_writable",
                                "1 if the database can be written; at 0 no new action begins." },
    [METRIC_RELOAD_OK] = { "reapd_config_last_reload_successful", "0 if the last reload was refused." },
    [METRIC_NOTIFICATIONS] = { "reapd_notifications_total",
                               "Messages delivered, retried or dropped.",
                               { "notify", "result" } },
    [METRIC_NOTICES_QUEUED] = { "reapd_notices_queued", "Notices waiting to be delivered.", { "notify" } },
    [METRIC_BUILD] = { "reapd_build_info", "Always 1.", { "version" } },
    [METRIC_CPU] = { "process_cpu_seconds_total", "User and system CPU time." },
    [METRIC_RESIDENT] = { "process_resident_memory_bytes", "Resident memory." },
    [METRIC_OPEN_FDS] = { "process_open_fds", "Open file descriptors." },
    [METRIC_MAX_FDS] = { "process_max_fds", "The limit of open file descriptors." },
    [METRIC_START_TIME] = { "process_start_time_seconds", "When the process started." },
};

typedef struct Series {
    char *labels; /* as they are printed */
    double value;
} Series;

struct Metrics {
    Set series[METRIC_COUNT];
};

Metrics *metrics_new(void) {
    Metrics *metrics = NEW(Metrics);
    ARRAY_FOREACH(set, metrics->series, METRIC_COUNT)
        set->key = SET_BY_STRING;
    return metrics;
}

static void series_free(void *item) {
    Series *series = item;
    free(series->labels);
    free(series);
}

void metrics_free(Metrics *metrics) {
    if (!metrics)
        return;
    ARRAY_FOREACH(set, metrics->series, METRIC_COUNT)
        set_done(set, series_free);
    free(metrics);
}

static char *format_labels(Metric metric, const char *const *values, bool crowded) {
    Buffer text = { 0 };
    for (size_t i = 0; values && i < METRIC_LABEL_LIMIT && definitions[metric].labels[i]; i++) {
        const char *name = definitions[metric].labels[i];
        CLEANUP_FREE char *value =
            text_printable(crowded && streq(name, "namespace") ? OTHER_NAMESPACES : or_else(values[i], ""));
        buffer_printf(&text, "%c%s=\"", i == 0 ? '{' : ',', name);
        for (const char *at = value; *at; at++) {
            if (*at == '"' || *at == '\\')
                buffer_add(&text, "\\", 1);
            buffer_add(&text, at, 1);
        }
        buffer_add(&text, "\"", 1);
    }
    if (text.size > 0)
        buffer_add(&text, "}", 1);
    return buffer_take(&text);
}

static void add_to_series(Set *set, const char *labels, double amount) {
    Series *series = set_get(set, labels);
    if (!series) {
        series = NEW(Series);
        series->labels = xstrdup(labels);
        set_put(set, series);
    }
    series->value += amount;
}

void metrics_add(Metrics *metrics, Metric metric, const char *const *labels, double amount) {
    Set *set = &metrics->series[metric];
    CLEANUP_FREE char *text = format_labels(metric, labels, false);
    if (set->count >= SERIES_LIMIT && !set_get(set, text)) {
        free(text);
        text = format_labels(metric, labels, true);
    }
    add_to_series(set, text, amount);
}

void metrics_merge(Metrics *into, const Metrics *from) {
    const Series *series = NULL;
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        SET_FOREACH(series, &from->series[metric])
            add_to_series(&into->series[metric], series->labels, series->value);
}

void metrics_retain(Metrics *metrics, const Metrics *model, Metric metric) {
    Series *series = NULL;
    SET_FOREACH(series, &metrics->series[metric])
        if (!set_get(&model->series[metric], series->labels))
            series_free(set_remove(&metrics->series[metric], series->labels));
}

char *metrics_text(const Metrics *metrics) {
    Buffer text = { 0 };
    const Series *series = NULL;
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        const char *name = definitions[metric].name;
        buffer_printf(&text, "# HELP %s %s\n# TYPE %s %s\n", name, definitions[metric].help, name,
                      endswith(name, "_total") ? "counter" : "gauge");
        SET_FOREACH(series, &metrics->series[metric]) {
            if (isinf(series->value))
                buffer_printf(&text, "%s%s +Inf\n", name, series->labels);
            else
                buffer_printf(&text, "%s%s %.15g\n", name, series->labels, series->value);
        }
    }
    return buffer_take(&text);
}

void metrics_count_record(Metrics *metrics, const Record *record) {
    const char *cluster = record->cluster;
    bool done = record->result == RESULT_DONE;
    metrics_add(metrics, METRIC_ACTIONS, LABELS(cluster, action_name(record->action), result_name(record->result)), 1);
    if (record->result == RESULT_WITHHELD)
        metrics_add(metrics, METRIC_WITHHELD, LABELS(cluster, guard_name(record->guard)), 1);
    if (record->action == ACTION_FORCE_DELETE && done)
        metrics_add(metrics, METRIC_PODS_DELETED, LABELS(cluster, record->namespace), 1);

    bool stops = action_does(record->action, STOPS_WORKLOAD);
    if (stops && (done || record->result == RESULT_DRY_RUN))
        metrics_add(metrics, METRIC_SCALED_DOWN,
                    LABELS(cluster, record->policy, record->namespace, kind_info(record->kind)->name, record->reason,
                           done ? "false" : "true"),
                    1);
}
