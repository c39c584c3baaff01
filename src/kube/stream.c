#include <errno.h>
#include <strings.h>

#include "kube/stream_format.h"

Uid raw_object_uid(const RawObject *object) {
    if (object->json)
        return uid_parse(json_get_string(json_get_object(object->json, "metadata"), "uid"));
    CLEANUP_FREE char *uid =
        wire_text(wire_bytes((Bytes){ object->bytes, object->size }, OBJECT_METADATA), METADATA_UID);
    return uid_parse(uid);
}

int stream_fail(Stream *stream, const char *cause) {
    return fail(&stream->error, -EBADMSG, "bad reply: %s", cause);
}

int stream_fail_oversized(Stream *stream) {
    return fail(&stream->error, -EMSGSIZE, "bad reply: an object is larger than %zu MiB", STREAM_OBJECT_LIMIT >> 20);
}

int stream_fail_status(Stream *stream, KubeStatus status) {
    stream->status = status;
    stream->error = kube_status_explain(&status, status.code, NULL);
    return -EREMOTEIO;
}

static bool is_plural_of(const char *resource, const char *kind, size_t length) {
    if (length == 0 || strncasecmp(resource, kind, length - 1) != 0)
        return false;
    if (kind[length - 1] == 'y' && streq(resource + length - 1, "ies"))
        return true;
    return strncasecmp(resource, kind, length) == 0 &&
           (streq(resource + length, "s") || streq(resource + length, "es") || isempty(resource + length));
}

int stream_check_kind(Stream *stream, const char *kind) {
    const char *suffix = stream->shape == STREAM_LIST ? "List" : "";
    if (!kind || !endswith(kind, suffix) || !is_plural_of(stream->resource, kind, strlen(kind) - strlen(suffix)))
        return fail(&stream->error, -EBADMSG, "bad reply: asked for %s, and got %s%.64s", stream->resource,
                    isempty(kind) ? "something that has no kind" : "the kind ", or_else(kind, ""));
    stream->kind_checked = true;
    return 0;
}

int stream_put(Stream *stream, const RawObject *object, bool removed) {
    return stream->object(stream->userdata, object, removed) < 0 ? stream_fail(stream, "an object cannot be read") : 0;
}

int stream_event(Stream *stream, const char *type, const char *kind, const char *version, const RawObject *object) {
    bool removed = streq(type, "DELETED"), bookmark = streq(type, "BOOKMARK");
    if (!removed && !bookmark && !streq(type, "ADDED") && !streq(type, "MODIFIED"))
        return stream_fail(stream, "not a watch event");
    int r = stream_check_kind(stream, kind);
    if (r < 0)
        return r;
    if (isempty(version))
        return stream_fail(stream, "an event has no resourceVersion");
    r = bookmark ? 0 : stream_put(stream, object, removed);
    if (r >= 0)
        text_set(&stream->version, version);
    return r;
}

int stream_feed(Stream *stream, const void *bytes, size_t size) {
    if (stream->error)
        return -EBADMSG;
    buffer_add(&stream->pending, bytes, size);
    int r = stream->protobuf ? stream_protobuf_advance(stream) : stream_json_advance(stream);
    /* A watch is idle most of the time, and there may be a thousand of them. */
    if (stream->pending.size == 0)
        buffer_done(&stream->pending);
    return r;
}

int stream_finish(Stream *stream) {
    if (stream->error)
        return -EBADMSG;
    int r = stream->protobuf ? stream_protobuf_finish(stream) : stream_json_finish(stream);
    if (r >= 0 && stream->shape == STREAM_LIST && isempty(stream->version))
        return stream_fail(stream, "the list has no resourceVersion");
    return r;
}

void stream_done(Stream *stream) {
    free(stream->version);
    free(stream->next);
    free(stream->error);
    kube_status_done(&stream->status);
    buffer_done(&stream->pending);
    buffer_done(&stream->json.outline);
    *stream = (Stream){ 0 };
}
