#include <endian.h>

#include "kube/stream_format.h"

enum {
    ENVELOPE_TYPE = 1,
    ENVELOPE_OBJECT = 2,
    TYPE_KIND = 2
};
enum {
    LIST_METADATA = 1,
    LIST_ITEM = 2,
    LIST_VERSION = 2,
    LIST_CONTINUE = 3
};
enum {
    EVENT_TYPE = 1,
    EVENT_OBJECT = 2,
    EXTENSION_BYTES = 1
};

static int damaged(Stream *stream) {
    return stream_fail(stream, "the protobuf is damaged");
}

static Bytes pending(const Stream *stream) {
    return (Bytes){ (const uint8_t *)stream->pending.data, stream->pending.size };
}

/* TYPE is NULL outside a watch. */
static int take_object(Stream *stream, const char *type, Bytes body) {
    Bytes kind_bytes, message;
    if (wire_unwrap(body, &kind_bytes, &message) < 0 || !wire_valid(message))
        return damaged(stream);
    if (bytes_are(kind_bytes, "Status"))
        return stream_fail_status(stream, kube_status_from_protobuf(message));

    CLEANUP_FREE char *kind = xstrndup((const char *)kind_bytes.data, kind_bytes.size);
    CLEANUP_FREE char *version = wire_text(wire_bytes(message, OBJECT_METADATA), METADATA_VERSION);
    RawObject object = { .bytes = message.data, .size = message.size };
    return stream_event(stream, type ? type : "ADDED", kind, version, &object);
}

/* Each step returns the number of bytes that it used: 0 if it needs more. */
static int step_watch(Stream *stream, Bytes input) {
    uint32_t size;
    if (input.size < sizeof size)
        return 0;
    memcpy(&size, input.data, sizeof size);
    size = be32toh(size);
    if (size > STREAM_OBJECT_LIMIT)
        return stream_fail_oversized(stream);
    if (input.size - sizeof size < size)
        return 0;

    Bytes event = { input.data + sizeof size, size };
    CLEANUP_FREE char *type = wire_text(event, EVENT_TYPE);
    int r = take_object(stream, or_else(type, ""), wire_bytes(wire_bytes(event, EVENT_OBJECT), EXTENSION_BYTES));
    return r < 0 ? r : (int)(sizeof size + size);
}

static int take_list_field(Stream *stream, uint64_t number, Bytes content) {
    if (!wire_valid(content))
        return damaged(stream);
    if (number == LIST_ITEM)
        return stream_put(stream, &(RawObject){ .bytes = content.data, .size = content.size }, false);
    free(stream->version);
    free(stream->next);
    stream->version = wire_text(content, LIST_VERSION);
    stream->next = wire_text(content, LIST_CONTINUE);
    return 0;
}

static int step_list(Stream *stream, Bytes input) {
    ProtobufScan *scan = &stream->wire;
    if (!scan->opened) {
        if (input.size < WIRE_MAGIC_SIZE)
            return 0;
        scan->opened = true;
        return memcmp(input.data, WIRE_MAGIC, WIRE_MAGIC_SIZE) == 0 ? WIRE_MAGIC_SIZE : damaged(stream);
    }

    WireField field;
    int r = wire_field(input, &field);
    if (r <= 0)
        return r < 0 ? damaged(stream) : 0;
    bool in_list = scan->list_left > 0;
    if (!in_list && field.delimited && field.number == ENVELOPE_OBJECT) {
        if (!stream->kind_checked || scan->saw_list)
            return damaged(stream);
        scan->saw_list = true;
        scan->list_left = field.size;
        return (int)field.head;
    }

    size_t used = field.head + field.size;
    if (field.size > STREAM_OBJECT_LIMIT)
        return stream_fail_oversized(stream);
    if (in_list && used > scan->list_left)
        return damaged(stream);
    if (used > input.size)
        return 0;

    Bytes content = { input.data + field.head, field.size };
    if (in_list) {
        scan->list_left -= used;
        if (field.number == LIST_METADATA || field.number == LIST_ITEM)
            r = field.delimited ? take_list_field(stream, field.number, content) : damaged(stream);
    } else if (field.number == ENVELOPE_TYPE) {
        CLEANUP_FREE char *kind = wire_text(content, TYPE_KIND);
        r = stream_check_kind(stream, kind);
    }
    return r < 0 ? r : (int)used;
}

int stream_protobuf_advance(Stream *stream) {
    if (stream->shape == STREAM_OBJECT)
        return stream->pending.size > STREAM_OBJECT_LIMIT ? stream_fail_oversized(stream) : 0;

    size_t used = 0;
    int r;
    do {
        Bytes input = bytes_from(pending(stream), used);
        r = stream->shape == STREAM_WATCH ? step_watch(stream, input) : step_list(stream, input);
        used += (size_t)MAX(r, 0);
    } while (r > 0);
    buffer_drop(&stream->pending, used);
    return r;
}

int stream_protobuf_finish(Stream *stream) {
    if (stream->shape == STREAM_OBJECT)
        return take_object(stream, NULL, pending(stream));
    bool list_unfinished = stream->shape == STREAM_LIST && (!stream->wire.saw_list || stream->wire.list_left > 0);
    return stream->pending.size > 0 || list_unfinished ? stream_fail(stream, "it is cut short") : 0;
}
