#include "base/clock.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "base/text.h"

#define NSEC_PER_USEC 1000

static Usec read_clock(clockid_t clock) {
    struct timespec now = { 0 };
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec / NSEC_PER_USEC;
}

Usec clock_wall(void) {
    return read_clock(CLOCK_REALTIME);
}

Usec clock_boot(void) {
    return read_clock(CLOCK_BOOTTIME);
}

Usec usec_add(Usec a, Usec b) {
    Usec sum;
    if (a == NEVER || b == NEVER)
        return NEVER;
    if (__builtin_add_overflow(a, b, &sum))
        return b > 0 ? NEVER : INT64_MIN;
    return sum;
}

/* In nanoseconds, or 0 if there is no such unit. */
static int64_t unit_size(const char *name, size_t length) {
    static const struct {
        const char *name;
        Usec size;
    } units[] = {
        { "us", 1 },     { "\xc2\xb5s", 1 }, { "\xce\xbcs", 1 }, { "ms", MSEC }, { "s", SECOND },
        { "m", MINUTE }, { "min", MINUTE },  { "h", HOUR },      { "d", DAY },   { "w", 7 * DAY },
    };

    if (length == 2 && startswith(name, "ns"))
        return 1;
    ARRAY_FOREACH(unit, units, ELEMENTSOF(units))
        if (strlen(unit->name) == length && startswith(name, unit->name))
            return unit->size * NSEC_PER_USEC;
    return 0;
}

/* Adds one number and its unit to *total, in nanoseconds. */
static int add_term(const char **cursor, int64_t *total) {
    const char *whole = *cursor;
    size_t n_whole = strspn(whole, DIGITS);
    const char *fraction = whole + n_whole + (whole[n_whole] == '.');
    size_t n_fraction = strspn(fraction, DIGITS);
    const char *name = fraction + n_fraction;
    size_t name_length = strcspn(name, DIGITS ".");
    int64_t unit = unit_size(name, name_length);
    if (n_whole + n_fraction == 0 || unit == 0)
        return -EINVAL;

    int64_t value = 0, part = 0;
    for (size_t i = 0; i < n_whole; i++)
        if (__builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, (whole[i] - '0') * unit, &value))
            return -ERANGE;
    for (size_t i = n_fraction; i > 0; i--)
        part = (part + (fraction[i - 1] - '0') * unit) / 10;
    if (__builtin_add_overflow(*total, value, total) || __builtin_add_overflow(*total, part, total))
        return -ERANGE;

    *cursor = name + name_length;
    return 0;
}

int duration_parse(const char *text, Usec *ret, char **error) {
    if (isempty(text))
        return fail(error, -EINVAL, "\"\" is not a duration; write one such as 90s, 10m or 1h30m");

    const char *cursor = text + (*text == '+' || *text == '-');
    int64_t total = 0;
    if (streq(cursor, "0")) {
        *ret = 0;
        return 0;
    }
    if (*cursor && consists_of(cursor, DIGITS))
        return fail(error, -EINVAL, "\"%s\" has no unit; write %ss, %sm or %sh", text, cursor, cursor, cursor);

    do {
        int r = add_term(&cursor, &total);
        if (r == -ERANGE)
            return fail(error, r, "\"%s\" is longer than 292 years", text);
        if (r < 0)
            return fail(error, r, "\"%s\" is not a duration; write one such as 90s, 10m, 1h30m or 2d", text);
    } while (*cursor);
    if (*text == '-' && total > 0)
        return fail(error, -ERANGE, "\"%s\" is negative", text);

    /* Rounded up, since 0 often means "off". */
    *ret = total / NSEC_PER_USEC + (total % NSEC_PER_USEC > 0);
    return 0;
}

int time_parse(const char *rfc3339, Usec *ret) {
    struct tm fields = { 0 }, zone = { 0 };
    const char *rest = rfc3339 && strspn(rfc3339, DIGITS) == 4 ? strptime(rfc3339, "%FT%T", &fields) : NULL;
    if (!rest)
        return -EINVAL;

    int day = fields.tm_mday;
    Usec time = timegm(&fields) * SECOND;
    if (*rest == '.')
        for (Usec place = SECOND / 10; isdigit((unsigned char)*++rest); place /= 10)
            time += (*rest - '0') * place;
    rest = strptime(rest, "%z", &zone);
    /* timegm moves a day that the month lacks into the next month. */
    if (!rest || *rest || fields.tm_mday != day)
        return -EINVAL;
    *ret = time - zone.tm_gmtoff * SECOND;
    return 0;
}

static TimeText two_units(Usec duration, Usec large, const char *large_name, Usec small, const char *small_name) {
    TimeText result;
    int length = snprintf(result.text, sizeof result.text, "%" PRId64 "%s", duration / large, large_name);
    if (duration % large >= small)
        (void)snprintf(result.text + length, sizeof result.text - (size_t)length, "%" PRId64 "%s",
                       duration % large / small, small_name);
    return result;
}

TimeText format_duration(Usec duration) {
    if (duration == NEVER)
        return (TimeText){ "never" };
    if (duration >= DAY)
        return two_units(duration, DAY, "d", HOUR, "h");
    if (duration >= HOUR)
        return two_units(duration, HOUR, "h", MINUTE, "m");
    if (duration >= 2 * MINUTE)
        return two_units(duration, MINUTE, "m", SECOND, "s");
    if (duration >= SECOND)
        return two_units(duration, SECOND, "s", SECOND, "");
    if (duration >= MSEC)
        return two_units(duration, MSEC, "ms", MSEC, "");
    return (TimeText){ "0s" };
}

static TimeText format_utc(Usec time, bool with_fraction) {
    Usec fraction = (time % SECOND + SECOND) % SECOND;
    time_t seconds = time / SECOND - (time % SECOND < 0);
    struct tm fields = { 0 };
    gmtime_r(&seconds, &fields);

    TimeText result;
    size_t length = strftime(result.text, sizeof result.text, "%Y-%m-%dT%H:%M:%SZ", &fields);
    if (with_fraction)
        (void)snprintf(result.text + length - 1, sizeof result.text - length, ".%06dZ", (int)fraction);
    return result;
}

TimeText format_time(Usec time) {
    return format_utc(time, false);
}

TimeText format_micro_time(Usec time) {
    return format_utc(time, true);
}
