"""The commands of the tutorial and the recipes work, and print what the pages show."""

import json
import re
import shutil
import subprocess
import time

import pytest
import yaml

from support import wait_until
from support.paths import KUBECTL, REAPCTL, REAPD, ROOT
from support.programs import check_exit, environment
from support.workloads import Deployment

NO_PASSWORD = "Error: Database is uninitialized and superuser password is not specified.\n"


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text())


def commands(page):
    """Each command, and the lines that the page shows below it."""
    for block in blocks(page, "console"):
        for command, more, shown in re.findall(r"(?m)^\$ (.*\n)((?:> .*\n)*)((?:(?!\$ ).*\n)*)", block):
            yield command + re.sub(r"(?m)^> ", "", more), shown


def without_figures(text):
    return [re.sub(r"\s+", " ", re.sub(r"\d[\dsm:-]*", "N", line)).strip() for line in text.splitlines()]


class Host:
    """A shell on an admin host with the shipped configuration. The test stands in for systemd."""

    def __init__(self, cluster, reapd):
        self.cluster, self.reapd = cluster, reapd
        # It is noon there, since a time from before midnight would be printed with its date.
        self.zone = f"UTC{time.gmtime().tm_hour - 12:+}"
        reapd.configure(reapd.config.read_text())
        shutil.copy(ROOT / "etc/reapd.conf", reapd.config)
        shutil.copy(cluster.admin_kubeconfig, reapd.directory / "admin.conf")

    def localized(self, text):
        return text.replace("/etc/reapd", str(self.reapd.directory))

    def run(self, command):
        if command.startswith("systemctl"):
            (self.reapd.start if "--now" in command else self.reapd.reload)()
            self.reapd.wait_fresh()
            return ""
        if " enroll " in command:
            command = " ".join([command.strip(), *self.cluster.plane.enroll_options])
        programs = f'reapctl() {{ {REAPCTL} "$@"; }}; reapd() {{ {REAPD} "$@"; }}; kubectl() {{ {KUBECTL} "$@"; }}'
        done = subprocess.run(
            ["sh", "-c", f"{programs}\n{self.localized(command)}"],
            cwd=self.reapd.directory,
            env=environment(**self.reapd.env, KUBECONFIG="admin.conf", HOME=self.reapd.directory, TZ=self.zone),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        check_exit(command, done.returncode, done.stdout, 0)
        return done.stdout.replace(str(self.reapd.directory), "/etc/reapd")


@pytest.fixture
def host(cluster, make_reapd):
    cluster.bystanders(3)
    return Host(cluster, make_reapd())


def test_the_tutorial_leads_from_enrolment_to_a_workload_that_comes_back(cluster, host):
    def newest(**filters):
        return wait_until(lambda: host.reapd.ctl.history("-n", "tutorial", **filters))

    db, fixed = None, False
    for command, shown in commands("tutorial.md"):
        printed = host.run(command)
        lines = iter(without_figures(printed))
        if cluster.plane.has_admission_policies:
            assert [line for line in without_figures(shown) if line != "..." and line not in lines] == [], printed

        # What a kubelet does while the reader waits.
        if "create deployment" in command:
            db = cluster.find("/apis/apps/v1/namespaces/tutorial/deployments", "db", Deployment)
            db.set_log(NO_PASSWORD).crash_loop(restarts=4, since="2m")
            newest(result="dry-run")
        elif command.startswith("systemctl reload") and db and not fixed:
            newest(action="scale-down", result="done")
            db.finish_terminating()
        elif "set env" in command:
            newest(action="retry", result="done")
            db.healthy(since=0)
            newest(action="restore", result="done")
            fixed = db.replicas() == 2
    assert fixed


def test_the_recipes_work(cluster, host, agent):
    reapd = host.reapd
    (reapd.drop_in.parent / "fence.conf").write_text(agent.section())
    cluster.node("metal-1").cordon().unreachable()
    admin = yaml.safe_load(cluster.admin_kubeconfig.read_text())
    server, admin["clusters"][0]["cluster"]["server"] = admin["clusters"][0]["cluster"]["server"], "https://127.0.0.1:1"
    (reapd.directory / "k3s.yaml").write_text(yaml.safe_dump(admin))

    [play] = next(each for each in map(yaml.safe_load, blocks("recipes.md", "yaml")) if isinstance(each, list))
    enroll, rules = play["tasks"]
    changed = [json.loads(host.run(enroll["ansible.builtin.command"] + " 2>/dev/null"))["changed"] for _ in range(2)]
    assert changed == [True, False]
    for section in blocks("recipes.md", "ini"):
        (reapd.directory / "new").write_text(host.localized(section))
        host.run(rules["ansible.builtin.template"]["validate"] % "new")

    host.run("systemctl enable --now reapd")
    printed = [host.run(command.replace("https://192.0.2.11:6443", server)) for command, _ in commands("recipes.md")]
    assert "would repair node metal-1" in printed[-1]
    assert "kind: ClusterRole" in (reapd.directory / "reapd-account.yaml").read_text()
