/* The annotations of a hold. kubectl rollout undo and kubectl replace wipe them, and the former can put back those of
 * an earlier hold, so reapd remembers them. */
#include "track/workload_private.h"

void marks_set(Marks *marks, const Marks *source) {
    const Marks from = source ? *source : (Marks){ 0 };
    atom_set(&marks->reason, from.reason);
    atom_set(&marks->at, from.at);
    atom_set(&marks->by, from.by);
    atom_set(&marks->intent, from.intent);
    marks->previous_replicas = from.previous_replicas;
}

void marks_set_from(Marks *marks, const Record *stop) {
    CLEANUP_FREE char *reason = xasprintf("pods failing with %s (policy: %s)", stop->reason, stop->policy);
    atom_set(&marks->reason, reason);
    atom_set(&marks->at, format_time((stop->detail.stopped_at ? stop->detail.stopped_at : stop->time)).text);
    atom_set(&marks->by, stop->policy);
    atom_set(&marks->intent, stop->detail.intent.token);
    marks->previous_replicas = kind_is(stop->kind, SCALED) ? stop->previous_replicas : -1;
}

bool marks_are_of(const Marks *marks, const Record *stop) {
    return marks && marks->intent && streq(marks->intent, stop->detail.intent.token);
}

const Marks *workload_marks(const Workload *workload, const WorkloadMemory *memory) {
    const Marks *shown = workload->marks;
    if (!memory || !memory->marks.reason || !workload->stopped || workload->generation < memory->generation)
        return shown;
    const Marks *kept = &memory->marks;
    if (!shown)
        return kept;
    int order = strcmp(or_else(shown->at, ""), or_else(kept->at, ""));
    bool same_hold = shown->intent == kept->intent && (kept->intent || order == 0);
    return same_hold || order > 0 ? shown : kept;
}
