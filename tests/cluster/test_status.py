"""What status lists is true, whole and current."""

from support import ini, wait_until
from support.fencing import NO_MASS_FAILURE, fencing, tainted


def listed(reapctl, key, field):
    return {each["name"]: each[field] for each in reapctl.status()[key]}


def test_what_a_guard_will_withhold_is_not_listed_as_due(cluster, reapd, reapctl):
    for name in ("plain", "resumed"):
        cluster.node(name).unreachable(since="1m")
    cluster.node("cordoned").cordon().unreachable(since="1m")
    cluster.node("alive").not_ready(since="1m")
    reapd.start(NO_MASS_FAILURE, ini.nodes())
    reapctl.run("pause", "node/resumed", "--for", "5m")

    wait_until(lambda: listed(reapctl, "withheld", "guard") == {"cordoned": "cordoned", "alive": "kubelet-alive"})
    assert listed(reapctl, "due", "guard") == {"plain": None, "resumed": None}
    assert "delete-node in 1" in reapctl.run("status").stdout.split("Due:")[0]
    assert reapctl.history(result="withheld") == []


def test_its_text_follows_the_time(cluster, reapd, reapctl):
    cluster.node("metal-1").unreachable(since=0)
    reapd.start(NO_MASS_FAILURE, ini.nodes())
    first = wait_until(lambda: listed(reapctl, "due", "message"))
    wait_until(lambda: listed(reapctl, "due", "message") not in ({}, first))


def test_nodes_are_listed_while_they_are_off_or_removed(cluster, reapd, make_reapd, reapctl, agent):
    fenced = cluster.node("fenced", labels={"bmc": "yes"}).unreachable()
    cluster.node("removed").unreachable()
    cluster.node("returned").unreachable()
    rules = fencing(NodeLabelSelector="bmc"), ini.nodes("plain", NodeLabelSelector="!bmc", MaxActions=0)
    reapd.start(NO_MASS_FAILURE, *rules, agent.section())
    wait_until(lambda: tainted(fenced) and cluster.node_names() == {"fenced"})
    cluster.node("returned")

    wait_until(lambda: listed(reapctl, "absent_nodes", "state") == {"fenced": "off", "removed": "removed"})
    assert "node/removed" in reapctl.run("status").stdout

    other_host = make_reapd(cluster.kubeconfig)
    other_host.start(ini.nodes(DryRun="yes"))
    assert listed(other_host.ctl, "absent_nodes", "state") == {"fenced": "off"}

    for name in ("fenced", "removed"):
        reapctl.run("restore", f"node/{name}")
    wait_until(lambda: listed(reapctl, "absent_nodes", "state") == {})


def test_a_node_that_was_confirmed_off_is_listed_only_while_it_has_the_taint(cluster, reapd, reapctl):
    node = cluster.node("metal-1").unreachable(since="1m")
    reapd.start()
    reapctl.run("confirm-off", node, "--yes")
    wait_until(lambda: listed(reapctl, "absent_nodes", "state") == {"metal-1": "off"})

    node.untaint("node.kubernetes.io/out-of-service")

    wait_until(lambda: listed(reapctl, "absent_nodes", "state") == {})
