#include "reapctl/output.h"

#include <locale.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wchar.h>

#define USUAL_WIDTH 80
#define LEAST_WIDTH 20

static FILE *sink;
static size_t line_width;
static bool printed;

void output_setup(bool json, size_t widest) {
    /* For wcwidth: what is printed is UTF-8, whatever the locale. */
    (void)setlocale(LC_CTYPE, "C.UTF-8");
    sink = json ? stderr : stdout;

    struct winsize size = { 0 };
    int64_t columns = 0;
    if (parse_integer(getenv("COLUMNS"), &columns) < 0 || columns <= 0)
        columns = ioctl(fileno(sink), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : USUAL_WIDTH;
    line_width = isatty(fileno(sink)) ? MIN((size_t)MAX(columns, LEAST_WIDTH), widest) : widest;
}

void output_widen(void) {
    line_width = SIZE_MAX;
}

size_t output_width(void) {
    return line_width;
}

void quit(int status) {
    /* A reader that has seen enough, such as head, is no failure. */
    struct stat file;
    if ((fflush(stdout) != 0 || ferror(stdout)) && (fstat(STDOUT_FILENO, &file) < 0 || !S_ISFIFO(file.st_mode)))
        status = print_error(MAX(status, EXIT_FAILURE), "the output could not be written in full");
    exit(status);
}

void die(int status, const char *format, ...) {
    quit(print_error(status, "%s", (char *)until_exit(FORMATTED(format))));
}

void *until_exit(void *pointer) {
    static void **kept;
    static size_t count;
    return *APPEND(kept, count) = pointer;
}

const char *textf(const char *format, ...) {
    return until_exit(FORMATTED(format));
}

static size_t next_character(const char *text, size_t *ret_width) {
    uint32_t code = '?';
    size_t length = utf8_decode(text, strnlen(text, 4), &code);
    int width = wcwidth((wchar_t)code);
    *ret_width = width < 0 ? 1 : (size_t)width;
    return MAX(length, 1);
}

size_t text_width(const char *text) {
    size_t total = 0;
    for (size_t width = 0; *text; total += width)
        text += next_character(text, &width);
    return total;
}

size_t text_fit(const char *text, size_t width) {
    size_t size = 0;
    for (size_t used = 0, needed = 0; text[size]; used += needed) {
        size_t length = next_character(text + size, &needed);
        if (used + needed > width && size > 0)
            break;
        size += length;
    }
    return size;
}

/* Where to end a line of which SIZE bytes fit. A command is kept in one piece if it can be. */
static size_t line_end(const char *text, size_t size, size_t width) {
    const char *space = text[size] ? memrchr(text, ' ', size + 1) : NULL;
    if (!space || space == text)
        return size;
    const char *command = strstr(text, ": reapctl ");
    if (command && command < space && text_width(command + 2) <= width)
        return (size_t)(command + 1 - text);
    return (size_t)(space - text);
}

char **text_wrap(const char *text, size_t width) {
    char **lines = NULL;
    do {
        size_t size = line_end(text, text_fit(text, width), width);
        CLEANUP_FREE char *line = xstrndup(text, size);
        strv_add(&lines, line);
        text += size + strspn(text + size, " ");
    } while (*text);
    return lines;
}

/* Takes TEXT over. */
static char *printable(char *text) {
    CLEANUP_FREE char *raw = text;
    return text_printable(raw);
}

static void put_line(size_t indent, const char *line) {
    (void)fprintf(sink, "%*s%s\n", (int)indent, "", line);
    printed = true;
}

void print_line(const char *format, ...) {
    CLEANUP_FREE char *text = printable(FORMATTED(format));
    put_line(0, text);
}

void print_text(size_t indent, const char *format, ...) {
    CLEANUP_FREE char *text = printable(FORMATTED(format));
    CLEANUP_STRV char **lines = text_wrap(text, line_width - MIN(indent, line_width - 1));
    STRV_FOREACH(line, lines)
        put_line(indent, *line);
}

void print_heading(const char *format, ...) {
    CLEANUP_FREE char *text = FORMATTED(format);
    if (printed)
        put_line(0, "");
    print_text(0, "%s", text);
}

/* json-c escapes only the C0 controls. */
static void put_json(json_object *value, int style) {
    const char *text = json_styled_text(value, style);
    while (*text) {
        uint32_t code = 0xfffd;
        size_t length = utf8_decode(text, strnlen(text, 4), &code);
        length = MAX(length, 1);
        CLEANUP_FREE char *raw = code < 0x7f ? NULL : xstrndup(text, length), *shown = raw ? text_printable(raw) : NULL;
        if (streq(raw, shown))
            (void)fwrite_unlocked(text, 1, length, stdout);
        else
            (void)printf("\\u%04x", code);
        text += length;
    }
}

void print_json(json_object *value) {
    put_json(value, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED);
    (void)putchar('\n');
}

void print_json_line(json_object *value) {
    put_json(value, JSON_C_TO_STRING_SPACED);
    (void)putchar('\n');
}

void print_json_item(json_object *value, size_t index) {
    (void)fputs(index == 0 ? "[\n  " : ",\n  ", stdout);
    put_json(value, JSON_C_TO_STRING_SPACED);
}

void print_note(const char *format, ...) {
    CLEANUP_FREE char *text = printable(FORMATTED(format));
    (void)fflush(stdout);
    (void)fprintf(stderr, "%s\n", text);
}

int print_error(int status, const char *format, ...) {
    print_note("reapctl: %s", (char *)until_exit(FORMATTED(format)));
    return status;
}

void print_notes(const char *prefix, json_object *lines) {
    json_object *line = NULL;
    JSON_FOREACH(line, lines)
        print_note("%s%s", prefix, json_object_get_string(line));
}

const char *member_text(json_object *object, const char *key) {
    return json_object_get_string(json_object_object_get(object, key));
}

json_object *json_from_pairs(const char *const *pairs) {
    json_object *object = json_new_object();
    for (; pairs[0]; pairs += 2)
        if (pairs[1])
            json_set_string(object, pairs[0], pairs[1]);
    return object;
}
