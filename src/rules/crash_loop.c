/* [CrashLoop]: scale down, or suspend, a workload whose pods will not start. */
#include <inttypes.h>

#include "rules/checklist.h"
#include "rules/failures.h"

/* One pod's failure. */
typedef struct Failure {
    const char *reason; /* NULL if it is not failing */
    bool exits;         /* it matched on how it exits, not on why it waits */
    const Container *container;
    int32_t restarts;
    Usec since, due;
    Usec began; /* as MinFailing counts: without the time that it was merely unready */
    Usec until; /* when its last exit leaves RestartWindow */
} Failure;

/* What a workload's pods add up to. The counts leave out a CronJob's older Jobs. */
typedef struct PodCounts {
    size_t pods, failing;
    const Pod *not_failing; /* one that is not failing, and may serve or be about to */
    const char *unwatched;  /* a reason for which a container waits that the policy does not list */
    Failure first;          /* the failure that comes due first */
    Usec latest_since, until;
} PodCounts;

/* A restore or a new pod template starts the clock over, for the pods that are left from before too. */
static Usec clock_start(const Facts *facts, Usec since) {
    Usec start = MAX(since ? since : facts->now, MAX(facts->memory->restored_at, facts->memory->template_since));
    /* The process that stored these times may have put the server's clock a little later than this one does. */
    return MIN(start, facts->now);
}

static Failure waiting_failure(const Facts *facts, const CrashLoopSettings *settings, const Replica *replica) {
    CONTAINER_FOREACH(container, replica->pod) {
        Failure failure = { .reason = watched_wait(settings, replica->pod, container, facts->now), .until = NEVER };
        if (!failure.reason)
            continue;
        failure.container = container;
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
        failure.container = container;
        failure.restarts = container->restarts;
        failure.since =
            clock_start(facts, MIN(memory->exits_since, memory->unready_since ? memory->unready_since : NEVER));
        failure.began = failure.since;
        failure.due = usec_add(failure.since, min_failing(settings));
        /* One exit, and health ever since, has not lasted. */
        if (replica->pod->ready && failure.due > MAX(failure.since, usec_of(container->last.finished)) + STABLE_READY)
            failure.due = NEVER;
        failure.until = usec_add(exit_window_end(settings, container), 1);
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

static PodCounts count_pods(const Facts *facts, const CrashLoopSettings *settings) {
    PodCounts counts = { .first.due = NEVER, .until = NEVER };
    ARRAY_FOREACH(replica, facts->replicas.items, facts->replicas.count) {
        Failure failure = pod_failure(facts, settings, replica);
        if (failure.reason) {
            counts.until = MIN(counts.until, failure.until);
            if (!counts.first.reason || failure.due < counts.first.due)
                counts.first = failure;
        }
        if (!replica->current)
            continue;

        counts.pods++;
        if (failure.reason) {
            counts.failing++;
            counts.latest_since = MAX(counts.latest_since, failure.began);
        } else if (!counts.not_failing && !lasting_obstacle(settings, replica, facts->now))
            counts.not_failing = replica->pod;
        if (!failure.reason && !counts.unwatched)
            counts.unwatched = pod_trouble(replica->pod);
    }
    return counts;
}

static bool is_only_held_up(const Facts *facts, const Policy *policy, const Replica *replica) {
    return !pod_failure(facts, &policy->crash_loop, replica).reason &&
           lasting_obstacle(&policy->crash_loop, replica, facts->now);
}

static bool fails_everywhere(const Facts *facts, const Policy *policy, Atom name) {
    ARRAY_FOREACH(replica, facts->replicas.items, facts->replicas.count) {
        bool fails = false;
        CONTAINER_FOREACH(container, replica->pod)
            fails |= container->name == name && container_failure(policy, replica->pod, container, facts->now);
        if (replica->current && !fails && !is_only_held_up(facts, policy, replica))
            return false;
    }
    return true;
}

static Atom common_container(const Facts *facts, const Policy *policy) {
    ARRAY_FOREACH(replica, facts->replicas.items, facts->replicas.count) {
        if (!replica->current || is_only_held_up(facts, policy, replica))
            continue;
        CONTAINER_FOREACH(container, replica->pod)
            if (fails_everywhere(facts, policy, container->name))
                return container->name;
        break;
    }
    return NULL;
}

static void check_scope(Checklist *list, const Facts *facts, const CrashLoopSettings *settings) {
    const Object *object = facts->object;

    bool targeted = settings->targets & BIT(object->kind);
    check_that(list, targeted, OUTCOME_IGNORED, "Targets", NULL, "%s is %sin Targets", kind_info(object->kind)->name,
               targeted ? "" : "not ");
    check_selector(list, "NamespaceSelector", settings->namespace_selector, true, facts->namespace);

    CLEANUP_FREE char *excluded_list = list->checks ? strv_join(settings->exclude_namespaces, " ") : NULL;
    bool excluded = strv_contains(settings->exclude_namespaces, object->namespace);
    check_that(list, !excluded, OUTCOME_IGNORED, "ExcludeNamespaces", excluded_list,
               "namespace %s is %sin ExcludeNamespaces", object->namespace, excluded ? "" : "not ");
    check_selector(list, "ExcludeWorkloadSelector", settings->exclude_workload_selector, false, object);
    check_opt_out(list);
}

bool crash_loop_covers(const Facts *facts, const Policy *policy) {
    Checklist list = checklist_begin(facts, policy, ACTION_NONE, NULL);
    check_scope(&list, facts, &policy->crash_loop);
    return !checklist_is_over(&list);
}

static void check_running(Checklist *list, const Workload *workload) {
    const Object *object = &workload->object;
    const char *state = workload->stopped ? "someone else has stopped it" : "it is meant to run";
    check_that(list, !workload->stopped && !object->deleted, OUTCOME_IGNORED, "running", NULL, "%s",
               object->deleted ? "it is being deleted" : state);
}

static bool check_reasons(Checklist *list, const Facts *facts, const CrashLoopSettings *settings,
                          const PodCounts *counts) {
    const char *name = counts->first.exits ? "WatchTerminationReasons" : "WatchReasons";
    char **watched = counts->first.exits ? settings->watch_termination_reasons : settings->watch_reasons;
    CLEANUP_FREE char *limit = list->checks ? strv_join(watched, " ") : NULL;

    if (counts->first.reason)
        return check_that(list, true, OUTCOME_HEALTHY, name, limit, "%s", counts->first.reason);
    if (counts->unwatched)
        return check_that(list, false, OUTCOME_IGNORED, name, limit, "a pod is in %s, which is not in WatchReasons",
                          counts->unwatched);
    int32_t failed = facts->memory->failed_jobs;
    if (failed)
        return check_that(list, false, settings->failed_jobs ? OUTCOME_WAITING : OUTCOME_IGNORED, name, limit,
                          "its last %d Job%s failed, and FailedJobs is %" PRId64, failed, plural(failed),
                          settings->failed_jobs);
    if (facts->memory->failing_since && (counts->pods || facts->replicas.left_out))
        return check_that(list, false, OUTCOME_WAITING, name, limit,
                          "no pod is failing at this moment, but it has not yet proved healthy since %s",
                          facts->memory->failing_reason);
    CLEANUP_FREE char *amiss = describe_left_alone(facts, settings);
    if (amiss)
        return check_that(list, false, OUTCOME_IGNORED, name, limit, "%s, which is no reason to stop it", amiss);
    return check_that(list, false, OUTCOME_HEALTHY, name, limit, "none of its %zu pod%s is failing", counts->pods,
                      plural((int64_t)counts->pods));
}

/* Only for explain: what the termination path sees when it does not match. */
static void describe_exits(Checklist *list, const Facts *facts, const CrashLoopSettings *settings) {
    if (!list->checks)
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
            check_that(list, false, OUTCOME_DUE, "WatchTerminationReasons", limit,
                       "container %s exited with %s%s, %d restarts", container->name, reason, when,
                       container->restarts);
            return;
        }
}

/* Either threshold is enough, so neither check decides by itself. */
static void describe_thresholds(Checklist *list, const Facts *facts, const CrashLoopSettings *settings,
                                const Failure *failure) {
    CLEANUP_FREE char *restarts = xasprintf("%" PRId64, settings->restart_threshold);
    check_that(list, failure->restarts >= settings->restart_threshold, OUTCOME_DUE, "RestartThreshold", restarts,
               "%d restart%s", failure->restarts, plural(failure->restarts));
    if (!failure->exits)
        check_wait(list, "DurationThreshold", failure->since, settings->duration_threshold, "failing for %s",
                   format_age(failure->since, facts->now).text);
}

static void check_replicas(Checklist *list, const Facts *facts, const Policy *policy, const PodCounts *counts) {
    if (counts->not_failing)
        check_that(list, false, OUTCOME_WAITING, "AllReplicasFailing", "yes", "%zu of %zu pods are failing, but not %s",
                   counts->failing, counts->pods, counts->not_failing->object.name);
    else if (facts->replicas.cut_off)
        check_that(list, false, OUTCOME_WAITING, "AllReplicasFailing", "yes",
                   "%zu pod%s failing, but %s may still serve on the unreachable node %s", counts->failing,
                   counts->failing == 1 ? " is" : "s are", facts->replicas.cut_off->object.name,
                   facts->replicas.cut_off->node);
    else if (!counts->failing)
        check_that(list, false, OUTCOME_WAITING, "AllReplicasFailing", "yes", "its newest Job has no failing pod");
    else
        check_that(list, true, OUTCOME_WAITING, "AllReplicasFailing", "yes", "%zu of %zu are failing%s",
                   counts->failing, counts->pods, counts->failing < counts->pods ? ", and the others cannot run" : "");

    if (policy->crash_loop.failure_correlation == CORRELATION_CONTAINER) {
        Atom common = common_container(facts, policy);
        check_that(list, common, OUTCOME_WAITING, "FailureCorrelation", "Container", "%s container fails in every pod",
                   or_else(common, "no one"));
    }
}

Verdict rule_crash_loop(const Facts *facts, const Policy *policy, Checks *checks) {
    const CrashLoopSettings *settings = &policy->crash_loop;
    bool runs_jobs = kind_is(facts->object->kind, RUNS_JOBS);
    Checklist list = checklist_begin(facts, policy, stop_action(facts->object->kind), checks);

    check_scope(&list, facts, settings);
    check_running(&list, as_workload(facts->object));
    if (checklist_is_over(&list))
        return list.verdict;

    Verdict blocked;
    if (list.verdict.outcome == OUTCOME_DUE && rule_blocked(facts, policy, checks, &blocked))
        return blocked;

    int32_t failed = facts->memory->failed_jobs;
    if (settings->failed_jobs && failed >= settings->failed_jobs) {
        CLEANUP_FREE char *limit = xasprintf("%" PRId64, settings->failed_jobs);
        check_that(&list, true, OUTCOME_WAITING, FAILED_JOBS, limit, "%d in a row", failed);
        list.verdict.reason = FAILED_JOBS;
        return checklist_end(&list, facts->now, "its last %d Job%s failed", failed, plural(failed));
    }

    PodCounts counts = count_pods(facts, settings);
    if (!check_reasons(&list, facts, settings, &counts)) {
        describe_exits(&list, facts, settings);
        return list.verdict;
    }

    const Failure *first = &counts.first;
    list.verdict.reason = first->reason;
    list.verdict.recheck = MIN(counts.until, usec_add(facts->now, settings->reconcile_interval));
    describe_thresholds(&list, facts, settings, first);

    /* The workload as a whole must have failed for MinFailing. A CronJob's newest pod is always young. */
    Usec since = settings->all_replicas_failing && !runs_jobs ? MAX(counts.latest_since, first->began) : first->began;
    Usec lasted = usec_add(since, min_failing(settings));
    TimeText limit = format_duration(min_failing(settings));
    if (first->exits && first->due == NEVER)
        check_that(&list, false, OUTCOME_WAITING, "MinFailing", limit.text,
                   "it is Ready, and its exits have not gone on for %s", limit.text);
    else
        check_wait(&list, "MinFailing", since, min_failing(settings), "failing for %s",
                   format_age(since, facts->now).text);
    if (settings->all_replicas_failing)
        check_replicas(&list, facts, policy, &counts);

    CLEANUP_FREE char *extent = first->restarts >= settings->restart_threshold
                                    ? xasprintf(", %d restart%s", first->restarts, plural(first->restarts))
                                    : xasprintf(" for %s", format_age(first->since, facts->now).text);
    if (first->container && container_killing_probe(first->container))
        text_setf(&extent, "%s; the %s probe of %s seems to end each run", extent,
                  container_killing_probe(first->container), first->container->name);
    return checklist_end(&list, MAX(first->due, lasted), "%zu of %zu pod%s %s %s%s", MAX(counts.failing, 1),
                         MAX(counts.pods, 1), plural((int64_t)MAX(counts.pods, 1)),
                         first->exits ? "exiting with" : "in", first->reason, extent);
}
