/* The annotations of a hold. kubectl rollout undo and kubectl replace wipe them, and the former can put back those of
 * an earlier hold, so reapd remembers them. */
#include "track/workload_private.h"

void marks_set(Marks *marks, const Marks *source) {
    const Marks old = *marks;
    *marks = source ? *source : (Marks){ 0 };
    const Atom taken[] = { marks->reason, marks->at, marks->by, marks->intent };
    const Atom dropped[] = { old.reason, old.at, old.by, old.intent };
    for (size_t i = 0; i < ELEMENTSOF(taken); i++)
        atom_ref(taken[i]);
    for (size_t i = 0; i < ELEMENTSOF(dropped); i++)
        atom_unref(dropped[i]);
}

static const char *token_of(const Record *stop) {
    return stop->detail.intent.token;
}

void marks_set_from(Marks *marks, const Record *stop) {
    CLEANUP_FREE char *reason = xasprintf("pods failing with %s (policy: %s)", stop->reason, stop->policy);
    atom_set(&marks->reason, reason);
    atom_set(&marks->at, format_time((stop->detail.stopped_at ? stop->detail.stopped_at : stop->time)).text);
    atom_set(&marks->by, stop->policy);
    atom_set(&marks->intent, token_of(stop));
    marks->previous_replicas = stop->kind == KIND_CRON_JOB ? -1 : stop->previous_replicas;
}

bool marks_are_of(const Marks *marks, const Record *stop) {
    return marks && marks->intent && streq(marks->intent, token_of(stop));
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
