"""reapctl explain: why something did or did not happen, and when it will."""

import pytest

from support import ini, kubelet, parse_time
from support.cluster import foreign_owner


def failed_checks(explanation):
    return [check["name"] for check in explanation["checks"] if not check["passed"]]


@pytest.mark.parametrize("running", [True, False], ids=["daemon running", "daemon stopped"])
def test_every_verdict(cluster, reapd, reapctl, running):
    held = cluster.deployment("shop/held").crash_loop()
    reapd.once()
    expected = {
        held: ("held", None),
        cluster.deployment("shop/fine").healthy(): ("healthy", None),
        cluster.deployment("kube-system/dns").crash_loop(): ("ignored", None),
        cluster.deployment("shop/new").crash_loop(restarts=2, since="1m"): ("waiting", None),
        cluster.deployment("shop/broken").crash_loop(): ("due", None),
        cluster.statefulset("shop/db", owner=foreign_owner("Database")).crash_loop(): ("withheld", "operator-owned"),
        cluster.pod("shop/running", owner="ReplicaSet").healthy(): ("healthy", None),
        cluster.stuck_pod("shop/bare", owner=None): ("ignored", None),
        cluster.stuck_pod("shop/stuck"): ("due", None),
        cluster.default_node(): ("healthy", None),
        cluster.node("metal-1").cordon().unreachable(): ("withheld", "cordoned"),
    }
    cluster.forget_requests()
    reapd.configure(ini.all_rules(DryRun="yes"))
    if running:
        reapd.start()

    explanations = {target: reapctl.explain(target) for target in expected}

    assert {target: (each["verdict"], each["guard"]) for target, each in explanations.items()} == expected
    assert cluster.written() == []


def test_the_time_of_the_action_is_given_for_each_rule(cluster, reapctl):
    def changed(target, condition):
        conditions = target.get()["status"]["conditions"]
        return next(parse_time(each["lastTransitionTime"]) for each in conditions if each["type"] == condition)

    slow = cluster.deployment("shop/slow").crash_loop(restarts=2, since="1m")
    fast = cluster.deployment("shop/fast").crash_loop(restarts=12, since="1m")
    pod = cluster.pod("shop/api", owner="ReplicaSet").healthy().delete(grace=600)
    node = cluster.node("metal-1").not_ready(since="1m")
    young = cluster.node("metal-2", age="2m").not_ready(since="1m")

    for target, due in {
        slow: changed(slow.pods()[0], "ContainersReady") + 1800,
        fast: changed(fast.pods()[0], "ContainersReady") + 300,
        pod: parse_time(pod.get()["metadata"]["deletionTimestamp"]) + 60,
        node: changed(node, "Ready") + 900,
        young: parse_time(young.get()["metadata"]["creationTimestamp"]) + 1800,
    }.items():
        explanation = reapctl.explain(target)
        assert (explanation["verdict"], explanation["policy"]) == ("waiting", "default"), target
        assert parse_time(explanation["due"]) == due, target


def test_each_policy_shows_the_observed_value_beside_its_limit(cluster, reapd, reapctl):
    web = cluster.deployment("shop/web").crash_loop(restarts=7, since="10m")
    reapd.configure(ini.crash_loop("lax", RestartThreshold=20), ini.crash_loop("strict", RestartThreshold=5))

    explanation = reapctl.explain(web)

    assert (explanation["verdict"], explanation["policy"]) == ("due", "strict")
    checks = {check["policy"]: check for check in explanation["checks"] if check["name"] == "RestartThreshold"}
    assert (checks["lax"]["passed"], checks["strict"]["passed"]) == (False, True)
    assert "7" in str(checks["lax"]["observed"])
    assert "20" in str(checks["lax"]["limit"])
    text = reapctl.run("explain", web).stdout
    assert all(word in text for word in ("lax", "strict", "RestartThreshold", "20"))


def test_the_setting_that_stands_in_the_way_is_named(cluster, reapd, reapctl):
    broken, healthy = cluster.deployment("shop/half", replicas=2).pods()
    broken.crash_loop()
    healthy.healthy()
    first, second = cluster.deployment("shop/mixed", replicas=2, containers=["app", "cache"]).pods()
    first.crash_loop(container="app")
    second.crash_loop(container="cache")
    cluster.namespace("off", labels={"reap": "no"})
    reapd.configure(
        ini.crash_loop(
            FailureCorrelation="Container",
            NamespaceSelector="reap!=no",
            ExcludeWorkloadSelector="keep",
            Targets="Deployment",
        ),
        ini.stuck_pods(),
        ini.nodes(),
    )

    for target, setting in {
        broken.workload: "AllReplicasFailing",
        first.workload: "FailureCorrelation",
        cluster.deployment("kube-system/dns").crash_loop(): "ExcludeNamespaces",
        cluster.deployment("off/web").crash_loop(): "NamespaceSelector",
        cluster.deployment("shop/kept", labels={"keep": "1"}).crash_loop(): "ExcludeWorkloadSelector",
        cluster.deployment("shop/mounting").waiting("ContainerCreating"): "WatchReasons",
        cluster.statefulset("shop/db").crash_loop(): "Targets",
        cluster.stuck_pod("shop/db-9", owner="StatefulSet"): "OwnerKinds",
        cluster.node("m", annotations={"nodereaper.io/do-not-delete": "true"}).unreachable(): "ProtectionAnnotations",
    }.items():
        assert setting in failed_checks(reapctl.explain(target)), target


def test_an_object_that_does_not_exist_is_an_error(reapctl):
    assert "absent" in reapctl.run("explain", "deploy/absent", "-n", "shop", status=1).stderr


def test_a_nodes_condition_and_kubelet_are_shown(cluster, reapd, reapctl):
    sick, silent = cluster.node("sick").not_ready(), cluster.node("silent").unreachable()
    shown = reapctl.run("explain", sick).stdout
    assert "Ready is False: KubeletNotReady: container runtime is down" in shown and "Its kubelet is alive" in shown
    node = reapctl.explain(silent)["node"]
    assert (node["ready"], node["reason"], node["kubelet_alive"]) == ("Unknown", "NodeStatusUnknown", False)
    assert reapctl.explain(cluster.node("sound"))["node"]["kubelet_alive"]


def test_an_exit_without_a_time_has_no_age(cluster, reapd, reapctl):
    lost = {"reason": "ContainerStatusUnknown", "exitCode": 137}
    web = cluster.deployment("shop/web").report({"app": kubelet.running("1h", restarts=1, last=lost)}, since="1h")
    assert "exited with ContainerStatusUnknown, 1 restarts" in reapctl.run("explain", web).stdout
