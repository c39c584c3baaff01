/* metrics.h: a set of Prometheus series. The reporter keeps one of counters; each scrape fills another with gauges. */
#pragma once

#include "store/history.h"

/* metrics.c has each one's name and labels. */
typedef enum Metric {
    METRIC_SCALED_DOWN,
    METRIC_WORKLOADS_HELD,
    METRIC_POLICY_ERRORS,
    METRIC_POLICY_READY,
    METRIC_PODS_DELETED,
    METRIC_POD_DELETE_ERRORS,
    METRIC_PODS_SKIPPED,
    METRIC_PODS_BLOCKED,
    METRIC_ACTIONS,
    METRIC_WITHHELD,
    METRIC_WITHHELD_NOW,
    METRIC_CONNECTED,
    METRIC_FRESH,
    METRIC_WRONG_CLUSTER,
    METRIC_VIEW_AGE,
    METRIC_OBJECTS,
    METRIC_LEADER,
    METRIC_EVALUATIONS,
    METRIC_EVALUATION_TIME,
    METRIC_QUEUE_DEPTH,
    METRIC_ACTIONS_OPEN,
    METRIC_STRANDED,
    METRIC_CREDENTIAL_EXPIRY,
    METRIC_WITNESS_UP,
    METRIC_PAUSES,
    METRIC_STORE_WRITABLE,
    METRIC_RELOAD_OK,
    METRIC_NOTIFICATIONS,
    METRIC_NOTICES_QUEUED,
    METRIC_BUILD,
    METRIC_CPU,
    METRIC_RESIDENT,
    METRIC_OPEN_FDS,
    METRIC_MAX_FDS,
    METRIC_START_TIME,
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
