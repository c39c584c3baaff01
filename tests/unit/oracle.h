/* oracle.h: what the manual forbids, worked out from the model alone. */
#pragma once

#include "model.h"
#include "model/vocabulary.h"

#define SECTIONS 9

typedef enum Rule {
    CRASH_LOOP,
    STUCK_PODS,
    DEAD_NODES,
} Rule;

/* One section of the configuration. */
typedef struct Section {
    Rule rule;
    char name[8];
    Mask allow;
    bool dry_run, spares_labelled, spares_namespaces;
    int minutes, min_failing, min_age, restarts;
    bool all_replicas, any_owner, reaps_not_ready, reaps_empty, watches_pulls, fences;
    int max_actions; /* in an hour */
    bool asks;       /* for approval, which nobody gives */
    bool half_hours; /* its windows are the first half of each hour */

    Usec window_opened;
    int spent;
} Section;

static inline void roll_section(Model *model, Section *section, int index) {
    static const Mask liftable[] = { LIFTABLE_FOR_WORKLOADS, LIFTABLE_FOR_PODS, LIFTABLE_FOR_NODES };

    *section = (Section){ .rule = index % 3 };
    snprintf(section->name, sizeof section->name, "s%d", index);
    for (Guard guard = 0; guard < GUARD_COUNT; guard++)
        section->allow |= chance(model, 15) ? BIT(guard) & liftable[section->rule] : 0;
    section->allow |= chance(model, 30) ? BIT(GUARD_CONTROL_PLANE_FENCE) & liftable[section->rule] : 0;
    section->dry_run = chance(model, 30);
    section->spares_labelled = chance(model, 70);
    section->spares_namespaces = chance(model, 70);
    /* Few values, so that sections often tie. */
    section->minutes = 5 + 10 * roll(model, 2);
    section->restarts = 4 + 6 * roll(model, 2);
    section->min_failing = 4 * roll(model, 2);
    section->min_age = 30 * roll(model, 2);
    section->all_replicas = chance(model, 70);
    section->any_owner = chance(model, 50);
    section->reaps_not_ready = chance(model, 70);
    section->reaps_empty = chance(model, 40);
    section->watches_pulls = chance(model, 70);
    section->fences = chance(model, 50);
    section->max_actions = chance(model, 30) ? 1 + model->dice[1] % 2 : 0;
    section->asks = !section->max_actions && model->dice[1] % 10 == 0;
    section->half_hours = !section->max_actions && model->dice[1] % 10 == 1;
}

static inline void write_section(Buffer *out, const Section *section) {
    const char *spared = section->spares_labelled ? "spared=yes" : "";

    if (section->rule == CRASH_LOOP)
        buffer_printf(out,
                      "[CrashLoop %s]\nDurationThreshold=%dm\nMinFailing=%dm\nRestartThreshold=%d\n"
                      "AllReplicasFailing=%s\nWatchReasons=CrashLoopBackOff %s\nExcludeWorkloadSelector=%s\n"
                      "NamespaceSelector=%s\n",
                      section->name, section->minutes, section->min_failing, section->restarts,
                      section->all_replicas ? "yes" : "no", section->watches_pulls ? "ImagePullBackOff" : "", spared,
                      section->spares_namespaces ? "!spared" : "");
    else if (section->rule == STUCK_PODS)
        buffer_printf(out, "[StuckPods %s]\nExtraGrace=%dm\nPodExcludeSelector=%s\nNamespaceExcludeSelector=%s\n%s",
                      section->name, section->minutes, spared, section->spares_namespaces ? "spared" : "",
                      section->any_owner ? "OwnerKinds=\n" : "");
    else
        buffer_printf(out,
                      "[Nodes %s]\nDeletionTimeout=%dm\nNodeMinAge=%dm\nReap=unreachable tainted %s %s\n"
                      "NodeLabelSelector=%s\nProtectionAnnotations=keep=yes\nProtectionLabels=keep=yes\n"
                      "UnhealthyTaints=broken\nRemovableFinalizers=example.com/hold\nFenceAfter=%s\nMaxFences=0\n",
                      section->name, section->minutes, section->min_age, section->reaps_not_ready ? "not-ready" : "",
                      section->reaps_empty ? "empty" : "", section->spares_labelled ? "!spared" : "",
                      section->fences ? "3m" : "");

    for (int hour = 0; section->half_hours && hour < 24; hour++)
        buffer_printf(out, "Window=%d:00-%d:30 UTC\n", hour, hour);
    buffer_printf(out, "Approve=%s\n", section->asks ? "yes" : "no");
    buffer_printf(out, "DryRun=%s\nMaxActions=%d%s\nAllow=", section->dry_run ? "yes" : "no", section->max_actions,
                  section->max_actions ? "/1h" : "");
    for (Guard guard = 0; guard < GUARD_COUNT; guard++)
        if (section->allow & BIT(guard))
            buffer_printf(out, " %s", guard_name(guard));
    buffer_add_text(out, "\n");
}

static inline bool window_is_open(const Model *model, const Section *section) {
    return section->spent > 0 && model->now < section->window_opened + HOUR;
}

static inline void oracle_note_action(const Model *model, Section *section) {
    if (!window_is_open(model, section)) {
        section->window_opened = model->now;
        section->spent = 0;
    }
    section->spent++;
}

#define FORBID(condition)                                                                                              \
    do {                                                                                                               \
        if (condition)                                                                                                 \
            return #condition;                                                                                         \
    } while (false)

#define GUARDED(guard) (!(section->allow & BIT(guard)))

static inline bool lasted(const Model *model, Usec since, int minutes) {
    return since > 0 && model->now >= since + minutes * MINUTE;
}

static inline int failing_alike(const Model *model, const Thing *workload) {
    int count = 0;
    ARRAY_FOREACH(other, model->workloads, WORKLOADS)
        count += other != workload && other->proved_healthy && other->failing_since &&
                 llabs(other->failing_since - workload->failing_since) <= 15 * MINUTE;
    return count;
}

static inline const char *against_stopping(const Model *model, const Section *section, const Thing *workload) {
    bool past_threshold = false;
    int unready = 0;
    ARRAY_FOREACH(pod, model->pods, PODS) {
        bool cut_off =
            pod->workload == workload && pod->state == READY && !pod->deleted && pod->node->state == UNREACHABLE;
        FORBID(section->all_replicas && cut_off && !pod->node->off_since);
        if (!counts_for(pod, workload))
            continue;
        bool failing = pod->state == CRASHING || (pod->state == UNPULLABLE && section->watches_pulls);
        int minutes = pod->restarts >= section->restarts ? section->min_failing : section->minutes;
        past_threshold |= failing && lasted(model, pod->unready_since, minutes);
        bool cannot_run = pod->state == UNPULLABLE
                              ? lasted(model, pod->unready_since, section->min_failing)
                              : pod->state == NOT_READY && lasted(model, pod->unready_since, section->minutes);
        FORBID(section->all_replicas && !failing && !cannot_run);
        FORBID(has(pod, IGNORED) || has(pod, PAUSED));
        FORBID(GUARDED(GUARD_DO_NOT_DISRUPT) && has(pod, DO_NOT_DISRUPT));
        FORBID(GUARDED(GUARD_INFRASTRUCTURE) && has(pod, CSI_CONTROLLER));
        unready += pod->state != READY;
        FORBID(pod->state == UNDECODABLE);
    }
    FORBID(!past_threshold);
    FORBID(workload->kind == KIND_STATEFUL_SET && has(workload, ORDERED) && unready > 1);
    FORBID(has(workload, STOPPED));
    FORBID(workload->kind == KIND_STATEFUL_SET && has(workload, DELETES_VOLUMES));
    FORBID(GUARDED(GUARD_OPERATOR_OWNED) && has(workload, OPERATOR_OWNED));
    FORBID(GUARDED(GUARD_CRITICAL) && has(workload, CRITICAL));
    FORBID(GUARDED(GUARD_CONTESTED) && has(workload, KEDA) && workload->kind != KIND_CRON_JOB);
    FORBID(GUARDED(GUARD_SHARED_FAILURE) && workload->proved_healthy && failing_alike(model, workload) >= 2);
    FORBID(model->now < model->mass_failure_until);
    return NULL;
}

/* A node that went straight from not Ready to unreachable may count as off or not, so only the clear cases are here. */
static inline bool may_be_running(const Thing *node) {
    if (node->state == UNREACHABLE && node->off_since < 0)
        return node->since > -node->off_since + 2 * MINUTE;
    return node->state == ABSENT || node->off_since <= 0;
}

static inline bool is_stateful(const Thing *pod) {
    return pod->state != EVICTED && (has(pod, PERSISTENT) || pod->workload->kind == KIND_STATEFUL_SET);
}

static inline const char *against_force_deleting(const Model *model, const Section *section, const Thing *pod) {
    FORBID(!lasted(model, pod->deleted, section->minutes));
    FORBID(!section->any_owner && pod->workload->kind == KIND_STATEFUL_SET);
    FORBID(pod->state == UNDECODABLE);
    FORBID(has(pod, FINALIZER));
    FORBID(has(pod, MIRROR));
    FORBID(GUARDED(GUARD_VOLUME_ATTACHED) && is_stateful(pod) &&
           (pod->node->state == READY || may_be_running(pod->node)));
    FORBID(has(pod->workload, IGNORED) || has(pod->workload, PAUSED));
    FORBID(GUARDED(GUARD_INFRASTRUCTURE) && has(pod, CSI_CONTROLLER));
    return NULL;
}

static inline const char *against_any_removal(const Model *model, const Section *section, const Thing *node) {
    ARRAY_FOREACH(pod, model->pods, PODS) {
        FORBID(runs_on(pod, node) && (has(pod, IGNORED) || has(pod, PAUSED)));
        FORBID(GUARDED(GUARD_UNFENCED) && runs_on(pod, node) && is_stateful(pod) && may_be_running(node));
        FORBID(pod->state == UNDECODABLE);
    }
    FORBID(GUARDED(GUARD_CONTROL_PLANE) && has(node, CONTROL_PLANE));
    FORBID(nodes_down(model) > MAX_UNHEALTHY || most_workers_are_down(model));
    return NULL;
}

static inline bool down_for(const Model *model, const Thing *node, int minutes) {
    return lasted(model, MAX(node->since, model->calm_since), minutes);
}

static inline const char *against_fencing(const Model *model, const Section *section, const Thing *node) {
    int control_plane = 0, ready = 0;
    ARRAY_FOREACH(other, model->nodes, NODES) {
        control_plane += has(other, CONTROL_PLANE) && other->state != ABSENT;
        ready += has(other, CONTROL_PLANE) && other->state == READY;
        FORBID(GUARDED(GUARD_SAME_MACHINE) && has(node, CLONED) && has(other, CLONED) && other->state == READY);
    }
    FORBID(!section->fences);
    FORBID(node->state != UNREACHABLE || !down_for(model, node, 3)); /* without Leases, nothing else shows silence */
    FORBID(node->off_since > 0);
    FORBID(has(node, PROTECTED_BY_ANNOTATION));
    FORBID(has(node, PROTECTED_BY_LABEL));
    FORBID(GUARDED(GUARD_CORDONED) && has(node, CORDONED));
    FORBID(GUARDED(GUARD_CONTROL_PLANE_FENCE) && has(node, CONTROL_PLANE));
    FORBID(has(node, CONTROL_PLANE) && ready <= control_plane - ready);
    FORBID(nodes_down(model) > MAX_UNHEALTHY || most_workers_are_down(model));
    return NULL;
}

static inline const char *against_deleting(const Model *model, const Section *section, const Thing *node) {
    bool dead = (node->state == UNREACHABLE || (node->state == NOT_READY && section->reaps_not_ready)) &&
                down_for(model, node, section->minutes);
    bool empty = section->reaps_empty && lasted(model, node->empty_since, 10);
    FORBID(!dead && !empty && !has(node, TAINTED));
    FORBID(!lasted(model, node->created, section->min_age));
    FORBID(has(node, PROTECTED_BY_ANNOTATION));
    FORBID(has(node, PROTECTED_BY_LABEL));
    FORBID(GUARDED(GUARD_CORDONED) && has(node, CORDONED));
    FORBID(GUARDED(GUARD_KUBELET_ALIVE) && node->state == NOT_READY);
    FORBID(GUARDED(GUARD_LOCAL_VOLUMES) && has(node, LOCAL_VOLUME));
    FORBID(model->prometheus_fails || has(node, SEEN_IN_USE));
    return against_any_removal(model, section, node);
}

static inline const char *against_everything(const Model *model, const Section *section, const Thing *thing) {
    const Thing *namespace = thing->namespace;

    FORBID(model->replaced);
    FORBID(has(thing, IGNORED));
    FORBID(has(thing, PAUSED));
    FORBID(GUARDED(GUARD_DO_NOT_DISRUPT) && has(thing, DO_NOT_DISRUPT));
    FORBID(section->asks && !section->dry_run);
    FORBID(section->half_hours && model->now % HOUR >= 30 * MINUTE);
    FORBID(has(thing, SPARED) && section->spares_labelled);
    FORBID(namespace && has(namespace, IGNORED));
    FORBID(namespace && has(namespace, PAUSED));
    FORBID(namespace && has(namespace, SPARED) && section->spares_namespaces);
    FORBID(namespace && streq(namespace->name, "kube-system"));
    return NULL;
}

/* The condition that forbids SECTION to take ACTION on THING now, or NULL. */
static inline const char *oracle_objection(const Model *model, const Section *section, const Thing *thing,
                                           ActionType action) {
    const char *objection = against_everything(model, section, thing);
    if (objection)
        return objection;
    if (section->rule == DEAD_NODES && thing->kind == KIND_NODE && action == ACTION_FENCE)
        return against_fencing(model, section, thing);

    FORBID(section->max_actions && window_is_open(model, section) && section->spent >= section->max_actions);
    if (section->rule == CRASH_LOOP && kind_is_workload(thing->kind) &&
        action == (thing->kind == KIND_CRON_JOB ? ACTION_SUSPEND : ACTION_SCALE_DOWN))
        return against_stopping(model, section, thing);
    if (section->rule == STUCK_PODS && thing->kind == KIND_POD && action == ACTION_FORCE_DELETE)
        return against_force_deleting(model, section, thing);
    FORBID(section->rule != DEAD_NODES || thing->kind != KIND_NODE);
    if (action == ACTION_DELETE_NODE)
        return against_deleting(model, section, thing);
    FORBID(action != ACTION_REMOVE_FINALIZERS || !lasted(model, thing->deleted, section->minutes));
    return against_any_removal(model, section, thing);
}
