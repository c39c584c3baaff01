/* record.h: one entry of the history. */
#pragma once

#include "base/json.h"
#include "model/vocabulary.h"

/* How to tell whether a write has landed. */
typedef struct Intent {
    char *token;   /* NULL until the write is planned */
    char *version; /* the resourceVersion that it is conditional on */
    int64_t generation;
    Usec sent;
    bool ordered;
    bool range; /* it gives a node its pod range back */
} Intent;

/* What only some records have. Each member is zero if it is absent. */
typedef struct RecordDetail {
    char *step;       /* of its remedy, at which a restart or a standby goes on */
    char *finding;    /* why the action was due, when `message` says why it was withheld or failed */
    char *advice;     /* what is left for the operator to do */
    char *host;       /* which made the record, where a standby has a history of its own */
    char *policy_uid; /* of the CrashLoopPolicy that decided */
    int64_t hold;     /* the record that a restore, release or change concerns */
    char *for_team;   /* what the Event and the annotations of a stop tell the workload's owners */
    char *child;      /* the UID of the workload's pod or Job that is deleted */
    int64_t replicas; /* the count that a restore or retry set */
    int64_t revision; /* the number of a StatefulSet's last healthy revision */
    int64_t retry;    /* which retry of its hold it begins or ends, from 1 */
    Usec stopped_at;  /* the time in the annotations of a stop, retry or release, on the server's clock */
    bool command_ran; /* a reboot got as far as its RebootCommand */
    bool elsewhere;   /* a pause or resume of another host, which has sent the notice */
    bool planned;     /* a pause that had not begun when it was given */
    bool in_incident; /* it is withheld for a cause that has a message of its own */
    bool announced;   /* it has been reported as unknown */
    bool closed;      /* it stays unknown, because no later read could tell what became of it */
    Intent intent;
    json_object *evidence;   /* as reapd-json(7) has it */
    json_object *node;       /* the same: all that the undo of a removal needs */
    json_object *finalizers; /* that were removed */
    json_object *keys;       /* of the settings that changed */
} RecordDetail;

json_object *detail_to_json(const RecordDetail *detail);
RecordDetail detail_from_json(json_object *json);

/* Strings are owned, and NULL if absent. */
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
    bool releases;  /* saving it ends the holds of earlier records on the same cluster and uid; not stored */
    int64_t renews; /* saving it makes that record held again; not stored */
    RecordDetail detail;
    json_object *logs; /* [{pod, container, text, error}] or NULL; readable by the service user only */
} Record;

Record *record_new(ActionType action, Result result); /* timed now, with the actor "reapd" */
Record *record_copy(const Record *record);
void record_free(Record *record);
DEFINE_CLEANUP(Record *, record_free)

/* WHY becomes the message, and why it was due is kept as the finding. */
void record_setback(Record *record, Result result, Guard guard, const char *why);
char *approval_request(int64_t id, const char *host); /* the message of the record that asks; HOST may be NULL */
json_object *record_to_json(const Record *record);    /* the published fields */
bool record_is_open(const Record *record);            /* it is unknown, and waits to be settled */
/* It is a fence that got as far as running the agent, whatever its result. */
bool record_may_have_cut_power(const Record *record);
