#include "config/window.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <time.h>

#include "base/text.h"
#include "base/zone.h"

#define EVERY_DAY 0x7fU
#define EXAMPLE "write a window such as Mon..Fri 09:00-17:00 Europe/Berlin"
/* Clocks are put forward and back only on the quarter hour. */
#define QUARTER_HOUR (15 * MINUTE)

typedef struct Window {
    unsigned days;             /* on which it opens; bit 0 is Sunday */
    Usec start, end;           /* on the clock of that day; the end may lie in the next. 0 until they are given */
    char zone[ZONE_LIMIT + 1]; /* empty for the host's */
} Window;

typedef struct Windows {
    Window *items;
    size_t count;
} Windows;

static int parse_day(const char *text, size_t length) {
    static const char *const names[] = { "Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday" };
    for (int day = 0; day < 7; day++)
        if (length >= 3 && strncasecmp(names[day], text, length) == 0)
            return day;
    return -1;
}

/* 0 unless WORD is a day, or a range of days. */
static unsigned parse_days(const char *word) {
    size_t length = strcspn(word, ".-");
    const char *second = word[length] ? word + length + strspn(word + length, ".-") : word;
    int day = parse_day(word, length), last = parse_day(second, strlen(second));
    if (day < 0 || last < 0)
        return 0;
    unsigned days = 1U << last;
    for (; day != last; day = (day + 1) % 7)
        days |= 1U << day;
    return days;
}

/* Returns what follows the time of day, or NULL. */
static const char *parse_clock(const char *text, Usec *ret) {
    struct tm fields = { 0 };
    const char *rest = startswith(text, "24:00");
    *ret = DAY;
    if (rest || !text)
        return rest;
    rest = strptime(text, "%H:%M", &fields);
    *ret = fields.tm_hour * HOUR + fields.tm_min * MINUTE;
    return rest && rest[-3] == ':' ? rest : NULL;
}

static int parse_hours(const char *word, Window *window, char **error) {
    const char *rest = parse_clock(startswith(parse_clock(word, &window->start), "-"), &window->end);
    if (!rest || *rest || window->start == DAY)
        return fail(error, -EINVAL, "\"%s\" is no span of hours; " EXAMPLE, word);
    if (window->start == window->end)
        return fail(error, -EINVAL, "\"%s\" is empty; for whole days, give only the days", word);
    window->end += window->end < window->start ? DAY : 0;
    return 0;
}

/* Adds those of TEXT, which has no semicolon. Several spans of hours share the days before and the zone after them. */
static int parse_group(const char *text, Windows *windows, char **error) {
    CLEANUP_STRV char **words = strv_split(text, " \t,");
    Window *last = NULL;
    size_t first = 0;
    STRV_FOREACH(word, words) {
        unsigned days = parse_days(*word);
        bool hours = isdigit((unsigned char)**word), zone = !days && !hours;
        if ((zone && (!last || strlen(*word) > ZONE_LIMIT)) || (!days && last && *last->zone))
            return fail(error, -EINVAL, "\"%s\" is no day of the week; " EXAMPLE, *word);
        if (zone) {
            for (size_t index = first; index < windows->count; index++)
                (void)snprintf(windows->items[index].zone, ZONE_LIMIT + 1, "%s", *word);
            continue;
        }
        if (!last || last->end || *last->zone) {
            unsigned inherited = !last ? EVERY_DAY : last->days;
            first = days || !last ? windows->count : first;
            last = APPEND(windows->items, windows->count);
            last->days = days ? 0 : inherited;
        }
        last->days |= days;
        if (hours && parse_hours(*word, last, error) < 0)
            return -EINVAL;
    }
    return last ? 0 : fail(error, -EINVAL, EXAMPLE);
}

static int parse_windows(const char *text, Windows *windows, char **error) {
    CLEANUP_STRV char **groups = strv_split(text, ";");
    STRV_FOREACH(group, groups)
        if (parse_group(*group, windows, error) < 0)
            return -EINVAL;
    return groups ? 0 : fail(error, -EINVAL, EXAMPLE);
}

static void windows_done(Windows *windows) {
    free(windows->items);
}

int form_windows(const char *text, char **error) {
    CLEANUP(windows_done) Windows windows = { 0 };
    if (parse_windows(text, &windows, error) < 0)
        return -EINVAL;
    ARRAY_FOREACH(window, windows.items, windows.count)
        if (*window->zone && !zone_exists(window->zone))
            return fail(error, -EINVAL, "\"%s\" is no day, and no time zone of the package tzdata; " EXAMPLE,
                        window->zone);
    return 0;
}

/* In the zone that is in force. A window is open whenever the clock there shows a time within it. */
static Usec next_open(const Window *window, Usec at) {
    Usec end = window->end ? window->end : DAY;
    for (;;) {
        time_t seconds = at / SECOND;
        struct tm local = { 0 };
        localtime_r(&seconds, &local);
        Usec shown = local.tm_hour * HOUR + local.tm_min * MINUTE + local.tm_sec * SECOND + at % SECOND;
        bool today = window->days & (1U << local.tm_wday), yesterday = window->days & (1U << (local.tm_wday + 6) % 7);
        if ((today && shown >= window->start && shown < end) || (yesterday && shown + DAY < end))
            return at;
        at += MIN(QUARTER_HOUR - at % QUARTER_HOUR, shown < window->start ? window->start - shown : DAY);
    }
}

Usec windows_next_open(const char *text, Usec at) {
    CLEANUP(windows_done) Windows windows = { 0 };
    Usec first = NEVER;
    (void)parse_windows(text, &windows, NULL);
    ARRAY_FOREACH(window, windows.items, windows.count) {
        zone_enter(window->zone);
        Usec opens = next_open(window, at);
        first = MIN(first, opens);
        zone_leave();
    }
    return first;
}
