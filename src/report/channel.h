/* channel.h: delivers one [Notify] section's outbox, in order and at least once. */
#pragma once

#include "base/loop.h"
#include "report/metrics.h"
#include "report/post.h"

typedef struct Channel {
    char *name;
    Store *store;
    Metrics *metrics;
    const NotifyConfig *notify;

    int64_t settled; /* the outbox up to this id is delivered or given up, whatever the disk says */
    StoreJob drop_job;
    json_object *unsaved;

    Timer timer;
    Usec first_woken, last_woken, not_before; /* on the boot clock; first_woken is 0 unless gathering */
    unsigned gathered, failures;
    bool left_over; /* not all fitted into the last message, and the rest has been gathered long enough */

    Post *post;
    size_t n_posted;
    int64_t posted_to; /* 0 if the post holds unsaved notices */
} Channel;

/* Starts on what an earlier process left. NOTIFY is lent until the next channel_configure. */
Channel *channel_new(Store *store, Metrics *metrics, const NotifyConfig *notify);
void channel_free(void *item);
void channel_configure(Channel *channel, const NotifyConfig *notify);

void channel_wake(Channel *channel);                             /* a notice was committed to its outbox */
void channel_add_unsaved(Channel *channel, json_object *notice); /* one that the disk refused; lent */
int64_t channel_backlog(const Channel *channel);                 /* negative if it cannot be read */
bool channel_idle(const Channel *channel);                       /* nothing waits, or the receiver has had its chance */
