/* yaml_text.h: manifests and kubeconfigs as YAML. */
#pragma once

#include "base/json.h"

/* OBJECT holds objects, lists, strings and booleans, and its keys need no quotes. */
char *yaml_text(json_object *object);
