"""reapd as a service: starting, stopping, reloading, its exit status, its log and reapctl status."""

import fcntl
import os
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import ini, wait_until


@pytest.fixture
def dead_kubeconfig(cluster, tmp_path):
    """Points at a port that this test holds, and on which nothing listens."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        path = tmp_path / "dead.conf"
        url = f"https://127.0.0.1:{unused.getsockname()[1]}"
        path.write_text(cluster.kubeconfig.read_text().replace(cluster.plane.url, url))
        yield path


def test_systemd_is_told_of_each_stage(reapd):
    reapd.start(env={"WATCHDOG_USEC": 400_000})
    wait_until(lambda: reapd.notifications.count("WATCHDOG=1") >= 3)
    wait_until(lambda: any(line.startswith("STATUS=") for line in reapd.notifications))
    reapd.reload()
    reapd.stop()

    wait_until(lambda: "STOPPING=1" in reapd.notifications)
    stages = [line for line in reapd.notifications if line in ("READY=1", "RELOADING=1", "STOPPING=1")]
    assert stages == ["READY=1", "RELOADING=1", "READY=1", "STOPPING=1"]
    assert any(line.startswith("MONOTONIC_USEC=") for line in reapd.notifications)


def test_the_daemon_starts_again_after_an_interrupt_or_a_kill(reapd, reapctl):
    reapd.start()
    assert reapd.control_socket.is_socket()
    reapd.stop(signal.SIGINT)
    reapd.start()
    reapd.kill()
    reapctl.run("status", status=3)
    reapd.start()


def test_a_start_waits_for_an_order_that_has_the_state_directory(reapd):
    reapd.once()
    lock = os.open(reapd.state, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    with ThreadPoolExecutor() as pool:
        start = pool.submit(reapd.start)
        try:
            wait_until(lambda: start.done() or "Waiting for up to" in reapd.log())
            assert not start.done()
        finally:
            os.close(lock)
        start.result()


def test_a_second_daemon_on_the_same_state_is_refused(reapd):
    reapd.start()
    assert str(reapd.state) in reapd.once(status=1).stderr
    assert str(reapd.state) in reapd.run(status=1).stderr.splitlines()[-1]
    reapd.wait_fresh()


def test_exit_status(reapd, reapctl):
    for run in (reapd.run, reapctl.run):
        assert "--config" in run("--help").stdout
        assert "reap" in run("--version").stdout
        run("--no-such-option", status=2)
        assert "needs a value" in run("--config", "", status=2).stderr
    reapctl.run("no-such-command", status=2)
    reapctl.run("restore", status=2)
    reapctl.run("status", status=3)
    reapctl.run("reload", status=3)
    reapd.run("--check-config")

    reapd.configure(ini.crash_loop(RestartThreshold="many"))
    for arguments in (["--check-config"], ["--once"], []):
        assert f"{reapd.drop_in}:3" in reapd.run(*arguments, status=78).stderr


def test_once_fails_if_an_action_fails_but_does_the_rest(cluster, make_reapd):
    cluster.stuck_pod("shop/api")
    cluster.deployment("shop/web").crash_loop()
    reapd = make_reapd(cluster.account(without=["delete pods"]))

    reapd.once(status=1)

    assert cluster.down() == {"web"}
    [record] = reapd.ctl.history(action="force-delete")
    assert record["result"] == "failed"
    assert "forbidden" in record["message"].lower()


def test_a_cluster_that_cannot_be_reached_stops_neither_the_start_nor_the_others(
    cluster, reapd, reapctl, dead_kubeconfig
):
    cluster.stuck_pod("shop/first")
    reapd.once(ini.stuck_pods(), ini.cluster("edge", Kubeconfig=dead_kubeconfig), status=1)
    assert cluster.pod_names() == set()

    cluster.stuck_pod("shop/second")
    reapd.start(fresh=False)
    wait_until(lambda: cluster.pod_names() == set())
    wait_until(lambda: reapctl.status("edge")["error"])
    assert (reapctl.status("edge")["connected"], reapctl.status("edge")["fresh"]) == (False, False)
    assert reapctl.status()["connected"]


def test_clusters_come_from_a_directory_and_rules_choose_among_them(cluster, other_cluster, make_reapd):
    reapd = make_reapd()
    directory = reapd.directory / "sites"
    directory.mkdir()
    shutil.copy(cluster.kubeconfig, directory / "edge-1")
    shutil.copy(other_cluster.kubeconfig, directory / "core")
    for each in (cluster, other_cluster):
        each.stuck_pod("shop/api")
        each.node("metal-1").unreachable()

    reapd.once(ini.daemon(ClusterDirectory="../sites"), ini.stuck_pods(Clusters="edge-*"), ini.nodes(Clusters="core"))

    assert (cluster.written(), other_cluster.written()) == (["delete pods shop/api"], ["delete nodes metal-1"])
    assert [record["cluster"] for record in reapd.ctl.history(action="force-delete")] == ["edge-1"]
    assert reapd.ctl.history("--cluster", "core", action="force-delete") == []


def test_status_tells_what_is_live_held_and_due(cluster, reapd, reapctl):
    cluster.deployment("shop/web").crash_loop()
    soon = cluster.deployment("shop/soon", replicas=2).crash_loop(since="1m")
    reapd.start(ini.crash_loop("loops"), ini.stuck_pods("stuck", DryRun="yes"), ini.nodes("off", Enabled="no"))
    wait_until(lambda: reapctl.history("--held", result="done"))

    status = reapctl.status()

    assert (status["connected"], status["fresh"], status["leader"], status["error"]) == (True, True, True, None)
    assert abs(status["clock_skew_seconds"]) < 10
    assert {rule["name"]: rule["dry_run"] for rule in status["rules"]} == {"loops": False, "stuck": True}
    assert status["counts"] == {"pods": 3, "nodes": 1, "workloads": 2}
    [held], [record] = status["held"], reapctl.history("--held")
    assert held.items() >= record.items() and held["retries"] == 0
    [due] = [each for each in status["due"] if each["action"] == "scale-down"]
    assert (due["name"], due["due"]) == ("soon", reapctl.explain(soon)["due"])
    text = reapctl.run("status").stdout
    assert all(word in text for word in ("prod", "loops", "shop/deploy/web", "shop/deploy/soon"))


def test_a_reload_applies_new_rules_without_reading_the_cluster_again(cluster, reapd, reapctl):
    pod = cluster.stuck_pod("shop/api")
    reapd.start(ini.stuck_pods(ExtraGrace="1h"))
    cluster.forget_requests()

    reapd.configure(ini.stuck_pods(ExtraGrace="1m"))
    reapctl.run("reload")

    wait_until(lambda: not pod.exists())
    assert [str(request) for request in cluster.requests() if request.verb == "list"] == ["list services shop"]
    assert "ExtraGrace" in reapctl.history(action="configure")[0]["message"]


def test_only_a_start_or_reload_that_changes_settings_is_recorded(reapd, reapctl):
    reapd.start()
    before = reapctl.history(action="configure")
    reapd.reload()
    reapd.restart()
    assert reapctl.history(action="configure") == before

    reapd.restart(ini.all_rules(), ini.cluster(MaxUnhealthy=3))
    wait_until(lambda: len(reapctl.history(action="configure")) == len(before) + 1)
    assert "MaxUnhealthy" in reapctl.history(action="configure")[0]["message"]


def test_a_bad_configuration_is_refused_and_the_old_one_keeps_working(cluster, reapd, reapctl):
    pod = cluster.pod("shop/api", owner="ReplicaSet").healthy()
    reapd.start(ini.stuck_pods())

    reapd.reload(ini.stuck_pods(DryRun="yes", ExtraGrace="10"))
    assert f"{reapd.drop_in}:3" in reapd.log()
    assert f"{reapd.drop_in}:3" in reapctl.run("reload", status=78).stderr

    reapd.reload(ini.stuck_pods(DryRun="yes"), ini.daemon(StateDirectory=reapd.directory / "other"))
    assert "only with a restart" in reapctl.json("status")["warnings"][0]

    pod.terminating()
    wait_until(lambda: not pod.exists())
    assert reapctl.status()["connected"]


def test_a_reload_adds_and_drops_clusters_and_rules(cluster, other_cluster, reapd, reapctl):
    other_cluster.stuck_pod("shop/api")
    web = cluster.deployment("shop/web").crash_loop()
    reapd.start(ini.stuck_pods())

    reapd.reload(ini.stuck_pods(), ini.crash_loop(), ini.cluster("edge", Kubeconfig=other_cluster.kubeconfig))
    wait_until(lambda: other_cluster.pod_names() == set())
    wait_until(web.is_down)

    reapd.reload(ini.stuck_pods())
    assert [each["name"] for each in reapctl.json("status")["clusters"]] == ["prod"]


def test_log_level_and_format(cluster, reapd):
    cluster.stuck_pod("shop/first")
    text = reapd.once(ini.stuck_pods(), ini.daemon(LogFormat="auto")).stderr
    assert "shop/first" in text
    assert not any(line.startswith("{") for line in text.splitlines())

    cluster.stuck_pod("shop/second")
    assert reapd.once(ini.stuck_pods(), ini.daemon(LogLevel="error")).stderr == ""
    assert cluster.pod_names() == set()

    reapd.once(ini.stuck_pods(), ini.daemon(LogLevel="debug"))
    assert reapd.journal(level="debug")


def test_sync_period_is_the_longest_time_between_full_evaluations(reapd):
    reapd.start(ini.all_rules(), ini.daemon(LogLevel="debug"), ini.cluster(SyncPeriod="1s"))
    before = reapd.log().count("judged everything")
    wait_until(lambda: reapd.log().count("judged everything") >= before + 3)
