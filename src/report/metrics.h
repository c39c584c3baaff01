/* metrics.h: a set of Prometheus series. The reporter keeps one of counters; each scrape fills another with gauges. */
#pragma once

#include "store/history.h"

typedef enum Metric {
#define METRIC(constant, ...) constant,
#include "report/metrics.def"
#undef METRIC
    METRIC_COUNT,
} Metric;

typedef struct Metrics Metrics;

#define METRIC_LABEL_LIMIT 6
/* Label values, in the order of the metric's label names. NULL is the empty value. */
#define LABELS(...) ((const char *const[METRIC_LABEL_LIMIT]){ __VA_ARGS__ })

Metrics *metrics_new(void);
void metrics_free(Metrics *metrics);
DEFINE_CLEANUP(Metrics *, metrics_free)

/* A series starts at 0, so adding 0 makes it appear. LABELS may be NULL if the metric has none. */
void metrics_add(Metrics *metrics, Metric metric, const char *const *labels, double amount);
void metrics_merge(Metrics *into, const Metrics *from);
void metrics_retain(Metrics *metrics, const Metrics *model, Metric metric); /* drops the series that MODEL lacks */
char *metrics_text(const Metrics *metrics);                                 /* Prometheus's text format */

void metrics_count_record(Metrics *metrics, const Record *record);
void metrics_add_process(Metrics *scrape, Usec started);
