"""The CPU for 20,000 pod updates that both watch at once: pods turn unready, ten at a time, and then Ready again."""

import random
import time
from collections.abc import Iterator

from contenders import Baseline, Reapd
from deadline import make_stuck_pod
from figures import Figure, Setting
from lab import Json, Lab, format_time, wait_until

UPDATES = 20000


def with_readiness(pod: Json, ready: bool) -> Json:
    for condition in pod["status"]["conditions"]:
        if condition["type"] in ("Ready", "ContainersReady"):
            condition.update(status=str(ready), lastTransitionTime=format_time(time.time()))
    pod["status"]["containerStatuses"][0]["ready"] = ready
    return pod


def wait_for_reapd_to_catch_up(lab: Lab) -> None:
    """A watch keeps its order, so a pod that reapd force-deletes shows that it has read all that came before."""
    began = time.time()
    make_stuck_pod(lab, "last", grace=1)
    wait_until(lambda: "last" in lab.pod_deletions(began), "reapd to catch up", interval=1)


def cpu_for_updates(setting: Setting, lab: Lab) -> tuple[float, float]:
    pods = lab.read_pods(UPDATES // 2)
    random.Random(1).shuffle(pods)  # pods of one workload that change together would be judged only once
    reapd, baseline = Reapd(setting, lab.kubeconfig.read_text()), Baseline(setting, lab.kubeconfig.read_text())
    with reapd, baseline:
        reapd.wait_for_complete_view()
        baseline.wait_for_complete_view()
        lab.wait_for_quiet()
        ours, theirs = reapd.cpu_seconds(), baseline.cpu_seconds()
        lab.write_pods(with_readiness(pods[n % len(pods)], n // len(pods) % 2 == 1) for n in range(UPDATES))
        wait_for_reapd_to_catch_up(lab)
        return reapd.cpu_seconds() - ours, baseline.cpu_seconds() - theirs


def run(setting: Setting) -> Iterator[Figure]:
    ours, theirs = cpu_for_updates(setting, setting.labs.get(setting.pods))
    yield Figure(f"CPU for {UPDATES} pod updates", "s", ours, theirs, at_most=1 / 4)
