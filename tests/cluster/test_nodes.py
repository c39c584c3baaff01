"""Removing dead, tainted and empty nodes, and the finalizers of those that hang."""

import time

from support import ini, wait_until
from support.cluster import foreign_owner


def without_limits(**settings):
    """So that one run can try many nodes. The limits have their own tests."""
    return ini.cluster(MaxUnhealthy="100%") + ini.nodes(MaxActions=0, **settings)


def test_a_removal_is_one_write_that_names_the_uid(cluster, reapd, reapctl):
    _, dead = cluster.nodes(2)
    cluster.deployment("shop/web", node=dead).healthy()
    dead.unreachable()

    reapd.once(ini.nodes())

    assert cluster.node_names() == {"metal-1"}
    assert cluster.written() == ["delete nodes metal-2"]
    assert cluster.writes()[0].body["preconditions"]["uid"] == dead.uid
    [record] = reapctl.history(action="delete-node")
    assert (record["kind"], record["namespace"], record["name"]) == ("Node", None, "metal-2")
    assert (record["result"], record["reason"]) == ("done", "unreachable")
    assert [event["reason"] for event in dead.events()] == ["NodeDeleted"]


def test_an_unhealthy_node_is_removed_only_after_the_deletion_timeout(cluster, reapd, reapctl):
    cluster.node("silent").unreachable(since="16m")
    cluster.node("broken").not_ready(since="16m")
    cluster.node("briefly-silent").unreachable(since="12m")
    cluster.node("briefly-broken").not_ready(since="12m")
    cluster.node("spare")
    unreported = cluster.node("unreported")
    cluster.api.patch(f"{unreported.path}/status", {"status": {"conditions": None}})

    reapd.once(without_limits(Allow="kubelet-alive"))
    reasons = {record["name"]: record["reason"] for record in reapctl.history(action="delete-node")}
    assert reasons == {"silent": "unreachable", "broken": "not-ready"}

    reapd.once(without_limits(DeletionTimeout="10m", Allow="kubelet-alive"))
    assert cluster.node_names() == {"spare", "unreported"}


def test_reap_chooses_the_conditions(cluster, reapd):
    cluster.node("silent").unreachable()
    cluster.node("broken").not_ready()
    cluster.node("tainted").taint("example.com/bad")

    reapd.once(without_limits(Reap="not-ready", Allow="kubelet-alive", UnhealthyTaints="example.com/bad"))
    assert cluster.node_names() == {"silent", "tainted"}

    reapd.once(without_limits(Reap="unreachable", UnhealthyTaints="example.com/bad"))
    assert cluster.node_names() == {"tainted"}


def test_a_young_node_is_kept(cluster, reapd):
    cluster.bystanders()
    node = cluster.node("young", age="25m").unreachable(since="20m")

    reapd.once(ini.nodes())
    assert node.exists()

    reapd.once(ini.nodes(NodeMinAge="20m"))
    assert not node.exists()


def test_a_listed_taint_removes_even_a_busy_node(cluster, reapd, reapctl):
    cluster.pod("shop/api", node=cluster.node("busy").taint("example.com/bad", "disk", "NoExecute")).healthy()
    cluster.node("no-schedule").taint("example.com/bad")
    cluster.node("preference").taint("example.com/bad", effect="PreferNoSchedule")
    cluster.node("unlisted").taint("example.com/other")
    cluster.node("cordoned").cordon()

    reapd.once(without_limits())
    assert cluster.written() == []

    reapd.once(without_limits(UnhealthyTaints="example.com/bad"))
    assert cluster.node_names() == {"preference", "unlisted", "cordoned"}
    assert {record["reason"] for record in reapctl.history(action="delete-node")} == {"tainted"}


def test_protections_match_key_and_value_exactly(cluster, reapd):
    protected = {
        "disrupt": {"karpenter.sh/do-not-disrupt": "true"},
        "evict": {"karpenter.sh/do-not-evict": "true"},
        "autoscaler": {"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"},
        "nodereaper": {"nodereaper.io/do-not-delete": "true"},
        "ignored": {"reapd/ignore": "true"},
    }
    for name, annotations in protected.items():
        cluster.node(name, annotations=annotations).unreachable()
    cluster.node("capital", annotations={"nodereaper.io/do-not-delete": "True"}).unreachable()
    cluster.node("label", labels={"keep": "yes"}).unreachable()
    cluster.node("other-value", labels={"keep": "no"}).unreachable()

    reapd.once(without_limits(ProtectionLabels="keep=yes"))
    assert cluster.node_names() == {*protected, "label"}

    cluster.node("own", annotations={"example.com/query": "a=b"}).unreachable()
    reapd.once(without_limits(ProtectionAnnotations="example.com/query=a=b", Allow="do-not-disrupt"))
    assert cluster.node_names() == {"ignored", "own"}


def test_node_label_selector_limits_the_nodes(cluster, reapd):
    cluster.node("batch", labels={"pool": "batch"}).unreachable()
    cluster.node("db", labels={"pool": "db"}).unreachable()
    reapd.once(without_limits(NodeLabelSelector="pool notin (db)"))
    assert cluster.node_names() == {"db"}


def test_empty_means_only_daemonset_static_and_finished_pods_and_is_off_by_default(cluster, reapd, reapctl):
    cluster.node("no-pods")
    cluster.pod("kube-system/agent", owner="DaemonSet", node=cluster.node("daemons")).healthy()
    owners = [foreign_owner("DaemonSet", controller=False)]
    cluster.pod("kube-system/loose", owner=owners, node=cluster.node("loose-daemon")).healthy()
    cluster.mirror_pod("kube-system/vip", cluster.node("static")).terminating()
    cluster.pod("kube-system/dns", owner="ReplicaSet", node=cluster.node("system")).healthy()
    cluster.pod("shop/bare", node=cluster.node("bare")).healthy()
    cluster.pod("shop/done", owner="Job", node=cluster.node("finished")).succeeded()
    cluster.stuck_pod("shop/leaving", node=cluster.node("terminating"))
    cluster.node("young", age="10m")
    cluster.node("unready").not_ready(since="1m")

    reapd.once(without_limits(MinEmptyDuration=0))
    assert cluster.written() == []

    reapd.once(without_limits(Reap="empty", MinEmptyDuration=0))
    assert cluster.node_names() == {"system", "bare", "terminating", "young", "unready"}
    assert {record["reason"] for record in reapctl.history(action="delete-node")} == {"empty"}


def test_time_that_reapd_did_not_watch_does_not_count_as_empty(cluster, reapd):
    node = cluster.node("spare")
    reapd.once(ini.nodes(Reap="empty", MinEmptyDuration="3s"))
    time.sleep(3)
    reapd.once()
    assert node.exists()

    started = time.time()
    reapd.start()
    [write] = wait_until(cluster.writes)
    assert write.received > started + 1


def test_a_passing_pod_restarts_the_empty_clock(cluster, reapd, reapctl):
    node = cluster.node("spare")
    reapd.start(ini.nodes(Reap="empty", MinEmptyDuration="1h"))
    due = reapctl.wait_verdict(node, "waiting")["due"]
    time.sleep(2)

    cluster.pod("shop/visitor", node=node).delete(grace=0)

    wait_until(lambda: (reapctl.explain(node)["due"] or "") > due)


def test_only_listed_finalizers_are_removed_from_a_node_that_hangs(cluster, reapd, reapctl):
    listed, other = "example.com/drain", "example.com/keep"
    protected = {"nodereaper.io/do-not-delete": "true"}
    freed = cluster.node("freed", age="21m", annotations=protected).terminating(listed, since="20m")
    mixed = cluster.node("mixed").terminating(listed, other, since="20m")
    cluster.node("recent").terminating(listed, since="10m")
    cluster.node("unlisted").unreachable().terminating(other, since="20m")
    cluster.node("alive").set_finalizers(listed)

    reapd.once(without_limits())
    reapd.once(without_limits(RemovableFinalizers=listed, EnableFinalizerCleanup="no"))
    assert cluster.written() == []
    assert reapctl.history(action="remove-finalizers") == []

    reapd.once(without_limits(RemovableFinalizers=listed))
    assert cluster.written() == ["patch nodes freed", "patch nodes mixed"]
    assert not freed.exists()
    assert mixed.finalizers() == [other]
    assert [each["reason"] for each in reapctl.history(action="remove-finalizers")] == ["stuck-terminating"] * 2
    assert [event["reason"] for event in mixed.events()] == ["NodeFinalizersRemoved"]


def test_a_node_with_a_finalizer_is_deleted_only_once(cluster, reapd):
    node = cluster.node("metal-1").set_finalizers("karpenter.sh/termination").unreachable()
    reapd.once(without_limits())
    reapd.once()
    assert cluster.written() == ["delete nodes metal-1"]
    assert node.finalizers() == ["karpenter.sh/termination"]


def test_a_node_that_comes_back_in_time_is_kept(cluster, reapd, reapctl):
    node = cluster.node("metal-1").unreachable(since="10m")
    reapd.start(ini.nodes())
    assert reapctl.verdict(node) == "waiting"

    node.ready()
    reapctl.wait_verdict(node, "healthy")
    node.unreachable(since=0)
    reapctl.wait_verdict(node, "waiting")
    reapd.reload(ini.nodes(DeletionTimeout="5m"))

    assert reapctl.verdict(node) == "waiting"
    assert cluster.written() == []
