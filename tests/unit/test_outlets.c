/* What becomes of awkward text and large numbers in Slack messages and in metrics. */
#include "report/notice.h"
#include "report/report.h"

#include "store_fixture.h"

#define SLACK_LIMIT 4000

static unsigned pick(unsigned *seed, size_t count) {
    return (unsigned)rand_r(seed) % (unsigned)count;
}

static void set_awkward(char **field, unsigned *seed) {
    static const char *const pieces[] = { "<!channel>", "<",  ">",    "&",        "@here", "https://", ":",  "/", "](",
                                          "`",          "\n", "\xff", "\xc3\xa9", "\x1b",  "%s",       "\"", " ", "x" };
    Buffer text = { 0 };
    for (unsigned left = pick(seed, 8) == 0 ? 700 : 1 + pick(seed, 8); left > 0; left--)
        buffer_add_text(&text, pieces[pick(seed, ELEMENTSOF(pieces))]);
    text_set(field, text.data);
    buffer_done(&text);
}

static json_object *awkward_notice(unsigned *seed) {
    CLEANUP(record_freep) Record *record = web_record(ACTION_SCALE_DOWN + pick(seed, 4), RESULT_DONE + pick(seed, 4));
    CLEANUP_FREE char *zone = NULL;
    record->id = 7;
    record->held = true;
    record->kind = record->action == ACTION_DELETE_NODE ? KIND_NODE : KIND_DEPLOYMENT;
    set_awkward(&record->name, seed);
    set_awkward(&record->message, seed);
    set_awkward(&record->reason, seed);
    set_awkward(&zone, seed);
    json_object *labels = json_set(json_replace(&record->detail.node, json_new_object()), "labels", json_new_object());
    json_set_string(labels, "topology.kubernetes.io/zone", zone);
    return notice_for_record(record);
}

static void assert_harmless(const char *text) {
    static const char *const harmful[] = { "<", "@here", "://", "](", "\x1b" };
    ARRAY_FOREACH(part, harmful, ELEMENTSOF(harmful))
        if (strstr(text, *part))
            fail_msg("\"%s\" is in: %s", *part, text);
    for (const char *at = text; (at = strchr(at, '&')); at++)
        assert_true(startswith(at, "&amp;") || startswith(at, "&lt;") || startswith(at, "&gt;"));

    CLEANUP_FREE char *repaired = text_utf8(text, strlen(text), SIZE_MAX);
    assert_string_equal(repaired, text);
    assert_true(strlen(text) < SLACK_LIMIT);
}

static void test_any_notices_make_harmless_messages_that_fit(UNUSED void **unused) {
    for (unsigned round = 0; round < 60; round++) {
        unsigned seed = round;
        CLEANUP_JSON json_object *notices = json_new_array();
        for (unsigned left = 1 + pick(&seed, round % 2 ? 60 : 4); left > 0; left--)
            json_append(notices, awkward_notice(&seed));

        for (size_t used = 0; json_length(notices) > 0; json_object_array_del_idx(notices, 0, used)) {
            CLEANUP_FREE char *text = slack_text(notices, &used);
            assert_in_range(used, 1, json_length(notices));
            assert_harmless(text);
        }
    }
}

static void test_a_message_that_is_cut_keeps_its_undo(UNUSED void **unused) {
    CLEANUP(record_freep) Record *record = web_record(ACTION_SCALE_DOWN, RESULT_DONE);
    record->id = 41;
    record->held = true;
    text_setf(&record->message, "%05000d", 0);
    CLEANUP_JSON json_object *notices = json_new_array();
    json_append(notices, notice_for_record(record));

    size_t used = 0;
    CLEANUP_FREE char *text = slack_text(notices, &used);
    assert_true(endswith(text, "0…\n> To undo it: reapctl restore 41"));
}

static void test_a_label_cannot_leave_its_quotes(UNUSED void **unused) {
    CLEANUP(metrics_freep) Metrics *metrics = metrics_new();
    metrics_add(metrics, METRIC_PODS_DELETED, LABELS("prod", "a\"} 1\nevil{x=\"\\"), 2);
    CLEANUP_FREE char *text = metrics_text(metrics);
    assert_contains(text, "_total{cluster=\"prod\",namespace=\"a\\\"} 1\\\\nevil{x=\\\"\\\\\"} 2\n");
}

static void test_namespaces_that_come_and_go_cannot_grow_the_metrics_for_ever(UNUSED void **unused) {
    CLEANUP(metrics_freep) Metrics *metrics = metrics_new();
    for (int number = 0; number < 5100; number++) {
        CLEANUP_FREE char *namespace = xasprintf("ci-%d", number);
        metrics_add(metrics, METRIC_PODS_DELETED, LABELS("prod", namespace), 1);
    }
    metrics_add(metrics, METRIC_PODS_DELETED, LABELS("prod", "ci-0"), 1);

    CLEANUP_FREE char *text = metrics_text(metrics);
    assert_contains(text, "namespace=\"_other\"} 100\n");
    assert_contains(text, "namespace=\"ci-0\"} 2\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_any_notices_make_harmless_messages_that_fit),
        cmocka_unit_test(test_a_message_that_is_cut_keeps_its_undo),
        cmocka_unit_test(test_a_label_cannot_leave_its_quotes),
        cmocka_unit_test(test_namespaces_that_come_and_go_cannot_grow_the_metrics_for_ever),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
