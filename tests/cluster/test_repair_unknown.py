"""A repair goes on only from a step that reapd wrote, and whatever stops one in mid-course is told."""

import json
import shutil

import pytest

from support import ago, ini, wait_until
from support.fencing import steps, tainted
from support.repair import anywhere, boot, cordoned, machine, repair_of, repairing, report, sick, wait_step


def claim_step(node, repair):
    return node.annotate({"reapd/repair": json.dumps(repair)})


def told(reapctl, node):
    [record] = [each for each in reapctl.history(node) if each["guard"] == "unknown-repair"]
    assert f"reapctl restore node/{node.name}" in record["message"]
    return record["message"]


def powered_off(cluster, *names):
    """Silent nodes whose repairs will stay at the step off, since their volumes are not detached."""
    nodes = [machine(cluster, name).unreachable() for name in names]
    for node in nodes:
        cluster.claim(f"shop/{node.name}", attached_to=node)
    return nodes


def detach(cluster, node):
    cluster.api.delete(f"/apis/storage.k8s.io/v1/volumeattachments/csi-pv-{node.name}")


def test_an_annotation_that_reapd_did_not_write_begins_nothing(cluster, reapd, reapctl, agent):
    usual = {"since": ago(0), "began": ago(0), "rule": "default", "drains": True}
    nodes = []
    for step in ("draining", "rebooting", "power-cycling", "fencing", "off", "booting", "quarantined"):
        node = claim_step(sick(cluster, f"metal-{step}").cordon(), {**usual, "step": step, "since": ago("1h")})
        nodes.append(node.unreachable() if step in ("fencing", "off") else node)
    nodes.append(claim_step(sick(cluster, "metal-ordered").cordon(), {**usual, "step": "draining", "by": "root"}))
    nodes.append(sick(cluster, "metal-garbled", annotations={"reapd/repair": "\x1b[2J{"}))
    off = nodes[4].annotate({"reapd/off": "fenced"})
    pod = cluster.pod("shop/db-0", "StatefulSet", node=off).healthy()
    off.taint("node.kubernetes.io/out-of-service", "nodeshutdown", "NoExecute")
    pod.delete()

    reapd.once(*anywhere(agent, Approve="yes"))
    reapd.once()
    assert cluster.written() == []
    for node in nodes:
        assert agent.calls(node) == [] and len(steps(reapctl, node)) == 1 and told(reapctl, node)


def test_a_step_that_is_changed_or_put_back_is_not_believed(cluster, reapd, reapctl, agent):
    [found] = powered_off(cluster, "metal-found")
    agent.file(found, "off").touch()
    node = sick(cluster, "metal-1")
    cluster.pod("shop/bare", node=node).healthy()
    reapd.once(*anywhere(agent))
    draining = repair_of(node)
    assert (draining["step"], repair_of(found)["step"]) == ("draining", "left-off")

    detach(cluster, found)
    claim_step(found, {**repair_of(found), "step": "off", "found_off": False})
    reapctl.run("restore", node)
    reapd.once()
    node.pods()[0].delete(grace=0)
    claim_step(node.cordon(), draining)
    reapd.once()
    assert agent.is_off(found) and "may be off" in told(reapctl, found)
    assert agent.calls(node) == [] and told(reapctl, node)


def test_a_lost_database_leaves_no_node_off_or_cordoned_in_silence(cluster, reapd, reapctl, agent):
    [off], booting = powered_off(cluster, "metal-off"), machine(cluster, "metal-booting").unreachable()
    draining = sick(cluster, "metal-draining")
    cluster.pod("shop/bare", node=draining).healthy()
    reapd.start(*anywhere(agent))
    for node in (off, booting, draining):
        wait_step(node, node.name.removeprefix("metal-"))
    reapd.stop()
    shutil.rmtree(reapd.state)
    detach(cluster, off)
    boot(booting)

    reapd.once()
    assert "may be off" in told(reapctl, off) and "undo its cordon" in told(reapctl, draining)
    assert agent.is_off(off) and not tainted(booting) and not repair_of(booting)
    for node in (off, draining):
        reapctl.run("restore", node)
        assert not agent.is_off(node) and not cordoned(node) and not repair_of(node)


def test_a_repair_that_is_taken_away_while_reapd_is_down_is_told_by_any_host(cluster, make_reapd, agent):
    first, second = make_reapd(cluster.kubeconfig), make_reapd(cluster.account())
    sections = ini.cluster(LeaderElect="yes", MaxUnhealthy="100%"), repairing(), agent.section()
    names = ("metal-deleted", "metal-wiped", "metal-restored", "metal-kept")
    deleted, wiped, restored, kept = nodes = powered_off(cluster, *names)
    first.start(*sections)
    for node in nodes:
        wait_step(node, "off")
    first.stop()
    deleted.delete()
    wiped.annotate({"reapd/repair": None})
    first.ctl.run("restore", restored)
    detach(cluster, kept)

    second.start(*sections)
    wait_step(kept, "booting")
    for node in (deleted, wiped):
        wait_until(lambda node=node: second.ctl.history(node))
    second.restart()
    wait_until(lambda: second.ctl.status()["leader"])
    assert steps(second.ctl, restored) == []
    for node, cause in ((deleted, "Node was deleted"), (wiped, "was removed")):
        [record] = second.ctl.history(node)
        assert cause in record["message"] and "left the machine off" in record["message"] and agent.is_off(node)
        second.ctl.run("restore", node)
        assert not agent.is_off(node)


def test_an_order_on_a_host_that_does_not_lead_is_believed(cluster, make_reapd, agent):
    first, second = make_reapd(cluster.kubeconfig), make_reapd(cluster.account())
    sections = ini.cluster(LeaderElect="yes", MaxUnhealthy="100%"), repairing(), agent.section()
    [off], booting = powered_off(cluster, "metal-off"), machine(cluster, "metal-booting").unreachable()
    first.start(*sections)
    wait_step(off, "off")
    wait_step(booting, "booting")
    second.configure(*sections)
    second.ctl.run("confirm-off", off.name, "--yes")
    second.start()
    wait_until(lambda: [each["guard"] for each in second.ctl.status()["repairs"]] == [None, None])
    second.ctl.run("fence", booting.name, "--yes")

    detach(cluster, off)
    for node in (off, booting):
        assert "waits for someone to start it" in first.ctl.wait_verdict(node, "held")["message"]
        assert agent.is_off(node)
        second.ctl.run("restore", node)
        boot(node)
        wait_until(lambda node=node: not tainted(node))
    assert first.ctl.history(result="withheld") == first.ctl.history(result="failed") == []


@pytest.mark.parametrize("elects", ["no", "yes"])
def test_only_a_restore_resets_the_count_of_repairs(cluster, make_reapd, agent, elects):
    reapd = make_reapd(cluster.kubeconfig)
    other = make_reapd(cluster.account()) if elects == "yes" else reapd
    rule = repairing(MaxRepairs="1/1h", SickFor=0)
    sections = ini.cluster(LeaderElect=elects, MaxUnhealthy="100%"), rule, agent.section()
    node = sick(cluster, "metal-1")
    other.configure(*sections)
    reapd.start(*sections)
    wait_step(node, "booting")
    boot(node)
    wait_step(node, None)

    reapd.stop()
    node.annotate({"reapd/repairs": None})
    report(node, "KernelDeadlock=True", since=0)
    reapd.start()
    [record] = wait_until(lambda: reapd.ctl.history(node, action="quarantine", result="done"))
    assert "after 1 repair within" in record["message"] and "Its repairs began at" in record["message"]

    other.ctl.run("restore", node)
    node.annotate({"reapd/restored-at": None})
    wait_step(node, "booting")


def test_a_dry_run_in_mid_course_is_told_once_and_shown(cluster, reapd, reapctl, agent):
    web = cluster.deployment("shop/web", replicas=3).crash_loop()
    node = sick(cluster, "metal-1")
    cluster.pod("shop/bare", node=node).healthy()
    reapd.once(*anywhere(agent), ini.crash_loop())
    web.finish_terminating().set_image("registry.example/web:fixed")
    reapd.start()
    wait_until(lambda: web.replicas() == 1)
    wait_until(lambda: reapctl.history(web, action="retry", result="done"))

    def unfinished():
        return sorted(each for each in reapctl.status()["warnings"] if "no live rule" in each)

    assert unfinished() == []
    for sections in ((*anywhere(agent, DryRun="yes"), ini.crash_loop(DryRun="yes")), (agent.section(),)):
        reapd.reload(*sections)
        retry, repair = wait_until(lambda: len(unfinished()) == 2 and unfinished())
        assert "stays at 1 of 3 replicas" in retry and "stays at the step draining" in repair
        wait_until(lambda retry=retry: retry in reapd.log())
        reapd.restart()
    reapd.stop()
    reapd.once()
    assert (len(reapd.journal(REAPD_ALERT="unfinished")), web.replicas()) == (2, 1)

    reapd.start()
    for text in (retry, repair):
        reapctl.run(*text.split("reapctl ")[1].split())
    wait_until(lambda: unfinished() == [])
    assert web.replicas() == 3 and not cordoned(node)
