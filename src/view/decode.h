/* decode.h: an object in either encoding to a message of wire.proto, which lives only as long as its arena. */
#pragma once

#include "kube/reflector.h"
#include "view/arena.h"
#include "view/wire.pb-c.h"

/* NULL if the object is malformed or has too many parts, or a field that TYPE lists has another type. */
void *decode(Arena *arena, const ProtobufCMessageDescriptor *type, const RawObject *raw);

/* The metadata alone; failing that, only its name, namespace, UID and version; failing that, NULL. */
Wire__Head *decode_head(Arena *arena, const RawObject *raw);

typedef struct JsonKey {
    char text[64];
} JsonKey;

JsonKey json_key_of(const ProtobufCFieldDescriptor *field); /* empty for an inline field */
size_t field_size(const ProtobufCFieldDescriptor *field);   /* of one value in a message */

/* These take a message that is a whole object. Its first part is its metadata, and the second its spec. */
void *part_of(const void *message, size_t index);
void add_empty_parts(Arena *arena, void *message); /* for a spec or status that is absent */

static inline Wire__Meta *metadata_of(const void *message) {
    return message ? part_of(message, 0) : NULL;
}
