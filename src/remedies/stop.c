/* Scaling down and suspending. The count, the annotations and the intent's token change in one request. */
#include "remedies/remedy.h"

static void read_pods(const Action *action, Fetch *fetch) {
    const Record *record = action->record;
    const Workload *known = as_workload(action_object(action));
    /* No write is sent for a workload that the view lacks. To settle an earlier one, its pods are not needed. */
    if (!known)
        return;

    fetch_list(fetch, KIND_POD, record->namespace, known->selector, NULL);
    if (kind_info(record->kind)->via)
        fetch_list(fetch, kind_info(record->kind)->via, record->namespace, known->selector, NULL);
}

static char *plan(Action *action, const View *fresh, const Object *object) {
    char *why_not = action_confirm(action, fresh, object, NULL);
    if (why_not)
        return why_not;

    json_object *patch = write_patch(action, object);
    json_object *spec = json_set(patch, "spec", json_new_object());
    if (kind_is(object->kind, SUSPENDED))
        json_set_bool(spec, kind_info(object->kind)->stop_key, true);
    else
        json_set_integer(spec, kind_info(object->kind)->stop_key, 0);

    Marks marks = { 0 };
    action->record->detail.stopped_at = cluster_now(cluster_of(action));
    marks_set_from(&marks, action->record);
    patch_marks(patch, &marks);
    marks_set(&marks, NULL);
    return NULL;
}

static bool landed(const Action *action, const Object *object) {
    return action_concerns(action, object) && marks_are_of(as_workload(object)->marks, action->record);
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
    .read = read_pods,
    .plan = plan,
    .landed = landed,
    .succeeded = succeeded,
};
