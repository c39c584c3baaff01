#include "config/window.h"

#include <time.h>

#include "kube_support.h"

static void a_window_opens_when_the_clock_of_its_zone_says_so(UNUSED void **state) {
    /* 2026-06-01 is a Monday. Berlin's clocks go forward on 29 March at 02:00, and back on 25 October at 03:00. */
    static const struct Opening {
        const char *window, *at, *opens;
    } cases[] = {
        { "Mon..Fri 09:00-17:00 Europe/Berlin", "2026-06-01T06:59:59Z", "2026-06-01T07:00:00Z" },
        { "Mon..Fri 09:00-17:00 Europe/Berlin", "2026-06-01T14:59:59Z", "2026-06-01T14:59:59Z" },
        { "Mon..Fri 09:00-17:00 Europe/Berlin", "2026-06-05T15:00:00Z", "2026-06-08T07:00:00Z" },
        { "Mon..Fri 09:00-17:00 Europe/Berlin", "2026-03-27T16:00:00Z", "2026-03-30T07:00:00Z" },
        { "Mon..Fri 09:00-17:00 Europe/Berlin", "2026-10-23T15:00:00Z", "2026-10-26T08:00:00Z" },
        { "Sun 02:30-04:00 Europe/Berlin", "2026-03-28T12:00:00Z", "2026-03-29T01:00:00Z" },
        { "Sun 02:00-03:00 Europe/Berlin", "2026-03-28T12:00:00Z", "2026-04-05T00:00:00Z" },
        { "Sun 02:10-02:40 Europe/Berlin", "2026-10-25T00:40:00Z", "2026-10-25T01:10:00Z" },
        { "Fri 22:00-06:00 UTC", "2026-06-05T05:00:00Z", "2026-06-05T22:00:00Z" },
        { "Fri 22:00-06:00 UTC", "2026-06-06T05:59:00Z", "2026-06-06T05:59:00Z" },
        { "Fri 22:00-06:00 UTC", "2026-06-06T06:00:00Z", "2026-06-12T22:00:00Z" },
        { "Sat 22:00-06:00 UTC", "2026-06-07T01:00:00Z", "2026-06-07T01:00:00Z" },
        { "Mon 22:00-00:00 UTC", "2026-06-02T00:00:00Z", "2026-06-08T22:00:00Z" },
        { "Mon 22:00-24:00 UTC", "2026-06-01T23:59:59Z", "2026-06-01T23:59:59Z" },
        { "friday-MON UTC", "2026-06-07T23:00:00Z", "2026-06-07T23:00:00Z" },
        { "Sat,Sun UTC", "2026-06-01T00:00:00Z", "2026-06-06T00:00:00Z" },
        { "Mon 9:00-12:00,13:07-17:00 Asia/Kathmandu", "2026-06-01T06:15:00Z", "2026-06-01T07:22:00Z" },
        { "Mon 09:00-10:00 UTC, Tue 09:00-10:00 Asia/Tokyo", "2026-06-01T10:00:00Z", "2026-06-02T00:00:00Z" },
        { "Sat UTC; 03:00-04:00", "2026-06-01T00:00:00Z", "2026-06-01T07:00:00Z" },
    };
    assert_int_equal(setenv("TZ", "America/New_York", 1), 0);
    ARRAY_FOREACH(each, cases, ELEMENTSOF(cases)) {
        Usec at = 0;
        assert_int_equal(time_parse(each->at, &at), 0);
        assert_int_equal(form_windows(each->window, NULL), 0);
        TimeText opens = format_time(windows_next_open(each->window, at));
        if (!streq(opens.text, each->opens))
            fail_msg("%s, from %s, opens at %s", each->window, each->at, opens.text);
        assert_string_equal(tzname[0], "EST");
    }
}

static void what_is_no_window_is_refused(UNUSED void **state) {
    static const char *const cases[] = {
        ";",
        "UTC",
        "Mo..Fr",
        "Mon.. 09:00-10:00",
        "Mon 9-17",
        "Mon 09:00",
        "09:00-25:00",
        "09:00-09:00",
        "09:0-10:00",
        "24:00-01:00",
        "09:00 - 17:00",
        "Mon Frday",
        "Mon Europe/Berln",
        "Mon Europe",
        "Mon ../zoneinfo/UTC",
        "Mon UTC UTC",
        "Mon 09:00-10:00 UTC 11:00-12:00",
    };
    ARRAY_FOREACH(text, cases, ELEMENTSOF(cases))
        if (form_windows(*text, NULL) >= 0)
            fail_msg("%s was accepted", *text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_window_opens_when_the_clock_of_its_zone_says_so),
        cmocka_unit_test(what_is_no_window_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
