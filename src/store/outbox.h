/* outbox.h: notices that wait to be delivered, by the name of their channel. */
#pragma once

#include "base/json.h"
#include "store/store.h"

/* Appends to NOTICES at most LIMIT of those after the id AFTER, oldest first, each with its "id". */
int store_read_notices(Store *store, const char *channel, int64_t after, int64_t limit, json_object *notices);
int store_count_notices(Store *store, const char *channel, int64_t after, int64_t *ret);

/* Inside a job. */
int store_add_notice(Store *store, const char *channel, json_object *notice);
int store_drop_notices(Store *store, const char *channel, int64_t up_to);
int store_expire_notices(Store *store, Usec before); /* returns how many */
