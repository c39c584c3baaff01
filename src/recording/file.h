/* file.h: the file of a recording. Each line is one watch event, {"at": UNIX_SECONDS, "type", "object"}, and the whole
 * may be gzipped.
 *
 * reapctl also writes BOOKMARK lines whose object is of kind Recording. They name the cluster, say from when to when
 * the events are a complete picture of it, and mark the end. A recording without them counts as complete. */
#pragma once

#include "base/json.h"

#define BOOKMARK_KIND "Recording"

typedef enum EventType {
    EVENT_ADDED,
    EVENT_MODIFIED,
    EVENT_DELETED,
    EVENT_BOOKMARK,
    EVENT_ERROR,
} EventType;

typedef struct RecordingEvent {
    Usec at; /* never before that of the line above */
    EventType type;
    json_object *object;
} RecordingEvent;

typedef struct RecordingWriter RecordingWriter;

/* Only its owner may read the file, which is gzipped if its name ends in .gz. One that holds anything is refused. */
int recording_create(const char *path, RecordingWriter **ret, char **error);
void recording_write(RecordingWriter *recording, const RecordingEvent *event); /* a failure shows at the next flush */
int recording_flush(RecordingWriter *recording, char **error);  /* what was written so far survives a kill */
int recording_finish(RecordingWriter *recording, char **error); /* also frees it */

typedef struct RecordingReader RecordingReader;

int recording_open(const char *path, RecordingReader **ret, char **error);
void recording_close(RecordingReader *recording);
DEFINE_CLEANUP(RecordingReader *, recording_close)

/* 1 with an event, lent until the next call, or 0 at the end. A last line that was cut off is only a warning. */
int recording_read(RecordingReader *recording, RecordingEvent *ret, char **error);
/* For a fault in the line that was read last: returns -EBADMSG with "FILE:LINE: CAUSE". */
int recording_fail(const RecordingReader *recording, char **error, const char *cause);
