#include "track/pod.h"

#include "base/text.h"

/* Kubelet's longest back-off is five minutes, and a run that is part of the failure lasts under one. */
#define LONGEST_CYCLE (5 * MINUTE + STABLE_READY)
/* A container that ran this long is restarted at once, with no back-off. */
#define BACK_OFF_RESET (10 * MINUTE)
#define RESTARTING_ALL "RestartingAllContainers"

Usec believable_time(Seconds reported, const Object *object, Usec now) {
    if (!reported)
        return now;
    return MIN(usec_of(MAX(reported, object->created)), now);
}

static Usec run_length(const Run *run) {
    /* A process that could not be started has no start time. */
    return run->started && run->finished > run->started ? usec_of(run->finished - run->started) : 0;
}

static const Run *latest_exit(const Container *container) {
    if (container->now.state == RUN_TERMINATED)
        return &container->now;
    return container->last.state == RUN_TERMINATED ? &container->last : NULL;
}

static bool will_restart(const Pod *pod, const Container *container) {
    if (container->sidecar || (container->restart_rules && container->now.exit_code != 0))
        return true;
    RestartPolicy policy = container->has_policy ? container->restart_policy : pod_detail(pod)->restart_policy;
    if (policy == RESTART_NEVER)
        return false;
    return container->now.exit_code != 0 || (!container->init && policy == RESTART_ALWAYS);
}

/* A kubelet that has lost track of an init container can run it again, under containers that go on serving. */
static bool has_outlived(const Pod *pod, const Container *init) {
    CONTAINER_FOREACH(container, pod)
        if (init->init && !init->sidecar && !container->init && container->now.state == RUN_RUNNING)
            return true;
    return false;
}

const char *container_wait_reason(const Pod *pod, const Container *container) {
    if (pod->ready || has_outlived(pod, container))
        return NULL;
    if (container->now.state == RUN_WAITING)
        return container->now.reason;
    if (container->now.state == RUN_TERMINATED && container->restarts > 0 && will_restart(pod, container) &&
        run_length(&container->now) < BACK_OFF_RESET)
        return "CrashLoopBackOff";
    return NULL;
}

/* A kubelet does not say that a probe has ended a run. The process either obeys SIGTERM or is killed. */
const char *container_killing_probe(const Container *container) {
    const Run *exit = latest_exit(container);
    if (!exit || container->restarts < 2 || word_in(or_else(exit->reason, ""), "OOMKilled " RESTARTING_ALL) ||
        (exit->exit_code != 0 && exit->exit_code != 137 && exit->exit_code != 143))
        return NULL;
    if (!container->startup_probe)
        return container->liveness_probe ? "liveness" : NULL;
    if (!container->liveness_probe)
        return "startup";
    return container->starting ? "startup or liveness" : "liveness";
}

/* A container that the kubelet itself ends is started again in the same breath, so no back-off need ever show. */
const char *container_fault(const Pod *pod, const Container *container, Usec now) {
    const char *reason = container_wait_reason(pod, container);
    const Run *last = &container->last;
    if (reason || pod->ready || container->ready || container->now.state != RUN_RUNNING ||
        last->state != RUN_TERMINATED || container->restarts < 2 || has_outlived(pod, container))
        return reason;

    Usec lasted = run_length(last);
    if (now - usec_of(container->now.started) > lasted + lasted / 2 + STABLE_READY)
        return NULL;
    if (streq(last->reason, RESTARTING_ALL))
        return RESTARTING_ALL;
    bool served = lasted >= BACK_OFF_RESET && usec_of(pod->ready_changed) > usec_of(last->started) + STABLE_READY;
    return container_killing_probe(container) && !served ? "CrashLoopBackOff" : NULL;
}

const char *container_exit_reason(const Container *container) {
    if ((container->init && !container->sidecar) || container->starting || container->now.state == RUN_TERMINATED)
        return NULL;
    return container->last.state == RUN_TERMINATED ? container->last.reason : NULL;
}

const char *pod_trouble(const Pod *pod) {
    CONTAINER_FOREACH(container, pod) {
        const char *reason = container_wait_reason(pod, container);
        if (reason && !streq(reason, "ContainerCreating") && !streq(reason, "PodInitializing"))
            return reason;
    }
    return NULL;
}

const char *pod_obstacle(const Pod *pod) {
    if (!pod_detail(pod))
        return NULL;
    if (pod_detail(pod)->unscheduled)
        return pod_detail(pod)->unscheduled;
    if (pod_trouble(pod))
        return pod_trouble(pod);
    CONTAINER_FOREACH(container, pod)
        if (container->now.state != RUN_WAITING)
            return NULL;
    return pod_detail(pod)->n_containers ? pod_detail(pod)->containers[0].now.reason : NULL;
}

bool pod_is_active(const Pod *pod) {
    return !pod->finished && !pod->object.deleted;
}

int32_t pod_restarts(const Pod *pod) {
    int32_t most = 0;
    CONTAINER_FOREACH(container, pod)
        most = MAX(most, container->restarts);
    return most;
}

/* The latest exit of a container that has been restarted, or NULL. */
static const Run *pod_last_exit(const Pod *pod) {
    const Run *last = NULL;
    CONTAINER_FOREACH(container, pod) {
        const Run *run = container->restarts > 0 ? latest_exit(container) : NULL;
        if (run && (!last || run->finished > last->finished))
            last = run;
    }
    return last;
}

/* The pod was Ready while nobody looked. Its restarts tell whether that was only a moment. */
static bool kept_looping(const PodMemory *old, const Pod *pod, Usec now) {
    if (now - old->noted_at < STABLE_READY)
        return true;
    const Run *last = pod_last_exit(pod);
    int64_t restarts = (int64_t)pod_restarts(pod) - old->restarts;
    return last && run_length(last) < STABLE_READY && restarts > 0 &&
           now - old->noted_at <= (restarts + 1) * LONGEST_CYCLE;
}

static Usec failure_start(const PodMemory *old, const Pod *before, const Pod *pod, Usec now) {
    Usec reported = believable_time(pod->ready_changed, &pod->object, now);

    if (old->ready_since)
        return now - old->ready_since < STABLE_READY ? old->unready_since : now;
    if (!old->unready_since)
        return before && before->ready ? now : reported;
    if (pod->ready_changed <= old->transition)
        return old->unready_since;
    /* Without an earlier transition it was only waiting for a node. */
    if (old->transition && kept_looping(old, pod, now))
        return old->unready_since;
    return MAX(reported, old->noted_at);
}

/* Its kubelet has reported on it, and nothing but readiness is amiss: it may be loading data for an hour. */
static bool is_merely_unready(const Pod *pod, Usec now) {
    if (pod_trouble(pod))
        return false;
    const Run *last = pod_last_exit(pod);
    return pod_detail(pod) && pod_detail(pod)->n_containers &&
           (!last || now - usec_of(last->finished) >= BACK_OFF_RESET);
}

PodMemory pod_memory_advance(PodMemory old, const Pod *before, const Pod *pod, Usec now, Usec exit_gap) {
    PodMemory memory = old;
    memory.uid = pod->object.uid;

    if (!pod->ready) {
        memory.unready_since = failure_start(&old, before, pod, now);
        memory.ready_since = 0;
    } else if (old.unready_since && !old.ready_since)
        memory.ready_since = before ? now : believable_time(pod->ready_changed, &pod->object, now);

    if (memory.ready_since && now - memory.ready_since >= STABLE_READY)
        memory.unready_since = memory.ready_since = 0;

    if (memory.unready_since != old.unready_since)
        memory.trouble_since = 0;
    else if (!old.trouble_since && before && is_merely_unready(before, now) && !is_merely_unready(pod, now))
        memory.trouble_since = now;

    const Run *last = pod_last_exit(pod);
    if (last && last->finished > old.last_exit) {
        if (!old.exits_since || usec_of(last->finished - old.last_exit) > exit_gap)
            memory.exits_since = believable_time(last->finished, &pod->object, now);
        memory.last_exit = last->finished;
    }

    memory.noted_at = now;
    memory.transition = pod->ready_changed;
    memory.restarts = pod_restarts(pod);
    return memory;
}

bool pod_memory_needed(const PodMemory *memory, Usec now, Usec exit_gap) {
    if (memory->unready_since && (!memory->ready_since || now - memory->ready_since < STABLE_READY))
        return true;
    return memory->exits_since && now - usec_of(memory->last_exit) < exit_gap;
}
