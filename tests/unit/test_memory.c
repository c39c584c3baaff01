/* What reapd makes of time, with a clock that the test turns. */
#include <setjmp.h>
#include <stdarg.h>

#include "base/loop.h"
#include "base/text.h"
#include "track/node.h"
#include "track/pause.h"
#include "track/pod.h"
#include "track/tracker.h"

#include <cmocka.h>

#define EPOCH 1767225600U

static Usec at(Seconds offset) {
    return usec_of(EPOCH + offset);
}

/* A pod of one container, as its kubelet reports it. */
typedef struct Sighting {
    Seconds seen, changed; /* when reapd saw it, and when the kubelet says that its readiness changed */
    bool ready;
    int32_t restarts;
    Seconds ran_from, ran_to;
} Sighting;

/* UNWATCHED: reapd was not running between the sightings. */
static PodMemory remember(const Sighting *sightings, size_t count, bool unwatched) {
    PodMemory memory = { 0 };
    Pod before = { 0 };
    ARRAY_FOREACH(each, sightings, count) {
        Container container = { .restarts = each->restarts };
        if (each->ran_to)
            container.last =
                (Run){ RUN_TERMINATED, .started = EPOCH + each->ran_from, .finished = EPOCH + each->ran_to };
        PodDetail detail = { .containers = &container, .n_containers = 1 };
        Pod pod = { .object.created = EPOCH, .extras = &(PodExtras){ .detail = &detail }, .ready = each->ready };
        pod.ready_changed = each->changed ? EPOCH + each->changed : 0;

        memory =
            pod_memory_advance(memory, each == sightings || unwatched ? NULL : &before, &pod, at(each->seen), HOUR);
        before = (Pod){ .ready = pod.ready };
    }
    return memory;
}

#define SIGHTINGS(...) (const Sighting[]){ __VA_ARGS__ }, ELEMENTSOF(((const Sighting[]){ __VA_ARGS__ }))
#define WATCHED(...) remember(SIGHTINGS(__VA_ARGS__), false)
#define NOT_WATCHED(...) remember(SIGHTINGS(__VA_ARGS__), true)

static void a_kubelets_time_is_kept_between_creation_and_now(UNUSED void **state) {
    const Object object = { .created = EPOCH + 100 };
    assert_int_equal(believable_time(EPOCH + 150, &object, at(200)), at(150));
    assert_int_equal(believable_time(EPOCH + 50, &object, at(200)), at(100));
    assert_int_equal(believable_time(EPOCH + 900, &object, at(200)), at(200));
    assert_int_equal(believable_time(0, &object, at(200)), at(200));
}

static void a_failure_is_no_older_than_the_last_sight_of_health(UNUSED void **state) {
    assert_int_equal(WATCHED({ 500, 100 }).unready_since, at(100));
    assert_int_equal(WATCHED({ 400, 10, true }, { 500, 100 }).unready_since, at(500));
}

static void only_a_minute_of_readiness_ends_a_failure(UNUSED void **state) {
    assert_int_equal(WATCHED({ 100, 100 }, { 200, 200, true }, { 259, 259 }).unready_since, at(100));
    assert_int_equal(WATCHED({ 100, 100 }, { 200, 200, true }, { 260, 260 }).unready_since, at(260));

    PodMemory recovering = WATCHED({ 100, 100 }, { 200, 200, true });
    assert_true(pod_memory_needed(&recovering, at(259), HOUR));
    assert_false(pod_memory_needed(&recovering, at(260), HOUR));
}

static void restarts_tell_whether_an_unwatched_pod_kept_failing(UNUSED void **state) {
    const Sighting first = { 100, 100, false, 5, 95, 100 };
    assert_int_equal(NOT_WATCHED(first, { 700, 690, false, 7, 685, 690 }).unready_since, at(100));
    /* Its last run was long. */
    assert_int_equal(NOT_WATCHED(first, { 700, 690, false, 6, 400, 690 }).unready_since, at(690));
    /* Too few restarts for the time that has passed, so an earlier run was long. */
    assert_int_equal(NOT_WATCHED(first, { 9000, 8990, false, 7, 8985, 8990 }).unready_since, at(8990));
    assert_int_equal(NOT_WATCHED(first, { 700, 690, false, 5, 95, 100 }).unready_since, at(690));
}

static void time_without_a_node_is_not_time_failing(UNUSED void **state) {
    assert_int_equal(WATCHED({ 10, 0 }, { 5000, 5000 }).unready_since, at(5000));
}

static void exits_further_apart_than_the_window_are_separate_failures(UNUSED void **state) {
    const Sighting first = { 100, 100, true, 1, 10, 100 };
    assert_int_equal(WATCHED(first, { 3700, 3700, true, 2, 100, 3700 }).exits_since, at(100));
    assert_int_equal(WATCHED(first, { 3701, 3701, true, 2, 100, 3701 }).exits_since, at(3701));
}

static void the_pause_after_an_exit_counts_only_if_a_back_off_follows(UNUSED void **state) {
    static const struct {
        RestartPolicy policy;
        int32_t exit_code, restarts;
        Seconds ran;
        bool init, sidecar, counts;
    } cases[] = {
        { RESTART_ALWAYS, 1, 3, 5, .counts = true },
        { RESTART_ALWAYS, 0, 3, 5, .counts = true },
        { RESTART_ALWAYS, 1, 0, 5 },
        { RESTART_ALWAYS, 1, 3, 600 },
        { RESTART_ALWAYS, 0, 3, 5, .init = true },
        { RESTART_ALWAYS, 1, 3, 5, .init = true, .counts = true },
        { RESTART_ON_FAILURE, 0, 3, 5 },
        { RESTART_NEVER, 1, 3, 5 },
        { RESTART_NEVER, 0, 3, 5, .init = true, .sidecar = true, .counts = true },
    };
    ARRAY_FOREACH(each, cases, ELEMENTSOF(cases)) {
        const Container container = {
            .now = { RUN_TERMINATED, .exit_code = each->exit_code, .started = EPOCH, .finished = EPOCH + each->ran },
            .restarts = each->restarts,
            .init = each->init,
            .sidecar = each->sidecar,
        };
        PodDetail detail = { .restart_policy = each->policy };
        const Pod pod = { .extras = &(PodExtras){ .detail = &detail } };
        assert_true(streq(container_wait_reason(&pod, &container), each->counts ? "CrashLoopBackOff" : NULL));
    }
}

static Node node_in(Readiness ready, Seconds changed, Taint *taint) {
    return (Node){
        .object.created = EPOCH,
        .ready = ready,
        .ready_changed = EPOCH + changed,
        .taints = taint,
        .n_taints = taint != NULL,
    };
}

static void a_node_is_unhealthy_no_longer_than_reapd_has_seen(UNUSED void **state) {
    Node ready = node_in(READY_TRUE, 10, NULL), silent = node_in(READY_UNKNOWN, 20, NULL);
    NodeMemory memory = node_memory_advance((NodeMemory){ 0 }, &silent, at(900));
    assert_int_equal(memory.since, at(20));

    memory = node_memory_advance(node_memory_advance(memory, &ready, at(1000)), &silent, at(1100));
    assert_int_equal(memory.since, at(1100));

    /* It was Ready between two lists. */
    Node silent_again = node_in(READY_UNKNOWN, 2000, NULL);
    assert_int_equal(node_memory_advance(memory, &silent_again, at(2100)).since, at(2000));
}

static void a_node_stops_counting_as_off_once_its_kubelet_has_spoken(UNUSED void **state) {
    Taint taint = { OUT_OF_SERVICE_TAINT, "nodeshutdown", "NoExecute", EPOCH + 1000 };
    Node off = node_in(READY_UNKNOWN, 500, &taint), back = node_in(READY_FALSE, 1010, &taint);
    Node silent_again = node_in(READY_UNKNOWN, 1060, &taint), silent_later = node_in(READY_UNKNOWN, 5000, &taint);

    NodeMemory memory = node_memory_advance((NodeMemory){ 0 }, &off, at(1000));
    assert_true(node_is_off(&off, &memory));
    memory = node_memory_advance(node_memory_advance(memory, &back, at(1010)), &silent_again, at(1060));
    assert_false(node_is_off(&silent_again, &memory));

    NodeMemory unwatched = node_memory_advance((NodeMemory){ 0 }, &silent_later, at(6000));
    assert_false(node_is_off(&silent_later, &unwatched));

    taint.added = EPOCH + 1100;
    memory = node_memory_advance(memory, &silent_again, at(1100));
    assert_true(node_is_off(&silent_again, &memory));
}

static int open_store(void **state) {
    return store_open(NULL, STORE_TEMPORARY, (Store **)state, NULL);
}

static int close_store(void **state) {
    store_close(*state);
    loop_free();
    return 0;
}

static json_object *as_shared(const Quotas *quotas) {
    CLEANUP_FREE char *text = quotas_to_text(quotas);
    json_object *json = NULL;
    assert_int_equal(json_parse(text, strlen(text), &json, NULL), 0);
    return json;
}

static void a_new_process_shares_the_same_text_and_so_writes_nothing(void **state) {
    Quotas *quotas = NULL;
    assert_int_equal(quotas_new(*state, "prod", &quotas), 0);
    CLEANUP_FREE char *none = quotas_to_text(quotas);
    assert_string_equal(none, "{}");
    for (int i = 200; i > 0; i--) {
        CLEANUP_FREE char *key = xasprintf("a \"rule\" %d", i);
        json_object *value = json_new_object();
        json_set_integer(value, "number", i);
        quotas_set_value(quotas, key, value, at(i));
        if (i % 4 == 1)
            quotas_set_value(quotas, key, NULL, 0);
        else if (i % 4 == 2)
            quotas_spend(quotas, key, HOUR, at(i));
        else if (i % 4 == 3)
            quotas_delete(quotas, key);
    }
    CLEANUP_FREE char *before = quotas_to_text(quotas);
    quotas_free(quotas);

    assert_int_equal(quotas_new(*state, "prod", &quotas), 0);
    CLEANUP_FREE char *after = quotas_to_text(quotas);
    CLEANUP_JSON json_object *json = as_shared(quotas);
    assert_string_equal(after, before);
    assert_int_equal(json_object_object_length(json), 150);
    quotas_free(quotas);
}

static void a_value_that_was_taken_away_goes_and_is_not_merged_back(void **state) {
    Quotas *ours = NULL, *theirs = NULL;
    assert_int_equal(quotas_new(*state, "prod", &ours), 0);
    assert_int_equal(quotas_new(*state, "other host", &theirs), 0);
    json_object *value = json_new_object();
    json_set_bool(value, "off", true);
    quotas_set_value(ours, "a", value, at(10));
    CLEANUP_JSON json_object *with_value = as_shared(ours);
    quotas_merge(theirs, with_value, true);
    assert_non_null(quotas_value(theirs, "a"));

    quotas_set_value(ours, "a", NULL, 0);
    CLEANUP_JSON json_object *emptied = as_shared(ours);
    quotas_merge(theirs, emptied, true);
    assert_null(quotas_value(theirs, "a"));
    assert_false(quotas_value_is_gone(ours, "a"));

    quotas_delete(ours, "a");
    quotas_merge(ours, emptied, false);
    assert_null(quotas_keys(ours));
    quotas_free(ours);
    quotas_free(theirs);
}

static void a_window_of_quota_opens_with_its_first_action_and_outlives_the_process(void **state) {
    Quotas *quotas = NULL;
    assert_int_equal(quotas_new(*state, "prod", &quotas), 0);
    Usec opened = quotas_spend(quotas, "a", MINUTE, at(10));
    quotas_spend(quotas, "a", MINUTE, at(20));
    quotas_spend(quotas, "a", MINUTE, at(30));
    quotas_refund(quotas, "a", opened);
    quotas_free(quotas);

    assert_int_equal(quotas_new(*state, "prod", &quotas), 0);
    assert_int_equal(quotas_get(quotas, "a", MINUTE, at(69)).spent, 2);
    assert_int_equal(quotas_get(quotas, "b", MINUTE, at(69)).spent, 0);
    assert_int_equal(quotas_get(quotas, "a", MINUTE, at(70)).spent, 0);

    quotas_spend(quotas, "a", MINUTE, at(70));
    quotas_refund(quotas, "a", opened);
    assert_int_equal(quotas_get(quotas, "a", MINUTE, at(71)).spent, 1);
    quotas_free(quotas);
}

static bool sees_everything(UNUSED void *userdata, UNUSED Kind kind, UNUSED const char *namespace) {
    return true;
}

static void assert_keys_after_sweep(Store *store, Tracker *tracker, Usec now, const char *expected) {
    Quotas *stored = NULL;
    tracker_sweep(tracker, now, sees_everything, NULL, NULL);
    assert_int_equal(quotas_new(store, "prod", &stored), 0);
    CLEANUP_STRV char **keys = quotas_keys(stored);
    strv_sort(keys);
    CLEANUP_FREE char *text = strv_join(keys, ", ");
    assert_string_equal(text, expected);
    quotas_free(stored);
}

static void quota_keys_about_a_node_go_once_they_no_longer_count(void **state) {
    static const char text[] =
        "{\"metadata\":{\"name\":\"down\",\"uid\":\"down\"},\"status\":{\"conditions\":[{\"type\":"
        "\"Ready\",\"status\":\"Unknown\",\"lastTransitionTime\":\"2026-01-01T00:00:00Z\"}]}}";
    CLEANUP(view_freep) View *view = view_new(NULL, NULL);
    CLEANUP_JSON json_object *node = json_tokener_parse(text);
    assert_int_equal(view_put(view, KIND_NODE, &(RawObject){ .json = node }), 0);
    Quotas *quotas = NULL;
    Tracker *tracker = NULL;
    assert_int_equal(quotas_new(*state, "prod", &quotas), 0);
    assert_int_equal(tracker_new(*state, "prod", view, quotas, &tracker), 0);
    quotas_spend(quotas, "Nodes a", 7 * DAY, at(10));
    quotas_spend(quotas, "Nodes a fences: down", 0, at(10));
    note_node_removal(quotas, "gone", true, at(10));

    assert_keys_after_sweep(*state, tracker, at(9) + DAY, "Nodes a, Nodes a fences: down, removed worker: gone");
    assert_keys_after_sweep(*state, tracker, at(10) + DAY, "Nodes a, Nodes a fences: down");
    view_forget(view, KIND_NODE, uid_parse("down"));
    assert_keys_after_sweep(*state, tracker, at(10) + DAY, "Nodes a");
    tracker_free(tracker);
    quotas_free(quotas);
}

static void the_pause_that_lasts_longest_applies(void **state) {
    Pauses *pauses = NULL;
    assert_int_equal(pauses_new(*state, &pauses), 0);
    pauses_set(pauses, &(Pause){ { "prod" }, .until = at(100), .reason = "cluster" });
    pauses_set(pauses, &(Pause){ { NULL, "shop" }, .until = at(200) - 1, .reason = "namespace" });

    const PauseScope web = { "prod", "shop", KIND_DEPLOYMENT, "web" }, node = { "prod", NULL, KIND_NODE, "shop" };
    assert_string_equal(pauses_find(pauses, &web, at(0))->reason, "namespace");
    assert_string_equal(pauses_find(pauses, &node, at(0))->reason, "cluster");
    assert_null(pauses_find(pauses, &node, at(100)));
    assert_non_null(pauses_find(pauses, &web, at(200) - 2));
    assert_null(pauses_find(pauses, &web, at(200)));
    pauses_free(pauses);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kubelets_time_is_kept_between_creation_and_now),
        cmocka_unit_test(a_failure_is_no_older_than_the_last_sight_of_health),
        cmocka_unit_test(only_a_minute_of_readiness_ends_a_failure),
        cmocka_unit_test(restarts_tell_whether_an_unwatched_pod_kept_failing),
        cmocka_unit_test(time_without_a_node_is_not_time_failing),
        cmocka_unit_test(exits_further_apart_than_the_window_are_separate_failures),
        cmocka_unit_test(the_pause_after_an_exit_counts_only_if_a_back_off_follows),
        cmocka_unit_test(a_node_is_unhealthy_no_longer_than_reapd_has_seen),
        cmocka_unit_test(a_node_stops_counting_as_off_once_its_kubelet_has_spoken),
        cmocka_unit_test_setup_teardown(a_window_of_quota_opens_with_its_first_action_and_outlives_the_process,
                                        open_store, close_store),
        cmocka_unit_test_setup_teardown(a_new_process_shares_the_same_text_and_so_writes_nothing, open_store,
                                        close_store),
        cmocka_unit_test_setup_teardown(a_value_that_was_taken_away_goes_and_is_not_merged_back, open_store,
                                        close_store),
        cmocka_unit_test_setup_teardown(quota_keys_about_a_node_go_once_they_no_longer_count, open_store, close_store),
        cmocka_unit_test_setup_teardown(the_pause_that_lasts_longest_applies, open_store, close_store),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
