/* Scaling down and suspending. The count, the annotations and the intent's token change in one request. */
#include "act/action.h"

static void read_pods(const Action *action, Survey *survey) {
    const Record *record = action->record;
    const Workload *known = as_workload(action_object(action));
    /* Without it in the view nothing is sent, and settling needs only the workload. */
    if (!known)
        return;

    survey_list(survey, KIND_POD, record->namespace, known->selector, NULL);
    if (record->kind == KIND_DEPLOYMENT)
        survey_list(survey, KIND_REPLICA_SET, record->namespace, known->selector, NULL);
    if (record->kind == KIND_CRON_JOB)
        survey_list(survey, KIND_JOB, record->namespace, NULL, NULL);
}

static char *plan(Action *action, const View *fresh, const Object *object) {
    char *why_not = action_confirm(action, fresh, object, NULL);
    if (why_not)
        return why_not;

    json_object *patch = write_patch(action, object);
    json_object *spec = json_set(patch, "spec", json_new_object());
    if (object->kind == KIND_CRON_JOB)
        json_set_bool(spec, "suspend", true);
    else
        json_set_integer(spec, "replicas", 0);

    Marks marks = { 0 };
    action->record->detail.stopped_at = cluster_now(action->cluster);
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
    tracker_begin_hold(action->cluster->tracker, action->record);

    PolicySource *source = action->cluster->policy_source;
    if (source)
        source->stopped(source, action->record);
}

const Operation operation_stop = {
    .read = read_pods,
    .plan = plan,
    .landed = landed,
    .succeeded = succeeded,
};
