/* Finds where values end by counting brackets outside strings, and leaves the parsing of each to json-c. */
#include <errno.h>

#include "kube/stream_format.h"

#define ITEMS_KEY "\"items\":["
#define ITEM_DEPTH 2

static bool is_blank(char c) {
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

static int parse(Stream *stream, const char *text, size_t size, json_object **ret) {
    CLEANUP_FREE char *error = NULL;
    return json_parse(text, size, ret, &error) < 0 ? stream_fail(stream, error) : 0;
}

static int refuse_status(Stream *stream, json_object *object) {
    KubeStatus status = kube_status_from_json(object);
    return status.found ? stream_fail_status(stream, status) : 0;
}

static int take_value(Stream *stream, const char *text, size_t size) {
    CLEANUP_JSON json_object *value = NULL;
    int r = parse(stream, text, size, &value);
    if (r < 0)
        return r;
    if (stream->shape == STREAM_LIST)
        return stream_put(stream, &(RawObject){ .json = value }, false);

    bool is_event = stream->shape == STREAM_WATCH && !json_get_string(value, "kind");
    json_object *object = is_event ? json_get_object(value, "object") : value;
    r = refuse_status(stream, object);
    if (r < 0)
        return r;
    if (stream->shape == STREAM_OBJECT && stream->version)
        return stream_fail(stream, "more follows the object");
    return stream_event(stream, stream->shape == STREAM_WATCH ? json_get_string(value, "type") : "ADDED",
                        json_get_string(object, "kind"), json_get_metadata(object, "resourceVersion"),
                        &(RawObject){ .json = object });
}

static void scan_byte(JsonScan *scan, char c) {
    if (scan->escaped)
        scan->escaped = false;
    else if (scan->in_string) {
        scan->escaped = c == '\\';
        scan->in_string = c != '"';
    } else if (c == '"')
        scan->in_string = true;
    else if (c == '{' || c == '[')
        scan->depth++;
    else if (c == '}' || c == ']')
        scan->depth--;
}

/* Built-in kinds come with their kind first, so a wrong one is refused before any of its objects is handed over. */
static int begin_items(Stream *stream) {
    JsonScan *scan = &stream->json;
    if (scan->saw_items)
        return stream_fail(stream, "the list has items twice");
    scan->in_items = scan->saw_items = true;

    CLEANUP_FREE char *text = xasprintf("%s]}", scan->outline.data);
    CLEANUP_JSON json_object *head = NULL;
    int r = parse(stream, text, strlen(text), &head);
    const char *kind = json_get_string(head, "kind");
    return r < 0 || !kind ? r : stream_check_kind(stream, kind);
}

static int add_to_outline(Stream *stream, char c) {
    JsonScan *scan = &stream->json;
    Buffer *outline = &scan->outline;
    if (!scan->in_string && is_blank(c))
        return 0;
    if (scan->depth == 0 && (c != '{' || outline->size > 0))
        return stream_fail(stream, "it is not one JSON object");
    if (outline->size >= STREAM_OBJECT_LIMIT)
        return stream_fail_oversized(stream);
    scan_byte(scan, c);
    buffer_add(outline, &c, 1);

    size_t length = strlen(ITEMS_KEY);
    bool at_items = !scan->in_string && scan->depth == ITEM_DEPTH && outline->size > length &&
                    memcmp(outline->data + outline->size - length, ITEMS_KEY, length) == 0;
    return at_items ? begin_items(stream) : 0;
}

/* Returns 1 if C opens a value to hand over. */
static int between_values(Stream *stream, char c) {
    JsonScan *scan = &stream->json;
    if (stream->shape == STREAM_LIST && !scan->in_items)
        return add_to_outline(stream, c);
    if (is_blank(c))
        return 0;
    if (c == '{' && !scan->after_item) {
        scan->after_comma = false;
        return 1;
    }
    if (c == ',' && scan->after_item) {
        scan->after_item = false;
        scan->after_comma = true;
        return 0;
    }
    if (c == ']' && scan->in_items && !scan->after_comma) {
        scan->in_items = scan->after_item = false;
        return add_to_outline(stream, c);
    }
    return stream_fail(stream, "a JSON object was expected");
}

static bool inside_value(const Stream *stream) {
    const JsonScan *scan = &stream->json;
    return stream->shape == STREAM_LIST ? scan->in_items && scan->depth > ITEM_DEPTH : scan->depth > 0;
}

int stream_json_advance(Stream *stream) {
    JsonScan *scan = &stream->json;
    const char *text = stream->pending.data;
    size_t start = 0; /* of the value that is being scanned */

    for (size_t i = scan->offset; i < stream->pending.size; i++) {
        if (!inside_value(stream)) {
            int r = between_values(stream, text[i]);
            if (r < 0)
                return r;
            start = r > 0 ? i : i + 1;
            if (r == 0)
                continue;
        }
        scan_byte(scan, text[i]);
        if (i - start >= STREAM_OBJECT_LIMIT)
            return stream_fail_oversized(stream);
        if (scan->depth > JSON_DEPTH_LIMIT)
            return fail(&stream->error, -EBADMSG, "bad reply: values are nested too deeply, past %d levels",
                        JSON_DEPTH_LIMIT);
        if (inside_value(stream))
            continue;

        int r = take_value(stream, text + start, i + 1 - start);
        if (r < 0)
            return r;
        scan->after_item = scan->in_items;
        start = i + 1;
    }
    buffer_drop(&stream->pending, start);
    scan->offset = stream->pending.size;
    return 0;
}

int stream_json_finish(Stream *stream) {
    const JsonScan *scan = &stream->json;
    if (scan->depth != 0 || (stream->shape == STREAM_OBJECT && !stream->version))
        return stream_fail(stream, "it is cut short");
    if (stream->shape != STREAM_LIST)
        return 0;

    CLEANUP_JSON json_object *list = NULL;
    json_object *items;
    if (parse(stream, scan->outline.data, scan->outline.size, &list) < 0 || refuse_status(stream, list) < 0 ||
        stream_check_kind(stream, json_get_string(list, "kind")) < 0)
        return -EBADMSG;
    /* Only null, or the array that was read above, may stand for the items. */
    if (!json_object_object_get_ex(list, "items", &items) || (items && !scan->saw_items) || json_length(items) > 0)
        return stream_fail(stream, "the list has no items");

    json_object *metadata = json_get_object(list, "metadata");
    text_set(&stream->version, json_get_string(metadata, "resourceVersion"));
    text_set(&stream->next, or_else(json_get_string(metadata, "continue"), NULL));
    return 0;
}
