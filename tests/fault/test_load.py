"""Work that comes in bulk. These tests count requests, bytes and memory; tools/bench has the times."""

import contextlib
import json
import os
import signal
import sqlite3
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import ini, wait_until
from support.cluster import pod_spec
from support.fencing import NO_MASS_FAILURE, fencing, steps
from support.paths import REAPCTL
from support.programs import environment
from support.prometheus import Scrape
from support.proxy import Hold, about, delay, hang, lists, preceded_by, reply, writes
from support.repair import machine, repairing
from support.scene import SETTINGS, Scene
from support.shims import preload

UNLIMITED = ini.crash_loop(MaxActions=0)

FILL = """
INSERT INTO classes VALUES (1000, 'prod', 'Pod', 'old', 'force-delete', 'done');
WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})
INSERT INTO records
    (id, time, cluster, kind, namespace, name, uid, action, result, policy, message, held, class, detail)
  SELECT n, {time} + n, 'prod', 'Pod', 'team-' || (n % 60), 'shop-' || hex(randomblob(8)), hex(randomblob(16)),
    'force-delete', 'done', 'old', 'Terminating for 61s past its deadline', 0, 1000, '{{}}' FROM numbers;
INSERT INTO hours SELECT time / 3600000000, min(id), max(id) FROM records WHERE class = 1000 GROUP BY 1;
"""

pytestmark = pytest.mark.proxied


def fill_history(reapd, count):
    """With records of a month ago."""
    reapd.once()
    with contextlib.closing(sqlite3.connect(reapd.database())) as database:
        database.executescript(FILL.format(count=count, time=int((time.time() - 30 * 86400) * 1e6)))


def old_records(reapd):
    with contextlib.closing(sqlite3.connect(f"file:{reapd.database()}?mode=ro", uri=True)) as database:
        return database.execute("SELECT count(*) FROM records WHERE class = 1000").fetchone()[0]


def log_mib(reapd):
    return (reapd.state / "reapd.db-wal").stat().st_size / 2**20


@contextlib.contextmanager
def reading(reapd, *arguments):
    with subprocess.Popen([REAPCTL, *arguments], env=environment(**reapd.env), stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def peak_kib(process):
    with open(f"/proc/{process.pid}/status") as status:
        return int(status.read().partition("VmHWM:")[2].split()[0])


def bytes_read(process):
    with open(f"/proc/{process.pid}/io") as counts:
        return int(counts.read().partition("rchar:")[2].split()[0])


def failing_workloads(cluster, count):
    """StatefulSets, each with one pod. Returns the pods by their workloads' names."""
    cluster.namespace("shop")
    pods = {}
    for name in (f"db{number}" for number in range(count)):
        labels = {"app": name}
        spec = {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod_spec(name)},
        }
        owner = cluster.create("/apis/apps/v1/namespaces/shop/statefulsets", {"metadata": {"name": name}, "spec": spec})
        pods[name] = cluster.pod(f"shop/{name}-0", [owner.owner_reference()], labels).crash_loop()
    return pods


def test_a_command_that_nobody_reads_on_holds_up_neither_pruning_nor_the_write_ahead_log(reapd):
    fill_history(reapd, 5000)
    reapd.start()
    with reading(reapd, "history", "--json") as as_json, reading(reapd, "history", "--limit", "0") as table:
        assert as_json.stdout.readline() and table.stdout.readline()
        reapd.reload(ini.daemon(HistoryRetention="1d"))
        wait_until(lambda: old_records(reapd) == 0, timeout=60)
        assert log_mib(reapd) < 6
        assert len(json.loads(b"[" + as_json.stdout.read())) > 50


def test_pruning_waits_for_a_reader_that_keeps_its_transaction_open(reapd):
    fill_history(reapd, 5000)
    reapd.start()
    with contextlib.closing(sqlite3.connect(f"file:{reapd.database()}?mode=ro", uri=True)) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM records")
        reapd.reload(ini.daemon(HistoryRetention="1d"))
        wait_until(lambda: log_mib(reapd) > 4)
        time.sleep(2)
        assert log_mib(reapd) < 6 and old_records(reapd) > 0
    wait_until(lambda: old_records(reapd) == 0, timeout=60)
    assert log_mib(reapd) < 6


def test_a_backup_whose_destination_stalls_does_not_hold_up_the_write_ahead_log(reapd, tmp_path):
    fill_history(reapd, 10000)
    reapd.start()
    scratch, destination = tmp_path / "scratch", tmp_path / "destination"
    scratch.mkdir()
    destination.mkdir()
    reapd.env.update(preload("stall-write"), TMPDIR=scratch, STALL_DIRECTORY=destination)
    with reading(reapd, "backup", destination / "backup") as backup:
        assert os.WIFSTOPPED(os.waitpid(backup.pid, os.WUNTRACED)[1])
        with contextlib.closing(sqlite3.connect(reapd.database())) as database:
            database.executescript("DELETE FROM records WHERE id = 1")
            wait_until(lambda: database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone() == (0, 0, 0))
        assert list(scratch.iterdir()) == []
        backup.send_signal(signal.SIGCONT)
        assert backup.wait(30) == 0

    with contextlib.closing(sqlite3.connect(destination / "backup")) as copy:
        assert copy.execute("SELECT count(*) FROM records WHERE class = 1000").fetchone() == (10000,)
    assert "Set TMPDIR" in reapd.ctl.run("backup", tmp_path / "next", env={"TMPDIR": tmp_path / "no"}, status=1).stderr


@pytest.mark.parametrize("results", ["done", "done,unknown"])
def test_a_watched_history_reads_again_only_the_records_that_are_open(reapd, results):
    def change(statement):
        with contextlib.closing(sqlite3.connect(reapd.database())) as database:
            database.executescript(statement)

    def printed(process):
        record = json.loads(process.stdout.readline())
        return record["id"], record["result"]

    fill_history(reapd, 10000)
    change("""INSERT INTO classes VALUES (1001, 'prod', 'Pod', 'old', 'force-delete', 'unknown');
              UPDATE records SET class = 1001, result = 'unknown' WHERE id <= 3""")
    with reading(reapd, "history", "-w", "--json", "--policy", "old", "--result", results, "--limit", "1") as process:
        assert printed(process) == (10000, "done")
        before = bytes_read(process)
        change("""UPDATE records SET detail = '{"announced": true}' WHERE id = 2""")
        if "unknown" in results:
            assert printed(process) == (2, "unknown")
        for number in (3, 2):
            change(f"UPDATE records SET class = 1000, result = 'done' WHERE id = {number}")
            assert printed(process) == (number, "done")
        assert bytes_read(process) - before < reapd.database().stat().st_size


@pytest.mark.parametrize("options", [[], ["--watch"]], ids=["newest first", "watched"])
def test_a_long_history_is_printed_as_it_is_read(reapd, options):
    """Each row comes once and in order, and the last ones take no more memory than the first."""
    fill_history(reapd, 30000)
    reapd.env["ASAN_OPTIONS"] = "quarantine_size_mb=0"
    with reading(reapd, "history", "--policy", "old", "--limit", "0", *options) as process:
        lines = [process.stdout.readline() for _ in range(3001)]
        early = peak_kib(process)
        # What is deleted now would still be printed if it had been read ahead.
        with contextlib.closing(sqlite3.connect(reapd.database())) as database, database:
            database.execute("DELETE FROM records WHERE id = 15000")
        lines += [process.stdout.readline() for _ in range(24000)]
        assert peak_kib(process) - early < 4096, "SQLite's cache may grow by 2 MiB"
    ids = [int(line.split()[0]) for line in lines[1:]]
    assert ids == sorted(set(range(1, 30001)) - {15000}, reverse=not options)[:27000]


def test_in_a_burst_every_log_has_its_turn_and_the_namespace_is_read_once(cluster, proxy, reapd, reapctl):
    failing_workloads(cluster, 24)
    lock, running, most = threading.Lock(), set(), []

    def slow_log(exchange):
        with lock:
            running.add(exchange)
            most.append(len(running))
        exchange.sleep(0.3)
        running.remove(exchange)
        reply(200, b"out of memory\n", "text/plain")(exchange)

    proxy.on(about("pods/log"), slow_log, times=None)
    reapd.once(UNLIMITED, ini.cluster(MaxConcurrentActions=2))

    records = reapctl.history(action="scale-down", result="done")
    logs = [log["text"] for each in records for log in reapctl.json("show", each["id"])["evidence"]["logs"]]
    assert (logs, max(most)) == (["out of memory\n"] * 24, 2)
    assert len([each for each in proxy.seen(lists("pods")) if "/shop/" in each.path]) <= 12


def test_a_kubelet_that_hangs_holds_up_no_other_kind_of_action(cluster, proxy, reapd, reapctl):
    failing_workloads(cluster, 3)
    proxy.on(about("pods/log"), hang, times=None)
    reapd.start(UNLIMITED, ini.stuck_pods(), ini.cluster(MaxConcurrentActions=1))
    wait_until(lambda: proxy.seen(about("pods/log")))
    cluster.stuck_pod("shop/api")

    wait_until(lambda: len(cluster.down()) == 3)
    assert proxy.seen(writes())[-1].resource == "statefulsets"
    [record, *_] = wait_until(lambda: reapctl.history(action="scale-down", result="done"))
    assert reapctl.json("show", record["id"])["evidence"]["logs"][0]["error"] == "its kubelet did not answer in time"
    assert len(proxy.seen(about("pods/log"))) == 3


def test_a_shared_read_is_fresh_and_spares_what_has_recovered(cluster, proxy, reapd):
    """With --once there is no watch, so only the read can tell."""
    pods = failing_workloads(cluster, 24)

    def in_shop(exchange):
        return exchange.is_list and exchange.path.endswith("/shop/pods")

    def is_shared(exchange):
        """Until eight are due, each reads its own pods."""
        return in_shop(exchange) and "labelSelector" not in exchange.query

    def writes_since_shared_read(exchange):
        return writes()(exchange) and proxy.seen(is_shared)

    def recover_another(exchange):
        pods[min(set(pods) - cluster.down() - {"db0", exchange.name})].healthy(since=0)
        exchange.sleep(8)

    proxy.on(in_shop, preceded_by(lambda _: pods["db0"].healthy(since=0)))
    # Together, these two outlast the first shared read.
    proxy.on(writes_since_shared_read, delay(7), skip=3)
    proxy.on(writes_since_shared_read, preceded_by(recover_another), skip=3)
    reapd.once(UNLIMITED, ini.daemon(CaptureLogs="no"), ini.cluster(MaxConcurrentActions=1))

    assert len(cluster.down()) == 22 and "db0" not in cluster.down()
    assert 2 <= len(proxy.seen(is_shared)) <= 4 and len(proxy.seen(in_shop)) < 24 - 8


def test_in_a_mass_failure_a_further_node_does_not_have_the_others_judged_again(cluster, reapd, reapctl):
    def evaluations():
        return Scrape(reapd).value("reapd_evaluations_total", cluster="prod")

    nodes = cluster.nodes(30)
    for node in nodes[:20]:
        node.unreachable()
    reapd.start(ini.nodes(DeletionTimeout="1s"), ini.daemon(MetricsListen="127.0.0.1:0"))
    wait_until(lambda: len(reapctl.guards()) == 20)
    before = evaluations()
    for node in nodes[20:]:
        node.unreachable()
        wait_until(lambda node=node: node.name in reapctl.guards())
    assert evaluations() - before < 100
    assert set(reapctl.guards().values()) == {"mass-failure"}


def test_a_mass_failure_hides_a_machine_with_two_names_from_no_order_and_no_fence(cluster, reapd, reapctl, agent):
    """While it lasts, the daemon does not search all nodes for each one that is down."""
    old = cluster.node("old").machine(systemUUID="4c4c-01").unreachable()
    cluster.node("new").machine(systemUUID="4c4c-01")
    others = [node.unreachable() for node in cluster.nodes(3)]
    reapd.start(fencing(NodeLabelSelector="rack", FenceAfter="1s"), agent.section())
    old.label({"rack": "4"})
    assert "node new is alive" in json.dumps(reapctl.wait_verdict(old, "withheld", "mass-failure"))
    assert "node new is alive" in reapctl.run("fence", old.name, "--yes", status=1).stderr

    for node in others:
        node.ready()
    wait_until(lambda: reapctl.guards().get("old") == "same-machine")
    assert agent.calls(old) == []


def test_annotations_are_not_patched_again_while_the_first_patch_is_on_its_way(cluster, proxy, reapd):
    scene = Scene(cluster)
    reapd.once(*SETTINGS)
    scene.db.annotate(dict.fromkeys(scene.db.annotations()))
    patch = proxy.on(writes("statefulsets"), delay(3), times=None)
    reapd.start(ini.crash_loop(), ini.cluster(MaxConcurrentActions=4))
    wait_until(scene.db.annotations)
    assert patch.hits == 1


@pytest.mark.parametrize("held", ["the answer", "the write", "the read"])
def test_a_reload_that_makes_the_cluster_anew_does_not_hide_the_outcome_of_a_restore(cluster, proxy, reapd, held):
    scene = Scene(cluster)
    reapd.once(*SETTINGS)
    reapd.start(ini.stuck_pods())
    hold = Hold(reply=held == "the answer")
    proxy.on((lambda exchange: exchange.name == "db") if held == "the read" else writes(), hold)
    with ThreadPoolExecutor() as pool:
        restore = pool.submit(reapd.ctl.json, "restore", scene.db)
        assert hold.reached.wait(30)
        reapd.reload(ini.stuck_pods(), ini.cluster(Server=cluster.plane.url))
        assert [each["result"] for each in restore.result()] == ["done"]
    hold.release()
    assert scene.db.get()["spec"]["replicas"] == 3
    assert [each["result"] for each in reapd.ctl.history(action="restore")] == ["done"]


def test_a_reload_between_the_return_of_a_fenced_node_and_its_power_on_loses_neither(cluster, reapd, agent):
    node = cluster.node("metal").unreachable()
    reapd.once(NO_MASS_FAILURE, fencing(), agent.section())
    reapd.once(NO_MASS_FAILURE, ini.nodes(Reap="fenced"))
    assert cluster.node_names() == set()
    reapd.start(ini.stuck_pods(), agent.section())
    with ThreadPoolExecutor() as pool:
        with agent.stalled("status", node) as reached:
            restore = pool.submit(reapd.ctl.run, "restore", node)
            reached()
            reapd.reload(ini.stuck_pods(), agent.section(), ini.cluster(Server=cluster.plane.url))
        restore.result()
    assert steps(reapd.ctl, node)[-2:] == ["restore done", "power-on done"]
    assert not agent.is_off(node)


@pytest.mark.parametrize("held", ["the write", "the read"])
def test_an_ordered_repair_keeps_its_allow_across_a_reload_and_waits_for_the_view(
    cluster, proxy, make_proxy, reapd, agent, held
):
    def reads_lease(exchange):
        return exchange.method == "GET" and (exchange.resource, exchange.name) == ("leases", "metal")

    def fills_view(exchange):
        return exchange.path == "/api/v1/pods" and "nodeName" not in exchange.query.get("fieldSelector", "")

    node = machine(cluster, "metal").cordon()
    rules = NO_MASS_FAILURE, repairing(), agent.section()
    reapd.start(*rules)
    proxy.on(writes("nodes") if held == "the write" else reads_lease, hold := Hold())
    other = make_proxy(cluster)
    other.on(lambda exchange: lists("pods")(exchange) and fills_view(exchange), listing := Hold(), times=None)
    with reading(reapd, "repair", node.name, "--yes", "--allow", "cordoned") as command:
        assert hold.reached.wait(30)
        reapd.reload(*rules, ini.cluster(Kubeconfig=other.kubeconfig()))
        # An order that has a record is not taken up before the view is listed.
        if held == "the read":
            wait_until(lambda: len(other.seen(reads_lease)) >= 2 or command.poll() is not None)
        listing.release()
        wait_until(lambda: reapd.ctl.history(action="repair", result="done") or command.poll() is not None)
    assert [each["result"] for each in reapd.ctl.history(action="repair")] == ["done"]
