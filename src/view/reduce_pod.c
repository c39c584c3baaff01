#include "view/reduce.h"

static const Wire__Condition *condition_of(const Wire__PodStatus *status, const char *type) {
    ARRAY_FOREACH(condition, status->conditions, status->n_conditions)
        if (streq((*condition)->type, type))
            return *condition;
    return NULL;
}

static bool condition_is(const Wire__Condition *condition, const char *status) {
    return condition && streq(condition->status, status);
}

/* The condition that says whether the pod is ready, and since when. */
static const Wire__Condition *deciding_condition(const Wire__PodStatus *status) {
    const Wire__Condition *containers = condition_of(status, "ContainersReady"), *all = condition_of(status, "Ready");
    return condition_is(containers, "False") || !all ? containers : all;
}

static bool any_troubled(Wire__ContainerStatus *const *statuses, size_t count) {
    ARRAY_FOREACH(status, statuses, count)
        if ((*status)->restart_count > 0 || ((*status)->state && (*status)->state->waiting))
            return true;
    return false;
}

static bool all_ended(Wire__ContainerStatus *const *statuses, size_t count) {
    ARRAY_FOREACH(status, statuses, count)
        if (!(*status)->state || !(*status)->state->terminated)
            return false;
    return true;
}

static bool has_exited(const Wire__PodSpec *spec, const Wire__PodStatus *status) {
    return status->n_container_statuses >= MAX(spec->n_containers, 1) &&
           status->n_init_container_statuses >= spec->n_init_containers &&
           all_ended(status->container_statuses, status->n_container_statuses) &&
           all_ended(status->init_container_statuses, status->n_init_container_statuses) &&
           all_ended(status->ephemeral_container_statuses, status->n_ephemeral_container_statuses);
}

/* As Kubernetes has it, the first toleration that matches decides. */
static bool tolerates_out_of_service(const Wire__PodSpec *spec) {
    ARRAY_FOREACH(each, spec->tolerations, spec->n_tolerations) {
        const Wire__Toleration *toleration = *each;
        if ((isempty(toleration->key) || streq(toleration->key, OUT_OF_SERVICE_TAINT)) &&
            (isempty(toleration->effect) || streq(toleration->effect, "NoExecute")) &&
            (streq(toleration->operator_, "Exists") || streq(toleration->value, "nodeshutdown")))
            return !toleration->has_toleration_seconds;
    }
    return false;
}

static void read_extras(Pod *pod, const Wire__Meta *meta, const Wire__PodSpec *spec, PodDetail *detail) {
    PodExtras extras = { .detail = detail, .foreign = foreign_marks_of(KIND_POD, meta, NULL) };
    read_programs(pod, &extras, meta, spec);
    read_volumes(pod, &extras, spec);

    const Wire__PodNodeAffinity *affinity = spec->affinity ? spec->affinity->node_affinity : NULL;
    /* A term that makes no sense admits no node, for the scheduler too. */
    if (!pod->node && !pod->finished)
        (void)read_placement(&extras.placement, spec->node_selector, spec->n_node_selector,
                             affinity ? affinity->required_during_scheduling_ignored_during_execution : NULL);

    if (detail || extras.claims || extras.host_data || extras.storage_system || extras.foreign.protection ||
        extras.placement.terms || extras.placement.node_names) {
        pod->extras = NEW(PodExtras);
        *pod->extras = extras;
    }
}

static Run run_of(const Wire__ContainerState *state) {
    if (state && state->waiting)
        return (Run){
            .state = RUN_WAITING,
            .reason = atom_get(state->waiting->reason),
            .message = atom_of(&state->waiting->message),
        };
    if (state && state->running)
        return (Run){ .state = RUN_RUNNING, .started = seconds_of(state->running->started_at) };
    if (state && state->terminated)
        return (Run){
            .state = RUN_TERMINATED,
            .reason = atom_get(state->terminated->reason),
            .message = atom_of(&state->terminated->message),
            .exit_code = state->terminated->exit_code,
            .started = seconds_of(state->terminated->started_at),
            .finished = seconds_of(state->terminated->finished_at),
        };
    return (Run){ .state = RUN_NONE };
}

static RestartPolicy restart_policy_of(const char *name) {
    if (streq(name, "Never"))
        return RESTART_NEVER;
    return streq(name, "OnFailure") ? RESTART_ON_FAILURE : RESTART_ALWAYS;
}

static Container container_of(const Wire__ContainerStatus *status, const Wire__PodSpec *spec, bool init) {
    Container container = {
        .name = atom_get(status->name),
        .now = run_of(status->state),
        .last = run_of(status->last_state),
        .restarts = status->restart_count,
        .init = init,
        .starting = status->has_started && !status->started,
        .ready = status->ready,
    };
    if (container.now.state == RUN_WAITING && is_pull_failure(container.now.reason))
        container.pull_failure = streq(container.now.reason, "RegistryUnavailable")
                                     ? PULL_NO_ANSWER
                                     : pull_failure_of(&status->state->waiting->message);
    Wire__Container *const *declared = init ? spec->init_containers : spec->containers;
    size_t n_declared = init ? spec->n_init_containers : spec->n_containers;

    ARRAY_FOREACH(candidate, declared, n_declared)
        if (streq((*candidate)->name, status->name)) {
            container.image = atom_get((*candidate)->image);
            container.has_policy = !isempty((*candidate)->restart_policy);
            container.restart_policy = restart_policy_of((*candidate)->restart_policy);
            container.liveness_probe = (*candidate)->liveness_probe;
            container.startup_probe = (*candidate)->startup_probe;
            container.restart_rules = (*candidate)->n_restart_policy_rules > 0;
            container.sidecar = init && streq((*candidate)->restart_policy, "Always");
            break;
        }
    return container;
}

static PodDetail *detail_new(const Wire__Meta *meta, const Wire__PodSpec *spec, const Wire__PodStatus *status) {
    size_t count = status->n_container_statuses + status->n_init_container_statuses;
    PodDetail *detail = xcalloc(1, sizeof *detail + count * sizeof(Container));

    detail->containers = (Container *)(detail + 1);
    ARRAY_FOREACH(each, status->container_statuses, status->n_container_statuses)
        detail->containers[detail->n_containers++] = container_of(*each, spec, false);
    ARRAY_FOREACH(each, status->init_container_statuses, status->n_init_container_statuses)
        detail->containers[detail->n_containers++] = container_of(*each, spec, true);

    detail->restart_policy = restart_policy_of(spec->restart_policy);
    detail->finalizers = strv_of(meta->finalizers, meta->n_finalizers);
    const Wire__Condition *scheduled = condition_of(status, "PodScheduled");
    if (condition_is(scheduled, "False") && isempty(spec->node_name))
        detail->unscheduled = atom_get(or_else(scheduled->reason, "Unschedulable"));
    return detail;
}

static void detail_free(PodDetail *detail) {
    if (!detail)
        return;
    ARRAY_FOREACH(each, detail->containers, detail->n_containers)
        ATOMS_UNREF(each->name, each->image, each->now.reason, each->now.message, each->last.reason,
                    each->last.message);
    atom_unref(detail->unscheduled);
    strv_free(detail->finalizers);
    free(detail);
}

static bool has_finished(const Wire__PodStatus *status) {
    return streq(status->phase, "Succeeded") || streq(status->phase, "Failed");
}

static bool needs_detail(const void *message) {
    const Wire__PodStatus *status = ((const Wire__Pod *)message)->status;
    return seconds_of(metadata_of(message)->deletion_timestamp) != 0 ||
           (!condition_is(deciding_condition(status), "True") && !has_finished(status)) ||
           (streq(status->phase, "Failed") && has_owner_of_kind(metadata_of(message), "Job")) ||
           any_troubled(status->container_statuses, status->n_container_statuses) ||
           any_troubled(status->init_container_statuses, status->n_init_container_statuses);
}

static void read_pod(Pod *pod, const Wire__Pod *message) {
    const Wire__Meta *meta = message->metadata;
    const Wire__Condition *readiness = deciding_condition(message->status);
    pod->ready = condition_is(readiness, "True");
    if (pod->ready || condition_is(readiness, "False"))
        pod->ready_changed = seconds_of(readiness->last_transition_time);
    pod->finished = has_finished(message->status);
    pod->mirror = annotation_of(meta, MIRROR_KEY) != NULL;
    pod->daemon = has_owner_of_kind(meta, "DaemonSet");
    pod->exited = has_exited(message->spec, message->status);
    pod->tolerates_out_of_service = tolerates_out_of_service(message->spec);
    pod->node = atom_get(message->spec->node_name);
    read_extras(pod, meta, message->spec,
                needs_detail(message) ? detail_new(meta, message->spec, message->status) : NULL);
}

static void pod_done(Object *object) {
    const Pod *pod = (Pod *)object;
    const PodExtras *extras = pod_extras(pod);
    ATOMS_UNREF(pod->node, extras->host_data, extras->foreign.owner, extras->foreign.protection);
    strv_free(extras->claims);
    placement_done(&extras->placement);
    detail_free(extras->detail);
    free(pod->extras);
}
REDUCER(pod_reducer, Pod, wire__pod__descriptor, read_pod, .done = pod_done, .labelled_if = needs_detail);
