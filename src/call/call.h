/* call.h: an operator's request, answered on a fleet. The daemon runs calls for its socket, and reapctl runs the
 * same ones on a fleet of its own while the daemon is stopped.
 * A request is {"command": NAME, ...}. A reply is {"answer": VALUE}, or {"error", "status", "hints": [lines]}.
 * If the request names a "config" that is not the fleet's, it fails, and the reply's "config" names the fleet's. */
#pragma once

#include "fleet/fleet.h"
#include "view/fetch.h"

typedef struct Caller {
    const char *user;
    bool privileged; /* root, or the service user */
} Caller;

typedef struct Call {
    Fleet *fleet;
    json_object *request;
    char *actor;        /* the user, or the one behind sudo */
    Usec began;         /* on clock_boot() */
    json_object *reply; /* NULL until it has been answered or has failed */
    void *state;        /* the handler's own */
} Call;

typedef enum Access {
    ACCESS_ANYONE,
    ACCESS_CREDENTIALS, /* changes nothing, but only privileged callers may ask */
    ACCESS_WRITE,
} Access;

/* What reapctl does when it was given another configuration than the one that the daemon runs with. */
typedef enum OtherConfig {
    OTHER_CONFIG_REFUSED,
    OTHER_CONFIG_USED,  /* reapctl answers by itself */
    OTHER_CONFIG_NOTED, /* the daemon answers, and reapctl says so */
} OtherConfig;

typedef struct Handler {
    const char *name;
    void (*run)(Call *call); /* answers or fails, now or later */
    Access access;
    Usec timeout;
    bool needs_daemon;
    OtherConfig other_config;
} Handler;

/* Runs once, from the loop, and may free the call. REPLY is lent. */
typedef void (*CallReplied)(void *userdata, json_object *reply);

/* HANDLER is NULL if the request is unknown. */
Call *call_start(Fleet *fleet, const Handler *handler, json_object *request, Caller caller, CallReplied replied,
                 void *userdata);
/* Takes NULL. Reads are cancelled; orders and saves go on, but nobody gets their answer. */
void call_free(Call *call);
json_object *error_reply(int status, const char *message);

/* For handlers. Only the first answer or failure counts. STATUS is reapctl's exit status. */
void call_answer(Call *call, json_object *answer); /* takes it over */
void call_fail(Call *call, int status, const char *format, ...) PRINTF(3, 4);
void call_hint(Call *call, const char *format, ...) PRINTF(2, 3); /* a further line for the failure just given */

/* What these make or are given lasts as long as the call, and is released with it, the latest first. */
void *call_defer(Call *call, void (*release)(void *pointer), void *pointer); /* returns POINTER */
#define CALL_NEW(call, type) ((type *)call_defer((call), free, NEW(type)))
json_object *call_keep(Call *call, json_object *value);
const char *call_copy(Call *call, const char *text);
Timer *call_timer(Call *call, void (*fire)(void *userdata), void *userdata);
Fetch *call_fetch(Call *call, const ClusterConfig *config, FetchDone done, void *userdata);
/* One for each cluster. The fleet's own could be ended by a reload at any turn. */
KubeClient *call_client(Call *call, const ClusterConfig *config);

/* Around a callback that cannot be cancelled. If call_unhold returns false, the call is gone. */
Call *call_hold(Call *call);
bool call_unhold(Call *call);

/* Fails the call, and gives NULL, if there is no such cluster. */
Cluster *call_cluster(Call *call, const char *name);
/* Runs NEXT once the cluster has been read and judged, or has failed to be. */
void call_await_view(Call *call, const char *cluster, void (*next)(Call *call, Cluster *cluster));
/* Runs NEXT once its lookups have been answered, or a moment later. */
void call_await_lookups(Call *call, const char *cluster, void (*next)(Call *call, Cluster *cluster));

/* "there is no cluster NAME; did you mean ...?" */
char *no_such_cluster(const Config *config, const char *name);
