#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <strings.h>

const char *startswith(const char *text, const char *prefix) {
    size_t length = strlen(prefix);
    return text && strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool endswith(const char *text, const char *suffix) {
    return text && strlen(text) >= strlen(suffix) && streq(text + strlen(text) - strlen(suffix), suffix);
}

char *xstrdup(const char *text) {
    return text ? must(strdup(text)) : NULL;
}

char *xstrndup(const char *text, size_t length) {
    return text ? must(strndup(text, length)) : NULL;
}

char *xvasprintf(const char *format, va_list arguments) {
    char *text;
    return must(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...) {
    return FORMATTED(format);
}

static void replace(char **text, char *value) {
    free(*text);
    *text = value;
}

void text_set(char **text, const char *value) {
    replace(text, xstrdup(value));
}

void text_setf(char **text, const char *format, ...) {
    replace(text, FORMATTED(format));
}

int fail(char **error, int code, const char *format, ...) {
    if (error)
        replace(error, FORMATTED(format));
    return code;
}

int parse_integer(const char *text, int64_t *ret) {
    if (!text || !isdigit((unsigned char)text[*text == '-' || *text == '+']))
        return -EINVAL;

    char *end;
    errno = 0;
    int64_t value = strtoll(text, &end, 10);
    if (*end)
        return -EINVAL;
    if (errno != 0)
        return -ERANGE;
    *ret = value;
    return 0;
}

void text_keep_first(char **first, char *text) {
    if (text && (!*first || strcmp(text, *first) < 0)) {
        free(*first);
        *first = text;
    } else
        free(text);
}

bool means_no(const char *value) {
    return !strcasecmp(value, "false") || !strcasecmp(value, "no") || !strcasecmp(value, "off") || streq(value, "0");
}

bool word_in(const char *word, const char *words) {
    size_t length = word ? strlen(word) : 0;
    for (const char *at = words; length > 0 && at && (at = strstr(at, word)); at++)
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || !at[length]) && !strchr(word, ' '))
            return true;
    return false;
}

bool pattern_matches(const char *pattern, const char *text) {
    errno = 0;
    int r = fnmatch(pattern, text, FNM_EXTMATCH);
    /* Without memory for the inside of a group, glibc reports no error but no match. */
    end_if_out_of_memory(r != 0 && errno == ENOMEM);
    return r == 0;
}

char *text_trim(char *text) {
    text += strspn(text, WHITESPACE);
    for (size_t length = strlen(text); length > 0 && strchr(WHITESPACE, text[length - 1]); length--)
        text[length - 1] = '\0';
    return text;
}

size_t utf8_decode(const void *bytes, size_t size, uint32_t *ret) {
    static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
    const uint8_t *in = bytes;

    if (in[0] < 0x80) {
        *ret = in[0];
        return 1;
    }
    size_t length = 2 + (size_t)(in[0] >= 0xe0) + (size_t)(in[0] >= 0xf0);
    if (in[0] < 0xc0 || in[0] >= 0xf8 || length > size)
        return 0;

    uint32_t code = in[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((in[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (in[i] & 0x3fU);
    }
    if (code < smallest[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return 0;
    *ret = code;
    return length;
}

/* C1 controls, line and paragraph separators, and whatever changes the direction of text. */
static bool is_wide_control(uint32_t code) {
    return (code >= 0x80 && code <= 0x9f) || code == 0x61c || code == 0x200e || code == 0x200f ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

char *text_printable(const char *text) {
    Buffer out = { 0 };

    for (size_t left = text ? strlen(text) : 0; left > 0;) {
        uint32_t code = 0;
        size_t length = utf8_decode(text, left, &code);
        if (code == '\n')
            buffer_add_text(&out, "\\n");
        else if (code == '\r')
            buffer_add_text(&out, "\\r");
        else if (code == '\t')
            buffer_add_text(&out, "\\t");
        else if (length == 0 || code < ' ' || code == 0x7f)
            buffer_printf(&out, "\\x%02x", (unsigned char)*text);
        else if (is_wide_control(code))
            buffer_printf(&out, "\\u%04x", code);
        else
            buffer_add(&out, text, length);
        text += MAX(length, 1);
        left -= MAX(length, 1);
    }
    return buffer_take(&out);
}

char *text_utf8(const void *bytes, size_t size, size_t limit) {
    static const char replacement[] = "\xef\xbf\xbd";
    const char *in = bytes;
    Buffer out = { 0 };

    size_t ascii = 0;
    while (ascii < MIN(size, limit) && (signed char)in[ascii] > 0)
        ascii++;
    buffer_add(&out, in, ascii);
    for (size_t i = ascii; i < size;) {
        uint32_t code = 0;
        size_t length = utf8_decode(in + i, size - i, &code);
        size_t written = code ? length : strlen(replacement);
        if (written > limit - out.size)
            break;
        buffer_add(&out, code ? in + i : replacement, written);
        i += MAX(length, 1);
    }
    return buffer_take(&out);
}

char *text_url_encode(const char *text) {
    Buffer out = { 0 };

    for (; text && *text; text++)
        if (strchr(ALPHANUMERIC "-._~", *text))
            buffer_add(&out, text, 1);
        else
            buffer_printf(&out, "%%%02X", (unsigned char)*text);
    return buffer_take(&out);
}

void buffer_add(Buffer *buffer, const void *bytes, size_t size) {
    if (!buffer->data || size >= buffer->capacity - buffer->size) {
        buffer->capacity = MAX(buffer->size + size + 1, MAX(buffer->capacity * 2, 64));
        buffer->data = xrealloc(buffer->data, buffer->capacity);
    }
    if (size > 0)
        memcpy(buffer->data + buffer->size, bytes, size);
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}

void buffer_add_text(Buffer *buffer, const char *text) {
    buffer_add(buffer, text, strlen(text));
}

void buffer_printf(Buffer *buffer, const char *format, ...) {
    CLEANUP_FREE char *text = FORMATTED(format);
    buffer_add_text(buffer, text);
}

void buffer_drop(Buffer *buffer, size_t size) {
    size = MIN(size, buffer->size);
    if (size == 0)
        return;
    buffer->size -= size;
    memmove(buffer->data, buffer->data + size, buffer->size + 1);
}

char *buffer_take(Buffer *buffer) {
    char *text = buffer->data ? buffer->data : xstrdup("");
    *buffer = (Buffer){ 0 };
    return text;
}

void buffer_done(Buffer *buffer) {
    free(buffer->data);
    *buffer = (Buffer){ 0 };
}

size_t strv_length(char *const *list) {
    size_t length = 0;
    STRV_FOREACH(item, list)
        length++;
    return length;
}

bool strv_contains(char *const *list, const char *text) {
    STRV_FOREACH(item, list)
        if (streq(*item, text))
            return true;
    return false;
}

bool strv_equal(char *const *a, char *const *b) {
    size_t length = strv_length(a);
    if (length != strv_length(b))
        return false;
    for (size_t i = 0; i < length; i++)
        if (!streq(a[i], b[i]))
            return false;
    return true;
}

void strv_add(char ***list, const char *text) {
    size_t length = strv_length(*list);
    *list = xrealloc(*list, (length + 2) * sizeof(char *));
    (*list)[length] = xstrdup(text);
    (*list)[length + 1] = NULL;
}

void strv_addf(char ***list, const char *format, ...) {
    CLEANUP_FREE char *text = FORMATTED(format);
    strv_add(list, text);
}

void strv_add_new(char ***list, const char *text) {
    if (!strv_contains(*list, text))
        strv_add(list, text);
}

char **strv_copy(char *const *list) {
    size_t length = strv_length(list);
    if (length == 0)
        return NULL;

    char **copy = xcalloc(length + 1, sizeof(char *));
    for (size_t i = 0; i < length; i++)
        copy[i] = xstrdup(list[i]);
    return copy;
}

char **strv_split(const char *text, const char *separators) {
    char **list = NULL;
    size_t count = 0;

    while (text && *(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        *APPEND(list, count) = xstrndup(text, length);
        text += length;
    }
    if (list)
        *APPEND(list, count) = NULL;
    return list;
}

char *strv_join(char *const *list, const char *separator) {
    Buffer out = { 0 };
    STRV_FOREACH(item, list)
        buffer_printf(&out, "%s%s", item == list ? "" : separator, *item);
    return buffer_take(&out);
}

static int compare_strings(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void strv_sort(char **list) {
    if (list)
        qsort(list, strv_length(list), sizeof(char *), compare_strings);
}

void strv_free(char **list) {
    STRV_FOREACH(item, list)
        free(*item);
    free(list);
}
