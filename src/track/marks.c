/* The annotations of a hold. kubectl rollout undo and kubectl replace wipe them, and the former can put back those of
 * an earlier hold, so reapd remembers them. */
#include "track/workload_private.h"

void marks_set(Marks *marks, const Marks *source) {
    const Marks from = source ? *source : (Marks){ 0 };
    atom_set(&marks->reason, from.reason);
    atom_set(&marks->at, from.at);
    atom_set(&marks->by, from.by);
    atom_set(&marks->intent, from.intent);
    atom_set(&marks->advice, from.advice);
    marks->previous_replicas = from.previous_replicas;
    marks->retries = from.retries;
    marks->retry_started = from.retry_started;
    marks->retry_failed = from.retry_failed;
}

void marks_set_from(Marks *marks, const Record *stop) {
    CLEANUP_FREE char *reason = xasprintf("pods failing with %s (policy: %s)", stop->reason, stop->policy);
    marks_set(marks, NULL);
    atom_set(&marks->advice, stop->detail.for_team);
    atom_set(&marks->reason, reason);
    atom_set(&marks->at, format_time((stop->detail.stopped_at ? stop->detail.stopped_at : stop->time)).text);
    atom_set(&marks->by, stop->policy);
    atom_set(&marks->intent, stop->detail.intent.token);
    marks->previous_replicas = kind_is(stop->kind, SCALED) ? stop->previous_replicas : -1;
}

bool marks_are_of(const Marks *marks, const Record *stop) {
    return marks && marks->intent && streq(marks->intent, stop->detail.intent.token);
}

void marks_advance(Marks *marks, const Record *record) {
    Seconds time = seconds_in(record->detail.stopped_at);
    bool begins = record->action == ACTION_RETRY;
    atom_set(&marks->advice, record->detail.for_team);
    marks->retries = (int32_t)record->detail.retry;
    /* Another host may have put the server's clock a little later, and the times must stay in order. */
    Usec held_since = 0;
    (void)time_parse(marks->at, &held_since);
    marks->retry_started = begins ? MAX(time, seconds_in(held_since)) : marks->retry_started;
    marks->retry_failed = begins ? 0 : MAX(time, marks->retry_started);
    marks->previous_replicas = record->previous_replicas;
}

bool marks_show_retry(const Marks *marks) {
    return marks && marks->intent && marks->retry_started && !marks->retry_failed;
}

/* Each retry is two steps of its hold: the start, and the stop. */
static int64_t step_of(const Marks *marks) {
    return 2 * (int64_t)marks->retries - marks_show_retry(marks);
}

bool marks_have_reached(const Marks *marks, const Record *record) {
    return marks && step_of(marks) >= 2 * record->detail.retry - (record->action == ACTION_RETRY);
}

int32_t marks_retry_replicas(const Marks *marks, Kind kind) {
    return kind_is(kind, HAS_MEMBERS) ? marks->previous_replicas : 1;
}

bool workload_runs_in_full(const Workload *workload, const Marks *marks) {
    return !workload->stopped &&
           (kind_is(workload->object.kind, SUSPENDED) || workload->replicas == marks->previous_replicas);
}

bool workload_was_released(const Workload *workload, const WorkloadMemory *memory, Usec stopped_at) {
    Seconds released = MAX(workload->released_at, memory ? memory->released_at : 0);
    return released && seconds_in(stopped_at) <= released;
}

static const Marks *shown_or_kept(const Workload *workload, const WorkloadMemory *memory) {
    const Marks *shown = workload->marks;
    if (!memory || !memory->marks.reason || workload->generation < memory->generation)
        return shown;
    const Marks *kept = &memory->marks;
    if (!workload->stopped && !marks_show_retry(kept))
        return shown;
    /* Another host's restore may have had nothing left to do but take them off. */
    if (!shown)
        return workload_runs_in_full(workload, kept) ? NULL : kept;
    int order = strcmp(or_else(shown->at, ""), or_else(kept->at, ""));
    bool same_hold = shown->intent == kept->intent && (kept->intent || order == 0);
    return (same_hold ? step_of(shown) >= step_of(kept) : order > 0) ? shown : kept;
}

const Marks *workload_marks(const Workload *workload, const WorkloadMemory *memory) {
    const Marks *marks = shown_or_kept(workload, memory);
    Usec stopped_at = 0;
    if (marks)
        (void)time_parse(marks->at, &stopped_at);
    return marks && workload_was_released(workload, memory, stopped_at) ? NULL : marks;
}
