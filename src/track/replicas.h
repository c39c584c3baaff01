/* replicas.h: the pods that count towards a workload. */
#pragma once

#include "track/pod.h"

/* A pod that is not terminating, not finished, and not on an unreachable node. */
typedef struct Replica {
    const Pod *pod;
    PodMemory memory;
    bool current; /* false for the pods of a CronJob's older Jobs */
} Replica;

typedef struct Replicas {
    Replica *items;
    size_t count, left_out;
    const Pod *cut_off;             /* one that is left out for its node, and may still serve there */
    const Pod *with_ephemeral_data; /* these two cover the pods that are left out too */
    bool have_claims;
    bool damaged; /* one of them, its node or a Job could not be decoded */
    const Job *newest_job;
} Replicas;

static inline void replicas_done(Replicas *replicas) {
    free(replicas->items);
}
