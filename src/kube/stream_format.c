#include "kube/stream_format.h"

#include <errno.h>
#include <strings.h>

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
