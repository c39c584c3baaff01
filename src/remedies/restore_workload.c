/* Undoing a scale-down or suspension, from its record or else from its annotations. */
#include <errno.h>
#include <inttypes.h>

#include "remedies/remedy.h"

/* The record that the order names, or else the newest stop of that name. */
static int find_stop(const Action *action, Record **ret) {
    const RecordFilter filter = {
        .id = action->order.record,
        .cluster = cluster_of(action)->name,
        .kind = action->record->kind,
        .namespace = action->record->namespace,
        .name = action->record->name,
        .actions = actions_that(STOPS_WORKLOAD),
        .results = BIT(RESULT_DONE),
    };
    return store_find_record(cluster_of(action)->store, &filter, ret);
}

static char *describe_change(const Workload *workload) {
    const char *manager = or_else(workload->replicas_manager, "someone");
    if (kind_is(workload->object.kind, SUSPENDED))
        return xasprintf("%s has set %s to %s since, so it is left as it is", manager,
                         kind_info(workload->object.kind)->stop_key, workload->stopped ? "true" : "false");
    return xasprintf("%s has set its replicas to %d since, so it is left as it is", manager, workload->replicas);
}

static char *check_stop(const Workload *workload, const Marks *marks, const Record *stop) {
    if (!uid_equal(workload->object.uid, uid_parse(stop->uid)))
        return xasprintf("it was deleted and made again since record %" PRId64
                         " (its UID differs), so it is left as it is",
                         stop->id);
    if (workload_predates_hold(workload, stop))
        return xasprintf("the cluster has gone back to a state from before record %" PRId64, stop->id);
    if (!marks && !stop->held)
        return xasprintf("record %" PRId64 " was already restored", stop->id);
    /* A snapshot of etcd can bring back a hold that had ended. */
    bool held = stop->held || (marks_are_of(marks, stop) && workload->stopped_by_reapd);
    if (!held || workload_left_hold(workload, stop))
        return describe_change(workload);
    return NULL;
}

/* Finds the hold, and puts what it knows into the record. */
static char *find_hold(Action *action, const Workload *workload) {
    Record *record = action->record;
    CLEANUP(record_freep) Record *stop = NULL;
    int r = find_stop(action, &stop);
    if (r < 0 && r != -ENOENT)
        return xstrdup(store_read_error(cluster_of(action)->store));
    if (!stop && action->order.record)
        return xasprintf("record %" PRId64 " is no scale-down or suspension that was done", action->order.record);

    const WorkloadMemory *memory = tracker_workload(cluster_of(action)->tracker, workload->object.uid);
    const Marks *marks = workload_marks(workload, memory);
    bool adopted =
        !action->order.record && workload_is_adopted(workload, memory) && !(stop && marks_are_of(marks, stop));
    if (adopted) {
        record->previous_replicas = marks->previous_replicas;
        text_set(&record->policy, marks->by);
        text_set(&record->message, "held according to its annotations");
        return NULL;
    }
    if (!stop)
        return workload->marks ? describe_change(workload)
                               : xstrdup("it is not held: there is no record of a scale-down, and no annotation");

    char *why_not = check_stop(workload, marks, stop);
    if (why_not)
        return why_not;
    record->previous_replicas = stop->previous_replicas;
    record->detail.hold = stop->id;
    text_set(&record->policy, stop->policy);
    if (action->ordered)
        text_setf(&record->message, "undoes record %" PRId64, stop->id);
    return NULL;
}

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
    json_object *spec = json_set(patch, "spec", json_new_object());
    if (kind_is(object->kind, SUSPENDED))
        json_set_bool(spec, kind_info(object->kind)->stop_key, false);
    else {
        json_set_integer(spec, kind_info(object->kind)->stop_key, replicas);
        record->detail.replicas = replicas;
    }
    if (kind_is(object->kind, RUNS_JOBS))
        text_set(&record->detail.advice, "If it missed a run, the latest one starts at once, unless that is older than "
                                         "startingDeadlineSeconds");
    return NULL;
}

/* Only a restore takes the annotations off as it changes the spec. */
static bool landed(const Action *action, const Object *object) {
    return action_concerns(action, object) && !as_workload(object)->marks &&
           as_workload(object)->generation > action->record->detail.intent.generation;
}

static void succeeded(Action *action) {
    action->record->releases = true;
    tracker_end_hold(cluster_of(action)->tracker, action->record, cluster_now(cluster_of(action)));
}

const Step step_restore_workload = {
    "restore-workload", BIT(ACTION_RESTORE), .plan = plan, .landed = landed, .succeeded = succeeded,
};
