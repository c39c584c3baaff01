/* One observation of a workload, beginning with changes to its pod template. */
#include "track/workload_private.h"

static bool note_template(WorkloadMemory *memory, const Observation *seen) {
    const Workload *workload = seen->workload;
    bool new_generation = memory->generation != workload->generation;
    memory->generation = workload->generation;
    if (memory->template == workload->template)
        return new_generation;

    if (memory->template && new_generation) {
        memory->template_since = seen->now;
        memory->changed_while_held = memory->hold;
        memory->comebacks[0] = memory->comebacks[1] = 0;
        if (memory->images != workload->images) {
            CLEANUP_FREE char *message = xasprintf("images changed from %s to %s", or_else(memory->images, "none"),
                                                   or_else(workload->images, "none"));
            workload_record_history(seen, memory, ACTION_CHANGED, message);
        } else if (memory->hold)
            workload_record_history(seen, memory, ACTION_CHANGED, "its pod template changed");
    } else if (memory->template) {
        /* Nobody edited it: an upgraded API server encodes the same template differently. */
        if (memory->healthy_template == memory->template)
            memory->healthy_template = workload->template;
        if (memory->ran_template == memory->template)
            memory->ran_template = workload->template;
    }
    memory->template = workload->template;
    atom_set(&memory->images, workload->images);
    return true;
}

bool workload_memory_advance(WorkloadMemory *memory, const Observation *seen, Usec *ret_next) {
    *ret_next = NEVER;
    bool went_back = workload_note_going_back(memory, seen);
    bool changed = note_template(memory, seen) || went_back;
    memory->changed_while_held &= !went_back;
    changed |= workload_note_hold(memory, seen);
    changed |= workload_note_marks(memory, seen->workload);
    changed |= workload_note_health(memory, seen, ret_next);
    return changed;
}
