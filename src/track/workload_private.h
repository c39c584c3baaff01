/* workload_private.h: the parts of workload_memory_advance. Each returns whether the memory needs saving. */
#pragma once

#include "base/text.h"
#include "track/workload.h"

/* etcd was restored from a snapshot. */
bool workload_note_going_back(WorkloadMemory *memory, const Observation *seen);
bool workload_note_marks(WorkloadMemory *memory, const Workload *workload);
bool workload_note_hold(WorkloadMemory *memory, const Observation *seen);
bool workload_note_health(WorkloadMemory *memory, const Observation *seen, Usec *ret_next);

void workload_record_history(const Observation *seen, const WorkloadMemory *memory, ActionType action,
                             const char *message);

/* The view has yet to show reapd's own stop or restore. */
static inline bool view_lags(const Workload *workload, const WorkloadMemory *memory) {
    return memory->written_over && workload->generation <= memory->written_over;
}
