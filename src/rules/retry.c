/* A held workload that was started again: whether it has proved itself, or fails as before. */
#include "rules/checklist.h"
#include "rules/failures.h"

/* A workload that has neither failed nor turned Ready by then is nothing that reapd would stop. */
#define LONGEST_START (30 * MINUTE)
/* By then a container that only waited for another has had half a minute. */
#define RESTARTS_IN_COMPANY 3

typedef struct Progress {
    size_t pods, failing, held_up, proven;
    const char *reason;
    Usec next; /* when time alone could change these */
} Progress;

/* A container may exit at first because a sidecar or another member is not up yet. */
static bool may_need_company(const Facts *facts, const Pod *pod, const Container *container) {
    size_t running = 0;
    CONTAINER_FOREACH(other, pod)
        running += other != container && other->now.state == RUN_RUNNING;
    return (running > 0 || as_workload(facts->object)->replicas > 1) && container->restarts > 0 &&
           container->restarts < RESTARTS_IN_COMPANY;
}

static const char *failure_of(const Facts *facts, const CrashLoopSettings *settings, const Pod *pod, Usec began,
                              Progress *progress) {
    Usec patience = began + MIN(settings->probation, STABLE_READY);
    CONTAINER_FOREACH(container, pod) {
        const char *reason = watched_wait(settings, pod, container, facts->now);
        if (!reason && strv_contains(settings->watch_termination_reasons, container_exit_reason(container)))
            reason = container_exit_reason(container);
        if (reason && (facts->now >= patience || !may_need_company(facts, pod, container)))
            return reason;
        if (reason)
            progress->next = MIN(progress->next, patience);
    }
    return NULL;
}

static Usec steady_since(const Replica *replica, Usec began) {
    Usec since = MAX(began, MAX(replica->memory.ready_since, usec_of(replica->pod->ready_changed)));
    CONTAINER_FOREACH(container, replica->pod)
        since = MAX(since, usec_of(container->now.started));
    return since;
}

static Progress progress_of(const Facts *facts, const CrashLoopSettings *settings, Usec began) {
    Progress progress = { .next = usec_add(facts->now, settings->reconcile_interval) };
    ARRAY_FOREACH(replica, facts->replicas.items, facts->replicas.count) {
        if (!replica->current)
            continue;
        progress.pods++;
        /* This comes first, because a pod shows its last exit for as long as it runs. */
        Usec proven_at = replica->pod->ready ? usec_add(steady_since(replica, began), settings->probation) : NEVER;
        if (proven_at <= facts->now) {
            progress.proven++;
            continue;
        }
        const char *reason = failure_of(facts, settings, replica->pod, began, &progress);
        progress.reason = progress.reason ? progress.reason : reason;
        progress.failing += reason != NULL;
        progress.held_up += !reason && lasting_obstacle(settings, replica, facts->now);
        progress.next = MIN(progress.next, proven_at);
    }
    return progress;
}

static Verdict conclude(Checklist *list, ActionType action, const char *reason, const char *format, ...) PRINTF(4, 5);

static Verdict conclude(Checklist *list, ActionType action, const char *reason, const char *format, ...) {
    CLEANUP_FREE char *finding = FORMATTED(format);
    list->verdict.action = action;
    list->verdict.reason = reason;
    return checklist_end(list, list->facts->now, "%s", finding);
}

static Usec retry_end(const Facts *facts, const Policy *policy, const Marks *marks) {
    return kind_is(facts->object->kind, RUNS_JOBS)
               ? NEVER
               : usec_add(usec_of(marks->retry_started) + LONGEST_START, policy->crash_loop.probation);
}

bool end_unstoppable_retry(const Facts *facts, Verdict *verdict) {
    if (verdict->action != ACTION_RETRY_FAILED || verdict->outcome == OUTCOME_DUE ||
        facts->now < retry_end(facts, verdict->policy, workload_marks(as_workload(facts->object), facts->memory)))
        return false;
    Checklist list = checklist_begin(facts, verdict->policy, ACTION_RESTORE, NULL);
    list.verdict.dry_run = verdict->dry_run;
    *verdict = conclude(&list, ACTION_RESTORE, "not-stopped", "its retry fails, but it may not be stopped again (%s)",
                        or_else(guard_name(verdict->guard), "it asks for more patience"));
    return true;
}

Verdict rule_retry(const Facts *facts, const Policy *policy, const Marks *marks, Checks *checks) {
    Checklist list = checklist_begin(facts, policy, ACTION_RESTORE, checks);
    if (!policy || policy->crash_loop.retry_after == NEVER || !crash_loop_covers(facts, policy))
        return conclude(&list, ACTION_RESTORE, "not-covered", "it was being retried, and no rule may stop it again");

    const CrashLoopSettings *settings = &policy->crash_loop;
    const WorkloadMemory *memory = facts->memory;
    bool runs_jobs = kind_is(facts->object->kind, RUNS_JOBS);
    Usec began = usec_of(marks->retry_started);
    if (runs_jobs && memory->job_succeeded >= marks->retry_started)
        return conclude(&list, ACTION_RESTORE, "job-succeeded", "a Job of it has succeeded");
    if (memory->failed_jobs && memory->job_failed >= marks->retry_started)
        return conclude(&list, ACTION_RETRY_FAILED, FAILED_JOBS, "its Job %s failed", memory->failed_job);

    Verdict blocked;
    if (rule_blocked(facts, policy, checks, &blocked))
        return blocked;

    Progress seen = progress_of(facts, settings, began);
    size_t lost = seen.failing + seen.held_up;
    Usec end = retry_end(facts, policy, marks);
    list.verdict.recheck = MIN(seen.next, end > facts->now ? end : NEVER);
    if (seen.failing && (!settings->all_replicas_failing || (lost == seen.pods && !facts->replicas.cut_off)))
        return conclude(&list, ACTION_RETRY_FAILED, seen.reason, "%zu of %zu pod%s in %s in retry %d", seen.failing,
                        seen.pods, plural((int64_t)seen.pods), seen.reason, marks->retries);

    TimeText probation = format_duration(settings->probation);
    bool all_known =
        seen.proven + lost == seen.pods && (lost || seen.pods >= (size_t)as_workload(facts->object)->replicas);
    if (!runs_jobs && seen.proven && all_known)
        return conclude(&list, ACTION_RESTORE, "probation-passed", "%zu of %zu pod%s stayed Ready for %s in retry %d",
                        seen.proven, seen.pods, plural((int64_t)seen.pods), probation.text, marks->retries);
    if (facts->now >= end)
        return conclude(&list, ACTION_RESTORE, "not-failing", "it is not Ready after %s, but it does not fail either",
                        format_age(began, facts->now).text);

    if (runs_jobs)
        check_that(&list, false, OUTCOME_HELD, "Probation", NULL,
                   "retry %d began at %s, and its next Job decides whether the hold ends", marks->retries,
                   format_time(began).text);
    else
        check_that(&list, false, OUTCOME_HELD, "Probation", probation.text,
                   "retry %d began at %s. It gets its %d replica%s back once it has stayed Ready for %s",
                   marks->retries, format_time(began).text, marks->previous_replicas, plural(marks->previous_replicas),
                   probation.text);
    return list.verdict;
}
