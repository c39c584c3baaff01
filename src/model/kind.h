/* kind.h: the kinds of object that reapd reads, and their names. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NODE_LEASE_NAMESPACE "kube-node-lease"

typedef enum Kind {
    KIND_NONE,
#define KIND(constant, ...) constant,
#include "model/kinds.def"
    KIND_COUNT,
} Kind;

/* A set of an enum's values: kinds, actions, results or guards. */
typedef uint64_t Mask;
#define BIT(value) ((Mask)1 << (value))
#define ALL_BITS (~(Mask)0)

/* What a kind is. Code chooses by these, so a new kind needs no further case. */
enum {
    SCALED = 1 << 0,               /* a workload that is stopped by a count of 0 */
    SUSPENDED = 1 << 1,            /* a workload that is stopped by a flag */
    RUNS_JOBS = 1 << 2,            /* healthy when its newest Job has succeeded, and not when its pods are Ready */
    INTERMEDIATE = 1 << 3,         /* it stands between a workload and its pods */
    INHERITS_ANNOTATIONS = 1 << 4, /* from its workload, and keeps them after that has lost them */
    FOUND_BY_NAME = 1 << 5,        /* so the view has an index of its names */
    UNWATCHED = 1 << 6,            /* it is read when an action is due */
    HAS_MEMBERS = 1 << 12,         /* its pods may need one another, so a retry starts them all */
    CALLS_SERVICES = 1 << 7,       /* it can make the API server call a Service */
};

#define BIT_IF(constant, condition) | ((condition) ? BIT(constant) : 0)
enum {
    WORKLOAD_KINDS = 0
#define KIND(constant, reducer, traits, ...) BIT_IF(constant, (traits) & (SCALED | SUSPENDED))
#include "model/kinds.def"
        ,
    CALLER_KINDS = 0
#define KIND(constant, reducer, traits, ...) BIT_IF(constant, (traits)&CALLS_SERVICES)
#include "model/kinds.def"
};
#define OWNER_KINDS (WORKLOAD_KINDS | kinds_that(INTERMEDIATE))

typedef struct KindInfo {
    Mask traits;
    const char *name;        /* Deployment */
    const char *label;       /* deploy, as history prints it; also pod, node, sts, cj */
    const char *resource;    /* deployments */
    const char *group;       /* apps, or "" */
    const char *api_version; /* apps/v1 */
    bool namespaced;
    const char *short_name;              /* kubectl's, where it is not the label */
    const char *only_in;                 /* the one namespace in which it is read, if there is one */
    Kind via;                            /* a workload's INTERMEDIATE kind, if it has one */
    const char *stop_key, *template_key; /* in a workload's spec */
} KindInfo;

const KindInfo *kind_info(Kind kind); /* for KIND_NONE every name is NULL */
/* Any spelling that kubectl takes: Deployment, deploy, deployments.apps. KIND_NONE if unknown. */
Kind kind_parse(const char *text);

Mask kinds_that(Mask traits);      /* that have any of them */
Mask kinds_behind_all(Mask kinds); /* those, and all that tell the state of their objects */

static inline Mask kinds_behind(Kind kind) {
    return kinds_behind_all(BIT(kind));
}

static inline bool kind_is(Kind kind, Mask traits) {
    return kind_info(kind)->traits & traits;
}

static inline bool kind_is_workload(Kind kind) {
    return BIT(kind) & WORKLOAD_KINDS;
}

Kind kind_next(Mask mask, Kind previous); /* KIND_NONE comes before the first and after the last */
#define KIND_FOREACH(kind, mask) for (Kind kind = KIND_NONE; ((kind) = kind_next((mask), (kind))) != KIND_NONE;)

/* As history prints it: shop/deploy/web or node/metal-7; without a KIND, ns/shop; with no namespace either, NULL. */
char *object_spelling(Kind kind, const char *namespace, const char *name);
char *kubectl_target(Kind kind, const char *namespace, const char *name); /* deploy/web -n shop */
