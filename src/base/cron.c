#include "base/cron.h"

#include <strings.h>
#include <time.h>

#include "base/text.h"
#include "base/zone.h"

/* Kubernetes looks no further. */
#define HORIZON (5 * (366 * DAY))

typedef struct Range {
    int64_t min, max;
    const char *names; /* of three letters each, from min */
} Range;

static bool parse_value(const char *text, const Range *range, int64_t *ret) {
    for (int64_t index = 0; range->names && index * 3 < (int64_t)strlen(range->names); index++)
        if (strlen(text) == 3 && strncasecmp(text, range->names + index * 3, 3) == 0) {
            *ret = range->min + index;
            return true;
        }
    return parse_integer(text, ret) >= 0 && *ret >= range->min && *ret <= range->max;
}

/* "*", "3" or "1-5", each with or without "/2". Cuts TEXT up. */
static bool parse_item(char *text, const Range *range, uint64_t *bits, bool *any) {
    char *step_text = text;
    char *last_text = strsep(&step_text, "/");
    const char *first_text = strsep(&last_text, "-");
    int64_t first = range->min, last = range->max, step = 1;
    bool star = word_in(first_text, "* ?");

    if (step_text && (parse_integer(step_text, &step) < 0 || step < 1))
        return false;
    if (!star && (!parse_value(first_text, range, &first) || (last_text && !parse_value(last_text, range, &last))))
        return false;
    if (!star && !last_text && !step_text)
        last = first;
    for (int64_t value = first; value <= last; value += MIN(step, 64))
        *bits |= (uint64_t)1 << value;
    *any |= star && step == 1;
    return first <= last;
}

bool cron_parse(const char *text, Cron *ret) {
    static const char *const words[][2] = {
        { "@yearly @annually", "0 0 1 1 *" }, { "@monthly", "0 0 1 * *" }, { "@weekly", "0 0 * * 0" },
        { "@daily @midnight", "0 0 * * *" },  { "@hourly", "0 * * * *" },
    };
    static const Range ranges[] = {
        { 0, 59 },
        { 0, 23 },
        { 1, 31 },
        { 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec" },
        { 0, 6, "sunmontuewedthufrisat" },
    };
    for (size_t i = 0; i < ELEMENTSOF(words); i++)
        text = word_in(text, words[i][0]) ? words[i][1] : text;

    CLEANUP_STRV char **fields = strv_split(text, WHITESPACE);
    uint64_t bits[ELEMENTSOF(ranges)] = { 0 };
    bool any[ELEMENTSOF(ranges)] = { 0 };
    if (strv_length(fields) != ELEMENTSOF(ranges))
        return false;
    for (size_t i = 0; i < ELEMENTSOF(ranges); i++) {
        CLEANUP_STRV char **items = strv_split(fields[i], ",");
        STRV_FOREACH(item, items)
            if (!parse_item(*item, &ranges[i], &bits[i], &any[i]))
                return false;
    }
    *ret = (Cron){ bits[0], bits[1], bits[2], bits[3], bits[4], !any[2] && !any[4] };
    return true;
}

static bool has(uint64_t bits, int value) {
    return (bits >> value) & 1;
}

static Usec search(const Cron *cron, bool zoned, Usec offset, Usec after) {
    for (Usec time = (after / MINUTE + 1) * MINUTE; time < after + HORIZON;) {
        time_t seconds = (time + offset) / SECOND;
        struct tm local = { 0 };
        (zoned ? localtime_r : gmtime_r)(&seconds, &local);
        bool day = has(cron->days, local.tm_mday), weekday = has(cron->weekdays, local.tm_wday);
        bool today = has(cron->months, local.tm_mon + 1) && (cron->either_day ? day || weekday : day && weekday);

        if (today && has(cron->hours, local.tm_hour) && has(cron->minutes, local.tm_min))
            return time;
        /* A day can be an hour short, so its last hour is a step of its own. */
        Usec hours = today ? 1 : MAX(23 - local.tm_hour, 1);
        time += today && has(cron->hours, local.tm_hour) ? MINUTE : hours * HOUR - local.tm_min * MINUTE;
    }
    return NEVER;
}

Usec cron_next(const Cron *cron, const char *zone, Usec offset, Usec after) {
    if (!zone)
        return search(cron, false, offset, after);
    zone_enter(zone);
    Usec next = search(cron, true, 0, after);
    zone_leave();
    return next;
}
