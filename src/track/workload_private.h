/* workload_private.h: the parts of workload_memory_advance. Each returns whether the memory needs saving. */
#pragma once

#include "base/text.h"
#include "track/workload.h"

/* etcd was restored from a snapshot. */
bool workload_note_going_back(WorkloadMemory *memory, const Observation *seen);
bool workload_note_marks(WorkloadMemory *memory, const Workload *workload);
bool workload_note_hold(WorkloadMemory *memory, const Observation *seen);
bool workload_note_health(WorkloadMemory *memory, const Observation *seen, Usec *ret_next);
bool workload_note_jobs(WorkloadMemory *memory, const Observation *seen);
bool workload_note_job(WorkloadMemory *memory, const Job *job); /* one that may go before the next observation */

void workload_memory_begin_retry(WorkloadMemory *memory); /* the one that its marks show */
bool workload_runs_in_full(const Workload *workload, const Marks *marks);
bool workload_was_released(const Workload *workload, const WorkloadMemory *memory, Usec stopped_at);
bool job_predates_restore(const Object *job, const WorkloadMemory *memory); /* MEMORY may be NULL */

/* Timestamps have whole seconds. */
static inline bool made_from_template(const WorkloadMemory *memory, const Object *object) {
    return usec_of(object->created) + SECOND > memory->template_since;
}

void workload_record_history(const Observation *seen, const WorkloadMemory *memory, ActionType action,
                             const char *message);

/* The view has yet to show reapd's own stop or restore. */
static inline bool view_lags(const Workload *workload, const WorkloadMemory *memory) {
    return memory->written_over && workload->generation <= memory->written_over;
}
