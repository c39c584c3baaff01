/* text.h: strings, lists of strings, and making untrusted text safe for where it goes. */
#pragma once

#include <stdarg.h>
#include <string.h>

#include "base/memory.h"

#define WHITESPACE " \t\n\r"
#define DIGITS "0123456789"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZ" LOWER_CASE DIGITS

/* NULL equals only NULL. */
static inline bool streq(const char *a, const char *b) {
    return a == b || (a && b && strcmp(a, b) == 0);
}

static inline bool isempty(const char *text) {
    return !text || !*text;
}

static inline const char *or_else(const char *text, const char *fallback) {
    return isempty(text) ? fallback : text;
}

static inline const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

static inline bool consists_of(const char *text, const char *characters) {
    return text[strspn(text, characters)] == '\0';
}

/* Both take a NULL text. startswith returns what follows the prefix, or NULL. */
const char *startswith(const char *text, const char *prefix);
bool endswith(const char *text, const char *suffix);

char *xstrdup(const char *text); /* NULL stays NULL */
char *xstrndup(const char *text, size_t length);
char *xasprintf(const char *format, ...) PRINTF(1, 2);
char *xvasprintf(const char *format, va_list arguments) PRINTF(1, 0);
/* Inside a printf-like function: its own arguments, as a heap string. */
#define FORMATTED(format)                                                                                              \
    __extension__({                                                                                                    \
        va_list arguments_;                                                                                            \
        va_start(arguments_, format);                                                                                  \
        char *formatted_ = xvasprintf(format, arguments_);                                                             \
        va_end(arguments_);                                                                                            \
        formatted_;                                                                                                    \
    })

/* Replaces a heap string. The arguments may refer to the old one. */
void text_set(char **text, const char *value);
void text_setf(char **text, const char *format, ...) PRINTF(2, 3);
/* Takes TEXT over, which may be NULL, and keeps whichever sorts first: a message must not depend on a set's order. */
void text_keep_first(char **first, char *text);

/* Returns CODE, a negative errno, and replaces *error (if asked for) with a sentence for the operator. */
int fail(char **error, int code, const char *format, ...) PRINTF(3, 4);

/* The whole text must be a decimal integer. */
int parse_integer(const char *text, int64_t *ret);

/* Whether WORD is one of the blank-separated WORDS. */
bool word_in(const char *word, const char *words);
bool pattern_matches(const char *pattern, const char *text); /* an extended one of fnmatch(3) */
bool means_no(const char *value);                            /* false, no, off or 0, in any case */

/* Cuts white space off the end in place, and returns the first character that is none. */
char *text_trim(char *text);

/* The length of the first character of SIZE (at least 1) bytes, or 0 if they do not start with valid UTF-8. */
size_t utf8_decode(const void *bytes, size_t size, uint32_t *ret);
/* Valid UTF-8 with every control character (C0, DEL, C1, bidirectional overrides) and bad byte spelled out. */
char *text_printable(const char *text);
/* Valid UTF-8 of at most LIMIT bytes: NUL and bad bytes become U+FFFD, and no character is cut. */
char *text_utf8(const void *bytes, size_t size, size_t limit);
/* For one path segment or query value. */
char *text_url_encode(const char *text);

/* A growing byte string. Zero is empty; data is NULL or NUL-terminated. */
typedef struct Buffer {
    char *data;
    size_t size, capacity;
} Buffer;

void buffer_add(Buffer *buffer, const void *bytes, size_t size);
void buffer_add_text(Buffer *buffer, const char *text);
void buffer_printf(Buffer *buffer, const char *format, ...) PRINTF(2, 3);
void buffer_drop(Buffer *buffer, size_t size); /* from the front */
char *buffer_take(Buffer *buffer);             /* never NULL; leaves the buffer empty */
void buffer_done(Buffer *buffer);
#define CLEANUP_BUFFER CLEANUP(buffer_done)

/* A NULL-terminated list of heap strings. NULL is the empty list. */
size_t strv_length(char *const *list);
bool strv_contains(char *const *list, const char *text);
bool strv_equal(char *const *a, char *const *b);
void strv_add(char ***list, const char *text);
void strv_addf(char ***list, const char *format, ...) PRINTF(2, 3);
void strv_add_new(char ***list, const char *text); /* unless it has that already */
char **strv_copy(char *const *list);
char **strv_split(const char *text, const char *separators); /* drops empty words */
char *strv_join(char *const *list, const char *separator);
void strv_sort(char **list);
void strv_free(char **list);
DEFINE_CLEANUP(char **, strv_free)
#define CLEANUP_STRV CLEANUP(strv_freep)
#define STRV_FOREACH(item, list) for (char *const *item = (list); (item) && *(item); (item)++)
