/* Scaling down and suspending. The count, the annotations and the intent's token change in one request. */
#include "remedies/remedy.h"

static char *plan(Action *action, const View *fresh, const Object *object) {
    Record *record = action->record;
    Verdict verdict;
    char *why_not = action_confirm(action, fresh, object, &verdict);
    if (why_not)
        return why_not;

    json_object *patch = write_patch(action, object);
    patch_running(patch, object->kind, 0);

    Marks marks = { 0 };
    record->detail.stopped_at = cluster_now(cluster_of(action));
    marks_set_from(&marks, record);
    advise_team(record, as_workload(object), &verdict.policy->crash_loop, &marks);
    marks_set_from(&marks, record);
    patch_marks(patch, &marks);
    marks_set(&marks, NULL);
    return NULL;
}

/* kubectl rollout undo may have wiped the annotations since, but not who set the count. */
static bool landed(const Action *action, const Object *object) {
    if (!action_concerns(action, object))
        return false;
    const Workload *workload = as_workload(object);
    if (workload->marks)
        return marks_are_of(workload->marks, action->record);
    return workload->stopped && workload->stopped_by_reapd && !workload_predates_hold(workload, action->record);
}

static void succeeded(Action *action) {
    action->record->held = true;
    tracker_begin_hold(cluster_of(action)->tracker, action->record);

    PolicySource *source = cluster_of(action)->policy_source;
    if (source)
        source->stopped(source, action->record);
}

const Step step_stop = {
    "stop",
    BIT(ACTION_SCALE_DOWN) | BIT(ACTION_SUSPEND),
    .begin = capture_logs_then_read,
    .read = read_workload_pods,
    .plan = plan,
    .landed = landed,
    .succeeded = succeeded,
};
