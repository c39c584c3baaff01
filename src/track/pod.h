/* pod.h: how long a pod has been failing, which its status alone does not tell. Pure functions. */
#pragma once

#include "view/facts.h"

/* A shorter spell of readiness is part of the failure, not a recovery. */
#define STABLE_READY MINUTE

typedef struct PodMemory {
    Uid uid;
    Usec unready_since; /* the start of the present failure, or 0 */
    Usec ready_since;   /* of a spell that may yet end that failure, or 0 */
    Usec trouble_since; /* when it was seen to turn from merely unready to failing, or 0 */
    Usec exits_since;   /* the first of a chain of exits that are close together, or 0 */
    Usec noted_at;      /* when the three below were seen */
    Seconds transition, last_exit;
    int32_t restarts;
    Usec saved_at; /* the tracker's own */
} PodMemory;

/* OLD is zero for a pod never seen failing. BEFORE is its previous state, or NULL at first sight. Exits further
 * apart than EXIT_GAP are separate failures. */
PodMemory pod_memory_advance(PodMemory old, const Pod *before, const Pod *pod, Usec now, Usec exit_gap);
bool pod_memory_needed(const PodMemory *memory, Usec now, Usec exit_gap);

/* A kubelet's timestamp, kept between the object's creation and now. A missing one is now. */
Usec believable_time(Seconds reported, const Object *object, Usec now);

/* Why the container keeps its pod from serving, or NULL. The pause between an exit and its back-off counts as the
 * back-off. */
const char *container_wait_reason(const Pod *pod, const Container *container);
/* The first such reason among its containers, unless that one is only starting. */
const char *pod_trouble(const Pod *pod);
/* The same as container_wait_reason, and also for one that runs only until the kubelet ends it again. */
const char *container_fault(const Pod *pod, const Container *container, Usec now);
/* The kind of probe that seems to end its runs, such as "liveness"; or NULL. */
const char *container_killing_probe(const Container *container);
/* pod_trouble, or else why none of its containers has been started, such as Unschedulable; or NULL. */
const char *pod_obstacle(const Pod *pod);
/* How the last run ended, if this is a container that restarts and is past its start-up probe; or NULL. */
const char *container_exit_reason(const Container *container);
bool pod_is_active(const Pod *pod);   /* neither finished nor terminating */
int32_t pod_restarts(const Pod *pod); /* of its most restarted container */

/* So that a message does not depend on the order of arrival. FIRST may be NULL. */
static inline const Pod *first_by_name(const Pod *first, const Pod *pod) {
    return first && strcmp(first->object.name, pod->object.name) <= 0 ? first : pod;
}

#define CONTAINER_FOREACH(container, pod)                                                                              \
    for (const Container *container = pod_detail(pod) ? pod_detail(pod)->containers : NULL;                            \
         (container) && (container) < pod_detail(pod)->containers + pod_detail(pod)->n_containers; (container)++)
