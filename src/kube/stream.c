#include <errno.h>

#include "kube/stream_format.h"

Uid raw_object_uid(const RawObject *object) {
    if (object->json)
        return uid_parse(json_get_metadata(object->json, "uid"));
    CLEANUP_FREE char *uid =
        wire_text(wire_bytes((Bytes){ object->bytes, object->size }, OBJECT_METADATA), METADATA_UID);
    return uid_parse(uid);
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
