#include "reapctl/yaml_text.h"

#include <yaml.h>

#include "base/text.h"

/* Text that a reader could take for a number, a boolean or null. libyaml knows no types. */
#define NEEDS_QUOTES                                                                                                   \
    "@(|[![:alpha:]]*|[YyNn]|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF|[Tt]rue|TRUE|[Ff]alse|FALSE|[Nn]ull|NULL)"

static int add_scalar(yaml_document_t *document, const char *text, bool is_string) {
    bool quoted = is_string && pattern_matches(NEEDS_QUOTES, text);
    return yaml_document_add_scalar(document, NULL, (yaml_char_t *)text, -1,
                                    quoted ? YAML_DOUBLE_QUOTED_SCALAR_STYLE : YAML_ANY_SCALAR_STYLE);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the manifests that reapctl itself builds */
static int add_node(yaml_document_t *document, json_object *value) {
    json_object_iter member;
    json_object *item;
    int node;

    if (json_object_is_type(value, json_type_object)) {
        end_if_out_of_memory(!(node = yaml_document_add_mapping(document, NULL, YAML_BLOCK_MAPPING_STYLE)));
        json_object_object_foreachC(value, member) {
            int key = add_scalar(document, member.key, true);
            end_if_out_of_memory(
                !key || !yaml_document_append_mapping_pair(document, node, key, add_node(document, member.val)));
        }
    } else if (json_object_is_type(value, json_type_array)) {
        bool block = json_object_is_type(json_object_array_get_idx(value, 0), json_type_object);
        end_if_out_of_memory(!(node = yaml_document_add_sequence(
                                   document, NULL, block ? YAML_BLOCK_SEQUENCE_STYLE : YAML_FLOW_SEQUENCE_STYLE)));
        JSON_FOREACH(item, value)
            end_if_out_of_memory(!yaml_document_append_sequence_item(document, node, add_node(document, item)));
    } else
        end_if_out_of_memory(!(node = add_scalar(document, value ? json_object_get_string(value) : "null",
                                                 json_object_is_type(value, json_type_string))));
    return node;
}

static int write_to_buffer(void *buffer, unsigned char *bytes, size_t size) {
    buffer_add(buffer, bytes, size);
    return 1;
}

char *yaml_text(json_object *object) {
    Buffer out = { 0 };
    yaml_document_t document;
    yaml_emitter_t emitter;

    end_if_out_of_memory(!yaml_document_initialize(&document, NULL, NULL, NULL, true, true) ||
                         !yaml_emitter_initialize(&emitter));
    add_node(&document, object);
    yaml_emitter_set_output(&emitter, write_to_buffer, &out);
    yaml_emitter_set_width(&emitter, -1);
    end_if_out_of_memory(!yaml_emitter_dump(&emitter, &document));
    yaml_emitter_delete(&emitter);
    return buffer_take(&out);
}
