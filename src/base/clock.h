/* clock.h: times and durations, in microseconds. A time of 0 is unknown. */
#pragma once

#include <stdint.h>

typedef int64_t Usec;

#define MSEC ((Usec)1000)
#define SECOND (1000 * MSEC)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define NEVER INT64_MAX

Usec clock_wall(void);
Usec clock_boot(void);         /* CLOCK_BOOTTIME: steady, and counts suspend */
Usec usec_add(Usec a, Usec b); /* stops at NEVER */

/* Go's syntax, plus "w", "d" and "min". Not negative. Only 0 may lack a unit. */
int duration_parse(const char *text, Usec *ret, char **error);
int time_parse(const char *rfc3339, Usec *ret);

/* Formatted by value, so that format_duration(x).text can be an argument. */
typedef struct TimeText {
    char text[40];
} TimeText;

TimeText format_duration(Usec duration); /* for people, rounded down to two units: 500ms, 61s, 2m5s, 42m, 1h30m, 3d */
TimeText format_time(Usec time);         /* RFC 3339, UTC, whole seconds */
TimeText format_micro_time(Usec time);   /* the same with six fraction digits */
