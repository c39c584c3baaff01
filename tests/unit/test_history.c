#include "store_fixture.h"

static void test_a_record_comes_back_whole(UNUSED void **unused) {
    CLEANUP(record_freep) Record *record = web_record(ACTION_SCALE_DOWN, RESULT_UNKNOWN);
    text_set(&record->message, "'); DROP TABLE records; -- \"ü\"\n");
    record->previous_replicas = 3;
    text_set(&record->detail.advice, "fix it");
    record->logs = json_new_array();
    json_append(record->logs, json_new_string("panic"));
    record->id = save(record);

    record->result = RESULT_WITHHELD;
    record->guard = GUARD_CONTESTED;
    record->held = true;
    json_object_put(MOVE(record->logs));
    assert_int_equal(save(record), record->id);
    reopen(STORE_READ);

    CLEANUP(record_freep) Record *found = NULL;
    assert_int_equal(store_find_record(store, &(RecordFilter){ .id = 2 }, &found), -ENOENT);
    assert_int_equal(store_find_record(store, &(RecordFilter){ .id = 1 }, &found), 0);
    CLEANUP_JSON json_object *expected = record_to_json(record);
    CLEANUP_JSON json_object *actual = record_to_json(found);
    assert_string_equal(json_text(actual), json_text(expected));
    assert_int_equal(json_object_object_length(actual), 16);
    assert_string_equal(found->detail.advice, "fix it");
    assert_string_equal(json_text(found->logs), "[\"panic\"]");
    assert_ids((RecordFilter){ .results = BIT(RESULT_UNKNOWN) }, "");
}

static void test_a_release_ends_earlier_holds_on_that_object_only(UNUSED void **unused) {
    CLEANUP(record_freep) Record *hold = web_record(ACTION_SCALE_DOWN, RESULT_DONE);
    CLEANUP(record_freep) Record *restore = web_record(ACTION_RESTORE, RESULT_UNKNOWN);
    hold->held = true;
    save(hold);
    restore->id = save(restore);
    save(hold);
    text_set(&hold->cluster, "test");
    save(hold);
    text_set(&hold->cluster, "prod");
    text_set(&hold->uid, "another");
    save(hold);

    restore->releases = true;
    save(restore);
    assert_ids((RecordFilter){ .held = true }, "5 4 3");
    restore->id = 0;
    save(restore);
    assert_ids((RecordFilter){ .held = true }, "5 4");
}

static int delete_first(Store *from, UNUSED StoreJob *job) {
    return store_delete_record(from, 1);
}

static void test_an_id_is_never_reused(UNUSED void **unused) {
    CLEANUP(record_freep) Record *record = web_record(ACTION_SCALE_DOWN, RESULT_UNKNOWN);
    save(record);
    StoreJob job = { .write = delete_first };
    store_queue(store, &job);
    reopen(STORE_WRITE);
    save(record);
    assert_ids((RecordFilter){ 0 }, "2");
}

static unsigned pick(unsigned count) {
    static uint64_t seed = 1;
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(seed >> 33) % count;
}

static const char *pick_word(void) {
    static const char *const words[] = { "a", "ab", "%" };
    return words[pick(ELEMENTSOF(words))];
}

static const char *pick_word_or_not(void) {
    return pick(4) ? NULL : pick_word();
}

static Usec pick_time(void) {
    return DAY + (Usec)pick(40) * 20 * MINUTE;
}

static bool word_matches(const char *wanted, const char *word) {
    return !wanted || streq(wanted, word);
}

static bool matches(const RecordFilter *filter, const Record *record) {
    return word_matches(filter->cluster, record->cluster) && word_matches(filter->namespace, record->namespace) &&
           word_matches(filter->name, record->name) && word_matches(filter->uid, record->uid) &&
           word_matches(filter->policy, record->policy) && (!filter->kind || filter->kind == record->kind) &&
           (!filter->actions || filter->actions & BIT(record->action)) &&
           (!filter->results || filter->results & BIT(record->result)) && record->time >= filter->since &&
           (!filter->until || record->time <= filter->until) && (!filter->held || record->held);
}

/* The times are in no order, as if the clock kept stepping. */
static void test_any_filter_agrees_with_a_plain_search(UNUSED void **unused) {
    static Record *records[500];
    static Saving savings[ELEMENTSOF(records)];
    for (size_t i = 0; i < ELEMENTSOF(records); i++) {
        Record *record = records[i] = record_new(1 + pick(ACTION_COUNT - 1), 1 + pick(RESULT_COUNT - 1));
        char **words[] = { &record->cluster, &record->namespace, &record->name, &record->uid, &record->policy };
        for (size_t w = 0; w < ELEMENTSOF(words); w++)
            *words[w] = xstrdup(pick(8) ? pick_word() : NULL);
        record->kind = pick(4);
        record->time = pick_time();
        record->held = pick(3) == 0;
        start_saving(&savings[i], record, false);
    }
    assert_int_equal(store_flush(store), 0);

    int with_matches = 0;
    for (int round = 0; round < 1000; round++) {
        RecordFilter filter = { 0 };
        const char **words[] = { &filter.cluster, &filter.namespace, &filter.name, &filter.uid, &filter.policy };
        for (size_t w = 0; w < ELEMENTSOF(words); w++)
            *words[w] = pick_word_or_not();
        filter.kind = pick(3) ? KIND_NONE : pick(4);
        filter.actions = pick(3) ? 0 : ((Mask)pick(BIT(ACTION_COUNT - 16)) << 16) | pick(BIT(16));
        filter.results = pick(3) ? 0 : pick(BIT(RESULT_COUNT));
        filter.since = pick(3) ? 0 : pick_time();
        filter.until = pick(3) ? 0 : pick_time();
        filter.held = pick(5) == 0;
        filter.limit = pick(6);

        CLEANUP_BUFFER Buffer expected = { 0 };
        int64_t found = 0;
        for (size_t id = ELEMENTSOF(records); id > 0 && (!filter.limit || found < filter.limit); id--)
            if (matches(&filter, records[id - 1]))
                buffer_printf(&expected, "%s%zu", found++ ? " " : "", id);
        assert_ids(filter, or_else(expected.data, ""));
        with_matches += found > 0;
    }
    assert_in_range(with_matches, 500, 999);
    for (size_t i = 0; i < ELEMENTSOF(records); i++)
        record_free(records[i]);
}

static bool old_logs_are_gone(UNUSED void *userdata) {
    return access(in_state("logs/120.json"), F_OK) < 0;
}

static void test_old_records_and_their_logs_are_pruned_in_steps(UNUSED void **unused) {
    CLEANUP(record_freep) Record *record = web_record(ACTION_SCALE_DOWN, RESULT_DONE);
    record->logs = json_new_array();
    for (int id = 1; id <= 120; id++) {
        record->time = clock_wall() - (id == 60 ? 29 : 31) * DAY;
        record->held = id == 2;
        record->result = id == 3 ? RESULT_UNKNOWN : RESULT_DONE;
        save(record);
    }
    store_set_retention(store, 0);
    assert_int_equal(store_flush(store), 0);
    assert_ids((RecordFilter){ .id = 1 }, "1");

    store_set_retention(store, 30 * DAY);
    assert_int_equal(store_flush(store), 0);
    assert_ids((RecordFilter){ .id = 1 }, "");
    assert_false(old_logs_are_gone(NULL));
    assert_true(loop_run_until(old_logs_are_gone, NULL, 10 * SECOND));
    assert_ids((RecordFilter){ 0 }, "60 3 2");
    assert_int_equal(access(in_state("logs/2.json"), F_OK), 0);

    run_for(100 * MSEC);
    assert_ids((RecordFilter){ .cluster = "prod", .until = clock_wall() - 30 * DAY }, "3 2");
}

static void test_ids_rise_with_the_clock_even_within_one_commit(UNUSED void **unused) {
    CLEANUP(record_freep) Record *record = web_record(ACTION_SCALE_DOWN, RESULT_DONE);
    Saving savings[50];
    store->counts_ids = false;
    int64_t first = save(record);

    run_for(20 * MSEC);
    ARRAY_FOREACH(saving, savings, ELEMENTSOF(savings))
        start_saving(saving, record, false);
    assert_int_equal(store_flush(store), 0);

    assert_true(savings[0].id >= first + 20);
    for (size_t i = 1; i < ELEMENTSOF(savings); i++)
        assert_true(savings[i].id > savings[i - 1].id);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(test_a_record_comes_back_whole),
        STORE_TEST(test_a_release_ends_earlier_holds_on_that_object_only),
        STORE_TEST(test_an_id_is_never_reused),
        STORE_TEST(test_ids_rise_with_the_clock_even_within_one_commit),
        STORE_TEST(test_any_filter_agrees_with_a_plain_search),
        STORE_TEST(test_old_records_and_their_logs_are_pruned_in_steps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
