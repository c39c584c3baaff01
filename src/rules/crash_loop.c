/* [CrashLoop]: scale down, or suspend, a workload whose pods will not start. */
#include <inttypes.h>

#include "rules/trial.h"

/* One pod's failure. */
typedef struct Failure {
    const char *reason; /* NULL if it is not failing */
    bool exits;         /* it matched on how it exits, not on why it waits */
    int32_t restarts;
    Usec since, due;
    Usec began; /* as MinFailing counts: without the time that it was merely unready */
    Usec until; /* when its last exit leaves RestartWindow */
} Failure;

/* What a workload's pods add up to. The counts leave out a CronJob's older Jobs. */
typedef struct Tally {
    size_t pods, failing;
    const Pod *sound;      /* one that is not failing */
    const char *unwatched; /* a reason for which a container waits that the policy does not list */
    Failure first;         /* the failure that comes due first */
    Usec latest_since, until;
} Tally;

static const char *watched_wait(const CrashLoopSettings *settings, const Pod *pod, const Container *container) {
    const char *reason = container_wait_reason(pod, container);
    return strv_contains(settings->watch_reasons, reason) ? reason : NULL;
}

static Usec window_end(const CrashLoopSettings *settings, const Container *container) {
    return usec_add(usec_of(container->last.finished), settings->restart_window);
}

static const char *watched_exit(const CrashLoopSettings *settings, const Container *container, Usec now) {
    const char *reason = container_exit_reason(container);
    bool matches = strv_contains(settings->watch_termination_reasons, reason) &&
                   container->restarts >= settings->restart_threshold && container->last.finished &&
                   now <= window_end(settings, container);
    return matches ? reason : NULL;
}

const char *container_failure(const Policy *policy, const Pod *pod, const Container *container, Usec now) {
    const char *reason = watched_wait(&policy->crash_loop, pod, container);
    return reason ? reason : watched_exit(&policy->crash_loop, container, now);
}

static Usec min_failing(const CrashLoopSettings *settings) {
    return MIN(settings->min_failing, settings->duration_threshold);
}

/* A restore or a new pod template starts the clock over, for the pods that are left from before too. */
static Usec clock_start(const Facts *facts, Usec since) {
    Usec start = MAX(since ? since : facts->now, MAX(facts->memory->restored_at, facts->memory->template_since));
    /* The process that stored these times may have put the server's clock a little later than this one does. */
    return MIN(start, facts->now);
}

static Failure waiting_failure(const Facts *facts, const CrashLoopSettings *settings, const Replica *replica) {
    CONTAINER_FOREACH(container, replica->pod) {
        Failure failure = { .reason = watched_wait(settings, replica->pod, container), .until = NEVER };
        if (!failure.reason)
            continue;
        failure.restarts = pod_restarts(replica->pod);
        failure.since = clock_start(facts, replica->memory.unready_since);
        failure.began = MAX(failure.since, replica->memory.trouble_since);
        failure.due = usec_add(failure.began, min_failing(settings));
        if (failure.restarts < settings->restart_threshold)
            failure.due = MAX(failure.due, usec_add(failure.since, settings->duration_threshold));
        return failure;
    }
    return (Failure){ .due = NEVER };
}

static Failure exiting_failure(const Facts *facts, const CrashLoopSettings *settings, const Replica *replica) {
    CONTAINER_FOREACH(container, replica->pod) {
        Failure failure = { .reason = watched_exit(settings, container, facts->now), .exits = true };
        if (!failure.reason)
            continue;
        const PodMemory *memory = &replica->memory;
        failure.restarts = container->restarts;
        failure.since =
            clock_start(facts, MIN(memory->exits_since, memory->unready_since ? memory->unready_since : NEVER));
        failure.began = failure.since;
        failure.due = usec_add(failure.since, min_failing(settings));
        /* One exit, and health ever since, has not lasted. */
        if (replica->pod->ready && failure.due > MAX(failure.since, usec_of(container->last.finished)) + STABLE_READY)
            failure.due = NEVER;
        failure.until = usec_add(window_end(settings, container), 1);
        return failure;
    }
    return (Failure){ .due = NEVER };
}

static Failure pod_failure(const Facts *facts, const CrashLoopSettings *settings, const Replica *replica) {
    Failure waiting = waiting_failure(facts, settings, replica);
    Failure exiting = exiting_failure(facts, settings, replica);
    if (!waiting.reason)
        return exiting;
    if (exiting.due < waiting.due) {
        waiting.since = waiting.began = exiting.since;
        waiting.due = exiting.due;
    }
    return waiting;
}

static const char *unwatched_wait(const Pod *pod) {
    CONTAINER_FOREACH(container, pod)
        if (container_trouble(pod, container))
            return container_trouble(pod, container);
    return NULL;
}

static Tally tally_replicas(const Facts *facts, const CrashLoopSettings *settings) {
    Tally tally = { .first.due = NEVER, .until = NEVER };
    ARRAY_FOREACH(replica, facts->replicas.items, facts->replicas.count) {
        Failure failure = pod_failure(facts, settings, replica);
        if (failure.reason) {
            tally.until = MIN(tally.until, failure.until);
            if (!tally.first.reason || failure.due < tally.first.due)
                tally.first = failure;
        }
        if (!replica->current)
            continue;

        tally.pods++;
        if (failure.reason) {
            tally.failing++;
            tally.latest_since = MAX(tally.latest_since, failure.began);
        } else if (!tally.sound)
            tally.sound = replica->pod;
        if (!failure.reason && !tally.unwatched)
            tally.unwatched = unwatched_wait(replica->pod);
    }
    return tally;
}

static bool fails_in(const Facts *facts, const Policy *policy, const Pod *pod, Atom name) {
    CONTAINER_FOREACH(container, pod)
        if (container->name == name && container_failure(policy, pod, container, facts->now))
            return true;
    return false;
}

static bool fails_everywhere(const Facts *facts, const Policy *policy, Atom name) {
    ARRAY_FOREACH(replica, facts->replicas.items, facts->replicas.count)
        if (replica->current && !fails_in(facts, policy, replica->pod, name))
            return false;
    return true;
}

static Atom common_container(const Facts *facts, const Policy *policy) {
    ARRAY_FOREACH(replica, facts->replicas.items, facts->replicas.count) {
        if (!replica->current)
            continue;
        CONTAINER_FOREACH(container, replica->pod)
            if (fails_everywhere(facts, policy, container->name))
                return container->name;
        break;
    }
    return NULL;
}

static void check_scope(Trial *trial, const Facts *facts, const CrashLoopSettings *settings) {
    const Object *object = facts->object;

    bool targeted = settings->targets & BIT(object->kind);
    trial_check(trial, targeted, OUTCOME_IGNORED, "Targets", NULL, "%s is %sin Targets", kind_info(object->kind)->name,
                targeted ? "" : "not ");
    trial_selector(trial, "NamespaceSelector", settings->namespace_selector, true, facts->namespace);

    CLEANUP_FREE char *excluded_list = trial->checks ? strv_join(settings->exclude_namespaces, " ") : NULL;
    bool excluded = strv_contains(settings->exclude_namespaces, object->namespace);
    trial_check(trial, !excluded, OUTCOME_IGNORED, "ExcludeNamespaces", excluded_list,
                "namespace %s is %sin ExcludeNamespaces", object->namespace, excluded ? "" : "not ");
    trial_selector(trial, "ExcludeWorkloadSelector", settings->exclude_workload_selector, false, object);
    trial_opt_out(trial, facts);
}

bool crash_loop_covers(const Facts *facts, const Policy *policy) {
    Trial trial = trial_begin(policy, ACTION_NONE, NULL);
    check_scope(&trial, facts, &policy->crash_loop);
    return !trial_is_over(&trial);
}

static void check_running(Trial *trial, const Workload *workload) {
    const Object *object = &workload->object;
    const char *state = workload->stopped ? "someone else has stopped it" : "it is meant to run";
    trial_check(trial, !workload->stopped && !object->deleted, OUTCOME_IGNORED, "running", NULL, "%s",
                object->deleted ? "it is being deleted" : state);
}

static bool check_reasons(Trial *trial, const Facts *facts, const CrashLoopSettings *settings, const Tally *tally) {
    const char *name = tally->first.exits ? "WatchTerminationReasons" : "WatchReasons";
    char **watched = tally->first.exits ? settings->watch_termination_reasons : settings->watch_reasons;
    CLEANUP_FREE char *limit = trial->checks ? strv_join(watched, " ") : NULL;

    if (tally->first.reason)
        return trial_check(trial, true, OUTCOME_HEALTHY, name, limit, "%s", tally->first.reason);
    if (tally->unwatched)
        return trial_check(trial, false, OUTCOME_IGNORED, name, limit, "a pod is in %s, which is not in WatchReasons",
                           tally->unwatched);
    if (facts->memory->failing_since && (tally->pods || facts->replicas.left_out))
        return trial_check(trial, false, OUTCOME_WAITING, name, limit,
                           "no pod is failing at this moment, but it has not yet proved healthy since %s",
                           facts->memory->failing_reason);
    return trial_check(trial, false, OUTCOME_HEALTHY, name, limit, "none of its %zu pod%s is failing", tally->pods,
                       plural((int64_t)tally->pods));
}

/* Only for explain: what the termination path sees when it does not match. */
static void describe_exits(Trial *trial, const Facts *facts, const CrashLoopSettings *settings) {
    if (!trial->checks)
        return;
    ARRAY_FOREACH(replica, facts->replicas.items, facts->replicas.count)
        CONTAINER_FOREACH(container, replica->pod) {
            const char *reason = container_exit_reason(container);
            if (!reason)
                continue;
            Usec finished = usec_of(container->last.finished);
            CLEANUP_FREE char *when =
                finished ? xasprintf(" %s ago", format_age(finished, facts->now).text) : xstrdup("");
            CLEANUP_FREE char *reasons = strv_join(settings->watch_termination_reasons, " ");
            CLEANUP_FREE char *limit =
                xasprintf("%s, %" PRId64 " restarts, within %s", or_else(reasons, "none listed"),
                          settings->restart_threshold, format_duration(settings->restart_window).text);
            trial_check(trial, false, OUTCOME_DUE, "WatchTerminationReasons", limit,
                        "container %s exited with %s%s, %d restarts", container->name, reason, when,
                        container->restarts);
            return;
        }
}

/* Either threshold is enough, so neither check decides by itself. */
static void describe_thresholds(Trial *trial, const Facts *facts, const CrashLoopSettings *settings,
                                const Failure *failure) {
    CLEANUP_FREE char *restarts = xasprintf("%" PRId64, settings->restart_threshold);
    trial_check(trial, failure->restarts >= settings->restart_threshold, OUTCOME_DUE, "RestartThreshold", restarts,
                "%d restart%s", failure->restarts, plural(failure->restarts));
    if (!failure->exits)
        trial_check(trial, facts->now - failure->since >= settings->duration_threshold, OUTCOME_DUE,
                    "DurationThreshold", format_duration(settings->duration_threshold).text, "failing for %s",
                    format_age(failure->since, facts->now).text);
}

static void check_replicas(Trial *trial, const Facts *facts, const Policy *policy, const Tally *tally) {
    if (tally->sound)
        trial_check(trial, false, OUTCOME_WAITING, "AllReplicasFailing", "yes",
                    "%zu of %zu pods are failing, but not %s", tally->failing, tally->pods, tally->sound->object.name);
    else if (facts->replicas.cut_off)
        trial_check(trial, false, OUTCOME_WAITING, "AllReplicasFailing", "yes",
                    "%zu pod%s failing, but %s may still serve on the unreachable node %s", tally->failing,
                    tally->failing == 1 ? " is" : "s are", facts->replicas.cut_off->object.name,
                    facts->replicas.cut_off->node);
    else if (!tally->pods)
        trial_check(trial, false, OUTCOME_WAITING, "AllReplicasFailing", "yes",
                    "its newest Job has no pod that counts");
    else
        trial_check(trial, true, OUTCOME_WAITING, "AllReplicasFailing", "yes", "%zu of %zu are failing", tally->failing,
                    tally->pods);

    if (policy->crash_loop.failure_correlation == CORRELATION_CONTAINER) {
        Atom common = common_container(facts, policy);
        trial_check(trial, common, OUTCOME_WAITING, "FailureCorrelation", "Container",
                    "%s container fails in every pod", or_else(common, "no one"));
    }
}

Verdict rule_crash_loop(const Facts *facts, const Policy *policy, Checks *checks) {
    const CrashLoopSettings *settings = &policy->crash_loop;
    bool cron_job = facts->object->kind == KIND_CRON_JOB;
    Trial trial = trial_begin(policy, cron_job ? ACTION_SUSPEND : ACTION_SCALE_DOWN, checks);

    check_scope(&trial, facts, settings);
    check_running(&trial, as_workload(facts->object));
    if (trial_is_over(&trial))
        return trial.verdict;

    Tally tally = tally_replicas(facts, settings);
    if (!check_reasons(&trial, facts, settings, &tally)) {
        describe_exits(&trial, facts, settings);
        return trial.verdict;
    }

    const Failure *first = &tally.first;
    trial.verdict.reason = first->reason;
    trial.verdict.recheck = MIN(tally.until, usec_add(facts->now, settings->reconcile_interval));
    describe_thresholds(&trial, facts, settings, first);

    /* The workload as a whole must have failed for MinFailing. A CronJob's newest pod is always young. */
    Usec since = settings->all_replicas_failing && !cron_job ? MAX(tally.latest_since, first->began) : first->began;
    Usec lasted = usec_add(since, min_failing(settings));
    TimeText limit = format_duration(min_failing(settings));
    if (first->exits && first->due == NEVER)
        trial_check(&trial, false, OUTCOME_WAITING, "MinFailing", limit.text,
                    "it is Ready, and its exits have not gone on for %s", limit.text);
    else
        trial_check(&trial, facts->now >= lasted, OUTCOME_DUE, "MinFailing", limit.text, "failing for %s",
                    format_age(since, facts->now).text);
    if (settings->all_replicas_failing)
        check_replicas(&trial, facts, policy, &tally);

    CLEANUP_FREE char *extent = first->restarts >= settings->restart_threshold
                                    ? xasprintf(", %d restart%s", first->restarts, plural(first->restarts))
                                    : xasprintf(" for %s", format_age(first->since, facts->now).text);
    return trial_end(&trial, MAX(first->due, lasted), facts->now, "%zu of %zu pod%s %s %s%s", MAX(tally.failing, 1),
                     MAX(tally.pods, 1), plural((int64_t)MAX(tally.pods, 1)), first->exits ? "exiting with" : "in",
                     first->reason, extent);
}
