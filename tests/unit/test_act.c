/* The write state machine on a real store, with the test in the place of the rules and of the API server. */
#include "remedies/remedies.h"
#include "store_fixture.h"

static Actions actions;
static Reporter *reporter;

/* What the hooks and the step answer, and what they were asked. */
static struct {
    Object *object;
    const char *read_error, *objection, *refusal;
    bool wait, no_longer_due, landed, may_have_landed;

    KubeRequest request;
    int reads, requests, outdated, succeeded;
    char trail[64]; /* how each action ended */
    char *answer;   /* to an order */
} world;

static struct {
    Object object;
    char name[16]; /* followed by the version */
} web;

static void on_read(Action *action) {
    world.reads++;
    action->reads++;
    if (world.read_error)
        action_give_up(action, ENDING_FAILED, world.read_error);
    else
        action_plan(action, NULL, world.object);
}

static char *refusal(UNUSED Action *action, bool *ret_wait) {
    *ret_wait = world.wait;
    return xstrdup(world.refusal);
}

static bool is_still_due(UNUSED Action *action) {
    return !world.no_longer_due;
}

static KubeCall *on_request(UNUSED Action *action, const KubeRequest *request) {
    world.request = *request;
    world.requests++;
    return NULL;
}

static void on_outdated(UNUSED Action *action) {
    world.outdated++;
}

static void on_ended(UNUSED Action *action, Ending ending) {
    static const char *const words[] = { "done;", "failed;", "called off;" };
    size_t length = strlen(world.trail);
    (void)snprintf(world.trail + length, sizeof world.trail - length, "%s", words[ending]);
}

static void on_cancel(UNUSED Action *action) {
}

static char *plan(Action *action, UNUSED const View *fresh, const Object *object) {
    if (!object || world.objection)
        return xstrdup(object ? world.objection : "it was already gone");
    write_patch(action, object);
    return NULL;
}

static bool landed(UNUSED const Action *action, UNUSED const Object *object) {
    return world.landed;
}

static bool may_have_landed(UNUSED const Action *action) {
    return world.may_have_landed;
}

static void succeeded(UNUSED Action *action) {
    world.succeeded++;
}

static const Step step = { "test", .plan = plan, .landed = landed, .may_have_landed = may_have_landed,
                           .succeeded = succeeded };
static const Step last_step = { "last", .plan = plan, .landed = landed, .completes = ACTION_FENCE };

static void set_version(char digit) {
    memcpy(web.name, (char[]){ 'w', 'e', 'b', 0, digit, 0 }, 6);
}

static int set_up(void **unused) {
    static const ActionHooks hooks = { on_read, refusal, is_still_due, on_request, on_outdated, on_ended, on_cancel };
    int r = open_store(unused);
    reporter = reporter_new(store, true);
    actions = (Actions){ &hooks, "prod", store, reporter, .max_turns = 1, .automatic = true };
    actions_init(&actions);
    web.object = (Object){ uid_parse("uid-web"), "shop", web.name, .kind = KIND_POD };
    set_version('1');
    memset(&world, 0, sizeof world);
    world.object = &web.object;
    return r;
}

static int tear_down(void **unused) {
    limit_files(RLIM_INFINITY);
    actions_done(&actions);
    (void)store_flush(store);
    reporter_free(reporter);
    free(world.answer);
    return remove_store(unused);
}

static void turn_loop(void) {
    while (sd_event_run(loop_get(), 0) > 0 ||
           (store_backlog(store) && !store_trouble(store) && store_flush(store) >= 0))
        continue;
}

static Action *make(const Step *first) {
    Record *record = web_record(ACTION_FORCE_DELETE, RESULT_UNKNOWN);
    record->kind = KIND_POD;
    text_set(&record->uid, format_uid(web.object.uid).text);
    return action_new(&actions, sizeof(Action), record, first);
}

static Action *begin(const Step *first) {
    Action *action = make(first);
    action_lock(action);
    action_read_in_turn(action);
    turn_loop();
    return action;
}

static void note_answer(UNUSED void *userdata, const Record *record, const char *error) {
    text_setf(&world.answer, "%s: %s", record ? result_name(record->result) : "refused", or_else(error, "no error"));
}

static void order(bool dry_run) {
    action_order(make(&step), &(Order){ .dry_run = dry_run, .done = note_answer });
    turn_loop();
}

/* As the client would: a request that may not be sent ends unsent. STATUS 0 is no reply. */
static void reply(int status) {
    bool sent = world.request.may_send(world.request.userdata);
    const KubeReply answer = {
        .status = status,
        .error = status == 200 && sent ? NULL : "it went wrong",
        .sent = sent,
        .gone = status == 404,
        .content_type = "application/json",
    };
    world.request.done(world.request.userdata, &answer);
    turn_loop();
}

/* Skips the wait before the next read. */
static void read_now(Action *action) {
    assert_true(timer_pending(&action->timer));
    timer_start(&action->timer, 0);
    turn_loop();
}

static int list_record(void *text, const Record *record) {
    buffer_printf(text, "%s at %s: %s;", result_name(record->result), record->detail.step, record->message);
    return 0;
}

/* RECORDS begins the list of all that is stored. */
#define assert_state(records, endings) check_state(records, endings, __LINE__)

static void check_state(const char *records, const char *endings, int line) {
    CLEANUP_BUFFER Buffer text = { 0 };
    assert_int_equal(store_each_record(store, &(RecordFilter){ 0 }, list_record, &text), 0);
    const char *stored = or_else(text.data, "none");
    if (!startswith(stored, records) || !streq(world.trail, endings))
        fail_msg("line %d: the records are \"%s\", and the endings \"%s\"", line, stored, world.trail);
}

static void the_intent_is_stored_before_the_write_and_its_answer_ends_it(UNUSED void **unused) {
    begin(&step);
    assert_state("unknown at test", "");
    assert_true(world.requests == 1 && actions_lock(&actions, &web.object) && !actions_idle(&actions));
    assert_contains(json_text(world.request.body), "\"resourceVersion\":\"1\"");
    reply(200);
    assert_state("done at test", "done;");
    assert_true(world.succeeded == 1 && !actions_lock(&actions, &web.object) && actions_idle(&actions));
}

static void whatever_stops_it_before_a_write_leaves_no_record(UNUSED void **unused) {
    world.read_error = "forbidden";
    begin(&step);
    world.read_error = NULL;
    world.objection = "it is no longer due";
    begin(&step);
    world.objection = NULL;
    web.object.damaged = true;
    begin(&step);
    web.object.damaged = false;
    world.refusal = "this host does not hold the Lease";
    begin(&step);
    assert_int_equal(world.requests, 0);

    world.refusal = NULL;
    begin(&step);
    world.no_longer_due = true;
    reply(200);
    assert_state("none", "failed;called off;called off;called off;called off;");
}

static void nothing_is_sent_that_cannot_be_recorded(UNUSED void **unused) {
    limit_files(0);
    order(false);
    assert_contains(world.answer, "refused: ");
    assert_int_equal(world.requests, 0);
}

static void a_write_waits_until_the_lead_is_confirmed(UNUSED void **unused) {
    world.wait = true;
    begin(&step);
    assert_int_equal(world.requests, 0);
    world.wait = false;
    actions_wake(&actions);
    turn_loop();
    assert_int_equal(world.requests, 1);
}

static void a_refusal_fails_it_and_an_object_that_is_gone_takes_it_back(UNUSED void **unused) {
    begin(&step);
    reply(404);
    assert_state("none", "called off;");
    begin(&step);
    reply(403);
    assert_state("failed at test: it went wrong;", "called off;failed;");
    assert_int_equal(actions_failed(&actions), 1);
}

static void a_conflict_is_read_and_sent_again_but_not_for_ever(UNUSED void **unused) {
    begin(&step);
    set_version('2');
    reply(409);
    assert_contains(json_text(world.request.body), "\"resourceVersion\":\"2\"");
    world.objection = "it has recovered";
    reply(409);
    assert_state("none", "called off;");

    world.objection = NULL;
    begin(&step);
    for (int send = 0; send < MAX_SENDS; send++)
        reply(409);
    assert_state("failed", "called off;failed;");
    assert_int_equal(world.outdated, 2 + MAX_SENDS);
}

static void a_lost_answer_is_settled_by_a_read(UNUSED void **unused) {
    Action *action = begin(&step);
    reply(0);
    read_now(action);
    assert_int_equal(world.requests, 2);
    reply(503);

    world.read_error = "no route";
    read_now(action);
    world.read_error = NULL;
    web.object.damaged = true;
    read_now(action);
    assert_state("unknown", "");
    assert_true(action->stage == STAGE_WAITING && actions_idle(&actions) && actions_failed(&actions) == 1);

    web.object.damaged = false;
    world.landed = true;
    read_now(action);
    assert_state("done", "done;");
    assert_int_equal(world.requests, 2);
}

static void a_lost_write_fails_only_once_it_can_no_longer_land(UNUSED void **unused) {
    Action *action = begin(&step);
    reply(0);
    world.objection = "it is paused";
    read_now(action);
    assert_state("unknown", "");
    set_version('2');
    read_now(action);
    assert_state("failed at test: the write did not land", "failed;");

    world.objection = NULL;
    action = begin(&step);
    reply(0);
    world.object = NULL;
    read_now(action);
    assert_state("failed at test: it is gone, so nothing shows whether the write landed", "failed;failed;");
}

static void what_no_read_can_settle_stays_unknown(UNUSED void **unused) {
    Action *action = begin(&step);
    reply(0);
    world.objection = "it is paused";
    world.may_have_landed = true;
    read_now(action);
    assert_state("unknown at test: it is paused;", "called off;");
    assert_int_equal(actions.open, 0);
}

static void a_last_step_is_never_taken_back(UNUSED void **unused) {
    world.objection = "there is no such node";
    begin(&last_step);
    assert_state("failed at last: there is no such node;", "called off;");
}

static void take_up(bool ordered, Usec age) {
    Action *action = make(&step);
    action->ordered = ordered;
    note_intent(action, &web.object);
    action->record->detail.intent.sent -= age;
    action_take_up(action);
    turn_loop();
    assert_int_equal(action->stage, STAGE_DORMANT);
    actions_resume(&actions);
    turn_loop();
}

static void an_earlier_intent_is_repeated_only_by_those_who_may(UNUSED void **unused) {
    take_up(true, 2 * WRITE_LIFETIME);
    actions.automatic = false;
    take_up(false, 2 * WRITE_LIFETIME);
    assert_state("failed at test: the write did not land: it was interrupted;failed", "called off;called off;");
    assert_int_equal(world.requests, 0);

    take_up(true, 0);
    reply(200);
    actions.automatic = true;
    take_up(false, 2 * WRITE_LIFETIME);
    reply(200);
    assert_int_equal(world.succeeded, 2);
}

static void an_order_needs_no_lead_and_waits_for_its_object(UNUSED void **unused) {
    begin(&step);
    order(false);
    assert_int_equal(world.reads, 1);
    world.refusal = "this host does not hold the Lease";
    reply(403);
    world.no_longer_due = true;
    reply(200);
    assert_string_equal(world.answer, "done: no error");
}

static void an_order_is_answered_whatever_becomes_of_it(UNUSED void **unused) {
    order(true);
    assert_string_equal(world.answer, "dry-run: no error");
    actions.read_only = true;
    order(false);
    assert_contains(world.answer, "refused: reapd runs with --dry-run");
    assert_state("none", "called off;");

    actions.read_only = false;
    order(false);
    reply(0);
    world.read_error = "no route";
    read_now(TAILQ_FIRST(&actions.all));
    read_now(TAILQ_FIRST(&actions.all));
    assert_contains(world.answer, "unknown: the outcome of the force-delete of shop/pod/web is not known yet");
    order(false);
    assert_contains(world.answer, "refused: the outcome of record 1");
}

static void actions_take_turns_and_a_stop_calls_off_what_has_not_left(UNUSED void **unused) {
    Action *uncertain = begin(&step);
    begin(&step);
    assert_int_equal(world.reads, 1);
    world.wait = true;
    reply(0);
    assert_int_equal(world.reads, 2);

    actions_stop(&actions);
    order(false);
    assert_contains(world.answer, "refused: reapd is stopping");
    assert_state("unknown at test: 3 of 3 pods in CrashLoopBackOff;", "called off;called off;");
    assert_true(actions.open == 1 && !timer_pending(&uncertain->timer));
}

static void an_intent_that_has_waited_long_is_stored_again(UNUSED void **unused) {
    world.wait = true;
    Action *action = begin(&step);
    Usec before = action->record->detail.intent.sent;
    action->record->detail.intent.sent -= MINUTE;
    world.wait = false;
    actions_wake(&actions);
    turn_loop();

    CLEANUP(record_freep) Record *stored = NULL;
    assert_int_equal(store_find_record(store, &(RecordFilter){ 0 }, &stored), 0);
    assert_true(world.requests == 1 && stored->detail.intent.sent >= before / SECOND * SECOND);
}

static void a_write_whose_answers_are_all_lost_is_not_sent_for_ever(UNUSED void **unused) {
    Action *action = begin(&step);
    for (int send = 0; send < MAX_SENDS; send++) {
        reply(504);
        read_now(action);
    }
    assert_int_equal(world.requests, MAX_SENDS);
    assert_state("unknown", "");
    set_version('2');
    read_now(action);
    assert_state("failed at test: the write did not land: it went wrong;", "failed;");
}

static void a_later_step_is_stored_before_it_reads(UNUSED void **unused) {
    world.read_error = "no route";
    Action *action = make(&last_step);
    assert_int_equal(action_due_as(action), ACTION_FENCE);
    action_save_then_read(action);
    assert_int_equal(world.reads, 0);
    turn_loop();
    assert_state("failed at last: no route;", "failed;");
}

static bool fail_at_once(Action *action, UNUSED const View *fresh, UNUSED const Object *object) {
    action_fail(action, "its device is broken");
    return true;
}

static void a_step_that_fails_by_itself_has_a_record_unless_it_is_a_dry_run(UNUSED void **unused) {
    static const Step failing = { "failing", .intercept = fail_at_once };
    action_order(make(&failing), &(Order){ .dry_run = true, .done = note_answer });
    turn_loop();
    assert_string_equal(world.answer, "refused: its device is broken");
    assert_state("none", "failed;");
    begin(&failing);
    assert_state("failed at failing: its device is broken;", "failed;failed;");
}

static void an_unrecorded_write_waits_for_the_lead_too(UNUSED void **unused) {
    Action *action = make(&step);
    patch_annotations(write_patch(action, &web.object));
    world.refusal = "this host does not hold the Lease";
    action_send_unrecorded(action);
    turn_loop();
    assert_state("none", "called off;");
    assert_int_equal(world.requests, 0);
}

static void a_delete_names_its_object_and_a_create_its_collection(UNUSED void **unused) {
    Action *action = make(&step);
    json_object *conditions = json_get_object(write_delete(action, &web.object), "preconditions");
    assert_string_equal(json_get_string(conditions, "uid"), action->record->uid);
    assert_string_equal(json_get_string(conditions, "resourceVersion"), "1");
    assert_string_equal(json_get_metadata(write_create(action), "name"), "web");
    assert_string_equal(action->path, "/api/v1/namespaces/shop/pods?fieldManager=reapd");
}

static void every_action_that_changes_something_has_a_step(UNUSED void **unused) {
    for (ActionType action = 0; action < ACTION_COUNT; action++)
        if (action_does(action, TAKES_AWAY | BRINGS_BACK) && !step_for(&(Record){ .action = action }))
            fail_msg("%s has no row in remedies/steps.def", action_name(action));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_intent_is_stored_before_the_write_and_its_answer_ends_it),
        TEST(whatever_stops_it_before_a_write_leaves_no_record),
        TEST(nothing_is_sent_that_cannot_be_recorded),
        TEST(a_write_waits_until_the_lead_is_confirmed),
        TEST(a_refusal_fails_it_and_an_object_that_is_gone_takes_it_back),
        TEST(a_conflict_is_read_and_sent_again_but_not_for_ever),
        TEST(a_lost_answer_is_settled_by_a_read),
        TEST(a_lost_write_fails_only_once_it_can_no_longer_land),
        TEST(what_no_read_can_settle_stays_unknown),
        TEST(a_last_step_is_never_taken_back),
        TEST(an_earlier_intent_is_repeated_only_by_those_who_may),
        TEST(an_order_needs_no_lead_and_waits_for_its_object),
        TEST(an_order_is_answered_whatever_becomes_of_it),
        TEST(actions_take_turns_and_a_stop_calls_off_what_has_not_left),
        TEST(an_intent_that_has_waited_long_is_stored_again),
        TEST(a_write_whose_answers_are_all_lost_is_not_sent_for_ever),
        TEST(a_later_step_is_stored_before_it_reads),
        TEST(a_step_that_fails_by_itself_has_a_record_unless_it_is_a_dry_run),
        TEST(an_unrecorded_write_waits_for_the_lead_too),
        TEST(a_delete_names_its_object_and_a_create_its_collection),
        TEST(every_action_that_changes_something_has_a_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
