/* The stored form of a workload's memory. Its member names are part of the database format. */
#include "track/workload.h"

typedef enum FieldType {
    FIELD_INTEGER,
    FIELD_ATOM,
} FieldType;

static const struct {
    const char *name;
    FieldType type;
    size_t offset;
} fields[] = {
    { "namespace", FIELD_ATOM, offsetof(WorkloadMemory, namespace) },
    { "generation", FIELD_INTEGER, offsetof(WorkloadMemory, generation) },
    { "template", FIELD_INTEGER, offsetof(WorkloadMemory, template) },
    { "template_since", FIELD_INTEGER, offsetof(WorkloadMemory, template_since) },
    { "images", FIELD_ATOM, offsetof(WorkloadMemory, images) },
    { "healthy_template", FIELD_INTEGER, offsetof(WorkloadMemory, healthy_template) },
    { "ran_template", FIELD_INTEGER, offsetof(WorkloadMemory, ran_template) },
    { "healthy_images", FIELD_ATOM, offsetof(WorkloadMemory, healthy_images) },
    { "failing_since", FIELD_INTEGER, offsetof(WorkloadMemory, failing_since) },
    { "failing_reason", FIELD_ATOM, offsetof(WorkloadMemory, failing_reason) },
    { "failing_registry", FIELD_ATOM, offsetof(WorkloadMemory, failing_registry) },
    { "pull_failure", FIELD_INTEGER, offsetof(WorkloadMemory, pull_failure) },
    { "shared_until", FIELD_INTEGER, offsetof(WorkloadMemory, shared_until) },
    { "marks_reason", FIELD_ATOM, offsetof(WorkloadMemory, marks.reason) },
    { "marks_at", FIELD_ATOM, offsetof(WorkloadMemory, marks.at) },
    { "marks_by", FIELD_ATOM, offsetof(WorkloadMemory, marks.by) },
    { "marks_intent", FIELD_ATOM, offsetof(WorkloadMemory, marks.intent) },
    { "spent_marks", FIELD_INTEGER, offsetof(WorkloadMemory, spent_marks) },
    { "restored_at", FIELD_INTEGER, offsetof(WorkloadMemory, restored_at) },
    { "last_comeback", FIELD_INTEGER, offsetof(WorkloadMemory, comebacks[0]) },
    { "earlier_comeback", FIELD_INTEGER, offsetof(WorkloadMemory, comebacks[1]) },
    { "comeback_manager", FIELD_ATOM, offsetof(WorkloadMemory, comeback_manager) },
};

json_object *workload_memory_to_json(const WorkloadMemory *memory) {
    json_object *json = json_new_object();
    ARRAY_FOREACH(field, fields, ELEMENTSOF(fields)) {
        const void *value = (const char *)memory + field->offset;
        if (field->type == FIELD_ATOM && *(const Atom *)value)
            json_set_string(json, field->name, *(const Atom *)value);
        else if (field->type == FIELD_INTEGER && *(const int64_t *)value)
            json_set_integer(json, field->name, *(const int64_t *)value);
    }
    json_set_string(json, "kind", kind_info(memory->kind)->name);
    json_set_integer(json, "healthy_replicas", memory->healthy_replicas);
    if (memory->marks.reason)
        json_set_integer(json, "marks_replicas", memory->marks.previous_replicas);
    if (memory->changed_while_held)
        json_set_bool(json, "changed_while_held", true);
    if (!uid_equal(memory->old_job, (Uid){ 0 }))
        json_set_string(json, "old_job", format_uid(memory->old_job).text);
    return json;
}

WorkloadMemory *workload_memory_from_json(Uid uid, json_object *json) {
    WorkloadMemory *memory = NEW(WorkloadMemory);
    ARRAY_FOREACH(field, fields, ELEMENTSOF(fields)) {
        void *value = (char *)memory + field->offset;
        if (field->type == FIELD_ATOM)
            *(Atom *)value = atom_get(json_get_string(json, field->name));
        else
            *(int64_t *)value = json_get_integer(json, field->name, 0);
    }
    memory->uid = uid;
    memory->kind = kind_parse(json_get_string(json, "kind"));
    memory->healthy_replicas = (int32_t)json_get_integer(json, "healthy_replicas", 0);
    memory->marks.previous_replicas = (int32_t)json_get_integer(json, "marks_replicas", 0);
    memory->changed_while_held = json_get_bool(json, "changed_while_held");
    memory->old_job = uid_parse(json_get_string(json, "old_job"));
    return memory;
}
