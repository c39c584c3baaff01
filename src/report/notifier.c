#include "report/notifier.h"

#include <errno.h>

#include "base/loop.h"
#include "base/set.h"
#include "base/text.h"
#include "report/audience.h"
#include "report/channel.h"
#include "report/notice.h"
#include "report/weekly.h"
#include "store/notes.h"
#include "store/outbox.h"

/* Bounds the outbox of a receiver that is gone, or of a section that was removed. */
#define NOTICE_LIFETIME (3 * DAY)
#define CHECK_INTERVAL (10 * MINUTE)

/* An alert or a reminder on its way into one outbox. */
typedef struct PendingNotice {
    Notifier *notifier;
    char *channel;
    json_object *notice;
    StoreJob job;
    LIST_ENTRY(PendingNotice) link;
} PendingNotice;

struct Notifier {
    Store *store;
    Metrics *metrics;
    const Config *config;
    Set channels;
    LIST_HEAD(, PendingNotice) pending;
    Timer timer;
    StoreJob expiry_job;
    int expired;
};

int notifier_write_record(Notifier *notifier, const Record *record) {
    CLEANUP_JSON json_object *notice = NULL;
    Channel *channel = NULL;
    SET_FOREACH(channel, &notifier->channels) {
        if (!notify_wants_record(notifier->store, notifier->config, channel->notify, record))
            continue;
        if (!notice)
            notice = notice_for_record(record);
        int r = store_add_notice(notifier->store, channel->name, notice);
        if (r < 0)
            return r;
    }
    return 0;
}

void notifier_record_saved(Notifier *notifier, const Record *record) {
    Channel *channel = NULL;
    SET_FOREACH(channel, &notifier->channels)
        if (notify_wants_record(notifier->store, notifier->config, channel->notify, record))
            channel_wake(channel);
}

static int write_notice(Store *store, StoreJob *job) {
    const PendingNotice *item = CONTAINER_OF(job, PendingNotice, job);
    return store_add_notice(store, item->channel, item->notice);
}

static void notice_saved(StoreJob *job, int result) {
    PendingNotice *item = CONTAINER_OF(job, PendingNotice, job);
    Channel *channel = set_get(&item->notifier->channels, item->channel);
    /* The alert that the disk is full must not wait for the disk. */
    if (channel && result < 0)
        channel_add_unsaved(channel, item->notice);
    else if (channel)
        channel_wake(channel);
    LIST_REMOVE(item, link);
    json_object_put(item->notice);
    free(item->channel);
    free(item);
}

static void save_notice(Notifier *notifier, Channel *channel, json_object *notice) {
    PendingNotice *item = NEW(PendingNotice);
    *item = (PendingNotice){
        .notifier = notifier,
        .channel = xstrdup(channel->name),
        .notice = json_object_get(notice),
        .job = { .write = write_notice, .done = notice_saved },
    };
    LIST_INSERT_HEAD(&notifier->pending, item, link);
    store_queue(notifier->store, &item->job);
}

void notifier_alert(Notifier *notifier, const char *alert, const char *cluster, const char *sentence) {
    CLEANUP_JSON json_object *notice = notice_new("alert", cluster, sentence);
    json_set_string(notice, "alert", alert);
    Channel *channel = NULL;
    SET_FOREACH(channel, &notifier->channels)
        if (notify_wants_place(notifier->store, notifier->config, channel->notify, cluster, NULL))
            save_notice(notifier, channel, notice);
}

void notifier_incident(Notifier *notifier, const char *alert, const char *cluster, const IncidentText *text) {
    Channel *channel = NULL;
    SET_FOREACH(channel, &notifier->channels) {
        bool is_team = channel->notify->namespaces || channel->notify->namespace_selector;
        if (!(channel->notify->results & BIT(RESULT_WITHHELD)) || (text->only_for_teams && !is_team))
            continue;
        CLEANUP_FREE char *sentence =
            incident_sentence(notifier->store, notifier->config, channel->notify, cluster, text);
        if (!sentence)
            continue;
        CLEANUP_JSON json_object *notice = notice_new("alert", cluster, sentence);
        json_set_string(notice, "alert", alert);
        save_notice(notifier, channel, notice);
    }
}

static void remind(Notifier *notifier, Channel *channel) {
    Usec now = clock_wall();
    CLEANUP_JSON json_object *last = NULL;
    /* Without the note the reminder comes early, and writes it anew. */
    (void)store_get_note(notifier->store, "", "reminded", channel->name, &last);
    Usec elapsed = now - json_object_get_int64(last);
    if (elapsed >= 0 && elapsed < channel->notify->remind)
        return;

    CLEANUP_JSON json_object *notice = notice_for_reminder(notifier->store, notifier->config, channel->notify, now);
    if (!notice)
        return;
    save_notice(notifier, channel, notice);
    store_remember(notifier->store, "", "reminded", channel->name, must(json_object_new_int64(now)));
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

static void remind_and_expire(void *userdata) {
    Notifier *notifier = userdata;
    Usec next = CHECK_INTERVAL;
    Channel *channel = NULL;
    SET_FOREACH(channel, &notifier->channels) {
        const NotifyConfig *notify = channel->notify;
        CLEANUP_JSON json_object *report =
            notify->report ? weekly_notice(notifier->store, notifier->config, notify, clock_wall()) : NULL;
        if (report)
            save_notice(notifier, channel, report);
        if (notify->remind > 0) {
            remind(notifier, channel);
            next = MIN(next, MAX(notify->remind / 10, SECOND));
        }
    }
    store_queue(notifier->store, &notifier->expiry_job);
    timer_start(&notifier->timer, next);
}

void notifier_configure(Notifier *notifier, const Config *config) {
    Set old = notifier->channels;
    notifier->channels = (Set){ .key = SET_BY_STRING };
    notifier->config = config;
    ARRAY_FOREACH(notify, config->notifies, config->n_notifies) {
        Channel *channel = set_remove(&old, notify->name);
        if (channel)
            channel_configure(channel, notify);
        set_put(&notifier->channels, channel ? channel : channel_new(notifier->store, notifier->metrics, notify));
    }
    set_done(&old, channel_free);
    remind_and_expire(notifier);
}

bool notifier_idle(const Notifier *notifier) {
    Channel *channel = NULL;
    SET_FOREACH(channel, &notifier->channels)
        if (!channel_idle(channel))
            return false;
    return LIST_EMPTY(&notifier->pending);
}

void notifier_collect(const Notifier *notifier, Metrics *scrape) {
    Channel *channel = NULL;
    SET_FOREACH(channel, &notifier->channels) {
        int64_t backlog = channel_backlog(channel);
        if (backlog >= 0)
            metrics_add(scrape, METRIC_NOTICES_QUEUED, LABELS(channel->name), (double)backlog);
    }
}

Notifier *notifier_new(Store *store, Metrics *metrics) {
    Notifier *notifier = NEW(Notifier);
    *notifier = (Notifier){
        .store = store,
        .metrics = metrics,
        .channels.key = SET_BY_STRING,
        .timer = { .fire = remind_and_expire, .userdata = notifier },
        .expiry_job = { .write = expire_notices, .done = notices_expired, .insists = true },
    };
    return notifier;
}

void notifier_free(Notifier *notifier) {
    Set channels = notifier->channels;
    notifier->channels = (Set){ .key = SET_BY_STRING };
    set_done(&channels, channel_free);

    store_unqueue(notifier->store, &notifier->expiry_job);
    if (!LIST_EMPTY(&notifier->pending))
        (void)store_flush(notifier->store);
    for (PendingNotice *item = LIST_FIRST(&notifier->pending), *next = NULL; item; item = next) {
        next = LIST_NEXT(item, link);
        store_unqueue(notifier->store, &item->job);
        notice_saved(&item->job, -ECANCELED);
    }
    timer_done(&notifier->timer);
    free(notifier);
}
