"""How long after a fault's end reapd acts again, in real time: a restart of the API server, a dead link, a stall."""

import time
from collections.abc import Iterator

from contenders import Reapd
from deadline import make_stuck_pod
from figures import Figure, Setting
from lab import Lab, control_plane, wait_until
from relay import running_relay

PODS = 300
OUTAGE = 40  # long enough for the longest backoff


def seconds_until_it_acts(lab: Lab, name: str) -> float:
    """On a pod that only a current view shows. It is due about three seconds from now."""
    began = time.time()
    make_stuck_pod(lab, name, 1)
    wait_until(lambda: name in lab.pod_deletions(began), f"the force-delete after the {name}", interval=1)
    return lab.pod_deletions(began)[name] - began


def run(setting: Setting) -> Iterator[Figure]:
    lab = setting.labs.get(PODS)
    with running_relay(lab) as relay:
        reapd = Reapd(setting, relay.kubeconfig)
        with reapd:
            reapd.wait_for_complete_view()
            relay.stall()
            yield Figure("acts again after a silent stall", "s", seconds_until_it_acts(lab, "stall"), at_most=120)

            relay.black_hole = True
            relay.cut()
            time.sleep(OUTAGE)
            relay.black_hole = False
            yield Figure("  after a link that drops everything", "s", seconds_until_it_acts(lab, "hole"), at_most=30)

            reapd.point_to(lab.kubeconfig.read_text())
            control_plane("stop-api", lab.directory)
            time.sleep(OUTAGE)
            control_plane("start-api", lab.directory)
            yield Figure("  after a restart of the API server", "s", seconds_until_it_acts(lab, "restart"), at_most=30)
