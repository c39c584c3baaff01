/* Ends a hold and leaves the workload stopped. An annotation says so, or another host would take the others for wiped.
 */
#include "remedies/remedy.h"

static char *plan(Action *action, UNUSED const View *fresh, const Object *object) {
    Record *record = action->record;
    const Workload *workload = as_workload(object);
    char *why_not = workload ? find_hold(action, workload) : xstrdup("it no longer exists");
    if (why_not)
        return why_not;
    if (!workload->stopped && workload->deletes_volumes)
        return xstrdup("it is being retried, and to stop it would delete its volume claims");

    Usec stopped_at = 0;
    if (marks_now(action, workload))
        (void)time_parse(marks_now(action, workload)->at, &stopped_at);
    record->detail.stopped_at = MAX(cluster_now(cluster_of(action)), stopped_at);
    text_setf(&record->message, "it stays %s until someone starts it",
              kind_is(object->kind, SUSPENDED) ? "suspended" : "at 0 replicas");

    json_object *patch = write_patch(action, object);
    patch_marks(patch, NULL);
    json_set_time(json_get_object(json_get_object(patch, "metadata"), "annotations"), RELEASED_AT_KEY,
                  record->detail.stopped_at);
    if (workload->stopped)
        note_spec_unchanged(action);
    else
        patch_running(patch, object->kind, 0);
    return NULL;
}

static bool landed(const Action *action, const Object *object) {
    return action_concerns(action, object) &&
           as_workload(object)->released_at >= seconds_in(action->record->detail.stopped_at);
}

static void succeeded(Action *action) {
    action->record->releases = true;
    tracker_end_hold(cluster_of(action)->tracker, action->record, cluster_now(cluster_of(action)));
}

const Step step_release = { "release", BIT(ACTION_RELEASE), .plan = plan, .landed = landed, .succeeded = succeeded };
