/* yaml_text.h: manifests and kubeconfigs as YAML. */
#pragma once

#include "base/json.h"

char *yaml_text(json_object *object);
