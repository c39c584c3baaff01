/* Counts a CronJob's failed Jobs as they finish, because by default Kubernetes keeps only the last of them. */
#include "track/workload_private.h"

bool job_predates_restore(const Object *job, const WorkloadMemory *memory) {
    return memory && (usec_of(job->created) + SECOND <= memory->restored_at || uid_equal(job->uid, memory->old_job));
}

bool workload_job_is_outdated(const WorkloadMemory *memory, const Job *job) {
    return !made_from_template(memory, &job->object);
}

/* Names break a tie: a CronJob puts the scheduled time in them. */
static bool finished_after(const Job *job, Seconds finished, const char *name) {
    return job->finished != finished ? job->finished > finished : strverscmp(job->object.name, or_else(name, "")) > 0;
}

static bool note_success(WorkloadMemory *memory, Seconds finished) {
    if (finished <= memory->job_succeeded)
        return false;
    bool was_failing = memory->failed_jobs > 0;
    memory->job_succeeded = finished;
    memory->failed_jobs = 0;
    return was_failing;
}

static bool is_uncounted(const WorkloadMemory *memory, const Job *job) {
    return job && job->failed && job->finished > memory->job_succeeded &&
           finished_after(job, memory->job_failed, memory->failed_job) && !job_predates_restore(&job->object, memory) &&
           made_from_template(memory, &job->object);
}

static void count_failures(WorkloadMemory *memory, int32_t count, const Job *last) {
    memory->failed_jobs += count;
    memory->job_failed = last->finished;
    atom_set(&memory->failed_job, last->object.name);
}

bool workload_note_job(WorkloadMemory *memory, const Job *job) {
    if (!is_uncounted(memory, job))
        return job->succeeded && note_success(memory, job->finished);
    count_failures(memory, 1, job);
    return true;
}

bool workload_note_jobs(WorkloadMemory *memory, const Observation *seen) {
    if (!seen->workload->timetable)
        return false;
    bool changed = note_success(memory, seen->workload->timetable->last_succeeded);
    for (const Object *child = seen->replicas->children; child; child = LIST_NEXT(child, siblings))
        changed |= as_job(child) && as_job(child)->succeeded && note_success(memory, as_job(child)->finished);

    const Job *last = NULL;
    int32_t count = 0;
    for (const Object *child = seen->replicas->children; child; child = LIST_NEXT(child, siblings)) {
        const Job *job = as_job(child);
        if (!is_uncounted(memory, job))
            continue;
        count++;
        if (!last || finished_after(job, last->finished, last->object.name))
            last = job;
    }
    if (last)
        count_failures(memory, count, last);
    return changed || last;
}
