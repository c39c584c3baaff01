/* preview.h: prints what live rules would do (see fleet/preview.h). */
#pragma once

#include "base/json.h"

void print_preview(json_object *answer);
