#include "base/yaml.h"

#include <errno.h>
#include <strings.h>
#include <yaml.h>

#include "base/base64.h"
#include "base/file.h"
#include "base/set.h"
#include "base/text.h"

#define BINARY_TAG "tag:yaml.org,2002:binary"
#define NO_BREAK_SPACE "\u00a0"

/* A value and what it would cost with its aliases written out. */
typedef struct Node {
    json_object *value;
    size_t values, bytes;
    int height;
} Node;

typedef struct Anchor {
    char *name;
    Node node;
} Anchor;

/* A mapping or sequence that has not ended yet. */
typedef struct Frame {
    Node node;
    char *anchor;
    char *key; /* of the value that comes next */
} Frame;

typedef struct Loader {
    json_object *documents;
    Frame frames[YAML_DEPTH_LIMIT];
    int depth;
    Set anchors;
    size_t values, bytes;
    const char *problem;
} Loader;

static void anchor_free(void *item) {
    Anchor *anchor = item;
    if (!anchor)
        return;
    json_object_put(anchor->node.value);
    free(anchor->name);
    free(anchor);
}

static bool is_one_of(const char *text, const char *a, const char *b, const char *c) {
    return strcasecmp(text, a) == 0 || strcasecmp(text, b) == 0 || strcasecmp(text, c) == 0;
}

/* A number is one only in a spelling that prints back the same, so that 007 and 1.10 lose nothing. */
static json_object *plain_value(const char *text) {
    if (is_one_of(text, "", "~", "null"))
        return NULL;
    if (is_one_of(text, "true", "yes", "on") || is_one_of(text, "false", "no", "off"))
        return must(json_object_new_boolean(is_one_of(text, "true", "yes", "on")));

    const char *digits = text + (text[0] == '-');
    size_t whole = strspn(digits, DIGITS);
    if (whole == 0 || (whole > 1 && digits[0] == '0'))
        return json_new_string(text);

    int64_t integer;
    if (parse_integer(text, &integer) >= 0)
        return must(json_object_new_int64(integer));
    const char *fraction = startswith(digits + whole, ".");
    if (!isempty(fraction) && consists_of(fraction, DIGITS))
        return must(json_object_new_double_s(strtod(text, NULL), text));
    return json_new_string(text);
}

/* json-c keeps the spelling of a fraction in the same place. */
static bool can_hold_line(json_object *value) {
    return value && !json_object_is_type(value, json_type_double);
}

static void free_line(UNUSED json_object *value, void *line) {
    free(line);
}

static json_object *with_line(json_object *value, const yaml_event_t *event) {
    if (can_hold_line(value)) {
        unsigned *line = NEW(unsigned);
        *line = (unsigned)event->start_mark.line + 1;
        json_object_set_userdata(value, line, free_line);
    }
    return value;
}

unsigned yaml_line(json_object *value) {
    const unsigned *line = can_hold_line(value) ? json_object_get_userdata(value) : NULL;
    return line ? *line : 0;
}

static bool merge_one(json_object *into, json_object *from) {
    if (!json_object_is_type(from, json_type_object))
        return false;
    json_object_iter member;
    json_object_object_foreachC(from, member) {
        if (!json_object_object_get_ex(into, member.key, NULL))
            json_set(into, member.key, json_object_get(member.val));
    }
    return true;
}

static bool merge(json_object *into, json_object *from) {
    if (!json_object_is_type(from, json_type_array))
        return merge_one(into, from);
    json_object *item;
    JSON_FOREACH(item, from)
        if (!merge_one(into, item))
            return false;
    return true;
}

static Frame *awaiting_key(Loader *loader) {
    Frame *frame = loader->depth > 0 ? &loader->frames[loader->depth - 1] : NULL;
    return frame && !frame->key && json_object_is_type(frame->node.value, json_type_object) ? frame : NULL;
}

/* Takes the node's value over. An anchor is known only from here on, so aliases cannot form a cycle. */
static void place(Loader *loader, Node node, const char *anchor_name) {
    CLEANUP_JSON json_object *value = node.value;
    if (anchor_name) {
        Anchor *anchor = NEW(Anchor);
        *anchor = (Anchor){ .name = xstrdup(anchor_name), .node = node };
        json_object_get(value);
        anchor_free(set_put(&loader->anchors, anchor));
    }
    if (loader->depth == 0) {
        if (value)
            json_append(loader->documents, MOVE(value));
        return;
    }

    Frame *frame = &loader->frames[loader->depth - 1];
    frame->node.values += node.values;
    frame->node.bytes += node.bytes;
    frame->node.height = MAX(frame->node.height, node.height + 1);
    CLEANUP_FREE char *key = MOVE(frame->key);
    if (json_object_is_type(frame->node.value, json_type_array))
        json_append(frame->node.value, MOVE(value));
    else if (!key)
        loader->problem = "a key must be plain text";
    else if (!streq(key, "<<"))
        json_set(frame->node.value, key, MOVE(value));
    else if (!merge(frame->node.value, value))
        loader->problem = "<< takes a mapping, or a list of mappings";
}

static void count(Loader *loader, Node node) {
    loader->values += node.values;
    loader->bytes += node.bytes;
    if (loader->values > YAML_VALUE_LIMIT || loader->bytes > YAML_SIZE_LIMIT)
        loader->problem = "the text is too large, or its aliases expand too far: past 200,000 values or 8 MiB";
    else if (loader->depth + node.height > YAML_DEPTH_LIMIT)
        loader->problem = "values are nested too deeply, past 100 levels";
}

static void on_scalar(Loader *loader, const yaml_event_t *event) {
    const char *text = (const char *)event->data.scalar.value;
    Node node = { .values = 1, .bytes = event->data.scalar.length };
    count(loader, node);
    if (strlen(text) != node.bytes)
        loader->problem = "a value holds a NUL character";

    bool binary = streq((const char *)event->data.scalar.tag, BINARY_TAG);
    CLEANUP_FREE char *decoded = binary ? base64_decode(text) : NULL;
    if (decoded)
        text = decoded;
    else if (binary)
        loader->problem = "a !!binary value is not the base64 of text";

    Frame *frame = awaiting_key(loader);
    if (frame) {
        /* It would pass for a key of an outer mapping. */
        if (startswith(text, NO_BREAK_SPACE))
            loader->problem = "the line is indented with no-break spaces; write plain ones";
        frame->key = xstrdup(text);
        frame->node.bytes += node.bytes;
        return;
    }
    bool plain = !binary && event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
                 !streq((const char *)event->data.scalar.tag, YAML_STR_TAG);
    node.value = with_line(plain ? plain_value(text) : json_new_string(text), event);
    place(loader, node, (const char *)event->data.scalar.anchor);
}

static void on_alias(Loader *loader, const yaml_event_t *event) {
    const Anchor *anchor = set_get(&loader->anchors, event->data.alias.anchor);
    if (!anchor) {
        loader->problem = "an alias names no earlier anchor";
        return;
    }
    count(loader, anchor->node);
    json_object_get(anchor->node.value);
    place(loader, anchor->node, NULL);
}

static void on_start(Loader *loader, const yaml_event_t *event, json_object *value, const yaml_char_t *anchor) {
    Node node = { .value = with_line(value, event), .values = 1, .height = 1 };
    count(loader, node);
    if (loader->problem)
        json_object_put(value);
    else
        loader->frames[loader->depth++] = (Frame){ .node = node, .anchor = xstrdup((const char *)anchor) };
}

static void on_event(Loader *loader, const yaml_event_t *event) {
    if (event->type == YAML_SCALAR_EVENT)
        on_scalar(loader, event);
    else if (event->type == YAML_ALIAS_EVENT)
        on_alias(loader, event);
    else if (event->type == YAML_MAPPING_START_EVENT)
        on_start(loader, event, json_new_object(), event->data.mapping_start.anchor);
    else if (event->type == YAML_SEQUENCE_START_EVENT)
        on_start(loader, event, json_new_array(), event->data.sequence_start.anchor);
    else if (event->type == YAML_MAPPING_END_EVENT || event->type == YAML_SEQUENCE_END_EVENT) {
        Frame frame = loader->frames[--loader->depth];
        place(loader, frame.node, frame.anchor);
        free(frame.anchor);
    }
}

static size_t problem_line(const yaml_parser_t *parser, const char *text) {
    if (parser->error != YAML_READER_ERROR)
        return parser->problem_mark.line + 1;
    size_t line = 1;
    for (size_t i = 0; i < parser->problem_offset && text[i]; i++)
        line += text[i] == '\n';
    return line;
}

/* libyaml's words for these two do not name them, and they cannot be seen. It may notice a line late. */
static const char *invisible_cause(const char *text, size_t line) {
    for (size_t number = 1; number <= line && *text; number++) {
        size_t length = strcspn(text, "\n");
        if (number + 1 >= line && text[strspn(text, " ")] == '\t')
            return "; indent with spaces, not tabs";
        if (number + 1 >= line && memmem(text, length, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
            return "; there is a no-break space, write a plain one";
        text += length + (text[length] == '\n');
    }
    return "";
}

static int load(Loader *loader, yaml_parser_t *parser, const char *text, const char *name, char **error) {
    for (;;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event)) {
            end_if_out_of_memory(!parser->problem); /* libyaml has words for every other error */
            size_t line = problem_line(parser, text);
            return fail(error, -EINVAL, "%s:%zu: not valid YAML: %s%s", name, line, parser->problem,
                        invisible_cause(text, line));
        }
        on_event(loader, &event);
        size_t line = event.start_mark.line + 1;
        bool ended = event.type == YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
        if (loader->problem)
            return fail(error, -EINVAL, "%s:%zu: %s", name, line, loader->problem);
        if (ended)
            return 0;
    }
}

int yaml_parse(const char *text, const char *name, json_object **ret, char **error) {
    if (strlen(text) > YAML_SIZE_LIMIT)
        return fail(error, -EFBIG, "%s: larger than %zu bytes", name, YAML_SIZE_LIMIT);

    CLEANUP_JSON json_object *documents = json_new_array();
    Loader loader = { .documents = documents, .anchors = { .key = SET_BY_STRING } };
    yaml_parser_t parser;
    end_if_out_of_memory(!yaml_parser_initialize(&parser));
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
    int r = load(&loader, &parser, text, name, error);
    bool unreadable = parser.error != YAML_NO_ERROR;
    yaml_parser_delete(&parser);
    set_done(&loader.anchors, anchor_free);
    for (int i = 0; i < loader.depth; i++) {
        json_object_put(loader.frames[i].node.value);
        free(loader.frames[i].anchor);
        free(loader.frames[i].key);
    }

    /* libyaml refuses some JSON, such as surrogate pairs. */
    json_object *json = NULL;
    if (unreadable && json_length(documents) == 0 && json_parse(text, strlen(text), &json, NULL) >= 0 && json) {
        json_append(documents, json);
        if (error)
            free(MOVE(*error));
    } else if (r < 0)
        return r;
    *ret = MOVE(documents);
    return 0;
}

int yaml_read(const char *path, json_object **ret, char **error) {
    CLEANUP_FREE char *text = NULL;
    int r = file_read_text(path, YAML_SIZE_LIMIT, &text, error);
    return r < 0 ? r : yaml_parse(text, path, ret, error);
}
