/* when.h: times as an operator reads and types them, in this host's time zone. */
#pragma once

#include "base/json.h"

TimeText format_local(Usec time);              /* as short as is clear: 03:20, Dec 24 03:20, 2025-12-24 03:20 */
TimeText format_local_full(Usec time);         /* 2026-12-24 03:20:07 CET */
TimeText format_relative(Usec time, Usec now); /* in 5m, 2h ago */

/* A duration before NOW, RFC 3339, a date with or without a time, the last such time of day, today or yesterday. */
int when_parse(const char *text, Usec now, Usec *ret);
