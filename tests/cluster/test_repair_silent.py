"""[Repair] for a node whose kubelet is silent: fence, taint, power-on, untaint."""

from support import ago, ini, parse_time, wait_until
from support.fencing import NO_MASS_FAILURE, fencing, steps, tainted, wait_steps
from support.repair import (
    SILENT_REPAIR,
    anywhere,
    backdate_step,
    boot,
    cordoned,
    machine,
    repair_of,
    repairing,
    report,
    wait_step,
)


def test_a_hung_machine_is_power_cycled_and_its_stateful_pod_moves_first(cluster, reapd, reapctl, agent):
    node = machine(cluster, "metal-1")
    claim = cluster.claim("shop/data", attached_to=node)
    pod = cluster.pod("shop/db-0", "StatefulSet", node=node, claims=[claim]).healthy()
    node.unreachable(since="20s")
    reapd.start(*anywhere(agent, Probation="5m"), ini.nodes(DeletionTimeout=0))

    wait_step(node, "off")
    assert agent.is_off(node) and tainted(node)
    pod.delete()
    wait_until(lambda: not pod.exists())
    assert reapctl.history(pod)[0]["reason"] == "node-off"

    wait_until(lambda: "VolumeAttachment csi-pv-data" in reapctl.status()["repairs"][0]["message"])
    assert "node/metal-1  off" in reapctl.run("status").stdout
    assert agent.is_off(node)
    claim.attachment.delete()
    wait_step(node, "booting")
    assert agent.calls(node) == ["status", "off", "status", "status", "on", "status"]

    boot(node)
    wait_until(lambda: reapctl.status()["repairs"][0]["next"] == "untaint")
    [repair] = reapctl.status()["repairs"]
    assert 290 < parse_time(repair["due"]) - parse_time(ago(0)) <= 301 and tainted(node)
    reapd.reload(*anywhere(agent))
    wait_steps(reapctl, node, *SILENT_REPAIR)
    assert not tainted(node) and set(node.annotations()) == {"reapd/repairs"}
    assert [each["action"] for each in reapctl.history(node, observed=True)][::-1] == [
        *("failing", "fence", "taint", "power-on", "recovered", "untaint")
    ]


def test_the_waits_count_from_the_last_renewal_and_the_shipped_rule_only_reports(cluster, reapd, reapctl, agent):
    early, late, stranded, briefly, unlisted = (
        machine(cluster, name) for name in ("metal-early", "metal-late", "metal-db", "metal-brief", "other")
    )
    for node in (stranded, briefly):
        cluster.pod(f"shop/db-{node.name}", "StatefulSet", node=node).healthy()
    cluster.pod("shop/web", "ReplicaSet", node=early).healthy()
    for node, silence in ((early, 800), (late, 910), (stranded, 70), (briefly, 0), (unlisted, 3600)):
        node.unreachable(since=0).heartbeat(since=silence)
    reapd.once(NO_MASS_FAILURE, ini.section("Repair default"), agent.section("metal-*"))

    assert {each["name"] for each in reapctl.history(action="fence", result="dry-run")} == {"metal-late", "metal-db"}
    assert cluster.written() == [] and agent.calls(late) == []
    assert "no [Fence] section names it" in reapctl.explain(unlisted)["message"]


def test_a_live_repair_makes_nothing_else_live_and_fence_after_still_stays_off(cluster, reapd, reapctl, agent):
    repaired = machine(cluster, "metal-1").unreachable()
    fenced = machine(cluster, "metal-2", labels={"stay": "off"}).unreachable()
    without_device = machine(cluster, "other").unreachable()
    stays_off = fencing("db", NodeLabelSelector="stay=off")
    reapd.start(NO_MASS_FAILURE, ini.nodes(DryRun="yes"), stays_off, repairing(), agent.section("metal-*"))

    wait_step(repaired, "booting")
    wait_steps(reapctl, fenced, "fence done", "taint done")
    wait_steps(reapctl, without_device, "delete-node dry-run")
    assert agent.is_off(fenced) and not repair_of(fenced)
    reapctl.wait_verdict(fenced, "ignored")
    explained = reapctl.run("explain", without_device).stdout
    assert "Checks of Nodes default:" in explained and "Checks of Repair default:" in explained


def test_only_what_reapd_powered_off_is_powered_on(cluster, reapd, reapctl, agent):
    found, stubborn = (machine(cluster, name).unreachable() for name in ("metal-found", "metal-stubborn"))
    agent.file(found, "off").touch()
    agent.at(stubborn, "off", "exit 1")
    reapd.start(*anywhere(agent), ini.nodes(DeletionTimeout=0, Reap="unreachable fenced"))
    wait_step(found, "left-off")
    wait_steps(reapctl, stubborn, "fence failed")

    # Someone switches off the machine that reapd could not.
    agent.file(stubborn, "at-off").unlink()
    agent.file(stubborn, "off").touch()
    reapd.restart()
    for node in (found, stubborn):
        wait_step(node, "left-off")
        wait_until(lambda node=node: "reapd does not power it on" in reapctl.history(node)[0]["message"])
        assert tainted(node) and "on" not in agent.calls(node)
        reapctl.wait_verdict(node, "held")

    boot(found)
    wait_steps(reapctl, found, "fence done", "taint done", "untaint done")


def test_a_pdu_stands_in_for_a_dead_bmc_and_both_supplies_go_off(cluster, reapd, reapctl, agent):
    names = ("metal-dead", "metal-lying", "metal-fine", "dual", "dual-half")
    dead, lying, fine, dual, half = nodes = [machine(cluster, name).unreachable() for name in names]
    for node in nodes:
        cluster.claim(f"shop/{node.name}", attached_to=node)
    agent.at(dead, "status", "echo no route; exit 1")
    agent.at(lying, "off", "exit 0")
    (agent.directory / "b-dual-half.at-off").write_text("exit 1\n")

    def is_off(outlet, node):
        return (agent.directory / f"{outlet}-{node.name}.off").exists()

    reapd.start(
        NO_MASS_FAILURE,
        repairing(),
        agent.section("metal-*"),
        agent.section("pdu", Nodes="metal-*", Level=2, Options="plug=pdu-%n"),
        *(agent.section(f"supply-{side}", Nodes="dual*", Options=f"plug={side}-%n") for side in "ab"),
    )
    for node in (dead, lying, fine, dual):
        wait_step(node, "off")
    wait_steps(reapctl, half, "fence failed")
    assert [is_off("pdu", node) for node in (dead, lying, fine)] == [True, True, False]
    assert is_off("a", dual) and is_off("b", dual) and not tainted(half)
    assert (
        "[Fence metal-*] fence_script action=status exited with 1"
        in reapctl.history(dead, action="fence")[0]["message"]
    )
    assert "node metal-fine at [Fence pdu] is on" in reapctl.run("check", status=None).stdout

    # A PDU that is on must not pass for a machine that is.
    agent.at(fine, "status", "exit 1")
    for node in nodes:
        cluster.api.delete(f"/apis/storage.k8s.io/v1/volumeattachments/csi-pv-{node.name}")
    for node in (dead, lying, dual):
        wait_step(node, "booting")
    wait_until(lambda: "power-on failed" in steps(reapctl, fine))
    backdate_step(fine, "21m")
    wait_until(lambda: "it is off, and cannot be powered on" in reapctl.history(fine)[0]["message"])
    assert not any(is_off(outlet, node) for outlet in ("pdu", "a", "b") for node in (dead, lying, dual))


def test_it_knows_when_to_stop(cluster, reapd, reapctl, agent):
    names = ("metal-dead", "metal-same-boot", "metal-again", "metal-long-ago", "metal-attached", "metal-stale")
    dead, same_boot, again, long_ago, attached, stale = nodes = [machine(cluster, name) for name in names]
    again.annotate({"reapd/repairs": f"{ago('23h')} unreachable, {ago('1h')} Ready=False"})
    long_ago.annotate({"reapd/repairs": f"{ago('25h')} unreachable, {ago('1h')} unreachable"})
    cluster.pod("shop/db-0", "StatefulSet", node=again).healthy()
    cluster.claim("shop/data", attached_to=attached)
    for node in nodes:
        node.unreachable()
    reapd.start(*anywhere(agent), ini.nodes(DeletionTimeout=0))

    for node in (dead, same_boot, long_ago, stale):
        wait_step(node, "booting")
    wait_step(attached, "off")
    same_boot.ready()
    reapctl.wait_verdict(same_boot, "waiting")
    for node in (dead, same_boot, attached):
        backdate_step(node, "21m")
    messages = {dead: "it is not Ready", same_boot: "old boot ID", again: "2 repairs within", attached: "it is off"}
    for node, words in messages.items():
        [record] = wait_until(lambda node=node: reapctl.history(node, action="quarantine", result="done"))
        assert words in record["message"] and "Its repairs began at" in record["message"]
        assert cordoned(node) and node.exists()
    assert agent.calls(again) == [] and "shop/db-0" in reapd.journal(REAPD_NAME=again.name)[-1]["message"]

    # The detector of a condition from before the reboot may not tolerate the taint.
    stale.machine(bootID="new")
    report(stale.ready(), "KernelDeadlock=True", heard="1h")
    wait_steps(reapctl, stale, *SILENT_REPAIR)

    reapctl.run("fence", again.name, "--dry-run")
    for node in (again, attached):
        reapctl.run("restore", node)
        assert not cordoned(node) and not {"reapd/repair", "reapd/repairs"} & set(node.annotations())
    assert not agent.is_off(attached)
    assert "it was restored" in reapctl.wait_verdict(again, "waiting")["message"]

    # FenceAfter still frees the pods of a node in quarantine.
    dead.untaint("node.kubernetes.io/out-of-service")
    reapd.reload(*anywhere(agent), fencing(FenceAfter=0, NodeLabelSelector="kubernetes.io/hostname=metal-dead"))
    wait_until(lambda: agent.is_off(dead) and tainted(dead))
    assert repair_of(dead)["step"] == "quarantined"


def test_the_guards_of_a_fence_hold_a_repair(cluster, reapd, reapctl, agent):
    cluster.bystanders(2)
    held = {
        "cordoned": machine(cluster, "metal-1").cordon(),
        "do-not-disrupt": machine(cluster, "metal-2", annotations={"weave.works/kured-reboot-in-progress": "now"}),
        "control-plane-fence": machine(cluster, "metal-3", labels={"node-role.kubernetes.io/control-plane": ""}),
        "paused": machine(cluster, "metal-4"),
    }
    free = [machine(cluster, name) for name in ("metal-5", "metal-6")]
    for node in (*held.values(), *free):
        node.unreachable()
    reapd.configure(repairing(MaxFences="1/1h"), agent.section())
    reapctl.run("pause", held["paused"])
    reapd.once()
    assert reapctl.guards()["metal-5"] == "mass-failure" and cluster.written() == []

    reapd.start(*anywhere(agent, MaxFences="1/1h"))
    for guard, node in held.items():
        reapctl.wait_verdict(node, "withheld", guard)
    wait_until(lambda: {repair_of(node).get("step") for node in free} == {"booting", None})
    assert "rate-limit" in reapctl.guards().values()
    assert [agent.calls(node) for node in held.values()] == [[]] * 4


def test_a_node_that_flaps_has_a_history(cluster, reapd, reapctl):
    node = cluster.node("metal-1")
    reapd.start(ini.section("Repair default"))
    changes = [node.unreachable, node.ready, node.not_ready, node.ready]
    changes += [
        lambda since, status=status: report(node, f"KernelDeadlock={status}", since) for status in (True, False)
    ]
    for count, change in enumerate(changes, 1):
        change(since=0)
        wait_until(lambda count=count: len(reapctl.history(node, observed=True)) == count)
        if count == 3:
            reapd.restart()

    assert [(each["action"], each["reason"]) for each in reversed(reapctl.history(node, observed=True))] == [
        (action, reason)
        for reason in ("unreachable", "not-ready", "KernelDeadlock=True")
        for action in ("failing", "recovered")
    ]
    assert not [each for each in cluster.requests() if each.resource == "volumeattachments"]


def test_a_machine_is_not_left_off_without_a_message(cluster, reapd, reapctl, agent):
    names = ("metal-ignored", "metal-paused", "metal-deleted", "metal-dry")
    ignored, paused, deleted, dry = nodes = [machine(cluster, name) for name in names]
    for node in nodes:
        cluster.claim(f"shop/{node.name}", attached_to=node)
        node.unreachable()
    reapd.start(*anywhere(agent))
    for node in nodes:
        wait_step(node, "off")

    def told(node, result):
        cluster.api.delete(f"/apis/storage.k8s.io/v1/volumeattachments/csi-pv-{node.name}")
        [record] = wait_until(lambda: reapctl.history(node, action="power-on", result=result))
        assert "left the machine off" in record["message"] and agent.is_off(node)

    ignored.annotate({"reapd/ignore": "true"})
    reapctl.wait_verdict(ignored, "withheld", "do-not-disrupt")
    told(ignored, "withheld")
    reapctl.run("pause", paused)
    told(paused, "withheld")
    deleted.delete()
    told(deleted, "failed")
    ignored.annotate({"reapd/ignore": None})
    wait_step(ignored, "booting")
    reapd.reload(*anywhere(agent, DryRun="yes"))
    told(dry, "dry-run")
    for node in (deleted, dry):
        reapctl.run("restore", node)
        assert not agent.is_off(node)


def test_a_repair_that_cannot_go_on_powers_its_machine_on_or_tells(cluster, reapd, reapctl, agent):
    def in_pool(name, pool):
        return machine(cluster, name, labels={"pool": pool})

    orphan, protected = in_pool("metal-orphan", "gone").unreachable(), in_pool("metal-protected", "a").unreachable()
    draining = report(in_pool("metal-draining", "gone"), "KernelDeadlock=True")
    cluster.pod("shop/bare", node=draining).healthy()
    rules = *anywhere(agent, NodeLabelSelector="pool=a"), ini.cluster(MaxConcurrentActions=8)
    with agent.stalled("off", orphan, protected) as reached:
        reapd.start(*rules, repairing("gone", NodeLabelSelector="pool=gone"))
        reached()
        wait_step(draining, "draining")
        reapd.kill()
    for node in (orphan, protected):
        agent.file(node, "off").touch()
    cluster.pod("shop/web", "ReplicaSet", node=protected, annotations={"reapd/ignore": "true"})
    draining.pods()[0].delete(grace=0)
    reapd.start(*rules)

    for node in (orphan, protected):
        wait_step(node, "booting")
        assert not agent.is_off(node)
    wait_steps(reapctl, draining, "cordon done", "quarantine done")
    reapctl.run("restore", draining)
    assert agent.calls(draining) == []

    reapd.stop()
    unselected = report(in_pool("metal-unselected", "a"), "KernelDeadlock=True")
    bare = cluster.pod("shop/bare", node=unselected).healthy()
    reapd.once()
    unselected.label({"pool": "b"})
    bare.delete(grace=0)
    reapd.once()
    assert steps(reapctl, unselected) == ["cordon done", "quarantine done"] and agent.calls(unselected) == []
