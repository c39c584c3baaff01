"""What the default rules do with 46 minutes of real kubelets: tests/data/zoo.yaml, as tools/lab/record-zoo runs it.

The expectations are model-labelled: each time is a timestamp in the recording plus a default threshold, in UTC.
metal-3 loses power at 14:45:41. The machines were short of CPU, so kubelets report some exits minutes late.
"""

import gzip
import json

import pytest

from support import ini
from support.paths import ROOT

RECORDING = ROOT / "tests/data/zoo-long.jsonl.gz"
ACTIONS = "scale-down,suspend,force-delete,delete-node"

# A workload is due 30 minutes after its first pod stopped being ready: none reaches 10 restarts before that.
EXPECTED = [
    # The kubelet is alive, but needs over a minute past the deadline to finish these two.
    ("14:51:21", "cron-on-failure-29970165-mn776", "force-delete", None),
    ("14:57:46", "cron-on-failure-29970170-7s76v", "force-delete", None),
    # Evicted from metal-3. A Job that replaces only failed pods keeps its finalizer.
    ("14:52:34", "healthy-88b95956f-zzrwh", "force-delete", None),
    ("14:52:35", "long-job-fgkkq", "force-delete", None),
    ("14:52:35", "strict-job-5vc2v", "force-delete", "finalizer"),
    # Unknown since 14:46:29, so NodeMinAge ends after DeletionTimeout. It has half-crash's pods.
    ("15:04:38", "metal-3", "delete-node", "unfenced"),
    # Never ready.
    ("15:05:00", "cron-pull-fails", "suspend", "shared-failure"),  # Its registry refuses the connection.
    ("15:05:24", "crash-probed", "scale-down", None),  # Its kubelet's timestamp is a second before its creation.
    ("15:07:49", "pull-fails", "scale-down", "shared-failure"),
    ("15:08:06", "missing-secret", "scale-down", None),
    ("15:08:50", "ordered-crash", "scale-down", None),
    ("15:09:17", "invalid-image", "scale-down", None),
    ("15:10:00", "no-such-command", "scale-down", None),
    ("15:10:44", "init-crash", "scale-down", None),
    # At their fifth failed Job.
    ("15:06:44", "cron-on-failure", "suspend", None),
    ("15:13:07", "cron-never", "suspend", None),
    # Ready once, for 59 s and 31 s, which does not restart the clock. It did let the rollout remove the good pod.
    ("15:13:11", "crash", "scale-down", None),
    ("15:15:47", "bad-rollout", "scale-down", None),
]

# Ready for over a minute between crashes, so the clock starts at the event that last ended such a spell.
EXPECTED_IF_NOTHING_CHANGES = [
    # Healthy until 14:58:33 and 14:50:45, within 15 minutes of each other and of half-crash and recovers.
    ("15:28:33", "sidecar-crash", "scale-down", "shared-failure"),
    ("15:32:11", "crash-late", "scale-down", "shared-failure"),
    # Healthy until 15:12:27, which only sidecar-crash is near. It is the eleventh within an hour.
    ("15:42:27", "oom", "scale-down", "rate-limit"),
]

LEFT_ALONE = {
    "healthy": "its replacement runs",
    "recovers": "it runs from its fourth restart",
    "half-crash": "one replica is healthy, and then both are Terminating",
}


@pytest.fixture
def replay(make_reapd):
    site = make_reapd()
    site.configure(ini.all_rules())

    def run(*arguments):
        records = site.ctl.json("replay", RECORDING, "--action", ACTIONS, *arguments)
        assert all(each["result"] == ("withheld" if each["guard"] else "dry-run") for each in records)
        return sorted((each["time"][11:19], each["name"], each["action"], each["guard"]) for each in records)

    return run


def test_each_object_gets_its_verdict_to_the_second(replay):
    assert replay() == sorted(EXPECTED)


def test_guards_withhold_the_slow_crashers_when_their_time_comes(replay):
    assert replay("--for", "70m") == sorted(EXPECTED + EXPECTED_IF_NOTHING_CHANGES)


def test_every_recorded_workload_has_a_label():
    with gzip.open(RECORDING) as lines:
        objects = [json.loads(line)["object"] for line in lines]
    workloads = {
        each["metadata"]["name"] for each in objects if each["kind"] in ("Deployment", "StatefulSet", "CronJob")
    }
    stopped = {
        name for _, name, action, _ in EXPECTED + EXPECTED_IF_NOTHING_CHANGES if action in ("scale-down", "suspend")
    }
    assert workloads - stopped == set(LEFT_ALONE)
