/* What the messages of all kinds share: times, labels, selectors, owners and field managers. */
#include "view/reduce.h"

#define TEXT_LIMIT 1024

Seconds seconds_of(const Wire__Time *time) {
    return time && time->seconds > 0 ? (Seconds)MIN(time->seconds, (int64_t)UINT32_MAX) : 0;
}

/* A NUL ends each key and value, so one inside the text would let it pass for further labels. */
static void add_label_text(Buffer *buffer, const ProtobufCBinaryData *text) {
    if (text->len > 0 && memchr(text->data, '\0', text->len)) {
        CLEANUP_FREE char *clean = text_utf8(text->data, text->len, 3 * text->len);
        buffer_add(buffer, clean, strlen(clean));
    } else if (text->len > 0)
        buffer_add(buffer, text->data, text->len);
    buffer_add(buffer, "", 1);
}

Labels labels_of(Wire__Pair *const *pairs, size_t count) {
    CLEANUP_BUFFER Buffer text = { 0 };
    ARRAY_FOREACH(pair, pairs, count) {
        if ((*pair)->key.len == 0)
            continue;
        add_label_text(&text, &(*pair)->key);
        add_label_text(&text, &(*pair)->value);
    }
    return text.size > 0 ? atom_get_bytes(text.data, text.size) : NULL;
}

char **strv_of(char *const *texts, size_t count) {
    char **list = NULL;
    ARRAY_FOREACH(text, texts, count)
        strv_add(&list, *text);
    return list;
}

const ProtobufCBinaryData *pairs_get(Wire__Pair *const *pairs, size_t count, const char *key) {
    size_t length = strlen(key);
    ARRAY_FOREACH(pair, pairs, count)
        if ((*pair)->key.len == length && memcmp((*pair)->key.data, key, length) == 0)
            return &(*pair)->value;
    return NULL;
}

Atom atom_of(const ProtobufCBinaryData *bytes) {
    if (!bytes || bytes->len == 0)
        return NULL;
    CLEANUP_FREE char *text = text_utf8(bytes->data, bytes->len, TEXT_LIMIT);
    return atom_get(text);
}

bool has_owner_of_kind(const Wire__Meta *meta, const char *kind) {
    ARRAY_FOREACH(reference, meta->owner_references, meta->n_owner_references)
        if (streq((*reference)->kind, kind))
            return true;
    return false;
}

bool add_requirements(Buffer *text, Wire__Requirement *const *requirements, size_t count) {
    static const struct Spelling {
        const char *name, *before_key, *after_key, *after_values;
    } spellings[] = {
        { "In", "", " in (", ")" }, { "NotIn", "", " notin (", ")" },
        { "Exists", "", "", "" },   { "DoesNotExist", "!", "", "" },
        { "Gt", "", ">", "" },      { "Lt", "", "<", "" },
    };

    size_t added = 0;
    ARRAY_FOREACH(each, requirements, count)
        ARRAY_FOREACH(spelling, spellings, ELEMENTSOF(spellings))
            if (streq((*each)->operator_, spelling->name) && !isempty((*each)->key)) {
                buffer_printf(text, "%s%s%s%s", text->size > 0 ? "," : "", spelling->before_key, (*each)->key,
                              spelling->after_key);
                for (size_t i = 0; i < (*each)->n_values; i++)
                    buffer_printf(text, "%s%s", i > 0 ? "," : "", (*each)->values[i]);
                buffer_add_text(text, spelling->after_values);
                added++;
            }
    return added == count;
}

void add_labels(Buffer *text, Wire__Pair *const *pairs, size_t count) {
    ARRAY_FOREACH(pair, pairs, count)
        buffer_printf(text, "%s%s=%s", text->size > 0 ? "," : "", text_in(&(*pair)->key), text_in(&(*pair)->value));
}

/* Skips the JSON string that starts at TEXT. */
static const char *after_string(const char *text, const char *end) {
    for (text++; text < end && *text != '"'; text++)
        if (*text == '\\' && text + 1 < end)
            text++;
    return text < end ? text + 1 : end;
}

static bool names_field(const char *string, const char *end, const char *field) {
    size_t length = strlen(field);
    return (size_t)(end - string) == length + strlen("\"f:\"") && memcmp(string, "\"f:", 3) == 0 &&
           memcmp(string + 3, field, length) == 0;
}

/* The claims are kilobytes of JSON in which every string is a key, so counting braces finds one without a parse. */
bool manages_field(const Wire__Manager *manager, const char *field) {
    if (!manager->fields_v1 || manager->fields_v1->inline_json.len == 0 || streq(manager->subresource, "status"))
        return false;

    const char *text = (const char *)manager->fields_v1->inline_json.data;
    const char *end = text + manager->fields_v1->inline_json.len;
    bool in_spec = false;
    for (int depth = 0; text < end;) {
        if (*text != '"') {
            depth += (*text == '{') - (*text == '}');
            text++;
            continue;
        }
        const char *string = text;
        text = after_string(string, end);
        if (depth == 1)
            in_spec = names_field(string, text, "spec");
        else if (depth == 2 && in_spec && names_field(string, text, field))
            return true;
    }
    return false;
}
