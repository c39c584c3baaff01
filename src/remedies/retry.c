/* Starts a held workload again, and stops it again if it fails. The hold and its saved count stay as they are, and the
 * annotations count the retries, so that a standby can go on. */
#include "remedies/remedy.h"

static char *plan(Action *action, const View *fresh, const Object *object) {
    Record *record = action->record;
    Verdict verdict;
    char *why_not = action_confirm(action, fresh, object, &verdict);
    if (!why_not)
        why_not = find_hold(action, as_workload(object));
    if (!why_not && !marks_now(action, as_workload(object)))
        why_not = xstrdup("it has lost its annotations");
    if (why_not)
        return why_not;

    bool begins = record->action == ACTION_RETRY;
    Marks marks = { 0 };
    marks_set(&marks, marks_now(action, as_workload(object)));
    record->detail.retry = marks.retries + begins;
    record->detail.stopped_at = cluster_now(cluster_of(action));
    marks_advance(&marks, record);
    if (begins)
        text_set(&record->detail.for_team, "reapd has started it again, and ends the hold if it now works.");
    else
        advise_team(record, as_workload(object), &verdict.policy->crash_loop, &marks);
    marks_advance(&marks, record);

    int32_t replicas = begins ? marks_retry_replicas(&marks, object->kind) : 0;
    record->detail.replicas = kind_is(object->kind, SCALED) ? replicas : 0;
    json_object *patch = write_patch(action, object);
    patch_running(patch, object->kind, replicas);
    patch_marks(patch, &marks);
    marks_set(&marks, NULL);
    return NULL;
}

/* kubectl rollout undo may have wiped the annotations since, but not the count. */
static bool landed(const Action *action, const Object *object) {
    const Record *record = action->record;
    const Workload *workload = as_workload(object);
    if (!action_concerns(action, object) || workload->generation <= record->detail.intent.generation)
        return false;
    return marks_have_reached(workload->marks, record) ||
           (workload->stopped_by_reapd && workload->stopped == (record->action == ACTION_RETRY_FAILED));
}

static void succeeded(Action *action) {
    tracker_note_retry(cluster_of(action)->tracker, action->record);
}

const Step step_retry = { "retry", BIT(ACTION_RETRY), .plan = plan, .landed = landed, .succeeded = succeeded };

const Step step_retry_failed = {
    "retry-failed", BIT(ACTION_RETRY_FAILED), .begin = capture_logs_then_read, .read = read_workload_pods,
    .plan = plan,   .landed = landed,         .succeeded = succeeded,
};
