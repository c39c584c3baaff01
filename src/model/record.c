#include "model/record.h"

#include "base/text.h"

typedef enum FieldType {
    FIELD_TEXT,
    FIELD_INTEGER,
    FIELD_BOOL,
    FIELD_JSON,
} FieldType;

#define TYPE_OF(member)                                                                                                \
    _Generic(((RecordDetail *)NULL)->member, char *: FIELD_TEXT, int64_t: FIELD_INTEGER, bool: FIELD_BOOL, json_object *: FIELD_JSON)
#define FIELD(member)                                                                                                  \
    { #member, TYPE_OF(member), offsetof(RecordDetail, member) }

/* Stored under the names of the members. */
static const struct {
    const char *path;
    FieldType type;
    size_t offset;
} fields[] = {
    FIELD(step),           FIELD(finding),
    FIELD(advice),         FIELD(host),
    FIELD(policy_uid),     FIELD(hold),
    FIELD(replicas),       FIELD(stopped_at),
    FIELD(elsewhere),      FIELD(announced),
    FIELD(closed),         FIELD(intent.token),
    FIELD(intent.version), FIELD(intent.generation),
    FIELD(intent.sent),    FIELD(intent.ordered),
    FIELD(intent.range),   FIELD(evidence),
    FIELD(node),           FIELD(finalizers),
    FIELD(keys),
};

json_object *detail_to_json(const RecordDetail *detail) {
    json_object *json = json_new_object();
    json_object *intent = detail->intent.token ? json_set(json, "intent", json_new_object()) : NULL;
    ARRAY_FOREACH(field, fields, ELEMENTSOF(fields)) {
        const char *inner = startswith(field->path, "intent."), *key = or_else(inner, field->path);
        json_object *parent = inner ? intent : json;
        const void *slot = (const char *)detail + field->offset;
        if (!parent)
            continue;
        if (field->type == FIELD_TEXT && *(char *const *)slot)
            json_set_string(parent, key, *(char *const *)slot);
        else if (field->type == FIELD_INTEGER && *(const int64_t *)slot)
            json_set_integer(parent, key, *(const int64_t *)slot);
        else if (field->type == FIELD_BOOL && *(const bool *)slot)
            json_set_bool(parent, key, true);
        else if (field->type == FIELD_JSON && *(json_object *const *)slot)
            json_set(parent, key, json_object_get(*(json_object *const *)slot));
    }
    return json;
}

RecordDetail detail_from_json(json_object *json) {
    RecordDetail detail = { 0 };
    ARRAY_FOREACH(field, fields, ELEMENTSOF(fields)) {
        const char *inner = startswith(field->path, "intent."), *key = or_else(inner, field->path);
        json_object *parent = inner ? json_get_object(json, "intent") : json;
        void *slot = (char *)&detail + field->offset;
        if (field->type == FIELD_TEXT)
            *(char **)slot = xstrdup(json_get_string(parent, key));
        else if (field->type == FIELD_INTEGER)
            *(int64_t *)slot = json_get_integer(parent, key, 0);
        else if (field->type == FIELD_BOOL)
            *(bool *)slot = json_get_bool(parent, key);
        else
            *(json_object **)slot = json_object_get(json_get_object(parent, key) ? json_get_object(parent, key)
                                                                                 : json_get_array(parent, key));
    }
    return detail;
}

static void detail_done(RecordDetail *detail) {
    ARRAY_FOREACH(field, fields, ELEMENTSOF(fields))
        if (field->type == FIELD_TEXT)
            free(*(char **)((char *)detail + field->offset));
        else if (field->type == FIELD_JSON)
            json_object_put(*(json_object **)((char *)detail + field->offset));
}

Record *record_new(ActionType action, Result result) {
    Record *record = NEW(Record);
    *record = (Record){
        .time = clock_wall(),
        .action = action,
        .result = result,
        .previous_replicas = -1,
        .actor = xstrdup("reapd"),
    };
    return record;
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
    CLEANUP_JSON json_object *detail = detail_to_json(&record->detail);
    copy->detail = detail_from_json(detail);
    json_object_get(copy->logs);
    return copy;
}

void record_free(Record *record) {
    if (!record)
        return;
    char **strings[] = STRINGS_OF(record);
    for (size_t i = 0; i < ELEMENTSOF(strings); i++)
        free(*strings[i]);
    detail_done(&record->detail);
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
    return action_does(record->action, CUTS_POWER) && record->detail.intent.token;
}

bool record_is_open(const Record *record) {
    return record->result == RESULT_UNKNOWN && !record->detail.closed;
}

void record_setback(Record *record, Result result, Guard guard, const char *why) {
    record->result = result;
    record->guard = guard;
    text_set(&record->detail.finding, record->message);
    text_set(&record->message, why);
}
