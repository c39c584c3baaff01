/* The records of a workload's history. */
#include "track/workload_private.h"

Record *record_about(const Object *object, ActionType action, Result result) {
    Record *record = record_new(action, result);
    record->kind = object->kind;
    record->namespace = xstrdup(object->namespace);
    record->name = xstrdup(object->name);
    record->uid = xstrdup(format_uid(object->uid).text);
    return record;
}

/* The one node of all its pods that are not Ready, if it has a Ready one elsewhere. */
static Atom only_troubled_node(const Observation *seen) {
    Atom troubled = NULL;
    ARRAY_FOREACH(replica, seen->replicas->items, seen->replicas->count) {
        if (!replica->pod->ready && troubled && troubled != replica->pod->node)
            return NULL;
        troubled = replica->pod->ready ? troubled : replica->pod->node;
    }
    ARRAY_FOREACH(replica, seen->replicas->items, seen->replicas->count)
        if (replica->pod->ready && replica->pod->node != troubled)
            return troubled;
    return NULL;
}

void workload_record_history(const Observation *seen, const WorkloadMemory *memory, ActionType action,
                             const char *message) {
    if (!seen->covered && !memory->hold)
        return;
    Record *record = record_about(&seen->workload->object, action, RESULT_DONE);
    record->message = xstrdup(message);
    if (action == ACTION_CHANGED)
        text_set(&record->actor, seen->workload->template_manager);
    record->reason = xstrdup(action == ACTION_CHANGED ? NULL : memory->failing_reason);
    json_set_string(json_replace(&record->detail.evidence, json_new_object()), "images", seen->workload->images);
    if (action == ACTION_FAILING && only_troubled_node(seen))
        json_set_string(record->detail.evidence, "only_on", only_troubled_node(seen));
    if (memory->hold)
        record->detail.hold = memory->hold->id;
    seen->sink(seen->userdata, record);
}

Record *workload_released_record(const Record *hold, const char *actor, const char *message) {
    Record *record = record_new(ACTION_RELEASED, RESULT_DONE);
    record->kind = hold->kind;
    record->namespace = xstrdup(hold->namespace);
    record->name = xstrdup(hold->name);
    record->uid = xstrdup(hold->uid);
    record->policy = xstrdup(hold->policy);
    record->message = xstrdup(message);
    text_set(&record->actor, actor);
    record->releases = true;
    record->detail.hold = hold->id;
    return record;
}
