"""The CPU for 20,000 pod updates that both watch at once: pods turn unready, ten at a time, and then Ready again."""

import contextlib
import random
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from contenders import Baseline, Reapd
from deadline import make_stuck_pod
from figures import Figure, Setting
from lab import Json, Lab, cpu_seconds, format_time, wait_until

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


@contextlib.contextmanager
def receiving(lab: Lab) -> Iterator[int]:
    """curl on the same watch, which throws each byte away. Yields its process ID."""
    version = lab.request("GET", "/api/v1/pods?limit=1")["metadata"]["resourceVersion"]
    tls = ["--cacert", "ca.crt", "--cert", "lab.crt", "--key", "lab.key"]
    options = ["-sf", "--noproxy", "*", "-o", "/dev/null", "-H", "Accept: application/vnd.kubernetes.protobuf"]
    url = f"https://{lab.address}/api/v1/pods?watch=1&resourceVersion={version}"
    with subprocess.Popen(["curl", *tls, *options, url], cwd=lab.directory) as curl:
        try:
            yield curl.pid
        finally:
            curl.terminate()


def share_received(lab: Lab, curl: int, pod: Json) -> float:
    """A busy server ends a watch that it cannot keep up with, and curl does not resume it."""
    size = len(lab.read_protobuf("/api/v1/namespaces/{namespace}/pods/{name}".format(**pod["metadata"])))
    written = int(Path(f"/proc/{curl}/io").read_text().partition("wchar:")[2].split()[0])
    if written < size * UPDATES / 20:
        raise RuntimeError(f"curl received only {written} bytes")
    return min(written / size / UPDATES, 1)


def cpu_for_updates(setting: Setting, lab: Lab) -> tuple[float, float, float]:
    pods = lab.read_pods(UPDATES // 2)
    random.Random(1).shuffle(pods)  # pods of one workload that change together would be judged only once
    reapd, baseline = Reapd(setting, lab.kubeconfig.read_text()), Baseline(setting, lab.kubeconfig.read_text())
    with reapd, baseline, receiving(lab) as curl:
        reapd.wait_for_complete_view()
        baseline.wait_for_complete_view()
        lab.wait_for_quiet()
        ours, theirs, bare = reapd.cpu_seconds(), baseline.cpu_seconds(), cpu_seconds(curl)
        lab.write(with_readiness(pods[n % len(pods)], n // len(pods) % 2 == 1) for n in range(UPDATES))
        wait_for_reapd_to_catch_up(lab)
        bare = (cpu_seconds(curl) - bare) / share_received(lab, curl, pods[0])
        return reapd.cpu_seconds() - ours, baseline.cpu_seconds() - theirs, bare


def run(setting: Setting) -> Iterator[Figure]:
    ours, theirs, bare = cpu_for_updates(setting, setting.labs.get(setting.pods))
    yield Figure(f"CPU for {UPDATES} pod updates", "s", ours, theirs, at_most=1 / 8)
    yield Figure("  for curl only to receive them", "s", bare, theirs)
