#include <fcntl.h>

#include "base/file.h"
#include "report/events.h"
#include "report/journal.h"

#include "store_fixture.h"

static Record *scale_down(Result result) {
    Record *record = web_record(ACTION_SCALE_DOWN, result);
    record->id = 41;
    record->previous_replicas = 3;
    record->held = result == RESULT_DONE;
    return record;
}

static Record *node_record(ActionType action, Result result) {
    Record *record = web_record(action, result);
    record->kind = KIND_NODE;
    text_set(&record->namespace, NULL);
    text_set(&record->name, "metal-7");
    text_set(&record->message, "unreachable for 20m");
    return record;
}

/* Takes the record over. */
static void assert_sentence(Record *record, const char *expected) {
    CLEANUP_FREE char *sentence = record_sentence(record);
    record_free(record);
    assert_string_equal(sentence, expected);
}

static void test_a_sentence_says_what_why_and_what_next(UNUSED void **unused) {
    assert_sentence(scale_down(RESULT_DONE), "prod: scaled Deployment shop/web from 3 replicas to 0: 3 of 3 pods in "
                                             "CrashLoopBackOff. To restore it: reapctl restore 41");
    assert_sentence(scale_down(RESULT_DRY_RUN),
                    "prod: would scale Deployment shop/web from 3 replicas to 0 (dry run): 3 of 3 pods in "
                    "CrashLoopBackOff");

    Record *record = node_record(ACTION_DELETE_NODE, RESULT_WITHHELD);
    record->guard = GUARD_LOCAL_VOLUMES;
    text_set(&record->detail.finding, record->message);
    text_set(&record->message, "holds the local volume pv-db-2.");
    assert_sentence(record, "prod: not deleting node metal-7 (guard local-volumes): holds the local volume pv-db-2. "
                            "Why it was due: unreachable for 20m");

    record = web_record(ACTION_CHANGED, RESULT_DONE);
    text_set(&record->message, "web:1 is now web:2");
    record->detail.hold = 41;
    assert_sentence(record,
                    "prod: Deployment shop/web has changed: web:1 is now web:2. To restore it: reapctl restore 41");

    record = record_new(ACTION_PAUSE, RESULT_DONE);
    text_set(&record->actor, "root");
    assert_sentence(record, "paused actions on all clusters, at root's request. To resume: reapctl resume");
}

static void test_the_undo_command_is_one_that_would_work(UNUSED void **unused) {
    CLEANUP(record_freep) Record *record = scale_down(RESULT_DONE);
    record->id = 0;
    CLEANUP_FREE char *unsaved = record_undo_command(record);
    assert_string_equal(unsaved, "reapctl restore deploy/web -n shop --cluster prod");
    record->held = false;
    assert_null(record_undo_command(record));
    CLEANUP_FREE char *object = record_object(record);
    assert_string_equal(object, "shop/deploy/web");
}

static void test_every_action_and_result_reads_differently(UNUSED void **unused) {
    CLEANUP_STRV char **seen = NULL;
    for (ActionType action = ACTION_NONE + 1; action < ACTION_COUNT; action++)
        for (Result result = RESULT_DONE; result < (action_does(action, OBSERVES) ? RESULT_DRY_RUN : RESULT_COUNT);
             result++) {
            CLEANUP(record_freep) Record *record = web_record(action, result);
            CLEANUP_FREE char *sentence = record_sentence(record);
            assert_null(strstr(sentence, "(null)"));
            assert_false(startswith(sentence, "prod: Deployment shop/web:"));
            assert_false(strv_contains(seen, sentence));
            strv_add(&seen, sentence);
        }
}

static void assert_explained(const char *catalog, JournalEvent event, char ***seen) {
    assert_non_null(event.message_id);
    assert_false(strv_contains(*seen, event.message_id));
    strv_add(seen, event.message_id);
    CLEANUP_FREE char *entry = xasprintf("\n-- %s\nSubject: ", event.message_id);
    if (!strstr(catalog, entry))
        fail_msg("systemd/reapd.catalog does not explain %s (%s)", event.name, event.message_id);
}

static void test_the_catalog_explains_every_message_id_and_no_other(UNUSED void **unused) {
    CLEANUP_FREE char *path = xasprintf("%s/../../systemd/reapd.catalog", or_else(getenv("TEST_DATA"), "tests/data"));
    CLEANUP_FREE char *catalog = NULL;
    assert_int_equal(file_read_text(path, 100000, &catalog, NULL), 0);

    CLEANUP_STRV char **seen = NULL;
    for (ActionType action = ACTION_NONE + 1; action < ACTION_COUNT; action++)
        assert_explained(catalog, journal_event_of_record(action, RESULT_DONE), &seen);
    for (Result result = RESULT_DONE + 1; result < RESULT_COUNT; result++)
        assert_explained(catalog, journal_event_of_record(ACTION_FENCE, result), &seen);
    for (Alert alert = 0; alert < ALERT_COUNT; alert++)
        assert_explained(catalog, journal_event_of_alert(alert), &seen);

    size_t entries = 0;
    for (const char *at = catalog; (at = strstr(at, "\n-- ")); at++)
        entries++;
    assert_int_equal(entries, strv_length(seen));
}

static void test_a_report_is_saved_and_logged_with_its_fields(UNUSED void **unused) {
    int saved_stderr = dup(STDERR_FILENO);
    CLEANUP_CLOSE int log = open(in_state("log"), O_WRONLY | O_CREAT, 0600);
    assert_int_equal(dup2(log, STDERR_FILENO), STDERR_FILENO);
    log_setup(LOG_INFO, LOG_FORMAT_JSON);
    for (int quiet = 0; quiet <= 1; quiet++) {
        Reporter *reporter = reporter_new(store, quiet);
        Record *record = web_record(ACTION_SCALE_DOWN, RESULT_WITHHELD);
        record->guard = GUARD_CRITICAL;
        report(reporter, record, NULL, NULL);
        reporter_free(reporter);
    }
    dup2(saved_stderr, STDERR_FILENO);
    close(saved_stderr);
    assert_ids((RecordFilter){ 0 }, "2 1");

    CLEANUP_FREE char *text = NULL;
    CLEANUP_JSON json_object *entry = NULL;
    assert_int_equal(file_read_text(in_state("log"), 10000, &text, NULL), 0);
    assert_int_equal(json_parse(text, strlen(text), &entry, NULL), 0);
    static const LogField fields[] = {
        { "REAPD_RECORD", "1" },        { "REAPD_CLUSTER", "prod" },   { "REAPD_KIND", "Deployment" },
        { "REAPD_NAMESPACE", "shop" },  { "REAPD_NAME", "web" },       { "REAPD_ACTION", "scale-down" },
        { "REAPD_RESULT", "withheld" }, { "REAPD_POLICY", "default" }, { "REAPD_REASON", "CrashLoopBackOff" },
        { "REAPD_GUARD", "critical" },  { "REAPD_ACTOR", "reapd" },    { "level", "warning" },
    };
    ARRAY_FOREACH(field, fields, ELEMENTSOF(fields))
        assert_string_equal(or_else(json_get_string(entry, field->name), field->name), field->value);
    assert_string_equal(json_get_string(entry, "MESSAGE_ID"),
                        journal_event_of_record(ACTION_SCALE_DOWN, RESULT_WITHHELD).message_id);
}

/* Takes the record over. EXPECTED is "NAMESPACE KIND/NAME REASON: MESSAGE", or "" for no Event. */
static void assert_event(Record *record, const char *expected) {
    CLEANUP_JSON json_object *event = event_for_record(record);
    record_free(record);
    json_object *object = json_get_object(event, "involvedObject");
    CLEANUP_FREE char *summary =
        event ? xasprintf("%s %s/%s %s: %s", json_get_string(json_get_object(event, "metadata"), "namespace"),
                          json_get_string(object, "kind"), json_get_string(object, "name"),
                          json_get_string(event, "reason"), json_get_string(event, "message"))
              : xstrdup("");
    assert_string_equal(summary, expected);
}

static void test_events_go_on_the_object_or_its_policy(UNUSED void **unused) {
    assert_event(scale_down(RESULT_DONE), "shop Deployment/web WorkloadScaledDown: Scaled down Deployment shop/web: "
                                          "pods failing with CrashLoopBackOff (policy: default)");
    Record *record = web_record(ACTION_SUSPEND, RESULT_DRY_RUN);
    record->kind = KIND_CRON_JOB;
    text_set(&record->detail.policy_uid, "uid-policy");
    assert_event(record, "default CrashLoopPolicy/default WorkloadScaleDownDryRun: [DRY RUN] Suspended CronJob "
                         "shop/web: pods failing with CrashLoopBackOff (policy: default)");
    assert_event(node_record(ACTION_DELETE_NODE, RESULT_DRY_RUN),
                 "default Node/metal-7 NodeDeleteDryRun: would delete node metal-7 (dry run): unreachable for 20m");

    assert_event(scale_down(RESULT_WITHHELD), "");
    assert_event(scale_down(RESULT_FAILED), "");
    assert_event(web_record(ACTION_FAILING, RESULT_DONE), "");
    assert_event(node_record(ACTION_RESTORE, RESULT_DONE), "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_sentence_says_what_why_and_what_next),
        cmocka_unit_test(test_the_undo_command_is_one_that_would_work),
        cmocka_unit_test(test_every_action_and_result_reads_differently),
        cmocka_unit_test(test_the_catalog_explains_every_message_id_and_no_other),
        STORE_TEST(test_a_report_is_saved_and_logged_with_its_fields),
        cmocka_unit_test(test_events_go_on_the_object_or_its_policy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
