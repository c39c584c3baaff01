/* [CrashLoop] and its guards at the very edges of their times, which a cluster test cannot wait for. */
#include "rules_support.h"
#include "track/sharing.h"

/* A Deployment that was healthy as it is, whose one pod has been in CrashLoopBackOff since START. */
typedef struct Fixture {
    Bench bench;
    Container container;
    PodDetail detail;
    PodExtras extras;
    Pod pod;
    Replica replicas[2];
    Workload workload;
    WorkloadMemory memory, others[2];
    Set failing, autoscalers;
} Fixture;

static int set_up(void **state) {
    Fixture *f = *state = NEW(Fixture);
    f->bench.rule = rule_crash_loop;
    policy_init(&f->bench.policy, POLICY_CRASH_LOOP, "loops");
    f->container = (Container){ "app", .now = { RUN_WAITING, "CrashLoopBackOff" }, .restarts = 12 };
    f->detail = (PodDetail){ &f->container, 1 };
    f->extras.detail = &f->detail;
    f->pod = (Pod){ .object = { .name = "web-1", .kind = KIND_POD }, .extras = &f->extras };
    f->replicas[0] = (Replica){ &f->pod, { .unready_since = START, .exits_since = START }, true };
    f->workload =
        (Workload){ .object = { .namespace = "shop", .name = "web", .kind = KIND_DEPLOYMENT }, .replicas = 1 };
    f->memory = (WorkloadMemory){ .template = 1, .healthy_template = 1, .failing_since = START };
    f->bench.facts = (Facts){
        .object = &f->workload.object,
        .memory = &f->memory,
        .replicas = { f->replicas, 1 },
        .failing = &f->failing,
        .autoscalers = &f->autoscalers,
    };
    return 0;
}

static int tear_down(void **state) {
    Fixture *f = *state;
    policy_done(&f->bench.policy);
    set_done(&f->failing, NULL);
    set_done(&f->autoscalers, NULL);
    free(f);
    return 0;
}

static void each_threshold_is_reached_at_its_very_time(void **state) {
    Fixture *f = *state;
    f->container.restarts = 10;
    assert_due_after(&f->bench, 5 * MINUTE);
    f->container.restarts = 9;
    assert_due_after(&f->bench, 30 * MINUTE);
    set(&f->bench.policy, "DurationThreshold", "2m");
    f->container.restarts = 10;
    assert_due_after(&f->bench, 2 * MINUTE);
}

static void a_restore_starts_the_clock_over(void **state) {
    Fixture *f = *state;
    f->memory.restored_at = START + HOUR;
    assert_due_after(&f->bench, HOUR + 5 * MINUTE);
}

static void reconcile_interval_is_the_longest_wait_for_a_failing_workload(void **state) {
    Fixture *f = *state;
    assert_int_equal(after(&f->bench, 0).recheck, START + MINUTE);
    set(&f->bench.policy, "ReconcileInterval", "7s");
    assert_int_equal(after(&f->bench, 0).recheck, START + 7 * SECOND);
}

static void an_exit_counts_to_the_end_of_the_restart_window(void **state) {
    Fixture *f = *state;
    set(&f->bench.policy, "WatchTerminationReasons", "OOMKilled");
    f->container.now = (Run){ RUN_RUNNING };
    f->container.last = (Run){ RUN_TERMINATED, "OOMKilled", .finished = EPOCH };
    assert_int_equal(after(&f->bench, HOUR).outcome, OUTCOME_DUE);
    assert_int_equal(after(&f->bench, HOUR).recheck, START + HOUR + 1);
    assert_int_equal(after(&f->bench, HOUR + 1).outcome, OUTCOME_WAITING);

    f->container.last.finished = 0;
    set(&f->bench.policy, "RestartWindow", "36500d");
    assert_int_equal(after(&f->bench, HOUR).outcome, OUTCOME_WAITING);
}

static void one_exit_and_health_ever_since_has_not_lasted(void **state) {
    Fixture *f = *state;
    set(&f->bench.policy, "WatchTerminationReasons", "OOMKilled");
    f->pod.ready = true;
    f->container.now = (Run){ RUN_RUNNING };
    f->container.last = (Run){ RUN_TERMINATED, "OOMKilled", .finished = EPOCH + 239 };
    assert_int_equal(after(&f->bench, 30 * MINUTE).outcome, OUTCOME_WAITING);
    f->container.last.finished++;
    assert_due_after(&f->bench, 5 * MINUTE);
}

static void the_time_to_recover_from_a_shared_failure_ends(void **state) {
    Fixture *f = *state;
    f->memory.shared_until = NEVER;
    assert_verdict(after(&f->bench, HOUR), "shared-failure: it failed together with other workloads, and has time");
    assert_true(note_sharing(&f->memory, &f->failing, START + HOUR));
    assert_due_after(&f->bench, HOUR + 15 * MINUTE);
    f->memory.template ++;
    assert_verdict(after(&f->bench, HOUR), "due scale-down");
}

static void a_pause_is_ended_by_a_command_of_its_own_scope(void **state) {
    Fixture *f = *state;
    const Pause pause = { { "prod", "shop", KIND_DEPLOYMENT, "web" }, .until = NEVER };
    f->bench.facts.pause = &pause;
    assert_true(endswith(after(&f->bench, HOUR).obstacle, "reapctl resume deploy/web -n shop --cluster prod"));

    f->bench.facts.pause = &(Pause){ .until = START + DAY, .actor = "ana", .reason = "upgrade" };
    assert_verdict(after(&f->bench, HOUR), "paused: paused by ana until ");
    assert_true(endswith(after(&f->bench, HOUR).obstacle, ": upgrade. To go on: reapctl resume"));
}

static void a_contest_is_forgotten_a_day_after_its_first_round(void **state) {
    Fixture *f = *state;
    f->memory.comeback_manager = "argocd-controller";
    f->memory.comebacks[0] = START + HOUR;
    assert_int_equal(after(&f->bench, 2 * HOUR).outcome, OUTCOME_DUE);

    f->memory.comebacks[1] = START;
    assert_int_equal(after(&f->bench, 2 * HOUR).guard, GUARD_CONTESTED);
    assert_non_null(strstr(after(&f->bench, 2 * HOUR).obstacle, "ignoreDifferences"));
    assert_due_after(&f->bench, DAY);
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
    assert_int_equal(after(&f->bench, HOUR).guard, GUARD_SHARED_FAILURE);

    f->others[1].failing_since++;
    assert_int_equal(after(&f->bench, HOUR).outcome, OUTCOME_DUE);

    f->memory.failing_registry = f->others[0].failing_registry = f->others[1].failing_registry = "registry.example";
    assert_int_equal(after(&f->bench, HOUR).guard, GUARD_SHARED_FAILURE);

    f->others[0].template ++;
    assert_int_equal(after(&f->bench, HOUR).outcome, OUTCOME_DUE);
    f->others[0].template --;
    f->memory.template ++;
    assert_int_equal(after(&f->bench, HOUR).outcome, OUTCOME_DUE);
}

static void the_others_in_a_large_outage_are_not_all_counted(void **state) {
    Fixture *f = *state;
    CLEANUP_FREE WorkloadMemory *others = xcalloc(UINT8_MAX, sizeof *others);
    for (uint8_t index = 0; index < UINT8_MAX; index++) {
        others[index] = f->memory;
        others[index].uid.bytes[0] = index + 1;
        set_put(&f->failing, &others[index]);
    }
    Verdict verdict = after(&f->bench, HOUR);
    assert_int_equal(verdict.guard, GUARD_SHARED_FAILURE);
    assert_non_null(strstr(verdict.obstacle, "100 or more other workloads"));
    set_done(&f->failing, NULL);
}

static void the_waits_after_a_mass_failure_and_a_spent_limit_end_on_time(void **state) {
    Fixture *f = *state;
    f->bench.facts.node_counts = (NodeCounts){ .total = 9, .recent = 4, .limit = 2, .quiet_until = NEVER };
    assert_verdict(after(&f->bench, DAY), "mass-failure: 4 of 9 nodes turned not Ready within a day");
    f->bench.facts.node_counts.quiet_until = START + HOUR;
    assert_due_after(&f->bench, HOUR);

    f->bench.facts.rate = (Rate){ 2, 3 * HOUR };
    f->bench.facts.quota = (Quota){ START, 1 };
    assert_int_equal(after(&f->bench, HOUR).outcome, OUTCOME_DUE);
    f->bench.facts.quota.spent = 2;
    assert_int_equal(after(&f->bench, 3 * HOUR - 1).guard, GUARD_RATE_LIMIT);
    assert_int_equal(after(&f->bench, 3 * HOUR - 1).recheck, START + 3 * HOUR);
}

static void allow_lifts_only_the_guards_that_may_be_lifted(void **state) {
    Fixture *f = *state;
    f->bench.policy.allow = ALL_BITS;
    f->workload.critical = f->workload.keda = true;
    assert_int_equal(after(&f->bench, HOUR).outcome, OUTCOME_DUE);
    f->bench.facts.stale = "it is old";
    assert_int_equal(after(&f->bench, HOUR).guard, GUARD_STALE_VIEW);
    f->workload.deletes_volumes = true;
    assert_int_equal(after(&f->bench, HOUR).guard, GUARD_DELETES_VOLUMES);
}

static Lookup fail_lookup(void *kind, LookupQuery query) {
    return (Lookup){ .error = query.kind == *(Kind *)kind ? "refused" : NULL };
}

static void the_guards_of_a_stop_cover_the_deletion_of_an_outdated_pod(void **state) {
    Fixture *f = *state;
    f->workload.object.kind = KIND_STATEFUL_SET;
    f->workload.ordered_ready = true;
    f->workload.revision = "new";
    f->pod.object.labels = "controller-revision-hash\0old\0";
    assert_verdict(after(&f->bench, HOUR), "due replace-pod");

    const Workload workload = f->workload;
    const Facts facts = f->bench.facts;
#define assert_withheld(change, words)                                                                                 \
    do {                                                                                                               \
        change;                                                                                                        \
        assert_verdict(after(&f->bench, HOUR), words);                                                                 \
        f->workload = workload;                                                                                        \
        f->bench.facts = facts;                                                                                        \
    } while (false)
    assert_withheld(f->workload.object.namespace = "rook-ceph", "infrastructure");
    assert_withheld(f->workload.foreign.owner = "a label", "operator-owned");
    assert_withheld(f->workload.foreign.protection = "a mark", "do-not-disrupt");
    assert_withheld(f->bench.facts.replicas.with_ephemeral_data = &f->pod, "deletes-volumes");
    assert_withheld(f->workload.critical = true, "critical");
    assert_withheld(f->bench.facts.node_counts.quiet_until = NEVER, "mass-failure");
    assert_withheld(f->bench.facts.needs_approval = true, "approval: it waits");
    assert_withheld(f->bench.facts.denied_by = "ana", "approval: denied");
    set(&f->bench.policy, "Window", "Mon UTC");
    assert_withheld(f->bench.facts.beginning = &f->bench.policy, "window");

    Kind refused = KIND_CLAIM;
    f->bench.facts.replicas.have_claims = true;
    f->bench.facts.look_up = fail_lookup;
    f->bench.facts.look_up_userdata = &refused;
    assert_verdict(after(&f->bench, HOUR), "deletes-volumes: cannot tell");
    refused = KIND_SERVICE;
    assert_verdict(after(&f->bench, HOUR), "infrastructure: cannot tell");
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

static void a_pod_with_no_memory_or_a_new_template_starts_its_clock_anew(void **state) {
    Fixture *f = *state;
    f->memory.template_since = START + HOUR;
    assert_due_after(&f->bench, HOUR + 5 * MINUTE);
    f->replicas[0].memory.trouble_since = START + 2 * HOUR;
    assert_due_after(&f->bench, 2 * HOUR + 5 * MINUTE);
    f->replicas[0].memory = (PodMemory){ 0 };
    assert_int_equal(after(&f->bench, DAY).due, START + DAY + 5 * MINUTE);

    set(&f->bench.policy, "MinFailing", "0s");
    f->memory.template_since = START + DAY + SECOND; /* by the clock of an earlier process */
    assert_verdict(after(&f->bench, DAY), "due scale-down");
}

static void a_pod_that_waits_and_exits_has_failed_since_the_first_of_the_two(void **state) {
    Fixture *f = *state;
    f->replicas[0].memory.unready_since = START + 20 * MINUTE;
    f->container.last = (Run){ RUN_TERMINATED, "OOMKilled", .finished = EPOCH };
    assert_due_after(&f->bench, 25 * MINUTE);
    set(&f->bench.policy, "WatchTerminationReasons", "OOMKilled");
    assert_due_after(&f->bench, 5 * MINUTE);
    assert_string_equal(after(&f->bench, HOUR).reason, "CrashLoopBackOff");

    f->container.now = (Run){ RUN_RUNNING };
    f->replicas[0].memory.unready_since = 0;
    assert_verdict(after(&f->bench, HOUR), "due scale-down: 1 of 1 pod exiting with OOMKilled, 12 restarts.");
    f->container.restarts = 9;
    assert_verdict(after(&f->bench, HOUR), "waiting: no pod is failing at this moment");
    assert_words(f->bench.shown,
                 "fails WatchTerminationReasons: container app exited with OOMKilled 1h ago, 9 restarts");
}

static void what_puts_a_workload_out_of_scope_is_named(void **state) {
    Fixture *f = *state;
    Object shop = { .name = "shop", .kind = KIND_NAMESPACE, .labels = "team\0sales\0" };
    f->bench.facts.namespace = &shop;
    f->workload.object.labels = "tier\0web\0";

    static const char *const cases[][4] = {
        { "Targets", "CronJob", "Deployment", "ignored: Deployment is not in Targets." },
        { "ExcludeNamespaces", "shop", "blog", "ignored: namespace shop is in ExcludeNamespaces." },
        { "NamespaceSelector", "team=ops", "team", "ignored: Namespace shop does not match NamespaceSelector." },
        { "ExcludeWorkloadSelector", "tier", "tier=db", "ignored: Deployment web matches ExcludeWorkloadSelector." },
    };
    for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
        set(&f->bench.policy, cases[i][0], cases[i][1]);
        assert_verdict(after(&f->bench, HOUR), cases[i][3]);
        assert_false(crash_loop_covers(&f->bench.facts, &f->bench.policy));
        set(&f->bench.policy, cases[i][0], cases[i][2]);
        assert_verdict(after(&f->bench, HOUR), "due scale-down");
        assert_true(crash_loop_covers(&f->bench.facts, &f->bench.policy));
    }

    f->workload.stopped = true;
    assert_verdict(after(&f->bench, HOUR), "ignored: someone else has stopped it.");
    f->workload.stopped = false;
    f->workload.object.deleted = EPOCH;
    assert_verdict(after(&f->bench, HOUR), "ignored: it is being deleted.");
    f->pod.object.ignored = true;
    assert_verdict(after(&f->bench, HOUR), "ignored: Pod web-1 has reapd/ignore.");
    shop.ignored = true;
    assert_verdict(after(&f->bench, HOUR), "ignored: Namespace shop has reapd/ignore.");
    f->workload.object.ignored = true;
    assert_verdict(after(&f->bench, HOUR), "ignored: Deployment web has reapd/ignore.");
}

static void a_workload_with_no_failing_pod_is_healthy_only_once_that_is_proved(void **state) {
    Fixture *f = *state;
    f->memory.failing_reason = "CrashLoopBackOff";
    f->container.now.reason = "NoSuchReason";
    f->replicas[1] = f->replicas[0];
    f->bench.facts.replicas.count = 2;
    assert_verdict(after(&f->bench, HOUR), "ignored: a pod is in NoSuchReason, which is not in WatchReasons.");

    f->pod.extras = NULL;
    assert_verdict(after(&f->bench, HOUR), "waiting: no pod is failing at this moment");
    f->bench.facts.replicas = (Replicas){ .left_out = 1 };
    assert_verdict(after(&f->bench, HOUR), "waiting: no pod is failing at this moment");
    f->bench.facts.replicas.left_out = 0;
    assert_verdict(after(&f->bench, HOUR), "ignored: its controller has made no pod");
    f->memory.failing_since = 0;
    f->bench.facts.replicas = (Replicas){ f->replicas, 1 };
    assert_verdict(after(&f->bench, HOUR), "healthy: none of its 1 pod is failing.");
}

static void all_replicas_must_have_failed_for_min_failing_and_perhaps_in_one_container(void **state) {
    Fixture *f = *state;
    Container containers[] = { { "app", .now = { RUN_RUNNING } }, { "cache", .now = f->container.now } };
    PodDetail detail = { containers, 2 };
    Pod second = { .object = { .name = "web-2", .kind = KIND_POD }, .extras = &(PodExtras){ .detail = &detail } };
    f->replicas[1] = f->replicas[0];
    f->replicas[0] = (Replica){ &second, { .unready_since = START + HOUR }, true };
    f->bench.facts.replicas.count = 2;
    assert_due_after(&f->bench, HOUR + 5 * MINUTE);

    set(&f->bench.policy, "FailureCorrelation", "Container");
    assert_verdict(after(&f->bench, DAY), "waiting: no one container fails in every pod.");
    containers[0].now = f->container.now;
    assert_verdict(after(&f->bench, DAY), "due scale-down: 2 of 2 pods in CrashLoopBackOff, 12 restarts.");

    second.extras = NULL;
    assert_verdict(after(&f->bench, DAY), "waiting: 1 of 2 pods are failing, but not web-2.");
    set(&f->bench.policy, "AllReplicasFailing", "no");
    assert_due_after(&f->bench, 5 * MINUTE);
}

static void an_older_job_dates_the_failure_of_a_cronjob_but_its_newest_decides(void **state) {
    Fixture *f = *state;
    f->workload.object.kind = KIND_CRON_JOB;
    f->workload.keda = true;
    f->replicas[0].current = false;
    set(&f->bench.policy, "FailureCorrelation", "Container");
    assert_verdict(after(&f->bench, HOUR), "waiting: its newest Job has no failing pod.");
    set(&f->bench.policy, "AllReplicasFailing", "no");
    assert_verdict(after(&f->bench, HOUR), "due suspend: 1 of 1 pod in CrashLoopBackOff");

    set(&f->bench.policy, "AllReplicasFailing", "yes");
    f->replicas[1] = (Replica){ &f->pod, { .unready_since = START + 4 * MINUTE }, true };
    f->bench.facts.replicas.count = 2;
    assert_due_after(&f->bench, 5 * MINUTE);
}

static void a_cronjob_is_not_called_healthy_between_the_failed_pods_of_a_job(void **state) {
    Fixture *f = *state;
    Job job = { .object.kind = KIND_JOB };
    f->workload.object.kind = KIND_CRON_JOB;
    f->memory.failing_since = 0;
    f->pod.object.owner = &(Owner){ 0 };
    f->bench.facts.replicas = (Replicas){ .left_out = 1, .newest_job = &job, .failed_pod = &f->pod };
    assert_verdict(after(&f->bench, HOUR), "ignored: pod web-1 has failed, and its Job tries again");
    job.finished = EPOCH;
    assert_verdict(after(&f->bench, HOUR), "healthy");
}

static void only_the_autoscaler_of_this_very_workload_shows_that_keda_manages_it(void **state) {
    Fixture *f = *state;
    Atom shop = f->workload.object.namespace;
    Autoscaler autoscalers[] = {
        { { { { 1 } }, shop }, "web", KIND_DEPLOYMENT, .keda = false },
        { { { { 2 } }, "blog" }, "web", KIND_DEPLOYMENT, .keda = true },
        { { { { 3 } }, shop }, "web", KIND_STATEFUL_SET, .keda = true },
        { { { { 4 } }, shop }, "api", KIND_DEPLOYMENT, .keda = true },
    };
    for (size_t i = 0; i < ELEMENTSOF(autoscalers); i++)
        set_put(&f->autoscalers, &autoscalers[i]);
    assert_verdict(after(&f->bench, HOUR), "due scale-down");
    f->bench.facts.unknown[KIND_AUTOSCALER] = "403";
    assert_verdict(after(&f->bench, HOUR), "contested: cannot tell whether KEDA manages it: 403.");
    autoscalers[0].keda = true;
    assert_verdict(after(&f->bench, HOUR), "contested: KEDA manages its replicas");
}

static void the_remedy_fits_the_manager_and_the_kind_of_policy(void **state) {
    Fixture *f = *state;
    static const char *const remedies[][2] = {
        { "kustomize-controller", "flux suspend" },
        { "helm-controller", "driftDetection.ignore" },
        { "flux-client-side-apply", "flux suspend" },
        { "terraform", "where it is defined. Allow=contested lifts this guard" },
    };
    f->memory.comebacks[1] = START;
    for (size_t i = 0; i < ELEMENTSOF(remedies); i++) {
        f->memory.comeback_manager = remedies[i][0];
        assert_words(after(&f->bench, HOUR).obstacle, remedies[i][1]);
    }

    f->workload.critical = true;
    f->bench.policy.object_uid = xstrdup("1");
    assert_words(after(&f->bench, HOUR).obstacle, "annotation reapd/allow=critical lifts this guard");
    f->workload.object.owner = &(Owner){ .kind = "Kafka", .name = "main" };
    assert_verdict(after(&f->bench, HOUR), "operator-owned: Kafka main controls it");
    f->bench.facts.wrong_cluster = "it is staging";
    assert_verdict(after(&f->bench, HOUR), "wrong-cluster: it is staging.");
    assert_words(f->bench.shown, "fails contested");
}

static void without_retries_a_hold_ends_by_itself_only_after_a_change_and_with_the_leave_of_its_policy(void **state) {
    Fixture *f = *state;
    f->bench.rule = rule_held;
    set(&f->bench.policy, "RetryAfter", "off");
    set(&f->bench.policy, "RestoreOnChange", "no");
    f->workload.marks = &(Marks){ .reason = "pods failing" };
    assert_verdict(after(&f->bench, HOUR), "held: its annotations say that it was stopped: pods failing.");

    f->memory.hold = &(Record){ .id = 7, .time = START, .message = (char[]){ "it crashed" } };
    f->memory.changed_while_held = true;
    assert_words(after(&f->bench, HOUR).finding,
                 "has changed since. RetryAfter is off. To restore it: reapctl restore 7");
    assert_verdict(rule_held(&f->bench.facts, NULL, NULL), "held: stopped at");
    set(&f->bench.policy, "RestoreOnChange", "yes");
    assert_verdict(after(&f->bench, HOUR), "due restore: its pod template changed.");
    f->memory.template_since = START + HOUR + SECOND; /* by the clock of an earlier process */
    assert_verdict(after(&f->bench, HOUR), "due restore: its pod template changed.");
    f->workload.object.ignored = true;
    assert_words(after(&f->bench, HOUR).finding, "It is not retried, because it has reapd/ignore");
    f->workload.object.ignored = false;
    f->memory.changed_while_held = false;
    assert_words(after(&f->bench, HOUR).finding, "has not changed since");
}

static void assert_outranks(Verdict winner, Verdict loser) {
    assert_true(verdict_outranks(&winner, &loser));
    assert_false(verdict_outranks(&loser, &winner));
}

static void a_fence_an_earlier_time_and_a_section_come_first(UNUSED void **state) {
    const Policy a = { (char[]){ "a" }, POLICY_NODES }, z = { (char[]){ "z" }, POLICY_NODES };
    assert_outranks((Verdict){ OUTCOME_DUE, &z, ACTION_FENCE }, (Verdict){ OUTCOME_DUE, &a, ACTION_DELETE_NODE });
    assert_outranks((Verdict){ OUTCOME_WAITING, &z, .due = 1 }, (Verdict){ OUTCOME_WAITING, &a, .due = 2 });
    assert_outranks((Verdict){ OUTCOME_WAITING, &a, .due = 1 }, (Verdict){ OUTCOME_WAITING, &z, .due = 1 });
    assert_outranks((Verdict){ OUTCOME_DUE, &z, .dry_run = true }, (Verdict){ OUTCOME_WAITING, &a });

    const Policy section = { a.name, POLICY_CRASH_LOOP }, object = { a.name, POLICY_CRASH_LOOP, .object_uid = z.name };
    assert_outranks((Verdict){ OUTCOME_DUE, &section }, (Verdict){ OUTCOME_DUE, &object });
}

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
        TEST(the_others_in_a_large_outage_are_not_all_counted),
        TEST(the_waits_after_a_mass_failure_and_a_spent_limit_end_on_time),
        TEST(allow_lifts_only_the_guards_that_may_be_lifted),
        TEST(the_guards_of_a_stop_cover_the_deletion_of_an_outdated_pod),
        cmocka_unit_test(each_step_of_the_order_beats_all_later_ones),
        TEST(a_pod_with_no_memory_or_a_new_template_starts_its_clock_anew),
        TEST(a_pod_that_waits_and_exits_has_failed_since_the_first_of_the_two),
        TEST(what_puts_a_workload_out_of_scope_is_named),
        TEST(a_workload_with_no_failing_pod_is_healthy_only_once_that_is_proved),
        TEST(all_replicas_must_have_failed_for_min_failing_and_perhaps_in_one_container),
        TEST(an_older_job_dates_the_failure_of_a_cronjob_but_its_newest_decides),
        TEST(a_cronjob_is_not_called_healthy_between_the_failed_pods_of_a_job),
        TEST(only_the_autoscaler_of_this_very_workload_shows_that_keda_manages_it),
        TEST(the_remedy_fits_the_manager_and_the_kind_of_policy),
        TEST(without_retries_a_hold_ends_by_itself_only_after_a_change_and_with_the_leave_of_its_policy),
        cmocka_unit_test(a_fence_an_earlier_time_and_a_section_come_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
