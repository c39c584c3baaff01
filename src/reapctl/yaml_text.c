#include "reapctl/yaml_text.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"

static bool needs_quotes(const char *text) {
    static const char *const keywords[] = { "y", "n", "yes", "no", "on", "off", "true", "false", "null" };
    ARRAY_FOREACH(keyword, keywords, ELEMENTSOF(keywords))
        if (strcasecmp(text, *keyword) == 0)
            return true;
    return !isalpha((unsigned char)*text) || !consists_of(text, ALPHANUMERIC "./-_+=:") || endswith(text, ":");
}

static void add_scalar(Buffer *out, json_object *value) {
    bool plain = json_object_is_type(value, json_type_string) && !needs_quotes(json_object_get_string(value));
    buffer_add_text(out, plain ? json_object_get_string(value) : json_text(value));
}

/* With IN_LIST, the first key goes on the line of its dash. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the manifests that reapctl itself builds */
static void add_object(Buffer *out, json_object *object, int indent, bool in_list) {
    json_object_object_foreach(object, key, value) {
        json_object *item = NULL;
        buffer_printf(out, "%*s%s:", in_list ? 0 : indent, "", key);
        in_list = false;

        if (json_object_is_type(value, json_type_object)) {
            buffer_add_text(out, "\n");
            add_object(out, value, indent + 2, false);
        } else if (!json_object_is_type(value, json_type_array)) {
            buffer_add_text(out, " ");
            add_scalar(out, value);
            buffer_add_text(out, "\n");
        } else if (json_object_is_type(json_object_array_get_idx(value, 0), json_type_object)) {
            buffer_add_text(out, "\n");
            JSON_FOREACH(item, value) {
                buffer_printf(out, "%*s- ", indent, "");
                add_object(out, item, indent + 2, true);
            }
        } else {
            buffer_add_text(out, " [");
            JSON_FOREACH(item, value) {
                buffer_add_text(out, index_item > 0 ? ", " : "");
                add_scalar(out, item);
            }
            buffer_add_text(out, "]\n");
        }
    }
}

char *yaml_text(json_object *object) {
    Buffer out = { 0 };
    add_object(&out, object, 0, false);
    return buffer_take(&out);
}
