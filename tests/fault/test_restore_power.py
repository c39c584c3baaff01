"""The restore of a machine that is off has two records: one for its Node, and then one for its power."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support import ini, wait_until
from support.fencing import NO_MASS_FAILURE, fencing, steps, tainted
from support.repair import anywhere, boot, machine
from support.shims import preload


def fenced_and_removed(cluster, reapd, agent):
    node = cluster.node("metal-1").unreachable()
    reapd.once(NO_MASS_FAILURE, fencing(), agent.section())
    reapd.once(NO_MASS_FAILURE, ini.nodes(Reap="fenced"))
    assert not node.exists()
    return node


def off_under_repair(cluster, reapd, agent):
    node = machine(cluster, "metal-1").unreachable()
    cluster.pod("shop/db-0", "StatefulSet", node=node).healthy()
    reapd.start(*anywhere(agent))
    wait_until(lambda: tainted(node))
    reapd.stop()
    return node


@pytest.fixture(params=[fenced_and_removed, off_under_repair])
def node(request, cluster, reapd, agent):
    node = request.param(cluster, reapd, agent)
    assert agent.is_off(node)
    reapd.start(ini.stuck_pods(), agent.section())
    return node


def interrupt_restore(node, reapd, agent, how):
    with ThreadPoolExecutor() as pool, agent.stalled("status", node) as reached:
        command = pool.submit(reapd.ctl.run, "restore", node, status=1)
        reached()
        wait_until(lambda: "restore done" in steps(reapd.ctl, node))
        getattr(reapd, how)()
        command.result()


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_the_power_on_outlasts_a_restart(node, reapd, reapctl, agent, how):
    interrupt_restore(node, reapd, agent, how)
    reapd.start()
    wait_until(lambda: steps(reapctl, node)[-2:] == ["restore done", "power-on done"])
    assert not agent.is_off(node)


def test_hours_later_the_power_on_needs_a_new_order(node, reapd, reapctl, agent):
    interrupt_restore(node, reapd, agent, "stop")
    reapd.once(env=preload("fast-clock"), status=None)
    assert (steps(reapctl, node)[-1], agent.is_off(node)) == ("power-on failed", True)
    assert f"reapctl restore {node.ref}" in reapctl.run("show", reapctl.history(node)[0]["id"]).stdout

    reapctl.run("restore", node)
    assert not agent.is_off(node)


def test_a_second_restore_makes_up_for_a_power_on_that_failed(node, reapctl, agent):
    agent.at(node, "on", "echo denied; exit 1")
    assert "denied" in reapctl.run("restore", node, status=1).stderr
    agent.at(node, "on", ":")
    reapctl.run("restore", node)
    assert not agent.is_off(node)


def test_a_machine_that_was_started_meanwhile_needs_no_further_order(node, reapd, reapctl, agent):
    interrupt_restore(node, reapd, agent, "stop")
    agent.file(node, "off").unlink()
    reapd.start()
    wait_until(lambda: steps(reapctl, node)[-1] == "power-on done")
    assert "To power it on" not in reapctl.run("show", reapctl.history(node)[0]["id"]).stdout


def test_the_power_on_outlasts_a_reload_that_connects_anew(node, cluster, reapd, reapctl, agent):
    with ThreadPoolExecutor() as pool:
        with agent.stalled("status", node) as reached:
            command = pool.submit(reapctl.run, "restore", node)
            reached()
            wait_until(lambda: "restore done" in steps(reapctl, node))
            reapd.reload(ini.stuck_pods(), agent.section(), ini.cluster(Kubeconfig=cluster.admin_kubeconfig))
        command.result()
    assert not agent.is_off(node)


@pytest.fixture
def left_off(cluster, reapd, reapctl, agent):
    """A removed node whose restore has made it again, and has failed to power it on."""
    node = fenced_and_removed(cluster, reapd, agent)
    reapd.configure(agent.section())
    agent.at(node, "on", "exit 1")
    reapctl.run("restore", node, status=1)
    agent.at(node, "on", ":")
    return node


@pytest.mark.parametrize("since", ["powered on", "booted", "unlisted"])
def test_a_later_restore_owes_no_power_on(left_off, since, reapd, reapctl, agent):
    if since == "powered on":
        reapctl.run("restore", left_off)
        agent.file(left_off, "off").touch()
    elif since == "booted":
        boot(left_off).unreachable()
    else:
        reapd.configure(agent.section("other"))
    assert "it is there, and has all" in reapctl.run("restore", left_off, status=1).stderr
    assert agent.is_off(left_off)


def test_a_node_that_is_gone_once_more_is_made_before_its_machine_starts(left_off, cluster, reapctl, agent):
    reapctl.run("restore", left_off.delete())
    assert (left_off.name in cluster.node_names(), agent.is_off(left_off)) == (True, False)
