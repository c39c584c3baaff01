#include "model/fields.h"

#include "base/text.h"
#include "model/kind.h"

static json_object *integer_to_json(int64_t value) {
    return value ? must(json_object_new_int64(value)) : NULL;
}

static json_object *value_to_json(FieldType type, const void *slot) {
    switch (type) {
    case FIELD_STRV:
        return json_new_strv(*(char **const *)slot);
    case FIELD_JSON:
        return json_object_get(*(json_object *const *)slot);
    case FIELD_BOOL:
        return *(const bool *)slot ? must(json_object_new_boolean(true)) : NULL;
    case FIELD_INT32:
        return integer_to_json(*(const int32_t *)slot);
    case FIELD_UINT32:
        return integer_to_json(*(const uint32_t *)slot);
    case FIELD_INT64:
        return integer_to_json(*(const int64_t *)slot);
    case FIELD_UID:
        return uid_equal(*(const Uid *)slot, (Uid){ 0 }) ? NULL : json_new_string(format_uid(*(const Uid *)slot).text);
    case FIELD_KIND:
        return json_new_string(kind_info(*(const Kind *)slot)->name);
    default:
        return json_new_string(*(const char *const *)slot);
    }
}

json_object *fields_to_json(const Field *fields, const void *item) {
    json_object *json = json_new_object();
    for (const Field *field = fields; field->key; field++) {
        json_object *value = value_to_json(field->type, (const char *)item + field->offset);
        if (value)
            json_set(json, field->key, value);
    }
    return json;
}

void fields_from_json(const Field *fields, json_object *json, void *item) {
    for (const Field *field = fields; field->key; field++) {
        void *slot = (char *)item + field->offset;
        const char *text = json_get_string(json, field->key);
        json_object *array = json_get_array(json, field->key), *each;
        if (field->type == FIELD_TEXT)
            *(char **)slot = xstrdup(text);
        else if (field->type == FIELD_ATOM)
            *(Atom *)slot = atom_get(text);
        else if (field->type == FIELD_STRV)
            JSON_FOREACH(each, array)
                strv_add(slot, or_else(json_object_get_string(each), ""));
        else if (field->type == FIELD_JSON)
            *(json_object **)slot = json_object_get(array ? array : json_get_object(json, field->key));
        else if (field->type == FIELD_BOOL)
            *(bool *)slot = json_get_bool(json, field->key);
        else if (field->type == FIELD_INT64)
            *(int64_t *)slot = json_get_integer(json, field->key, 0);
        else if (field->type == FIELD_UID)
            *(Uid *)slot = uid_parse(text);
        else if (field->type == FIELD_KIND)
            *(Kind *)slot = kind_parse(text);
        else
            *(uint32_t *)slot = (uint32_t)json_get_integer(json, field->key, 0);
    }
}

void fields_free(const Field *fields, void *item) {
    for (const Field *field = fields; field && field->key; field++) {
        void *slot = (char *)item + field->offset;
        if (field->type == FIELD_TEXT)
            free(*(char **)slot);
        else if (field->type == FIELD_ATOM)
            atom_unref(*(Atom *)slot);
        else if (field->type == FIELD_STRV)
            strv_free(*(char ***)slot);
        else if (field->type == FIELD_JSON)
            json_object_put(*(json_object **)slot);
    }
}
