/* fields.h: a struct's members as a table, by which it is stored as JSON, read back and freed. */
#pragma once

#include "base/atom.h"
#include "base/json.h"
#include "base/uid.h"

typedef enum FieldType {
    FIELD_TEXT,
    FIELD_ATOM,
    FIELD_STRV,
    FIELD_JSON,
    FIELD_BOOL,
    FIELD_INT32,
    FIELD_UINT32,
    FIELD_INT64,
    FIELD_UID,
    FIELD_KIND, /* never chosen by FIELD, since an enum is an integer to the compiler */
} FieldType;

/* A table ends with a row of zeros. A member that is zero is not stored. */
typedef struct Field {
    const char *key;
    size_t offset;
    FieldType type;
} Field;

/* clang-format off */
#define FIELD_AS(key, Struct, member) { key, offsetof(Struct, member), _Generic(((Struct *)NULL)->member,              \
    char *: FIELD_TEXT, Atom: FIELD_ATOM, char **: FIELD_STRV, json_object *: FIELD_JSON, bool: FIELD_BOOL,            \
    int32_t: FIELD_INT32, uint32_t: FIELD_UINT32, int64_t: FIELD_INT64, uint64_t: FIELD_INT64, Uid: FIELD_UID) }
/* clang-format on */
#define FIELD(Struct, member) FIELD_AS(#member, Struct, member)
#define FIELDS(...) ((const Field[]){ __VA_ARGS__, { 0 } })

json_object *fields_to_json(const Field *fields, const void *item);
void fields_from_json(const Field *fields, json_object *json, void *item); /* JSON may be NULL; ITEM owns nothing yet */
void fields_free(const Field *fields, void *item);                         /* FIELDS may be NULL */
