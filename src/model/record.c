#include "model/record.h"

#include <inttypes.h>

#include "base/text.h"
#include "model/fields.h"

static const Field detail_fields[] = {
    FIELD(RecordDetail, step),
    FIELD(RecordDetail, finding),
    FIELD(RecordDetail, advice),
    FIELD(RecordDetail, host),
    FIELD(RecordDetail, policy_uid),
    FIELD(RecordDetail, hold),
    FIELD(RecordDetail, replicas),
    FIELD(RecordDetail, stopped_at),
    FIELD(RecordDetail, elsewhere),
    FIELD(RecordDetail, announced),
    FIELD(RecordDetail, closed),
    FIELD(RecordDetail, evidence),
    FIELD(RecordDetail, node),
    FIELD(RecordDetail, finalizers),
    FIELD(RecordDetail, keys),
    FIELD(RecordDetail, planned),
    FIELD(RecordDetail, for_team),
    FIELD(RecordDetail, child),
    FIELD(RecordDetail, retry),
    FIELD(RecordDetail, revision),
    FIELD(RecordDetail, command_ran),
    FIELD(RecordDetail, in_incident),
    { 0 },
};
static const Field intent_fields[] = {
    FIELD(Intent, token),
    FIELD(Intent, version),
    FIELD(Intent, generation),
    FIELD(Intent, sent),
    FIELD(Intent, ordered),
    FIELD(Intent, range),
    { 0 },
};

json_object *detail_to_json(const RecordDetail *detail) {
    json_object *json = fields_to_json(detail_fields, detail);
    if (detail->intent.token)
        json_set(json, "intent", fields_to_json(intent_fields, &detail->intent));
    return json;
}

RecordDetail detail_from_json(json_object *json) {
    RecordDetail detail = { 0 };
    fields_from_json(detail_fields, json, &detail);
    fields_from_json(intent_fields, json_get_object(json, "intent"), &detail.intent);
    return detail;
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
    fields_free(detail_fields, &record->detail);
    fields_free(intent_fields, &record->detail.intent);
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

char *approval_request(int64_t id, const char *host) {
    return xasprintf("it waits for approval%s%s. To go ahead: reapctl approve %" PRId64
                     " (to leave it alone: reapctl deny %" PRId64 ")",
                     host ? " on " : "", or_else(host, ""), id, id);
}
