"""Powering dead nodes off: with the real fence_ipmilan against a BMC, and with scripted agents for the rest."""

import contextlib
import shlex
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import ini, wait_until
from support.bmc import Bmc
from support.fence_agent import HANG
from support.fencing import NO_MASS_FAILURE, fencing, steps, tainted, wait_steps
from support.proxy import Hold, refuse, writes

CONTROL_PLANE = {"node-role.kubernetes.io/control-plane": ""}
PASSWORD = "Zq7'x $HOME\\9wK"
SNMP_SECRET = 'Zq7 "x" #$HOME\\9wK'


def findings(reapctl, status):
    found = reapctl.json("check", status=status)["findings"]
    return [f"{each['result']}: {each['message']}" for each in found if each["check"] == "fence"]


def assert_no_password(reapd, *texts):
    stored = b"".join(path.read_bytes() for path in reapd.state.iterdir() if path.is_file())
    for text in (stored.decode(errors="replace"), reapd.log(), *texts):
        assert not any(piece in text for piece in ("Zq7'", "$HOME", "9wK"))


@contextlib.contextmanager
def command_lines_with(word, scanned):
    """Collects from /proc, as any user of the host could, and makes the file `scanned` after each round."""
    seen, done = set(), threading.Event()

    def watch():
        while not done.wait(0.005):
            for path in Path("/proc").glob("[0-9]*/cmdline"):
                with contextlib.suppress(OSError):
                    if word in (line := path.read_bytes().decode(errors="replace").replace("\0", " ")):
                        seen.add(line)
            scanned.touch()

    with ThreadPoolExecutor() as pool:
        pool.submit(watch)
        try:
            yield seen
        finally:
            done.set()


def test_no_secret_of_a_bmc_is_on_a_command_line(cluster, reapd, reapctl, tmp_path):
    # ipmitool overwrites its arguments once it has read them. This one keeps them in /proc for a whole round first.
    ipmitool, password, script = tmp_path / "ipmitool", tmp_path / "password", tmp_path / "script"
    scanned = tmp_path / "scanned"
    linger = f"for _ in 1 2; do rm -f {scanned}; until [ -e {scanned} ]; do sleep 0.05; done; done"
    ipmitool.write_text(f'#!/bin/sh\nprintf %s "$IPMI_KGKEY" >{tmp_path}/key\n{linger}\nexec ipmitool "$@"\n')
    script.write_text(f"#!/bin/sh\ncat {password}\n")
    ipmitool.chmod(0o755)
    script.chmod(0o755)
    password.write_text(PASSWORD + "\n")
    cluster.node("metal-1")

    with contextlib.closing(Bmc(PASSWORD, {"status": "true"})) as bmc:
        options = f"{bmc.options} ipmitool_path={ipmitool}"
        for agent, more, keys in (
            ("fence_ipmilan", "", {"PasswordFile": password}),
            ("/usr/sbin/fence_idrac", f"password_script={script}", {}),
            ("fence_ilo5", "hexadecimal_kg=4b6579ff00", {"PasswordFile": password}),
        ):
            reapd.configure(fencing(), ini.section("Fence metal-*", Agent=agent, Options=f"{options} {more}", **keys))
            with command_lines_with(str(ipmitool), scanned) as seen:
                [finding] = findings(reapctl, None)
            # This BMC has no key.
            assert finding == "ok: node metal-1 is on" or "kg" in more
            assert any("chassis power status" in line for line in seen)
            assert [line for line in seen if "Zq7" in line or "4b6579" in line] == []
    assert (tmp_path / "key").read_bytes() == b"Key\xff"


@contextlib.contextmanager
def snmp_device(directory):
    """The real snmpd on loopback, whose first interface stands for an outlet. Yields the agent's options."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    secret = '"{}"'.format(SNMP_SECRET.replace("\\", "\\\\").replace('"', '\\"'))
    config, log = directory / "snmpd.conf", directory / "snmpd.log"
    config.write_text(
        f"com2sec all 127.0.0.1 {secret}\ngroup readers v2c all\nview everything included .1\n"
        'access readers "" any noauth exact everything none none\n'
        f"createUser reapd SHA {secret} AES {secret}\nrouser reapd priv\n"
    )
    command = ["/usr/sbin/snmpd", "-f", "-C", "-c", config, "-Lf", log, "-I", "-smux", f"udp:127.0.0.1:{port}"]
    with subprocess.Popen(command, env={"MIBS": "", "SNMP_PERSISTENT_DIR": str(directory / "snmp")}) as server:
        try:
            wait_until(lambda: log.exists() and "NET-SNMP version" in log.read_text())
            yield f"ip=127.0.0.1 ipport={port} plug=1 shell_timeout=30"
        finally:
            server.kill()


def test_no_secret_of_an_snmp_device_is_on_a_command_line(cluster, reapd, reapctl, tmp_path):
    # The tools overwrite their arguments once they have read them, so this one notes them, and those of its parent.
    snmpget, password, seen = tmp_path / "snmpget", tmp_path / "password", tmp_path / "seen"
    snmpget.write_text(f'#!/bin/sh\ncat /proc/$$/cmdline /proc/$PPID/cmdline >>{seen}\nexec snmpget "$@"\n')
    script = tmp_path / "script"
    script.write_text(f"#!/bin/sh\ncat {password}\n")
    snmpget.chmod(0o755)
    script.chmod(0o755)
    password.write_text(SNMP_SECRET + "\n")
    cluster.node("metal-1")
    v3 = "snmp_version=3 username=reapd snmp_auth_prot=SHA snmp_priv_prot=AES"

    with snmp_device(tmp_path) as options:
        for more, keys in (
            (f"community={shlex.quote(SNMP_SECRET)}", {}),
            (f"{v3} snmp_priv_passwd={shlex.quote(SNMP_SECRET)}", {"PasswordFile": password}),
            (f"{v3} password_script={script} snmp_priv_passwd_script={script}", {}),
        ):
            more += f" {options} snmpget_path={snmpget}"
            reapd.configure(fencing(), ini.section("Fence metal-*", Agent="fence_ifmib", Options=more, **keys))
            seen.write_text("")
            assert findings(reapctl, 0) == ["ok: node metal-1 is on"]
            assert "127.0.0.1" in seen.read_text() and "Zq7" not in seen.read_text()


def test_fence_ipmilan_powers_a_dead_node_off_and_restore_powers_it_on(cluster, reapd, reapctl, tmp_path):
    power, password = tmp_path / "power", tmp_path / "password"
    power.touch()
    password.write_bytes(PASSWORD.encode() + b"\r\n")
    cluster.node("spare")
    node = cluster.node("metal-1")
    pod = cluster.stuck_pod("shop/uploads", node=node, claims=[cluster.claim("shop/uploads")])
    node.unreachable(since="6m")

    commands = {"on": f"touch {power}", "off": f"rm {power}", "status": f"test -e {power}"}
    with contextlib.closing(Bmc(PASSWORD, commands)) as bmc:
        device = ini.section("Fence metal-*", Agent="fence_ipmilan", Options=bmc.options, PasswordFile=password)
        reapd.configure(fencing(), ini.stuck_pods(), device)
        assert findings(reapctl, 0) == ["warning: no [Fence] section names the node spare", "ok: node metal-1 is on"]

        reapd.start()
        wait_until(lambda: not pod.exists())
        assert (power.exists(), tainted(node), node.annotations()["reapd/off"]) == (False, True, "fenced")

        assert "powered on" in reapctl.run("restore", node).stdout
        assert (power.exists(), tainted(node)) == (True, True)
        node.ready()
        wait_steps(reapctl, node, "fence done", "taint done", "power-on done", "untaint done")
        assert (node.taints(), node.annotations()) == ([], {})

        # With verbose, the agent prints ipmitool's command line.
        password.write_text("wrong " + PASSWORD)
        reapd.reload(fencing(), device, ini.section("Fence metal-*", Options=f"{bmc.options} verbose=1"))
        [_, problem] = findings(reapctl, 1)
        assert "cannot read the power of node metal-1: fence_ipmilan action=status exited with 1" in problem
        assert_no_password(reapd, problem)


def test_only_a_node_that_has_been_down_and_silent_for_long_enough_is_fenced(cluster, reapd, reapctl, agent):
    due = cluster.node("metal-due").unreachable(since="6m")
    going = cluster.node("metal-going").unreachable(since="6m").terminating("example.com/hold")
    spared = [
        cluster.node("metal-ready").heartbeat("1h"),
        cluster.node("metal-recent").unreachable(since="3m").heartbeat("1h"),
        cluster.node("metal-renewing").unreachable().heartbeat("4m"),
        cluster.node("metal-complaining").not_ready(),
        cluster.node("metal-off").unreachable().taint("node.kubernetes.io/out-of-service", "x", "NoExecute"),
        cluster.node("metal-ignored", labels={"reapd/ignore": "true"}).unreachable(),
        cluster.node("metal-protected", labels={"keep": "yes"}).unreachable(),
        cluster.node("metal-noted", annotations={"keep": "yes"}).unreachable().terminating("example.com/hold"),
        cluster.node("metal-unselected", labels={"pool": "gpu"}).unreachable(),
        cluster.node("deviceless").unreachable(),
        leaseless := cluster.node("metal-leaseless").unreachable(),
    ]
    cluster.api.delete(f"/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{leaseless.name}")
    rule = {"ProtectionLabels": "keep=yes", "ProtectionAnnotations": "keep=yes", "NodeLabelSelector": "pool!=gpu"}

    reapd.once(NO_MASS_FAILURE, fencing(DryRun="yes", **rule), agent.section("metal-*"))
    assert (steps(reapctl, due), agent.calls(due), cluster.written()) == (["fence dry-run"], [], [])

    reapd.once(NO_MASS_FAILURE, fencing(**rule), agent.section("metal-*"))
    assert cluster.written() == ["patch nodes metal-due", "patch nodes metal-going"]
    assert agent.calls(due) == agent.calls(going) == ["status", "off", "status"]
    assert [node.name for node in spared if agent.calls(node)] == []
    assert reapctl.verdict(spared[2]) == "waiting"

    reapd.once(NO_MASS_FAILURE, fencing(Reap="fenced", DeletionTimeout="5m", **rule), agent.section("metal-*"))
    assert not due.exists()
    reapctl.run("restore", due)
    assert cluster.find_node(due.name) and not agent.is_off(due)


def test_a_kubelet_whose_clock_is_behind_is_not_taken_for_silent(cluster, reapd, reapctl, agent):
    behind, silent = (cluster.node(name).not_ready().heartbeat("1h") for name in ("behind", "silent"))
    reapd.start(NO_MASS_FAILURE, fencing(), agent.section())
    behind.heartbeat("59m")
    wait_steps(reapctl, silent, "fence done", "taint done")
    assert agent.calls(behind) == []


def test_a_kubelet_with_a_long_lease_is_silent_only_when_that_has_run_out(cluster, reapd, reapctl, agent):
    slow = cluster.node("slow").unreachable().heartbeat("6m", lasts=1800)
    silent = cluster.node("silent").unreachable().heartbeat("31m", lasts=1800)
    reapd.start(NO_MASS_FAILURE, fencing(), agent.section())
    wait_steps(reapctl, silent, "fence done", "taint done")
    assert (reapctl.verdict(slow), agent.calls(slow)) == ("waiting", [])
    assert "it renewed its Lease 6m" in reapctl.run("confirm-off", "slow", "--yes", status=1).stderr

    # Its next renewal would show that the device is another machine's.
    with ThreadPoolExecutor() as pool:
        command = pool.submit(reapctl.run, "fence", "slow", "--yes", status=1)
        wait_steps(reapctl, slow, "fence done", "taint unknown")
        wait_until(lambda: slow.heartbeat(lasts=1800) and "taint failed" in steps(reapctl, slow))
        command.result()


def test_each_guard_withholds_a_fence(cluster, reapd, reapctl, agent, make_reapd):
    masters = cluster.nodes(3, prefix="master", labels=CONTROL_PLANE)
    masters[0].unreachable()
    cordoned = cluster.node("cordoned").unreachable().cordon()
    workers = [node.unreachable() for node in cluster.nodes(2)]

    def guards(*sections):
        reapd.once(agent.section(), *sections)
        return reapctl.guards()

    assert guards(fencing()) == {
        "master-1": "control-plane-fence",
        "cordoned": "cordoned",
        "metal-1": "mass-failure",
        "metal-2": "mass-failure",
    }
    reapctl.run("pause")
    masters[1].unreachable(since=0)
    assert guards(NO_MASS_FAILURE, fencing(Allow="control-plane-fence"))["metal-1"] == "paused"
    reapctl.run("resume")

    blind = make_reapd(cluster.account(without=["leases"]))
    blind.once(NO_MASS_FAILURE, fencing(), agent.section(), dry_run=True, status=1)
    assert blind.ctl.guards()["metal-1"] == "stale-view"
    assert (agent.directory / "calls").read_text() == ""

    found = guards(NO_MASS_FAILURE, fencing(Allow="control-plane-fence", MaxFences="1/1h"))
    assert [found[node.name] for node in workers if not agent.is_off(node)] == ["rate-limit"]
    assert "only 1 of 3 control-plane nodes" in reapctl.explain(masters[0])["message"]
    assert not agent.is_off(masters[0])

    masters[1].ready()
    guards(NO_MASS_FAILURE, fencing(Allow="control-plane-fence cordoned"))
    assert all(agent.is_off(node) and tainted(node) for node in (masters[0], cordoned, *workers))


def test_a_fence_comes_before_a_removal_that_waits_for_it(cluster, reapd, agent):
    cluster.bystanders()
    node = cluster.node("metal-1")
    cluster.statefulset("shop/db", node=node).healthy()
    node.unreachable()
    reapd.once(ini.nodes("a-removes"), fencing("b-fences"), agent.section())
    assert tainted(node)


def test_a_failed_hung_or_lying_agent_leads_to_no_taint_and_an_alert(cluster, reapd, reapctl, agent):
    faults = {
        "unreachable": ("status", "echo no route >&2; exit 1", "action=status exited with 1: no route"),
        "refuses": ("off", "echo denied; exit 1", "action=off exited with 1: denied"),
        "hangs": ("off", HANG, "timed out after 3s"),
        "lies": ("off", "exit 0", "a separate reading says that the power is on"),
        "misused": ("status", "echo usage: agent >&2; exit 2", "exited with 2: usage: agent"),
        "wavers": ("status", "echo Status: ON; exit 2", "exited with 2: Status: ON"),
        "crashes": ("off", "kill -9 $$", "killed by signal 9"),
        "blabs": (
            "off",
            r"""printf %s "$input"; sed -n "s/'/'\\\\''/; s/^password=//p" $plug.input; exit 1""",
            "[hidden]",
        ),
        "absent": ("off", "", "fence_absent was not found"),
        "twin-1": ("off", "", "also that of node twin-2"),
        "twin-2": ("off", "", "also that of node twin-1"),
        "two-lines": ("off", "", "must hold the password on one line"),
    }
    nodes = {name: cluster.node(name).unreachable() for name in faults}
    for name, (action, commands, _) in faults.items():
        agent.at(nodes[name], action, commands)
    (agent.directory / "password").write_text(PASSWORD + "\n")
    (agent.directory / "lines").write_text("secret\naction=reboot\n")

    reapd.once(
        ini.cluster(MaxUnhealthy="100%", MaxConcurrentActions=1),
        fencing(),
        agent.section(PasswordFile=agent.directory / "password"),
        agent.section("hangs", Timeout="3s"),
        agent.section("absent", Agent="fence_absent"),
        agent.section("twin-*", Options="plug=twin-1"),
        agent.section("two-lines", PasswordFile=agent.directory / "lines"),
        status=1,
    )

    assert cluster.written() == []
    for name, (_, _, words) in faults.items():
        [alert] = reapd.journal(REAPD_NAME=name, REAPD_ACTION="fence", REAPD_RESULT="failed")
        assert words in alert["message"] and alert["level"] in ("err", "error")
    assert "reapctl confirm-off lies" in reapd.journal(REAPD_NAME="lies", REAPD_ACTION="fence")[0]["message"]
    assert agent.calls(nodes["twin-1"]) == agent.calls(nodes["two-lines"]) == []
    assert agent.file(nodes["lies"], "input").read_text() == f"plug=lies\npassword={PASSWORD}\naction=status\n"
    assert_no_password(reapd)
    wait_until(lambda: has_ended(agent.file(nodes["hangs"], "pid").read_text()))

    agent.file(nodes["lies"].ready(), "off").touch()
    problems = " ".join(findings(reapctl, 1))
    assert "twin-1 and twin-2 have the same device" in problems and "lies is Ready, but its device says off" in problems


def has_ended(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return ") Z " in Path(f"/proc/{pid.strip()}/stat").read_text()
    return True


def test_a_failed_try_is_charged_to_max_fences_only_once_and_only_if_the_power_may_have_gone(cluster, reapd, agent):
    sections = NO_MASS_FAILURE, fencing(MaxFences="2/1h"), agent.section()
    agent.at(cluster.node("dead-bmc").unreachable(), "status", "exit 1")
    reapd.once(*sections, status=1)
    agent.at(lies := cluster.node("lies").unreachable(), "off", "exit 0")
    for _ in range(3):
        reapd.once(status=1)
    assert agent.calls(lies).count("off") == 3

    cluster.find_node("dead-bmc").ready()
    others = [node.unreachable() for node in cluster.nodes(2)]
    reapd.once(status=1)
    assert sorted(map(tainted, others)) == [False, True]


def test_a_daemon_killed_at_any_step_reads_the_power_first_and_carries_on(cluster, make_reapd, make_proxy, agent):
    proxy = make_proxy(cluster)
    reapd = make_reapd(proxy.kubeconfig())
    stuck = ': >"$plug.stuck"; while [ -e "$plug.stuck" ]; do sleep 0.1; done; exit 1'
    names = ("before-off", "before-reading", "before-taint", "switched-on-since", "after-taint")
    before_off, before_reading, before_taint, switched_on, after_taint = nodes = [
        cluster.node(name).unreachable() for name in names
    ]
    agent.at(before_off, "off", stuck)
    agent.at(before_reading, "status", f'[ ! -e "$plug.off" ] || {{ {stuck}; }}')
    holds = {before_taint: Hold(), switched_on: Hold(), after_taint: Hold(reply=True)}
    for node, hold in holds.items():
        proxy.on(lambda exchange, node=node: exchange.is_write and exchange.name == node.name, hold)

    reapd.start(ini.cluster(MaxUnhealthy="100%", MaxConcurrentActions=8), fencing(MaxFences="5/1h"), agent.section())
    wait_until(lambda: all(agent.file(node, "stuck").exists() for node in (before_off, before_reading)))
    wait_until(lambda: all(hold.reached.is_set() for hold in holds.values()))
    reapd.kill()
    assert steps(reapd.ctl, before_reading) == ["fence unknown"]
    assert steps(reapd.ctl, before_taint) == ["fence done", "taint unknown"]

    for pattern in ("*.at-*", "*.stuck", "switched-on-since.off"):
        for path in agent.directory.glob(pattern):
            path.unlink()
    (agent.directory / "calls").write_text("")
    switched_on.label({"touched": "yes"})  # or its taint could still land, and would stay unknown
    reapd.once(status=1)

    assert [agent.calls(node) for node in nodes] == [
        ["status", "off", "status"],
        ["status", "off", "status"],
        ["status"],
        ["status"],
        [],
    ]
    assert [node for node in nodes if not tainted(node)] == [switched_on]
    for node in nodes:
        assert steps(reapd.ctl, node) == ["fence done", "taint failed" if node is switched_on else "taint done"]


def test_a_pause_or_a_renewal_during_the_first_reading_stops_the_fence(cluster, reapd, reapctl, agent):
    paused, back = nodes = [cluster.node(name).unreachable() for name in ("paused", "back")]
    for node in nodes:
        agent.at(node, "status", ': >"$plug.stuck"; while [ -e "$plug.stuck" ]; do sleep 0.1; done')
    reapd.start(NO_MASS_FAILURE, fencing(), agent.section())
    wait_until(lambda: all(agent.file(node, "stuck").exists() for node in nodes))
    reapctl.run("pause", paused)
    back.heartbeat()
    for node in nodes:
        agent.file(node, "stuck").unlink()

    wait_steps(reapctl, paused, "pause done", "fence withheld")
    reapctl.wait_verdict(back, "waiting")
    reapd.stop()
    assert [agent.calls(node) for node in nodes] == [["status"], ["status"]]


def test_a_standby_fences_nothing_and_then_finishes_what_the_holder_began(cluster, make_reapd, make_proxy, agent):
    proxy = make_proxy(cluster)
    first, second = make_reapd(proxy.kubeconfig()), make_reapd(cluster.kubeconfig)
    sections = ini.cluster(LeaderElect="yes", MaxUnhealthy="100%"), fencing(MaxFences="1/1h"), agent.section()
    proxy.on(writes("nodes"), refuse(403), times=None)
    node = cluster.node("metal-1").unreachable()
    first.start(*sections)
    wait_steps(first.ctl, node, "fence done", "taint failed")

    other = cluster.node("metal-2").unreachable()
    second.start(*sections)
    second.ctl.wait_verdict(other, "due")
    first.stop()
    wait_steps(second.ctl, node, "fence done", "taint done")
    second.ctl.wait_verdict(other, "withheld", "rate-limit")
    assert (agent.calls(node), agent.calls(other)) == (["status", "off", "status"] * 2, [])

    first.ctl.run("restore", node)
    assert not agent.is_off(node)


def test_a_node_that_was_powered_on_gets_time_to_boot(cluster, make_reapd, agent):
    cluster.bystanders()
    reapd = make_reapd(cluster.account(without=["patch nodes"]))
    node = cluster.node("metal-1").unreachable()
    reapd.once(fencing(), agent.section(), status=1)
    [fence] = reapd.ctl.history(action="fence")
    reapd.ctl.run("restore", fence["id"])
    reapd.once()
    assert not agent.is_off(node)
    assert reapd.ctl.verdict(node) == "waiting"


def test_fence_shows_what_runs_there_asks_and_overrides_a_pause_and_a_mass_failure(cluster, reapd, reapctl, agent):
    rack = cluster.nodes(2, labels={"rack": "4"})
    cluster.statefulset("shop/db", node=rack[0]).healthy()
    cluster.pod("blog/web", "ReplicaSet", node=rack[1]).healthy()
    for node in rack:
        node.unreachable(since="1m")
    elsewhere = cluster.node("elsewhere").unreachable().cordon()
    reapd.configure(ini.nodes(), agent.section("metal-*"), agent.section("elsewhere"))
    reapctl.run("pause")

    shown = reapctl.run_in_terminal("fence", "-l", "rack=4", typed="n\n", status=1)
    assert ["shop/db-0", "StatefulSet", "stateful"] in [line.split() for line in shown.splitlines()]
    assert "blog/web" in shown and "Cut the power of 2 machines" in shown
    assert "--yes" in reapctl.run("fence", "metal-1", status=1).stderr
    assert "would power off node metal-1" in reapctl.run("fence", "metal-1", "--dry-run").stdout
    assert (agent.calls(rack[0]), cluster.written(), reapctl.history(action="fence")) == (["status"], [], [])

    reapctl.run_in_terminal("fence", "-l", "rack=4", typed="y\n")
    assert [agent.is_off(node) and tainted(node) for node in (*rack, elsewhere)] == [True, True, False]
    assert steps(reapctl, rack[0]) == ["fence done", "taint done"]

    reapd.start()
    cluster.node("deviceless")
    refused = reapctl.run("fence", "elsewhere", "deviceless", "--yes", status=1).stderr
    assert "--allow cordoned" in refused and "no [Fence] section" in refused
    [outcome] = reapctl.json("fence", "elsewhere", "--yes", "--allow", "cordoned")
    assert (outcome["name"], outcome["result"], tainted(elsewhere)) == ("elsewhere", "done", True)

    reapctl.run("fence", "metal-1\naction=on", "--yes", status=2)
    reapctl.run("fence", "metal-1", "--yes", "--allow", "paused", status=2)


def test_fencing_running_nodes_waits_for_their_silence_and_spares_the_control_plane(cluster, reapd, reapctl, agent):
    masters = cluster.nodes(3, prefix="master", labels=CONTROL_PLANE)
    right, wrong = cluster.node("right"), cluster.node("wrong-device")
    reapd.start(ini.nodes(), agent.section())

    assert "--allow control-plane-fence" in reapctl.run("fence", "master-1", "--yes", status=1).stderr
    reapctl.run("fence", "master-1", "--dry-run", "--allow", "control-plane-fence")

    with ThreadPoolExecutor() as pool:
        names = "master-1", "right", "wrong-device"
        command = pool.submit(reapctl.run, "fence", *names, "--yes", "--allow", "control-plane-fence", status=1)
        for node in (masters[0], right):
            wait_steps(reapctl, node, "fence done", "taint unknown")
        second = reapctl.run("fence", "master-2", "--yes", "--allow", "control-plane-fence", status=1)
        assert "only 1 of 3" in second.stderr and not agent.is_off(masters[1])

        wait_until(lambda: wrong.heartbeat() and "taint failed" in steps(reapctl, wrong))
        assert not tainted(right)
        right.unreachable(since=0)
        wait_steps(reapctl, right, "fence done", "taint done")
        reapd.stop()
        command.result()

    assert "its kubelet has renewed its Lease since" in reapctl.history(wrong)[0]["message"]
    assert [tainted(node) for node in (right, wrong, masters[0])] == [True, False, False]
    masters[0].unreachable(since=0)
    reapd.once()
    assert steps(reapctl, masters[0]) == ["fence done", "taint done"]


def test_a_machine_that_was_powered_on_is_not_taken_for_off(cluster, reapd, reapctl, agent):
    cluster.node("spare")
    node = cluster.node("metal-1").unreachable()
    reapd.once(fencing(), agent.section())
    reapctl.run("restore", node)
    pod = cluster.stuck_pod("shop/uploads", node=node, claims=[cluster.claim("shop/uploads")])

    reapd.once(fencing(Reap="fenced", Allow="unfenced"), ini.stuck_pods(), agent.section())

    assert (node.exists(), pod.exists(), reapctl.guards()) == (True, True, {"uploads": "volume-attached"})


def test_a_namesake_in_another_cluster_keeps_its_power(cluster, other_cluster, reapd, reapctl, agent):
    cluster.bystanders()
    other_cluster.node("metal-1")
    node = cluster.node("metal-1").unreachable()
    sections = [ini.cluster("edge", Kubeconfig=other_cluster.kubeconfig), agent.section()]
    reapd.start(*sections, fencing(DryRun="yes"))
    assert any("also has a node metal-1" in finding for finding in findings(reapctl, 1))

    reapd.reload(*sections, fencing())
    wait_until(lambda: reapctl.history(action="fence", result="failed"))
    assert "off" not in agent.calls(node)

    reapd.configure(agent.section(Options="plug=%n missing_as_off=1"))
    assert "missing_as_off" in reapd.run("--check-config", status=78).stderr


def test_a_flag_that_is_turned_off_does_not_reach_the_agent_and_unsafe_agents_are_refused(
    cluster, reapd, reapctl, agent
):
    nodes = cluster.nodes(2)
    options = "plug=%n ssl-insecure=1 ssl_insecure=No notls=0 lanplus=0 switch=0 inet4_only=1"
    reapd.start(agent.section(Options=options), agent.section(nodes[1].name, Options="plug=%n ssl=0 ssl_insecure=0"))
    reapctl.run("check", status=None)
    given = [set(agent.file(node, "input").read_text().split()) - {f"plug={node.name}"} for node in nodes]
    assert given == [{"ssl=1", "lanplus=0", "switch=0", "inet4_only=1", "action=status"}, {"action=status"}]

    for program, advice in (("fence_vmware", "use fence_vmware_rest"), ("/usr/sbin/fence_zvmip", "cannot find as off")):
        reapd.configure(agent.section(Agent=program))
        assert advice in reapd.run("--check-config", status=78).stderr
    reapd.configure(agent.section(Agent="fence_vmware_rest"))
    reapd.run("--check-config")


def test_a_fence_that_waits_for_a_majority_of_the_control_plane_follows_its_return(cluster, reapd, reapctl, agent):
    dead, rebooting, _ = cluster.nodes(3, prefix="master", labels=CONTROL_PLANE)
    dead.unreachable()
    rebooting.unreachable(since=0)
    reapd.start(NO_MASS_FAILURE, fencing(Allow="control-plane-fence"), agent.section())
    wait_until(lambda: reapctl.guards() == {dead.name: "control-plane-fence"})
    rebooting.ready()
    wait_until(lambda: tainted(dead))


def test_a_power_off_that_may_have_worked_is_unknown_and_can_be_restored(cluster, reapd, reapctl, agent):
    names = ("unread", "exits", "hangs", "late")
    unread, exits, hangs, late = nodes = [cluster.node(name).unreachable() for name in names]
    agent.at(unread, "status", '[ ! -e "$plug.off" ] || { echo no route; exit 1; }')
    agent.at(exits, "off", ': >"$plug.off"; echo session lost; exit 1')
    agent.at(hangs, "off", f': >"$plug.off"; {HANG}')
    agent.at(late, "off", "echo timed out waiting; exit 1")
    reapd.once(NO_MASS_FAILURE, fencing(), agent.section(), agent.section("hangs", Timeout="3s"), status=1)
    agent.file(late, "off").touch()

    assert [steps(reapctl, node) for node in nodes] == [["fence unknown"]] * 3 + [["fence failed"]]
    assert cluster.written() == []
    [record] = reapctl.history(exits)
    [alert] = reapd.journal(REAPD_NAME="exits", REAPD_RESULT="unknown")
    assert "session lost" in alert["message"] and f"reapctl restore {record['id']}" in alert["message"]
    assert "may have powered off node hangs" in reapctl.run("fence", "hangs", "--yes", status=1).stderr

    for path in agent.directory.glob("*.at-*"):
        path.unlink()
    for target in (unread, record["id"], late):
        reapctl.run("restore", target)
    reapd.once()
    assert [(agent.is_off(node), tainted(node)) for node in nodes] == [(each is hangs,) * 2 for each in nodes]


def test_off_is_sent_even_to_a_device_that_says_off(cluster, reapd, reapctl, agent):
    unsure, refusing = nodes = [cluster.node(name).unreachable() for name in ("unsure", "refusing")]
    for node in nodes:
        agent.at(node, "status", "echo Status: OFF; exit 2")
    agent.at(refusing, "off", "exit 1")
    reapd.once(NO_MASS_FAILURE, fencing(), agent.section(), status=1)
    assert [(agent.is_off(node), tainted(node)) for node in nodes] == [(True, True), (False, False)]
    assert agent.calls(unsure) == ["status", "off", "status"]


def test_an_agent_gets_no_proxy_variable(cluster, reapd, agent):
    cluster.bystanders()
    agent.at(node := cluster.node("metal-1").unreachable(), "off", 'env >"$plug.env"')
    proxies = dict.fromkeys(("https_proxy", "HTTP_PROXY", "All_Proxy", "no_proxy"), "http://127.0.0.1:9")
    reapd.once(fencing(), agent.section(), env={**proxies, "KEPT": "a_proxy=b"})
    lines = agent.file(node, "env").read_text().splitlines()
    assert [line for line in lines if "_proxy=" in line.lower()] == ["KEPT=a_proxy=b"]


def test_only_a_live_section_that_covers_the_node_lifts_a_guard_of_an_ordered_fence(cluster, reapd, reapctl, agent):
    cluster.node("metal-1", labels={"rack": "4"}).unreachable().cordon()
    for sections in (
        [fencing(Allow="cordoned", DryRun="yes")],
        [fencing(Allow="cordoned"), ini.cluster(DryRun="yes")],
        [fencing(Allow="cordoned", NodeLabelSelector="rack=5")],
        [fencing(Allow="cordoned", ProtectionLabels="rack=4")],
    ):
        reapd.configure(*sections, agent.section())
        assert "--allow cordoned" in reapctl.run("fence", "metal-1", "--dry-run", status=1).stderr
    reapd.configure(fencing(Allow="cordoned", NodeLabelSelector="rack=4"), agent.section())
    reapctl.run("fence", "metal-1", "--dry-run")
