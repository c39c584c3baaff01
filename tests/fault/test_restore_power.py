"""The restore of a machine that is off has two records: one for its Node, and then one for its power."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support import ini, wait_until
from support.fencing import NO_MASS_FAILURE, fencing, steps, tainted
from support.repair import anywhere, machine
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


def test_a_restore_that_is_complete_switches_nothing_again(cluster, reapd, reapctl, agent):
    node = fenced_and_removed(cluster, reapd, agent)
    reapd.configure(agent.section())
    reapctl.run("restore", node)
    agent.file(node, "off").touch()
    assert "it is there, and has all" in reapctl.run("restore", node, status=1).stderr
    assert agent.is_off(node)
