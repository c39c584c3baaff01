"""From half the pods to five times as many, which is Kubernetes' limit: a start, a new list, and one update."""

import time
from collections.abc import Iterator

from contenders import Reapd
from figures import Figure, Setting
from lab import Lab, wait_until
from pulse import Pulse
from relay import running_relay
from start_up import compare_starts
from updates import UPDATES, cpu_for_updates


def measure_new_list(setting: Setting, lab: Lab) -> Iterator[Figure]:
    """Another address for the same server makes reapd list everything again, into the view that it has."""
    reapd = Reapd(setting, lab.kubeconfig.read_text())
    pulse = Pulse(reapd)
    with running_relay(lab) as relay, reapd:
        reapd.wait_for_complete_view()
        began = time.time()
        reapd.point_to(relay.kubeconfig)
        wait_until(lambda: reapd.complete_views() > 1, "the new list")
        yield Figure("  peak memory after a new list", "MiB", reapd.peak_mib(), at_most=64)
        yield Figure("  longest turn of the loop in it", "ms", pulse.longest_stall_ms(began))


def run(setting: Setting) -> Iterator[Figure]:
    costs, updates = [], []
    for pods in (setting.pods // 2, setting.pods * 5):
        ours, theirs = compare_starts(setting, pods)
        costs.append(ours)
        yield Figure(f"{pods} pods: peak memory", "MiB", ours.peak_mib, theirs.peak_mib)
        yield from measure_new_list(setting, setting.labs.get(pods))
        yield Figure("  CPU to a complete view", "s", ours.cpu_seconds, theirs.cpu_seconds)
        yield Figure("  wall time to a complete view", "s", ours.wall_seconds, theirs.wall_seconds)

        our_update, their_update = (1e6 * cpu / UPDATES for cpu in cpu_for_updates(setting, setting.labs.get(pods)))
        updates.append(our_update)
        yield Figure("  CPU for one update", "us", our_update, their_update)

    small, large = costs
    yield Figure("ten times the pods: peak memory", "times", large.peak_mib / small.peak_mib, at_most=11)
    yield Figure("  CPU to a complete view", "times", large.cpu_seconds / small.cpu_seconds, at_most=11)
    # Two runs of the same size differ by as much.
    yield Figure("  CPU for one update", "times", updates[1] / updates[0], at_most=1.2)
