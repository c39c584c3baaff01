/* Times as an operator reads and types them. */
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <time.h>

#include "reapctl/output.h"

static struct tm local_fields(Usec time) {
    time_t seconds = time / SECOND;
    struct tm fields = { 0 };
    tzset();
    localtime_r(&seconds, &fields);
    return fields;
}

TimeText format_local(Usec time) {
    struct tm then = local_fields(time), now = local_fields(clock_wall());
    TimeText result = { "-" };
    if (time != 0 && then.tm_year != now.tm_year)
        (void)strftime(result.text, sizeof result.text, "%Y-%m-%d %H:%M", &then);
    else if (time != 0)
        (void)strftime(result.text, sizeof result.text, then.tm_yday != now.tm_yday ? "%b %d %H:%M" : "%H:%M", &then);
    return result;
}

TimeText format_local_full(Usec time) {
    struct tm fields = local_fields(time);
    TimeText result = { "" };
    (void)strftime(result.text, sizeof result.text, "%Y-%m-%d %H:%M:%S %Z", &fields);
    return result;
}

TimeText format_relative(Usec time) {
    Usec ahead = time - clock_wall();
    TimeText result = { "just now" };
    if (llabs(ahead) >= SECOND)
        (void)snprintf(result.text, sizeof result.text, ahead > 0 ? "in %.30s" : "%.30s ago",
                       format_duration(llabs(ahead)).text);
    return result;
}

const char *format_both(Usec time) {
    return textf("%s (%s)", format_local_full(time).text, format_relative(time).text);
}

static Usec local_time(struct tm fields) {
    fields.tm_isdst = -1;
    return mktime(&fields) * SECOND;
}

/* Nothing, HH:MM or HH:MM:SS. */
static bool parse_time_of_day(const char *text, struct tm *fields) {
    if (*text)
        text = strptime(text, "%H:%M", fields);
    if (text && *text)
        text = strptime(text, ":%S", fields);
    return text && !*text;
}

/* A bare time of day is the last such time, or the next if AHEAD. */
static int parse_local(const char *text, Usec now, bool ahead, Usec *ret) {
    struct tm day = local_fields(now), date = { 0 };
    day.tm_hour = day.tm_min = day.tm_sec = 0;

    const char *rest = strptime(text, "%Y-%m-%d", &date);
    if (rest) {
        /* timegm turns 30 February into a day of March. */
        struct tm normal = date;
        if (timegm(&normal) <= 0 || normal.tm_mday != date.tm_mday ||
            !parse_time_of_day(rest + (*rest == 'T' || *rest == ' '), &date))
            return -EINVAL;
        day = date;
    } else if (isalpha((unsigned char)*text)) {
        CLEANUP_FREE char *word = xstrndup(text, strcspn(text, " "));
        rest = text + strlen(word);
        if (!word_in(word, "yesterday today tomorrow") || !parse_time_of_day(rest + (*rest == ' '), &day))
            return -EINVAL;
        day.tm_mday += streq(word, "tomorrow") - streq(word, "yesterday");
    } else if (!parse_time_of_day(text, &day)) {
        return -EINVAL;
    } else {
        /* The minute that has just begun is today's. */
        day.tm_mday += ahead ? local_time(day) + MINUTE <= now : -(local_time(day) > now);
    }
    *ret = local_time(day);
    return 0;
}

static int parse_time(const char *text, Usec now, bool ahead, Usec *ret) {
    Usec value = 0;
    if (streq(text, "now") || duration_parse(text + (*text == '-' && !ahead), &value, NULL) >= 0)
        value = ahead ? now + value : now - value;
    else if (time_parse(text, &value) < 0 && parse_local(text, now, ahead, &value) < 0)
        return -EINVAL;
    /* 0 would mean that no time was given. */
    *ret = MAX(value, 1);
    return 0;
}

int when_parse(const char *text, Usec now, Usec *ret) {
    return parse_time(text, now, false, ret);
}

int when_parse_ahead(const char *text, Usec now, Usec *ret) {
    return parse_time(text, now, true, ret);
}
