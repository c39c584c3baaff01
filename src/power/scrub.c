#include "power/scrub.h"

#include "base/text.h"

/* An agent may quote or escape a secret, which leaves only pieces of it as they were. */
#define PIECE 4
#define SHOWN 400
#define SEARCHED 4096
#define MASK "[hidden]"

static void hide_pieces(const char *text, size_t size, const char *secret, bool *hidden) {
    size_t length = strlen(secret), piece = MIN(length, PIECE);
    for (size_t at = 0; at + piece <= size; at++)
        if (memmem(secret, length, text + at, piece))
            memset(hidden + at, true, piece);
}

/* Whatever form it has taken, a password follows these: in an echo of the input, and in ipmitool's command line. */
static void hide_after(const char *text, const char *mark, bool *hidden) {
    for (const char *found = text; (found = strcasestr(found, mark));) {
        found += strlen(mark);
        size_t rest = strcspn(found, "\n");
        memset(hidden + (found - text), true, rest);
        found += rest;
    }
}

char *scrub_output(const char *output, char *const *secrets) {
    size_t size = strlen(output);
    CLEANUP_FREE bool *hidden = xcalloc(size + 1, sizeof(bool));
    hide_after(output, "password=", hidden);
    hide_after(output, "passwd=", hidden);
    hide_after(output, " -P ", hidden);

    size_t start = size > SEARCHED ? size - SEARCHED : 0;
    STRV_FOREACH(secret, secrets)
        hide_pieces(output + start, size - start, *secret, hidden + start);

    CLEANUP_BUFFER Buffer line = { 0 };
    /* A cut can leave a piece that is too short to be found. */
    for (size_t at = start ? start + PIECE : 0; at < size; at++) {
        if (hidden[at] && !endswith(line.data, MASK))
            buffer_add_text(&line, MASK);
        else if (!hidden[at] && !strchr(WHITESPACE, output[at]))
            buffer_add(&line, output + at, 1);
        else if (!hidden[at] && line.size && !endswith(line.data, " "))
            buffer_add_text(&line, " ");
    }

    bool cut = line.size > SHOWN;
    CLEANUP_FREE char *end =
        xasprintf("%s%s", cut ? "..." : "", cut ? line.data + line.size - SHOWN : or_else(line.data, ""));
    return text_printable(text_trim(end));
}
