/* An API server's reply, from its framing to the facts in a view. The first line says what was asked for, as in
 * "watch protobuf pods", and the rest is the body. */
#include "fuzz.h"

#include "view/view.h"

typedef struct Reading {
    View *view;
    Kind kind;
    size_t objects;
} Reading;

static int on_object(void *userdata, const RawObject *object, bool removed) {
    Reading *reading = userdata;
    reading->objects++;
    return removed ? view_remove(reading->view, reading->kind, object) : view_put(reading->view, reading->kind, object);
}

/* Returns the number of objects, or -1. */
static int64_t read_in_pieces(Stream stream, Kind kind, const char *body, size_t size, size_t piece) {
    CLEANUP(view_freep) View *view = view_new(NULL, NULL);
    Reading reading = { view, kind };
    stream.userdata = &reading;

    int r = 0;
    for (size_t at = 0; at < size && r >= 0; at += piece)
        r = stream_feed(&stream, body + at, MIN(piece, size - at));
    if (r >= 0)
        r = stream_finish(&stream);
    REQUIRE((r < 0) == !isempty(stream.error));
    stream_done(&stream);
    return r < 0 ? -1 : (int64_t)reading.objects;
}

bool fuzz_stream(const char *input, size_t size) {
    CLEANUP_FREE char *line = xstrndup(input, strcspn(input, "\n"));
    CLEANUP_STRV char **words = strv_split(line, " ");
    Kind kind = strv_length(words) == 3 ? kind_parse(words[2]) : KIND_NONE;
    size_t skipped = strlen(line) + 1;
    if (kind == KIND_NONE || skipped > size)
        return false;

    Stream stream = { STREAM_OBJECT, streq(words[1], "protobuf"), kind_info(kind)->resource, on_object };
    if (!streq(words[0], "object"))
        stream.shape = streq(words[0], "watch") ? STREAM_WATCH : STREAM_LIST;

    size_t atoms = atom_count();
    int64_t objects = read_in_pieces(stream, kind, input + skipped, size - skipped, size);
    REQUIRE(read_in_pieces(stream, kind, input + skipped, size - skipped, size % 13 + 1) == objects);
    REQUIRE(atom_count() == atoms);
    return objects >= 0;
}
