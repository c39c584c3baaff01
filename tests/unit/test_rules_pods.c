/* [StuckPods] and its guards. */
#include "rules_support.h"

/* A pod of a ReplicaSet whose deadline is START, on a node that is Ready. */
typedef struct Fixture {
    Bench bench;
    Owner owner;
    PodDetail detail;
    PodExtras extras;
    Pod pod;
    Object namespace;
    Node node;
} Fixture;

static int set_up(void **state) {
    Fixture *f = *state = NEW(Fixture);
    f->bench.rule = rule_stuck_pod;
    policy_init(&f->bench.policy, POLICY_STUCK_PODS, "stuck");
    f->owner.kind = "ReplicaSet";
    f->extras.detail = &f->detail;
    f->pod = (Pod){
        .object = { .namespace = "shop", .name = "api", .kind = KIND_POD, .owner = &f->owner, .deleted = EPOCH },
        .node = "metal-1",
        .extras = &f->extras,
    };
    f->namespace = (Object){ .name = "shop", .kind = KIND_NAMESPACE };
    f->node.ready = READY_TRUE;
    f->bench.facts =
        (Facts){ .object = &f->pod.object, .namespace = &f->namespace, .node = &f->node, .cluster = "prod" };
    return 0;
}

static int tear_down(void **state) {
    Fixture *f = *state;
    policy_done(&f->bench.policy);
    strv_free(f->detail.finalizers);
    free(f);
    return 0;
}

static void extra_grace_counts_from_the_deadline(void **state) {
    Fixture *f = *state;
    assert_verdict(after(&f->bench, -20 * SECOND), "waiting force-delete: Terminating, with its deadline in 20s.");
    assert_due_after(&f->bench, MINUTE);
    assert_verdict(after(&f->bench, HOUR), "due force-delete: Terminating for 1h past its deadline.");
    f->pod.object.deleted = 0;
    assert_verdict(after(&f->bench, HOUR), "healthy: it is not Terminating.");
}

static void what_puts_a_pod_out_of_scope_is_named(void **state) {
    Fixture *f = *state;
    f->namespace.labels = "team\0sales\0";
    f->pod.object.labels = "tier\0web\0";
    static const char *const cases[][4] = {
        { "OwnerKinds", "Job", "", "ignored: its controller is ReplicaSet, which OwnerKinds does not admit." },
        { "PodExcludeSelector", "tier", "tier=db", "ignored: Pod api matches PodExcludeSelector." },
        { "NamespaceExcludeRegex", "ho", "^ho", "ignored: namespace shop matches NamespaceExcludeRegex." },
        { "NamespaceIncludeRegex", "^ho", "ho", "ignored: namespace shop does not match NamespaceIncludeRegex." },
        { "NamespaceExcludeSelector", "team", "!team", "ignored: Namespace shop matches NamespaceExcludeSelector." },
        { "NamespaceIncludeSelector", "!team", "team", "ignored: Namespace shop does not match NamespaceInclude" },
    };
    for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
        set(&f->bench.policy, cases[i][0], cases[i][1]);
        assert_verdict(after(&f->bench, HOUR), cases[i][3]);
        set(&f->bench.policy, cases[i][0], cases[i][2]);
        assert_verdict(after(&f->bench, HOUR), "due force-delete");
    }

    f->bench.facts.namespace = NULL;
    f->bench.facts.stale = "its namespace is not in the view";
    assert_verdict(after(&f->bench, HOUR), "stale-view: its namespace is not in the view.");

    f->pod.object.owner = NULL;
    set(&f->bench.policy, "OwnerKinds", "Job");
    assert_verdict(after(&f->bench, HOUR), "ignored: its controller is absent");
}

static void a_regex_that_cannot_be_decided_spares_the_pod_whichever_way_it_selects(void **state) {
    Fixture *f = *state;
    f->pod.object.namespace = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa-b";
    static const char *const keys[] = { "NamespaceIncludeRegex", "NamespaceExcludeRegex" };
    for (size_t i = 0; i < ELEMENTSOF(keys); i++) {
        set(&f->bench.policy, keys[i], "^(a+)+$");
        Verdict verdict = after(&f->bench, HOUR);
        assert_int_equal(verdict.outcome, OUTCOME_IGNORED);
        assert_words(verdict.finding, "takes too long to match against");
        set(&f->bench.policy, keys[i], "");
    }
}

static void a_pod_with_a_volume_goes_only_if_its_node_cannot_be_writing_unseen(void **state) {
    Fixture *f = *state;
    f->pod.persistent = true;
    assert_verdict(after(&f->bench, HOUR), "volume-attached: it has a persistent volume, and may still be running");
    f->pod.exited = true;
    assert_verdict(after(&f->bench, HOUR), "due force-delete");
    f->node.ready = READY_UNKNOWN;
    assert_verdict(after(&f->bench, HOUR), "volume-attached: it has a persistent volume, and its node metal-1 is not");
    f->node.taints = &(Taint){ OUT_OF_SERVICE_TAINT, .effect = "NoExecute" };
    f->node.n_taints = 1;
    assert_verdict(after(&f->bench, HOUR), "due force-delete");

    f->bench.facts.unknown[KIND_NODE] = "403";
    assert_words(after(&f->bench, HOUR).obstacle, "the state of its node metal-1 is unknown: 403");
    f->bench.facts.unknown[KIND_NODE] = NULL;
    f->bench.facts.node = NULL;
    assert_words(after(&f->bench, HOUR).obstacle, "is gone but not known to be off");
    f->pod.node = NULL;
    assert_verdict(after(&f->bench, HOUR), "due force-delete");
}

static void a_finalizer_comes_with_the_remedy_that_fits_it(void **state) {
    Fixture *f = *state;
    f->pod.mirror = true;
    assert_verdict(after(&f->bench, HOUR), "mirror-pod: it only mirrors a static pod");
    strv_add(&f->detail.finalizers, "example.com/hold");
    assert_verdict(after(&f->bench, HOUR), "finalizer: held by the finalizer example.com/hold, so");
    strv_add(&f->detail.finalizers, "batch.kubernetes.io/job-tracking");
    assert_words(after(&f->bench, HOUR).obstacle, "check the kubelet on metal-1");
    f->node.ready = READY_UNKNOWN;
    assert_words(after(&f->bench, HOUR).obstacle, "reapctl confirm-off metal-1");
    f->pod.finished = true;
    assert_words(after(&f->bench, HOUR).obstacle, "check kube-controller-manager");
}

static void a_pod_of_which_only_the_metadata_is_known_is_kept(void **state) {
    Fixture *f = *state;
    f->pod.extras = NULL;
    f->bench.facts.stale = "it could not be decoded";
    assert_verdict(after(&f->bench, HOUR), "stale-view: it could not be decoded.");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(extra_grace_counts_from_the_deadline),
        TEST(what_puts_a_pod_out_of_scope_is_named),
        TEST(a_regex_that_cannot_be_decided_spares_the_pod_whichever_way_it_selects),
        TEST(a_pod_with_a_volume_goes_only_if_its_node_cannot_be_writing_unseen),
        TEST(a_finalizer_comes_with_the_remedy_that_fits_it),
        TEST(a_pod_of_which_only_the_metadata_is_known_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
