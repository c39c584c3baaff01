/* The memory of pods that fail. That of a pod in a restart loop is saved, since its own timestamps start over with
 * every restart: a run from a timer would otherwise never see it fail for long enough. */
#include "track/tracker_private.h"

#define SAVE_INTERVAL (10 * MINUTE)

static const MemoryType pod_type = { sizeof(PodMemory), "pod",
                                     FIELDS(FIELD(PodMemory, unready_since), FIELD(PodMemory, exits_since),
                                            FIELD(PodMemory, noted_at), FIELD(PodMemory, transition),
                                            FIELD(PodMemory, last_exit), FIELD(PodMemory, restarts)) };

int tracker_load_pods(Tracker *tracker) {
    tracker->pods = (Memories){ &pod_type, tracker->store, tracker->cluster };
    int r = memories_load(&tracker->pods);
    PodMemory *memory;
    SET_FOREACH(memory, &tracker->pods.items)
        memory->saved_at = memory->noted_at;
    return r;
}

PodMemory tracker_pod(const Tracker *tracker, const Pod *before, const Pod *pod, Usec now) {
    const PodMemory *old = set_get(&tracker->pods.items, &pod->object.uid);
    return pod_memory_advance(old ? *old : (PodMemory){ 0 }, before, pod, now, tracker->signs.restart_window);
}

void tracker_note_pod(Tracker *tracker, const Pod *before, const Pod *after, Usec now) {
    PodMemory next = tracker_pod(tracker, before, after ? after : before, now);
    if (!after || !pod_is_active(after) || !after->object.owner ||
        !pod_memory_needed(&next, now, tracker->signs.restart_window)) {
        memories_remove(&tracker->pods, next.uid, next.saved_at);
        return;
    }

    PodMemory *memory = memories_ensure(&tracker->pods, next.uid);
    bool new_failure = memory->unready_since != next.unready_since || memory->exits_since != next.exits_since;
    *memory = next;
    if (next.restarts > 0 && !next.ready_since && (new_failure || now - next.saved_at >= SAVE_INTERVAL)) {
        memories_save(&tracker->pods, memory);
        memory->saved_at = now;
    }
}

void tracker_sweep_pods(Tracker *tracker, Usec now) {
    const PodMemory *memory;
    SET_FOREACH(memory, &tracker->pods.items)
        if (!view_get(tracker->view, KIND_POD, memory->uid) ||
            !pod_memory_needed(memory, now, tracker->signs.restart_window))
            memories_remove(&tracker->pods, memory->uid, memory->saved_at);
}
