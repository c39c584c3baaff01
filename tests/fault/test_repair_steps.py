"""A repair survives a kill at any point, on the same host and on one that has none of its records."""

import contextlib
import signal
import sqlite3
import subprocess

import pytest

from support import ini, wait_until
from support.fencing import steps, tainted, wait_steps
from support.paths import REAPD
from support.programs import environment
from support.proxy import Hold, lists
from support.repair import RebootCommand, anywhere, boot, cordoned, machine, repair_of, repairing, sick, wait_step
from support.shims import preload


def run_until_killed(reapd, turn):
    """False if the pass came to its end first."""
    env = environment(**reapd.env, **preload("kill-at"), KILL_AT=turn)
    done = subprocess.run([REAPD, "--once"], env=env, capture_output=True, text=True, timeout=60)
    assert done.returncode in (0, -signal.SIGKILL), done.stderr
    return done.returncode != 0


def keep_only_what_hosts_share(reapd):
    with contextlib.closing(sqlite3.connect(reapd.database())) as database:
        database.executescript("DELETE FROM records; DELETE FROM notes WHERE topic != 'quota'")


def play_machine(node, agent, command, state):
    """What the machine and Kubernetes do in answer to the steps so far."""
    for pod in node.pods():
        if tainted(node) or "deletionTimestamp" in pod.get()["metadata"]:
            pod.delete(grace=0)
    restarted = command.arguments(node) or ("off" in agent.calls(node) and not agent.is_off(node))
    if restarted and not state.get("booted"):
        state["booted"] = boot(node)


@pytest.mark.parametrize("path", ["silent", "command", "power-cycle"])
@pytest.mark.parametrize("records", ["kept", "lost"])
def test_a_repair_is_finished_whenever_reapd_is_killed(other_cluster, make_reapd, agent, tmp_path, path, records):
    """Each pass is killed a little later than the one before, until it gets further. So no point is left out."""
    cluster, command = other_cluster, RebootCommand(tmp_path)
    node = machine(cluster, "metal-1").unreachable() if path == "silent" else sick(cluster, "metal-1")
    cluster.pod("shop/web", "ReplicaSet", node=node).healthy()
    reapd = make_reapd(cluster.kubeconfig)
    reapd.configure(*anywhere(agent, RebootCommand=command.setting if path == "command" else None))
    state, seen, turn = {}, set(), 1

    for _ in range(400):
        before = repair_of(node).get("step")
        killed = run_until_killed(reapd, turn)
        seen.add(step := repair_of(node).get("step"))
        assert step or not agent.is_off(node), "nothing on the Node says that it is off"
        if records == "lost" and killed and step != before:
            keep_only_what_hosts_share(reapd)
        play_machine(node, agent, command, state)
        if state and not step:
            break
        turn = turn + 1 if killed and step == before else 1

    assert state and not repair_of(node) and not agent.is_off(node) and not tainted(node) and not cordoned(node)
    assert not seen & {"quarantined", "left-off"} and len(seen) > 2
    assert len(node.annotations()["reapd/repairs"].split(",")) == 1
    assert path != "command" or agent.calls(node) == []


@pytest.mark.parametrize("result", ["failed", "unknown"])
def test_a_reboot_command_that_never_ran_has_not_failed(cluster, make_reapd, proxy, agent, tmp_path, result):
    command, node = RebootCommand(tmp_path), sick(cluster, "metal-1")
    reapd = make_reapd(proxy.kubeconfig())
    hold = Hold()
    proxy.on(lambda exchange: lists("nodes")(exchange) and repair_of(node).get("step") == "rebooting", hold)
    reapd.start(*anywhere(agent, RebootCommand=command.setting))
    wait_until(hold.reached.is_set)
    if result == "unknown":
        reapd.kill()
    reapd.ctl.run("pause")
    hold.release()
    if result == "unknown":
        reapd.start()
    wait_until(lambda: any("paused" in each["message"] for each in reapd.ctl.history(action="reboot", result=result)))
    assert command.arguments(node) == []

    reapd.ctl.run("resume")

    wait_until(lambda: "reboot done" in steps(reapd.ctl, node))
    assert (command.arguments(node), agent.calls(node)) == (["metal-1"], [])


def test_a_machine_that_is_on_has_not_failed_to_power_on(cluster, reapd, reapctl, agent):
    node = machine(cluster, "metal-1").unreachable()
    with agent.stalled("on", node) as reached:
        reapd.start(*anywhere(agent))
        reached()
        reapd.reload(*anywhere(agent, DryRun="yes"))
    wait_until(lambda: {"power-on done", "power-on failed"} & set(steps(reapctl, node)))
    assert steps(reapctl, node)[:3] == ["fence done", "taint done", "power-on done"] and not agent.is_off(node)

    reapd.reload(*anywhere(agent))
    wait_step(node, "booting")
    assert agent.calls(node).count("on") == 1


def test_the_standby_powers_on_what_the_other_host_powered_off(cluster, make_reapd, agent):
    first, second = make_reapd(cluster.kubeconfig), make_reapd(cluster.account())
    sections = ini.cluster(LeaderElect="yes", MaxUnhealthy="100%"), repairing(MaxFences="1/1h"), agent.section()
    node = machine(cluster, "metal-1")
    first.start(*sections)
    wait_until(lambda: first.ctl.status()["leader"])
    second.start(*sections)

    agent.at(node, "off", f': >"$plug.off"; rm "$plug.at-off"; kill -KILL {first.process.pid}')
    node.unreachable()
    wait_until(lambda: first.process.poll() is not None)
    first.kill()
    assert agent.is_off(node) and not tainted(node)
    wait_step(node, "booting")
    boot(node)
    wait_steps(second.ctl, node, "fence done", "taint done", "power-on done", "untaint done")

    first.start()
    wait_until(lambda: "not land" in first.ctl.history(node)[0]["message"])
    assert agent.calls(node).count("off") == 2 and not agent.is_off(node)


def test_what_changes_while_the_power_goes_leaves_no_machine_off_in_silence(cluster, reapd, reapctl, agent):
    marked, paused, undone = nodes = [machine(cluster, f"metal-{number}").unreachable() for number in range(3)]
    cluster.claim("shop/data", attached_to=undone)
    with agent.stalled("off", *nodes) as reached:
        reapd.start(*anywhere(agent))
        reached()
        marked.annotate({"medik8s.io/remediation": "true"})
        reapctl.run("pause", paused)

    wait_steps(reapctl, marked, "fence done", "taint failed", "power-on done")
    wait_until(lambda: "power-on withheld" in steps(reapctl, paused))
    assert agent.is_off(paused) and not agent.is_off(marked)
    reapctl.run("resume", paused)
    wait_step(paused, "booting")

    wait_step(undone, "off")
    reapctl.run("restore", undone)
    assert not agent.is_off(undone) and tainted(undone) and not repair_of(undone)

    # Without its rule, a repair still brings back what it took.
    reapd.reload(ini.stuck_pods(), agent.section())
    boot(paused)
    wait_until(lambda: reapctl.status()["repairs"] and reapctl.explain(paused)["action"] == "untaint")
    assert not reapctl.explain(paused)["dry_run"]
