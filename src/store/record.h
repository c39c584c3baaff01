/* record.h: one entry of the history, and the queries on it. */
#pragma once

#include "base/json.h"
#include "base/vocabulary.h"
#include "store/store.h"

/* Strings are owned, and NULL if absent. `detail` may hold:
 *   finding   why the action was due, when `message` says why it was withheld or failed
 *   evidence  {containers: [{pod, container, image, state, reason, message, exit_code, last_reason, restarts}],
 *              images, last_healthy: {images, replicas, time}}
 *   node      {labels, annotations, shared, taints, podCIDRs, providerID, created}: all that an undo needs
 *   stopped_at  the time in the annotations of a stop, on the server's clock
 *   replicas  the count that a restore set
 *   advice    what is left for the operator to do
 *   hold      the record that a restore, release or change concerns
 *   host      which host made the record, where a standby has a history of its own
 *   policy_uid  the CrashLoopPolicy that decided
 *   elsewhere  true for a pause or resume of another host, which has sent the notice
 *   announced  true once it has been reported as unknown
 *   closed    true if it stays unknown, because no later read could tell what became of it
 *   intent    {token, version, generation, sent, ordered, range}: how to tell whether the write landed */
typedef struct Record {
    int64_t id; /* 0 until saved; never reused */
    Usec time;
    char *cluster;
    Kind kind;
    char *namespace, *name, *uid;
    ActionType action;
    Result result;
    char *policy, *reason;
    Guard guard;
    char *message;
    int32_t previous_replicas; /* -1 if none */
    char *actor;
    bool held;
    bool releases;       /* saving it ends the holds of earlier records on the same cluster and uid; not stored */
    int64_t renews;      /* saving it makes that record held again; not stored */
    json_object *detail; /* never NULL */
    json_object *logs;   /* [{pod, container, text, error}] or NULL; readable by the service user only */
} Record;

Record *record_new(ActionType action, Result result); /* timed now, with the actor "reapd" */
Record *record_copy(const Record *record);
void record_free(Record *record);
DEFINE_CLEANUP(Record *, record_free)

json_object *record_to_json(const Record *record); /* the published fields */
bool record_is_open(const Record *record);         /* it is unknown, and waits to be settled */
/* It is a fence that got as far as running the agent, whatever its result. */
bool record_may_have_cut_power(const Record *record);

/* Zero matches everything. */
typedef struct RecordFilter {
    int64_t id;
    const char *cluster, *namespace, *name, *uid, *policy;
    Kind kind;
    Mask actions, results;
    Usec since, until;
    bool held;
    int64_t limit;
} RecordFilter;

/* Newest first. The record is lent, without logs. A non-zero result from VISIT ends the walk and is returned.
 * A damaged record is passed over, and makes the result an error. */
int store_each_record(Store *store, const RecordFilter *filter, int (*visit)(void *userdata, const Record *record),
                      void *userdata);
/* The newest match, with its logs if this user may read them, or -ENOENT. */
int store_find_record(Store *store, const RecordFilter *filter, Record **ret);

/* Inside a job. Adds the record if its id is 0, else updates it. *ret_id is good only once the job is done. */
int store_save_record(Store *store, const Record *record, int64_t *ret_id);
int store_delete_record(Store *store, int64_t id); /* an intent whose write never left */
