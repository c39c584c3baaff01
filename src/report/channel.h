/* channel.h: delivers one [Notify] section's outbox, in order and at least once. */
#pragma once

#include "config/config.h"
#include "report/metrics.h"
#include "store/store.h"

typedef struct Channel Channel;

/* Starts on what an earlier process left. NOTIFY is lent until the next channel_configure. */
Channel *channel_new(Store *store, Metrics *metrics, const NotifyConfig *notify);
void channel_free(Channel *channel);
void channel_configure(Channel *channel, const NotifyConfig *notify);

void channel_wake(Channel *channel);                             /* a notice was committed to its outbox */
void channel_add_unsaved(Channel *channel, json_object *notice); /* one that the disk refused; lent */
int64_t channel_backlog(const Channel *channel);                 /* negative if it cannot be read */
bool channel_idle(const Channel *channel);                       /* nothing waits, or the receiver has had its chance */
