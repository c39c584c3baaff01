/* workload.h: a workload's own history: when it was healthy, when it failed, and who stopped and started it. */
#pragma once

#include "store/history.h"
#include "track/pod.h"

#define FAILED_JOBS "FailedJobs" /* as the reason of a failure */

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
    bool damaged;           /* one of them, its node or a Job could not be decoded */
    const Object *children; /* of the workload, by their member `siblings` */
    const Job *newest_job;
    const Job *stuck_job;  /* one from before its restore, none of whose pods can run */
    const Pod *failed_pod; /* the last of its Jobs' pods to have failed */
} Replicas;

static inline void replicas_done(Replicas *replicas) {
    free(replicas->items);
}

/* What counts as failing in the history: whatever any policy watches for. */
typedef struct FailureSigns {
    char **wait_reasons, **exit_reasons;
    int64_t restart_threshold;
    Usec restart_window;
} FailureSigns;

typedef struct WorkloadMemory {
    Uid uid;
    Atom namespace;
    Kind kind;
    Seconds released_at;

    int64_t generation;
    uint64_t template;
    Usec template_since; /* 0 if it had this template at first sight */
    Atom images;
    TemplateParts parts;

    uint64_t healthy_template; /* the last with which every replica stayed Ready */
    uint64_t ran_template;     /* the last with which a replica was Ready at all, so its images could be pulled */
    Atom healthy_images, healthy_revision;
    TemplateParts healthy_parts;
    int32_t healthy_replicas;
    bool changed_while_held; /* and since its latest retry began */

    Usec failing_since;
    Atom failing_reason;
    Atom failing_registry; /* if it cannot pull */
    int64_t pull_failure;  /* the last PullFailure that a kubelet explained */
    Usec shared_until;     /* NEVER while others share its failure; then the end of its time to recover */

    int32_t failed_jobs;               /* in a row, of those since its last restore or change */
    Seconds job_succeeded, job_failed; /* when the last of each kind finished */
    Atom failed_job;

    Record *hold;         /* the scale-down or suspension that is in force */
    Atom recovered_peer;  /* a workload that began failing with it, and has recovered since its latest retry began */
    Marks marks;          /* the annotations of that hold, or of one that is known only from them; or zero */
    Atom adopted;         /* its name, while it is held only by those. The report lists it by that */
    uint64_t spent_marks; /* a hash of annotations whose hold is over */

    /* Not saved. The generation that reapd has just stopped or restored, while the view may still show it. */
    int64_t written_over;
    Usec written_at; /* on clock_boot() */

    Usec restored_at;  /* or retried */
    Uid old_job;       /* its newest Job while it was suspended */
    Usec comebacks[2]; /* when a manager last brought it back unchanged, newest first */
    Atom comeback_manager;
} WorkloadMemory;

/* Whether it is known to have worked as it is now defined. */
bool workload_worked_before(const WorkloadMemory *memory);
/* For a workload that is known to be current: whether someone has set replicas or suspend since HOLD was written, or
 * the cluster has gone back to before that. */
bool workload_left_hold(const Workload *workload, const WorkloadMemory *memory, const Record *hold);
bool workload_predates_hold(const Workload *workload, const Record *hold);   /* only the latter */
bool workload_job_is_outdated(const WorkloadMemory *memory, const Job *job); /* its template has changed since */
/* Its annotations, or those that it would have if nothing had wiped them; or NULL. MEMORY may be NULL. */
const Marks *workload_marks(const Workload *workload, const WorkloadMemory *memory);
/* The annotations that the record of a stop stands for. */
void marks_set_from(Marks *marks, const Record *stop);
void marks_set(Marks *marks, const Marks *source); /* NULL clears them */
bool marks_are_of(const Marks *marks, const Record *stop);
void marks_advance(Marks *marks, const Record *record);            /* by a retry, or by the stop that ends one */
bool marks_have_reached(const Marks *marks, const Record *record); /* that retry or stop, or a later one */
bool marks_show_retry(const Marks *marks);                         /* that is under way; takes NULL */
int32_t marks_retry_replicas(const Marks *marks, Kind kind);
/* Held as far as its annotations tell: by another host, by crashloop-operator, or before the database was lost.
 * MEMORY may be NULL. */
bool workload_is_adopted(const Workload *workload, const WorkloadMemory *memory);
/* By its record or by its annotations. The holder is the name of the policy, or NULL. MEMORY may be NULL. */
bool workload_is_held(const Workload *workload, const WorkloadMemory *memory);
const char *workload_holder(const Workload *workload, const WorkloadMemory *memory);

/* Takes over the records that an observation leads to. */
typedef void (*HistorySink)(void *userdata, Record *record);

typedef struct Observation {
    const Workload *workload;
    const Replicas *replicas;
    const FailureSigns *signs;
    Usec now;
    bool covered; /* some policy looks after it; otherwise only a hold's end is recorded */
    HistorySink sink;
    void *userdata;
} Observation;

/* Returns whether the memory needs saving, and in *ret_next when time alone could change it. */
bool workload_memory_advance(WorkloadMemory *memory, const Observation *seen, Usec *ret_next);
/* MARKS are the annotations that stay on it, if any. */
void workload_memory_end_hold(WorkloadMemory *memory, const Marks *marks, Usec now);
Record *workload_released_record(const Record *hold, const char *actor, const char *message); /* ACTOR may be NULL */

/* A record about OBJECT, with no cluster yet. */
Record *record_about(const Object *object, ActionType action, Result result);
