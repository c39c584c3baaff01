"""Memory, CPU and wall time from the start to a complete view: the medians of rounds in which the two take turns."""

from collections.abc import Iterator
from statistics import median

from contenders import Baseline, Contender, Cost, Reapd
from figures import Figure, Setting


def cost_of_start(contender: Contender) -> Cost:
    with contender:
        return contender.wait_for_complete_view()


def median_cost(costs: list[Cost]) -> Cost:
    return Cost(**{field: median(vars(cost)[field] for cost in costs) for field in vars(costs[0])})


def run(setting: Setting) -> Iterator[Figure]:
    our_costs, their_costs = [], []
    for _ in range(setting.rounds):
        our_costs.append(cost_of_start(Reapd(setting, setting.labs.get(setting.pods).kubeconfig.read_text())))
        their_costs.append(cost_of_start(Baseline(setting, setting.labs.get(setting.pods).kubeconfig.read_text())))

    ours, theirs = median_cost(our_costs), median_cost(their_costs)
    yield Figure("peak memory to a complete view", "MiB", ours.peak_mib, theirs.peak_mib, at_most=1 / 30)
    yield Figure("CPU to a complete view", "s", ours.cpu_seconds, theirs.cpu_seconds, at_most=1 / 8)
    yield Figure("wall time to a complete view", "s", ours.wall_seconds, theirs.wall_seconds, at_most=1)
