#include "base/json.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>

#include "base/text.h"

DEFINE_CLEANUP(json_tokener *, json_tokener_free)

/* When an allocation fails, json-c may leave some text or a member out, and report success. Only errno tells, and
 * json-c clears that as it finishes a number. So the text is parsed in pieces, which end just before that. A piece is
 * also either all ASCII or has none. */
static size_t piece_size(const char *text, size_t size) {
    for (size_t i = 1; i < size; i++)
        if (isascii(text[i]) != isascii(text[0]) ||
            (isdigit((unsigned char)text[i - 1]) && strchr(",]}" WHITESPACE, text[i])))
            return i;
    return size;
}

static json_object *parse_piece(json_tokener *tokener, const char *text, size_t size) {
    /* When strict, json-c 0.18 takes every byte past ASCII for a control character. Outside a string, such a byte is an
     * error either way. */
    json_tokener_set_flags(tokener, isascii(text[0]) ? JSON_TOKENER_STRICT : 0);
    errno = 0;
    json_object *value = json_tokener_parse_ex(tokener, text, (int)size);
    end_if_out_of_memory(errno == ENOMEM);
    return value;
}

int json_parse_own(const char *text, size_t size, json_object **ret, char **error) {
    if (size >= INT_MAX)
        return fail(error, -EFBIG, "the JSON text is too large");
    if (size == 0)
        return fail(error, -EBADMSG, "invalid JSON: the text is empty");

    CLEANUP(json_tokener_freep) json_tokener *tokener = must(json_tokener_new_ex(JSON_DEPTH_LIMIT));
    CLEANUP_JSON json_object *value = NULL;
    size_t end = 0;
    do {
        value = parse_piece(tokener, text + end, piece_size(text + end, size - end));
        end += json_tokener_get_parse_end(tokener);
    } while (end < size && json_tokener_get_error(tokener) == json_tokener_continue);
    /* A number or a word is whole only once something follows it. */
    if (json_tokener_get_error(tokener) == json_tokener_continue)
        value = parse_piece(tokener, " ", 1);

    enum json_tokener_error code = json_tokener_get_error(tokener);
    if (code == json_tokener_continue)
        return fail(error, -EBADMSG, "invalid JSON: the text is cut short");
    if (code != json_tokener_success)
        return fail(error, -EBADMSG, "invalid JSON at byte %zu: %s", end, json_tokener_error_desc(code));
    for (; end < size; end++)
        if (!text[end] || !strchr(WHITESPACE, text[end]))
            return fail(error, -EBADMSG, "invalid JSON at byte %zu: more follows the value", end);

    *ret = MOVE(value);
    return 0;
}

/* Each value but the outermost follows a comma, or is the first inside a bracket. */
static size_t count_values(const char *text, size_t size) {
    size_t count = 1;
    bool in_string = false, opened = false;
    for (size_t i = 0; i < size; i++) {
        char c = text[i];
        if (in_string) {
            i += c == '\\';
            in_string = c != '"';
        } else if (c > ' ') {
            count += c == ',' || (opened && c != ']' && c != '}');
            opened = c == '[' || c == '{';
            in_string = c == '"';
        }
    }
    return count;
}

int json_parse(const char *text, size_t size, json_object **ret, char **error) {
    if (size > JSON_VALUE_LIMIT && count_values(text, size) > JSON_VALUE_LIMIT)
        return fail(error, -E2BIG, "the JSON text has more than %d values", JSON_VALUE_LIMIT);
    return json_parse_own(text, size, ret, error);
}

const char *json_styled_text(json_object *value, int style) {
    errno = 0;
    const char *text = json_object_to_json_string_ext(value, style | JSON_C_TO_STRING_NOSLASHESCAPE);
    end_if_out_of_memory(errno == ENOMEM);
    return must((char *)text);
}

const char *json_text(json_object *value) {
    return json_styled_text(value, JSON_C_TO_STRING_PLAIN);
}

static json_object *member(json_object *object, const char *key, json_type type) {
    json_object *value;
    return json_object_object_get_ex(object, key, &value) && json_object_is_type(value, type) ? value : NULL;
}

json_object *json_get_object(json_object *object, const char *key) {
    return member(object, key, json_type_object);
}

json_object *json_get_array(json_object *object, const char *key) {
    return member(object, key, json_type_array);
}

const char *json_get_string(json_object *object, const char *key) {
    return json_object_get_string(member(object, key, json_type_string));
}

int64_t json_get_integer(json_object *object, const char *key, int64_t fallback) {
    json_object *value = member(object, key, json_type_int);
    return value ? json_object_get_int64(value) : fallback;
}

bool json_get_bool(json_object *object, const char *key) {
    return json_object_get_boolean(member(object, key, json_type_boolean));
}

Usec json_get_time_or(json_object *object, const char *key, Usec fallback) {
    const char *text = json_get_string(object, key);
    Usec time = 0;
    return text && time_parse(text, &time) >= 0 ? time : fallback;
}

Usec json_get_time(json_object *object, const char *key) {
    return json_get_time_or(object, key, 0);
}

const char *json_get_metadata(json_object *object, const char *key) {
    return json_get_string(json_get_object(object, "metadata"), key);
}

size_t json_length(json_object *array) {
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

json_object *json_new_object(void) {
    return must(json_object_new_object());
}

json_object *json_new_array(void) {
    return must(json_object_new_array());
}

json_object *json_new_string(const char *text) {
    if (!text)
        return NULL;
    CLEANUP_FREE char *valid = text_utf8(text, strlen(text), SIZE_MAX);
    return must(json_object_new_string(valid));
}

json_object *json_new_strv(char *const *list) {
    json_object *array = json_new_array();
    STRV_FOREACH(item, list)
        json_append(array, json_new_string(*item));
    return array;
}

json_object *json_set(json_object *object, const char *key, json_object *value) {
    must(json_object_object_add(object, key, value) == 0 ? object : NULL);
    return value;
}

json_object *json_append(json_object *array, json_object *value) {
    must(json_object_array_add(array, value) == 0 ? array : NULL);
    return value;
}

void json_set_string(json_object *object, const char *key, const char *text) {
    json_set(object, key, json_new_string(text));
}

void json_set_integer(json_object *object, const char *key, int64_t value) {
    json_set(object, key, must(json_object_new_int64(value)));
}

void json_set_count(json_object *object, const char *key, int64_t value) {
    json_set(object, key, value < 0 ? NULL : must(json_object_new_int64(value)));
}

void json_set_bool(json_object *object, const char *key, bool value) {
    json_set(object, key, must(json_object_new_boolean(value)));
}

void json_set_time(json_object *object, const char *key, Usec time) {
    TimeText text = format_time(time);
    json_set_string(object, key, time == 0 || time == NEVER ? NULL : text.text);
}

json_object *json_replace(json_object **slot, json_object *value) {
    json_object_put(*slot);
    return *slot = value;
}
