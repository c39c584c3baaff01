/* Retries, probation and a CronJob's timetable, at times that a cluster test cannot wait for. */
#include "base/cron.h"
#include "rules/checklist.h"
#include "rules_support.h"

/* A Deployment of three replicas that was stopped at START, which is a Thursday's midnight in UTC. */
typedef struct Fixture {
    Bench bench;
    Container containers[2];
    PodDetail detail;
    PodExtras extras;
    Pod pods[2];
    Replica replicas[2];
    Marks marks;
    Timetable timetable;
    Workload workload;
    WorkloadMemory memory;
    Set none;
} Fixture;

static int set_up(void **state) {
    Fixture *f = *state = NEW(Fixture);
    f->bench.rule = rule_held;
    policy_init(&f->bench.policy, POLICY_CRASH_LOOP, "loops");
    f->marks = (Marks){ "pods failing", "2026-01-01T00:00:00Z", "loops", "token", .previous_replicas = 3 };
    f->workload = (Workload){ .object = { .namespace = "shop", .name = "web", .kind = KIND_DEPLOYMENT },
                              .marks = &f->marks,
                              .stopped = true };
    f->containers[0] = (Container){ "app", .now = { RUN_RUNNING, .started = EPOCH + HOUR / SECOND } };
    f->detail = (PodDetail){ f->containers, 1 };
    f->extras.detail = &f->detail;
    for (size_t i = 0; i < 2; i++) {
        f->pods[i] = (Pod){ .object = { .name = "web-1", .kind = KIND_POD }, .extras = i ? NULL : &f->extras };
        f->replicas[i] = (Replica){ &f->pods[i], { .unready_since = START + HOUR }, true };
    }
    f->bench.facts = (Facts){ .object = &f->workload.object,
                              .memory = &f->memory,
                              .replicas = { f->replicas },
                              .failing = &f->none,
                              .autoscalers = &f->none };
    return 0;
}

static int tear_down(void **state) {
    Fixture *f = *state;
    policy_done(&f->bench.policy);
    free(f);
    return 0;
}

/* It began an hour after START, and has one pod that is not Ready yet. */
static void begin_retry(Fixture *f) {
    f->marks.retries = 1;
    f->marks.retry_started = seconds_in(START + HOUR);
    f->workload.stopped = false;
    f->workload.replicas = 1;
    f->bench.facts.replicas.count = 1;
}

static void the_wait_doubles_up_to_an_hour_and_is_a_day_after_a_day(void **state) {
    Fixture *f = *state;
    Usec stopped = 0;
    for (int retry = 0; stopped < 3 * DAY; retry++) {
        Usec wait = stopped >= DAY ? DAY : retry < 3 ? (10 * MINUTE) << retry : HOUR;
        assert_due_after(&f->bench, stopped + wait);
        assert_int_equal(after(&f->bench, stopped).due, START + stopped + wait);
        f->marks.retries++;
        f->marks.retry_started = seconds_in(START + stopped + wait);
        stopped += wait + 20 * SECOND;
        f->marks.retry_failed = seconds_in(START + stopped);
    }
    assert_int_equal(f->marks.retries, 28);
}

static void a_wait_of_over_an_hour_is_never_shortened(void **state) {
    Fixture *f = *state;
    set(&f->bench.policy, "RetryAfter", "2d");
    f->marks.retries = 40;
    f->marks.retry_failed = seconds_in(START + 3 * DAY);
    assert_due_after(&f->bench, 5 * DAY);
}

static void a_change_brings_the_retry_forward_once_the_old_pods_are_gone(void **state) {
    Fixture *f = *state;
    f->memory.changed_while_held = true;
    assert_verdict(after(&f->bench, SECOND), "due retry: its pod template changed.");
    f->bench.facts.replicas.count = 1;
    assert_due_after(&f->bench, MINUTE);
    set(&f->bench.policy, "RestoreOnChange", "no");
    assert_due_after(&f->bench, 10 * MINUTE);
}

static void probation_runs_from_the_last_restart_or_change_of_readiness(void **state) {
    Fixture *f = *state;
    begin_retry(f);
    set(&f->bench.policy, "ReconcileInterval", "1h");
    f->pods[0].ready = true;
    f->pods[0].ready_changed = seconds_in(START + HOUR + 10 * MINUTE);
    assert_due_after(&f->bench, HOUR + 12 * MINUTE);
    f->containers[0].now.started = seconds_in(START + HOUR + 11 * MINUTE);
    assert_due_after(&f->bench, HOUR + 13 * MINUTE);
    assert_verdict(after(&f->bench, 2 * HOUR), "due restore: 1 of 1 pod stayed Ready for 2m in retry 1.");
}

static void a_pod_that_neither_fails_nor_turns_ready_gets_its_siblings_back_in_the_end(void **state) {
    Fixture *f = *state;
    begin_retry(f);
    assert_due_after(&f->bench, HOUR + 32 * MINUTE);
    assert_verdict(after(&f->bench, 2 * HOUR), "due restore: it is not Ready after 1h");
}

static void early_exits_are_forgiven_only_beside_another_container_or_member(void **state) {
    Fixture *f = *state;
    begin_retry(f);
    f->containers[1] = f->containers[0];
    f->containers[0] = (Container){ "app", .now = { RUN_WAITING, "CrashLoopBackOff" }, .restarts = 1 };
    assert_verdict(after(&f->bench, HOUR), "due retry-failed: 1 of 1 pod in CrashLoopBackOff in retry 1.");
    f->detail.n_containers = 2;
    assert_due_after(&f->bench, HOUR + MINUTE);
    f->detail.n_containers = 1;
    f->workload.replicas = 3;
    assert_due_after(&f->bench, HOUR + MINUTE);
    f->containers[0].restarts = 3;
    assert_verdict(after(&f->bench, HOUR), "due retry-failed");
}

static void a_member_that_serves_keeps_a_failing_one_from_being_stopped(void **state) {
    Fixture *f = *state;
    begin_retry(f);
    f->workload.replicas = 2;
    f->bench.facts.replicas.count = 2;
    f->containers[0] = (Container){ "app", .now = { RUN_WAITING, "CrashLoopBackOff" }, .restarts = 5 };
    assert_verdict(after(&f->bench, HOUR + 10 * MINUTE), "held: retry 1 began");
    f->pods[1].ready = true;
    assert_verdict(after(&f->bench, HOUR + 10 * MINUTE), "due restore: 1 of 2 pods stayed Ready");
    set(&f->bench.policy, "AllReplicasFailing", "no");
    assert_verdict(after(&f->bench, HOUR + 10 * MINUTE), "due retry-failed");

    set(&f->bench.policy, "AllReplicasFailing", "yes");
    f->bench.facts.replicas = (Replicas){ f->replicas, 1, .cut_off = &f->pods[1] };
    assert_verdict(after(&f->bench, HOUR + 10 * MINUTE), "held: retry 1 began");
}

static void a_workload_that_asks_for_patience_gets_it_in_a_retry(void **state) {
    Fixture *f = *state;
    begin_retry(f);
    f->containers[0] = (Container){ "app", .now = { RUN_WAITING, "CrashLoopBackOff" }, .restarts = 2 };
    f->workload.patience.restarts = 20;
    assert_verdict(after(&f->bench, HOUR), "held: 2 restarts, and reapd/restart-threshold is 20.");
    f->containers[0].restarts = 20;
    assert_verdict(after(&f->bench, HOUR), "due retry-failed");
}

static void a_watched_exit_fails_a_retry_without_its_threshold(void **state) {
    Fixture *f = *state;
    begin_retry(f);
    f->containers[0].restarts = 1;
    f->containers[0].last = (Run){ RUN_TERMINATED, "OOMKilled" };
    assert_verdict(after(&f->bench, HOUR), "held: retry 1 began");
    set(&f->bench.policy, "WatchTerminationReasons", "OOMKilled");
    assert_verdict(after(&f->bench, HOUR), "due retry-failed: 1 of 1 pod in OOMKilled");

    /* Its stop was held back, and the pod has served since. */
    set(&f->bench.policy, "ReconcileInterval", "1h");
    f->pods[0].ready = true;
    assert_int_equal(after(&f->bench, HOUR).recheck, START + HOUR + 2 * MINUTE);
    assert_verdict(after(&f->bench, HOUR + 2 * MINUTE), "due restore: 1 of 1 pod stayed Ready");
}

static void a_failing_retry_that_may_not_be_stopped_gets_its_siblings_back_in_the_end(void **state) {
    Fixture *f = *state;
    begin_retry(f);
    set(&f->bench.policy, "ReconcileInterval", "1h");
    f->containers[0] = (Container){ "app", .now = { RUN_WAITING, "CrashLoopBackOff" }, .restarts = 2 };
    Verdict verdict = after(&f->bench, DAY);
    assert_false(end_unstoppable_retry(&f->bench.facts, &verdict));

    for (int by_guard = 0; by_guard < 2; by_guard++) {
        f->workload.critical = by_guard;
        f->workload.patience.restarts = by_guard ? 0 : 1000;
        verdict = after(&f->bench, HOUR + 31 * MINUTE);
        assert_false(end_unstoppable_retry(&f->bench.facts, &verdict));
        assert_int_equal(verdict.recheck, START + HOUR + 32 * MINUTE);
        verdict = after(&f->bench, HOUR + 32 * MINUTE);
        assert_true(end_unstoppable_retry(&f->bench.facts, &verdict));
        assert_verdict(verdict, "due restore: its retry fails, but it may not be stopped again");
    }
}

static void only_an_opt_out_without_a_time_keeps_it_down(void **state) {
    Fixture *f = *state;
    Object shop = { .name = "shop", .kind = KIND_NAMESPACE, .ignored_until = UNREADABLE_TIME };
    f->bench.facts.namespace = &shop;
    f->workload.object.ignored_until = seconds_in(START + DAY);
    assert_due_after(&f->bench, 10 * MINUTE);
    shop.ignored = true;
    assert_words(after(&f->bench, HOUR).finding, "It is not retried, because its namespace has reapd/ignore");
}

static void a_retry_never_begins_in_the_second_in_which_the_last_one_failed(void **state) {
    Fixture *f = *state;
    f->marks.retries = 1;
    f->marks.retry_started = f->marks.retry_failed = seconds_in(START + HOUR);
    f->memory.changed_while_held = true;
    assert_due_after(&f->bench, HOUR + SECOND);
}

static Usec at(const char *time) {
    Usec parsed = 0;
    assert_int_equal(time_parse(time, &parsed), 0);
    return parsed;
}

static void a_schedule_is_read_as_kubernetes_reads_it(UNUSED void **state) {
    static const char *const cases[][4] = {
        { "*/15 * * * *", NULL, "2026-01-01T00:15:00Z", "2026-01-01T00:30:00Z" },
        { "5/20 3,4 ? JAN-mar *", NULL, "2026-01-01T04:45:00Z", "2026-01-02T03:05:00Z" },
        { "0 9-17/4 * * mon-fri", NULL, "2026-01-02T17:00:00Z", "2026-01-05T09:00:00Z" },
        { "0 0 13 * 5", NULL, "2026-01-09T00:00:00Z", "2026-01-13T00:00:00Z" },
        { "0 0 */10 * 5", NULL, "2026-01-09T00:00:00Z", "2026-01-11T00:00:00Z" },
        { "@weekly", NULL, "2026-01-01T00:00:00Z", "2026-01-04T00:00:00Z" },
        { "0 0 29 2 *", NULL, "2026-01-01T00:00:00Z", "2028-02-29T00:00:00Z" },
        { "0 0 * * *", "Asia/Kathmandu", "2026-01-01T00:00:00Z", "2026-01-01T18:15:00Z" },
        { "0 0 * * 1", "Europe/Berlin", "2026-03-28T12:00:00Z", "2026-03-29T22:00:00Z" },
        { "30 2 * * *", "Europe/Berlin", "2026-03-28T12:00:00Z", "2026-03-30T00:30:00Z" },
        { "0 3 * * *", "Europe/Berlin", "2026-10-24T12:00:00Z", "2026-10-25T02:00:00Z" },
    };
    Cron cron;
    for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
        assert_true(cron_parse(cases[i][0], &cron));
        assert_string_equal(format_time(cron_next(&cron, cases[i][1], 0, at(cases[i][2]))).text, cases[i][3]);
    }
    assert_true(cron_parse("0 0 30 2 *", &cron));
    assert_int_equal(cron_next(&cron, NULL, 0, START), NEVER);

    static const char *const bad[] = {
        "", "* * * *", "60 * * * *", "5-1 * * * *", "*/0 * * * *", "* * * * 7", "@often"
    };
    ARRAY_FOREACH(text, bad, ELEMENTSOF(bad))
        assert_false(cron_parse(*text, &cron));
}

static void a_cronjob_is_never_resumed_into_a_run_that_is_off_its_schedule(void **state) {
    Fixture *f = *state;
    f->workload.object.kind = KIND_CRON_JOB;
    f->workload.timetable = &f->timetable;
    f->timetable = (Timetable){ "0 3 * * *", NULL, NEVER, seconds_in(START - 21 * HOUR) };
    assert_due_after(&f->bench, 10 * MINUTE);

    assert_int_equal(after(&f->bench, 3 * HOUR + 4 * MINUTE).outcome, OUTCOME_DUE);
    assert_int_equal(after(&f->bench, 9 * HOUR).due, START + 27 * HOUR + 5 * SECOND);
    f->memory.changed_while_held = true;
    assert_int_equal(after(&f->bench, 9 * HOUR).due, START + 27 * HOUR + 5 * SECOND);
    f->timetable.deadline = 12 * HOUR;
    assert_int_equal(after(&f->bench, 9 * HOUR).outcome, OUTCOME_HELD);
    f->timetable.deadline = HOUR;
    assert_int_equal(after(&f->bench, 9 * HOUR).outcome, OUTCOME_DUE);

    f->timetable = (Timetable){ "0 3 * * *", "America/New_York", NEVER, seconds_in(START - 16 * HOUR) };
    assert_int_equal(after(&f->bench, 9 * HOUR).due, START + 32 * HOUR + 5 * SECOND);
    f->timetable.zone = NULL; /* but the controller runs in that zone, as its last run shows */
    assert_int_equal(after(&f->bench, 9 * HOUR).due, START + 32 * HOUR + 5 * SECOND);
    f->timetable.schedule = "CRON_TZ=Asia/Tokyo 0 3 * * *";
    assert_int_equal(after(&f->bench, 9 * HOUR).due, START + 18 * HOUR + 5 * SECOND);
    f->timetable.schedule = "@every 10h";
    assert_int_equal(after(&f->bench, 9 * HOUR).due, START + 14 * HOUR + 5 * SECOND);

    f->timetable = (Timetable){ "0 3 * * *", "../../etc/passwd", NEVER };
    assert_words(after(&f->bench, 9 * HOUR).finding, "cannot tell when its next run is");
}

static void a_daily_cronjob_loses_no_run_to_a_wait_that_ends_just_after_it(void **state) {
    Fixture *f = *state;
    f->workload.object.kind = KIND_CRON_JOB;
    f->workload.timetable = &f->timetable;
    f->timetable = (Timetable){ "0 3 * * *", "UTC", NEVER, seconds_in(START + 27 * HOUR) };
    f->marks.retries = 1;
    f->marks.retry_started = seconds_in(START + HOUR);
    f->marks.retry_failed = seconds_in(START + 28 * HOUR);
    assert_int_equal(after(&f->bench, 29 * HOUR).due, START + 51 * HOUR + 5 * SECOND);
    assert_int_equal(after(&f->bench, 51 * HOUR + 5 * SECOND).outcome, OUTCOME_DUE);
    /* The timer of reapd-once may come only now. */
    assert_int_equal(after(&f->bench, 51 * HOUR + 11 * MINUTE).outcome, OUTCOME_DUE);

    f->timetable.schedule = "0 2,5 * * *";
    assert_int_equal(after(&f->bench, 29 * HOUR).due, START + 53 * HOUR + 5 * SECOND);
}

/* Pods that exit two seconds after each start. A kubelet restarts the first time at once, and then waits 10 s to 5 m.
 */
typedef struct Crashes {
    Usec next; /* the next exit or start */
    int starts, restarts;
} Crashes;

static void make_pods(Fixture *f, Crashes *crashes, Usec now, int32_t replicas) {
    f->workload.replicas = replicas;
    f->workload.stopped = replicas == 0;
    f->bench.facts.replicas.count = replicas > 0; /* one stands for all, since they do the same */
    f->replicas[0].memory.unready_since = now;
    f->containers[0] = (Container){ "app", .now = { RUN_RUNNING } };
    crashes->starts += replicas;
    crashes->next = replicas ? now + 2 * SECOND : NEVER;
}

static void run_kubelet(Fixture *f, Crashes *crashes, Usec now) {
    Container *container = f->containers;
    if (now < crashes->next)
        return;
    if (container->now.state == RUN_RUNNING && container->restarts > 0) {
        container->now = (Run){ RUN_WAITING, "CrashLoopBackOff" };
        crashes->next = now + MIN((10 * SECOND) << MIN(container->restarts - 1, 5), 5 * MINUTE);
        return;
    }
    container->now = (Run){ RUN_RUNNING };
    container->restarts++;
    crashes->starts += f->workload.replicas;
    crashes->restarts += f->workload.replicas;
    crashes->next = now + 2 * SECOND;
}

static Crashes a_day(Fixture *f, Kind kind, bool with_reapd) {
    Crashes crashes = { 0 };
    TimeText stopped_at;
    f->workload = (Workload){ .object = { .namespace = "shop", .name = "web", .kind = kind } };
    make_pods(f, &crashes, START, 3);
    for (Usec now = START; now < START + DAY; now += SECOND) {
        run_kubelet(f, &crashes, now);
        f->bench.facts.now = now;
        Verdict verdict = (f->workload.marks ? rule_held : rule_crash_loop)(&f->bench.facts, &f->bench.policy, NULL);
        if (!with_reapd || verdict.outcome != OUTCOME_DUE)
            continue;
        assert_int_not_equal(verdict.action, ACTION_RESTORE);
        bool retry = verdict.action == ACTION_RETRY;
        if (verdict.action == ACTION_SCALE_DOWN) {
            stopped_at = format_time(now);
            f->marks = (Marks){ "pods failing", stopped_at.text, "loops", "token", .previous_replicas = 3 };
            f->workload.marks = &f->marks;
        } else
            marks_advance(&f->marks, &(Record){ .action = verdict.action,
                                                .previous_replicas = 3,
                                                .detail = { .retry = f->marks.retries + retry, .stopped_at = now } });
        make_pods(f, &crashes, now, retry ? marks_retry_replicas(&f->marks, kind) : 0);
    }
    f->marks.at = NULL;
    return crashes;
}

static void nine_in_ten_restarts_of_a_deployment_that_never_heals_are_saved(void **state) {
    Crashes alone = a_day(*state, KIND_DEPLOYMENT, false), deployment = a_day(*state, KIND_DEPLOYMENT, true),
            stateful_set = a_day(*state, KIND_STATEFUL_SET, true);
    print_message("Restarts (and starts) in a day: %d (%d) without reapd, %d (%d) for a Deployment, %d (%d) for a "
                  "StatefulSet\n",
                  alone.restarts, alone.starts, deployment.restarts, deployment.starts, stateful_set.restarts,
                  stateful_set.starts);
    assert_true(deployment.starts * 10 <= alone.starts);
    assert_true(deployment.restarts * 10 <= alone.restarts);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_wait_doubles_up_to_an_hour_and_is_a_day_after_a_day),
        TEST(a_wait_of_over_an_hour_is_never_shortened),
        TEST(a_change_brings_the_retry_forward_once_the_old_pods_are_gone),
        TEST(probation_runs_from_the_last_restart_or_change_of_readiness),
        TEST(a_pod_that_neither_fails_nor_turns_ready_gets_its_siblings_back_in_the_end),
        TEST(early_exits_are_forgiven_only_beside_another_container_or_member),
        TEST(a_member_that_serves_keeps_a_failing_one_from_being_stopped),
        TEST(a_workload_that_asks_for_patience_gets_it_in_a_retry),
        TEST(a_watched_exit_fails_a_retry_without_its_threshold),
        TEST(a_failing_retry_that_may_not_be_stopped_gets_its_siblings_back_in_the_end),
        TEST(only_an_opt_out_without_a_time_keeps_it_down),
        TEST(a_retry_never_begins_in_the_second_in_which_the_last_one_failed),
        TEST(a_daily_cronjob_loses_no_run_to_a_wait_that_ends_just_after_it),
        TEST(a_schedule_is_read_as_kubernetes_reads_it),
        TEST(a_cronjob_is_never_resumed_into_a_run_that_is_off_its_schedule),
        TEST(nine_in_ten_restarts_of_a_deployment_that_never_heals_are_saved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
