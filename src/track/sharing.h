/* sharing.h: whether a workload's failure is shared with others that worked before, so that its cause is elsewhere.
 * Pure functions. */
#pragma once

#include "base/set.h"
#include "track/workload.h"

typedef enum SharedCause {
    SHARED_NOT,
    SHARED_REGISTRY,
    SHARED_MOMENT,
} SharedCause;

typedef struct Sharing {
    SharedCause cause;
    size_t others;
} Sharing;

Sharing failure_sharing(const WorkloadMemory *own, const Set *failing, Usec now);
/* Brings shared_until up to date, and returns whether it changed. */
bool note_sharing(WorkloadMemory *own, const Set *failing, Usec now);
