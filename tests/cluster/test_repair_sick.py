"""[Repair] for a node whose kubelet lives: cordon, drain, reboot, uncordon. And the same by hand."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import ago, ini, wait_until
from support.cluster import host_path, volumes
from support.fencing import NO_MASS_FAILURE, steps, tainted, wait_steps
from support.repair import (
    SILENT_REPAIR,
    RebootCommand,
    anywhere,
    backdate_step,
    boot,
    budget,
    cordoned,
    machine,
    repair_of,
    repairing,
    report,
    sick,
    terminating,
    wait_step,
)


@pytest.fixture
def command(tmp_path):
    return RebootCommand(tmp_path)


def app(cluster, name, node, owner="ReplicaSet", **options):
    return cluster.pod(f"shop/{name}", owner, labels={"app": name}, node=node, **options).healthy()


def test_a_sick_node_is_drained_within_its_budgets_and_rebooted(cluster, reapd, reapctl, agent, command):
    node = machine(cluster, "metal-1").not_ready(since="11m").heartbeat(lasts=600)
    young = report(machine(cluster, "metal-young"), "ReadonlyFilesystem=True", since="9m")
    web, db, agent_pod = app(cluster, "web", node), app(cluster, "db", node), app(cluster, "logs", node, "DaemonSet")
    budget(cluster, db, allowed=0)
    reapd.start(*anywhere(agent, RebootCommand=f"{command.setting} -o a=b,c -o 'now; %n' $HOME"))

    def refused_once():
        # One reading, since each further try at the drain has a record until it is refused.
        records = reapctl.history(node)
        found = [f"{each['action']} {each['result']}" for each in reversed(records)]
        return found == ["cordon done", "drain done", "drain withheld"] and records

    wait_until(lambda: terminating(web))
    refused, evicted, _ = wait_until(refused_once)
    assert "shop/web. It waits for pod shop/db" in evicted["message"] and refused["guard"] == "disruption-budget"
    assert cordoned(node) and not terminating(db) and reapctl.verdict(young) == "waiting"

    budget(cluster, db, allowed=1)
    wait_until(lambda: terminating(db))
    web.delete(grace=0)
    wait_until(lambda: "has not ended pod shop/db" in reapctl.status()["repairs"][0]["message"])
    assert command.arguments(node) == []
    db.delete(grace=0)
    wait_steps(reapctl, node, "cordon done", "drain done", "drain withheld", "drain done", "reboot done")
    assert command.arguments(node) == ["metal-1", "-o", "a=b,c", "-o", "now; metal-1", "$HOME"]

    node.ready()
    wait_until(lambda: "no new boot ID" in reapctl.explain(node)["message"])
    assert cordoned(node)
    boot(node)
    wait_until(lambda: steps(reapctl, node)[-1] == "uncordon done")
    assert not cordoned(node) and not repair_of(node) and not terminating(agent_pod) and agent.calls(node) == []
    assert {each.resource for each in cluster.writes() if each.verb == "delete"} == set()


@pytest.mark.parametrize("ending", ["exit 1", "exit 0"])
def test_the_bmc_is_used_when_the_command_does_not_work(cluster, reapd, reapctl, agent, command, ending):
    node = sick(cluster, "metal-1")
    command.then(node, ending)
    reapd.start(*anywhere(agent, RebootCommand=command.setting))
    first = "reboot failed" if ending == "exit 1" else "reboot done"
    wait_steps(reapctl, node, "cordon done", first)
    if ending == "exit 0":
        assert agent.calls(node) == []
        backdate_step(node, "4m")
    else:
        reapd.restart()  # in place of the 30 s after a failure

    wait_step(node, "booting")
    boot(node)
    wait_steps(reapctl, node, "cordon done", first, "reboot done", "power-on done", "uncordon done")
    assert len(command.arguments(node)) == 1 and not agent.is_off(node)


def test_a_sick_node_whose_repair_takes_another_turn(cluster, reapd, reapctl, agent, command):
    """It falls silent in its drain; its device is another machine's; ssh loses its connection; it has no device."""
    silent = sick(cluster, "metal-silent")
    app(cluster, "db-0", silent, "StatefulSet")
    reapd.start(*anywhere(agent))
    wait_steps(reapctl, silent, "cordon done", "drain done")
    silent.unreachable(since="1m")
    wait_step(silent, "booting")
    boot(silent)
    wait_steps(reapctl, silent, "cordon done", "drain done", *SILENT_REPAIR, "uncordon done")

    mixed_up = machine(cluster, "metal-mixed-up")
    agent.file(mixed_up, "off").touch()
    report(mixed_up, "KernelDeadlock=True")
    reapd.reload(*anywhere(agent, SickFor=0))
    wait_until(lambda: mixed_up.heartbeat() and repair_of(mixed_up).get("step") == "quarantined")
    assert not tainted(mixed_up) and "on" not in agent.calls(mixed_up)

    reapd.reload(NO_MASS_FAILURE, repairing(SickFor=0, RebootCommand=command.setting), agent.section("metal-*"))
    for name, ending in (("metal-ssh", "exit 255"), ("without-device", "echo denied; exit 1")):
        command.then(node := machine(cluster, name), ending)
        report(node, "KernelDeadlock=True")
        if name == "metal-ssh":
            # The record is unknown before the command has run, too.
            wait_until(lambda node=node: any("exited with 255" in each["message"] for each in reapctl.history(node)))
            wait_steps(reapctl, node, "cordon done", "reboot unknown")
            boot(node)
            wait_steps(reapctl, node, "cordon done", "reboot unknown", "uncordon done")
        else:
            wait_until(lambda node=node: "reboot failed" in steps(reapctl, node))
            reapd.restart()  # in place of the 30 s after a failure, which a late event can cut short
            wait_step(node, "quarantined")
            wait_steps(reapctl, node, "cordon done", "reboot failed", "quarantine done")
        assert agent.calls(node) == []


def test_a_drain_that_stays_blocked_ends_in_quarantine(cluster, reapd, reapctl, agent):
    blockers = {
        "disruption budget": {},
        "safe-to-evict=false": {"annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}},
        "has no controller": {"owner": None},
    }
    nodes = {words: sick(cluster, f"metal-{number}") for number, words in enumerate(blockers)}
    pods = [app(cluster, node.name, node, **blockers[words]) for words, node in nodes.items()]
    budget(cluster, pods[0], allowed=0)
    reapd.start(*anywhere(agent, DrainTimeout="1s"))

    for words, node in nodes.items():
        [record] = wait_until(lambda node=node: reapctl.history(node, action="quarantine", result="done"))
        assert words in record["message"] and f"shop/{node.name}" in record["message"]
        assert cordoned(node) and agent.calls(node) == []
    assert not any(map(terminating, pods))


def test_only_its_own_cordon_is_undone_and_a_person_has_the_last_word(cluster, reapd, reapctl, agent):
    node = sick(cluster, "metal-1").cordon()
    reapd.start(*anywhere(agent, Allow="cordoned"))
    wait_step(node, "booting")
    boot(node)
    wait_step(node, None)
    assert cordoned(node)

    again = sick(cluster, "metal-2")
    report(again, "KernelDeadlock=True", since=0)
    reapd.reload(*anywhere(agent, SickFor=0))
    wait_step(again, "booting")
    again.patch({"spec": {"unschedulable": None}}, "kubectl-uncordon").cordon()
    boot(again)
    wait_step(again, None)
    assert cordoned(again)

    for name, end in (
        ("metal-3", lambda node: node.patch({"spec": {"unschedulable": None}}, "kubectl-uncordon")),
        ("metal-4", lambda node: reapctl.run("restore", reapctl.history(node, action="cordon")[0]["id"])),
        ("metal-5", lambda node: report(node, "KernelDeadlock=False")),
    ):
        node = machine(cluster, name)
        pod = app(cluster, name, node, owner=None)
        report(node, "KernelDeadlock=True")
        wait_steps(reapctl, node, "cordon done")
        end(node)
        wait_step(node, None)
        reapctl.wait_verdict(node, "healthy" if name == "metal-5" else "waiting")
        assert not cordoned(node) and not terminating(pod) and agent.calls(node) == []


def test_a_node_that_is_uncordoned_before_its_reboot_keeps_its_power(cluster, reapd, reapctl, agent, command):
    for name, settings in (("metal-command", {"RebootCommand": command.setting}), ("metal-bmc", {})):
        node = machine(cluster, name)
        command.then(node, "exit 1")
        agent.at(node, "off", "exit 1")
        (reapd.start if settings else reapd.reload)(*anywhere(agent, SickFor=0, **settings))
        report(node, "KernelDeadlock=True")
        wait_steps(reapctl, node, "cordon done", "reboot failed")
        node.patch({"spec": {"unschedulable": None}}, "kubectl-uncordon")
        wait_steps(reapctl, node, "cordon done", "reboot failed", "restore done")
        assert not repair_of(node) and not agent.is_off(node)
    assert reapctl.json("report")["totals"]["repaired"] == 0


def test_guards(cluster, reapd, reapctl, agent):
    roles = {"node-role.kubernetes.io/control-plane": ""}
    held = {
        "metal-cordoned": "cordoned",
        "metal-kured": "do-not-disrupt",
        "metal-upgrade": "do-not-disrupt",
        "metal-api": "control-plane-fence",
        "metal-volume": "last-copy",
        "metal-host-path": "last-copy",
        "metal-machine": "operator-owned",
    }
    nodes = {name: sick(cluster, name) for name in held}
    nodes["metal-cordoned"].cordon()
    nodes["metal-kured"].annotate({"weave.works/kured-reboot-in-progress": "now"})
    cluster.pod("cattle-system/apply", "Job", {"upgrade.cattle.io/node": "metal-upgrade"}, node=nodes["metal-upgrade"])
    nodes["metal-api"].label(roles)
    cluster.claim("shop/data", local_to=nodes["metal-volume"])
    app(cluster, "files", nodes["metal-host-path"], pod_spec=volumes(host_path("/srv/files")))
    nodes["metal-machine"].annotate({"cluster.x-k8s.io/machine": "m"})
    reapd.once(*anywhere(agent, Allow="control-plane-fence"))
    assert reapctl.guards() == held

    # None of them is not Ready.
    for name in ("metal-1", "metal-2"):
        sick(cluster, name)
    cluster.bystanders(10)
    reapd.once(repairing(), agent.section())
    assert [reapctl.guards()[name] for name in ("metal-1", "metal-2")] == ["mass-failure"] * 2
    assert cluster.written() == []

    reapd.start(*anywhere(agent))
    wait_until(lambda: "one-at-a-time" in reapctl.guards().values())
    # The watch can show the cordon before its reply comes.
    assert len(wait_until(lambda: reapctl.history(action="cordon", result="done"))) == 1


def test_a_reboot_command_that_cannot_be_started_has_failed_for_sure(cluster, reapd, reapctl, agent, tmp_path):
    command = tmp_path / "no-program"
    command.write_bytes(b"\0")
    command.chmod(0o755)
    node = sick(cluster, "metal-1")
    reapd.start(*anywhere(agent, RebootCommand=f"{command} %n"))
    [record] = wait_until(lambda: reapctl.history(node, action="reboot", result="failed"))
    assert "Exec format error" in record["message"]


def test_approval_and_a_window_hold_only_the_beginning(cluster, reapd, reapctl, agent):
    nodes = sick(cluster, "metal-sick"), machine(cluster, "metal-silent").unreachable()
    pod = app(cluster, "web", nodes[0])
    reapd.start(*anywhere(agent, Approve="yes"))
    for node in nodes:
        [request] = wait_until(lambda node=node: reapctl.history(node))
        assert request["guard"] == "approval" and not repair_of(node)
        reapctl.run("approve", request["id"])

    wait_until(lambda: terminating(pod))
    in_two_days = time.strftime("%a", time.localtime(time.time() + 2 * 86400))
    reapd.reload(*anywhere(agent, Approve="yes", Window=f"{in_two_days} 09:00-10:00"))
    pod.delete(grace=0)
    for node in nodes:
        wait_step(node, "booting")
        boot(node)
        wait_step(node, None)
    assert len(reapctl.history(result="withheld")) == 2


def define(cluster, group, version, kind, plural):
    """A custom resource that takes any fields. Returns its path in the namespace `storage`."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": version, "served": True, "storage": True, "schema": schema}]
    spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions}
    body = {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}
    cluster.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", body)
    path = f"/apis/{group}/{version}/namespaces/storage/{plural}"
    wait_until(lambda: cluster.api.find(path))
    return lambda name, **parts: cluster.create(
        path, {"apiVersion": f"{group}/{version}", "kind": kind, "metadata": {"name": name}, **parts}
    )


def test_longhorn_and_rook_tell_whether_there_is_another_copy(other_cluster, make_reapd, agent):
    cluster, reapd = other_cluster, make_reapd(other_cluster.kubeconfig)
    nodes = {name: sick(cluster, name) for name in ("alone", "twin-failed", "twin-down", "twin-well", "osd")}
    cluster.node("well"), cluster.node("down", labels={"reapd/ignore": "true"}).unreachable()
    for name, node in nodes.items():
        label = {"app": "rook-ceph-osd"} if name == "osd" else {"longhorn.io/component": "instance-manager"}
        cluster.pod(f"storage/{name}", "ReplicaSet", label, node=node).healthy()
    reapd.configure(*anywhere(agent, DryRun="yes"))

    def free():
        found = {name: reapd.ctl.explain(node) for name, node in nodes.items()}
        assert {each["guard"] for each in found.values()} <= {None, "last-copy"}
        return {name for name, each in found.items() if each["verdict"] == "due"}

    assert free() == set()
    replica = define(cluster, "longhorn.io", "v1beta2", "Replica", "replicas")
    ceph = define(cluster, "ceph.rook.io", "v1", "CephCluster", "cephclusters")("ceph", spec={})
    twins = {"twin-failed": ("well", ago(60)), "twin-down": ("down", ""), "twin-well": ("well", "")}
    for volume in ("alone", *twins):
        for node, failed in ((volume, ""), *([twins[volume]] if volume in twins else [])):
            spec = {"nodeID": node, "volumeName": volume, "healthyAt": ago("1d"), "failedAt": failed}
            replica(f"{volume}-{node}", spec=spec)
    for health, checked, expected in (("WARN", 0, set()), ("OK", "1h", set()), ("OK", 0, {"osd"})):
        ceph.patch({"status": {"ceph": {"health": f"HEALTH_{health}", "lastChecked": ago(checked)}}})
        assert free() == {"twin-well"} | expected
    assert "volume alone has no healthy replica" in reapd.ctl.explain(nodes["alone"])["message"]


def test_the_power_off_ends_what_the_kubelet_cannot_with_only_the_rights_of_a_repair(
    cluster, make_reapd, agent, tmp_path
):
    reapd = make_reapd(tmp_path / "own.kubeconfig")
    enroll = ("enroll", "prod", "--kubeconfig", cluster.admin_kubeconfig, *cluster.plane.enroll_options)
    reapd.configure(repairing())
    assert "pods/eviction" not in reapd.ctl.run("rbac", "prod").stdout
    reapd.configure(*anywhere(agent))
    reapd.ctl.run(*enroll)

    node = sick(cluster, "metal-1")
    app(cluster, "db-0", node, "StatefulSet", pod_spec={"terminationGracePeriodSeconds": 1})
    reapd.start()
    wait_until(lambda: agent.is_off(node))
    assert node.pods() and not tainted(node)
    node.unreachable(since=0)
    wait_step(node, "booting")
    assert not node.pods()
    boot(node)
    done = ("cordon", "drain", "reboot", "taint", "power-on", "untaint", "uncordon")
    wait_steps(reapd.ctl, node, *(f"{action} done" for action in done))
    assert not cordoned(node) and not tainted(node)


def test_repair_by_hand_while_the_rule_is_a_dry_run(cluster, reapd, reapctl, agent, command):
    node, silent = machine(cluster, "metal-1"), machine(cluster, "metal-2").unreachable(since="1m")
    web = app(cluster, "web", node)
    with_data = machine(cluster, "metal-3")
    cluster.claim("shop/data", local_to=with_data)
    reapd.start(ini.cluster(LeaderElect="yes"), repairing(DryRun="yes", RebootCommand=command.setting), agent.section())
    reapctl.run("pause", "--cluster", "prod")

    preview = reapctl.run("repair", "metal-1", "--dry-run").stdout
    assert "shop/web" in preview and "would repair node metal-1" in preview and "drained and rebooted" in preview
    assert "add --yes" in reapctl.run("repair", "metal-1", status=1).stderr
    assert "--allow last-copy" in reapctl.run("repair", "metal-3", "--yes", status=1).stderr
    reapctl.run("repair", "metal-3", "--dry-run", "--allow", "last-copy")
    assert not [each for each in cluster.writes() if each.resource != "configmaps"]

    with ThreadPoolExecutor() as pool:
        first = pool.submit(reapctl.run, "repair", "node/metal-1", "--yes")
        second = pool.submit(reapctl.json, "repair", "metal-2", "--yes")
        wait_until(lambda: terminating(web))
        assert "under repair already" in reapctl.run("repair", "metal-1", "--yes", status=1).stderr
        web.delete(grace=0)
        wait_until(lambda: command.arguments(node))
        wait_step(silent, "booting")
        boot(node), boot(silent)
        shown = first.result().stdout
        assert [each["action"] for each in second.result() if each["action"] != "recovered"] == [
            *("repair", "fence", "taint", "power-on", "untaint")
        ]
    words = ("started to repair", "cordoned node", "evicted pods from", "started to reboot", "uncordoned node")
    assert sorted(words, key=shown.index) == list(words)
    wait_until(lambda: reapctl.json("report")["totals"]["repaired"] == 2)

    app(cluster, "bare", node, owner=None)
    reapd.reload(NO_MASS_FAILURE, repairing(DryRun="yes", DrainTimeout="1s"), agent.section())
    assert "it is in quarantine" in reapctl.run("repair", "metal-1", "--yes", status=1).stderr
