"""Undoing the removal of a node."""

import pytest

from support import ago, ini
from support.fencing import tainted
from support.objects import NODE_LEASES


@pytest.fixture
def removed(cluster, reapd):
    cluster.bystanders()
    spec = {"podCIDR": "198.51.100.0/24", "podCIDRs": ["198.51.100.0/24"]}
    node = cluster.node("metal-7", labels={"rack": "4"}, annotations={"example.com/bmc": "slot 9"}, spec=spec)
    node.taint("dedicated", "db").unreachable()
    reapd.once(ini.nodes())
    assert not node.exists()
    cluster.forget_requests()
    return node


def test_a_removed_node_is_made_again_and_the_operator_is_told_about_the_kubelet(cluster, reapd, reapctl, removed):
    reapctl.run("restore", "node/metal-7", "--dry-run")
    assert cluster.written() == []

    advice = reapctl.run("restore", "node/metal-7").stdout
    assert all(words in advice for words in ("restart its kubelet", "CSINode", "If it stays not Ready"))

    node = cluster.find_node("metal-7")
    assert (node.labels()["rack"], node.annotations()["example.com/bmc"]) == ("4", "slot 9")
    assert node.get()["spec"]["podCIDRs"] == ["198.51.100.0/24"]
    assert "dedicated=db:NoSchedule" in node.taints()
    assert not any("unreachable" in taint for taint in node.taints())
    assert reapctl.history("--held") == []

    reapd.once(ini.nodes(MaxActions=0))
    assert cluster.written() == ["create nodes metal-7"]


def test_a_node_that_has_registered_again_gets_back_what_it_lost(cluster, reapd, reapctl, removed):
    node = cluster.node("metal-7", age=0, labels={"kernel": "new"}).taint("example.com/new")
    reapd.once()

    advice = reapctl.run("restore", node).stdout

    assert "spec.nodeName=metal-7" in advice
    assert "kubelet" not in advice
    assert node.exists()
    assert (node.labels()["rack"], node.labels()["kernel"]) == ("4", "new")
    assert node.annotations()["example.com/bmc"] == "slot 9"
    assert sorted(node.taints()) == ["dedicated=db:NoSchedule", "example.com/new:NoSchedule"]
    assert node.get()["spec"]["podCIDRs"] == ["198.51.100.0/24"]


def test_a_pod_range_that_the_node_has_been_given_since_stays(cluster, reapctl, removed):
    node = cluster.node("metal-7", age=0, spec={"podCIDR": "203.0.113.0/24"})
    assert ". Its pod range is now 203.0.113.0/24, not 198.51.100.0/24" in reapctl.run("restore", node).stdout
    assert (node.labels()["rack"], node.get()["spec"]["podCIDR"]) == ("4", "203.0.113.0/24")


def test_a_pod_range_that_another_node_now_has_is_not_given_out_twice(cluster, reapctl, removed):
    cluster.node("metal-8", spec={"podCIDR": "198.51.100.0/24"})
    assert "now belongs to node metal-8" in reapctl.run("restore", "node/metal-7").stdout
    assert "podCIDR" not in cluster.find_node("metal-7").get()["spec"]


def test_a_node_that_reapd_never_removed_cannot_be_restored(cluster, reapctl, removed):
    reapctl.run("restore", "node/metal-8", status=1)
    assert cluster.written() == []


def test_the_operator_is_told_that_the_cause_of_a_removal_comes_back_with_the_node(cluster, reapd, reapctl):
    cluster.node("worn").taint("example.com/bad-disk")
    cluster.node("spare")
    reapd.once(
        ini.nodes(Reap="tainted empty", UnhealthyTaints="example.com/bad-disk", MinEmptyDuration="0s", MaxActions=0)
    )
    assert "If it keeps the taint" in reapctl.run("restore", "node/worn").stdout
    assert "If it stays empty" in reapctl.run("restore", "node/spare").stdout


def test_a_restore_adds_only_what_is_missing_and_a_second_one_nothing(cluster, reapd, reapctl):
    cluster.bystanders()
    starting = {"key": "node.cloudprovider.kubernetes.io/uninitialized", "effect": "NoSchedule"}
    spec = {"providerID": "metal://7", "taints": [starting]}
    cluster.node("metal-7", labels={"rack": "4"}, spec=spec).taint("dedicated", "db").unreachable().cordon()
    reapd.once(ini.nodes(Allow="cordoned"))
    [removal] = reapctl.history(action="delete-node")

    node = cluster.node("metal-7", age=0).taint("dedicated", "db", "NoExecute")
    reapctl.run("restore", removal["id"])
    assert (node.get()["spec"]["providerID"], node.get()["spec"]["unschedulable"]) == ("metal://7", True)
    assert sorted(node.taints()) == ["dedicated=db:NoExecute", "dedicated=db:NoSchedule"]
    assert f"has all that record {removal['id']} saved" in reapctl.run("restore", node, status=1).stderr

    assert "Pods that came" not in reapctl.run("restore", node.label({"rack": None})).stdout
    assert node.labels()["rack"] == "4"


def test_a_node_that_finalizers_still_hold_is_not_restored(cluster, reapd, reapctl):
    cluster.bystanders()
    node = cluster.node("metal-7").set_finalizers("example.com/hold").unreachable()
    reapd.once(ini.nodes(DryRun="yes"))
    [rehearsal] = reapctl.history(node)
    assert str(rehearsal["id"]) in reapctl.run("restore", rehearsal["id"], status=1).stderr
    reapd.once(ini.nodes())
    assert "still being deleted" in reapctl.run("restore", node, status=1).stderr
    assert cluster.written() == ["delete nodes metal-7"]


def test_restore_takes_back_a_confirm_off_but_only_the_one_that_it_names(cluster, reapctl, removed):
    def confirm_off():
        reapctl.run("confirm-off", "metal-7", "--yes")
        return reapctl.history(action="confirm-off")[0]["id"]

    node = cluster.node("metal-7").unreachable()
    confirm_off()
    reapctl.run("restore", node)
    assert (tainted(node), "rack" in node.labels()) == (False, False)

    statement = confirm_off()
    reapctl.run("restore", statement)
    assert not tainted(node)
    assert "no longer counts as off" in reapctl.run("restore", statement, status=1).stderr

    node.delete()
    successor = cluster.node("metal-7").not_ready().heartbeat("1h")
    assert "reports Ready=False itself" in reapctl.run("confirm-off", "metal-7", "--yes", status=1).stderr
    cluster.api.delete(f"{NODE_LEASES}/{successor.unreachable().name}")
    confirm_off()
    reapctl.run("restore", statement, status=1)
    assert tainted(successor)


def test_what_the_cluster_allocated_does_not_come_back(cluster, reapd, reapctl):
    allocated = {
        "projectcalico.org/IPv4VXLANTunnelAddr": "10.1.77.0",
        "network.cilium.io/ipv4-pod-cidr": "10.2.0.0/24",
        "flannel.alpha.coreos.com/backend-data": '{"VNI":1}',
        "k8s.ovn.org/node-id": "3",
        "ovn.kubernetes.io/allocated": "true",
    }
    taken = {"mesh.example/subnets": '{"default":["10.3.4.0/24"]}', "mesh.example/node-id": "7"}
    own = {
        "projectcalico.org/ASNumber": "64512",
        "flannel.alpha.coreos.com/public-ip-overwrite": "192.0.2.7",
        "example.com/bmc": "192.0.2.107/24",
        "example.com/gateway": "192.0.2.1",
    }
    labels = {
        "rack-id": "4",
        "k8s.ovn.org/egress-assignable": "",
        "kube-vip.io/has-ip": "192.0.2.9",
        "db/leader": "yes",
    }
    spec = {"podCIDRs": ["198.51.100.0/24", "2001:db8:7::/64"], "providerID": "metal://7"}
    cluster.node("metal-6", annotations={"example.com/gateway": "192.0.2.1", "example.com/bmc": "192.0.2.106/24"})
    cluster.node("metal-7", labels=labels, annotations={**allocated, **taken, **own}, spec=spec).unreachable()
    reapd.once(ini.nodes())
    cluster.node(
        "metal-8",
        labels={"rack-id": "4", "db/leader": "yes"},
        annotations={"mesh.example/subnets": '{"default":["10.3.4.0/23"]}', "mesh.example/node-id": "7"},
        spec={"podCIDRs": ["203.0.113.0/24", "2001:db8:7::/60"], "providerID": "metal://7"},
    )

    advice = reapctl.run("restore", "node/metal-7").stdout

    node = cluster.find_node("metal-7")
    assert {key: value for key, value in node.annotations().items() if key != "reapd/restored-at"} == own
    assert labels.keys() & node.labels().keys() == {"rack-id", "k8s.ovn.org/egress-assignable"}
    assert not {"podCIDR", "providerID"} & node.get()["spec"].keys()
    assert " ".join(advice.split()).count("now belongs to node metal-8") == 5


def test_a_restored_node_is_not_removed_again_until_it_has_been_back(cluster, reapd, reapctl, make_reapd):
    cluster.nodes(4, prefix="busy")
    rule = (
        ini.cluster(MaxUnhealthy="100%"),
        ini.nodes(
            Reap="unreachable tainted empty",
            UnhealthyTaints="bad-disk",
            MinEmptyDuration=0,
            MaxActions=0,
            NodeLabelSelector="rack",
        ),
    )
    names = {"dead", "worn", "idle", "forgotten"}
    dead, worn, idle, forgotten = (
        cluster.node(name, labels={"rack": "4"}) for name in ("dead", "worn", "idle", "forgotten")
    )
    dead.unreachable(), forgotten.unreachable(), worn.taint("bad-disk")
    reapd.once(*rule)
    for name in names:
        reapctl.run("restore", f"node/{name}")
    dead, worn, idle, forgotten = (
        cluster.find_node(each.name).backdate("2h") for each in (dead, worn, idle, forgotten)
    )
    dead.unreachable(), forgotten.unreachable(), worn.ready(), idle.ready()

    reapd.once()
    make_reapd(cluster.kubeconfig).once(*rule)
    assert names <= cluster.node_names()
    assert "it was restored" in reapctl.explain(dead)["message"]

    pods = [cluster.pod(f"shop/on-{node.name}", "ReplicaSet", node=node).healthy() for node in (dead, worn, idle)]
    dead.ready(), worn.untaint("bad-disk")
    forgotten.annotate({"reapd/restored-at": ago("25h")})
    reapd.once()
    assert names - cluster.node_names() == {"forgotten"}

    dead.unreachable(), worn.taint("bad-disk"), pods[2].delete(grace=0)
    reapd.once()
    assert not names & cluster.node_names()
