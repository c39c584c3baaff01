/* stream_format.h: the inside of stream.h. Each format takes what is whole from the pending bytes. */
#pragma once

#include "kube/stream.h"

enum {
    OBJECT_METADATA = 1,
    METADATA_UID = 5,
    METADATA_VERSION = 6
};

int stream_json_advance(Stream *stream);
int stream_json_finish(Stream *stream);
int stream_protobuf_advance(Stream *stream);
int stream_protobuf_finish(Stream *stream);

int stream_fail(Stream *stream, const char *cause);
int stream_fail_oversized(Stream *stream);
int stream_fail_status(Stream *stream, KubeStatus status);
int stream_check_kind(Stream *stream, const char *kind);
int stream_put(Stream *stream, const RawObject *object, bool removed);
int stream_event(Stream *stream, const char *type, const char *kind, const char *version, const RawObject *object);
