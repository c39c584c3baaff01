"""How long after its deadline a stuck pod's force-delete reaches the API server, by that server's audit log."""

import uuid
from collections.abc import Iterator
from statistics import median

from contenders import EXTRA_GRACE, running_reapd
from figures import Figure, Setting
from lab import Lab, parse_time, wait_until

PODS = "/api/v1/namespaces/team-0/pods"
COUNT = 100
SPREAD_SECONDS = 25


def make_stuck_pod(lab: Lab, name: str, grace: int) -> float:
    """Returns its deadline."""
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "uid": str(uuid.uuid4()), "controller": True}
    spec = {"nodeName": "node-0", "containers": [{"name": "app", "image": "app"}]}
    lab.request("POST", PODS, {"metadata": {"name": name, "ownerReferences": [owner]}, "spec": spec})
    pod = lab.request("DELETE", f"{PODS}/{name}?gracePeriodSeconds={grace}")
    return parse_time(pod["metadata"]["deletionTimestamp"]) + EXTRA_GRACE


def first_deletes(lab: Lab) -> dict[str, float]:
    entries = reversed(lab.audit("delete"))
    return {entry["objectRef"]["name"]: parse_time(entry["requestReceivedTimestamp"]) for entry in entries}


def run(setting: Setting) -> Iterator[Figure]:
    lab = setting.lab
    with running_reapd(setting.build, lab) as reapd:
        reapd.cost_of_complete_view()
        deadlines = {f"stuck-{n}": make_stuck_pod(lab, f"stuck-{n}", 3 + n % SPREAD_SECONDS) for n in range(COUNT)}
        wait_until(lambda: deadlines.keys() <= first_deletes(lab).keys(), "the force-deletes", interval=2, timeout=120)

    arrivals = first_deletes(lab)
    delays = [1000 * (arrivals[name] - deadline) for name, deadline in deadlines.items()]
    yield Figure("force-delete after its deadline, earliest", "ms", min(delays), at_least=0)
    yield Figure("force-delete after its deadline, median", "ms", median(delays))
    yield Figure("force-delete after its deadline, latest", "ms", max(delays), at_most=2000)
