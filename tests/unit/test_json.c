#include "base/json.h"

#include "kube_support.h"

static int parse(const char *text, json_object **ret) {
    return json_parse(text, strlen(text), ret, NULL);
}

static void text_in_any_script_is_read_as_it_was_written(UNUSED void **state) {
    static const char *const cases[] = {
        "\"Zürich\"",
        "{\"größe\":\"東京 7, 大阪\",\"é\":[1,\"😀\",2.5]}",
        "[\"é\\\"é\\\\é\\né\"]",
        "[\"7é 8\",\"\x7f\"]",
    };
    ARRAY_FOREACH(text, cases, ELEMENTSOF(cases)) {
        CLEANUP_JSON json_object *value = NULL;
        assert_int_equal(parse(*text, &value), 0);
        assert_string_equal(json_text(value), *text);
    }

    CLEANUP_JSON json_object *mixed = NULL;
    assert_int_equal(parse("\"é\\u00e9é\\ud83d\\ude00é\"", &mixed), 0);
    assert_string_equal(json_object_get_string(mixed), "ééé😀é");
}

static void what_is_not_json_is_refused_beside_such_text_too(UNUSED void **state) {
    static const char *const cases[] = {
        "é", "[é]", "[1é]", "1é", "trueé", "{}é", "\"é", "\"\\é\"", "[\"é\",]", "[\"é\"/* why */]", "[\"é\",'a']",
    };
    ARRAY_FOREACH(text, cases, ELEMENTSOF(cases)) {
        CLEANUP_JSON json_object *value = NULL;
        if (parse(*text, &value) >= 0)
            fail_msg("%s was accepted", *text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_in_any_script_is_read_as_it_was_written),
        cmocka_unit_test(what_is_not_json_is_refused_beside_such_text_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
