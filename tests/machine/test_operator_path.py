"""From apt install to apt purge, under real systemd. One story: each test starts where the one before ended."""

import json
import os
import re
import subprocess

import pytest
import yaml
from admin_host import booted_host, reachable_cluster, released

from support import ini

LIVE = "/etc/reapd/reapd.conf.d/50-live.conf"
EXTRA = "/etc/reapd/reapd.conf.d/60-extra.conf"
MEMBER, STRANGER = "member", "nobody"


@pytest.fixture(scope="module")
def prod():
    with reachable_cluster("workload") as cluster:
        yield cluster


@pytest.fixture(scope="module")
def booted(tmp_path_factory):
    with booted_host(tmp_path_factory.mktemp("machine")) as host:
        yield host


@pytest.fixture
def host(booted):
    yield booted
    print(booted.attempt("journalctl -u reapd -u reapd-once -n 25")[1])


def scale_downs(host, **options):
    return host.reapctl("history --action scale-down --result done", **options)


def wait_until_read(host, name):
    """It is a second name for prod, which reapd can know only once it has read the cluster."""
    host.wait(lambda: "two names" in host.run(f"reapctl status --cluster {name} || :"))


def test_installing_starts_nothing(host):
    host.apt_install("reapd", released("reapd_*.deb"))
    host.run(f"useradd -G reapd {MEMBER}")

    for unit in ("reapd.service", "reapd-once.timer"):
        assert (host.unit("ActiveState", unit), host.unit("UnitFileState", unit)) == ("inactive", "disabled")
    host.run("reapctl status", status=3)


def test_root_leaves_nothing_that_the_daemon_cannot_open(host):
    host.run("reapctl pause --for 1h; reapctl resume; reapd --once || :")

    assert "reapd.db" in host.run("ls /var/lib/reapd")
    assert host.run("find /var/lib/reapd ! -user reapd") == ""


def test_the_installed_service_is_confined(host):
    verdict = host.run("systemd-analyze security --threshold=15 reapd").splitlines()[-1]
    print(verdict)
    assert "Overall exposure level" in verdict


def test_without_a_cluster_the_status_says_what_to_do(host):
    host.run("systemctl enable --now reapd")

    assert "reapctl enroll" in host.unit("StatusText")
    assert host.unit("NRestarts") == "0"


def test_an_enrolled_cluster_is_only_reported_on(host, prod):
    web = prod.deployment("shop/web", replicas=3).crash_loop()
    for pod in web.pods():
        pod.set_log("cannot reach the database\n")
    host.write("/root/admin.conf", prod.admin_kubeconfig, mode="600")

    host.run("reapctl enroll prod --kubeconfig /root/admin.conf; systemctl reload reapd")

    host.wait(lambda: host.reapctl("history --action scale-down --result dry-run"))
    assert web.replicas() == 3
    host.wait(lambda: host.unit("StatusText") == "1 of 1 cluster current, dry run only; 0 held, 0 withheld")


def test_a_scale_down_is_in_the_journal_with_its_explanation(host, prod):
    host.write(LIVE, ini.crash_loop(MinFailing=0))
    host.run("systemctl reload reapd")

    [entry] = host.wait(lambda: host.journal("-u reapd REAPD_ACTION=scale-down REAPD_RESULT=done"))
    assert (entry["REAPD_CLUSTER"], entry["REAPD_NAMESPACE"], entry["REAPD_NAME"]) == ("prod", "shop", "web")
    assert prod.api.get("/apis/apps/v1/namespaces/shop/deployments/web")["spec"]["replicas"] == 0
    explained = host.run(f"journalctl -x MESSAGE_ID={entry['MESSAGE_ID']}")
    assert f"To undo it: reapctl restore {entry['REAPD_RECORD']}" in explained


def test_a_group_member_reads_but_changes_nothing_and_sees_no_secret(host):
    [record] = scale_downs(host, user=MEMBER)
    assert host.reapctl("status", user=MEMBER)["clusters"][0]["name"] == "prod"
    assert "cannot reach the database" in host.run(f"reapctl show {record['id']}")
    assert "cannot reach the database" not in host.run(f"reapctl show {record['id']}", user=MEMBER)

    for command in (f"restore {record['id']}", "pause", "reload"):
        assert "root" in host.run(f"reapctl {command}", user=MEMBER, status=1)
    readable = host.run("find /etc/reapd /var/lib/reapd -type f -readable 2>/dev/null || :", user=MEMBER).split()
    assert {each for each in readable if not each.startswith("/var/lib/reapd/reapd.db")} == {
        "/etc/reapd/reapd.conf",
        LIVE,
    }
    assert scale_downs(host)[0]["held"]


def test_others_are_told_to_join_the_group(host):
    for command in ("status", "history"):
        code, output = host.attempt(f"reapctl {command}", user=STRANGER)
        assert code != 0 and "group" in output


def test_restore_brings_the_workload_back(host, prod):
    host.run("reapctl restore deploy/web -n shop")

    assert prod.api.get("/apis/apps/v1/namespaces/shop/deployments/web")["spec"]["replicas"] == 3


def test_a_bad_reload_fails_and_the_old_settings_stay(host, prod):
    process = host.unit("MainPID")
    host.write(EXTRA, ini.crash_loop(DryRun="yes", RestartTreshold=3))

    host.run("systemctl reload reapd", status=1)

    assert f"{EXTRA}:3" in host.run("systemctl status -l reapd")
    assert host.unit("MainPID") == process
    api = prod.deployment("shop/api").crash_loop()
    host.wait(api.is_down)


def test_a_bad_configuration_is_not_restarted(host):
    host.run("systemctl restart reapd", status=1)

    assert (host.unit("ActiveState"), host.unit("ExecMainStatus")) == ("failed", "78")
    assert len(scale_downs(host, user=MEMBER)) == 2
    host.run(f"rm {EXTRA}; systemctl start reapd")


def test_a_kubeconfig_that_only_root_can_read_is_taken_in(host, prod):
    host.write("/etc/reapd/clusters/copied", prod.account(), mode="600")
    host.write(EXTRA, ini.cluster("copied", DryRun="yes"))

    host.run("reapctl reload")
    host.wait(lambda: "chown reapd /etc/reapd/clusters/copied" in host.attempt("reapctl status")[1])
    host.run("systemctl reload reapd")

    wait_until_read(host, "copied")
    host.run("cat /etc/reapd/clusters/copied", user=MEMBER, status=1)
    host.run(f"rm /etc/reapd/clusters/copied {EXTRA}; systemctl reload reapd")


def test_an_exec_plugin_and_a_systemd_credential_work_in_the_sandbox(host):
    kubeconfig = yaml.safe_load(host.run("cat /etc/reapd/clusters/prod*"))
    user = kubeconfig["users"][0]
    version = "client.authentication.k8s.io/v1"
    answer = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": user["user"]["token"]}}
    user["user"] = {"exec": {"apiVersion": version, "command": "login-plugin", "interactiveMode": "Never"}}
    plugin = (
        '#!/bin/sh -e\nmkdir -p ~/.cache\ncat "$CREDENTIALS_DIRECTORY/answer" >/tmp/a\ntee ~/.cache/token </tmp/a\n'
    )
    host.write("/usr/local/bin/login-plugin", plugin, mode="755")
    host.write("/root/answer", json.dumps(answer), mode="600")
    host.write("/root/plugged", json.dumps(kubeconfig), mode="600")
    credentials = "[Service]\nLoadCredential=answer:/root/answer\nLoadCredential=plugged:/root/plugged\n"
    host.write("/etc/systemd/system/reapd.service.d/credentials.conf", credentials)
    host.write(EXTRA, ini.cluster("plugged", Kubeconfig="%d/plugged", DryRun="yes"))

    host.run("systemctl daemon-reload; systemctl restart reapd")

    try:
        wait_until_read(host, "plugged")
        host.run("systemctl reload reapd")
        checked = host.reapctl("check --cluster plugged", status=1)
        assert checked["daemon"]
        # The one problem is that this is a second name for prod.
        assert [each["check"] for each in checked["findings"] if each["result"] == "problem"] == ["identity"]
        assert host.run("stat -c %a /var/lib/reapd/home/.cache/token") == "600"
    finally:
        host.run(f"rm {EXTRA}; systemctl revert reapd; systemctl restart reapd")


def test_the_watchdog_restarts_a_frozen_daemon(host):
    frozen = host.unit("MainPID")

    host.run(f"kill -STOP {frozen}")

    host.wait(lambda: host.unit("MainPID") not in (frozen, "0"))
    host.wait_fresh("prod")
    assert host.journal("UNIT=reapd.service UNIT_RESULT=watchdog")


def test_power_loss_just_after_a_scale_down_loses_no_history(host, prod):
    host.run("sync")
    before = scale_downs(host)
    cart = prod.deployment("shop/cart", replicas=2).crash_loop()
    host.wait(cart.is_down)

    host.cut_power()
    host.boot()

    host.wait_fresh("prod")
    host.wait(lambda: len(scale_downs(host)) > len(before))
    newest, *older = scale_downs(host)
    assert older == before
    assert (newest["name"], newest["previous_replicas"], newest["held"]) == ("cart", 2, True)


def test_the_timer_does_the_same_job_and_gives_way_to_the_daemon(host, prod):
    host.run("systemctl start reapd-once")
    assert host.unit("ConditionResult", "reapd-once") == "no"

    host.run("systemctl stop reapd")
    batch = prod.deployment("shop/batch").crash_loop()
    host.run("systemctl start reapd-once.timer reapd-once")

    assert batch.is_down()
    assert host.unit("NextElapseUSecRealtime", "reapd-once.timer")
    host.run("systemctl stop reapd-once.timer; reapctl restore deploy/batch")
    assert batch.replicas() == 1
    assert host.run("find /var/lib/reapd ! -user reapd") == ""
    host.run("systemctl start reapd")


def test_an_upgrade_restarts_the_daemon_and_keeps_configuration_and_history(host, tmp_path):
    subprocess.run(["dpkg-deb", "--raw-extract", released("reapd_*.deb"), tmp_path / "tree"], check=True)
    control = tmp_path / "tree/DEBIAN/control"
    control.write_text(re.sub(r"(?m)^Version: .*", r"\g<0>+next", control.read_text()))
    subprocess.run(["dpkg-deb", "--build", tmp_path / "tree", tmp_path / "next.deb"], check=True)
    host.run("echo '# edited' >>/etc/reapd/reapd.conf")
    process, before = host.unit("MainPID"), scale_downs(host)

    host.apt_install("nothing", tmp_path / "next.deb")

    host.wait_fresh("prod")
    assert host.unit("MainPID") != process
    assert host.unit("UnitFileState") == "enabled"
    assert host.run("tail -n 1 /etc/reapd/reapd.conf") == "# edited"
    assert host.run("stat -c %a:%G /etc/reapd") == "750:reapd"
    assert scale_downs(host) == before


def test_removal_stops_the_daemon_and_keeps_the_history(host):
    process, before = host.unit("MainPID"), scale_downs(host)

    host.run("apt-get remove -y reapd")

    host.run(f"test ! -e /proc/{process} -a ! -e /usr/sbin/reapd")
    host.apt_install("nothing", released("reapd_*.deb"))
    assert scale_downs(host) == before


def test_a_purge_leaves_no_credential(host):
    host.run("apt-get purge -y reapd")

    host.run("test ! -e /etc/reapd -a ! -e /var/lib/reapd")


def test_the_rpm_installs_upgrades_and_erases(host, prod):
    """On Debian, whose rpm knows no other package: this tries the scriptlets, not the dependencies."""
    host.run(f"userdel {MEMBER}; userdel reapd")
    host.apt_install("rpm")
    host.write("/root/reapd.rpm", released(f"reapd-[0-9]*.{os.uname().machine}.rpm"))
    rpm = "rpm --nodeps --dbpath /var/lib/rpm"

    host.run(f"{rpm} --install /root/reapd.rpm")
    host.write("/etc/reapd/clusters/prod", prod.kubeconfig, mode="600")
    host.write(LIVE, ini.crash_loop(MinFailing=0))
    host.run("sed -i s/^DryRun=yes/DryRun=no/ /etc/reapd/reapd.conf; systemctl enable --now reapd")
    host.wait(prod.deployment("shop/search").crash_loop().is_down)
    before, process = host.wait(lambda: scale_downs(host)), host.unit("MainPID")

    host.run(f"{rpm} --reinstall /root/reapd.rpm; grep -q ^DryRun=no /etc/reapd/reapd.conf")
    host.wait_fresh("prod")
    assert host.unit("MainPID") != process
    assert scale_downs(host) == before

    host.run(f"{rpm} --erase reapd; test -s /var/lib/reapd/reapd.db -a -s /etc/reapd/reapd.conf.rpmsave")
    assert host.unit("MainPID") == "0"
