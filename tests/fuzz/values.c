/* Single values: what is printed must read back as the same. */
#include "fuzz.h"

bool fuzz_selector(const char *input, UNUSED size_t size) {
    static const char *const label_sets[] = { NULL, "a\0x\0", "a\0\0b\0y\0", "rack\0007\0tier\0web\0" };
    CLEANUP(selector_freep) Selector *selector = NULL, *again = NULL;
    CLEANUP_FREE char *error = NULL;

    if (selector_parse(input, &selector, &error) < 0) {
        REQUIRE(!isempty(error));
        return false;
    }
    REQUIRE(selector_parse(selector_text(selector), &again, NULL) == 0);
    ARRAY_FOREACH(labels, label_sets, ELEMENTSOF(label_sets))
        REQUIRE(selector_matches(selector, *labels) == selector_matches(again, *labels));
    return true;
}

/* Or a point in time. */
bool fuzz_duration(const char *input, UNUSED size_t size) {
    Usec value = 0, again = 0;

    if (time_parse(input, &value) == 0) {
        bool printable = value > 0 && value < (Usec)UINT32_MAX * SECOND;
        REQUIRE(!printable || (time_parse(format_micro_time(value).text, &again) == 0 && again == value));
        return true;
    }
    if (duration_parse(input, &value, NULL) < 0)
        return false;
    REQUIRE(value >= 0 && duration_parse(format_duration(value).text, &again, NULL) == 0);
    REQUIRE(again <= value && (value < MSEC || again >= value / 2));
    return true;
}
