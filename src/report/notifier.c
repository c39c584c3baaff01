#include "report/notifier.h"

#include <errno.h>

#include "base/loop.h"
#include "base/set.h"
#include "base/text.h"
#include "report/channel.h"
#include "report/notice.h"
#include "store/notes.h"
#include "store/outbox.h"

/* Bounds the outbox of a receiver that is gone, or of a section that was removed. */
#define NOTICE_LIFETIME (3 * DAY)
#define UPKEEP_INTERVAL (10 * MINUTE)

typedef struct Outlet {
    char *name;
    const NotifyConfig *notify;
    Channel *channel;
} Outlet;

/* An alert or a reminder on its way into one outbox. */
typedef struct Filing {
    Notifier *notifier;
    char *channel;
    json_object *notice;
    StoreJob job;
    LIST_ENTRY(Filing) link;
} Filing;

struct Notifier {
    Store *store;
    Metrics *metrics;
    const Config *config;
    Set outlets;
    LIST_HEAD(, Filing) filings;
    Timer upkeep_timer;
    StoreJob expiry_job;
    int expired;
};

int notifier_write_record(Notifier *notifier, const Record *record) {
    CLEANUP_JSON json_object *notice = NULL;
    const Outlet *outlet = NULL;
    SET_FOREACH(outlet, &notifier->outlets) {
        if (!notify_wants_record(outlet->notify, record))
            continue;
        if (!notice)
            notice = notice_for_record(record);
        int r = store_add_notice(notifier->store, outlet->name, notice);
        if (r < 0)
            return r;
    }
    return 0;
}

void notifier_record_saved(Notifier *notifier, const Record *record) {
    const Outlet *outlet = NULL;
    SET_FOREACH(outlet, &notifier->outlets)
        if (notify_wants_record(outlet->notify, record))
            channel_wake(outlet->channel);
}

static int write_filing(Store *store, StoreJob *job) {
    const Filing *filing = CONTAINER_OF(job, Filing, job);
    return store_add_notice(store, filing->channel, filing->notice);
}

static void filing_done(StoreJob *job, int result) {
    Filing *filing = CONTAINER_OF(job, Filing, job);
    const Outlet *outlet = set_get(&filing->notifier->outlets, filing->channel);
    /* The alert that the disk is full must not wait for the disk. */
    if (outlet && result < 0)
        channel_add_unsaved(outlet->channel, filing->notice);
    else if (outlet)
        channel_wake(outlet->channel);
    LIST_REMOVE(filing, link);
    json_object_put(filing->notice);
    free(filing->channel);
    free(filing);
}

static void file_notice(Notifier *notifier, const Outlet *outlet, json_object *notice) {
    Filing *filing = NEW(Filing);
    *filing = (Filing){
        .notifier = notifier,
        .channel = xstrdup(outlet->name),
        .notice = json_object_get(notice),
        .job = { .write = write_filing, .done = filing_done },
    };
    LIST_INSERT_HEAD(&notifier->filings, filing, link);
    store_queue(notifier->store, &filing->job);
}

void notifier_alert(Notifier *notifier, const char *alert, const char *cluster, const char *sentence) {
    CLEANUP_JSON json_object *notice = notice_new("alert", cluster, sentence);
    json_set_string(notice, "alert", alert);
    const Outlet *outlet = NULL;
    SET_FOREACH(outlet, &notifier->outlets)
        if (notify_wants_cluster(outlet->notify, cluster))
            file_notice(notifier, outlet, notice);
}

static void remind(Notifier *notifier, const Outlet *outlet) {
    Usec now = clock_wall();
    CLEANUP_JSON json_object *last = NULL;
    /* Without the note the reminder comes early, and writes it anew. */
    (void)store_get_note(notifier->store, "", "reminded", outlet->name, &last);
    Usec elapsed = now - json_object_get_int64(last);
    if (elapsed >= 0 && elapsed < outlet->notify->remind)
        return;

    CLEANUP_JSON json_object *notice = notice_for_reminder(notifier->store, notifier->config, outlet->notify, now);
    if (!notice)
        return;
    file_notice(notifier, outlet, notice);
    store_remember(notifier->store, "", "reminded", outlet->name, must(json_object_new_int64(now)));
}

static int expire_notices(Store *store, StoreJob *job) {
    Notifier *notifier = CONTAINER_OF(job, Notifier, expiry_job);
    notifier->expired = store_expire_notices(store, clock_wall() - NOTICE_LIFETIME);
    return notifier->expired;
}

static void notices_expired(StoreJob *job, int result) {
    const Notifier *notifier = CONTAINER_OF(job, Notifier, expiry_job);
    if (result >= 0 && notifier->expired > 0)
        log_warning("gave up on %d notification%s that could not be delivered in %s", notifier->expired,
                    plural(notifier->expired), format_duration(NOTICE_LIFETIME).text);
}

static void upkeep(void *userdata) {
    Notifier *notifier = userdata;
    Usec next = UPKEEP_INTERVAL;
    const Outlet *outlet = NULL;
    SET_FOREACH(outlet, &notifier->outlets)
        if (outlet->notify->remind > 0) {
            remind(notifier, outlet);
            next = MIN(next, MAX(outlet->notify->remind / 10, SECOND));
        }
    store_queue(notifier->store, &notifier->expiry_job);
    timer_start(&notifier->upkeep_timer, next);
}

static void outlet_free(void *item) {
    Outlet *outlet = item;
    channel_free(outlet->channel);
    free(outlet->name);
    free(outlet);
}

void notifier_configure(Notifier *notifier, const Config *config) {
    Set old = notifier->outlets;
    notifier->outlets = (Set){ .key = SET_BY_STRING };
    notifier->config = config;
    ARRAY_FOREACH(notify, config->notifies, config->n_notifies) {
        Outlet *outlet = set_remove(&old, notify->name);
        if (outlet)
            channel_configure(outlet->channel, notify);
        else {
            outlet = NEW(Outlet);
            outlet->name = xstrdup(notify->name);
            outlet->channel = channel_new(notifier->store, notifier->metrics, notify);
        }
        outlet->notify = notify;
        set_put(&notifier->outlets, outlet);
    }
    set_done(&old, outlet_free);
    upkeep(notifier);
}

bool notifier_idle(const Notifier *notifier) {
    const Outlet *outlet = NULL;
    SET_FOREACH(outlet, &notifier->outlets)
        if (!channel_idle(outlet->channel))
            return false;
    return LIST_EMPTY(&notifier->filings);
}

void notifier_collect(const Notifier *notifier, Metrics *scrape) {
    const Outlet *outlet = NULL;
    SET_FOREACH(outlet, &notifier->outlets) {
        int64_t backlog = channel_backlog(outlet->channel);
        if (backlog >= 0)
            metrics_add(scrape, METRIC_NOTICES_QUEUED, LABELS(outlet->name), (double)backlog);
    }
}

Notifier *notifier_new(Store *store, Metrics *metrics) {
    Notifier *notifier = NEW(Notifier);
    *notifier = (Notifier){
        .store = store,
        .metrics = metrics,
        .outlets.key = SET_BY_STRING,
        .upkeep_timer = { .fire = upkeep, .userdata = notifier },
        .expiry_job = { .write = expire_notices, .done = notices_expired, .insists = true },
    };
    return notifier;
}

void notifier_free(Notifier *notifier) {
    if (!notifier)
        return;
    Set outlets = notifier->outlets;
    notifier->outlets = (Set){ .key = SET_BY_STRING };
    set_done(&outlets, outlet_free);

    store_unqueue(notifier->store, &notifier->expiry_job);
    if (!LIST_EMPTY(&notifier->filings))
        (void)store_flush(notifier->store);
    for (Filing *filing = LIST_FIRST(&notifier->filings), *next = NULL; filing; filing = next) {
        next = LIST_NEXT(filing, link);
        store_unqueue(notifier->store, &filing->job);
        filing_done(&filing->job, -ECANCELED);
    }
    timer_done(&notifier->upkeep_timer);
    free(notifier);
}
