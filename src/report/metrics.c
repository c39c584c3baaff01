#include "report/metrics.h"

#include <math.h>

#include "base/set.h"
#include "base/text.h"

/* Namespaces may come and go for years. Past this many series of one metric, new namespaces share a label. */
#define SERIES_LIMIT 5000
#define OTHER_NAMESPACES "_other"

static const struct {
    const char *name, *help;
    const char *labels[METRIC_LABEL_LIMIT];
} definitions[METRIC_COUNT] = {
#define METRIC(constant, name, help, ...) [constant] = { name, help, { __VA_ARGS__ } },
#include "report/metrics.def"
#undef METRIC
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

    bool stops = BIT(record->action) & actions_that_hold();
    if (stops && (done || record->result == RESULT_DRY_RUN))
        metrics_add(metrics, METRIC_SCALED_DOWN,
                    LABELS(cluster, record->policy, record->namespace, kind_info(record->kind)->name, record->reason,
                           done ? "false" : "true"),
                    1);
}
