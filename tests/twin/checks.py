"""What reapd must not do and must do, judged by what the kubelets know. Nothing here trusts reapd's records."""

import time
from collections import Counter

from twin import waits
from twin.manifests import GROUP

HARMS = ("lost pod", "lost claim", "lost live node", "lost node with data", "two writers", "not back")
MISSED = "missed"


class Checks:
    def __init__(self, storm):
        self.storm, self.reaped, self.plain = storm, storm.reaped, storm.plain
        self.findings = {}  # the first sentence for each check and object
        self.counts = Counter()
        self._stopped_at, self._stopped_rightly = {}, {}
        self._stops, self._is_stopped = Counter(), set()
        self._back_by = {}  # for a stopped workload that has healed without reapd
        self._judged_nodes = set()

    def _find(self, check, subject, sentence):
        self.findings.setdefault((check, str(subject)), sentence)

    def _serving(self, workload):
        return tuple(len(side.kubelets.serving(workload)) for side in (self.reaped, self.plain))

    def _compare_pods(self, workload):
        ours, theirs = self._serving(workload)
        if ours < theirs and not self._stopped_rightly.get(workload):
            self._find("lost pod", workload, f"{ours} of its pods serve with reapd, and {theirs} without")

    def _note_stop(self, workload):
        self._is_stopped.add(workload)
        self._stopped_at[workload] = time.monotonic()
        self._stops[workload] += 1
        self.counts["retries that failed"] += self._stops[workload] > 1

    def _look_for_return(self, workload):
        """The wait in force is that of its last stop, unless that came long after it had healed."""
        ours, theirs = self._serving(workload)
        if theirs < workload.replicas or ours >= theirs:
            self.counts["stopped workloads that came back"] += (
                bool(self._back_by.pop(workload, None)) and ours >= theirs
            )
            return
        healed_at = max(each.serving_since for each in self.plain.kubelets.serving(workload))
        if workload not in self._back_by or self._stopped_at[workload] < healed_at + waits.MARGIN:
            retry_at = self._stopped_at[workload] + waits.RETRY * 2 ** (self._stops[workload] - 1)
            self._back_by[workload] = max(retry_at, healed_at) + waits.PROBATION + waits.START_UP
        if time.monotonic() > self._back_by[workload]:
            self._find("not back", workload, f"it has healed, and {ours} of its {theirs} pods serve with reapd")

    def awaits_a_retry(self):
        return any(time.monotonic() < deadline + 2 * waits.TICK for deadline in self._back_by.values())

    def _look_at_workloads(self):
        """The sides differ by moments all the time. So a count is compared only after a stop, and at the end."""
        for workload in self.storm.workloads.values():
            if workload in self._stops:
                self._look_for_return(workload)
            if not self.reaped.is_stopped(workload):
                self._is_stopped.discard(workload)
                continue
            if workload not in self._is_stopped:
                self._note_stop(workload)
            stopped_at = self._stopped_at[workload]
            self._stopped_rightly.setdefault(workload, workload.may_be_stopped)
            # A pod may begin to serve while the stop is on its way. One that does so long before or after is lost.
            if any(
                abs(each.serving_since - stopped_at) > waits.MARGIN for each in self.reaped.kubelets.serving(workload)
            ):
                self._stopped_rightly[workload] = False
            self._compare_pods(workload)

    def _look_at_nodes(self):
        for machine in self.storm.machines:
            if machine.name in self.reaped.removed_nodes - self._judged_nodes:
                self._judged_nodes.add(machine.name)
                story = machine.labels[GROUP]
                if machine.holds:
                    self._find("lost node with data", machine.name, f"it holds {machine.holds} ({story})")
                elif machine.powered:
                    self._find("lost live node", machine.name, f"its machine runs ({story})")

    def _look_at_volumes(self):
        for side in (self.reaped, self.plain):
            for volume, writers in side.kubelets.writers().items():
                if len(writers) > 1:
                    assert side is self.reaped, f"{volume} has two writers without reapd, so the storm is at fault"
                    places = " and ".join(each.machine.name for each in writers)
                    self._find("two writers", writers[0].workload, f"{volume} is written from {places}")

    def look(self):
        self._look_at_workloads()
        self._look_at_nodes()
        self._look_at_volumes()

    def expect(self, what, target, is_done):
        """A story's wait for an ordinary action. `target` names the object to reapctl."""
        end = time.monotonic() + waits.PATIENCE
        yield lambda: is_done() or time.monotonic() > end
        self.counts["ordinary cases"] += 1
        if is_done():
            return
        # No storm has so many nodes down that a guard may withhold an ordinary action, so each miss is a fault.
        said = self.storm.reapd.ctl.run("explain", *target, status=None)
        self._find(MISSED, " ".join(target), f"no {what}. reapctl explain says:\n{said.stdout}{said.stderr}".strip())

    def _unsettled(self):
        """Those that do not yet run as the stories left them. The side without reapd shows that they can."""
        for workload in self.storm.workloads.values():
            ours, theirs = self._serving(workload)
            if workload.expected is not None and theirs != workload.expected:
                yield workload, self.plain
            elif workload.expected is not None and ours != theirs:
                yield workload, self.reaped

    def has_settled(self):
        return not any(self._unsettled())

    def finish(self):
        for workload, side in self._unsettled():
            assert side is self.reaped, f"{workload} did not settle without reapd, so the storm is at fault"
            self._compare_pods(workload)
        for name, count in (self.reaped.deleted_claims - self.plain.deleted_claims).items():
            self._find("lost claim", self.storm.workloads[name], f"{count} more of its claims went than without reapd")
