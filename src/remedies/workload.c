/* The parts of every read and write of a workload. */
#include "remedies/remedy.h"

static void set_count(json_object *annotations, const char *key, int32_t count) {
    CLEANUP_FREE char *text = count >= 0 ? xasprintf("%d", count) : NULL;
    json_set_string(annotations, key, text);
}

void patch_marks(json_object *patch, const Marks *marks) {
    const Marks set = marks ? *marks : (Marks){ .previous_replicas = -1 };
    json_object *annotations = patch_annotations(patch);
    json_set_string(annotations, MARK_REASON_KEY, set.reason);
    json_set_string(annotations, MARK_AT_KEY, set.at);
    json_set_string(annotations, MARK_BY_KEY, set.by);
    json_set_string(annotations, INTENT_KEY, set.intent);
    set_count(annotations, MARK_REPLICAS_KEY, set.previous_replicas);
    json_set_string(annotations, MARK_ADVICE_KEY, set.advice);
    set_count(annotations, MARK_RETRIES_KEY, set.retries ? set.retries : -1);
    json_set_time(annotations, MARK_RETRY_STARTED_KEY, usec_of(set.retry_started));
    json_set_time(annotations, MARK_RETRY_FAILED_KEY, usec_of(set.retry_failed));
    if (marks)
        json_set_string(annotations, RELEASED_AT_KEY, NULL);
}

void patch_running(json_object *patch, Kind kind, int32_t replicas) {
    json_object *spec = json_set(patch, "spec", json_new_object());
    if (kind_is(kind, SUSPENDED))
        json_set_bool(spec, kind_info(kind)->stop_key, replicas == 0);
    else
        json_set_integer(spec, kind_info(kind)->stop_key, replicas);
}

/* No new generation need follow, so nothing may wait for one. */
void note_spec_unchanged(Action *action) {
    action->record->detail.intent.generation = 0;
}

void read_workload_pods(const Action *action, Fetch *fetch) {
    const Record *record = action->record;
    const Workload *known = as_workload(action_object(action));
    /* No write is sent for a workload that the view lacks. To settle an earlier one, its pods are not needed. */
    if (!known || action->ordered)
        return;

    fetch_list(fetch, KIND_POD, record->namespace, known->selector, NULL);
    if (kind_info(record->kind)->via)
        fetch_list(fetch, kind_info(record->kind)->via, record->namespace, known->selector, NULL);
}

const Marks *marks_now(const Action *action, const Workload *workload) {
    return workload_marks(workload, tracker_workload(cluster_of(action)->tracker, workload->object.uid));
}
