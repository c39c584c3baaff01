"""What each release wrote, and what was written for it, works in this one."""

import contextlib
import gzip
import json
import sqlite3
import time

import pytest

from support import ini, parse_time, wait_until
from support.fence_agent import FenceAgent
from support.release import RELEASES, Run, settings_of, within

every_release = pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda path: path.name)


def query(reapd, statement, *values):
    with contextlib.closing(sqlite3.connect(reapd.database())) as database, database:
        return database.execute(statement, values).fetchall()


@every_release
def test_its_configurations_mean_what_they_did(release):
    old, new = json.loads((release / "settings.json").read_text()), settings_of(release)
    # The changelog has an upgrade step for each of these defaults.
    for name, settings in old.items() if release.name == "0.1.0" else ():
        for key, value in settings.items():
            if key.endswith(".WatchReasons") and len(value.split()) > 5:
                assert set(value.split()) < set(new[name][key].split())
                settings[key] = new[name][key]
            elif key.endswith(".RestoreOnChange") and "RestoreOnChange" not in (release / name).read_text():
                settings[key] = "yes"

    # By default a channel also hears of the actions that have been added since.
    known = {
        action for each in old.values() for key in each if key.endswith(".Actions") for action in each[key].split()
    }
    for settings in new.values():
        for key in settings:
            if key.endswith(".Actions"):
                settings[key] = " ".join(action for action in settings[key].split() if action in known)

    assert within(old, new) == old


@every_release
def test_its_records_notes_and_unsent_notices_are_all_there(make_reapd, receiver, release):
    reapd = make_reapd()
    run = Run(release, reapd)
    # Notices are given up after three days.
    query(reapd, "UPDATE outbox SET time = ?", int(time.time() * 1e6))
    unsent = [json.loads(notice) for (notice,) in query(reapd, "SELECT notice FROM outbox ORDER BY id")]
    notes = "SELECT cluster, topic, key FROM notes"
    noted = set(query(reapd, notes))

    reapd.start(ini.daemon(HistoryRetention=0), ini.section("Notify hook", Type="webhook", URL=receiver.url + "/hook"))

    assert within(run.records, [reapd.ctl.json("show", each["id"]) for each in run.records]) == run.records
    for field in ("action", "result"):
        for value in {each[field] for each in run.records}:
            found = [each["id"] for each in reapd.ctl.history(**{field: value}) if each["id"] <= run.records[0]["id"]]
            assert found == [each["id"] for each in run.records if each[field] == value]
    assert {note for note in noted if note[1] != "pause"} <= set(query(reapd, notes))

    def delivered():
        return [notice for body in receiver.accepted("/hook") for notice in body["notices"]][: len(unsent)]

    wait_until(lambda: len(delivered()) == len(unsent) > 0)
    assert within(unsent, delivered()) == unsent


@every_release
def test_its_work_is_carried_on_and_can_be_undone(other_cluster, make_reapd, release, tmp_path):
    cluster, agent = other_cluster, FenceAgent(tmp_path)
    reapd = make_reapd(cluster.kubeconfig)
    reapctl, run = reapd.ctl, Run(release, reapd)
    cluster.plane.etcd.write(run.objects)
    (tmp_path / "fenced.off").touch()

    reapd.start(run.rules, ini.crash_loop(RetryAfter="off"), ini.daemon(CaptureLogs="no"), agent.section())

    reapctl.wait_verdict("shop/deploy/late", "withheld", "rate-limit")
    reapctl.wait_verdict("frozen/deploy/books", "withheld", "paused")
    reapctl.wait_verdict("node/cordoned", "withheld", "cordoned")
    wait_until(lambda: reapctl.history("shop/sts/db", action="scale-down", result="done"))
    news = {(each["action"], each["name"]) for each in reapctl.history() if each["id"] > run.records[0]["id"]}
    assert news == {("configure", None), ("failing", "late"), ("scale-down", "late")}
    if release.name == "0.1.0":
        # It left its annotations on a workload that someone had scaled up.
        # A slow answer makes reapd send the same patch again, and only one of them can land.
        [write] = wait_until(lambda: [each for each in cluster.writes() if each.code != 409])
        assert (str(write), "spec" in write.body) == ("patch statefulsets shop/cache", False)
    else:
        assert cluster.written() == []
    pauses = [each for each in run.pauses if not each["until"] or parse_time(each["until"]) > time.time()]
    assert within(pauses, reapctl.status()["pauses"]) == pauses

    reapctl.run("pause")
    for name in ("shop/deploy/web", "shop/sts/db", "shop/cj/report", "node/dead", "node/fenced", "node/off"):
        reapctl.run("restore", name)
    assert cluster.api.get("/apis/apps/v1/namespaces/shop/deployments/web")["spec"]["replicas"] == 3
    assert cluster.down() == set()
    dead = cluster.find_node("dead")
    assert (dead.labels()["rack"], "pool=db:NoSchedule" in dead.taints()) == ("4", True)
    assert cluster.find_node("off").annotations() == {}
    assert not agent.is_off(cluster.find_node("fenced"))


@every_release
def test_its_holds_are_retried(other_cluster, make_reapd, release):
    reapd = make_reapd(other_cluster.kubeconfig)
    run = Run(release, reapd)
    other_cluster.plane.etcd.write(run.objects)

    reapd.start(ini.crash_loop(RetryAfter="1s"), ini.daemon(CaptureLogs="no"))

    web = other_cluster.find("/apis/apps/v1/namespaces/shop/deployments", "web")
    wait_until(lambda: web.get()["spec"]["replicas"] == 1)
    reapd.ctl.run("restore", web)
    assert web.get()["spec"]["replicas"] == 3


@every_release
def test_it_still_knows_which_cluster_its_history_came_from(other_cluster, make_reapd, release):
    reapd = make_reapd(other_cluster.kubeconfig)
    run = Run(release, reapd)
    pod = other_cluster.stuck_pod("shop/api")

    reapd.start(run.rules, fresh=False)

    reapd.ctl.wait_verdict(pod, "withheld", "wrong-cluster")


def test_termination_messages_leave_a_database_of_format_1_without_a_trace(make_reapd):
    reapd = make_reapd()
    run = Run(RELEASES / "0.1.0", reapd)
    message = "back-off 5m0s restarting failed container"
    with_message = [each for each in run.records if message in json.dumps(each)]
    assert {bool(each["evidence"]["logs"]) for each in with_message} == {True, False}
    # As a pruned record stays in the unused pages, unless SQLite was built to clear them.
    with contextlib.closing(sqlite3.connect(reapd.database())) as database:
        database.executescript(
            "PRAGMA secure_delete = OFF; CREATE TABLE gone AS SELECT detail FROM records, classes; DROP TABLE gone"
        )

    reapd.start(ini.daemon(HistoryRetention=0))

    files = [path for path in reapd.state.rglob("*") if path.is_file() and message.encode() in path.read_bytes()]
    assert sorted(path.name for path in files) == sorted(f"{each['id']}.json" for each in with_message)
    assert {path.stat().st_mode & 0o777 for path in files} == {0o600}
    assert within(with_message, [reapd.ctl.json("show", each["id"]) for each in with_message]) == with_message


def test_the_earliest_database_opens_whole(make_reapd):
    reapd, kept = make_reapd(), RELEASES / "0.1.0"
    (reapd.state / "reapd.db").write_bytes(gzip.decompress((kept / "reapd.db.gz").read_bytes()))
    old = json.loads((kept / "history.json").read_text())

    reapd.start(ini.daemon(HistoryRetention=0))

    assert within(old, reapd.ctl.history()[-len(old) :]) == old
    [held] = reapd.ctl.history("--held")
    assert reapd.ctl.json("show", held["id"])["evidence"]["containers"][0]["restarts"] == 12
    assert [pause["reason"] for pause in reapd.ctl.json("status")["pauses"]] == ["upgrade"]
