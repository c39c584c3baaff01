"""An operator's order whose write is lost, or that meets another action or a daemon that may not write."""

from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from support import ini
from support.fencing import steps, tainted
from support.proxy import Hold, drop, fall_silent, gets, lose_reply, preceded_by, refuse, watches, writes
from support.scene import SETTINGS, Scene
from support.shims import preload

pytestmark = pytest.mark.proxied


def cut_off(proxy, name):
    """A fault: the write is lost, and its object cannot be read from then on."""
    return preceded_by(lambda _: proxy.on(gets(name), refuse(403), times=None), drop)


@pytest.mark.parametrize("fault", [drop, lose_reply])
def test_each_order_lands_once_whether_its_write_or_the_answer_is_lost(cluster, proxy, reapd, reapctl, fault):
    def lands_once(*command):
        cluster.forget_requests()
        proxy.on(writes(), fault)
        assert [each["result"] for each in reapctl.json(*command)] == ["done"]
        assert len(cluster.writes()) == 1

    scene = Scene(cluster)
    reapd.once(*SETTINGS)
    lands_once("restore", scene.db)
    lands_once("confirm-off", "silent", "--yes")
    lands_once("restore", scene.silent)
    lands_once("restore", "node/dead")
    dead = cluster.find_node("dead").label({"rack": None})
    lands_once("restore", dead)
    assert (scene.db.get()["spec"]["replicas"], tainted(scene.silent), dead.labels()["rack"]) == (3, False, "4")


def test_a_release_is_one_write_although_the_view_still_shows_the_hold(cluster, proxy, reapd, reapctl):
    scene = Scene(cluster)
    reapd.once(*SETTINGS)
    proxy.on(watches("statefulsets"), fall_silent, times=None)
    reapd.start()
    proxy.exchanges.clear()

    reapctl.run("release", scene.db)
    reapctl.run("restore", scene.report)  # by its end, the daemon has judged the StatefulSet again
    assert len(proxy.seen(writes("statefulsets"))) == 1


def test_an_order_whose_write_was_lost_is_not_carried_over_to_a_changed_object(cluster, proxy, reapd, reapctl):
    def refused_after(change, *command):
        proxy.on(writes(), preceded_by(lambda _: change(), drop))
        assert "it is gone, so nothing shows whether the write landed" in reapctl.run(*command, status=1).stderr

    def replace(node):
        node.delete()
        cluster.node(node.name).unreachable()

    scene = Scene(cluster)
    reapd.once(*SETTINGS)
    cluster.forget_requests()
    refused_after(scene.report.delete, "restore", scene.report)
    refused_after(lambda: replace(scene.silent), "confirm-off", "silent", "--yes")
    refused_after(cluster.find_node("silent").delete, "confirm-off", "silent", "--yes")
    assert cluster.written() == []


def test_an_order_is_not_taken_up_long_after_it_was_given_whichever_way_the_clock_went(cluster, proxy, reapd, reapctl):
    node = cluster.node("silent").unreachable(since="1m")
    for then, now in (({}, preload("fast-clock")), (preload("fast-clock"), {})):
        proxy.on(writes(), cut_off(proxy, "silent"))
        assert "not known yet" in reapctl.run("confirm-off", "silent", "--yes", status=1, env=then).stderr
        proxy.clear()
        reapd.once(env=now)
    assert (steps(reapctl, node), cluster.written()) == (["taint failed"] * 2, [])


def test_reapctl_alone_does_not_repeat_the_write_of_a_rule(cluster, proxy, reapd, reapctl):
    pod = cluster.stuck_pod("shop/api")
    cluster.node("silent").unreachable(since="1m")
    proxy.on(writes(), cut_off(proxy, "api"))
    reapd.once(ini.stuck_pods(), status=1)
    proxy.clear()

    reapctl.run("confirm-off", "silent", "--yes")
    assert (cluster.written(), steps(reapctl, pod)) == (["patch nodes silent"], ["force-delete unknown"])


def test_an_order_waits_for_the_action_on_its_object(cluster, proxy, reapd, reapctl):
    node = cluster.node("dead").unreachable()
    proxy.on(writes(), removal := Hold(reply=True))
    reapd.start(*SETTINGS)
    assert removal.reached.wait(30)
    with ThreadPoolExecutor() as pool:
        restore = pool.submit(reapctl.run, "restore", node, "--cluster", "prod")
        finished, _ = wait([restore], timeout=1)
        removal.release()
        restore.result()
    assert (finished, steps(reapctl, node)) == (set(), ["delete-node done", "restore done"])


def test_a_daemon_that_runs_dry_only_rehearses_an_order(cluster, reapd, reapctl):
    cluster.node("silent").unreachable(since="1m")
    reapd.start(dry_run=True)
    assert "reapd runs with --dry-run" in reapctl.run("confirm-off", "silent", "--yes", status=1).stderr
    reapctl.run("confirm-off", "silent", "--dry-run")
    assert cluster.written(events=True) == []


def test_a_lost_restore_of_only_the_pod_range_is_not_taken_for_done(cluster, proxy, reapd, reapctl):
    cluster.node("dead", spec={"podCIDR": "198.51.100.0/24"}).unreachable()
    reapd.once(*SETTINGS)
    node = cluster.node("dead")
    proxy.on(writes(), preceded_by(lambda _: node.label({"kernel": "new"}), drop))
    proxy.on(writes(), lose_reply)
    assert [each["result"] for each in reapctl.json("restore", node)] == ["done"]
    assert node.get()["spec"].get("podCIDR") == "198.51.100.0/24"
