#include "view/decode.h"

#include <ctype.h>

#include "base/text.h"

/* Two bytes of protobuf can stand for a message of a hundred. */
#define DECODED_LIMIT ((size_t)32 << 20)

void arena_init(Arena *arena) {
    arena->next = arena->first;
    arena->end = arena->first + sizeof arena->first;
    arena->blocks = NULL;
    arena->n_blocks = 0;
}

void arena_done(Arena *arena) {
    ARRAY_FOREACH(block, arena->blocks, arena->n_blocks)
        free(*block);
    free(arena->blocks);
}

static void *arena_take(void *userdata, size_t size) {
    Arena *arena = userdata;

    size = roundup(size, sizeof(uint64_t));
    if (size > (size_t)(arena->end - arena->next)) {
        size_t capacity = MAX(size, sizeof arena->first);
        char *block = xmalloc(capacity);
        *APPEND(arena->blocks, arena->n_blocks) = block;
        arena->next = block;
        arena->end = block + capacity;
    }
    arena->next += size;
    return arena->next - size;
}

/* The NUL makes each field of bytes a string too. */
static void *arena_take_allowed(void *userdata, size_t size) {
    Arena *arena = userdata;
    if (size > arena->allowance)
        return NULL;
    arena->allowance -= size;
    char *bytes = arena_take(arena, size + 1);
    bytes[size] = '\0';
    return bytes;
}

static void arena_keep(UNUSED void *userdata, UNUSED void *pointer) {
}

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

static ProtobufCBinaryData copy_bytes(Arena *arena, const char *text, size_t size) {
    return (ProtobufCBinaryData){ .len = size, .data = memcpy(arena_take(arena, size + 1), text, size + 1) };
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
/* NOLINTEND(misc-no-recursion) */

void *decode(Arena *arena, const ProtobufCMessageDescriptor *type, const RawObject *raw) {
    if (raw->json)
        return read_message(arena, type, raw->json);

    arena->allowance = DECODED_LIMIT;
    ProtobufCAllocator allocator = { .alloc = arena_take_allowed, .free = arena_keep, .allocator_data = arena };
    return protobuf_c_message_unpack(type, &allocator, raw->size, raw->bytes);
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
