"""A removed node that registers again, and a control plane that is gone."""

import socket
from types import SimpleNamespace

import pytest

from support import ini, wait_until
from support.fencing import NO_MASS_FAILURE

BLANK_BOARD = "03000200-0400-0500-0006-000700080009"
CONTROL_PLANE = {"node-role.kubernetes.io/control-plane": ""}


def register(cluster, name, **info):
    """As a kubelet does: in one request, and not yet Ready."""
    status = {"nodeInfo": info, "conditions": [{"type": "Ready", "status": "False", "reason": "KubeletNotReady"}]}
    cluster.api.post("/api/v1/nodes", {"metadata": {"name": name}, "status": status}, "kubelet")
    return cluster.find_node(name)


def test_only_the_same_machine_gets_its_labels_and_taints_back(cluster, reapd, reapctl):
    machines = {
        "same": ({"systemUUID": "4C4C-1", "machineID": "a1"}, {"systemUUID": "4c4c-1", "machineID": "new"}),
        "no-uuid": ({"machineID": "a2"}, {"machineID": "a2"}),
        "clone": ({"systemUUID": "4c4c-3", "machineID": "a3"}, {"systemUUID": "4c4c-4", "machineID": "a3"}),
        "other-board": ({"systemUUID": BLANK_BOARD, "machineID": "a5"}, {"systemUUID": BLANK_BOARD, "machineID": "a6"}),
        "nameless": ({}, {}),
    }
    for name, (before, _) in machines.items():
        cluster.node(name, labels={"rack": "4"}).machine(**before).taint("pool", "db", "NoSchedule").unreachable()
    reapd.start(ini.nodes(MaxActions=0), NO_MASS_FAILURE)
    wait_until(lambda: len(reapctl.history(action="delete-node", result="done")) == len(machines))

    nodes = {name: register(cluster, name, **after) for name, (_, after) in reversed(machines.items())}
    wait_until(lambda: len(reapctl.history(action="restore", result="done")) == 2)
    back = {name for name, node in nodes.items() if "rack" in node.labels()}
    assert (
        back == {name for name, node in nodes.items() if "pool=db:NoSchedule" in node.taints()} == {"same", "no-uuid"}
    )
    assert "node.kubernetes.io/not-ready:NoSchedule" in nodes["same"].taints(), "no pod could have come first"

    nodes["same"].label({"rack": None}).ready()
    reapd.stop()
    reapd.once()
    assert "rack" not in nodes["same"].labels()


def test_a_pause_or_a_dry_run_holds_that_back(cluster, reapd, reapctl):
    cluster.node("metal-1", labels={"rack": "4"}).machine(systemUUID="4c4c").unreachable()
    reapd.once(ini.nodes(), NO_MASS_FAILURE)
    node = register(cluster, "metal-1", systemUUID="4c4c")
    reapd.once(ini.nodes(DryRun="yes"), ini.stuck_pods())
    reapctl.run("pause", node)
    reapd.once(ini.nodes())
    assert (node.labels(), reapctl.guards()) == ({}, {"metal-1": "paused"})

    reapctl.run("resume", node)
    reapd.once()
    assert node.labels()["rack"] == "4"


@pytest.fixture
def unused_address():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"https://127.0.0.1:{bound.getsockname()[1]}"


def test_without_an_api_server_status_reads_the_control_plane_and_restore_powers_it_on(
    cluster, other_cluster, make_reapd, make_relay, agent, unused_address
):
    first, second = cluster.nodes(2, "head", labels=CONTROL_PLANE)
    cluster.mirror_pod("kube-system/etcd-unlabelled", cluster.node("unlabelled"), image="registry.example/etcd:3")
    cluster.node("worker")
    relay = make_relay(cluster)
    reapd = make_reapd(relay.kubeconfig())
    other = ini.cluster("edge", Kubeconfig=other_cluster.kubeconfig)
    reapd.start(
        ini.nodes(), ini.cluster(Server=unused_address), other, agent.section("head-*"), agent.section("worker")
    )
    reapd.ctl.wait_verdict("node/unlabelled", "healthy")
    assert reapd.ctl.status()["control_plane"] is None

    relay.close()
    agent.file(second, "off").touch()
    reapd.restart(fresh=False)
    report = wait_until(lambda: reapd.ctl.json("status", "--cluster", "prod")["clusters"][0]["control_plane"])
    assert {each["name"]: each["power"] for each in report["machines"]} == {
        "head-1": "on",
        "head-2": "off",
        "unlabelled": None,
    }
    assert [(each["server"] == unused_address, each["answers"]) for each in report["endpoints"]] == [
        (False, False),
        (True, False),
    ]
    assert "reapctl restore node/head-2 --cluster prod" in reapd.ctl.run("status").stdout
    assert agent.is_off(second) and agent.calls(first) == ["status"]

    assert "powered on node head-2" in reapd.ctl.run("restore", "node/head-2").stdout
    assert not agent.is_off(second)
    reapd.ctl.run("restore", "node/worker", "--cluster", "prod", status=1)
    assert agent.calls(SimpleNamespace(name="worker")) == []

    reapd.stop()
    agent.file(first, "off").touch()
    reapd.ctl.run("restore", "node/head-1")
    assert not agent.is_off(first) and len(reapd.ctl.history(action="power-on", result="done")) == 2
