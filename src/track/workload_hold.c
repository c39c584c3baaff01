/* Whether a workload is held, and how a hold ends when someone else brings it back. */
#include "base/set.h"
#include "track/workload_private.h"

static uint64_t hash_marks(const Marks *marks) {
    CLEANUP_FREE char *text = xasprintf("%s %s", or_else(marks->at, ""), or_else(marks->intent, ""));
    return hash_bytes(text, strlen(text));
}

/* It is stopped now, but managedFields show that someone started it and stopped it again. */
static bool stopped_by_another(const Workload *workload) {
    /* The API server folds old managers into that name, and a copy from a backup was never started. */
    if (streq(workload->replicas_manager, "ancient-changes") || workload->generation == 1)
        return false;
    return workload->replicas_manager && !workload->stopped_by_reapd;
}

bool workload_predates_hold(const Workload *workload, const Record *hold) {
    return workload->generation <= hold->detail.intent.generation;
}

bool workload_left_hold(const Workload *workload, const Record *hold) {
    return workload_predates_hold(workload, hold) || !workload->stopped || stopped_by_another(workload);
}

static bool is_held_by_record(const Workload *workload, const WorkloadMemory *memory) {
    return memory && memory->hold && (view_lags(workload, memory) || !workload_left_hold(workload, memory->hold));
}

bool workload_is_adopted(const Workload *workload, const WorkloadMemory *memory) {
    const Marks *marks = workload_marks(workload, memory);
    if (!workload->stopped || !marks || (marks->intent && stopped_by_another(workload)) ||
        is_held_by_record(workload, memory))
        return false;
    /* Whoever ends a hold takes the field over, so only a snapshot can show it as reapd's again. */
    return !memory || memory->spent_marks != hash_marks(marks) || (marks->intent && workload->stopped_by_reapd);
}

bool workload_is_held(const Workload *workload, const WorkloadMemory *memory) {
    return is_held_by_record(workload, memory) || workload_is_adopted(workload, memory);
}

const char *workload_holder(const Workload *workload, const WorkloadMemory *memory) {
    if (is_held_by_record(workload, memory))
        return memory->hold->policy;
    return workload_is_adopted(workload, memory) ? workload_marks(workload, memory)->by : NULL;
}

void workload_memory_end_hold(WorkloadMemory *memory, const Marks *marks, Usec now) {
    record_free(MOVE(memory->hold));
    memory->changed_while_held = false;
    marks_set(&memory->marks, NULL);
    memory->spent_marks = marks ? hash_marks(marks) : 0;
    memory->restored_at = now;
}

static bool is_a_person(const char *manager) {
    return startswith(manager, "kubectl") || streq(manager, "reapctl");
}

static void note_release(WorkloadMemory *memory, const Observation *seen) {
    const Workload *workload = seen->workload;
    const char *manager = or_else(workload->replicas_manager, "an unknown manager");

    CLEANUP_FREE char *message = NULL;
    if (workload->stopped)
        message = xasprintf("brought back and stopped again, last by %s", manager);
    else if (kind_is(workload->object.kind, SUSPENDED))
        message = xasprintf("resumed by %s", manager);
    else
        message = xasprintf("scaled to %d replica%s by %s", workload->replicas, plural(workload->replicas), manager);
    seen->sink(seen->userdata, workload_released_record(memory->hold, workload->replicas_manager, message));

    if (!workload->stopped && !memory->changed_while_held && !is_a_person(manager)) {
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
    memory->old_job = (Uid){ 0 };
    return true;
}

bool workload_note_marks(WorkloadMemory *memory, const Workload *workload) {
    static const Marks none;
    const Marks *marks = workload_is_held(workload, memory) ? workload_marks(workload, memory) : &none;
    const Marks *kept = &memory->marks;
    if (!marks || view_lags(workload, memory) ||
        (marks->reason == kept->reason && marks->at == kept->at && marks->by == kept->by &&
         marks->intent == kept->intent && marks->previous_replicas == kept->previous_replicas))
        return false;
    marks_set(&memory->marks, marks);
    return true;
}

bool workload_note_hold(WorkloadMemory *memory, const Observation *seen) {
    const Workload *workload = seen->workload;
    if (view_lags(workload, memory))
        return false;
    const Marks *marks = workload_marks(workload, memory);
    bool stopped_anew = memory->hold && memory->marks.intent && marks && !marks_are_of(marks, memory->hold);
    if (memory->hold && (stopped_anew || workload_left_hold(workload, memory->hold))) {
        note_release(memory, seen);
        return true;
    }
    const Job *job = seen->replicas->newest_job;
    if (workload->stopped && job && !uid_equal(memory->old_job, job->object.uid)) {
        memory->old_job = job->object.uid;
        return true;
    }
    if (!memory->hold && !workload->stopped && workload->marks && memory->spent_marks != hash_marks(workload->marks)) {
        workload_memory_end_hold(memory, workload->marks, seen->now);
        return true;
    }
    return false;
}
