/* Undoing a scale-down or suspension. */
#include "remedies/remedy.h"

static char *plan(Action *action, const View *fresh, const Object *object) {
    Record *record = action->record;
    if (!object)
        return xstrdup("it no longer exists");
    char *why_not = action->ordered ? NULL : action_confirm(action, fresh, object, NULL);
    if (!why_not)
        why_not = find_hold(action, as_workload(object));
    if (why_not)
        return why_not;

    int32_t replicas = action->order.replicas ? action->order.replicas : record->previous_replicas;
    if (kind_is(object->kind, SUSPENDED) && action->order.replicas)
        return xasprintf("a %s has no replicas: leave out --replicas", kind_info(object->kind)->name);
    if (kind_is(object->kind, SCALED) && replicas <= 0)
        return xstrdup("its annotations hold no usable replica count: give one with --replicas");

    json_object *patch = write_patch(action, object);
    patch_marks(patch, NULL);
    patch_running(patch, object->kind, MAX(replicas, 1));
    record->detail.replicas = kind_is(object->kind, SCALED) ? replicas : 0;
    const Workload *workload = as_workload(object);
    if (!workload->stopped && workload->replicas == MAX(replicas, 1))
        note_spec_unchanged(action);
    if (kind_is(object->kind, RUNS_JOBS) && action->ordered && workload->stopped)
        text_set(&record->detail.advice, "If it missed a run, the latest one starts at once, unless that is older than "
                                         "startingDeadlineSeconds");
    return NULL;
}

/* kubectl rollout undo also takes the annotations off, but it leaves the count of the stop or the retry. */
static bool landed(const Action *action, const Object *object) {
    if (!action_concerns(action, object))
        return false;
    const Workload *workload = as_workload(object);
    const Record *record = action->record;
    bool runs = !workload->stopped && workload->replicas == MAX(record->detail.replicas, 1);
    return !workload->marks && workload->generation > record->detail.intent.generation &&
           (runs || !workload->stopped_by_reapd);
}

static void succeeded(Action *action) {
    action->record->releases = true;
    tracker_end_hold(cluster_of(action)->tracker, action->record, cluster_now(cluster_of(action)));
}

const Step step_restore_workload = {
    "restore-workload", BIT(ACTION_RESTORE), .read = read_workload_pods,
    .plan = plan,       .landed = landed,    .succeeded = succeeded,
};
