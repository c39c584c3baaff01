/* tape.h: the file of a recording. Each line is one watch event, {"at": UNIX_SECONDS, "type", "object"}, and the whole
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

typedef struct TapeEvent {
    Usec at; /* never before that of the line above */
    EventType type;
    json_object *object;
} TapeEvent;

typedef struct TapeWriter TapeWriter;

/* Only its owner may read the file, which is gzipped if its name ends in .gz. One that holds anything is refused. */
int tape_create(const char *path, TapeWriter **ret, char **error);
void tape_write(TapeWriter *tape, const TapeEvent *event); /* a failure shows at the next flush */
int tape_flush(TapeWriter *tape, char **error);            /* what was written so far survives a kill */
int tape_finish(TapeWriter *tape, char **error);           /* also frees it */

typedef struct TapeReader TapeReader;

int tape_open(const char *path, TapeReader **ret, char **error);
void tape_close(TapeReader *tape);
DEFINE_CLEANUP(TapeReader *, tape_close)

/* 1 with an event, lent until the next call, or 0 at the end. A last line that was cut off is only a warning. */
int tape_read(TapeReader *tape, TapeEvent *ret, char **error);
/* For a fault in the line that was read last: returns -EBADMSG with "FILE:LINE: CAUSE". */
int tape_fail(const TapeReader *tape, char **error, const char *cause);
