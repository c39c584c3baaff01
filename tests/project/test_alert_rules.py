"""The shipped alert rules, run by promtool on made-up series."""

import re
import subprocess

import yaml

from support.paths import ROOT, manual_source

RULES = ROOT / "etc/monitoring/alerts.yaml"
PROD = '{cluster="prod"}'
STOPPED = 'reapd_actions_total{cluster="prod",action="scale-down",result="done"}'
POLICY = '{cluster="prod",policy="default"}'
FAILED = 'reapd_actions_total{cluster="prod",action="scale-down",result="failed"}'
QUEUED = 'reapd_notices_queued{notify="ops"}'
RETRIED = 'reapd_notifications_total{notify="ops",result="retried"}'
DROPPED = 'reapd_notifications_total{notify="ops",result="dropped"}'


def leaders(a, b, connected=1):
    return {
        'reapd_leader{cluster="prod",instance="a"}': f"{a}x99",
        'reapd_leader{cluster="prod",instance="b"}': f"{b}x99",
        f"reapd_cluster_connected{PROD}": f"{connected}x99",
    }


# The alert, its series (a sample a minute), the last minute at which it is silent, and one at which it fires.
CASES = [
    ("ReapdDown", {'up{job="reapd"}': "1x9 0x99"}, 14, 15),
    ("ReapdDown", {'up{job="other"}': "1x99"}, 4, 5),
    ("ReapdCannotRecord", {"reapd_store_writable": "1x9 0x99"}, 11, 12),
    ("ReapdReloadRefused", {"reapd_config_last_reload_successful": "1x9 0x99"}, 14, 15),
    ("ReapdClusterStale", {f"reapd_cluster_fresh{PROD}": "1 0 0 0 1x5 0x99"}, 14, 15),
    ("ReapdClusterStale", {f"reapd_cluster_fresh{PROD}": "0x99", f"reapd_cluster_mismatch{PROD}": "1x99"}, 60, None),
    ("ReapdWrongCluster", {f"reapd_cluster_mismatch{PROD}": "0x9 1x99"}, 9, 10),
    ("ReapdNoLeader", leaders(0, 0), 4, 5),
    ("ReapdNoLeader", leaders(0, 1), 60, None),
    ("ReapdNoLeader", leaders(0, 0, connected=0), 60, None),
    ("ReapdCredentialExpiring", {f"reapd_credential_expiry_timestamp_seconds{PROD}": f"{14 * 86400 + 600}x99"}, 10, 11),
    ("ReapdActionsFailing", {FAILED: "0x39 1x9 4x99"}, 49, 50),
    ("ReapdActionsFailing", {FAILED.replace("failed", "unknown"): "0x39 1x9 4x99"}, 49, 50),
    ("ReapdActionWithheld", {'reapd_withheld_objects{cluster="prod",guard="unfenced"}': "0x9 1x99"}, 69, 70),
    ("ReapdActionWithheld", {'reapd_withheld_objects{cluster="prod",guard="paused"}': "1x99"}, 90, None),
    ("ReapdMassFailure", {f"reapd_mass_failure{PROD}": "0x9 1x99"}, 11, 12),
    *(
        ("ReapdNodeAway", {f'reapd_nodes_away{{cluster="prod",state="{state}"}}': "0x9 1x99"}, 14, 15)
        for state in ("off", "removed", "quarantine")
    ),
    ("ReapdManyScaleDowns", {STOPPED: "0x39 4x9 5x99"}, 49, 50),
    ("ReapdManyScaleDowns", {STOPPED.replace("done", "dry-run"): "0x39 9x99"}, 50, None),
    ("ReapdManyScaleDowns", {STOPPED.replace("scale-down", "retry-failed"): "0x39 9x99"}, 50, None),
    ("ReapdStrandedPods", {f"reapd_stranded_pods{PROD}": "0x9 2x99"}, 14, 15),
    ("ReapdWitnessDown", {f"reapd_prometheus_up{PROD}": "1x9 0x99"}, 24, 25),
    ("ReapdNotificationsFailing", {QUEUED: "0x9 1x99", RETRIED: "0x9 1+1x99"}, 23, 25),
    ("ReapdNotificationsFailing", {QUEUED: "3x99", RETRIED: "0x99"}, 60, None),
    ("ReapdNotificationsFailing", {DROPPED: "0x9 1x99"}, 9, 10),
    ("CrashLoopPolicyDegraded", {f"crashloop_policy_ready{POLICY}": "1x9 0x99"}, 24, 25),
    ("TerminatingPodsBlocked", {f"terminating_pod_reaper_pods_finalizer_blocked{PROD}": "0x9 1x99"}, 24, 25),
]
# The same in hours.
LONG_CASES = [
    ("WorkloadScaledDownTooLong", {f"crashloop_workloads_scaled_down{POLICY}": "0 1x99"}, 24, 25),
    ("ReapdPausedTooLong", {f"reapd_cluster_paused{PROD}": "0 1x99"}, 12, 13),
]


def promtool_test(unit, alert, series, silent, firing):
    def count_at(time, count):
        query = f'count(ALERTS{{alertname="{alert}",alertstate="firing"}}) or vector(0)'
        return {"expr": query, "eval_time": f"{time}{unit}", "exp_samples": [{"labels": "{}", "value": count}]}

    return {
        "interval": f"1{unit}",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [count_at(silent, 0), *([count_at(firing, 1)] if firing else [])],
    }


def test_each_alert_fires_when_it_should_and_no_sooner(tmp_path):
    names = [rule["alert"] for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]]
    assert sorted(names) == sorted({alert for alert, _, _, firing in CASES + LONG_CASES if firing})

    for unit, cases in (("m", CASES), ("h", LONG_CASES)):
        tests = [promtool_test(unit, *case) for case in cases]
        file = {"rule_files": [str(RULES)], "evaluation_interval": f"1{unit}", "tests": tests}
        (tmp_path / f"{unit}.yaml").write_text(yaml.safe_dump(file))
    subprocess.run(["promtool", "test", "rules", tmp_path / "m.yaml", tmp_path / "h.yaml"], check=True)


def test_the_manual_lists_every_alert():
    manual = manual_source("reapd-monitoring.7")
    assert [name for name in re.findall(r"- alert: (\w+)", RULES.read_text()) if f"\\fB{name}\\fR" not in manual] == []
