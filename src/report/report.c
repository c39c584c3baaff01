#include "report/report.h"

#include <errno.h>

#include "base/set.h"
#include "base/text.h"
#include "report/events.h"
#include "report/journal.h"
#include "report/notifier.h"

/* While the disk refuses, this many records wait for it. Beyond that only outcomes and releases do. */
#define UNSAVED_LIMIT 2000

typedef struct Report {
    Reporter *reporter;
    Record *record;
    int64_t id; /* from the transaction under way */
    ReportSaved saved;
    void *userdata;
    StoreJob job;
    LIST_ENTRY(Report) link;
} Report;

struct Reporter {
    Store *store;
    bool quiet;
    Usec started;
    Metrics *counters;
    Notifier *notifier;
    Set events;
    LIST_HEAD(, Report) reports;
    size_t n_unannounced, n_unsaved;
};

void reporter_set_events(Reporter *reporter, const char *cluster, KubeClient *client) {
    const EventQueue *queue = set_get(&reporter->events, cluster);
    if (queue && queue->client != client)
        event_queue_free(set_remove(&reporter->events, cluster));
    if (client && !set_get(&reporter->events, cluster))
        set_put(&reporter->events, event_queue_new(cluster, client));
}

static void announce(Reporter *reporter, const Record *record) {
    if (reporter->quiet)
        return;
    journal_record(record);
    metrics_count_record(reporter->counters, record);
    EventQueue *events = record->cluster ? set_get(&reporter->events, record->cluster) : NULL;
    if (!events)
        return;
    /* crashloop-operator puts its Events on the policy, which the workload's team may not be able to read. */
    Record on_workload = *record;
    on_workload.detail.policy_uid = NULL;
    if (record->detail.policy_uid && (BIT(record->action) & actions_that_hold()))
        event_queue_add(events, event_for_record(record));
    if (!record->detail.policy_uid || record->result == RESULT_DONE)
        event_queue_add(events, event_for_record(&on_workload));
}

void report_event(Reporter *reporter, const Record *about, const char *reason, const char *message) {
    EventQueue *events = set_get(&reporter->events, about->cluster);
    if (events)
        event_queue_add(events, event_new(about, reason, message));
}

static void report_free(Report *item) {
    LIST_REMOVE(item, link);
    record_free(item->record);
    free(item);
}

static int write_report(Store *store, StoreJob *job) {
    Report *item = CONTAINER_OF(job, Report, job);
    int r = store_save_record(store, item->record, &item->id);
    if (r < 0)
        return r;
    Record numbered = *item->record;
    numbered.id = item->id;
    /* The message names the record's own ID, which has only now been given. */
    if (numbered.guard == GUARD_APPROVAL) {
        free(item->record->message);
        numbered.message = item->record->message = approval_request(item->id, numbered.detail.host);
        r = store_save_record(store, &numbered, NULL);
    }
    return r < 0 ? r : notifier_write_record(item->reporter->notifier, &numbered);
}

static void log_unsaved(const Record *record, int error) {
    CLEANUP_FREE char *object = record_object(record);
    log_about(LOG_ERR, record->cluster, "the record of %s for %s is only in this log, not in the history: %s",
              action_name(record->action), object, strerror(-error));
}

static void report_retried(StoreJob *job, int result) {
    Report *item = CONTAINER_OF(job, Report, job);
    item->reporter->n_unsaved--;
    if (result < 0)
        log_unsaved(item->record, result);
    else
        notifier_record_saved(item->reporter->notifier, item->record);
    report_free(item);
}

static void report_answered(StoreJob *job, int result) {
    Report *item = CONTAINER_OF(job, Report, job);
    Reporter *reporter = item->reporter;
    Record *record = item->record;
    reporter->n_unannounced--;
    if (result >= 0) {
        record->id = item->id;
        notifier_record_saved(reporter->notifier, record);
    }
    announce(reporter, record);
    if (item->saved)
        item->saved(item->userdata, record, result);

    bool has_room = reporter->n_unsaved < UNSAVED_LIMIT || record->id > 0 || record->releases || record->renews;
    if (result < 0 && result != -ECANCELED && store_trouble(reporter->store) && has_room) {
        json_object_put(MOVE(record->logs));
        reporter->n_unsaved++;
        job->insists = true;
        job->done = report_retried;
        store_queue(reporter->store, job);
        return;
    }
    if (result < 0)
        log_unsaved(record, result);
    report_free(item);
}

void report(Reporter *reporter, Record *record, ReportSaved saved, void *userdata) {
    Report *item = NEW(Report);
    *item = (Report){
        .reporter = reporter,
        .record = record,
        .saved = saved,
        .userdata = userdata,
        .job = { .write = write_report, .done = report_answered },
    };
    LIST_INSERT_HEAD(&reporter->reports, item, link);
    reporter->n_unannounced++;
    store_queue(reporter->store, &item->job);
}

void report_alert(Reporter *reporter, Alert alert, const char *cluster, const char *format, ...) {
    if (reporter->quiet)
        return;
    CLEANUP_FREE char *sentence = FORMATTED(format);
    if (cluster)
        text_setf(&sentence, "%s: %s", cluster, sentence);
    journal_alert(alert, cluster, sentence);
    notifier_alert(reporter->notifier, journal_event_of_alert(alert).name, cluster, sentence);
}

void report_incident(Reporter *reporter, Alert alert, const char *cluster, const IncidentText *text) {
    CLEANUP_FREE char *sentence = incident_sentence(NULL, NULL, NULL, cluster, text);
    if (reporter->quiet || !sentence)
        return;
    if (!text->only_for_teams)
        journal_alert(alert, cluster, sentence);
    notifier_incident(reporter->notifier, journal_event_of_alert(alert).name, cluster, text);
}

Reporter *reporter_new(Store *store, bool quiet) {
    Reporter *reporter = NEW(Reporter);
    *reporter = (Reporter){ .store = store, .quiet = quiet, .started = clock_wall(), .events.key = SET_BY_STRING };
    reporter->counters = metrics_new();
    reporter->notifier = notifier_new(store, reporter->counters);
    return reporter;
}

void reporter_configure(Reporter *reporter, const Config *config) {
    /* A reader could not take what it delivered out of the outbox. */
    if (!reporter->quiet && store_mode(reporter->store) == STORE_WRITE)
        notifier_configure(reporter->notifier, config);
}

Metrics *reporter_counters(Reporter *reporter) {
    return reporter->counters;
}

void reporter_collect(const Reporter *reporter, Metrics *scrape) {
    metrics_merge(scrape, reporter->counters);
    metrics_add(scrape, METRIC_STORE_WRITABLE, NULL, !store_trouble(reporter->store));
    metrics_add_process(scrape, reporter->started);
    notifier_collect(reporter->notifier, scrape);
}

bool reporter_idle(const Reporter *reporter) {
    const EventQueue *events = NULL;
    SET_FOREACH(events, &reporter->events)
        if (!event_queue_idle(events))
            return false;
    return reporter->n_unannounced == 0 && notifier_idle(reporter->notifier);
}

void reporter_free(Reporter *reporter) {
    set_done(&reporter->events, event_queue_free);
    if (!LIST_EMPTY(&reporter->reports))
        (void)store_flush(reporter->store);
    for (Report *item = LIST_FIRST(&reporter->reports), *next = NULL; item; item = next) {
        next = LIST_NEXT(item, link);
        store_unqueue(reporter->store, &item->job);
        item->job.done(&item->job, -ECANCELED);
    }
    notifier_free(reporter->notifier);
    metrics_free(reporter->counters);
    free(reporter);
}
