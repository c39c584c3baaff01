"""How long after its deadline a stuck pod's force-delete reaches the API server, by that server's audit log."""

import time
import uuid
from collections.abc import Iterator
from statistics import median, quantiles

from contenders import EXTRA_GRACE, Reapd
from figures import Figure, Setting
from lab import Lab, format_time, parse_time, wait_until

COUNT = 120


def make_stuck_pod(lab: Lab, name: str, grace: int, namespace: str = "team-0000") -> float:
    """Returns its deadline."""
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "uid": str(uuid.uuid4()), "controller": True}
    spec = {"nodeName": "node-00000", "containers": [{"name": "app", "image": "app"}]}
    pods = f"/api/v1/namespaces/{namespace}/pods"
    lab.request("POST", pods, {"metadata": {"name": name, "ownerReferences": [owner]}, "spec": spec})
    pod = lab.request("DELETE", f"{pods}/{name}?gracePeriodSeconds={grace}")
    return parse_time(pod["metadata"]["deletionTimestamp"]) + EXTRA_GRACE


def tell_the_time(lab: Lab) -> None:
    """reapd learns the server's time from Date headers, so its estimate lags by as much of a second as had passed
    when they were written. A pod that turns up overdue at a full second makes it ask right then."""
    pod = lab.request("GET", "/api/v1/namespaces/team-0000/pods?limit=1")["items"][0]
    pod["metadata"].update(name=f"clock-{uuid.uuid4()}", uid=str(uuid.uuid4()), deletionGracePeriodSeconds=30)
    pod["metadata"].update(deletionTimestamp=format_time(time.time() - 60))
    time.sleep(1 - time.time() % 1)
    lab.write([{"apiVersion": "v1", "kind": "Pod", **pod}])


def run(setting: Setting) -> Iterator[Figure]:
    lab, began = setting.labs.get(setting.pods), time.time()
    reapd = Reapd(setting, lab.kubeconfig.read_text())
    with reapd:
        reapd.wait_for_complete_view()
        deadlines = {f"stuck-{n}": make_stuck_pod(lab, f"stuck-{n}", 5 + n) for n in range(COUNT)}
        while time.time() < max(deadlines.values()):
            tell_the_time(lab)
            time.sleep(5)
        wait_until(lambda: deadlines.keys() <= lab.pod_deletions(began).keys(), "the force-deletes", interval=2)

    arrivals = lab.pod_deletions(began)
    delays = [1000 * (arrivals[name] - deadline) for name, deadline in deadlines.items()]
    yield Figure("force-delete after its deadline, earliest", "ms", min(delays), at_least=0)
    yield Figure("  median", "ms", median(delays))
    yield Figure("  99th percentile", "ms", quantiles(delays, n=100, method="inclusive")[-1], at_most=100)
    yield Figure("  latest", "ms", max(delays), at_most=2000)
