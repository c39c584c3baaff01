/* Finds the hold on a workload, from its record or else from its annotations. */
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
        .actions = actions_that_hold(),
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

static char *check_stop(const Workload *workload, const WorkloadMemory *memory, const Record *stop) {
    const Marks *marks = workload_marks(workload, memory);
    if (!uid_equal(workload->object.uid, uid_parse(stop->uid)))
        return xasprintf("it was deleted and made again since record %" PRId64
                         " (its UID differs), so it is left as it is",
                         stop->id);
    if (workload_predates_hold(workload, stop))
        return xasprintf("the cluster has gone back to a state from before record %" PRId64, stop->id);
    if (!marks && workload->stopped && workload->released_at)
        return xstrdup("it was released, so it is no longer held: start it with kubectl");
    if (!marks && !stop->held)
        return xasprintf("record %" PRId64 " was already restored", stop->id);
    /* A snapshot of etcd can bring back a hold that had ended. */
    bool held = stop->held || (marks_are_of(marks, stop) && workload->stopped_by_reapd);
    if (!held || workload_left_hold(workload, memory, stop))
        return describe_change(workload);
    return NULL;
}

char *find_hold(Action *action, const Workload *workload) {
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
        if (action->ordered) {
            text_set(&record->policy, marks->by);
            text_set(&record->message, "held according to its annotations");
        }
        return NULL;
    }
    if (!stop)
        return workload->marks ? describe_change(workload)
                               : xstrdup("it is not held: there is no record of a scale-down, and no annotation");

    char *why_not = check_stop(workload, memory, stop);
    if (why_not)
        return why_not;
    record->previous_replicas = stop->previous_replicas;
    record->detail.hold = stop->id;
    if (action->ordered) {
        text_set(&record->policy, stop->policy);
        text_setf(&record->message, "undoes record %" PRId64, stop->id);
    }
    return NULL;
}
