#include "recording/redact.h"

#include <inttypes.h>

#include "base/set.h"
#include "view/reduce.h"

static char *text_of(const ProtobufCBinaryData *bytes) {
    return bytes->len > 0 ? text_utf8(bytes->data, bytes->len, 3 * bytes->len) : xstrdup("");
}

static json_object *write_pairs(Wire__Pair *const *pairs, size_t count) {
    json_object *json = json_new_object();
    ARRAY_FOREACH(pair, pairs, count) {
        CLEANUP_FREE char *key = text_of(&(*pair)->key), *value = text_of(&(*pair)->value);
        json_set_string(json, key, value);
    }
    return json;
}

/* NOLINTBEGIN(misc-no-recursion): no message of wire.proto holds itself, so the depth is fixed. */
static json_object *write_message(json_object *json, const void *message);

/* NULL for what is left out: bytes, which is how wire.proto holds free text, and what says nothing. */
static json_object *write_value(const ProtobufCFieldDescriptor *field, const void *slot) {
    if (field->type == PROTOBUF_C_TYPE_BYTES)
        return NULL;
    if (field->type == PROTOBUF_C_TYPE_BOOL)
        return must(json_object_new_boolean(*(const protobuf_c_boolean *)slot));
    if (field->type == PROTOBUF_C_TYPE_INT32)
        return must(json_object_new_int(*(const int32_t *)slot));
    if (field->type == PROTOBUF_C_TYPE_INT64)
        return must(json_object_new_int64(*(const int64_t *)slot));

    const void *value = *(void *const *)slot;
    if (!value)
        return NULL;
    if (field->type == PROTOBUF_C_TYPE_STRING)
        return isempty(value) && field->label != PROTOBUF_C_LABEL_REPEATED ? NULL : json_new_string(value);
    if (field->descriptor == &wire__time__descriptor)
        return seconds_of(value) != 0 ? json_new_string(format_time(usec_of(seconds_of(value))).text) : NULL;
    return write_message(json_new_object(), value);
}

static json_object *write_repeated(const ProtobufCFieldDescriptor *field, const void *values, size_t count) {
    if (count == 0)
        return NULL;
    if (field->descriptor == &wire__pair__descriptor)
        return write_pairs(values, count);

    json_object *array = json_new_array();
    for (size_t i = 0; i < count; i++)
        json_append(array, write_value(field, (const char *)values + i * field_size(field)));
    return array;
}

static json_object *write_message(json_object *json, const void *message) {
    const ProtobufCMessageDescriptor *type = ((const ProtobufCMessage *)message)->descriptor;

    ARRAY_FOREACH(field, type->fields, type->n_fields) {
        const void *slot = (const char *)message + field->offset;
        const void *quantifier = (const char *)message + field->quantifier_offset;
        JsonKey key = json_key_of(field);
        json_object *value = NULL;

        if (!key.text[0] && field->type == PROTOBUF_C_TYPE_MESSAGE && *(void *const *)slot)
            write_message(json, *(void *const *)slot);
        else if (field->label == PROTOBUF_C_LABEL_REPEATED)
            value = write_repeated(field, *(void *const *)slot, *(const size_t *)quantifier);
        else if (field->quantifier_offset == 0 || *(const protobuf_c_boolean *)quantifier)
            value = write_value(field, slot);
        if (value)
            json_set(json, key.text, value);
    }
    /* Of a message that is left out, a replay needs only why the pull failed. */
    const Wire__Waiting *waiting = message;
    if (type == &wire__waiting__descriptor && is_pull_failure(waiting->reason) && pull_failure_of(&waiting->message))
        json_set_string(json, "message", pull_failure_words(pull_failure_of(&waiting->message)));
    return json;
}
/* NOLINTEND(misc-no-recursion) */

static bool is_read(const Wire__Pair *annotation, char *const *further) {
    static const char *const keys[] = {
        IGNORE_KEY,
        INTENT_KEY,
        OFF_KEY,
        OFF_AT_KEY,
        MARK_REASON_KEY,
        MARK_AT_KEY,
        MARK_BY_KEY,
        MARK_REPLICAS_KEY,
        MIRROR_KEY,
        KEDA_KEY,
        IGNORE_UNTIL_KEY,
        RESTART_THRESHOLD_KEY,
        DURATION_THRESHOLD_KEY,
        MARK_RETRIES_KEY,
        MARK_RETRY_STARTED_KEY,
        MARK_RETRY_FAILED_KEY,
        RELEASED_AT_KEY,
        REVISION_KEY,
        REPAIR_KEY,
        REPAIRS_KEY,
    };

    ARRAY_FOREACH(key, keys, ELEMENTSOF(keys))
        if (streq(text_in(&annotation->key), *key))
            return true;
    STRV_FOREACH(key, further)
        if (streq(text_in(&annotation->key), *key))
            return true;
    return false;
}

static void prune_metadata(Wire__Meta *meta, Kind kind, char *const *node_annotations) {
    size_t kept = 0;
    ARRAY_FOREACH(annotation, meta->annotations, meta->n_annotations)
        if (is_read(*annotation, kind == KIND_NODE ? node_annotations : NULL) || is_foreign_mark(kind, *annotation))
            meta->annotations[kept++] = *annotation;
    meta->n_annotations = kept;

    kept = 0;
    ARRAY_FOREACH(manager, meta->managed_fields, meta->n_managed_fields)
        if (kind_is_workload(kind) && manages_field(*manager, kind_info(kind)->stop_key))
            meta->managed_fields[kept++] = *manager;
    meta->n_managed_fields = kept;
}

/* Every manager that is left claims the same field. */
static void add_claims(json_object *json, Kind kind) {
    CLEANUP_FREE char *claim = xasprintf("f:%s", or_else(kind_info(kind)->stop_key, ""));
    json_object *manager = NULL;
    JSON_FOREACH(manager, json_get_array(json_get_object(json, "metadata"), "managedFields"))
        json_set(json_set(json_get_object(manager, "fieldsV1"), "f:spec", json_new_object()), claim, json_new_object());
}

static bool add_template(json_object *json, const Source *source, const void *message) {
    const ProtobufCBinaryData *bytes = kind_is_workload(source->kind) ? template_of(message) : NULL;
    if (!bytes || bytes->len == 0)
        return true;
    const void *decoded = decode_template(source, bytes);
    if (!decoded)
        return false;

    CLEANUP_FREE char *hash = xasprintf("%016" PRIx64, hash_bytes(bytes->data, bytes->len));
    json_object *template =
        json_set(json_get_object(json, "spec"), kind_info(source->kind)->template_key, json_new_object());
    json_object *meta = json_set(template, "metadata", json_new_object());
    json_set_string(json_set(meta, "annotations", json_new_object()), TEMPLATE_HASH_KEY, hash);
    write_message(template, decoded);
    return true;
}

json_object *redact(Kind kind, const RawObject *raw, char *const *node_annotations) {
    CLEANUP(arena_done) Arena arena;
    arena_init(&arena);

    const void *whole = decode(&arena, message_type_of(kind), raw);
    const void *message = whole ? whole : decode_head(&arena, raw);
    Wire__Meta *meta = metadata_of(message);
    if (!meta)
        return NULL;
    prune_metadata(meta, kind, node_annotations);

    json_object *json = json_new_object();
    json_set_string(json, "apiVersion", kind_info(kind)->api_version);
    json_set_string(json, "kind", kind_info(kind)->name);
    write_message(json, message);
    add_claims(json, kind);

    /* What was damaged must be so in a replay too. */
    if (!whole || !add_template(json, &(Source){ .kind = kind, .raw = raw, .arena = &arena }, whole)) {
        json_set_string(json, "spec", "unreadable");
        json_set_string(json, "status", "unreadable");
    }
    if (!whole && message_type_of(kind) == &wire__head__descriptor)
        json_set_string(json_get_object(json, "metadata"), "labels", "unreadable");
    return json;
}
