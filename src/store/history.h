/* history.h: the records in the database. */
#pragma once

#include "model/record.h"
#include "store/store.h"

/* Zero matches everything. */
typedef struct RecordFilter {
    int64_t id;
    const char *cluster, *namespace, *name, *uid, *policy, *actor;
    Kind kind;
    Mask actions, results;
    Usec since, until;
    bool held;
    int64_t limit;
    int64_t after; /* only higher IDs */
    bool oldest_first;
} RecordFilter;

/* Newest first, and not from one snapshot. The record is lent, without logs. A non-zero result from VISIT ends the walk
 * and is returned. A damaged record is passed over, and makes the result an error. */
int store_each_record(Store *store, const RecordFilter *filter, int (*visit)(void *userdata, const Record *record),
                      void *userdata);
/* The newest match, with its logs if this user may read them, or -ENOENT. */
int store_find_record(Store *store, const RecordFilter *filter, Record **ret);

/* Inside a job. Adds the record if its id is 0, else updates it. *ret_id is good only once the job is done. */
int store_save_record(Store *store, const Record *record, int64_t *ret_id);
int store_delete_record(Store *store, int64_t id); /* an intent whose write never left */
