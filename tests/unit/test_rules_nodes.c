/* [Nodes] and its guards: removal, fencing, and the return of a node that was off. */
#include "rules_support.h"
#include "track/contents.h"

/* An old node that has been unreachable since START, and two that are Ready. Nothing runs on it. */
typedef struct Fixture {
    Bench bench;
    Node node, others[2];
    Taint taint;
    Set nodes, volumes;
} Fixture;

static int set_up(void **state) {
    Fixture *f = *state = NEW(Fixture);
    f->bench.rule = rule_node;
    policy_init(&f->bench.policy, POLICY_NODES, "nodes");
    f->node = (Node){
        .object = { .name = "metal-1", .kind = KIND_NODE, .created = EPOCH - 86400 },
        .taints = &f->taint,
        .ready = READY_UNKNOWN,
    };
    set_put(&f->nodes, &f->node);
    for (uint8_t index = 0; index < 2; index++) {
        f->others[index] = (Node){ .object = { { { index + 1 } }, .name = "other" }, .ready = READY_TRUE };
        set_put(&f->nodes, &f->others[index]);
    }
    f->bench.facts = (Facts){
        .cluster = "prod",
        .object = &f->node.object,
        .node = &f->node,
        .node_memory.since = START,
        .nodes = &f->nodes,
        .volumes = &f->volumes,
        .fence_device = "metal-*",
        .lease.heard = START - MINUTE,
    };
    return 0;
}

static int tear_down(void **state) {
    Fixture *f = *state;
    policy_done(&f->bench.policy);
    strv_free(f->node.finalizers);
    set_done(&f->nodes, NULL);
    set_done(&f->volumes, NULL);
    free(f);
    return 0;
}

static void taint(Fixture *f, const char *key) {
    f->taint = (Taint){ key, .effect = "NoExecute" };
    f->node.n_taints = 1;
}

static void only_fence_after(Fixture *f, const char *time) {
    set(&f->bench.policy, "Reap", "");
    set(&f->bench.policy, "FenceAfter", time);
}

static void a_dead_node_goes_when_it_is_old_enough_and_reap_lists_its_state(void **state) {
    Fixture *f = *state;
    assert_due_after(&f->bench, 15 * MINUTE);
    f->node.object.created = EPOCH;
    assert_due_after(&f->bench, 30 * MINUTE);
    f->node.ready = READY_FALSE;
    assert_verdict(after(&f->bench, HOUR), "kubelet-alive");
    set(&f->bench.policy, "Allow", "kubelet-alive");
    assert_verdict(after(&f->bench, HOUR), "due delete-node: not Ready for 1h.");
    f->node.object.created = 0;
    assert_verdict(after(&f->bench, DAY), "waiting delete-node");

    set(&f->bench.policy, "Reap", "unreachable empty");
    assert_verdict(after(&f->bench, HOUR), "ignored: not Ready for 1h, but Reap does not list not-ready.");
    f->node.ready = READY_ABSENT;
    assert_verdict(after(&f->bench, HOUR), "healthy: it has no Ready condition yet.");
}

static void both_timeouts_start_over_after_a_mass_failure_or_a_power_on(void **state) {
    Fixture *f = *state;
    f->bench.facts.node_counts = (NodeCounts){ .total = 3, .unhealthy = 2, .limit = 1, .too_many_down = true };
    assert_verdict(after(&f->bench, HOUR), "mass-failure: 2 of 3 nodes are not Ready");
    f->bench.facts.node_counts = (NodeCounts){ .total = 3, .unhealthy = 1, .limit = 1, .calm_since = START + HOUR };
    assert_due_after(&f->bench, HOUR + 15 * MINUTE);

    only_fence_after(f, "5m");
    assert_due_after(&f->bench, HOUR + 5 * MINUTE);
    assert_verdict(after(&f->bench, 2 * HOUR), "due fence: unreachable for 1h since a mass failure ended, and");
    f->bench.facts.powered_on = START + 2 * HOUR;
    assert_due_after(&f->bench, 2 * HOUR + 5 * MINUTE);
    assert_verdict(after(&f->bench, 3 * HOUR), "due fence: unreachable for 1h since it was powered on, and");
    taint(f, OUT_OF_SERVICE_TAINT);
    f->bench.facts.node_memory.came_back = true;
    assert_due_after(&f->bench, 2 * HOUR + 15 * MINUTE);
}

static void a_listed_taint_needs_no_wait_but_the_taint_of_a_fence_is_not_one(void **state) {
    Fixture *f = *state;
    set(&f->bench.policy, "UnhealthyTaints", OUT_OF_SERVICE_TAINT " example.com/worn");
    assert_due_after(&f->bench, 15 * MINUTE);
    taint(f, OUT_OF_SERVICE_TAINT);
    assert_verdict(after(&f->bench, 0), "due delete-node: has the taint " OUT_OF_SERVICE_TAINT);
    assert_verdict(after(&f->bench, HOUR), "due delete-node: unreachable for 1h.");

    f->node.annotations = OFF_KEY "\0fenced\0";
    assert_verdict(after(&f->bench, HOUR), "ignored: fenced, and not Ready for 1h, but Reap does not list fenced.");
    set(&f->bench.policy, "Reap", "fenced empty");
    assert_due_after(&f->bench, 15 * MINUTE);
    f->node.ready = READY_TRUE;
    f->bench.facts.node_memory.empty_since = START;
    assert_verdict(after(&f->bench, HOUR), "healthy: it is Ready.");
}

static void a_protection_matches_key_and_value_and_does_not_hold_up_a_deletion(void **state) {
    Fixture *f = *state;
    set(&f->bench.policy, "ProtectionLabels", "tier=gold keep=");
    f->node.object.labels = "keep\0no\0tier\0golden\0";
    assert_verdict(after(&f->bench, HOUR), "due delete-node");
    f->node.object.labels = "keep\0\0";
    assert_verdict(after(&f->bench, HOUR), "ignored: it is protected by keep=.");

    f->node.object.deleted = EPOCH;
    assert_verdict(after(&f->bench, HOUR), "ignored: it is terminating, held by no finalizer");
    strv_add(&f->node.finalizers, "example.com/backup");
    strv_add(&f->node.finalizers, "example.com/drain");
    set(&f->bench.policy, "RemovableFinalizers", "example.com/drain");
    set(&f->bench.policy, "FenceAfter", "5m");
    assert_due_after(&f->bench, 15 * MINUTE);
    assert_verdict(after(&f->bench, HOUR), "due remove-finalizers: terminating for 1h, held by example.com/drain.");
    set(&f->bench.policy, "EnableFinalizerCleanup", "no");
    assert_verdict(after(&f->bench, HOUR), "ignored: it is terminating, and EnableFinalizerCleanup is off.");
}

static void prometheus_speaks_for_unwatched_time_but_not_against_what_was_seen(void **state) {
    Fixture *f = *state;
    set(&f->bench.policy, "Reap", "empty");
    f->node.ready = READY_TRUE;
    assert_int_equal(after(&f->bench, HOUR).due, START + HOUR + 10 * MINUTE);
    f->bench.facts.node_memory.empty_since = START;
    assert_due_after(&f->bench, 10 * MINUTE);

    NodeUsage usage = { .span = 10 * MINUTE };
    f->bench.facts.usage = &usage;
    assert_due_after(&f->bench, 10 * MINUTE);
    usage.unbroken = true;
    assert_words(after(&f->bench, 0).finding, "with Prometheus as the witness of the last 10m");
    f->bench.facts.node_memory.last_used = START - MINUTE;
    assert_due_after(&f->bench, 9 * MINUTE);

    usage = (NodeUsage){ .span = 10 * MINUTE, .used = (char *[]){ (char[]){ "metal-1" }, NULL } };
    assert_verdict(after(&f->bench, 9 * MINUTE), "prometheus: Prometheus saw a pod on it within the last 10m");
    usage = (NodeUsage){ .error = (char[]){ "HTTP 502" } };
    assert_verdict(after(&f->bench, 9 * MINUTE), "prometheus: HTTP 502. No node is removed");
    usage = (NodeUsage){ .awaited = true };
    assert_words(after(&f->bench, 9 * MINUTE).finding, "Prometheus has not answered yet");
    assert_int_equal(after(&f->bench, HOUR).outcome, OUTCOME_WAITING);

    f->bench.facts.pods = &(Pod){ .object = { .namespace = "shop", .name = "api" } };
    assert_verdict(after(&f->bench, HOUR), "healthy: it is Ready.");
    assert_words(f->bench.shown, "fails MinEmptyDuration: it runs shop/api");
}

static void a_fence_needs_a_device_and_a_lease_that_has_run_out(void **state) {
    Fixture *f = *state;
    only_fence_after(f, "5m");
    assert_due_after(&f->bench, 5 * MINUTE);
    f->bench.facts.lease.heard = START + HOUR;
    assert_due_after(&f->bench, HOUR + 5 * MINUTE);
    only_fence_after(f, "1s");
    assert_due_after(&f->bench, HOUR + 40 * SECOND);

    f->bench.facts.lease.heard = 0;
    assert_verdict(after(&f->bench, DAY), "ignored");
    assert_words(f->bench.shown, "fails kubelet Lease: it has no Lease");
    f->bench.facts.unknown[KIND_LEASE] = "403";
    assert_verdict(after(&f->bench, DAY), "stale-view: cannot tell whether its kubelet is silent: 403.");
    f->bench.facts.fence_device = NULL;
    assert_verdict(after(&f->bench, DAY), "ignored");
    assert_words(f->bench.shown, "no [Fence] section names it");
}

static void a_kubelet_that_had_the_last_word_is_watched_before_it_counts_as_silent(void **state) {
    Fixture *f = *state;
    only_fence_after(f, "5m");
    f->node.ready = READY_FALSE;
    f->bench.facts.lease = (LeaseMemory){ .heard = START + HOUR };
    assert_verdict(after(&f->bench, HOUR), "ignored");
    assert_int_equal(after(&f->bench, HOUR).recheck, START + HOUR + 40 * SECOND);
    assert_due_after(&f->bench, HOUR + 5 * MINUTE);
    f->bench.facts.lease.watched_since = START + DAY;
    assert_due_after(&f->bench, DAY + 15 * SECOND);
    f->bench.facts.lease.duration = 400;
    assert_due_after(&f->bench, DAY + 150 * SECOND);
}

static void of_a_fence_and_a_removal_the_earlier_is_announced_and_the_fence_done_first(void **state) {
    Fixture *f = *state;
    set(&f->bench.policy, "FenceAfter", "20m");
    assert_verdict(after(&f->bench, 0), "waiting delete-node");
    assert_verdict(after(&f->bench, HOUR), "due fence");
    set(&f->bench.policy, "FenceAfter", "5m");
    assert_verdict(after(&f->bench, 0), "waiting fence");
    taint(f, OUT_OF_SERVICE_TAINT);
    assert_verdict(after(&f->bench, HOUR), "due delete-node");
    f->node.ready = READY_TRUE;
    assert_verdict(after(&f->bench, HOUR), "healthy");
}

static void the_control_plane_is_known_by_label_annotation_or_taint(void **state) {
    Fixture *f = *state;
    Facts *facts = &f->bench.facts;
    taint(f, "node-role.kubernetes.io/master");
    facts->roles = declared_roles(&f->node, NULL);
    assert_verdict(after(&f->bench, HOUR), "control-plane: it belongs to the control plane (node-role.");
    f->node.n_taints = 0;
    f->node.annotations = "etcd.k3s.cattle.io/node-name\0metal-1\0";
    facts->roles |= declared_roles(&f->node, NULL);
    assert_verdict(after(&f->bench, HOUR), "control-plane: it belongs to the control plane (etcd.k3s.");

    only_fence_after(f, "5m");
    assert_verdict(after(&f->bench, HOUR), "control-plane-fence: it belongs to the control plane");
    set(&f->bench.policy, "Allow", "control-plane-fence");
    facts->control_plane[ROLE_ETCD] = (Members){ 3, 2 };
    facts->control_plane[ROLE_API_SERVER] = (Members){ 2, 1 };
    assert_verdict(after(&f->bench, HOUR), "control-plane-fence: only 1 of 2 control-plane nodes would be Ready");
    facts->control_plane[ROLE_API_SERVER] = (Members){ 6, 5 };
    assert_verdict(after(&f->bench, HOUR), "due fence");
    f->node.cordoned = true;
    assert_verdict(after(&f->bench, HOUR), "cordoned: it is cordoned");
    facts->control_plane[ROLE_ETCD].staying = 1;
    assert_verdict(after(&f->bench, HOUR), "control-plane-fence: only 1 of 3 etcd nodes");
}

static void a_volume_is_local_if_it_names_the_node_or_fits_no_other(void **state) {
    Fixture *f = *state;
    f->node.object.labels = "disk\0ssd\0" HOSTNAME_KEY "\0metal-1\0zone\0a\0";
    f->others[0].object.labels = HOSTNAME_KEY "\0other\0zone\0a\0";
    static const struct {
        const char *terms[2];
        bool local;
    } cases[] = {
        { { "zone in (a)", "zone in (b)" }, false },
        { { "zone in (b)", HOSTNAME_KEY " in (other)" }, false },
        { { HOSTNAME_KEY " in (other)", "zone in (a)" }, false },
        { { "zone in (b)", "disk in (ssd)" }, true },
    };
    Selector *terms[2];
    Volume volume = { .object.name = "pv-b", .bound = true, .placement = { terms, 2 } };
    set_put(&f->volumes, &volume);
    for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
        for (size_t term = 0; term < 2; term++)
            assert_int_equal(selector_parse(cases[i].terms[term], &terms[term], NULL), 0);
        assert_verdict(after(&f->bench, HOUR), cases[i].local ? "local-volumes" : "due delete-node");
        selector_free(terms[0]);
        selector_free(terms[1]);
    }

    volume = (Volume){ .object.name = "pv-b", .bound = true };
    assert_verdict(after(&f->bench, HOUR), "due delete-node");
    volume.placement.node_names = (char *[]){ (char[]){ "metal-10" }, (char[]){ "metal-1a.example" }, NULL };
    assert_verdict(after(&f->bench, HOUR), "due delete-node");
    volume.placement.node_names = (char *[]){ (char[]){ "other" }, (char[]){ "Metal-1.example" }, NULL };
    Volume twin = volume;
    twin.object.uid.bytes[0] = 1;
    set_put(&f->volumes, &twin);
    twin.object.name = "pv-a";
    assert_verdict(after(&f->bench, HOUR), "local-volumes: holds the local volume pv-a.");
    twin.object.name = "pv-c";
    assert_verdict(after(&f->bench, HOUR), "local-volumes: holds the local volume pv-b.");
    volume.bound = twin.bound = false;
    assert_verdict(after(&f->bench, HOUR), "due delete-node");
}

static void storage_and_stateful_pods_keep_a_node(void **state) {
    Fixture *f = *state;
    Pod last = { .object = { .namespace = "shop", .name = "db-2" }, .persistent = true };
    Pod first = { .object = { .namespace = "shop", .name = "db-0" }, .persistent = true, .neighbours = { &last } };
    Pod middle = { .object = { .namespace = "shop", .name = "db-1" }, .persistent = true, .neighbours = { &first } };
    f->bench.facts.pods = &middle;
    assert_verdict(after(&f->bench, HOUR), "unfenced: it is not known to be off, and its stateful pod shop/db-0 ");
    taint(f, OUT_OF_SERVICE_TAINT);
    f->node.annotations = "node.longhorn.io/create-default-disk\0false\0";
    assert_verdict(after(&f->bench, HOUR), "due delete-node");

    f->bench.facts.unknown[KIND_VOLUME] = "403";
    assert_verdict(after(&f->bench, HOUR), "local-volumes: cannot tell whether it holds local volumes: 403.");
    f->node.annotations = "node.longhorn.io/create-default-disk\0true\0";
    assert_verdict(after(&f->bench, HOUR), "local-volumes: stores data for Longhorn (node.longhorn.io/");
    f->bench.facts.held_data = "stores data for Rook (pod rook/osd-3)";
    assert_verdict(after(&f->bench, HOUR), "local-volumes: stores data for Rook (pod rook/osd-3).");
    last.extras = &(PodExtras){ .storage_system = "LINSTOR" };
    assert_verdict(after(&f->bench, HOUR), "local-volumes: stores data for LINSTOR (pod shop/db-2).");
}

static Verdict returned(const Facts *facts, UNUSED const Policy *policy, Checks *checks) {
    return rule_returned_node(facts, checks);
}

static void only_what_ran_there_before_it_was_off_keeps_the_taint_on_a_node_that_is_back(void **state) {
    Fixture *f = *state;
    f->bench.rule = returned;
    f->bench.facts.node_memory.declared_off = START;
    Pod pod = { .object = { .name = "db-0", .kind = KIND_POD, .created = EPOCH } };
    Pod finished = { .finished = true, .neighbours = { &pod } };
    f->bench.facts.pods = &(Pod){ .daemon = true, .neighbours = { &finished } };
    assert_verdict(after(&f->bench, HOUR), "waiting: it is Ready again, and stays tainted until Pod db-0 is gone.");
    pod.object.created++;
    assert_verdict(after(&f->bench, HOUR), "due untaint: Ready again, with its old pods gone.");

    Attachment attachment = { { .name = "csi-1", .kind = KIND_ATTACHMENT, .created = EPOCH }, "metal-1" };
    Set attachments = { 0 };
    set_put(&attachments, &attachment);
    f->bench.facts.attachments = &attachments;
    assert_words(after(&f->bench, HOUR).finding, "stays tainted until VolumeAttachment csi-1 is gone");
    attachment.object.created++;
    assert_verdict(after(&f->bench, HOUR), "due untaint: Ready again, with its old pods and attachments gone.");
    attachment = (Attachment){ .node = "other" };
    assert_verdict(after(&f->bench, HOUR), "due untaint");
    set_done(&attachments, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_dead_node_goes_when_it_is_old_enough_and_reap_lists_its_state),
        TEST(both_timeouts_start_over_after_a_mass_failure_or_a_power_on),
        TEST(a_listed_taint_needs_no_wait_but_the_taint_of_a_fence_is_not_one),
        TEST(a_protection_matches_key_and_value_and_does_not_hold_up_a_deletion),
        TEST(prometheus_speaks_for_unwatched_time_but_not_against_what_was_seen),
        TEST(a_fence_needs_a_device_and_a_lease_that_has_run_out),
        TEST(a_kubelet_that_had_the_last_word_is_watched_before_it_counts_as_silent),
        TEST(of_a_fence_and_a_removal_the_earlier_is_announced_and_the_fence_done_first),
        TEST(the_control_plane_is_known_by_label_annotation_or_taint),
        TEST(a_volume_is_local_if_it_names_the_node_or_fits_no_other),
        TEST(storage_and_stateful_pods_keep_a_node),
        TEST(only_what_ran_there_before_it_was_off_keeps_the_taint_on_a_node_that_is_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
