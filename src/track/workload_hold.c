/* Whether a workload is held, and how a hold ends when someone else brings it back. */
#include "base/set.h"
#include "track/workload_private.h"

static uint64_t hash_marks(const Marks *marks) {
    CLEANUP_FREE char *text = xasprintf("%s %s", or_else(marks->at, ""), or_else(marks->intent, ""));
    return hash_bytes(text, strlen(text));
}

/* It may be as reapd left it, but managedFields show that someone has changed that and changed it back, or has applied
 * the very count of its retry. */
static bool set_by_another(const Workload *workload) {
    /* The API server folds old managers into that name, and a copy from a backup was never started. */
    if (streq(workload->replicas_manager, "ancient-changes") || workload->generation == 1)
        return false;
    return workload->replicas_manager &&
           (!workload->stopped_by_reapd || (!workload->stopped && workload->applied_by_other));
}

bool workload_predates_hold(const Workload *workload, const Record *hold) {
    return workload->generation <= hold->detail.intent.generation;
}

static bool is_stopped_or_retried(const Workload *workload, const Marks *marks) {
    Kind kind = workload->object.kind;
    return workload->stopped || (marks_show_retry(marks) && workload->replicas == marks_retry_replicas(marks, kind));
}

bool workload_left_hold(const Workload *workload, const WorkloadMemory *memory, const Record *hold) {
    return workload_predates_hold(workload, hold) || set_by_another(workload) ||
           !is_stopped_or_retried(workload, workload_marks(workload, memory)) ||
           workload_was_released(workload, memory, hold->detail.stopped_at ? hold->detail.stopped_at : hold->time);
}

static bool is_held_by_record(const Workload *workload, const WorkloadMemory *memory) {
    return memory && memory->hold &&
           (view_lags(workload, memory) || !workload_left_hold(workload, memory, memory->hold));
}

bool workload_is_adopted(const Workload *workload, const WorkloadMemory *memory) {
    const Marks *marks = workload_marks(workload, memory);
    if (!marks || !is_stopped_or_retried(workload, marks) || (marks->intent && set_by_another(workload)) ||
        is_held_by_record(workload, memory))
        return false;
    if (!memory || memory->spent_marks != hash_marks(marks))
        return true;
    /* Whoever ends a hold changes the count or takes the field over, so only a snapshot can show it so again. */
    return marks->intent && workload->stopped_by_reapd && !workload_runs_in_full(workload, marks);
}

bool workload_is_held(const Workload *workload, const WorkloadMemory *memory) {
    return is_held_by_record(workload, memory) || workload_is_adopted(workload, memory);
}

const char *workload_holder(const Workload *workload, const WorkloadMemory *memory) {
    if (is_held_by_record(workload, memory))
        return memory->hold->policy;
    return workload_is_adopted(workload, memory) ? workload_marks(workload, memory)->by : NULL;
}

static void start_afresh(WorkloadMemory *memory, Usec now) {
    memory->changed_while_held = false;
    atom_set(&memory->recovered_peer, NULL);
    memory->failed_jobs = 0;
    memory->restored_at = now;
}

void workload_memory_end_hold(WorkloadMemory *memory, const Marks *marks, Usec now) {
    record_free(MOVE(memory->hold));
    memory->spent_marks = marks ? hash_marks(marks) : 0;
    marks_set(&memory->marks, NULL);
    start_afresh(memory, now);
}

void workload_memory_begin_retry(WorkloadMemory *memory) {
    start_afresh(memory, usec_of(memory->marks.retry_started));
}

static bool is_a_controller(const char *manager) {
    return !startswith(manager, "kubectl") && !word_in(manager, "reapctl reapd");
}

static void note_release(WorkloadMemory *memory, const Observation *seen) {
    const Workload *workload = seen->workload;
    const char *manager = or_else(workload->replicas_manager, "an unknown manager");

    CLEANUP_FREE char *message = NULL;
    if (workload->stopped && workload->released_at && !workload->marks)
        message = xstrdup("left stopped for good, by reapctl release on another host");
    else if (workload->stopped && marks_show_retry(&memory->marks))
        message = xasprintf("stopped by %s during a retry", manager);
    else if (workload->stopped)
        message = xasprintf("brought back and stopped again, last by %s", manager);
    else if (kind_is(workload->object.kind, SUSPENDED))
        message = xasprintf("resumed by %s", manager);
    else
        message = xasprintf("scaled to %d replica%s by %s", workload->replicas, plural(workload->replicas), manager);
    Record *record = workload_released_record(memory->hold, workload->replicas_manager, message);
    record->detail.replicas = workload->stopped ? 0 : workload->replicas;
    seen->sink(seen->userdata, record);

    if (!workload->stopped && !memory->changed_while_held && is_a_controller(manager)) {
        memory->comebacks[1] = memory->comebacks[0];
        memory->comebacks[0] = seen->now;
        atom_set(&memory->comeback_manager, manager);
    }
    workload_memory_end_hold(memory, workload->marks, seen->now);
}

bool workload_note_going_back(WorkloadMemory *memory, const Observation *seen) {
    const Workload *workload = seen->workload;
    bool predates = memory->hold && workload_predates_hold(workload, memory->hold);
    if (view_lags(workload, memory) || !(predates || workload->generation < memory->generation))
        return false;
    if (predates)
        seen->sink(seen->userdata, workload_released_record(memory->hold, NULL,
                                                            "the cluster went back to a state from before its stop"));
    if (predates || !memory->hold)
        workload_memory_end_hold(memory, NULL, 0);
    else if (marks_are_of(workload->marks, memory->hold))
        marks_set(&memory->marks, workload->marks);
    memory->old_job = (Uid){ 0 };
    return true;
}

bool workload_note_marks(WorkloadMemory *memory, const Workload *workload) {
    static const Marks none;
    const Marks *marks = workload_is_held(workload, memory) ? workload_marks(workload, memory) : &none;
    const Marks *kept = &memory->marks;
    if (!marks || view_lags(workload, memory) ||
        (marks->reason == kept->reason && marks->at == kept->at && marks->by == kept->by &&
         marks->intent == kept->intent && marks->previous_replicas == kept->previous_replicas &&
         marks->retries == kept->retries && marks->retry_failed == kept->retry_failed && marks->advice == kept->advice))
        return false;
    bool retried = marks->retries > kept->retries;
    if (!marks->intent || marks->intent != kept->intent)
        atom_set(&memory->recovered_peer, NULL);
    memory->changed_while_held &= marks->at == kept->at;
    marks_set(&memory->marks, marks);
    if (retried)
        workload_memory_begin_retry(memory);
    return true;
}

bool workload_note_hold(WorkloadMemory *memory, const Observation *seen) {
    const Workload *workload = seen->workload;
    if (view_lags(workload, memory))
        return false;
    const Marks *marks = workload_marks(workload, memory);
    bool stopped_anew = memory->hold && memory->marks.intent && marks && !marks_are_of(marks, memory->hold);
    if (memory->hold && (stopped_anew || workload_left_hold(workload, memory, memory->hold))) {
        note_release(memory, seen);
        return true;
    }
    if (workload->released_at > memory->released_at) {
        memory->released_at = workload->released_at;
        return true;
    }
    const Job *job = seen->replicas->newest_job;
    if (workload->stopped && job && !uid_equal(memory->old_job, job->object.uid)) {
        memory->old_job = job->object.uid;
        return true;
    }
    if (!workload->stopped && workload->marks && !workload_is_held(workload, memory) &&
        memory->spent_marks != hash_marks(workload->marks)) {
        workload_memory_end_hold(memory, workload->marks, seen->now);
        return true;
    }
    return false;
}
