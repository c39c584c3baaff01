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

/* What a value would take with its aliases written out. */
typedef struct Cost {
    size_t values, bytes;
    int depth;
} Cost;

typedef struct Anchor {
    char *name;
    json_object *value;
    Cost cost;
} Anchor;

typedef struct Loader {
    yaml_parser_t parser;
    yaml_event_t event;
    Set anchors;
    Cost cost;
    const char *problem;
} Loader;

static void anchor_free(void *item) {
    Anchor *anchor = item;
    if (!anchor)
        return;
    json_object_put(anchor->value);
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

unsigned yaml_line(json_object *value) {
    const unsigned *line = can_hold_line(value) ? json_object_get_userdata(value) : NULL;
    return line ? *line : 0;
}

static void merge(Loader *loader, json_object *into, json_object *from) {
    bool is_list = json_object_is_type(from, json_type_array);
    for (size_t i = 0; i < (is_list ? json_length(from) : 1); i++) {
        json_object *mapping = is_list ? json_object_array_get_idx(from, i) : from;
        json_object_iter member;
        if (!json_object_is_type(mapping, json_type_object)) {
            loader->problem = "<< takes a mapping, or a list of mappings";
            return;
        }
        json_object_object_foreachC(mapping, member)
            if (!json_object_object_get_ex(into, member.key, NULL))
                json_set(into, member.key, json_object_get(member.val));
    }
}

/* Takes the next event. False if it is END, or after an error. */
static bool advance(Loader *loader, yaml_event_type_t end) {
    if (loader->problem)
        return false;
    yaml_event_delete(&loader->event);
    if (!yaml_parser_parse(&loader->parser, &loader->event))
        loader->problem = must((char *)loader->parser.problem); /* libyaml has words for every other error */
    return !loader->problem && loader->event.type != end;
}

static void count(Loader *loader, size_t values, size_t bytes, int depth) {
    loader->cost = (Cost){ loader->cost.values + values, loader->cost.bytes + bytes, MAX(loader->cost.depth, depth) };
    if (loader->cost.values > YAML_VALUE_LIMIT || loader->cost.bytes > YAML_SIZE_LIMIT)
        loader->problem = "the text is too large, or its aliases expand too far: past 200,000 values or 8 MiB";
    else if (depth > YAML_DEPTH_LIMIT)
        loader->problem = "values are nested too deeply, past 100 levels";
}

static json_object *read_scalar(Loader *loader, bool is_key) {
    const yaml_event_t *event = &loader->event;
    const char *text = (const char *)event->data.scalar.value, *tag = (const char *)event->data.scalar.tag;
    CLEANUP_FREE char *decoded = streq(tag, BINARY_TAG) ? base64_decode(text) : NULL;

    count(loader, !is_key, event->data.scalar.length, 0);
    if (strlen(text) != event->data.scalar.length)
        loader->problem = "a value holds a NUL character";
    else if (streq(tag, BINARY_TAG) && !decoded)
        loader->problem = "a !!binary value is not the base64 of text";
    else if (is_key && startswith(text, NO_BREAK_SPACE)) /* it would pass for a key of an outer mapping */
        loader->problem = "the line is indented with no-break spaces; write plain ones";
    if (decoded)
        return json_new_string(decoded);
    bool plain = !is_key && event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE && !streq(tag, YAML_STR_TAG);
    return plain ? plain_value(text) : json_new_string(text);
}

static json_object *read_value(Loader *loader, int depth);

/* NOLINTNEXTLINE(misc-no-recursion): count limits the depth. */
static json_object *read_collection(Loader *loader, int depth) {
    bool is_list = loader->event.type == YAML_SEQUENCE_START_EVENT;
    json_object *collection = is_list ? json_new_array() : json_new_object();

    count(loader, 1, 0, depth);
    while (is_list && advance(loader, YAML_SEQUENCE_END_EVENT))
        json_append(collection, read_value(loader, depth));
    while (!is_list && advance(loader, YAML_MAPPING_END_EVENT)) {
        CLEANUP_JSON json_object *key = loader->event.type == YAML_SCALAR_EVENT ? read_scalar(loader, true) : NULL;
        if (!key)
            loader->problem = "a key must be plain text";
        CLEANUP_JSON json_object *value = advance(loader, YAML_NO_EVENT) ? read_value(loader, depth) : NULL;
        if (loader->problem)
            break;
        if (streq(json_object_get_string(key), "<<"))
            merge(loader, collection, value);
        else
            json_set(collection, json_object_get_string(key), MOVE(value));
    }
    return collection;
}

/* Reads the value that the present event starts, inside DEPTH collections. */
/* NOLINTNEXTLINE(misc-no-recursion): count limits the depth. */
static json_object *read_value(Loader *loader, int depth) {
    /* Every type of event that starts a value has the anchor as its first member. */
    CLEANUP_FREE char *name = xstrdup((const char *)loader->event.data.alias.anchor);
    if (loader->event.type == YAML_ALIAS_EVENT) {
        const Anchor *anchor = set_get(&loader->anchors, name);
        if (anchor)
            count(loader, anchor->cost.values, anchor->cost.bytes, depth + anchor->cost.depth);
        else
            loader->problem = "an alias names no earlier anchor";
        return anchor ? json_object_get(anchor->value) : NULL;
    }

    CLEANUP_FREE unsigned *line = NEW(unsigned);
    *line = (unsigned)loader->event.start_mark.line + 1;
    Cost before = loader->cost;
    loader->cost.depth = depth;
    json_object *value =
        loader->event.type == YAML_SCALAR_EVENT ? read_scalar(loader, false) : read_collection(loader, depth + 1);
    if (can_hold_line(value))
        json_object_set_userdata(value, MOVE(line), json_object_free_userdata);

    /* An anchor is known only once its value is whole, so aliases cannot form a cycle. */
    if (name) {
        Cost own = { loader->cost.values - before.values, loader->cost.bytes - before.bytes,
                     loader->cost.depth - depth };
        Anchor *anchor = NEW(Anchor);
        *anchor = (Anchor){ MOVE(name), json_object_get(value), own };
        anchor_free(set_put(&loader->anchors, anchor));
    }
    loader->cost.depth = MAX(loader->cost.depth, before.depth);
    return value;
}

static size_t problem_line(const yaml_parser_t *parser, const char *text) {
    if (parser->error != YAML_READER_ERROR)
        return parser->problem_mark.line + 1;
    size_t line = 1;
    for (size_t i = 0; i < parser->problem_offset && text[i]; i++)
        line += text[i] == '\n';
    return line;
}

/* Tabs and no-break spaces cannot be seen, and libyaml's errors do not name them. It may report the next line. */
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

int yaml_parse(const char *text, const char *name, json_object **ret, char **error) {
    CLEANUP_JSON json_object *documents = json_new_array();
    Loader loader = { .anchors = { .key = SET_BY_STRING } };
    end_if_out_of_memory(!yaml_parser_initialize(&loader.parser));
    yaml_parser_set_input_string(&loader.parser, (const unsigned char *)text, strlen(text));

    while (advance(&loader, YAML_STREAM_END_EVENT)) {
        bool starts = loader.event.type == YAML_DOCUMENT_START_EVENT && advance(&loader, YAML_NO_EVENT);
        json_object *document = starts ? read_value(&loader, 0) : NULL;
        if (document)
            json_append(documents, document);
    }

    size_t line = loader.parser.error ? problem_line(&loader.parser, text) : loader.event.start_mark.line + 1;
    if (loader.parser.error)
        fail(error, 0, "%s:%zu: not valid YAML: %s%s", name, line, loader.problem, invisible_cause(text, line));
    else if (loader.problem)
        fail(error, 0, "%s:%zu: %s", name, line, loader.problem);
    else
        *ret = MOVE(documents);
    yaml_event_delete(&loader.event);
    yaml_parser_delete(&loader.parser);
    set_done(&loader.anchors, anchor_free);
    return loader.problem ? -EINVAL : 0;
}

int yaml_read(const char *path, json_object **ret, char **error) {
    CLEANUP_FREE char *text = NULL;
    int r = file_read_text(path, YAML_SIZE_LIMIT, &text, error);
    return r < 0 ? r : yaml_parse(text, path, ret, error);
}
