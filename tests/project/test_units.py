"""The units and configuration files as shipped. tests/machine runs them under real systemd."""

import re
import shutil

import pytest

from support import ini
from support.installed import run
from support.paths import BUILD, REAPCTL, REAPD, ROOT

SERVICES = ("reapd.service", "reapd-once.service")
SHIPPED = ROOT / "etc/reapd.conf"


@pytest.mark.parametrize("service", SERVICES)
def test_the_exposure_of_a_service_is_at_most_one_and_a_half(service):
    run("systemd-analyze", "security", "--offline=yes", "--threshold=15", BUILD / "systemd" / service)


def test_systemd_understands_every_line_of_the_units(tmp_path):
    for service in SERVICES:
        text = (BUILD / "systemd" / service).read_text()
        text = re.sub(r"=/\S*bin/reapctl\b", f"={REAPCTL}", re.sub(r"=/\S*bin/reapd\b", f"={REAPD}", text))
        (tmp_path / service).write_text(text)
    shutil.copy(ROOT / "systemd/reapd-once.timer", tmp_path)

    # Most faults are only warnings.
    assert run("sh", "-c", "systemd-analyze verify --man=no ./reapd* 2>&1", cwd=tmp_path) == ""


@pytest.mark.parametrize("example", sorted((ROOT / "etc/examples").glob("*.conf")), ids=lambda path: path.name)
def test_an_example_is_valid_as_a_drop_in(example, tmp_path):
    for name in ("reapd.conf.d", "clusters", "secrets"):
        (tmp_path / name).mkdir()
    shutil.copy(SHIPPED, tmp_path)
    (tmp_path / "reapd.conf.d" / example.name).write_text(example.read_text().replace("/etc/reapd", str(tmp_path)))

    run(REAPD, "--check-config", "--config", tmp_path / "reapd.conf", CREDENTIALS_DIRECTORY=tmp_path)


def test_the_settings_that_are_commented_out_are_valid(make_reapd):
    reapd = make_reapd()
    reapd.configure(re.sub(r"(?m)^#(?=\w+=)", "", SHIPPED.read_text()))
    reapd.run("--check-config")


def test_the_shipped_rules_only_report_and_then_spare_the_infrastructure(cluster, reapd, reapctl):
    for namespace in ("shop", "rook-ceph", "argocd", "metallb-system"):
        cluster.deployment(f"{namespace}/web").crash_loop()
        cluster.stuck_pod(f"{namespace}/stuck")
    cluster.node("metal-1").unreachable()

    reapd.once(SHIPPED.read_text())
    assert cluster.written() == []
    reported = {record["action"] for record in reapctl.history(result="dry-run")}
    assert reported == {"scale-down", "force-delete", "delete-node"}

    (reapd.drop_in.parent / "60-live.conf").write_text(ini.all_rules())
    reapd.once()
    assert cluster.written() == ["delete nodes metal-1", "delete pods shop/stuck", "patch deployments shop/web"]


def test_both_shipped_rules_exclude_the_same_namespaces():
    text = SHIPPED.read_text().replace("\\\n", " ")
    listed = set(re.search(r"ExcludeNamespaces=(.*)", text)[1].split())
    matched = set(re.search(r"NamespaceExcludeRegex=\^\((.*)\)\$", text)[1].split("|"))
    assert listed == matched | {"kube-public", "kube-node-lease"}
