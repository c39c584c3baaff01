/* sharing.h: whether a workload's failure is shared with others that worked before, so that its cause is elsewhere.
 * Pure functions. */
#pragma once

#include "base/set.h"
#include "track/workload.h"

/* Counting stops here, so that the work in an outage does not grow with the square of its size. */
#define MANY_FAILURES 100
#define SAME_TIME (15 * MINUTE) /* failures that begin this close together may have one cause */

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

/* Of the images that its pods cannot pull, the one that says least against the workload. */
typedef struct Unpullable {
    const char *image; /* NULL if there is none */
    const Pod *pod;
    PullFailure failure; /* from MEMORY while no kubelet explains it */
    bool ran;            /* its container has run in that pod, so the image was there */
} Unpullable;

Unpullable find_unpullable(const Replicas *replicas, const WorkloadMemory *memory);
Atom registry_of(const char *image); /* a new reference */
/* How many other workloads cannot pull from REGISTRY, without being told that there is no such image. */
size_t others_refused_by(Atom registry, const WorkloadMemory *own, const Set *failing);
