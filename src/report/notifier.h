/* notifier.h: decides which channels hear of what, and reminds them of what is still held. */
#pragma once

#include "config/config.h"
#include "report/incident.h"
#include "report/metrics.h"
#include "store/history.h"

typedef struct Notifier Notifier;

Notifier *notifier_new(Store *store, Metrics *metrics);
void notifier_free(Notifier *notifier);
void notifier_configure(Notifier *notifier, const Config *config); /* lent until the next call */
bool notifier_idle(const Notifier *notifier);
void notifier_collect(const Notifier *notifier, Metrics *scrape);

/* The first runs inside the record's own job, and the second once that is durable. */
int notifier_write_record(Notifier *notifier, const Record *record);
void notifier_record_saved(Notifier *notifier, const Record *record);

void notifier_alert(Notifier *notifier, const char *alert, const char *cluster, const char *sentence);
void notifier_incident(Notifier *notifier, const char *alert, const char *cluster, const IncidentText *text);
