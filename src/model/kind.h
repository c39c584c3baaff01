/* kind.h: the kinds of object that reapd reads, and their names. */
#pragma once

#include <stdbool.h>

typedef enum Kind {
    KIND_NONE,
    KIND_NAMESPACE,
    KIND_NODE,
    KIND_POD,
    KIND_DEPLOYMENT,
    KIND_STATEFUL_SET,
    KIND_CRON_JOB,
    KIND_REPLICA_SET,
    KIND_JOB,
    KIND_AUTOSCALER,
    KIND_VOLUME,
    KIND_ATTACHMENT,
    KIND_LEASE,
    /* These are never watched. They are read when an action is due. */
    KIND_SERVICE,
    KIND_CLAIM,
    KIND_EVENT,
    KIND_VALIDATING_WEBHOOKS,
    KIND_MUTATING_WEBHOOKS,
    KIND_API_SERVICE,
    KIND_RESOURCE_DEFINITION,
    KIND_COUNT,
} Kind;

/* A set of an enum's values: kinds, actions, results or guards. */
typedef unsigned Mask;
#define BIT(value) (1U << (value))
#define ALL_BITS (~0U)

#define WORKLOAD_KINDS (BIT(KIND_DEPLOYMENT) | BIT(KIND_STATEFUL_SET) | BIT(KIND_CRON_JOB))
#define OWNER_KINDS (WORKLOAD_KINDS | BIT(KIND_REPLICA_SET) | BIT(KIND_JOB))
/* What can make the API server call a Service. */
#define CALLER_KINDS                                                                                                   \
    (BIT(KIND_VALIDATING_WEBHOOKS) | BIT(KIND_MUTATING_WEBHOOKS) | BIT(KIND_API_SERVICE) |                             \
     BIT(KIND_RESOURCE_DEFINITION))
#define UNWATCHED_KINDS (CALLER_KINDS | BIT(KIND_SERVICE) | BIT(KIND_CLAIM) | BIT(KIND_EVENT))

typedef struct KindInfo {
    const char *name;        /* Deployment */
    const char *label;       /* deploy, as history prints it; also pod, node, sts, cj */
    const char *resource;    /* deployments */
    const char *group;       /* apps, or "" */
    const char *api_version; /* apps/v1 */
    bool namespaced;
} KindInfo;

const KindInfo *kind_info(Kind kind); /* for KIND_NONE every name is NULL */
/* Any spelling that kubectl takes: Deployment, deploy, deployments.apps. KIND_NONE if unknown. */
Kind kind_parse(const char *text);

static inline bool kind_is_workload(Kind kind) {
    return BIT(kind) & WORKLOAD_KINDS;
}

Kind kind_next(Mask mask, Kind previous); /* KIND_NONE comes before the first and after the last */
#define KIND_FOREACH(kind, mask) for (Kind kind = KIND_NONE; ((kind) = kind_next((mask), (kind))) != KIND_NONE;)

/* As history prints it: shop/deploy/web or node/metal-7; without a KIND, ns/shop; with no namespace either, NULL. */
char *object_spelling(Kind kind, const char *namespace, const char *name);
