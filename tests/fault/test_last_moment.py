"""The cluster or the settings change between a verdict and its write, or between a write and its lost answer."""

import contextlib
import json
import signal
import threading

import pytest

from support import ini, wait_until
from support.api import ApiError
from support.policies import create_policy, install_definition
from support.proxy import Hold, drop, gets, in_json, lists, lose_reply, preceded_by, refuse, reply, rewrite, writes
from support.scene import ACTIONS, SETTINGS, Scene
from support.shims import preload
from support.skip_clock import SkipClock

NAMES = [name for _, name in ACTIONS]

pytestmark = pytest.mark.proxied


def results(reapd):
    """Of the latest action on each object."""
    actions = {action for action, _ in ACTIONS}
    return {each["name"]: each["result"] for each in reversed(reapd.ctl.history()) if each["action"] in actions}


def vanish(cluster, path):
    cluster.api.patch(path, {"metadata": {"finalizers": None}})
    with contextlib.suppress(ApiError):  # without its finalizer it may be gone already
        cluster.api.delete(path, gracePeriodSeconds=0)


def take_over(cluster, path):
    cluster.api.patch(path, {"metadata": {"annotations": {"reapd/ignore": "true", "reapd/off": None}}})


def before_the_last_reads(proxy, change):
    """For --once. It reads an object anew by name, and perhaps lists the nodes again at the same time."""
    lock, pending = threading.Lock(), [change]

    def once(_):
        with lock:
            if pending:
                pending.pop()()

    proxy.on(gets(*NAMES), preceded_by(once), times=None)
    proxy.on(lists("nodes"), preceded_by(once), times=None, skip=1)


def test_what_has_gone_or_been_taken_over_by_the_last_read_gets_no_write_and_no_record(cluster, proxy, reapd):
    scene = Scene(cluster)
    paths = [scene.db.path, scene.report.path, *(f"/api/v1/nodes/{name}" for name in ("dead", "leaving", "back"))]
    for change in (vanish, take_over):
        scene.reset(reapd)
        proxy.clear()
        before_the_last_reads(proxy, lambda change=change: [change(cluster, path) for path in paths])
        reapd.once(*SETTINGS)
        assert (scene.landed(), results(reapd)) == (["delete pods shop/api"], {"api": "done"})


def test_a_lost_write_is_settled_by_what_became_of_its_object_and_not_sent_again(cluster, proxy, reapd):
    scene = Scene(cluster)
    for change, achieved in ((vanish, {"api", "dead", "leaving"}), (take_over, {"back"})):
        scene.reset(reapd)
        proxy.clear()
        lost = preceded_by(lambda exchange, change=change: change(cluster, exchange.path), drop)
        proxy.on(writes(), lost, times=len(ACTIONS))
        reapd.once(*SETTINGS, status=1)
        assert results(reapd) == {name: "done" if name in achieved else "failed" for name in NAMES}
        words = "nothing shows whether the write landed" if change is vanish else "the write did not land"
        assert all(words in each["message"] for each in reapd.ctl.history(result="failed"))
        assert (cluster.written(), reapd.ctl.history("--held", action="scale-down")) == ([], [])


def test_a_node_that_someone_begins_to_delete_at_the_last_read_is_not_deleted_again(cluster, proxy, reapd):
    node = cluster.node("dead").unreachable()
    before_the_last_reads(proxy, lambda: node.terminating("example.com/drain"))
    reapd.once(*SETTINGS)
    assert "delete nodes dead" not in cluster.written()


def test_restore_on_change_obeys_an_opt_out_at_the_last_read(cluster, proxy, reapd):
    scene = Scene(cluster)
    reapd.once(*SETTINGS, ini.crash_loop(RestoreOnChange="yes"))
    scene.fix_db()
    read = proxy.on(gets("db"), preceded_by(lambda exchange: take_over(cluster, exchange.path)))
    reapd.once()
    assert (read.hits, scene.db.get()["spec"]["replicas"]) == (1, 0)


def test_a_write_to_a_node_that_finalizers_still_hold_is_known_to_have_landed(cluster, proxy, reapd):
    cluster.node("dead").set_finalizers("example.com/backup").unreachable()
    leaving = cluster.node("leaving").terminating("example.com/backup", "example.com/drain")
    proxy.on(writes(), lose_reply, times=None)
    reapd.once(*SETTINGS)
    assert results(reapd) == {"dead": "done", "leaving": "done"}
    assert (cluster.written(), leaving.finalizers()) == (
        ["delete nodes dead", "patch nodes leaving"],
        ["example.com/backup"],
    )


def test_a_write_is_sent_six_times_at_most_and_is_open_only_while_it_can_land(cluster, proxy, reapd):
    pod = cluster.stuck_pod("shop/api")
    proxy.on(writes(), refuse(409), times=None)
    reapd.once(ini.stuck_pods(), status=1)
    assert (len(proxy.seen(writes())), results(reapd)) == (6, {"api": "failed"})

    proxy.clear()
    proxy.exchanges.clear()
    proxy.on(writes(), refuse(408), times=None)
    clock = SkipClock(reapd)
    reapd.start()
    clock.run_until(lambda: len(proxy.seen(gets("api"))) >= 7, step=1)
    reapd.stop()
    assert (len(proxy.seen(writes())), len(reapd.ctl.history(result="unknown"))) == (6, 1)

    reapd.once(dry_run=True, env=preload("fast-clock"))
    assert reapd.ctl.history(result="unknown") == []
    assert [each["message"] for each in reapd.ctl.history(result="failed") if "interrupted" in each["message"]]
    assert pod.exists()


def test_an_object_that_cannot_be_read_anew_is_withheld_and_told_of_once(cluster, proxy, reapd):
    node = cluster.node("dead").unreachable()
    refusal = proxy.on(lambda exchange: exchange.path == node.path, refuse(403), times=None)
    for _ in range(2):
        reapd.once(*SETTINGS, status=1)
    [record] = reapd.ctl.history(node)
    assert (record["result"], record["guard"]) == ("withheld", "stale-view")
    assert "cannot read it anew" in record["message"]

    refusal.remove()
    proxy.on(gets("kube-system"), in_json(spoil(lambda namespace: namespace["metadata"].update(uid=node.uid))))
    reapd.once(status=1)
    assert (reapd.ctl.guards(), cluster.written()) == ({"dead": "wrong-cluster"}, [])


def spoil(change):
    """Changes each object in a JSON reply."""

    def edit(body):
        found = json.loads(body)
        for each in found.get("items", [found]):
            change(each)
        return json.dumps(found).encode()

    return rewrite(edit)


def test_what_cannot_be_decoded_withholds_what_rests_on_it(cluster, proxy, reapd, agent):
    scene = Scene(cluster)
    cluster.claim("shop/data")
    scene.keep()
    garble = in_json(spoil(lambda each: each.update(spec=7, status=7)))

    for match, sections, name, guard in [
        (lists("persistentvolumes"), [], "dead", "local-volumes"),
        (lists("leases"), [ini.nodes(FenceAfter="5m"), agent.section()], "dead", "stale-view"),
        (lists("statefulsets"), [], "db", "stale-view"),
        (gets("db"), [], "db", None),
        (lists("namespaces"), [], "api", "stale-view"),
    ]:
        scene.reset(reapd)
        proxy.clear()
        proxy.on(match, in_json(rewrite(without_shop)) if name == "api" else garble, times=None)
        reapd.once(*SETTINGS, *sections)
        assert reapd.ctl.guards().get(name) == guard
        assert name not in [write.name for write in cluster.writes()]
    assert (agent.directory / "calls").read_text() == ""


def without_shop(body):
    found = json.loads(body)
    found["items"] = [each for each in found["items"] if each["metadata"]["name"] != "shop"]
    return json.dumps(found).encode()


class LateAnswer:
    """Keeps requests until release(), and then refuses them."""

    def __init__(self):
        self._released = threading.Event()
        self.release = self._released.set

    def __call__(self, code):
        return preceded_by(lambda _: self._released.wait(), refuse(code, headers={"Retry-After": "1"}))


def test_a_write_that_was_told_to_wait_is_judged_again_before_it_leaves(cluster, proxy, reapd):
    def rule(name, namespace, **settings):
        return ini.stuck_pods(name, NamespaceIncludeRegex=namespace, **settings)

    gone, rehearsed, renamed = (cluster.stuck_pod(f"{name}/{name}") for name in ("gone", "rehearsed", "renamed"))
    late = LateAnswer()
    waiting = proxy.on(writes(), late(429), times=3)
    reapd.start(rule("a", "gone"), rule("b", "rehearsed"), rule("old", "renamed"))
    wait_until(lambda: waiting.hits == 3)

    gone.delete(grace=0)
    wait_until(lambda: reapd.ctl.run("explain", gone, status=None).returncode)
    reapd.reload(rule("a", "gone"), rule("b", "rehearsed", DryRun="yes"), rule("new", "renamed"))
    late.release()

    wait_until(lambda: results(reapd) == {"rehearsed": "dry-run", "renamed": "done"})
    assert [each["policy"] for each in reapd.ctl.history(renamed)] == ["new"]
    assert (cluster.written(), rehearsed.exists()) == (["delete pods renamed/renamed"], True)


def test_a_daemon_that_is_stopping_sends_nothing_more_and_takes_no_order(cluster, proxy, reapd):
    for number in range(4):
        cluster.stuck_pod(f"shop/api-{number}")
    node = cluster.node("silent").unreachable(since="1m")
    late = LateAnswer()
    held = [proxy.on(writes(), late(code)) for code in (429, 409)]
    reapd.start(ini.stuck_pods(), ini.cluster(MaxConcurrentActions=2))
    wait_until(lambda: all(rule.hits for rule in held) and len(reapd.ctl.history(result="unknown")) == 4)

    reapd.process.send_signal(signal.SIGTERM)
    wait_until(lambda: "STOPPING=1" in reapd.notifications)
    assert "reapd is stopping" in reapd.ctl.run("confirm-off", node.name, "--yes", status=1).stderr
    late.release()
    assert reapd.process.wait(30) == 0
    reapd.kill()

    assert (len(proxy.seen(writes())), cluster.written()) == (2, [])
    assert list(results(reapd).values()) == ["failed"]


def test_a_crash_loop_policy_is_read_before_its_write_but_not_to_settle_one(cluster, proxy, reapd):
    install_definition(cluster)
    create_policy(cluster, "loops", {"targets": ["StatefulSet"]})
    scene = Scene(cluster)
    obey = ini.cluster(CrashLoopPolicies="yes", Events="no", MaxUnhealthy=9) + ini.daemon(CaptureLogs="no")

    for fault in (refuse(403), reply(200, b"{"), reply(200, {"metadata": 7})):
        proxy.on(gets("loops"), fault)
        reapd.once(obey, status=1)
        assert scene.db.get()["spec"]["replicas"] == 3
    assert reapd.ctl.guards()["db"] == "stale-view"

    def blind(_):
        proxy.on(gets("db", "loops"), refuse(403), times=None)

    proxy.on(writes("statefulsets"), preceded_by(blind, lose_reply))
    reapd.once(status=1)
    assert results(reapd)["db"] == "unknown"
    proxy.clear()
    reapd.once(ini.stuck_pods(DryRun="yes"))
    assert (results(reapd)["db"], scene.db.get()["spec"]["replicas"]) == ("done", 0)


def test_a_write_that_waited_for_its_turn_can_land_for_as_long_as_any_other(cluster, proxy, reapd):
    pods = {name: cluster.stuck_pod(f"shop/{name}") for name in ("api", "web")}
    clock = SkipClock(reapd, wall=True)
    proxy.on(writes(), first := Hold())
    proxy.on(writes(), preceded_by(lambda _: reapd.ctl.run("pause"), drop))
    reapd.start(ini.stuck_pods(), ini.cluster(MaxConcurrentActions=1))
    wait_until(lambda: first.reached.is_set() and len(reapd.ctl.history(result="unknown")) == 2)
    clock.skip(80)
    first.release()

    wait_until(lambda: reapd.journal(REAPD_RESULT="unknown") or reapd.journal(REAPD_RESULT="failed"))
    assert sorted(results(reapd).values()) == ["done", "unknown"]
    reapd.kill()
    reapd.start(ini.stuck_pods())
    wait_until(lambda: reapd.log().count("is not known yet") == 2 or reapd.journal(REAPD_RESULT="failed"))
    assert sorted(results(reapd).values()) == ["done", "unknown"]
    pods[proxy.seen(writes())[1].name].delete(grace=0)
    wait_until(lambda: results(reapd) == {"api": "done", "web": "done"})


def test_a_section_does_not_finish_what_a_deleted_policy_of_its_name_began(cluster, proxy, reapd):
    install_definition(cluster)
    policy = create_policy(cluster, "loops", {"targets": ["StatefulSet"], "restartThreshold": 5})
    scene = Scene(cluster)
    proxy.on(gets("loops"), preceded_by(lambda _: policy.delete()))
    section = ini.crash_loop("loops", Targets="StatefulSet", RestoreOnChange="yes")
    reapd.once(section, ini.cluster(CrashLoopPolicies="yes", MaxUnhealthy=9), ini.daemon(CaptureLogs="no"))
    reapd.once()
    assert scene.db.get()["spec"]["replicas"] == 0

    scene.fix_db()
    reapd.once()
    assert scene.db.get()["spec"]["replicas"] == 3
