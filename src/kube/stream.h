/* stream.h: splits the body of a list, a watch or a GET into objects as its bytes arrive, in any pieces. It holds
 * at most one object at a time. No I/O. */
#pragma once

#include "base/text.h"
#include "base/uid.h"
#include "kube/status.h"

/* Ten times what etcd stores by default. JSON is also held to JSON_DEPTH_LIMIT. */
#define STREAM_OBJECT_LIMIT ((size_t)16 << 20)

/* One object as the server sent it, lent: JSON, or else its protobuf message without the envelope. */
typedef struct RawObject {
    json_object *json;
    const uint8_t *bytes;
    size_t size;
} RawObject;

Uid raw_object_uid(const RawObject *object);

typedef enum StreamShape {
    STREAM_LIST,
    STREAM_WATCH,
    STREAM_OBJECT,
} StreamShape;

typedef struct JsonScan {
    size_t offset; /* in the pending bytes */
    int depth;
    bool in_string, escaped;
    bool in_items, saw_items, after_item, after_comma;
    Buffer outline; /* a list without its items */
} JsonScan;

typedef struct ProtobufScan {
    bool opened, saw_list;
    size_t list_left; /* bytes of the list that are still to come */
} ProtobufScan;

/* Set the first five members, and leave the rest zero. */
typedef struct Stream {
    StreamShape shape;
    bool protobuf;
    const char *resource; /* such as "pods": a reply of another kind is an error */
    /* Negative fails the stream. A JSON list may name its kind last, so its objects count only if it ends well. */
    int (*object)(void *userdata, const RawObject *object, bool removed);
    void *userdata;

    char *version; /* a list's resourceVersion, or that of the last whole event */
    char *next;    /* a list's continue token */
    char *error;
    KubeStatus status; /* what the server sent in place of an object */

    Buffer pending;
    bool kind_checked;
    JsonScan json;
    ProtobufScan wire;
} Stream;

/* Both set the stream's error when they fail, and it then stays failed. */
int stream_feed(Stream *stream, const void *bytes, size_t size);
int stream_finish(Stream *stream); /* the body has ended */
void stream_done(Stream *stream);
