/* Records in memory. history.c stores and finds them. */
#include "store/record.h"

#include "base/text.h"

Record *record_new(ActionType action, Result result) {
    Record *record = NEW(Record);
    *record = (Record){
        .time = clock_wall(),
        .action = action,
        .result = result,
        .previous_replicas = -1,
        .actor = xstrdup("reapd"),
        .detail = json_new_object(),
    };
    return record;
}

static json_object *copy_json(json_object *value) {
    json_object *copy = NULL;
    if (!value)
        return NULL;
    json_object_deep_copy(value, &copy, NULL);
    return must(copy);
}

#define STRINGS_OF(record)                                                                                             \
    {                                                                                                                  \
        &(record)->cluster, &(record)->namespace, &(record)->name, &(record)->uid, &(record)->policy,                  \
            &(record)->reason, &(record)->message, &(record)->actor                                                    \
    }

Record *record_copy(const Record *record) {
    Record *copy = NEW(Record);
    *copy = *record;
    char **strings[] = STRINGS_OF(copy);
    for (size_t i = 0; i < ELEMENTSOF(strings); i++)
        *strings[i] = xstrdup(*strings[i]);
    copy->detail = copy_json(record->detail);
    copy->logs = copy_json(record->logs);
    return copy;
}

void record_free(Record *record) {
    if (!record)
        return;
    char **strings[] = STRINGS_OF(record);
    for (size_t i = 0; i < ELEMENTSOF(strings); i++)
        free(*strings[i]);
    json_object_put(record->detail);
    json_object_put(record->logs);
    free(record);
}

json_object *record_to_json(const Record *record) {
    json_object *json = json_new_object();
    json_set_integer(json, "id", record->id);
    json_set_time(json, "time", record->time);
    json_set_string(json, "cluster", record->cluster);
    json_set_string(json, "kind", kind_info(record->kind)->name);
    json_set_string(json, "namespace", record->namespace);
    json_set_string(json, "name", record->name);
    json_set_string(json, "uid", record->uid);
    json_set_string(json, "action", action_name(record->action));
    json_set_string(json, "result", result_name(record->result));
    json_set_string(json, "policy", record->policy);
    json_set_string(json, "reason", record->reason);
    json_set_string(json, "guard", guard_name(record->guard));
    json_set_string(json, "message", record->message);
    json_set_count(json, "previous_replicas", record->previous_replicas);
    json_set_string(json, "actor", record->actor);
    json_set_bool(json, "held", record->held);
    return json;
}

bool record_may_have_cut_power(const Record *record) {
    return record->action == ACTION_FENCE && json_get_object(record->detail, "intent");
}

bool record_is_open(const Record *record) {
    return record->result == RESULT_UNKNOWN && !json_get_bool(record->detail, "closed");
}
