"""100 clusters of which 20 hang: how late the others' force-deletes are, and how long `reapctl status` takes."""

import json
import resource
import socket
import time
from collections.abc import Iterator
from statistics import median

from contenders import Reapd
from deadline import make_stuck_pod
from figures import Figure, Setting
from lab import wait_until

CLUSTERS = 100
HANGING = 20
PODS = 300
SPREAD_SECONDS = 40  # long enough for each hung cluster to time out and be tried again


def time_status(reapd: Reapd, until: float) -> list[float]:
    """Milliseconds, from the start of the program to its end."""
    times = []
    while time.time() < until:
        began = time.monotonic()
        reapd.reapctl("status")
        times.append(1000 * (time.monotonic() - began))
        time.sleep(0.2)
    return times


def cpu_of_status(reapd: Reapd, runs: int = 20) -> float:
    """Milliseconds in both programs, which a busy machine does not stretch."""

    def total() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return reapd.cpu_seconds() + children.ru_utime + children.ru_stime

    before = total()
    for _ in range(runs):
        reapd.reapctl("status")
    return 1000 * (total() - before) / runs


def count_fresh(reapd: Reapd) -> int:
    return sum(cluster["fresh"] for cluster in json.loads(reapd.reapctl("status", "--json"))["clusters"])


def run(setting: Setting) -> Iterator[Figure]:
    lab, began = setting.labs.get(PODS), time.time()
    lab.spoilt = True
    # One API server plays every working cluster, each by a namespace of its own.
    names = [f"site-{number}" for number in range(CLUSTERS - HANGING)]
    for name in names:
        lab.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
    sections = "".join(f"[Cluster {name}]\nKubeconfig={lab.kubeconfig}\nNamespaces={name}\n" for name in names)

    with socket.create_server(("127.0.0.1", 0), backlog=4096) as silent:
        reapd = Reapd(setting, lab.kubeconfig_for(f"127.0.0.1:{silent.getsockname()[1]}"), HANGING, sections)
        with reapd:
            wait_until((reapd.directory / "control").exists, "reapd's socket")
            starting = time_status(reapd, time.time() + 5)
            wait_until(lambda: count_fresh(reapd) == len(names), "the working clusters", interval=1)
            deadlines = {
                name: make_stuck_pod(lab, name, 5 + number % SPREAD_SECONDS, namespace=name)
                for number, name in enumerate(names)
            }
            running = time_status(reapd, max(deadlines.values()) + 2)
            wait_until(lambda: deadlines.keys() <= lab.pod_deletions(began).keys(), "the force-deletes", interval=2)
            cpu = cpu_of_status(reapd)

    arrivals = lab.pod_deletions(began)
    delays = [1000 * (arrivals[name] - deadline) for name, deadline in deadlines.items()]
    yield Figure("force-delete after its deadline, earliest", "ms", min(delays), at_least=0)
    yield Figure("  median", "ms", median(delays))
    yield Figure("  latest", "ms", max(delays), at_most=2000)
    yield Figure("reapctl status, median", "ms", median(running))
    yield Figure("  slowest", "ms", max(running), at_most=100)
    yield Figure("  slowest while reapd starts", "ms", max(starting))
    yield Figure("  CPU", "ms", cpu)
