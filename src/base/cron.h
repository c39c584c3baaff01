/* cron.h: a schedule as a CronJob spells it. */
#pragma once

#include <stdbool.h>

#include "base/clock.h"

typedef struct Cron {
    uint64_t minutes, hours, days, months, weekdays;
    bool either_day; /* the day of the month and of the week are both given, so one of them is enough */
} Cron;

/* Five fields, or a word such as @daily. */
bool cron_parse(const char *text, Cron *ret);
/* The first scheduled minute after AFTER, or NEVER. It is read in ZONE, or without one at OFFSET from UTC. */
Usec cron_next(const Cron *cron, const char *zone, Usec offset, Usec after);
