/* json.h: json-c without its coercions. A getter takes NULL for the object, and gives its fallback for a
 * member that is absent or of another type. */
#pragma once

#include <json.h>

#include "base/clock.h"
#include "base/memory.h"

DEFINE_CLEANUP(json_object *, json_object_put)
#define CLEANUP_JSON CLEANUP(json_object_putp)

#define JSON_DEPTH_LIMIT 256
#define JSON_VALUE_LIMIT 200000 /* json-c needs up to 800 bytes for each */

/* Strict: one whole value and nothing after it. */
int json_parse(const char *text, size_t size, json_object **ret, char **error);
/* The same with any number of values, for what reapd wrote itself. */
int json_parse_own(const char *text, size_t size, json_object **ret, char **error);
const char *json_text(json_object *value); /* one line, lent */
const char *json_styled_text(json_object *value, int style);

json_object *json_get_object(json_object *object, const char *key);
json_object *json_get_array(json_object *object, const char *key);
const char *json_get_string(json_object *object, const char *key);
int64_t json_get_integer(json_object *object, const char *key, int64_t fallback);
bool json_get_bool(json_object *object, const char *key);
Usec json_get_time(json_object *object, const char *key); /* RFC 3339; the fallback is 0 */
Usec json_get_time_or(json_object *object, const char *key, Usec fallback);
const char *json_get_metadata(json_object *object, const char *key); /* a string in a Kubernetes object's metadata */
size_t json_length(json_object *array);                              /* 0 unless it is an array */

#define JSON_FOREACH(item, array)                                                                                      \
    for (size_t index_##item = 0;                                                                                      \
         index_##item < json_length(array) && ((item) = json_object_array_get_idx((array), index_##item), true);       \
         index_##item++)

json_object *json_new_object(void);
json_object *json_new_array(void);
json_object *json_new_string(const char *text); /* repairs bad UTF-8; NULL gives null */
json_object *json_new_strv(char *const *list);

/* json_set and json_append take VALUE over, and return it so that it can be filled. */
json_object *json_set(json_object *object, const char *key, json_object *value);
json_object *json_replace(json_object **slot, json_object *value); /* takes VALUE over, and returns it */
json_object *json_append(json_object *array, json_object *value);
void json_set_string(json_object *object, const char *key, const char *text); /* NULL gives null */
void json_set_integer(json_object *object, const char *key, int64_t value);
void json_set_count(json_object *object, const char *key, int64_t value); /* a negative one gives null */
void json_set_bool(json_object *object, const char *key, bool value);
void json_set_time(json_object *object, const char *key, Usec time); /* RFC 3339; 0 and NEVER give null */
