"""reapctl history, and how long and how safely records are kept."""

import contextlib
import os
import pwd
import sqlite3
import time

import pytest

from support import ago, ini, parse_time, wait_until


@pytest.fixture
def three_actions(cluster, reapd):
    web = cluster.deployment("shop/web", replicas=3).crash_loop()
    cluster.stuck_pod("blog/api")
    cluster.node("metal-7").cordon().unreachable()
    reapd.once(ini.crash_loop("loops"), ini.stuck_pods("stuck"), ini.nodes("dead"))
    return web


def test_a_record_has_every_published_field_and_is_in_the_journal(reapd, reapctl, three_actions):
    [record] = reapctl.history(action="scale-down")
    [entry] = reapd.journal(REAPD_ACTION="scale-down")

    assert abs(parse_time(record["time"]) - time.time()) < 60
    assert "CrashLoopBackOff" in record["message"]
    expected = {
        "cluster": "prod",
        "kind": "Deployment",
        "namespace": "shop",
        "name": "web",
        "uid": three_actions.uid,
        "action": "scale-down",
        "result": "done",
        "policy": "loops",
        "reason": "CrashLoopBackOff",
        "guard": None,
        "previous_replicas": 3,
        "actor": "reapd",
        "held": True,
    }
    assert {key: record[key] for key in expected} == expected
    for key in ("cluster", "kind", "namespace", "name", "action", "result", "policy", "reason", "actor"):
        assert entry[f"REAPD_{key.upper()}"] == record[key]
    assert str(entry["REAPD_RECORD"]) == str(record["id"])
    assert len(entry["MESSAGE_ID"]) == 32
    assert f"reapctl restore {record['id']}" in entry["message"]


def test_filters(reapctl, three_actions):
    def names(*arguments):
        return {record["name"] for record in reapctl.history(*arguments) if record["name"]}

    everything = reapctl.history()
    assert [record["id"] for record in everything] == sorted((record["id"] for record in everything), reverse=True)
    assert reapctl.history(limit=2) == everything[:2]
    assert names("--action", "force-delete") == {"api"}
    assert names("--result", "withheld") == {"metal-7"}
    assert names("--policy", "stuck") == {"api"}
    assert names("--held") == {"web"}
    assert names("-n", "blog") == {"api"}
    assert names("--since", "1h", "--cluster", "prod") == {"web", "api", "metal-7"}
    assert names("--since", ago(-3600)) == set()
    assert names("--until", "1h") == set()
    assert names("--until", ago(-3600)) == {"web", "api", "metal-7"}
    reapctl.run("history", "--action", "scale-dwon", status=2)


def test_an_object_is_spelled_as_for_kubectl_or_as_history_prints_it(reapctl, three_actions):
    expected = reapctl.history("deploy/web", "-n", "shop")
    assert {record["name"] for record in expected} == {"web"}
    for spelling in (["deploy/web"], ["deployment", "web"], ["deployments.apps/web"], ["shop/deploy/web"]):
        assert reapctl.history(*spelling) == expected
    assert reapctl.json("-n", "shop", "--cluster", "prod", "history", "deploy/web") == expected
    assert reapctl.history("sts/web") == []


def test_the_table_names_each_object_and_fits_the_terminal(reapctl, three_actions):
    header, *rows = reapctl.run("history").stdout.splitlines()
    assert header.split() == ["ID", "TIME", "CLUSTER", "OBJECT", "ACTION", "RESULT", "WHY"]
    for words in ("shop/deploy/web scale-down done", "blog/pod/api force-delete done", "node/metal-7 delete-node"):
        assert any(words in " ".join(row.split()) for row in rows)

    assert max(map(len, reapctl.run_in_terminal("history", columns=90).splitlines())) <= 90


def test_a_workload_has_a_history_of_its_own(cluster, reapd, reapctl):
    def story():
        return [record["action"] for record in reversed(reapctl.history("deploy/web"))]

    web = cluster.deployment("shop/web").healthy()
    reapd.start(ini.crash_loop())
    web.crash_loop(since=0)
    wait_until(lambda: story() == ["failing"])

    reapd.reload(ini.crash_loop(MinFailing="0s", RestoreOnChange="no"))
    wait_until(web.is_down)
    web.finish_terminating().set_image("registry.example/web:2")
    wait_until(lambda: story() == ["failing", "scale-down", "changed"])

    web.scale(1)
    wait_until(lambda: story() == ["failing", "scale-down", "changed", "released"])
    assert reapctl.history("--held") == []


def test_a_workload_that_mends_itself_is_recorded_as_recovered(cluster, reapd, reapctl):
    web = cluster.deployment("shop/web").crash_loop(restarts=2, since="10m")
    reapd.once(ini.crash_loop())

    web.pods()[0].delete(grace=0)
    web.healthy(since="5m")
    reapd.start()

    wait_until(lambda: [each["action"] for each in reapctl.history(web)] == ["recovered", "failing"], timeout=90)


def test_deleting_a_held_workload_releases_it(reapd, reapctl, three_actions):
    three_actions.delete()
    reapd.once()
    assert reapctl.history("--held") == []
    assert [record["name"] for record in reapctl.history(action="released")] == ["web"]


def test_old_records_expire_but_what_is_held_does_not(reapd, reapctl, three_actions):
    time.sleep(2)
    reapd.once(ini.crash_loop("loops"))
    assert reapctl.history(action="force-delete")

    reapd.start(ini.crash_loop("loops"), ini.daemon(HistoryRetention="1s"))

    wait_until(lambda: reapctl.history(action="force-delete") == [])
    reapctl.run("restore", three_actions)
    assert three_actions.replicas() == 3


def test_a_database_from_a_newer_release_is_refused_untouched(cluster, reapd, reapctl, three_actions):
    with contextlib.closing(sqlite3.connect(reapd.database())) as database:
        database.execute("PRAGMA user_version = 9999")
    before = reapd.database().read_bytes()
    cluster.stuck_pod("shop/late")
    cluster.forget_requests()

    assert "newer" in reapd.once(status=1).stderr
    assert "newer" in reapctl.run("history", status=1).stderr
    reapctl.run("restore", three_actions, status=1)

    assert reapd.database().read_bytes() == before
    assert cluster.written() == []


def test_a_manual_action_records_the_unix_user(reapd, reapctl, three_actions):
    reapctl.run("pause")
    reapd.start()
    reapctl.run("restore", three_actions)

    actors = {record["actor"] for action in ("pause", "restore") for record in reapctl.history(action=action)}
    assert actors == {pwd.getpwuid(os.getuid()).pw_name}


def test_the_user_behind_sudo_is_recorded(reapd, reapctl):
    reapd.start()
    reapctl.run("pause", env={"SUDO_USER": "ada"})
    reapctl.run("resume", env={"SUDO_USER": "no\nname"})
    assert [record["actor"] for record in reapctl.history(limit=2)] == [pwd.getpwuid(os.getuid()).pw_name, "ada"]
