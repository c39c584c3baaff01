#include "report/channel.h"

#include "base/text.h"
#include "report/notice.h"
#include "store/outbox.h"

/* A burst becomes one message: it leaves after a quiet spell, or when its first notice has waited long enough. */
#define QUIET_TIME (2 * SECOND)
#define QUIET_TIME_IN_BURST (5 * SECOND) /* a busy API server answers in bursts */
#define BURST 20
#define LONGEST_GATHERING (30 * SECOND)
#define BATCH_LIMIT 500
#define UNSAVED_LIMIT 50

#define MESSAGE_GAP SECOND /* Slack's rate limit */
#define LONGEST_BACKOFF (5 * MINUTE)
#define LONGEST_RETRY_AFTER HOUR

/* How long after the last notice, and for how many attempts, an exit waits for delivery. */
#define LONGEST_WAIT (15 * SECOND)
#define ATTEMPTS_AT_EXIT 2

static void schedule(Channel *channel) {
    Usec at = channel->not_before;
    Usec quiet = channel->gathered >= BURST ? QUIET_TIME_IN_BURST : QUIET_TIME;
    if (channel->first_woken && !channel->left_over)
        at = MAX(at, MIN(channel->last_woken + quiet, channel->first_woken + LONGEST_GATHERING));
    Usec now = clock_boot();
    if (!channel->post)
        timer_start(&channel->timer, MAX(at - now, 0));
}

static int drop_settled(Store *store, StoreJob *job) {
    const Channel *channel = CONTAINER_OF(job, Channel, drop_job);
    return store_drop_notices(store, channel->name, channel->settled);
}

static void settle(Channel *channel) {
    if (channel->posted_to == 0) {
        json_object_array_del_idx(channel->unsaved, 0, channel->n_posted);
        return;
    }
    channel->settled = channel->posted_to;
    store_queue(channel->store, &channel->drop_job);
}

static void posted(void *userdata, const PostOutcome *outcome) {
    Channel *channel = userdata;
    channel->post = NULL;
    bool again = outcome->error && outcome->may_retry;
    const char *result = again ? "retried" : outcome->error ? "dropped" : "delivered";
    metrics_add(channel->metrics, METRIC_NOTIFICATIONS, LABELS(channel->name, result), 1);

    Usec wait = MESSAGE_GAP;
    if (again) {
        wait = MAX(MIN(SECOND << MIN(channel->failures, 16), LONGEST_BACKOFF),
                   MIN(outcome->retry_after, LONGEST_RETRY_AFTER));
        log_about(channel->failures == 0 ? LOG_WARNING : LOG_DEBUG, NULL,
                  "[Notify %s]: cannot deliver: %s. The message stays queued; next attempt in %s", channel->name,
                  outcome->error, format_duration(wait).text);
        channel->failures++;
    } else {
        if (outcome->error)
            log_error("[Notify %s]: the receiver refused a message of %zu notice%s: %s. It is not sent again. "
                      "To test the URL: reapctl check --notify",
                      channel->name, channel->n_posted, plural((int64_t)channel->n_posted), outcome->error);
        else if (channel->failures > 0)
            log_info("[Notify %s]: delivering again", channel->name);
        channel->failures = 0;
        settle(channel);
    }

    channel->not_before = clock_boot() + wait;
    if (channel_backlog(channel) != 0)
        schedule(channel);
}

static void deliver(void *userdata) {
    Channel *channel = userdata;
    channel->first_woken = 0;
    channel->gathered = 0;
    channel->left_over = false;
    bool saved = json_length(channel->unsaved) == 0;
    CLEANUP_JSON json_object *notices = saved ? json_new_array() : json_object_get(channel->unsaved);
    if (saved && store_read_notices(channel->store, channel->name, channel->settled, BATCH_LIMIT, notices) < 0) {
        posted(channel, &(PostOutcome){ .error = store_read_error(channel->store), .may_retry = true });
        return;
    }
    if (json_length(notices) == 0)
        return;

    CLEANUP_JSON json_object *body = notices_to_body(channel->notify->type, notices, &channel->n_posted);
    channel->left_over = channel->n_posted < json_length(notices) || channel->n_posted == BATCH_LIMIT;
    channel->posted_to = json_get_integer(json_object_array_get_idx(notices, channel->n_posted - 1), "id", 0);
    channel->post = post_start(channel->notify, body, posted, channel);
}

void channel_wake(Channel *channel) {
    channel->last_woken = clock_boot();
    channel->gathered++;
    if (!channel->first_woken)
        channel->first_woken = channel->last_woken;
    schedule(channel);
}

void channel_add_unsaved(Channel *channel, json_object *notice) {
    if (json_length(channel->unsaved) < UNSAVED_LIMIT)
        json_append(channel->unsaved, json_object_get(notice));
    channel_wake(channel);
}

int64_t channel_backlog(const Channel *channel) {
    int64_t saved = 0;
    int r = store_count_notices(channel->store, channel->name, channel->settled, &saved);
    return r < 0 ? r : saved + (int64_t)json_length(channel->unsaved);
}

bool channel_idle(const Channel *channel) {
    if (channel->post)
        return false;
    return !timer_pending(&channel->timer) || channel->failures >= ATTEMPTS_AT_EXIT ||
           channel->not_before > channel->last_woken + LONGEST_WAIT;
}

void channel_configure(Channel *channel, const NotifyConfig *notify) {
    const NotifyConfig *old = channel->notify;
    channel->notify = notify;
    /* The old address's failures say nothing about the new one. */
    if (streq(old->url, notify->url) && streq(old->url_file, notify->url_file))
        return;
    channel->failures = 0;
    channel->not_before = 0;
    schedule(channel);
}

Channel *channel_new(Store *store, Metrics *metrics, const NotifyConfig *notify) {
    Channel *channel = NEW(Channel);
    *channel = (Channel){
        .store = store,
        .metrics = metrics,
        .notify = notify,
        .name = xstrdup(notify->name),
        .drop_job = { .write = drop_settled, .insists = true },
        .unsaved = json_new_array(),
        .timer = { .fire = deliver, .userdata = channel },
    };
    static const char *const results[] = { "delivered", "retried", "dropped" };
    ARRAY_FOREACH(result, results, ELEMENTSOF(results))
        metrics_add(metrics, METRIC_NOTIFICATIONS, LABELS(channel->name, *result), 0);
    if (channel_backlog(channel) != 0)
        channel_wake(channel);
    return channel;
}

void channel_free(void *item) {
    Channel *channel = item;
    if (channel->drop_job.queued) {
        (void)store_flush(channel->store);
        store_unqueue(channel->store, &channel->drop_job);
    }
    post_cancel(channel->post);
    timer_done(&channel->timer);
    json_object_put(channel->unsaved);
    free(channel->name);
    free(channel);
}
