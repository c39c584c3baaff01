"""1,000 idle clusters of 300 pods, all on one API server: reapd's memory and CPU, and a cluster's requests."""

import contextlib
import time
from collections.abc import Iterator

from contenders import Baseline, Reapd
from figures import Figure, Setting
from history import milliseconds

CLUSTERS = 1000
BASELINES = 5
PODS = 300
SETTLING = 120  # the first watches are short
MINUTES = 7.5  # after which client-go renews a watch, on average


def run(setting: Setting) -> Iterator[Figure]:
    lab, started = setting.labs.get(PODS), time.time()
    reapd = Reapd(setting, lab.kubeconfig.read_text(), CLUSTERS)
    with contextlib.ExitStack() as running:
        running.enter_context(reapd)
        start = reapd.wait_for_complete_view()
        for baseline in (Baseline(setting, lab.kubeconfig.read_text()) for _ in range(BASELINES)):
            running.enter_context(baseline)
            baseline.wait_for_complete_view()
        time.sleep(SETTLING)
        began, before = time.time(), reapd.cpu_seconds()
        time.sleep(60 * MINUTES)
        share = (reapd.cpu_seconds() - before) / (60 * MINUTES)
        requests = lab.requests(started)
        yield Figure(f"{CLUSTERS} idle clusters: CPU to start", "s", start.cpu_seconds)
        yield Figure("  CPU from then on", "% of a core", 100 * share, at_most=5)
        yield Figure("  status", "ms", milliseconds(reapd, "status"), at_most=1000)
        yield Figure("  peak memory", "MiB", reapd.peak_mib(), at_most=256)

    kinds, rates = [], []
    for is_reapd, count in ((True, CLUSTERS), (False, BASELINES)):
        own = [each for each in requests if each["userAgent"].startswith("reapd/") == is_reapd]
        kinds.append(len({each["objectRef"]["resource"] for each in own if each["verb"] == "watch"}))
        rates.append(sum(each["at"] >= began for each in own) / count / MINUTES)
    yield Figure("kinds watched", "", kinds[0], at_most=10)
    yield Figure("an idle cluster's requests in a minute", "", rates[0], rates[1])
    yield Figure("  for each watched kind", "", rates[0] / kinds[0], rates[1] / kinds[1], at_most=1)
