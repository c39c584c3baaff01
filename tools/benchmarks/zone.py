"""A sixth of the pods come due in one second, at a round trip under 20 ms: how soon each window's quota has left."""

import json
import math
import time
from collections.abc import Iterator
from statistics import median

from contenders import EXTRA_GRACE, Reapd
from deadline import tell_the_time
from figures import Figure, Setting
from lab import format_time, parse_time, wait_until
from relay import running_relay

NETWORK_DELAY = 0.010  # there and back; the server's own time comes on top
QUOTA = 200
WINDOW = 5  # the default of 30 s would only add waiting


def run(setting: Setting) -> Iterator[Figure]:
    lab = setting.labs.get(setting.pods)
    lab.spoilt = True
    pods = lab.read_pods(setting.pods // 6)
    names = {pod["metadata"]["name"] for pod in pods}
    windows = math.ceil(len(pods) / QUOTA)

    with running_relay(lab, NETWORK_DELAY) as relay:
        reapd = Reapd(setting, relay.kubeconfig, more=f"[StuckPods all]\nMaxActions={QUOTA}/{WINDOW}s")
        with reapd:
            reapd.wait_for_complete_view()
            began = time.time()
            deleted = int(began + 20 + len(pods) / 100)
            for pod in pods:
                pod["metadata"].update(deletionTimestamp=format_time(deleted), deletionGracePeriodSeconds=30)
            lab.write(pods)
            # These force-deletes open a window, which must be over by the deadline.
            time.sleep(deleted - WINDOW - 4 - time.time())
            for _ in range(3):
                tell_the_time(lab)
            time.sleep(deleted + EXTRA_GRACE + windows * WINDOW - time.time())
            wait_until(lambda: names <= lab.pod_deletions(began).keys(), "the force-deletes", interval=2)
            time.sleep(1)
            done = reapd.reapctl("history", "--json", "--action", "force-delete", "--result", "done", "--limit", "0")

    # A window opens with its first action. The first is timed from the deadline, the others from their first request.
    arrivals = sorted(at for name, at in lab.pod_deletions(began).items() if name in names)
    batches = [arrivals[n * QUOTA : (n + 1) * QUOTA] for n in range(windows)]
    starts = [deleted + EXTRA_GRACE, *(min(one[0] + WINDOW, two[0]) for one, two in zip(batches, batches[1:]))]
    spans = [batch[-1] - start for start, batch in zip(starts, batches)]
    yield Figure(f"a window's {QUOTA} of {len(pods)} due pods have left, median", "s", median(spans))
    yield Figure("  slowest window", "s", max(spans), at_most=2)
    yield Figure("  first delete after the deadline", "ms", 1000 * (arrivals[0] - starts[0]), at_most=100)
    yield Figure("  first read for its guards", "ms", 1000 * (lab.requests(starts[0])[0]["at"] - starts[0]))
    handling = [
        parse_time(each["stageTimestamp"]) - each["at"] for each in lab.requests(began) if each["verb"] == "delete"
    ]
    yield Figure("  round trip with the server's own time, median", "ms", 1000 * (NETWORK_DELAY + median(handling)))
    recorded = {record["name"] for record in json.loads(done)} & names
    yield Figure("  records of them", "", len(recorded), at_least=len(pods), at_most=len(pods))
