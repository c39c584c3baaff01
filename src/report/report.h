/* report.h: one record to each of its outlets: the database first, then the journal, Events, metrics and chat. */
#pragma once

#include "config/config.h"
#include "kube/client.h"
#include "report/incident.h"
#include "report/metrics.h"
#include "store/history.h"

typedef struct Reporter Reporter;

/* A quiet reporter stores records and announces nothing. A replay uses one. */
Reporter *reporter_new(Store *store, bool quiet);
void reporter_free(Reporter *reporter);
/* CONFIG is lent until the next call. */
void reporter_configure(Reporter *reporter, const Config *config);
/* Events about CLUSTER's records go through CLIENT. NULL turns them off, and cancels those in flight. */
void reporter_set_events(Reporter *reporter, const char *cluster, KubeClient *client);
bool reporter_idle(const Reporter *reporter); /* nothing is worth waiting for before an exit */

Metrics *reporter_counters(Reporter *reporter); /* for what no record counts */
void reporter_collect(const Reporter *reporter, Metrics *scrape);

/* Takes the record over, saves it (adding or updating) and announces it. While the disk refuses, the journal still
 * gets it at once, and saving is retried. SAVED may be NULL; it runs once, with the first commit's answer. */
typedef void (*ReportSaved)(void *userdata, const Record *record, int result);
void report(Reporter *reporter, Record *record, ReportSaved saved, void *userdata);

/* An Event that is no record, on the object that ABOUT names. */
void report_event(Reporter *reporter, const Record *about, const char *reason, const char *message);

/* "prod: scaled Deployment shop/web from 3 replicas to 0: WHY. To restore it: reapctl restore 41" */
const char *record_actor_to_name(const Record *record); /* NULL if that would tell nothing new */
char *record_sentence(const Record *record);
char *record_object(const Record *record);       /* shop/deploy/web, node/metal-7 */
char *record_undo_command(const Record *record); /* NULL if nothing undoes it */
char *record_undo_lead(const Record *record);    /* "To restore it: " */

/* Something an operator should hear of that is no record. Goes to the journal and to chat. */
typedef enum Alert {
    ALERT_CLUSTER_LOST,
    ALERT_CLUSTER_BACK,
    ALERT_WRONG_CLUSTER,
    ALERT_CREDENTIAL_EXPIRY,
    ALERT_STRANDED_PODS,
    ALERT_UNFINISHED,
    ALERT_INCIDENT,
    ALERT_INCIDENT_OVER,
    ALERT_STORE_TROUBLE,
    ALERT_RELOAD_REFUSED,
    ALERT_COUNT,
} Alert;

/* CLUSTER may be NULL. Otherwise it is put before the text. */
void report_alert(Reporter *reporter, Alert alert, const char *cluster, const char *format, ...) PRINTF(4, 5);
void report_incident(Reporter *reporter, Alert alert, const char *cluster, const IncidentText *text);
