"""Whenever reapd dies, or a reply is lost, each action ends as exactly one write and one record."""

import contextlib
import itertools
import shutil
import signal
import subprocess
import threading
import time

import pytest

from support import ini, wait_until
from support.admission import DeletionGate
from support.paths import REAPCTL, REAPD
from support.programs import environment
from support.proxy import Hold, drop, lose_reply, refuse, reply, writes
from support.scene import ACTIONS, SETTINGS, Scene, Snapshot, statefulset
from support.shims import preload


@pytest.fixture
def scene(other_cluster):
    return Scene(other_cluster)


@pytest.fixture
def killer():
    """Runs a program that is killed at its Nth turn. Returns before what, or None if it ran to its end."""

    def run(reapd, turn, *command):
        env = environment(**reapd.env, **preload("kill-at"), KILL_AT=turn)
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
        assert done.returncode in (0, -signal.SIGKILL), done.stderr
        return done.stderr.split()[-1] if done.returncode else None

    return run


@pytest.fixture
def kill_at_write(other_cluster, make_proxy, make_reapd):
    """Turns shift from run to run, so a sweep can step over any one point. This meets the two that matter most.

    It makes a reapd, and a function that runs it once and kills it just before or after its write to an object lands.
    """
    proxy = make_proxy(other_cluster)
    reapd = make_reapd(proxy.kubeconfig())

    def run(name, lands):
        def kill(exchange):
            if lands:
                exchange.forward().read()
            reached.set()
            ended.wait()

        reached, ended = threading.Event(), threading.Event()
        proxy.on(lambda exchange: writes()(exchange) and exchange.name == name, kill)
        with subprocess.Popen([REAPD, "--once"], env=environment(**reapd.env), stderr=subprocess.DEVNULL) as process:
            met = reached.wait(60)
            process.kill()
        proxy.cut()
        ended.set()
        assert met and name in [record["name"] for record in reapd.ctl.history(result="unknown")]

    return reapd, run


def test_reapd_is_killed_at_every_point_of_every_action(scene, make_reapd, killer, kill_at_write):
    reapd = make_reapd(scene.cluster.kubeconfig)
    reapd.configure(*SETTINGS)
    kinds = set()
    for turn in itertools.count(1):
        scene.reset(reapd)
        if not (kind := killer(reapd, turn, REAPD, "--once")):
            break
        kinds.add(kind)
        reapd.once()
        scene.assert_each_done_once(reapd.ctl)
    assert kinds == {"write", "sync", "send"} and turn > 3 * len(ACTIONS)

    reapd, kill = kill_at_write
    reapd.configure(*SETTINGS)
    for (action, name), lands in itertools.product(ACTIONS, (False, True)):
        scene.reset(reapd)
        kill(name, lands)
        wait_until(lambda write=ACTIONS[action, name], lands=lands: (write in scene.landed()) == lands)
        reapd.once()
        scene.assert_each_done_once(reapd.ctl)


def test_reapd_is_killed_at_every_point_of_a_retry(other_cluster, make_reapd, killer, kill_at_write, tmp_path):
    """In one pass the retry of one workload begins, that of a second fails, and that of a third has succeeded."""
    cluster, wanted = other_cluster, {"waits": "retry", "fails": "retry-failed", "heals": "restore"}
    snapshot, reapd = Snapshot(cluster), make_reapd(cluster.kubeconfig)
    sets = {name: statefulset(cluster, name, replicas=1) for name in wanted}

    def pod(name):
        return cluster.pod(f"shop/{name}-0", [sets[name].owner_reference()], {"app": name})

    def change(name):
        sets[name].patch({"spec": {"template": {"metadata": {"annotations": {"fix": "1"}}}}})

    pods = [pod(name).crash_loop() for name in wanted]
    settings = ini.crash_loop(Probation="1s"), *SETTINGS[-2:]
    reapd.once(*settings)
    for each in pods:
        each.delete(grace=0)
    change("fails"), change("heals")
    reapd.once()
    change("waits"), pod("fails").crash_loop(restarts=1, since=0), pod("heals").healthy(since=0)
    time.sleep(2)
    state, before = shutil.copytree(reapd.state, tmp_path / "state"), reapd.ctl.history()[0]["id"]
    snapshot.keep()

    def recover(reapd):
        reapd.once()
        # The healthy one counts as recovered once this test has run for a minute.
        records = [each for each in reapd.ctl.history() if each["action"] not in ("configure", "changed", "recovered")]
        new = [each for each in records if each["id"] > before]
        assert sorted((each["name"], each["action"], each["result"]) for each in new) == sorted(
            (name, action, "done") for name, action in wanted.items()
        )
        assert snapshot.landed() == sorted(f"patch statefulsets shop/{name}" for name in wanted)
        assert {each["name"]: each["previous_replicas"] for each in records if each["held"]} == {"waits": 1, "fails": 1}
        assert [each.get()["spec"]["replicas"] for each in sets.values()] == [1, 0, 1]

    for turn in itertools.count(1):
        snapshot.reset(reapd, state)
        if not killer(reapd, turn, REAPD, "--once"):
            break
        recover(reapd)
    assert turn > 3 * len(wanted)

    reapd, kill = kill_at_write
    reapd.configure(*settings)
    for name, lands in itertools.product(wanted, (False, True)):
        snapshot.reset(reapd, state)
        kill(name, lands)
        recover(reapd)


@pytest.mark.parametrize(
    ("command", "action", "write"),
    [
        ("restore sts/db -n shop", "restore", "patch statefulsets shop/db"),
        ("release sts/db -n shop", "release", "patch statefulsets shop/db"),
        ("restore node/dead", "restore", "create nodes dead"),
        ("confirm-off silent --yes", "taint", "patch nodes silent"),
    ],
)
def test_reapctl_is_killed_at_every_point_of_an_order(scene, make_reapd, killer, tmp_path, command, action, write):
    reapd = make_reapd(scene.cluster.kubeconfig)
    reapd.once(*SETTINGS)
    state = shutil.copytree(reapd.state, tmp_path / "state")
    scene.keep()
    open_intents = set()

    for turn in itertools.count(1):
        scene.reset(reapd, state)
        if not killer(reapd, turn, REAPCTL, *command.split()):
            break
        if reapd.ctl.history(result="unknown"):
            open_intents.add(write in scene.landed())

        reapd.once(ini.cluster(Events="no"))
        if not scene.landed():
            assert reapd.ctl.history(action=action) == []
            reapd.ctl.run(*command.split())
        assert scene.landed() == [write]
        assert [each["result"] for each in reapd.ctl.history(action=action)] == ["done"]
        assert len(reapd.ctl.history(action="confirm-off")) == (action == "taint")
        assert scene.db.get()["spec"]["replicas"] == (3 if command.startswith("restore sts/db") else 0)
        assert len(reapd.ctl.history("sts/db", "--held")) == ("sts/db" not in command)

    assert open_intents == {False, True}


def carry_out_then(fault):
    def both(exchange):
        exchange.forward().read()
        fault(exchange)

    return both


def first_try():
    tried = set()
    return lambda exchange: writes()(exchange) and exchange.path not in tried and not tried.add(exchange.path)


def test_whatever_answers_a_write_there_is_one_record_of_it(scene, make_reapd, make_proxy):
    proxy = make_proxy(scene.cluster)
    reapd = make_reapd(proxy.kubeconfig())
    page = reply(200, b"<html>Sign in</html>", "text/html")

    for fault in (drop, lose_reply, refuse(504), carry_out_then(refuse(500)), page, carry_out_then(page)):
        scene.reset(reapd)
        proxy.clear()
        rule = proxy.on(first_try(), fault, times=None)
        reapd.start(*SETTINGS, fresh=False)
        wait_until(lambda: settled(reapd))
        reapd.stop()
        assert rule.hits == len(ACTIONS)
        scene.assert_each_done_once(reapd.ctl)


def settled(reapd):
    return {(each["action"], each["name"]) for each in reapd.ctl.history(result="done")} >= set(ACTIONS)


def test_a_write_that_arrives_after_the_restart_is_not_taken_for_failed(cluster, make_reapd, make_proxy, receiver):
    web = cluster.deployment("shop/web", replicas=3).crash_loop()
    proxy = make_proxy(cluster)
    reapd = make_reapd(proxy.kubeconfig())
    late = Hold()
    proxy.on(writes("deployments"), late)
    reapd.start(ini.crash_loop())
    assert late.reached.wait(30)
    reapd.kill()

    # Under these settings reapd does not send it again, and nothing shows yet that it cannot land.
    hook = ini.section("Notify hook", Type="webhook", URL=receiver.url + "/hook", Results="unknown")
    reapd.start(ini.crash_loop(DryRun="yes"), hook)
    [notice] = wait_until(lambda: receiver.accepted("/hook"))[0]["notices"]
    assert "may have scaled Deployment shop/web" in notice["text"]
    assert "not known yet" in reapd.ctl.run("restore", web, status=1).stderr
    reapd.restart()
    wait_until(lambda: reapd.log().count("is not known yet") == 2)
    assert [each["result"] for each in reapd.ctl.history(action="scale-down")] == ["unknown"]

    late.release()
    [record] = wait_until(lambda: reapd.ctl.history(action="scale-down", result="done"))
    assert (record["previous_replicas"], record["held"]) == (3, True)
    assert [each["REAPD_RECORD"] for each in reapd.journal(REAPD_RESULT="unknown")] == [str(record["id"])]
    reapd.ctl.run("restore", web)
    assert web.replicas() == 3


def test_a_write_that_can_no_longer_land_is_failed(cluster, make_reapd, make_proxy):
    web = cluster.deployment("shop/web", replicas=3).crash_loop()
    proxy = make_proxy(cluster)
    reapd = make_reapd(proxy.kubeconfig())
    late = Hold()
    proxy.on(writes("deployments"), late)
    reapd.start(ini.crash_loop())
    assert late.reached.wait(30)
    reapd.kill()

    web.scale(4).healthy(since=0)
    late.release()
    wait_until(lambda: [write.code for write in cluster.writes()] == [409])
    reapd.once()

    [record] = reapd.ctl.history(action="scale-down")
    assert (record["result"], record["held"], web.replicas()) == ("failed", False, 4)


def test_the_server_gives_a_write_up_when_reapd_does(cluster, reapd):
    pod = cluster.stuck_pod("shop/api")
    with contextlib.closing(DeletionGate(cluster, pod)) as gate:
        reapd.start(ini.stuck_pods())
        wait_until(lambda: gate.held)
        assert gate.patience <= 15


def test_a_pod_that_goes_by_itself_at_the_last_moment_is_no_failure(cluster, make_reapd, make_proxy):
    pod = cluster.stuck_pod("shop/api")
    proxy = make_proxy(cluster)
    proxy.on(writes("pods"), lambda exchange: pod.delete(grace=0) and exchange.relay())
    reapd = make_reapd(proxy.kubeconfig())

    reapd.once(ini.stuck_pods())

    assert [write.code for write in cluster.writes()] == [404]
    assert reapd.ctl.history() == []


def test_after_a_conflict_the_count_that_is_saved_is_the_new_one(cluster, make_reapd, make_proxy):
    web = cluster.deployment("shop/web", replicas=3).crash_loop()
    proxy = make_proxy(cluster)
    late = Hold()
    proxy.on(writes("deployments"), late)
    reapd = make_reapd(proxy.kubeconfig())
    reapd.start(ini.crash_loop())
    assert late.reached.wait(30)

    web.scale(2).finish_terminating()
    late.release()

    wait_until(lambda: reapd.ctl.history(action="scale-down", result="done"))
    [record] = reapd.ctl.history(action="scale-down")
    assert (record["previous_replicas"], web.marks()["previous-replicas"]) == (2, "2")
