"""What a start costs the control plane: requests, bytes and the CPU of kube-apiserver and etcd, per object read."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median
from typing import Callable

from contenders import Baseline, Contender, Reapd
from figures import Figure, Setting
from lab import Lab
from relay import Relay, running_relay


@dataclass
class Load:
    requests: float
    bytes: float
    cpu_seconds: float


def load_during(lab: Lab, relay: Relay, work: Callable[[], object]) -> Load:
    began, carried, cpu_seconds = time.time(), relay.bytes, lab.cpu_seconds()
    work()
    return Load(len(lab.requests(began)), relay.bytes - carried, lab.cpu_seconds() - cpu_seconds)


def load_of_start(setting: Setting, make: Callable[[Setting, str], Contender]) -> Load:
    lab = setting.labs.get(setting.pods)
    with running_relay(lab) as relay:

        def start() -> None:
            contender = make(setting, relay.kubeconfig)
            with contender:
                contender.wait_for_complete_view()

        return load_during(lab, relay, start)


def run(setting: Setting) -> Iterator[Figure]:
    rounds = [(load_of_start(setting, Reapd), load_of_start(setting, Baseline)) for _ in range(setting.rounds)]
    # In the proportions of tools/lab/fill. reapd also reads namespaces, Deployments and ReplicaSets.
    their_objects = setting.pods * (1 + 1 / 30)
    our_objects = their_objects + setting.pods * (1 / 500 + 2 / 10)

    for name, field, unit, scale in [
        ("requests", "requests", "", 1),
        ("traffic", "bytes", "MB", 1e-6),
        ("server CPU", "cpu_seconds", "s", 1),
    ]:
        ours, theirs = (scale * median(vars(load)[field] for load in loads) for loads in zip(*rounds))
        yield Figure(f"{name} for a start", unit, ours, theirs)
        if field == "requests":
            yield Figure("  by themselves", unit, ours, at_most=16)
        else:
            yield Figure(
                "  per 10,000 objects", unit, 1e4 * ours / our_objects, 1e4 * theirs / their_objects, at_most=1
            )
