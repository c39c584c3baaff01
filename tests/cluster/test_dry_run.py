"""The three ways to only report: a rule's DryRun, a cluster's DryRun, and --dry-run."""

import pytest

from support import ini, wait_until

ACTIONS = ["delete-node", "force-delete", "scale-down"]


@pytest.fixture
def broken(cluster):
    """One object for each rule."""
    return cluster.deployment("shop/web").crash_loop(), cluster.stuck_pod("shop/api"), cluster.node("m").unreachable()


def actions(reapctl, result):
    return sorted(each["action"] for each in reapctl.history(result=result) if each["action"] in ACTIONS)


def test_a_section_with_no_keys_only_reports_and_does_so_once(cluster, reapd, reapctl, broken):
    reapd.once("[CrashLoop default]\n[StuckPods default]\n[Nodes default]\n")
    reapd.once()

    assert cluster.written() == []
    assert actions(reapctl, "dry-run") == ACTIONS
    assert len(reapd.journal(REAPD_RESULT="dry-run")) == 3
    assert reapctl.history("--held") == []
    reasons = [event["reason"] for each in broken for event in each.events()]
    assert reasons == ["WorkloadScaleDownDryRun", "PodForceDeleteDryRun", "NodeDeleteDryRun"]


def test_the_dry_run_option_sends_no_write_at_all(cluster, reapd, reapctl, broken):
    reapd.once(dry_run=True)
    reapd.start(dry_run=True)
    assert all(rule["dry_run"] for rule in reapctl.status()["rules"])
    reapd.stop()

    assert actions(reapctl, "dry-run") == ACTIONS
    assert cluster.requests()
    assert cluster.written(events=True) == []


def test_the_dry_run_of_a_cluster_overrides_its_rules_until_it_is_lifted(cluster, reapd, reapctl, broken):
    reapd.start(ini.all_rules(), ini.cluster(DryRun="yes"))
    wait_until(lambda: actions(reapctl, "dry-run") == ACTIONS)
    assert cluster.written() == []

    reapd.reload(ini.all_rules())

    wait_until(lambda: actions(reapctl, "done") == ACTIONS)
    assert cluster.written() == ["delete nodes m", "delete pods shop/api", "patch deployments shop/web"]


def test_a_rule_needs_a_section_that_is_enabled(cluster, reapd, reapctl, broken):
    reapd.once("")
    reapd.once(ini.all_rules(Enabled="no"))
    assert cluster.written(events=True) == []
    assert actions(reapctl, "dry-run") == []


def test_events_can_be_turned_off(cluster, reapd, broken):
    reapd.once(ini.all_rules(), ini.cluster(Events="no"))
    assert cluster.written(events=True) == ["delete nodes m", "delete pods shop/api", "patch deployments shop/web"]
