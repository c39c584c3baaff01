#include "recording/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#define LINE_LIMIT ((size_t)64 << 20)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const char *const type_names[] = {
    [EVENT_ADDED] = "ADDED",       [EVENT_MODIFIED] = "MODIFIED", [EVENT_DELETED] = "DELETED",
    [EVENT_BOOKMARK] = "BOOKMARK", [EVENT_ERROR] = "ERROR",
};

struct RecordingWriter {
    char *path;
    gzFile file;
    Usec at;
    int failure; /* the errno of the first write that failed */
};

int recording_create(const char *path, RecordingWriter **ret, char **error) {
    struct stat info;
    CLEANUP_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, 0600);
    if (fd < 0 || fstat(fd, &info) < 0)
        return fail(error, -errno, "cannot create %s: %m", path);
    if (S_ISREG(info.st_mode) && info.st_size > 0)
        return fail(error, -EEXIST, "%s exists already; remove it, or choose another name", path);
    if (S_ISREG(info.st_mode) && fchmod(fd, 0600) < 0)
        return fail(error, -errno, "cannot make %s private: %m", path);

    RecordingWriter *recording = NEW(RecordingWriter);
    recording->path = xstrdup(path);
    recording->file = must(gzdopen(fd, endswith(path, ".gz") ? "wb" : "wbT"));
    fd = -1;
    *ret = recording;
    return 0;
}

static void note_outcome(RecordingWriter *recording, bool succeeded) {
    if (!succeeded && recording->failure == 0)
        recording->failure = errno > 0 ? errno : EIO;
}

static int outcome_of(const RecordingWriter *recording, char **error) {
    if (recording->failure == 0)
        return 0;
    return fail(error, -recording->failure, "cannot write %s: %s", recording->path, strerror(recording->failure));
}

void recording_write(RecordingWriter *recording, const RecordingEvent *event) {
    recording->at = MAX(recording->at, event->at);
    CLEANUP_FREE char *line =
        xasprintf("{\"at\":%" PRId64 ".%03" PRId64 ",\"type\":\"%s\",\"object\":%s}\n", recording->at / SECOND,
                  recording->at % SECOND / MSEC, type_names[event->type], json_text(event->object));
    note_outcome(recording, gzputs(recording->file, line) >= 0);
}

int recording_flush(RecordingWriter *recording, char **error) {
    note_outcome(recording, gzflush(recording->file, Z_SYNC_FLUSH) == Z_OK);
    return outcome_of(recording, error);
}

int recording_finish(RecordingWriter *recording, char **error) {
    note_outcome(recording, gzclose(recording->file) == Z_OK);
    int r = outcome_of(recording, error);
    free(recording->path);
    free(recording);
    return r;
}

struct RecordingReader {
    char *path;
    gzFile file;
    size_t line;
    json_object *json;
    Usec at;
};

int recording_open(const char *path, RecordingReader **ret, char **error) {
    gzFile file = gzopen(path, "rbe");
    if (!file)
        return fail(error, errno > 0 ? -errno : -EIO, "cannot read %s: %m", path);

    RecordingReader *recording = NEW(RecordingReader);
    *recording = (RecordingReader){ .path = xstrdup(path), .file = file };
    *ret = recording;
    return 0;
}

void recording_close(RecordingReader *recording) {
    gzclose(recording->file);
    json_object_put(recording->json);
    free(recording->path);
    free(recording);
}

int recording_fail(const RecordingReader *recording, char **error, const char *cause) {
    return fail(error, -EBADMSG, "%s:%zu: %s", recording->path, recording->line, cause);
}

/* With its newline, if it has one. It is empty at the end of the file, also where gzip's own end is missing. */
static int read_line(RecordingReader *recording, Buffer *line, char **error) {
    recording->line++;
    for (int byte = 0; byte != '\n' && (byte = gzgetc(recording->file)) >= 0;) {
        buffer_add(line, &(char){ (char)byte }, 1);
        if (line->size > LINE_LIMIT)
            return recording_fail(recording, error, "the line is longer than 64 MiB");
    }
    int code = Z_OK;
    gzerror(recording->file, &code);
    if (code == Z_ERRNO)
        return fail(error, -errno, "cannot read %s: %m", recording->path);
    return code == Z_OK || code == Z_BUF_ERROR ? 0 : recording_fail(recording, error, "the gzip data is corrupt");
}

static bool parse_at(json_object *json, Usec *ret) {
    if (json_object_is_type(json, json_type_string))
        return time_parse(json_object_get_string(json), ret) >= 0 && *ret > 0;
    if (!json_object_is_type(json, json_type_double) && !json_object_is_type(json, json_type_int))
        return false;

    double seconds = json_object_get_double(json);
    if (!(seconds >= 1 && seconds <= UINT32_MAX))
        return false;
    *ret = (Usec)(seconds * (double)SECOND);
    return true;
}

static int parse_event(RecordingReader *recording, RecordingEvent *ret, char **error) {
    Usec at = 0;
    if (!json_object_is_type(recording->json, json_type_object))
        return recording_fail(recording, error, "the line is not a JSON object");
    if (!parse_at(json_object_object_get(recording->json, "at"), &at))
        return recording_fail(recording, error, "\"at\" must be a time, in seconds since 1970");
    json_object *object = json_get_object(recording->json, "object");
    if (!object)
        return recording_fail(recording, error, "\"object\" is missing, or is not an object");

    for (EventType type = 0; type < ELEMENTSOF(type_names); type++)
        if (streq(json_get_string(recording->json, "type"), type_names[type])) {
            recording->at = MAX(recording->at, at);
            *ret = (RecordingEvent){ .at = recording->at, .type = type, .object = object };
            return 1;
        }
    return recording_fail(recording, error, "\"type\" must be ADDED, MODIFIED, DELETED or BOOKMARK");
}

int recording_read(RecordingReader *recording, RecordingEvent *ret, char **error) {
    CLEANUP_BUFFER Buffer line = { 0 };
    do {
        buffer_done(&line);
        int r = read_line(recording, &line, error);
        if (r < 0 || line.size == 0)
            return r;
        if (recording->line == 1 && startswith(line.data, BYTE_ORDER_MARK))
            memset(line.data, ' ', strlen(BYTE_ORDER_MARK));
    } while (strspn(line.data, WHITESPACE) == line.size);

    CLEANUP_FREE char *cause = NULL;
    json_object_put(MOVE(recording->json));
    if (json_parse(line.data, line.size, &recording->json, &cause) >= 0)
        return parse_event(recording, ret, error);
    if (line.data[line.size - 1] == '\n' || recording->at == 0)
        return recording_fail(recording, error, cause);

    log_warning("%s:%zu: the last line is cut off, and was left out", recording->path, recording->line);
    return 0;
}
