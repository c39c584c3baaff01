#include "recording/tape.h"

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

struct TapeWriter {
    char *path;
    gzFile file;
    Usec at;
    int failure; /* the errno of the first write that failed */
};

int tape_create(const char *path, TapeWriter **ret, char **error) {
    struct stat info;
    CLEANUP_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, 0600);
    if (fd < 0 || fstat(fd, &info) < 0)
        return fail(error, -errno, "cannot create %s: %m", path);
    if (S_ISREG(info.st_mode) && info.st_size > 0)
        return fail(error, -EEXIST, "%s exists already; remove it, or choose another name", path);
    if (S_ISREG(info.st_mode) && fchmod(fd, 0600) < 0)
        return fail(error, -errno, "cannot make %s private: %m", path);

    TapeWriter *tape = NEW(TapeWriter);
    tape->path = xstrdup(path);
    tape->file = must(gzdopen(fd, endswith(path, ".gz") ? "wb" : "wbT"));
    fd = -1;
    *ret = tape;
    return 0;
}

static void note_outcome(TapeWriter *tape, bool succeeded) {
    if (!succeeded && tape->failure == 0)
        tape->failure = errno > 0 ? errno : EIO;
}

static int outcome_of(const TapeWriter *tape, char **error) {
    if (tape->failure == 0)
        return 0;
    return fail(error, -tape->failure, "cannot write %s: %s", tape->path, strerror(tape->failure));
}

void tape_write(TapeWriter *tape, const TapeEvent *event) {
    tape->at = MAX(tape->at, event->at);
    CLEANUP_FREE char *line =
        xasprintf("{\"at\":%" PRId64 ".%03" PRId64 ",\"type\":\"%s\",\"object\":%s}\n", tape->at / SECOND,
                  tape->at % SECOND / MSEC, type_names[event->type], json_text(event->object));
    note_outcome(tape, gzputs(tape->file, line) >= 0);
}

int tape_flush(TapeWriter *tape, char **error) {
    note_outcome(tape, gzflush(tape->file, Z_SYNC_FLUSH) == Z_OK);
    return outcome_of(tape, error);
}

int tape_finish(TapeWriter *tape, char **error) {
    note_outcome(tape, gzclose(tape->file) == Z_OK);
    int r = outcome_of(tape, error);
    free(tape->path);
    free(tape);
    return r;
}

struct TapeReader {
    char *path;
    gzFile file;
    Buffer text;  /* read from the file */
    size_t taken; /* how much of it is in lines already read */
    size_t line;
    json_object *json;
    Usec at;
};

int tape_open(const char *path, TapeReader **ret, char **error) {
    gzFile file = gzopen(path, "rbe");
    if (!file)
        return fail(error, errno > 0 ? -errno : -EIO, "cannot read %s: %m", path);

    TapeReader *tape = NEW(TapeReader);
    *tape = (TapeReader){ .path = xstrdup(path), .file = file };
    *ret = tape;
    return 0;
}

void tape_close(TapeReader *tape) {
    gzclose(tape->file);
    buffer_done(&tape->text);
    json_object_put(tape->json);
    free(tape->path);
    free(tape);
}

int tape_fail(const TapeReader *tape, char **error, const char *cause) {
    return fail(error, -EBADMSG, "%s:%zu: %s", tape->path, tape->line, cause);
}

/* 0 at the end of the file, also where gzip's own end is missing. */
static int read_more(TapeReader *tape, char **error) {
    char block[64 * 1024];
    int size = gzread(tape->file, block, sizeof block), code = Z_OK;
    if (size > 0) {
        buffer_add(&tape->text, block, (size_t)size);
        return 1;
    }

    gzerror(tape->file, &code);
    if (code == Z_ERRNO)
        return fail(error, -errno, "cannot read %s: %m", tape->path);
    return code == Z_OK || code == Z_BUF_ERROR ? 0 : tape_fail(tape, error, "the gzip data is corrupt");
}

typedef struct Line {
    const char *text;
    size_t size;
    bool ended; /* by a newline */
} Line;

static int read_line(TapeReader *tape, Line *ret, char **error) {
    const char *newline = NULL;

    tape->line++;
    for (size_t searched = tape->taken;;) {
        if (searched < tape->text.size)
            newline = memchr(tape->text.data + searched, '\n', tape->text.size - searched);
        if (newline)
            break;

        if (tape->taken > 0)
            buffer_drop(&tape->text, tape->taken);
        tape->taken = 0;
        searched = tape->text.size;
        if (searched > LINE_LIMIT)
            return tape_fail(tape, error, "the line is longer than 64 MiB");
        int r = read_more(tape, error);
        if (r < 0 || tape->text.size == 0)
            return r;
        if (r == 0)
            break;
    }

    const char *text = tape->text.data + tape->taken, *end = newline ? newline : tape->text.data + tape->text.size;
    tape->taken += (size_t)(end - text) + (newline ? 1 : 0);
    if (tape->line == 1 && startswith(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    while (end > text && (end[-1] == '\r' || end[-1] == ' ' || end[-1] == '\t'))
        end--;
    *ret = (Line){ .text = text, .size = (size_t)(end - text), .ended = newline != NULL };
    return 1;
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

static int parse_event(TapeReader *tape, TapeEvent *ret, char **error) {
    Usec at = 0;
    if (!json_object_is_type(tape->json, json_type_object))
        return tape_fail(tape, error, "the line is not a JSON object");
    if (!parse_at(json_object_object_get(tape->json, "at"), &at))
        return tape_fail(tape, error, "\"at\" must be a time, in seconds since 1970");
    json_object *object = json_get_object(tape->json, "object");
    if (!object)
        return tape_fail(tape, error, "\"object\" is missing, or is not an object");

    for (EventType type = 0; type < ELEMENTSOF(type_names); type++)
        if (streq(json_get_string(tape->json, "type"), type_names[type])) {
            tape->at = MAX(tape->at, at);
            *ret = (TapeEvent){ .at = tape->at, .type = type, .object = object };
            return 1;
        }
    return tape_fail(tape, error, "\"type\" must be ADDED, MODIFIED, DELETED or BOOKMARK");
}

int tape_read(TapeReader *tape, TapeEvent *ret, char **error) {
    Line line = { 0 };
    do {
        int r = read_line(tape, &line, error);
        if (r <= 0)
            return r;
    } while (line.size == 0);

    CLEANUP_FREE char *cause = NULL;
    json_object_put(MOVE(tape->json));
    if (json_parse(line.text, line.size, &tape->json, &cause) >= 0)
        return parse_event(tape, ret, error);
    if (line.ended || tape->at == 0)
        return tape_fail(tape, error, cause);

    log_warning("%s:%zu: the last line is cut off, and was left out", tape->path, tape->line);
    return 0;
}
