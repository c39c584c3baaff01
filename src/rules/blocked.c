/* What keeps a workload from running as it is now defined, although Kubernetes will never remove it. */
#include "rules/checklist.h"
#include "rules/failures.h"

static int64_t ordinal_of(const Pod *pod) {
    const char *dash = strrchr(pod->object.name, '-');
    int64_t ordinal = -1;
    return dash && parse_integer(dash + 1, &ordinal) >= 0 ? ordinal : -1;
}

/* An OrderedReady controller does nothing while its first unready pod stays so, and makes only that one anew. */
static const Replica *outdated_replica(const Facts *facts, const Policy *policy) {
    const Workload *workload = as_workload(facts->object);
    if (!workload->ordered_ready || !workload->revision || facts->replicas.left_out)
        return NULL;

    const Replica *first = NULL;
    ARRAY_FOREACH(replica, facts->replicas.items, facts->replicas.count) {
        if (replica->pod->ready)
            continue;
        /* The present template is no fix until that pod shows it to be one. */
        const char *revision = labels_get(replica->pod->object.labels, "controller-revision-hash");
        if (!revision || streq(revision, workload->revision))
            return NULL;
        if (!first || ordinal_of(replica->pod) < ordinal_of(first->pod))
            first = replica;
    }
    if (!first || ordinal_of(first->pod) < workload->partition)
        return NULL;
    CONTAINER_FOREACH(container, first->pod)
        if (watched_wait(&policy->crash_loop, first->pod, container, facts->now))
            return first;
    return NULL;
}

static Verdict replace_pod(const Facts *facts, const Policy *policy, const Replica *replica, Checks *checks) {
    Checklist list = checklist_begin(facts, policy, ACTION_REPLACE_POD, checks);
    Usec since = MIN(MAX(replica->memory.unready_since, facts->memory->template_since), facts->now);
    Usec due = check_wait(&list, "MinFailing", since, min_failing(&policy->crash_loop),
                          "failing on an outdated template for %s", format_age(since, facts->now).text);
    list.verdict.reason = "outdated-pod";
    list.verdict.child = &replica->pod->object;
    return checklist_end(&list, due, "pod %s fails on an earlier pod template, and OrderedReady never replaces it",
                         replica->pod->object.name);
}

bool rule_blocked(const Facts *facts, const Policy *policy, Checks *checks, Verdict *ret) {
    const Workload *workload = as_workload(facts->object);
    const Replica *outdated = outdated_replica(facts, policy);
    if (outdated) {
        *ret = replace_pod(facts, policy, outdated, checks);
        return true;
    }

    const Job *job = facts->replicas.stuck_job;
    if (!job || object_opts_out(&job->object, facts->now) || !workload->timetable ||
        !workload->timetable->forbids_overlap)
        return false;
    /* A Job of the present template may yet heal, so it goes only when the next run takes its place. */
    Usec due = timetable_start(workload, facts->now, !workload_job_is_outdated(facts->memory, job));
    Checklist list = checklist_begin(facts, policy, ACTION_DELETE_JOB, checks);
    list.verdict.reason = "old-job";
    list.verdict.child = &job->object;
    *ret = checklist_end(&list, due, "its Job %s cannot run, and concurrencyPolicy Forbid starts no other beside it",
                         job->object.name);
    return true;
}
