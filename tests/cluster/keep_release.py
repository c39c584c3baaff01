"""Adds this release to tests/data/releases. It runs only when it is named, and never overwrites a release.

Nothing that it leaves in the cluster may become due by age alone, since later releases are tested on it for years.
"""

import json
import re
import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor

from support import ago, ini, wait_until
from support.cluster import Cluster
from support.control_plane import SERVER_KEYS
from support.fence_agent import FenceAgent
from support.paths import ROOT
from support.policies import create_policy, install_definition
from support.probe import probe
from support.proxy import Hold, writes
from support.release import RELEASES, pack_run, settings_of
from support.repair import backdate_step, boot, machine, repairing, sick, terminating, wait_step

RULES = "".join(
    (
        ini.daemon(HistoryRetention=0),
        ini.cluster(MaxUnhealthy="100%", Events="no"),
        ini.crash_loop(MinFailing=0, MaxActions="5/36500d", RetryAfter="off"),
        ini.stuck_pods(),
        ini.nodes(MaxActions=0, NodeLabelSelector="rack", RemovableFinalizers="example.com/drain"),
    )
)


def wait_record(reapd, name, action, result="done"):
    def found():
        return any(each["name"] == name for each in reapd.ctl.history(action=action, result=result))

    wait_until(found, timeout=100, what=f"{action} of {name}, {result}")


def live_through_retries(cluster, reapd, lab):
    """Retries, a release, what blocks a workload, and an operator's consent."""
    queue, retired = (cluster.deployment(f"{name}/{name}", replicas=2).crash_loop() for name in ("queue", "retired"))
    nightly = cluster.cronjob("batch/nightly", spec={"concurrencyPolicy": "Forbid"})
    old = nightly.waiting("CreateContainerConfigError").latest_job.backdate("1h")
    ledger = cluster.statefulset("bank/ledger", 2, spec={"podManagementPolicy": "OrderedReady"})
    ledger.bring_up(2)
    ledger.set_image("registry.example/ledger:bad")
    wait_until(lambda: len(ledger.pods(0)) == 1)
    ledger.finish_terminating().pods(1, image="registry.example/ledger:bad")[0].crash_loop()
    ledger.set_image("registry.example/ledger:fixed")

    reapd.start(lab, ini.crash_loop(MinFailing=0, RetryAfter="off", Allow="shared-failure"))
    for name, action in {"queue": "scale-down", "retired": "scale-down", "nightly": "suspend"}.items():
        wait_record(reapd, name, action)
    wait_record(reapd, "ledger", "replace-pod")
    queue.finish_terminating()
    reapd.ctl.run("release", retired.ref, "-n", "retired")
    active = {"apiVersion": "batch/v1", "kind": "Job", "namespace": "batch", "name": old.name, "uid": old.uid}
    cluster.api.patch(f"{nightly.path}/status", {"status": {"active": [active], "lastScheduleTime": ago("1h")}})
    reapd.ctl.run("restore", nightly.ref, "-n", "batch")
    nightly.backdate("2h").patch({"spec": {"schedule": "* * * * *"}})
    wait_record(reapd, "nightly", "delete-job")

    reapd.reload(lab, ini.crash_loop(RetryAfter="1s", Probation="1s"), ini.stuck_pods(Approve="yes"))
    [pod] = queue.pods(1)
    pod.workload = None
    pod.crash_loop(restarts=1, since=0)
    wait_record(reapd, "queue", "retry-failed")
    queue.finish_terminating().pods(1)
    queue.healthy(since=0)
    wait_record(reapd, "queue", "restore")
    for answer in ("approve", "deny"):
        pod = cluster.stuck_pod(f"shop/{answer}")
        wait_record(reapd, answer, "force-delete", "withheld")
        reapd.ctl.run(answer, reapd.ctl.history(pod)[0]["id"])
    reapd.stop()


def live_through_repairs(cluster, reapd, agent, lab):
    """One that heals its node, and one by hand that ends in quarantine."""
    node, lost = sick(cluster, "sick"), machine(cluster, "lost")
    pod = cluster.pod("shop/cart", "ReplicaSet", node=node).healthy()
    reapd.start(lab, repairing(), agent.section())
    wait_until(lambda: terminating(pod))
    pod.delete(grace=0)
    wait_step(node, "booting")
    boot(node)
    wait_record(reapd, "sick", "uncordon")

    with ThreadPoolExecutor() as pool:
        order = pool.submit(reapd.ctl.run, "repair", lost.name, "--yes", status=1)
        wait_step(lost, "booting")
        backdate_step(lost, "1h")
        order.result()
    wait_record(reapd, "lost", "quarantine")
    reapd.stop()


def live_through_edge(cluster, reapd, common):
    """A cluster with a Lease, a CrashLoopPolicy, a dry run and a mass failure."""
    # Or reapd would take prod for this cluster under a new name.
    cluster.find("/api/v1/namespaces", "kube-system").rewrite_metadata(uid=str(uuid.uuid4()))
    install_definition(cluster)
    policy = create_policy(cluster)
    cluster.deployment("shop/kiosk").crash_loop()
    cluster.stuck_pod("shop/till")
    edge = ini.cluster("edge", Kubeconfig=cluster.kubeconfig, LeaderElect="yes", CrashLoopPolicies="yes")
    reapd.start(edge, ini.stuck_pods(DryRun="yes"), common)
    wait_until(policy.count)
    wait_record(reapd, "till", "force-delete", "dry-run")
    for node in cluster.nodes(3):
        node.unreachable()
    reapd.ctl.wait_verdict(cluster.deployment("shop/sign").crash_loop(), "withheld", "mass-failure")
    reapd.ctl.run("pause", "--cluster", "edge")
    reapd.stop()


def live_through_prod(cluster, reapd, agent, proxy, common):
    cluster.stuck_pod("shop/api")
    cluster.node("dead", labels={"rack": "4"}).taint("pool", "db").unreachable()
    cluster.node("cordoned", labels={"rack": "4"}).cordon().unreachable()
    cluster.node("leaving", labels={"rack": "4"}).terminating("example.com/drain")
    off, fenced, back, broken = (cluster.node(name).unreachable() for name in ("off", "fenced", "back", "broken"))

    reapd.start(ini.cluster(Kubeconfig=proxy.kubeconfig()), RULES, agent.section(), common)
    run = reapd.ctl.run
    run("pause", "-n", "frozen", "--reason", "audit")
    cluster.deployment("frozen/books").crash_loop()
    run("pause", "-n", "shop")
    run("resume", "-n", "shop")

    flaky = cluster.deployment("shop/flaky").crash_loop(restarts=1, since="2m")
    wait_record(reapd, "flaky", "failing")
    flaky.healthy(since=0)
    run("pause", flaky, "--for", "365d", "--reason", "being mended")

    web = cluster.deployment("shop/web", replicas=3).healthy().set_image("registry.example/web:2")
    wait_record(reapd, "web", "changed")
    for pod in web.pods(image="registry.example/web:2", count=1):
        pod.set_log("panic: no database\n")
    for pod in web.pods():
        pod.crash_loop()
    cache = cluster.statefulset("shop/cache").crash_loop()
    jobs = [cluster.cronjob(f"shop/{name}") for name in ("report", "export")]
    for job in jobs:
        job.run().crash_loop()
        wait_record(reapd, job.name, "suspend")
    for workload in (web, cache):
        wait_record(reapd, workload.name, "scale-down")
        workload.finish_terminating()
    cache.scale(1)
    wait_record(reapd, "cache", "released")
    run("restore", jobs[1])

    wait_record(reapd, "api", "force-delete")
    wait_record(reapd, "dead", "delete-node")
    wait_record(reapd, "cordoned", "delete-node", "withheld")
    wait_record(reapd, "leaving", "remove-finalizers")

    agent.at(broken, "off", "exit 1")
    run("confirm-off", off.name, "--yes")
    run("fence", fenced.name, back.name, "--yes")
    run("fence", broken.name, "--yes", status=1)
    run("restore", back)
    back.ready()
    wait_record(reapd, "back", "untaint")
    wait_record(reapd, "flaky", "recovered")

    # The last scale-down of the quota lands, and reapd never hears of it.
    pauses = reapd.ctl.status()["pauses"]
    proxy.on(writes("statefulsets"), Hold(reply=True))
    db = cluster.statefulset("shop/db", replicas=2)
    for pod in db.pods():
        pod.crash_loop()
    wait_until(db.is_down)
    reapd.kill()
    db.finish_terminating()
    cluster.deployment("shop/late").crash_loop()
    return pauses


def keep_configurations(release):
    for config in (*(ROOT / "etc").rglob("*.conf"), ROOT / "tests/data/every-setting.conf"):
        shutil.copy(config, release)
    settings = settings_of(release)
    (release / "settings.json").write_text(json.dumps(settings, indent=1) + "\n")


def test_keep_this_release(cluster, make_reapd, make_proxy, receiver, tmp_path):
    reapd = make_reapd()
    release = RELEASES / reapd.run("--version").stdout.split()[-1]
    assert not (release / "run.tar.gz").exists()

    sections = re.split(r"(?m)^\[(\w+).*", (ROOT / "tests/data/every-setting.conf").read_text())[1:]
    given = {(kind, key) for kind, text in zip(sections[::2], sections[1::2]) for key in re.findall(r"\n(\w+)=", text)}
    assert given == {(kind, key) for kind, keys in probe("settings")["sections"].items() for key in keys}

    agent = FenceAgent(tmp_path)
    receiver.answer = lambda _: (503, "")
    hook = ini.section("Notify hook", Type="webhook", URL=receiver.url, Remind="30s")
    lab = ini.cluster("lab", Kubeconfig=cluster.kubeconfig, MaxUnhealthy="100%") + hook
    live_through_retries(cluster, reapd, lab)
    live_through_repairs(cluster, reapd, agent, lab)
    cluster.plane.wipe()
    cluster = Cluster(cluster.plane)
    live_through_edge(cluster, reapd, hook)
    cluster.plane.wipe()
    cluster = Cluster(cluster.plane)
    start, everything = cluster.plane.etcd.changed_since(0)
    pauses = live_through_prod(cluster, reapd, agent, make_proxy(cluster), hook)

    _, changed = cluster.plane.etcd.changed_since(start)
    objects = {key: value for key, value in changed.items() if not key.startswith((*SERVER_KEYS, "/registry/events/"))}
    identity = "/registry/namespaces/kube-system"
    records = [reapd.ctl.json("show", record["id"]) for record in reapd.ctl.history()]
    notify = probe("settings")["sections"]["Notify"]
    unannounced = {"failing", "recovered", "changed", "released", "retry", "retry-failed", "delete-job"}
    assert {each["action"] for each in records} == {*notify["Actions"].split(), *unannounced}
    assert {each["result"] for each in records} == set(notify["Results"].split())

    release.mkdir(exist_ok=True)
    printed = {"records": records, "pauses": pauses}
    pack_run(release, reapd.state, RULES, {**objects, identity: everything[identity]}, printed)
    keep_configurations(release)
