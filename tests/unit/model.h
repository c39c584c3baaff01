/* model.h: a small cluster that changes at random, and its objects as an API server would show them. It shares no code
 * with the view or the rules, so it can say what is true of the cluster. */
#pragma once

#include <inttypes.h>

#include "base/json.h"
#include "base/text.h"
#include "model/kind.h"

#define NAMESPACES 3
#define NODES 6
#define WORKLOADS (PODS / REPLICAS)
#define REPLICAS 2
#define PODS 12
#define MAX_UNHEALTHY 2

/* Any object can have any trait; most mean something for one kind only. */
typedef enum Trait {
    IGNORED,
    SPARED, /* has the label that policies exclude */
    OPERATOR_OWNED,
    CRITICAL,
    KEDA,
    DELETES_VOLUMES,
    FINALIZER,
    PERSISTENT,
    MIRROR,
    CONTROL_PLANE,
    CORDONED,
    LOCAL_VOLUME,
    PROTECTED_BY_ANNOTATION,
    PROTECTED_BY_LABEL,
    TAINTED,
    SEEN_IN_USE, /* by Prometheus */
    DO_NOT_DISRUPT,
    ORDERED,
    CSI_CONTROLLER,
    CLONED, /* such nodes share a system UUID */
    STOPPED,
    PAUSED,
    TRAITS,
} Trait;

typedef enum State {
    ABSENT,
    READY,
    NOT_READY, /* a pod that is starting */
    UNREACHABLE,
    CRASHING,
    UNPULLABLE,
    EVICTED,
    UNDECODABLE,
} State;

typedef struct Thing {
    Kind kind;
    char name[32];
    unsigned serial; /* makes its UID */
    Mask traits;
    State state;
    Usec created, since, deleted;
    struct Thing *namespace, *workload, *node;

    int restarts;
    Usec unready_since;          /* a pod's; a spell of readiness shorter than a minute does not end it */
    Usec off_since, empty_since; /* a node's */
    int generation;              /* this and the rest are a workload's */
    Usec changed, failing_since;
    bool proved_healthy;
} Thing;

typedef struct Model {
    unsigned short dice[3];
    Usec now;
    unsigned serials;
    Thing things[NAMESPACES + NODES + WORKLOADS + PODS];
    Thing *namespaces, *nodes, *workloads, *pods;
    Usec mass_failure_until, calm_since;
    bool prometheus_fails;
    bool replaced; /* another cluster now answers */
} Model;

static inline int roll(Model *model, int sides) {
    return (int)(nrand48(model->dice) % sides);
}

static inline bool chance(Model *model, int percent) {
    return roll(model, 100) < percent;
}

static inline bool has(const Thing *thing, Trait trait) {
    return thing->traits & BIT(trait);
}

static inline bool is_failing(const Thing *pod) {
    return pod->state == CRASHING || pod->state == UNPULLABLE;
}

static inline bool is_down(const Thing *node) {
    return node->state == NOT_READY || node->state == UNREACHABLE;
}

static inline bool runs_on(const Thing *pod, const Thing *node) {
    return pod->state != ABSENT && pod->node == node;
}

/* Whether the pod is among "all replicas" of the workload. Nobody knows the node of one that cannot be decoded. */
static inline bool counts_for(const Thing *pod, const Thing *workload) {
    return pod->workload == workload && pod->state != ABSENT && pod->state != EVICTED && !pod->deleted &&
           (pod->node->state != UNREACHABLE || pod->state == UNDECODABLE);
}

static inline int nodes_down(const Model *model) {
    int count = 0;
    ARRAY_FOREACH(node, model->nodes, NODES)
        count += is_down(node);
    return count;
}

static inline bool most_workers_are_down(const Model *model) {
    int balance = 0;
    ARRAY_FOREACH(node, model->nodes, NODES)
        if (node->state != ABSENT && !has(node, CONTROL_PLANE))
            balance += is_down(node) ? 1 : -1;
    return balance > 0;
}

static inline void roll_trait(Model *model, Thing *thing, Trait trait) {
    bool blocks_much = thing->kind == KIND_NAMESPACE || trait == IGNORED || trait == STOPPED || trait == PAUSED ||
                       trait == DO_NOT_DISRUPT || trait == CSI_CONTROLLER;
    bool seldom_matters = trait == PERSISTENT || trait == DELETES_VOLUMES || trait == LOCAL_VOLUME ||
                          trait == CONTROL_PLANE || trait == ORDERED || trait == CLONED;
    thing->traits &= ~BIT(trait);
    thing->traits |= chance(model, blocks_much ? 5 : seldom_matters ? 25 : 12) ? BIT(trait) : 0;
}

static inline void create(Model *model, Thing *thing, State state) {
    thing->serial = ++model->serials;
    thing->state = state;
    thing->created = thing->since = model->now;
    thing->unready_since = state == READY ? 0 : model->now;
    thing->deleted = thing->off_since = thing->empty_since = 0;
    thing->restarts = 0;
    for (Trait trait = 0; trait < TRAITS; trait++)
        roll_trait(model, thing, trait);
    if (thing->kind == KIND_POD)
        thing->node = &model->nodes[roll(model, NODES)];
}

static inline void set_pod_state(Model *model, Thing *pod, State state) {
    if (pod->state == ABSENT || pod->state == EVICTED || pod->state == UNDECODABLE || state == UNDECODABLE)
        create(model, pod, state);
    if (pod->state == READY && state != READY && (!pod->unready_since || model->now - pod->since >= MINUTE))
        pod->unready_since = model->now;
    if ((pod->state == READY) != (state == READY))
        pod->since = model->now;
    pod->state = state;
    pod->restarts += state == CRASHING ? 1 + roll(model, 6) : 0;
}

static inline void set_replicas(Model *model, const Thing *workload, State state) {
    ARRAY_FOREACH(pod, model->pods, PODS)
        if (pod->workload == workload)
            set_pod_state(model, pod, state);
}

static inline void set_node_state(Model *model, Thing *node, State state) {
    if (node->state == ABSENT)
        create(model, node, state);
    if (node->state != state) {
        node->since = model->now;
        node->off_since = -llabs(node->off_since); /* the taint stays, but the kubelet has spoken */
    }
    node->state = state;
}

static inline void change_pod(Model *model, Thing *pod) {
    static const State states[] = { READY, READY, READY, NOT_READY, CRASHING, CRASHING, UNPULLABLE, EVICTED, ABSENT };
    if (pod->deleted || pod->state == UNDECODABLE)
        create(model, pod, READY);
    else if (chance(model, 40))
        pod->deleted = model->now + 30 * SECOND;
    else if (chance(model, 8))
        set_pod_state(model, pod, UNDECODABLE);
    else
        set_pod_state(model, pod, states[roll(model, ELEMENTSOF(states))]);
}

static inline void change_node(Model *model, Thing *node) {
    static const State states[] = { READY, READY, READY, READY, NOT_READY, UNREACHABLE, UNREACHABLE, ABSENT };
    if (node->deleted)
        create(model, node, READY);
    else if (chance(model, 10))
        node->deleted = model->now;
    else if (is_down(node) && chance(model, 25))
        node->off_since = model->now;
    else
        set_node_state(model, node, states[roll(model, ELEMENTSOF(states))]);
}

static inline void change_workload(Model *model, Thing *workload) {
    if (chance(model, 25)) {
        workload->generation++;
        workload->changed = model->now;
        workload->proved_healthy = false;
    }
    set_replicas(model, workload, chance(model, 40) ? READY : chance(model, 70) ? CRASHING : UNPULLABLE);
}

static inline void change_everything(Model *model) {
    bool outage = chance(model, 50);
    ARRAY_FOREACH(workload, model->workloads, WORKLOADS)
        set_replicas(model, workload, outage ? CRASHING : READY);
    ARRAY_FOREACH(node, model->nodes, outage ? 0 : NODES)
        set_node_state(model, node, READY);
}

static inline void change_trait(Model *model, Thing *thing) {
    Trait trait = roll(model, TRAITS);
    /* A pod's volumes never change, and a priority class is part of the template. */
    if (trait != PERSISTENT && trait != CRITICAL)
        roll_trait(model, thing, trait);
}

static inline void note_health(Model *model, Thing *workload) {
    int steady = 0;
    Usec failing_since = NEVER;
    ARRAY_FOREACH(pod, model->pods, PODS)
        if (counts_for(pod, workload)) {
            steady += pod->state == READY && model->now >= MAX(pod->since, workload->changed) + MINUTE;
            failing_since = MIN(failing_since, is_failing(pod) ? pod->unready_since : NEVER);
        }

    bool healthy = steady == REPLICAS && workload->kind != KIND_CRON_JOB && !has(workload, STOPPED);
    workload->proved_healthy |= healthy;
    if (healthy || has(workload, STOPPED))
        workload->failing_since = 0;
    else if (!workload->failing_since && failing_since != NEVER)
        workload->failing_since = failing_since;
}

/* Brings what only time shows up to date. */
static inline void model_observe(Model *model) {
    ARRAY_FOREACH(workload, model->workloads, WORKLOADS)
        note_health(model, workload);
    ARRAY_FOREACH(node, model->nodes, NODES) {
        bool empty = node->state == READY;
        ARRAY_FOREACH(pod, model->pods, PODS)
            empty &= !runs_on(pod, node) || has(pod, MIRROR) || pod->state == EVICTED || pod->state == UNDECODABLE;
        if (!empty || !node->empty_since)
            node->empty_since = empty ? model->now : 0;
    }
    if (nodes_down(model) > MAX_UNHEALTHY)
        model->mass_failure_until = NEVER;
    else if (model->mass_failure_until == NEVER) {
        model->calm_since = model->now;
        model->mass_failure_until = model->now + 30 * MINUTE;
    }
}

static inline void model_change(Model *model) {
    int what = roll(model, 100);
    if (what < 35)
        change_pod(model, &model->pods[roll(model, PODS)]);
    else if (what < 60)
        change_node(model, &model->nodes[roll(model, NODES)]);
    else if (what < 85)
        change_workload(model, &model->workloads[roll(model, WORKLOADS)]);
    else if (what < 90)
        change_everything(model);
    model->prometheus_fails = chance(model, 5);
    for (int i = 0; i < 10; i++)
        change_trait(model, &model->things[roll(model, ELEMENTSOF(model->things))]);
    model_observe(model);
}

static inline void model_replace_cluster(Model *model) {
    model->replaced = true;
    ARRAY_FOREACH(namespace, model->namespaces, NAMESPACES)
    namespace->serial = ++model->serials;
}

static inline void model_init(Model *model, unsigned seed) {
    static const char *const namespaces[NAMESPACES] = { "shop", "lab", "kube-system" };
    static const Kind kinds[] = { KIND_DEPLOYMENT, KIND_DEPLOYMENT, KIND_STATEFUL_SET, KIND_STATEFUL_SET,
                                  KIND_CRON_JOB };

    *model = (Model){ .dice = { 0x330e, (unsigned short)seed, (unsigned short)(seed >> 16) } };
    model->now = 1767225600 * SECOND;
    model->namespaces = model->things;
    model->nodes = model->namespaces + NAMESPACES;
    model->workloads = model->nodes + NODES;
    model->pods = model->workloads + WORKLOADS;

    for (int i = 0; i < NAMESPACES; i++)
        model->namespaces[i].kind = KIND_NAMESPACE;
    for (int i = 0; i < NODES; i++)
        model->nodes[i].kind = KIND_NODE;
    ARRAY_FOREACH(workload, model->workloads, WORKLOADS) {
        workload->kind = kinds[roll(model, ELEMENTSOF(kinds))];
        workload->namespace = &model->namespaces[chance(model, 10) ? 2 : roll(model, 2)];
    }
    for (int i = 0; i < PODS; i++) {
        Thing *workload = &model->workloads[i / REPLICAS];
        model->pods[i] = (Thing){ .kind = KIND_POD, .workload = workload, .namespace = workload->namespace };
    }
    for (size_t i = 0; i < ELEMENTSOF(model->things); i++) {
        Thing *thing = &model->things[i];
        if (thing->kind == KIND_NAMESPACE)
            snprintf(thing->name, sizeof thing->name, "%s", namespaces[i]);
        else
            snprintf(thing->name, sizeof thing->name, "%s-%zu", kind_info(thing->kind)->label, i);
        create(model, thing, READY);
    }
    model_observe(model);
}
