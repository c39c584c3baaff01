/* The rules and guards at the very edges of their times, which a cluster test cannot wait for. */
#include <setjmp.h>
#include <stdarg.h>

#include "base/text.h"
#include "rules/rules.h"
#include "track/sharing.h"

#include <cmocka.h>

#define EPOCH 1767225600U
#define START usec_of(EPOCH)

/* A Deployment that was healthy as it is, whose one pod has been in CrashLoopBackOff since START. */
typedef struct Fixture {
    Policy policy;
    Container container;
    PodDetail detail;
    Pod pod;
    Replica replica;
    Workload workload;
    WorkloadMemory memory, others[2];
    Set failing, nothing;
    Facts facts;
} Fixture;

static int set_up(void **state) {
    Fixture *f = *state = NEW(Fixture);
    policy_init(&f->policy, POLICY_CRASH_LOOP, "loops");
    f->container = (Container){ "app", .now = { RUN_WAITING, "CrashLoopBackOff" }, .restarts = 12 };
    f->detail = (PodDetail){ &f->container, 1 };
    f->pod = (Pod){ .object = { .name = "web-1", .kind = KIND_POD }, .detail = &f->detail };
    f->replica = (Replica){ &f->pod, { .unready_since = START, .exits_since = START }, true };
    f->workload =
        (Workload){ .object = { .namespace = "shop", .name = "web", .kind = KIND_DEPLOYMENT }, .replicas = 1 };
    f->memory = (WorkloadMemory){ .template = 1, .healthy_template = 1, .failing_since = START };
    f->facts = (Facts){
        .object = &f->workload.object,
        .memory = &f->memory,
        .replicas = { &f->replica, 1 },
        .failing = &f->failing,
        .autoscalers = &f->nothing,
    };
    return 0;
}

static int tear_down(void **state) {
    Fixture *f = *state;
    policy_done(&f->policy);
    set_done(&f->failing, NULL);
    free(f);
    return 0;
}

static void set(Policy *policy, const char *key, const char *value) {
    assert_int_equal(policy_set(policy, key, value, NULL), 0);
}

static Verdict after(Fixture *f, Usec time) {
    f->facts.now = START + time;
    Verdict verdict = rule_crash_loop(&f->facts, &f->policy, NULL);
    apply_guards(&f->facts, &verdict, NULL);
    return verdict;
}

static void assert_due_after(Fixture *f, Usec time) {
    Verdict before = after(f, time - 1);
    assert_int_not_equal(before.outcome, OUTCOME_DUE);
    assert_int_equal(before.recheck, START + time);
    assert_int_equal(after(f, time).outcome, OUTCOME_DUE);
}

static void each_threshold_is_reached_at_its_very_time(void **state) {
    Fixture *f = *state;
    f->container.restarts = 10;
    assert_due_after(f, 5 * MINUTE);
    f->container.restarts = 9;
    assert_due_after(f, 30 * MINUTE);
    set(&f->policy, "DurationThreshold", "2m");
    f->container.restarts = 10;
    assert_due_after(f, 2 * MINUTE);
}

static void a_restore_starts_the_clock_over(void **state) {
    Fixture *f = *state;
    f->memory.restored_at = START + HOUR;
    assert_due_after(f, HOUR + 5 * MINUTE);
}

static void reconcile_interval_is_the_longest_wait_for_a_failing_workload(void **state) {
    Fixture *f = *state;
    assert_int_equal(after(f, 0).recheck, START + MINUTE);
    set(&f->policy, "ReconcileInterval", "7s");
    assert_int_equal(after(f, 0).recheck, START + 7 * SECOND);
}

static void an_exit_counts_to_the_end_of_the_restart_window(void **state) {
    Fixture *f = *state;
    set(&f->policy, "WatchTerminationReasons", "OOMKilled");
    f->container.now = (Run){ RUN_RUNNING };
    f->container.last = (Run){ RUN_TERMINATED, "OOMKilled", .finished = EPOCH };
    assert_int_equal(after(f, HOUR).outcome, OUTCOME_DUE);
    assert_int_equal(after(f, HOUR).recheck, START + HOUR + 1);
    assert_int_equal(after(f, HOUR + 1).outcome, OUTCOME_WAITING);

    f->container.last.finished = 0;
    set(&f->policy, "RestartWindow", "36500d");
    assert_int_equal(after(f, HOUR).outcome, OUTCOME_WAITING);
}

static void one_exit_and_health_ever_since_has_not_lasted(void **state) {
    Fixture *f = *state;
    set(&f->policy, "WatchTerminationReasons", "OOMKilled");
    f->pod.ready = true;
    f->container.now = (Run){ RUN_RUNNING };
    f->container.last = (Run){ RUN_TERMINATED, "OOMKilled", .finished = EPOCH + 239 };
    assert_int_equal(after(f, 30 * MINUTE).outcome, OUTCOME_WAITING);
    f->container.last.finished++;
    assert_due_after(f, 5 * MINUTE);
}

static void the_time_to_recover_from_a_shared_failure_ends(void **state) {
    Fixture *f = *state;
    f->memory.shared_until = NEVER;
    assert_true(note_sharing(&f->memory, &f->failing, START + HOUR));
    assert_due_after(f, HOUR + 15 * MINUTE);
}

static void a_pause_is_ended_by_a_command_of_its_own_scope(void **state) {
    Fixture *f = *state;
    const Pause pause = { { "prod", "shop", KIND_DEPLOYMENT, "web" }, .until = NEVER };
    f->facts.pause = &pause;
    assert_true(endswith(after(f, HOUR).obstacle, "reapctl resume deploy/web -n shop --cluster prod"));
}

static void a_contest_is_forgotten_a_day_after_its_first_round(void **state) {
    Fixture *f = *state;
    f->memory.comeback_manager = "argocd-controller";
    f->memory.comebacks[0] = START + HOUR;
    assert_int_equal(after(f, 2 * HOUR).outcome, OUTCOME_DUE);

    f->memory.comebacks[1] = START;
    assert_int_equal(after(f, 2 * HOUR).guard, GUARD_CONTESTED);
    assert_non_null(strstr(after(f, 2 * HOUR).obstacle, "ignoreDifferences"));
    assert_due_after(f, DAY);
}

static void a_failure_is_shared_within_fifteen_minutes_with_others_that_were_healthy(void **state) {
    Fixture *f = *state;
    for (uint8_t index = 0; index < 2; index++) {
        f->others[index] = f->memory;
        f->others[index].uid.bytes[0] = index + 1;
        set_put(&f->failing, &f->others[index]);
    }
    f->others[0].failing_since = START - 15 * MINUTE;
    f->others[1].failing_since = START + 15 * MINUTE;
    assert_int_equal(after(f, HOUR).guard, GUARD_SHARED_FAILURE);

    f->others[1].failing_since++;
    assert_int_equal(after(f, HOUR).outcome, OUTCOME_DUE);

    f->memory.failing_registry = f->others[0].failing_registry = f->others[1].failing_registry = "registry.example";
    assert_int_equal(after(f, HOUR).guard, GUARD_SHARED_FAILURE);

    f->others[0].template ++;
    assert_int_equal(after(f, HOUR).outcome, OUTCOME_DUE);
    f->others[0].template --;
    f->memory.template ++;
    assert_int_equal(after(f, HOUR).outcome, OUTCOME_DUE);
}

static void the_waits_after_a_mass_failure_and_a_spent_limit_end_on_time(void **state) {
    Fixture *f = *state;
    f->facts.census.quiet_until = START + HOUR;
    assert_due_after(f, HOUR);

    f->facts.rate = (Rate){ 2, 3 * HOUR };
    f->facts.quota = (Quota){ START, 1 };
    assert_int_equal(after(f, HOUR).outcome, OUTCOME_DUE);
    f->facts.quota.spent = 2;
    assert_int_equal(after(f, 3 * HOUR - 1).guard, GUARD_RATE_LIMIT);
    assert_int_equal(after(f, 3 * HOUR - 1).recheck, START + 3 * HOUR);
}

static void allow_lifts_only_the_guards_that_may_be_lifted(void **state) {
    Fixture *f = *state;
    f->policy.allow = ~0U;
    f->workload.critical = f->workload.keda = true;
    assert_int_equal(after(f, HOUR).outcome, OUTCOME_DUE);
    f->facts.stale = "it is old";
    assert_int_equal(after(f, HOUR).guard, GUARD_STALE_VIEW);
    f->workload.deletes_volumes = true;
    assert_int_equal(after(f, HOUR).guard, GUARD_DELETES_VOLUMES);
}

static void each_step_of_the_order_beats_all_later_ones(UNUSED void **state) {
    static const char *const stricter[][2] = {
        { "DryRun", "no" },
        { "RestartThreshold", "9" },
        { "DurationThreshold", "29m" },
        { "AllReplicasFailing", "no" },
        { "FailureCorrelation", "Pod" },
    };
    for (size_t step = 0; step < ELEMENTSOF(stricter); step++) {
        Policy winner, loser;
        policy_init(&winner, POLICY_CRASH_LOOP, "z");
        policy_init(&loser, POLICY_CRASH_LOOP, "a");
        set(&winner, "FailureCorrelation", "Container");
        set(&loser, "FailureCorrelation", "Container");
        for (size_t later = step; later < ELEMENTSOF(stricter); later++)
            set(later == step ? &winner : &loser, stricter[later][0], stricter[later][1]);

        const Verdict a = { OUTCOME_DUE, &winner, .dry_run = winner.dry_run };
        const Verdict b = { OUTCOME_DUE, &loser, .dry_run = loser.dry_run };
        assert_true(verdict_outranks(&a, &b));
        assert_false(verdict_outranks(&b, &a));
        policy_done(&winner);
        policy_done(&loser);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(each_threshold_is_reached_at_its_very_time),
        TEST(a_restore_starts_the_clock_over),
        TEST(reconcile_interval_is_the_longest_wait_for_a_failing_workload),
        TEST(an_exit_counts_to_the_end_of_the_restart_window),
        TEST(one_exit_and_health_ever_since_has_not_lasted),
        TEST(the_time_to_recover_from_a_shared_failure_ends),
        TEST(a_pause_is_ended_by_a_command_of_its_own_scope),
        TEST(a_contest_is_forgotten_a_day_after_its_first_round),
        TEST(a_failure_is_shared_within_fifteen_minutes_with_others_that_were_healthy),
        TEST(the_waits_after_a_mass_failure_and_a_spent_limit_end_on_time),
        TEST(allow_lifts_only_the_guards_that_may_be_lifted),
        cmocka_unit_test(each_step_of_the_order_beats_all_later_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
