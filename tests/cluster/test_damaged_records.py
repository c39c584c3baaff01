"""What cannot be read in the database withholds, and never passes for something that is not there."""

import contextlib
import sqlite3

from support import ini
from support.fencing import NO_MASS_FAILURE, fencing, tainted


def change(reapd, statement):
    with contextlib.closing(sqlite3.connect(reapd.database())) as database, database:
        assert database.execute(statement).rowcount > 0


def test_a_power_on_that_cannot_be_read_leaves_the_node_and_its_pods_alone(cluster, reapd, reapctl, agent):
    cluster.node("spare")
    node = cluster.node("metal-1").unreachable()
    reapd.once(fencing(), agent.section())
    reapctl.run("restore", node)
    pod = cluster.stuck_pod("shop/uploads", node=node, claims=[cluster.claim("shop/uploads")])
    change(reapd, "UPDATE records SET detail = '{' WHERE action = 'power-on'")

    reapd.once(fencing(Reap="fenced"), ini.stuck_pods(), agent.section())

    assert (node.exists(), pod.exists(), agent.is_off(node)) == (True, True, False)
    assert reapctl.guards() == {"metal-1": "stale-view", "uploads": "stale-view"}
    history = reapctl.run("history", node, status=1)
    assert "fence" in history.stdout and "is damaged" in history.stderr


def test_a_restore_fails_on_a_record_that_cannot_be_read(cluster, reapd, reapctl, agent):
    web = cluster.deployment("shop/web", replicas=2).crash_loop()
    fenced, removed = cluster.node("fenced").unreachable(), cluster.node("removed").unreachable()
    reapd.once(ini.crash_loop(), NO_MASS_FAILURE, ini.nodes(FenceAfter="5m"), agent.section("fenced"))
    assert (web.is_down(), tainted(fenced), removed.exists()) == (True, True, False)
    change(reapd, "UPDATE records SET detail = '', held = 0")
    cluster.forget_requests()

    for target in (web, fenced, removed):
        assert "is damaged" in reapctl.run("restore", target, status=1).stderr
    assert (cluster.written(), agent.is_off(fenced)) == ([], True)


def test_reapd_does_not_start_without_its_pauses_quota_or_memory(cluster, reapd, reapctl):
    web = cluster.deployment("shop/web").crash_loop()
    reapd.once(ini.crash_loop(MaxActions="1/1h"))
    assert web.is_down()
    reapctl.run("pause")
    pod = cluster.stuck_pod("shop/api")

    for topic in ("pause", "quota", "workload", "cluster"):
        change(reapd, f"UPDATE notes SET value = '!' || value WHERE topic = '{topic}'")
        assert f'topic \\"{topic}\\"' in reapd.once(ini.all_rules(), status=1).stderr
        change(reapd, f"UPDATE notes SET value = substr(value, 2) WHERE topic = '{topic}'")
    assert pod.exists()
