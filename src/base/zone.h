/* zone.h: time zones other than the host's. */
#pragma once

#include <stdbool.h>

#define ZONE_LIMIT 64 /* on the length of a name */

bool zone_exists(const char *name);
/* Between these two, localtime_r goes by that zone. NULL or empty is the host's. */
void zone_enter(const char *name);
void zone_leave(void);
