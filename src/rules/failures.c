#include "rules/failures.h"

#include "base/text.h"

const char *watched_wait(const CrashLoopSettings *settings, const Pod *pod, const Container *container, Usec now) {
    const char *reason = container_fault(pod, container, now);
    return strv_contains(settings->watch_reasons, reason) ? reason : NULL;
}

Usec exit_window_end(const CrashLoopSettings *settings, const Container *container) {
    return usec_add(usec_of(container->last.finished), settings->restart_window);
}

const char *watched_exit(const CrashLoopSettings *settings, const Container *container, Usec now) {
    const char *reason = container_exit_reason(container);
    bool matches = strv_contains(settings->watch_termination_reasons, reason) &&
                   container->restarts >= settings->restart_threshold && container->last.finished &&
                   now <= exit_window_end(settings, container);
    return matches ? reason : NULL;
}

const char *container_failure(const Policy *policy, const Pod *pod, const Container *container, Usec now) {
    const char *reason = watched_wait(&policy->crash_loop, pod, container, now);
    return reason ? reason : watched_exit(&policy->crash_loop, container, now);
}

Usec min_failing(const CrashLoopSettings *settings) {
    return MIN(settings->min_failing, settings->duration_threshold);
}

const char *lasting_obstacle(const CrashLoopSettings *settings, const Replica *replica, Usec now) {
    const Pod *pod = replica->pod;
    const char *obstacle = pod_obstacle(pod);
    if (!obstacle)
        return NULL;
    bool unscheduled = pod_detail(pod)->unscheduled;
    Usec since = unscheduled ? usec_of(pod->object.created) : replica->memory.unready_since;
    /* To pull a large image takes long. */
    Usec wait = unscheduled || pod_trouble(pod) ? min_failing(settings) : settings->duration_threshold;
    return now >= usec_add(since, wait) ? obstacle : NULL;
}

static char *describe_pod(const Facts *facts, const CrashLoopSettings *settings, const Replica *replica) {
    const Pod *pod = replica->pod;
    Usec unready = replica->memory.unready_since;
    bool for_long = !pod->ready && unready && facts->now >= usec_add(unready, min_failing(settings));
    if (pod_obstacle(pod) && (for_long || pod_detail(pod)->unscheduled))
        return xasprintf("pod %s is %s%s", pod->object.name, pod_detail(pod)->unscheduled ? "" : "in ",
                         pod_obstacle(pod));
    CONTAINER_FOREACH(container, pod) {
        if (pod->ready && container->restarts >= settings->restart_threshold && container_killing_probe(container) &&
            facts->now <= exit_window_end(settings, container))
            return xasprintf("pod %s runs, although the %s probe of %s keeps killing it", pod->object.name,
                             container_killing_probe(container), container->name);
    }
    return for_long && pod_detail(pod) && pod_detail(pod)->n_containers && !kind_is(facts->object->kind, RUNS_JOBS)
               ? xasprintf("pod %s has not been Ready since %s", pod->object.name, format_time(unready).text)
               : NULL;
}

char *describe_left_alone(const Facts *facts, const CrashLoopSettings *settings) {
    const Replicas *replicas = &facts->replicas;
    ARRAY_FOREACH(replica, replicas->items, replicas->count) {
        char *amiss = replica->current ? describe_pod(facts, settings, replica) : NULL;
        if (amiss)
            return amiss;
    }
    if (replicas->stuck_job)
        return xasprintf("its old Job %s cannot run", replicas->stuck_job->object.name);
    const Job *job = replicas->newest_job;
    if (!replicas->count && replicas->failed_pod && job && !job->finished &&
        uid_equal(replicas->failed_pod->object.owner->uid, job->object.uid))
        return xasprintf("pod %s has failed, and its Job tries again", replicas->failed_pod->object.name);
    if (replicas->count > 0 || !kind_is(facts->object->kind, SCALED))
        return NULL;
    return xstrdup(replicas->left_out ? "each of its pods has ended, is terminating or is on an unreachable node"
                                      : "its controller has made no pod");
}
