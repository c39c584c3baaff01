/* notice.h: what a channel is told. A notice is JSON: it waits in the outbox, and a webhook gets it as it is. */
#pragma once

#include "config/config.h"
#include "store/history.h"

json_object *notice_new(const char *type, const char *cluster, const char *text);
json_object *notice_for_record(const Record *record);
/* What has been held or paused for longer than the channel's Remind; NULL if nothing has. */
json_object *notice_for_reminder(Store *store, const Config *config, const NotifyConfig *notify, Usec now);

/* One request for the first *ret_used of NOTICES: as many as fit, and at least one. */
json_object *notices_to_body(NotifyType type, json_object *notices, size_t *ret_used);
char *slack_text(json_object *notices, size_t *ret_used);
