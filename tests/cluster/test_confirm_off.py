"""reapctl confirm-off: the operator states that a dead node has no power."""

import re
import subprocess

import pytest

from support import ini, wait_until
from support.fencing import NO_MASS_FAILURE, fencing, tainted
from support.paths import KUBECTL

OUT_OF_SERVICE = "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"
TOLERANT = {"tolerations": [{"operator": "Exists"}]}


def test_a_node_whose_kubelet_is_alive_is_refused(cluster, reapd, reapctl):
    reapd.start(ini.stuck_pods())
    for node in (
        cluster.node("ready"),
        cluster.node("complaining").not_ready(),
        cluster.node("just-back").unreachable().heartbeat(),
    ):
        assert "kubelet" in reapctl.run("confirm-off", node.name, "--yes", status=1).stderr
    assert cluster.written() == []


def test_it_taints_the_node_and_lifts_the_guards_that_wait_for_it(cluster, reapd, reapctl):
    cluster.bystanders()
    node = cluster.node("metal-1").taint("dedicated", "db")
    pod = cluster.stuck_pod("shop/uploads", node=node, claims=[cluster.claim("shop/uploads")])
    cluster.statefulset("shop/db", node=node).healthy()
    node.unreachable(since="5m")
    reapd.start(ini.stuck_pods(), ini.nodes())
    reapctl.wait_verdict(pod, "withheld", "volume-attached")
    stranded = {(each["name"], each["node"]) for each in reapctl.status()["stranded"]}
    assert stranded == {("uploads", "metal-1"), ("db-0", "metal-1")}
    assert "confirm-off metal-1" in reapctl.run("status").stdout

    reapctl.run("confirm-off", "metal-1", "--dry-run", "--yes")
    assert cluster.written() == []

    reapctl.run("confirm-off", "metal-1", "--yes")
    assert {OUT_OF_SERVICE, "dedicated=db:NoSchedule"} <= set(node.taints())
    assert [record["result"] for record in reapctl.history(node, action="confirm-off")] == ["done"]
    wait_until(lambda: not pod.exists())

    reapd.restart(ini.nodes(DeletionTimeout="1m"))
    wait_until(lambda: not node.exists())


def test_it_asks_first_takes_a_selector_and_overrides_a_pause_and_a_mass_failure(cluster, reapd, reapctl):
    rack = [node.unreachable() for node in cluster.nodes(2, labels={"rack": "4"})]
    elsewhere = cluster.node("elsewhere").unreachable()
    reapd.start(ini.nodes())
    reapctl.run("pause")

    assert "metal-2" in reapctl.run_in_terminal("confirm-off", "-l", "rack=4", typed="n\n", status=None)
    assert cluster.written() == []

    reapctl.run("confirm-off", "-l", "rack=4", "--yes")
    assert [OUT_OF_SERVICE in node.taints() for node in (*rack, elsewhere)] == [True, True, False]


def test_the_taint_goes_once_the_node_is_back_and_its_old_pods_and_attachments_are_gone(cluster, reapd, reapctl):
    node = cluster.node("metal-1")
    claim = cluster.claim("shop/data", attached_to=node)
    pod = cluster.stuck_pod("shop/db-0", owner="StatefulSet", node=node, claims=[claim])
    node.unreachable(since="5m")
    reapd.start(ini.stuck_pods(), ini.nodes())
    reapctl.run("confirm-off", "metal-1", "--yes")
    reapd.stop()

    node.ready()
    reapd.once()
    assert OUT_OF_SERVICE in node.taints()

    pod.delete(grace=0)
    reapd.once()
    assert OUT_OF_SERVICE in node.taints()

    reapd.start()
    claim.attachment.delete()
    wait_until(lambda: reapctl.history(node, action="untaint", result="done"))
    assert node.taints() == []

    # It was off once. That says nothing about the next time that it falls silent.
    newcomer = cluster.pod("shop/uploads", owner="ReplicaSet", node=node, claims=[claim]).healthy()
    node.unreachable(since=0)
    reapctl.wait_verdict(node, "waiting")
    reapctl.wait_verdict(newcomer.terminating(), "withheld", "volume-attached")


def test_with_namespaces_set_an_old_pod_in_any_of_them_keeps_the_taint(cluster, reapd, reapctl):
    cluster.namespace("blog")
    node = cluster.node("metal-1")
    pod = cluster.pod("shop/api", node=node).healthy()
    reapd.configure(ini.cluster(Namespaces="blog shop"), ini.stuck_pods())
    reapctl.run("confirm-off", node.unreachable().name, "--yes")
    node.ready()
    reapd.once()
    assert OUT_OF_SERVICE in node.taints()

    pod.delete(grace=0)
    reapd.once()
    assert node.taints() == []


def test_a_taint_that_someone_else_added_is_not_removed(cluster, reapd):
    cluster.node("metal-1").taint("node.kubernetes.io/out-of-service", "nodeshutdown", "NoExecute")
    reapd.once()
    assert cluster.written() == []


def test_kubernetes_then_moves_a_stateful_pod_off_the_node(private_cluster, make_reapd):
    cluster = private_cluster("all")
    dead = cluster.node("metal-1")
    [old] = cluster.statefulset("shop/db").pods()
    queue = cluster.statefulset("shop/queue", spec={"updateStrategy": {"type": "OnDelete"}}, pod_spec=TOLERANT)
    [tolerant] = queue.pods()
    wait_until(lambda: all(pod.get()["spec"].get("nodeName") == "metal-1" for pod in (old, tolerant)))
    dead.unreachable(since="5m")
    cluster.node("metal-2")
    reapd = make_reapd(cluster.kubeconfig)
    reapd.start(ini.nodes())

    reapd.ctl.run("confirm-off", "metal-1", "--yes")
    [advice] = wait_until(lambda: re.findall("kubectl (delete .*)", reapd.ctl.run("status").stdout))
    queue.patch({"spec": {"template": {"spec": {"tolerations": None}}}})
    subprocess.run([KUBECTL, "--kubeconfig", cluster.admin_kubeconfig, *advice.split()], check=True)

    def moved():
        cluster.find_node("metal-2").heartbeat()
        pods = [cluster.api.find(pod.path) or {"spec": {}} for pod in (old, tolerant)]
        return all(pod["spec"].get("nodeName") == "metal-2" for pod in pods)

    wait_until(moved, timeout=90)


@pytest.mark.parametrize(
    "reporting",
    [(ini.all_rules(), ini.cluster(DryRun="yes")), (ini.all_rules(DryRun="yes"),)],
    ids=["cluster in dry run", "no live rule"],
)
def test_a_host_that_only_reports_takes_off_no_taint_but_that_of_its_own_operator(
    cluster, reapd, reapctl, make_reapd, agent, reporting
):
    names = ("ours", "theirs", "fenced", "powered-on")
    ours, theirs, _, powered_on = nodes = [cluster.node(name).unreachable() for name in names]
    reapd.once(NO_MASS_FAILURE, fencing(Reap="tainted"), agent.section("*ed*"))
    reapd.configure(*reporting, agent.section())
    reapctl.run("confirm-off", ours.name, "--yes")
    reapctl.run("restore", powered_on)
    other = make_reapd(cluster.kubeconfig)
    other.ctl.run("confirm-off", theirs.name, "--yes")
    for node in nodes:
        node.ready()

    reapd.once()

    assert [tainted(node) for node in nodes] == [False, True, True, False]
    assert {each["name"] for each in reapctl.history(action="untaint", result="dry-run")} == {"theirs", "fenced"}
    other.once(ini.stuck_pods())
    assert not any(map(tainted, nodes))


def test_a_pod_that_tolerates_the_taint_is_stranded_and_does_not_keep_it_on(cluster, reapd, reapctl):
    node = cluster.node("metal-1")
    kept, left = (cluster.claim(f"shop/{name}", attached_to=node) for name in ("kept", "left"))
    cluster.pod("shop/db-0", "StatefulSet", node=node, claims=[kept], pod_spec=TOLERANT).healthy()
    cluster.pod("shop/web", "ReplicaSet", node=node, pod_spec=TOLERANT).healthy()
    cluster.pod("shop/agent", "DaemonSet", node=node, pod_spec=TOLERANT).healthy()
    node.unreachable()
    reapd.once(ini.stuck_pods())
    reapctl.run("confirm-off", node.name, "--yes")

    reapd.start()
    assert {(each["name"], each["off"]) for each in reapctl.status()["stranded"]} == {("db-0", True), ("web", True)}
    wait_until(lambda: "does not evict pods that tolerate it" in reapd.log())
    reapd.stop()

    node.ready()
    reapd.once()
    assert tainted(node)
    left.attachment.delete()
    reapd.once()
    assert not tainted(node)


def test_the_advice_works_where_two_clusters_have_a_node_of_that_name(cluster, other_cluster, reapd, reapctl):
    other_cluster.node("metal-1")
    node = cluster.node("metal-1")
    cluster.bystanders(5)
    pod = cluster.stuck_pod("shop/db", claims=[cluster.claim("shop/data")], node=node)
    job_pod = cluster.stuck_pod("shop/job", finalizers=["batch.kubernetes.io/job-tracking"], node=node)
    node.unreachable()
    reapd.start(ini.all_rules(DryRun="yes"), ini.cluster("edge", Kubeconfig=other_cluster.kubeconfig))

    def advice(target):
        message = reapctl.explain(target, "--cluster", "prod")["message"]
        return message.split("reapctl ")[1].split(". ")[0].split()

    assert advice(node) == advice(pod) == advice(job_pod)
    reapctl.run(*advice(node), "--yes")
    node.ready()
    wait_until(lambda: "stays tainted" in reapctl.explain(node, "--cluster", "prod")["message"])
    other_cluster.find_node("metal-1").unreachable()
    reapctl.run("confirm-off", "metal-1", "--cluster", "edge", "--yes")
    reapctl.run(*advice(node))
    assert node.taints() == []
