"""How long after the holder of the Lease is stopped, or killed, the standby's first write reaches the API server."""

import signal
import time
from collections.abc import Iterator

from contenders import Reapd
from deadline import make_stuck_pod
from figures import Figure, Setting
from lab import Lab, wait_until

ELECT = "[Cluster cluster-0]\nLeaderElect=yes\n"
# The holder leaves the pod alone, so that it is due for the standby all along.
PATIENT = "[StuckPods all]\nExtraGrace=1h\n"
RENEW_PERIOD = 2


def take_over(setting: Setting, lab: Lab, ending: signal.Signals, phase: float) -> float:
    """PHASE spreads the rounds over the time between two renewals."""
    holder = Reapd(setting, lab.kubeconfig.read_text(), more=ELECT + PATIENT)
    standby = Reapd(setting, lab.kubeconfig.read_text(), more=ELECT)
    pod = f"failover-{time.time_ns()}"
    with holder:
        holder.wait_for_complete_view()
        wait_until(lambda: ", leader" in holder.reapctl("status"), "the Lease")
        with standby:
            standby.wait_for_complete_view()
            time.sleep(max(make_stuck_pod(lab, pod, 1) + 1 - time.time(), 0) + phase * RENEW_PERIOD)
            ended = time.time()
            holder.process.send_signal(ending)
            wait_until(lambda: pod in lab.pod_deletions(ended), "the standby's force-delete", interval=1, timeout=60)
    return lab.pod_deletions(ended)[pod] - ended


def run(setting: Setting) -> Iterator[Figure]:
    lab = setting.labs.get(setting.pods)
    for name, ending, target in (("a clean stop", signal.SIGTERM, 3), ("SIGKILL", signal.SIGKILL, 20)):
        times = [take_over(setting, lab, ending, each / setting.rounds) for each in range(setting.rounds)]
        yield Figure(f"standby acts after {name}, earliest", "s", min(times))
        yield Figure(f"standby acts after {name}, latest", "s", max(times), at_most=target)
