/* yaml.h: YAML, and so JSON too, as json-c values. It is read as kubectl and Helm read it: yes, no, on and off are
 * booleans, << merges, and of a repeated key the last one counts. */
#pragma once

#include "base/json.h"

#define YAML_SIZE_LIMIT ((size_t)8 << 20)
#define YAML_DEPTH_LIMIT 100
#define YAML_VALUE_LIMIT 200000 /* counting each use of an alias in full */

/* Both give an array of the documents that are not empty. An error starts with "NAME:LINE: " and quotes nothing
 * from the text, which may hold secrets. */
int yaml_parse(const char *text, const char *name, json_object **ret, char **error);
int yaml_read(const char *path, json_object **ret, char **error);

/* The line on which a value starts, or 0 if that is not known. */
unsigned yaml_line(json_object *value);
