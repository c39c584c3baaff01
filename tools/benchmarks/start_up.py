"""Memory, CPU and wall time from the start to a complete view: the medians of rounds in which the two take turns."""

import math
from collections.abc import Iterator
from statistics import median

from contenders import baseline_cost_of_complete_view, running_reapd
from figures import Figure, Setting


def run(setting: Setting) -> Iterator[Figure]:
    ours, theirs = [], []
    baseline_cost_of_complete_view(setting.lab)  # whoever comes first would wait for the server's caches
    for _ in range(setting.rounds):
        with running_reapd(setting.build, setting.lab) as reapd:
            ours.append(reapd.cost_of_complete_view())
        theirs.append(baseline_cost_of_complete_view(setting.lab))

    def compare(name: str, unit: str, field: str, at_most: float) -> Figure:
        value, baseline = (median(getattr(cost, field) for cost in costs) for costs in (ours, theirs))
        return Figure(f"{name} to a complete view", unit, value, baseline, at_most=at_most)

    yield compare("peak memory", "MiB", "peak_mib", 1 / 20)
    yield compare("CPU", "s", "cpu_seconds", 1 / 2)
    yield compare("wall time", "s", "wall_seconds", math.inf)
