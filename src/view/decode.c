#include "view/decode.h"

#include <ctype.h>

#include "base/text.h"
#include "kube/wire.h"

/* Two bytes of protobuf can stand for a message of a hundred. */
#define DECODED_LIMIT ((size_t)32 << 20)
#define FIRST_ROOM 4

JsonKey json_key_of(const ProtobufCFieldDescriptor *field) {
    JsonKey key = { "" };
    if (startswith(field->name, "inline"))
        return key;

    size_t length = 0;
    for (const char *c = field->name; *c && length < sizeof key.text - 1; c++) {
        bool raise = *c == '_';
        c += raise;
        key.text[length++] = (char)(raise ? toupper(*c) : *c);
    }
    return key;
}

size_t field_size(const ProtobufCFieldDescriptor *field) {
    switch (field->type) {
    case PROTOBUF_C_TYPE_BOOL:
        return sizeof(protobuf_c_boolean);
    case PROTOBUF_C_TYPE_INT32:
        return sizeof(int32_t);
    case PROTOBUF_C_TYPE_INT64:
        return sizeof(int64_t);
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    default:
        return sizeof(void *);
    }
}

static void *new_message(Arena *arena, const ProtobufCMessageDescriptor *type) {
    void *message = arena_take(arena, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

/* The NUL makes each field of bytes a string too. */
static ProtobufCBinaryData copy_bytes(Arena *arena, const void *bytes, size_t size) {
    uint8_t *copy = memcpy(arena_take(arena, size + 1), bytes, size);
    copy[size] = '\0';
    return (ProtobufCBinaryData){ .len = size, .data = copy };
}

static ProtobufCBinaryData copy_string(Arena *arena, json_object *string) {
    return copy_bytes(arena, json_object_get_string(string), (size_t)json_object_get_string_len(string));
}

static Wire__Time *read_time(Arena *arena, json_object *json) {
    Usec time = 0;
    if (!json_object_is_type(json, json_type_string) || time_parse(json_object_get_string(json), &time) < 0)
        return NULL;

    Wire__Time *message = new_message(arena, &wire__time__descriptor);
    message->has_seconds = true;
    message->seconds = time / SECOND;
    return message;
}

static bool read_pairs(Arena *arena, json_object *json, Wire__Pair ***pairs, size_t *count) {
    if (!json_object_is_type(json, json_type_object))
        return false;

    *pairs = arena_take(arena, (size_t)json_object_object_length(json) * sizeof(Wire__Pair *));
    json_object_iter member;
    json_object_object_foreachC(json, member) {
        if (!json_object_is_type(member.val, json_type_string))
            return false;
        Wire__Pair *pair = (*pairs)[(*count)++] = new_message(arena, &wire__pair__descriptor);
        pair->has_key = pair->has_value = true;
        pair->key = copy_bytes(arena, member.key, strlen(member.key));
        pair->value = copy_string(arena, member.val);
    }
    return true;
}

/* NOLINTBEGIN(misc-no-recursion): no message of wire.proto holds itself, so the depth is fixed. */
static void *read_message(Arena *arena, const ProtobufCMessageDescriptor *type, json_object *json);

static bool read_value(Arena *arena, const ProtobufCFieldDescriptor *field, json_object *json, void *slot) {
    json_type type = json_object_get_type(json);

    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        *(void **)slot = read_message(arena, field->descriptor, json);
        return *(void **)slot != NULL;
    }
    if (field->type == PROTOBUF_C_TYPE_BOOL && type == json_type_boolean)
        *(protobuf_c_boolean *)slot = json_object_get_boolean(json);
    else if (field->type == PROTOBUF_C_TYPE_INT64 && type == json_type_int)
        *(int64_t *)slot = json_object_get_int64(json);
    else if (field->type == PROTOBUF_C_TYPE_INT32 && type == json_type_int &&
             json_object_get_int(json) == json_object_get_int64(json))
        *(int32_t *)slot = json_object_get_int(json);
    else if (field->type == PROTOBUF_C_TYPE_STRING && type == json_type_string)
        *(char **)slot = (char *)copy_string(arena, json).data;
    else if (field->type == PROTOBUF_C_TYPE_BYTES && type == json_type_string)
        *(ProtobufCBinaryData *)slot = copy_string(arena, json);
    else if (field->type == PROTOBUF_C_TYPE_BYTES && type == json_type_object) {
        const char *text = json_text(json);
        *(ProtobufCBinaryData *)slot = copy_bytes(arena, text, strlen(text));
    } else
        return false;
    return true;
}

static bool read_field(Arena *arena, const ProtobufCFieldDescriptor *field, json_object *json, char *message) {
    void *slot = message + field->offset, *quantifier = message + field->quantifier_offset;

    if (field->label != PROTOBUF_C_LABEL_REPEATED) {
        if (field->quantifier_offset != 0)
            *(protobuf_c_boolean *)quantifier = true;
        return read_value(arena, field, json, slot);
    }
    if (field->descriptor == &wire__pair__descriptor)
        return read_pairs(arena, json, slot, quantifier);
    if (!json_object_is_type(json, json_type_array))
        return false;

    size_t count = *(size_t *)quantifier = json_length(json), size = field_size(field);
    char *values = *(void **)slot = arena_take(arena, count * size);
    for (size_t i = 0; i < count; i++)
        if (!read_value(arena, field, json_object_array_get_idx(json, i), values + i * size))
            return false;
    return true;
}

static void *read_message(Arena *arena, const ProtobufCMessageDescriptor *type, json_object *json) {
    if (type == &wire__time__descriptor)
        return read_time(arena, json);
    if (!json_object_is_type(json, json_type_object))
        return NULL;

    void *message = new_message(arena, type);
    ARRAY_FOREACH(field, type->fields, type->n_fields) {
        JsonKey key = json_key_of(field);
        json_object *value = key.text[0] ? json_object_object_get(json, key.text) : json;
        if (value && !read_field(arena, field, value, message))
            return NULL;
    }
    return message;
}

/* Where the next value of FIELD goes. The room for a repeated one doubles whenever it is full. */
static void *next_slot(Arena *arena, const ProtobufCFieldDescriptor *field, char *message) {
    void *slot = message + field->offset, *quantifier = message + field->quantifier_offset;
    if (field->label != PROTOBUF_C_LABEL_REPEATED) {
        if (field->quantifier_offset != 0)
            *(protobuf_c_boolean *)quantifier = true;
        return slot;
    }

    char **values = slot;
    size_t count = (*(size_t *)quantifier)++, size = field_size(field);
    if (count == 0)
        *values = arena_take(arena, FIRST_ROOM * size);
    else if (count >= FIRST_ROOM && powerof2(count))
        *values = memcpy(arena_take(arena, 2 * count * size), *values, count * size);
    return memset(*values + count * size, 0, size);
}

/* protobuf_c_message_unpack would copy every field that wire.proto leaves out, which is most of a pod. */
static bool unpack(Arena *arena, ProtobufCMessage *message, Bytes input, size_t limit) {
    const ProtobufCFieldDescriptor *fields = message->descriptor->fields, *end = fields + message->descriptor->n_fields;
    WireField found;
    Bytes content;
    while (arena->taken < limit && wire_next(&input, &found, &content)) {
        const ProtobufCFieldDescriptor *field = fields;
        while (field < end && field->id < found.number)
            field++;
        if (field == end || field->id != found.number)
            continue;
        bool is_number = field->type == PROTOBUF_C_TYPE_BOOL || field->type == PROTOBUF_C_TYPE_INT32 ||
                         field->type == PROTOBUF_C_TYPE_INT64;
        if (found.delimited == is_number || (is_number && found.size > 0))
            return false;

        void *slot = next_slot(arena, field, (char *)message);
        if (field->type == PROTOBUF_C_TYPE_BOOL)
            *(protobuf_c_boolean *)slot = found.integer != 0;
        else if (field->type == PROTOBUF_C_TYPE_INT32)
            *(int32_t *)slot = (int32_t)found.integer;
        else if (field->type == PROTOBUF_C_TYPE_INT64)
            *(int64_t *)slot = (int64_t)found.integer;
        else if (field->type == PROTOBUF_C_TYPE_STRING)
            *(char **)slot = (char *)copy_bytes(arena, content.data, content.size).data;
        else if (field->type == PROTOBUF_C_TYPE_BYTES)
            *(ProtobufCBinaryData *)slot = copy_bytes(arena, content.data, content.size);
        else {
            ProtobufCMessage **part = slot;
            *part = *part ? *part : new_message(arena, field->descriptor);
            if (!unpack(arena, *part, content, limit))
                return false;
        }
    }
    return input.size == 0;
}
/* NOLINTEND(misc-no-recursion) */

void *decode(Arena *arena, const ProtobufCMessageDescriptor *type, const RawObject *raw) {
    if (raw->json)
        return read_message(arena, type, raw->json);

    void *message = new_message(arena, type);
    return unpack(arena, message, (Bytes){ raw->bytes, raw->size }, arena->taken + DECODED_LIMIT) ? message : NULL;
}

Wire__Head *decode_head(Arena *arena, const RawObject *raw) {
    Wire__Head *head = decode(arena, &wire__head__descriptor, raw);
    const Wire__Identified *known = head ? NULL : decode(arena, &wire__identified__descriptor, raw);
    if (!known || !known->metadata)
        return head;

    head = new_message(arena, &wire__head__descriptor);
    head->metadata = new_message(arena, &wire__meta__descriptor);
    head->metadata->name = known->metadata->name;
    head->metadata->namespace_ = known->metadata->namespace_;
    head->metadata->uid = known->metadata->uid;
    head->metadata->resource_version = known->metadata->resource_version;
    return head;
}

void *part_of(const void *message, size_t index) {
    const ProtobufCFieldDescriptor *field = &((const ProtobufCMessage *)message)->descriptor->fields[index];
    return *(void *const *)((const char *)message + field->offset);
}

void add_empty_parts(Arena *arena, void *message) {
    const ProtobufCMessageDescriptor *type = ((ProtobufCMessage *)message)->descriptor;
    ARRAY_FOREACH(field, type->fields, type->n_fields) {
        void **slot = (void **)((char *)message + field->offset);
        if (field->type == PROTOBUF_C_TYPE_MESSAGE && field->label != PROTOBUF_C_LABEL_REPEATED && !*slot)
            *slot = new_message(arena, field->descriptor);
    }
}
