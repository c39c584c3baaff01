"""reapctl's command line and socket: mistakes, several clusters, slow clients, and who may do what."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess

import pytest

from support import ini, wait_until
from support.paths import REAPCTL, REAPD
from support.programs import check_exit, environment
from support.shims import preload


def test_a_mistake_is_a_usage_error_that_says_what_to_write(make_reapd):
    reapd = make_reapd()
    for line, advice in {
        "histroy": "history",
        "history --sinse 1h": "--since",
        "history --since": "needs a value",
        "history --since 2026-02-30": "such as",
        "history --result don": "done",
        "history --limit -1": "whole number",
        "history web": "deploy/web",
        "explain metal-7": "node/metal-7",
        "history deploymnt/web": "deployment",
        "history shop/deploy/web -n blog": "twice",
        "history deploy/a deploy/b": "one object",
        "history deploy//web": "not an object",
        "show first": "ID",
        "explain pod/a?watch=1": "cannot be the name",
        "pause --cluster=": "needs a value",
        "pause --for 0": "duration",
        "pause --reason --for 1h": "needs a value",
        "accept prod --cluster edge": "twice",
        "restore --all deploy/web": "not both",
        "restore --all --replicas 2": "one workload",
        "restore deploy/web --since 1h": "--all",
        "restore deploy/web --replicas 0": "whole number",
        "restore pod/api": "can be restored",
        "confirm-off": "-l",
        "confirm-off metal-1 -l rack=4": "not both",
        "confirm-off -l rack=(": "selector",
    }.items():
        assert advice in reapd.ctl.run(*line.split(), status=2).stderr, line
    reapd.ctl.run("confirm-off", "-l", " ", "--yes", status=2)
    assert reapd.ctl.history() == []


def test_what_an_operator_typed_stays_text_and_every_view_fits_a_narrow_terminal(cluster, reapd, reapctl):
    web = cluster.deployment(f"shop/{'web' * 15}").crash_loop(message="故障 " * 40)
    cluster.statefulset("shop/db", node=(node := cluster.node("metal-1"))).healthy()
    node.unreachable()
    reapd.start()
    [record] = wait_until(lambda: reapctl.history("--held"))
    reason = "\x1b]0;title\x07 \x9b2J \u202e '; -- %n"
    reapctl.run("pause", "-n", "blog", "--reason", reason)

    assert reapctl.status()["pauses"][0]["reason"] == reason
    for command in (["status"], ["history"], ["show", record["id"]], ["explain", web], ["check"], ["restore", "-h"]):
        shown = reapctl.run_in_terminal(*command, columns=60)
        assert max(len(line) + len(re.findall("[故障]", line)) for line in shown.splitlines()) <= 60, command
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", shown + reapctl.run(*command, "--json").stdout)


@pytest.mark.parametrize("running", [True, False], ids=["daemon running", "daemon stopped"])
def test_the_cluster_is_needed_only_where_a_name_is_ambiguous(cluster, other_cluster, reapd, reapctl, running):
    for each in (cluster, other_cluster):
        each.stuck_pod("shop/twin")
        each.node("metal-1").unreachable(since="5m")
    other_cluster.stuck_pod("blog/single")
    other_cluster.node("metal-2").unreachable(since="5m")
    reapd.configure(ini.stuck_pods(DryRun="yes"), ini.cluster("edge", Kubeconfig=other_cluster.kubeconfig))
    if running:
        reapd.start()

    assert reapctl.explain("pod/single")["cluster"] == "edge"
    assert reapctl.explain("pod/twin", "--cluster", "prod")["verdict"] == "due"
    for command in (["explain", "pod/twin"], ["pause", "pod/twin"], ["confirm-off", "metal-1", "--yes"]):
        assert all(name in reapctl.run(*command, status=1).stderr for name in ("edge", "prod"))
    assert "metal-9" in reapctl.run("confirm-off", "metal-2", "metal-9", "--yes", status=1).stderr
    assert "--yes" in reapctl.run("confirm-off", "metal-2", input="y\n", status=1).stderr
    assert (cluster.written(), other_cluster.written()) == ([], [])

    [outcome] = reapctl.json("confirm-off", "node/metal-2", "--yes")
    assert (outcome["cluster"], outcome["result"]) == ("edge", "done")
    assert other_cluster.written() == ["patch nodes metal-2"]
    paused = reapctl.json("pause", "pod/single")
    assert (paused["cluster"], paused["namespace"]) == ("edge", "blog")


def test_a_fleet_gets_a_line_for_each_cluster(cluster, reapd, reapctl, tmp_path):
    cluster.deployment("shop/web").crash_loop()
    absent = [ini.cluster(f"edge-{number}", Kubeconfig=tmp_path / str(number)) for number in range(3)]
    reapd.start(ini.crash_loop(), ini.stuck_pods(Enabled="no"), *absent, fresh=False)
    wait_until(lambda: reapctl.history("--held"))

    rows = {line.split()[0]: " ".join(line.split()) for line in reapctl.run("status").stdout.splitlines() if line}

    assert rows["prod"] == "prod current 1 of 1 1 0 0 0"
    assert str(tmp_path / "2") in rows["edge-2"]
    assert "shop/deploy/web" in reapctl.run("status", "--cluster", "prod").stdout
    assert "prod" in reapctl.run("status", "--cluster", "prdo", status=1).stderr
    assert "no record at all" in reapctl.run("history", "--cluster", "prdo").stderr


def test_a_resume_tells_of_a_wider_pause_and_a_pause_of_a_misspelt_name(cluster, reapd, reapctl):
    web = cluster.deployment("shop/web").healthy()
    reapd.start()
    assert "spelling" in reapctl.run("pause", "deploy/wbe", "-n", "shop").stderr
    assert reapctl.run("pause", web).stderr == ""
    reapctl.run("pause", "ns/shop")

    assert "reapctl resume -n shop" in reapctl.run("resume", "deploy/web").stderr
    assert "reapctl resume -n shop" in reapctl.run("resume", "deploy/web", status=1).stderr
    reapctl.run("resume", "--all")
    assert reapctl.status()["pauses"] == []


def test_a_pause_tells_of_a_cluster_that_could_not_be_searched(cluster, reapd, reapctl, tmp_path):
    cluster.stuck_pod("shop/api")
    reapd.configure(ini.stuck_pods(), ini.cluster("edge", Kubeconfig=tmp_path / "absent"))

    assert "paused in prod only, and may be in another cluster too (edge: " in reapctl.run("pause", "pod/api").stderr
    assert reapctl.run("pause", "pod/api", "--cluster", "prod").stderr == ""


def test_a_client_that_stalls_or_sends_too_much_holds_nobody_up(make_reapd):
    reapd = make_reapd()
    reapd.start()
    with contextlib.ExitStack() as stack:

        def send(request):
            client = stack.enter_context(socket.socket(socket.AF_UNIX))
            client.settimeout(30)
            client.connect(str(reapd.control_socket))
            with contextlib.suppress(BrokenPipeError):
                client.sendall(request)
            return client

        def error(request):
            return json.loads(send(request).recv(65536))["error"]

        stalled = [send(b""), send(b'{"command": "sta')]
        send(b'{"command": "check"}\n').close()
        assert "256 KiB" in error(b" " * (256 * 1024 + 1))
        assert "JSON" in error(b"status\n")
        assert "restart it" in error(b'{"command": "of-a-later-release"}\n')
        assert "not an order" in error(b'{"command": "order", "action": "delete-node"}\n')
        assert "reapctl enroll" in reapd.ctl.run("status").stdout
        assert [client.recv(1) for client in stalled] == [b"", b""]


ORDERS = ("restore deploy/web", "pause", "resume", "reload", "check", "accept prod", "confirm-off n --yes")


def test_the_daemon_takes_no_order_from_another_user(cluster, reapd, reapctl):
    web = cluster.deployment("shop/web").crash_loop()
    reapd.once()
    reapd.start(env=preload("other-peer"))

    assert "shop/deploy/web" in reapctl.run("status").stdout
    for line in ORDERS:
        assert "root" in reapctl.run(*line.split(), status=1, env={"SUDO_USER": "root"}).stderr
    assert web.is_down()


SERVICE, MEMBER, STRANGER = 64101, 64102, 64103


@pytest.mark.needs_root
def test_the_group_reads_and_only_root_and_the_service_user_do_more(cluster, make_reapd):
    web = cluster.deployment("shop/web").crash_loop(message="token=hunter2-end").set_log("password=hunter2\n")
    reapd = make_reapd()
    home = reapd.directory
    (home / "clusters").mkdir()
    for program in (REAPD, REAPCTL):
        shutil.copy(program, home)
    for directory in (home, reapd.state, home / "clusters"):
        os.chown(directory, SERVICE, SERVICE)
        directory.chmod(0o700 if directory.name == "clusters" else 0o750)
    # LeakSanitizer cannot attach to a process that has changed its user.
    reapd.env["ASAN_OPTIONS"] = "detect_leaks=0"

    def as_user(uid):
        groups = f"--groups={SERVICE}" if uid != STRANGER else "--clear-groups"
        return ["setpriv", f"--reuid={uid}", f"--regid={uid}", groups]

    def run(uid, line, status=0, **env):
        command = [*as_user(uid), home / "reapctl", *line.split()]
        done = subprocess.run(command, env=environment(**reapd.env, **env), capture_output=True, text=True)
        check_exit(line, done.returncode, done.stderr, status)
        return done.stdout + done.stderr

    reapd.ctl.run(
        "enroll", "prod", "--kubeconfig", cluster.admin_kubeconfig, "--account", "night", *cluster.plane.enroll_options
    )
    reapd.ctl.run("pause", "-n", "blog", env={"SUDO_USER": "ada"})
    assert {each.stat().st_uid for each in (*reapd.state.iterdir(), home / "clusters/prod")} == {SERVICE}
    assert "root" in run(MEMBER, "resume", status=1)

    (home / "notify").chmod(0o666)
    reapd.start(wrapper=[*as_user(SERVICE), "sh", "-c", f"exec {home}/reapd"])
    [record] = wait_until(lambda: reapd.ctl.history("--held"))
    for line in ("status", "history", "explain deploy/web"):
        assert "shop/deploy/web" in run(MEMBER, line)
    assert "hunter2" not in run(MEMBER, f"show {record['id']}") + run(MEMBER, f"show {record['id']} --json")
    assert all(secret in run(SERVICE, f"show {record['id']}") for secret in ("password=hunter2", "token=hunter2-end"))
    assert not any(b"hunter2" in file.read_bytes() for file in reapd.state.glob("reapd.db*"))
    for line in ORDERS:
        assert "root" in run(MEMBER, line, status=1, SUDO_USER="root")
    assert web.is_down()

    closed = home / "reapd.conf.d/closed.conf"
    closed.parent.mkdir(exist_ok=True)
    closed.touch(0o600)
    assert f"{SERVICE} cannot read {closed}" in reapd.ctl.run("reload", status=78).stderr
    closed.unlink()

    assert "group" in run(STRANGER, "status", status=1)
    home.chmod(0o755)
    for line in ("status", "history"):
        assert "group" in run(STRANGER, line, status=1)
    run(SERVICE, "restore deploy/web", SUDO_USER="grace")
    assert [reapd.ctl.history(action=each)[0]["actor"] for each in ("pause", "restore")] == ["ada", "grace"]
