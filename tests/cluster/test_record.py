"""reapctl record, against a real API server."""

import contextlib
import json
import signal
import subprocess
import time
import zlib

import pytest

from support import ini, wait_until
from support.paths import REAPCTL
from support.programs import check_exit, environment
from support.proxy import anything, drop, refuse, watches

SECRET = "hunter2"


def read_events(path):
    """Also from a file that is still being written."""
    data = path.read_bytes() if path.exists() else b""
    if path.suffix == ".gz":
        data = zlib.decompressobj(31).decompress(data)
    return [json.loads(line) for line in data.split(b"\n")[:-1]]


def story_of(path, handle):
    return [event["type"] for event in read_events(path) if event["object"]["metadata"].get("uid") == handle.uid]


def stops_in(path):
    metadata = [event["object"]["metadata"] for event in read_events(path) if event["object"]["kind"] != "ReplicaSet"]
    return len({each["uid"] for each in metadata if "reapd/intent" in each.get("annotations", {})})


def completeness(path):
    return [event["object"]["complete"] for event in read_events(path) if event["type"] == "BOOKMARK"]


@contextlib.contextmanager
def recording(site, path, stop=signal.SIGINT):
    command = [REAPCTL, "record", path]
    with subprocess.Popen(command, env=environment(**site.env), stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: True in completeness(path) or process.poll() is not None)
            yield
        finally:
            process.send_signal(stop)
            log = process.communicate(timeout=30)[1]
    if stop != signal.SIGKILL:
        check_exit("reapctl record", process.returncode, log, 0)


def decisions(records):
    return sorted((each["action"], each["name"], each["result"], each["guard"], each["reason"]) for each in records)


def test_a_replay_decides_as_a_dry_run_does_and_the_file_holds_no_secret(cluster, reapd, reapctl, tmp_path):
    private = {
        "containers": [{"name": "app", "image": "web:1", "args": [SECRET], "env": [{"name": "K", "value": SECRET}]}]
    }
    cluster.deployment("shop/web", annotations={"note": SECRET}, pod_spec=private).crash_loop(message=SECRET)
    cluster.deployment("shop/spared", annotations={"reapd/ignore": "true"}).crash_loop()
    cluster.cronjob("shop/nightly").pull_failure()
    cluster.stuck_pod("shop/api")
    cluster.nodes(10)
    cluster.claim("shop/data", local_to=cluster.node("disks").unreachable())
    cluster.node("kept", annotations={"example.com/keep": "yes", "note": SECRET}).unreachable()
    reapd.configure(ini.crash_loop(), ini.stuck_pods(), ini.nodes(ProtectionAnnotations="example.com/keep=yes"))

    path = tmp_path / "day.jsonl.gz"
    began = time.time()
    recorded = reapctl.run("record", path, "--for", "1s", "--json")
    assert "recording without" not in recorded.stderr
    summary = json.loads(recorded.stdout)
    events = read_events(path)
    assert summary["events"] == sum(event["type"] != "BOOKMARK" for event in events)
    assert all(event.keys() == {"at", "type", "object"} and began - 2 < event["at"] < time.time() for event in events)
    assert SECRET not in json.dumps(events)
    assert path.stat().st_mode & 0o777 == 0o600
    assert cluster.writes(events=True) == []

    replayed = [each for each in reapctl.json("replay", path) if each["result"] != "done"]
    reapd.once(dry_run=True)
    assert decisions(replayed) == decisions(each for each in reapctl.history() if each["result"] != "done")
    assert sorted(each["name"] for each in replayed) == ["api", "disks", "nightly", "web"]


def test_changes_are_followed_and_a_new_list_shows_what_was_missed(cluster, make_proxy, make_reapd, tmp_path):
    proxy = make_proxy(cluster)
    stays, goes, seen_going = (cluster.pod(f"shop/{name}") for name in ("stays", "goes", "seen-going"))
    path = tmp_path / "day.jsonl"

    with recording(make_reapd(proxy.kubeconfig()), path, signal.SIGTERM):
        stays.annotate({"unread": "1"}).label({"read": "1"})
        seen_going.delete(grace=0)
        wait_until(lambda: "DELETED" in story_of(path, seen_going))

        outage = proxy.on(anything, drop, times=None)
        proxy.on(watches("pods"), refuse(410, "Expired"))
        proxy.cut()
        wait_until(lambda: completeness(path)[-1] is False)
        goes.delete(grace=0)
        comes = cluster.pod("shop/comes")
        outage.remove()
        wait_until(lambda: completeness(path)[-1])

    assert completeness(path) == [False, True, False, True, True]
    assert story_of(path, stays) == ["ADDED", "MODIFIED"]
    assert story_of(path, goes) == ["ADDED", "DELETED"]
    assert story_of(path, comes) == ["ADDED"]
    times = [event["at"] for event in read_events(path)]
    assert times == sorted(times)


def test_times_are_the_servers_and_a_killed_recording_can_be_replayed(cluster, make_proxy, make_reapd, tmp_path):
    proxy = make_proxy(cluster)
    proxy.date_shift = -7200
    site = make_reapd(proxy.kubeconfig())
    cluster.stuck_pod("shop/api", overdue="1h")
    path = tmp_path / "day.jsonl.gz"
    with recording(site, path, signal.SIGKILL):
        pass

    assert read_events(path)[0]["at"] == pytest.approx(time.time() - 7200, abs=60)
    assert site.ctl.json("replay", path) == []
    assert [each["name"] for each in site.ctl.json("replay", path, "--for", "2h")] == ["api"]


def test_an_account_for_one_namespace_records_what_it_may_read(cluster, make_reapd, tmp_path):
    site = make_reapd(cluster.account(namespaces=["shop"]))
    site.configure(ini.cluster(Namespaces="shop"), ini.stuck_pods())
    mine, other = cluster.stuck_pod("shop/api"), cluster.stuck_pod("lab/api")
    path = tmp_path / "day.jsonl"

    assert "recording without nodes" in site.ctl.run("record", path, "--for", "1ms").stderr
    assert (story_of(path, mine), story_of(path, other)) == (["ADDED"], [])
    done = site.ctl.run("replay", path)
    assert "shop/pod/api" in done.stdout and "the recording lacks nodes" in done.stderr


def test_what_cannot_be_recorded_is_an_error_and_no_file_is_overwritten(cluster, make_reapd, reapd, reapctl, tmp_path):
    precious = tmp_path / "precious"
    precious.write_text("yesterday")
    assert "exists already" in reapctl.run("record", precious, status=1).stderr
    assert precious.read_text() == "yesterday"
    assert "No space left" in reapctl.run("record", "/dev/full", status=1).stderr
    assert "No such file" in reapctl.run("record", tmp_path / "absent" / "day", status=1).stderr

    blind = make_reapd(cluster.account(without=["pods"]))
    assert "cannot read pods" in blind.ctl.run("record", tmp_path / "blind", "--for", "1ms", status=1).stderr

    reapd.configure(ini.cluster("edge", Kubeconfig=cluster.kubeconfig))
    assert "--cluster" in reapctl.run("record", tmp_path / "which", status=2).stderr
    assert "edge or prod" in reapctl.run("record", tmp_path / "which", "--cluster", "lab", status=1).stderr


def test_a_replay_finds_all_that_a_live_reapd_did_and_says_where_that_cut_the_evidence_short(
    cluster, make_proxy, make_reapd, tmp_path
):
    reapd, proxy, path = make_reapd(cluster.kubeconfig), make_proxy(cluster), tmp_path / "day.jsonl"
    site = make_reapd(proxy.kubeconfig())
    cluster.nodes(5)
    workloads = [cluster.deployment(f"shop/web-{number}") for number in range(7)]
    workloads += [cluster.statefulset("shop/db"), cluster.cronjob("shop/nightly")]
    rule = ini.crash_loop(MinFailing="63s")
    for workload in workloads:
        workload.crash_loop(since="1m")

    proxy.date_shift = -1  # the recorder's reckoning of the server's clock lags behind the daemon's
    with recording(site, path):
        reapd.start(rule)
        wait_until(lambda: len(reapd.ctl.history("--held")) == len(workloads))
        wait_until(lambda: stops_in(path) == len(workloads))

    def replayed(*sections):
        site.configure(*sections)
        done = site.ctl.run("replay", path, "--action", "scale-down,suspend", "--json")
        assert "made 9 scale-downs or suspensions" in done.stderr
        return json.loads(done.stdout)

    really = decisions({**each, "result": "dry-run"} for each in reapd.ctl.history("--held"))
    assert decisions(replayed(rule)) == really
    patient = replayed(ini.crash_loop())
    assert [each["result"] for each in patient] == ["unknown"] * 9
    assert all("cut the evidence short" in each["message"] for each in patient)
    assert replayed(ini.crash_loop(ExcludeNamespaces="shop")) == []
