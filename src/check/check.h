/* check.h: tries, ahead of need, all that reapd depends on. It changes nothing. */
#pragma once

#include "call/call.h"

void handle_check(Call *call); /* cluster, notify */

typedef enum Grade {
    GRADE_OK,
    GRADE_WARNING, /* reapd works, but some part of it would not */
    GRADE_PROBLEM, /* makes check fail */
} Grade;

typedef struct Findings {
    json_object *by_cluster; /* so that the order in which they answer does not show */
    json_object *shared;     /* for a check that compares clusters or servers, under a key of its own */
    size_t open;
} Findings;

/* A reload can end a Cluster and the configuration at any turn. This lasts as long as the call. */
typedef struct CheckScope {
    Call *call;
    Findings *findings;
    const char *cluster; /* NULL for the host */
    KubeClient *client;
} CheckScope;

/* TOPIC is one word, such as "permissions". */
void add_finding(const CheckScope *check, const char *topic, Grade grade, const char *format, ...) PRINTF(4, 5);
/* Around work that goes on in a later turn. The last release answers the call. */
void check_hold(const CheckScope *check);
void check_release(const CheckScope *check);
/* A request within such a hold. JSON is the reply's body, or NULL if there is none to use. */
typedef void (*CheckReplied)(void *userdata, const KubeReply *reply, json_object *json);
void check_request(const CheckScope *check, KubeRequest request, CheckReplied replied);

void check_host(CheckScope *check);
void check_prometheus(CheckScope *check, const Cluster *cluster);
/* These run once the cluster's API server has answered. */
void check_servers(CheckScope *check, const Cluster *cluster);
void check_identity(CheckScope *check, const Cluster *cluster);
void check_permissions(CheckScope *check, const Cluster *cluster);
void check_confinement(CheckScope *check, const Cluster *cluster);
void check_fence(CheckScope *check, const Cluster *cluster);
