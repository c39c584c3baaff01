/* One observation of a workload, beginning with changes to its pod template. */
#include "track/workload_private.h"

static bool same_parts(TemplateParts a, TemplateParts b) {
    return a.names == b.names && a.hashes == b.hashes;
}

static void set_parts(TemplateParts *parts, TemplateParts to) {
    atom_set(&parts->names, to.names);
    atom_set(&parts->hashes, to.hashes);
}

/* Names parts and variables, and never their values. */
static char *describe_change(const WorkloadMemory *memory, const Workload *workload) {
    CLEANUP_STRV char **changes = template_changes(memory->parts, workload->parts);
    CLEANUP_FREE char *list = strv_join(changes, ", ");
    if (memory->images == workload->images)
        return xasprintf("its pod template changed%s%s", changes ? ": " : "", changes ? list : "");
    return xasprintf("images changed from %s to %s%s%s", or_else(memory->images, "none"),
                     or_else(workload->images, "none"), changes ? ", and so did: " : "", changes ? list : "");
}

/* A rollback gives the old template a new revision. */
static bool note_revision(WorkloadMemory *memory, const Workload *workload) {
    if (memory->healthy_template != workload->template ||
        (same_parts(memory->healthy_parts, workload->parts) &&
         (!workload->revision || memory->healthy_revision == workload->revision)))
        return false;
    set_parts(&memory->healthy_parts, workload->parts);
    atom_set(&memory->healthy_revision, workload->revision);
    return true;
}

static bool note_template(WorkloadMemory *memory, const Observation *seen) {
    const Workload *workload = seen->workload;
    bool new_generation = memory->generation != workload->generation;
    memory->generation = workload->generation;
    if (memory->template == workload->template && same_parts(memory->parts, workload->parts))
        return new_generation;

    if (memory->template && memory->template != workload->template && new_generation) {
        memory->template_since = seen->now;
        memory->changed_while_held = memory->hold || memory->marks.reason;
        memory->comebacks[0] = memory->comebacks[1] = 0;
        memory->failed_jobs = 0;
        CLEANUP_FREE char *message = describe_change(memory, workload);
        workload_record_history(seen, memory, ACTION_CHANGED, message);
    } else if (memory->template) {
        /* Nobody edited it: an upgraded API server encodes the same template differently. */
        if (memory->healthy_template == memory->template)
            memory->healthy_template = workload->template;
        if (memory->ran_template == memory->template)
            memory->ran_template = workload->template;
    }
    memory->template = workload->template;
    atom_set(&memory->images, workload->images);
    set_parts(&memory->parts, workload->parts);
    return true;
}

bool workload_memory_advance(WorkloadMemory *memory, const Observation *seen, Usec *ret_next) {
    *ret_next = NEVER;
    bool went_back = workload_note_going_back(memory, seen);
    bool changed = note_template(memory, seen) || went_back;
    memory->changed_while_held &= !went_back;
    changed |= workload_note_hold(memory, seen);
    changed |= workload_note_marks(memory, seen->workload);
    changed |= workload_note_jobs(memory, seen);
    changed |= workload_note_health(memory, seen, ret_next);
    changed |= note_revision(memory, seen->workload);
    return changed;
}
