"""The Nth allocation, store write or sync, or HTTP exchange fails, in each action and each restore.

A seeded sample by default. $SWEEPS is "all", or the names of steps, for every N of them: see `tools/test --sweeps`.
"""

import contextlib
import os
import random
import subprocess
from collections import Counter

import pytest

from support.proxy import anything, drop, lose_reply, refuse, truncate
from support.repair_story import REPAIRS, RepairStory
from support.story import RULES, SEQUELS, Story

WHOLE = os.environ.get("SWEEPS", "").split()
STEPS = [step.name for step in (RULES, *SEQUELS)]
REPAIR_STEPS = [step.name for step in REPAIRS]
assert {*WHOLE} <= {"all", *STEPS, *REPAIR_STEPS}, f"the steps are {', '.join(STEPS + REPAIR_STEPS)}"
CHOSEN, CHOSEN_REPAIRS = ([name for name in names if {name, "all"} & {*WHOLE}] for names in (STEPS, REPAIR_STEPS))

# The longest step has a test to itself in a whole sweep, so that workers can share the load.
PARTS = [part for part in (CHOSEN[:1], CHOSEN[1:], CHOSEN_REPAIRS) if part] or [STEPS]
FOR_EVER = 2**30
BAD_CONFIGURATION = 78
# These hold settings, requests and records, so nothing may go on without a piece of one.
MUST_END = ("libjson", "libsqlite", "libcurl", "libyaml", "libpcre")


class Sweep:
    """Goes on after a case that fails, so that one long run shows them all."""

    def __init__(self, name, part, make_story, log):
        self.name = name
        self.counts = Counter()
        self.failures = []
        self.story = self.proxy = None
        self._part, self._make_story, self._log = part, make_story, log
        self._random = random.Random(name)
        self._recovered = set()

    def steps(self, kubeconfig, sampled, events=True):
        """A sample has only the step `sampled`, and the rules unless that is a step of a repair."""
        wanted = self._part if WHOLE else [sampled] if sampled in REPAIR_STEPS else [RULES.name, sampled]
        self.story = self._make_story(RepairStory if wanted[0] in REPAIR_STEPS else Story, kubeconfig, events)
        for step in self.story.steps(wanted):
            before = self.counts.copy()
            yield step
            counts = ", ".join(f"{count} {what}" for what, count in (self.counts - before).items())
            print(f"\n{self.name}, {step.name}: {counts}", end=" ", flush=True)

    def some(self, cases):
        cases = list(cases)
        return cases if WHOLE else self._random.sample(cases, min(len(cases), 2 if self.story.step is RULES else 1))

    def numbers(self, count, attempt):
        """attempt(N) says whether the run met its fault. Runs differ a little, so it goes on until one does not."""
        for number in self.some(range(1, count + 1)):
            attempt(number)
        while WHOLE and attempt(count := count + 1):
            pass

    @contextlib.contextmanager
    def case(self, name):
        try:
            yield
        except (AssertionError, subprocess.TimeoutExpired) as error:
            self.failures.append(f"{self.story.step.name}, {name}: {str(error).splitlines()[0]}")
            print(f"\nFAILED {self.failures[-1]}", error, *self.story.transcript, sep="\n", flush=True)
        if self.proxy:
            self.proxy.cut()  # or the watches of a daemon that has ended would stay open
            self.proxy.exchanges.clear()

    def run(self, shim, **options):
        """The step with that shim. Returns its CompletedProcess, and the words of each line that the shim logged."""
        self._log.write_text("")
        done = self.story.disturb(shim, FAULT_LOG=self._log, **options)
        return done, [line.split() for line in self._log.read_text().splitlines()]

    def recover(self):
        """After a run that met its fault. Many leave the same behind, as do all the writes of one commit."""
        self.counts["runs"] += 1
        if (situation := self.story.situation()) not in self._recovered:
            self._recovered.add(situation)
            self.counts["recoveries"] += 1
            self.story.recover()

    def conclude(self):
        assert not self.failures, "\n".join(self.failures)
        assert self.counts["runs"], "no run met its fault"


@pytest.fixture(
    params=PARTS, ids=lambda part: part[0] if len(part) == 1 else "repairs" if part is CHOSEN_REPAIRS else "steps"
)
def sweep(request, other_cluster, make_reapd, tmp_path):
    def make_story(story, kubeconfig, events):
        return story(other_cluster, make_reapd(kubeconfig), tmp_path, events)

    return Sweep(request.node.name, request.param, make_story, tmp_path / "faults")


def only_sampled(*values, name):
    return [] if WHOLE else [pytest.param(*values, id=name)]


@pytest.mark.parametrize(
    ("lasting", "sampled"),
    [
        pytest.param(False, "retry-on-change", id="once"),
        pytest.param(True, "fence", id="lasting"),
        *only_sampled(True, "repair-begin", name="repair"),
    ],
)
def test_store(sweep, other_cluster, lasting, sampled):
    def attempt(number):
        with sweep.case(f"call {number}"):
            _, calls = sweep.run("fail-store", FAIL_FIRST=number, FAIL_LAST=FOR_EVER if lasting else number)
            if len(calls) < number:
                return False
            sweep.counts[f"at a {calls[number - 1][1]}"] += 1
            sweep.recover()
            return True

    for _ in sweep.steps(other_cluster.kubeconfig, sampled, events=False):
        _, calls = sweep.run("fail-store")
        assert {kind for _, kind in calls} == {"write", "sync"}
        sweep.numbers(len(calls), attempt)
    sweep.conclude()


def break_reply(exchange):
    """A write lands unanswered, and a read ends half way."""
    (lose_reply if exchange.is_write or exchange.is_watch else truncate)(exchange)


@pytest.mark.parametrize(
    ("fault", "lasting", "sampled"),
    [
        pytest.param(drop, False, "restore-node", id="dropped"),
        pytest.param(refuse(500), False, "daemon", id="refused"),
        pytest.param(break_reply, False, "restore-registered", id="broken"),
        pytest.param(break_reply, True, "confirm-off", id="lasting"),
        *only_sampled(break_reply, False, "repair-reboot", name="repair"),
    ],
)
def test_exchanges(sweep, other_cluster, make_proxy, fault, lasting, sampled):
    proxy = sweep.proxy = make_proxy(other_cluster)

    def request(exchange):
        return exchange.method, exchange.path

    def begin_fault(exchange):
        if lasting:
            proxy.on(anything, drop, times=None)
        fault(exchange)

    for _ in sweep.steps(proxy.kubeconfig(), sampled):
        proxy.exchanges.clear()
        sweep.story.disturb()
        # Exchanges change places from run to run, so each is known as the Nth of its own method and path.
        requests = sorted(Counter(map(request, proxy.exchanges)).items())
        cases = [(each, skip) for each, count in requests for skip in range(count)]
        writes = [(each, skip) for each, skip in cases if each[0] != "GET" and not each[1].endswith("/events")]
        # Most are reads, so a sample is made to have a write.
        for wanted, skip in cases if WHOLE else sweep.some(cases)[1:] + sweep.some(writes)[:1]:
            with sweep.case(f"{' '.join(wanted)}, number {skip + 1}"):
                rule = proxy.on(lambda exchange, wanted=wanted: request(exchange) == wanted, begin_fault, skip=skip)
                try:
                    sweep.story.disturb()
                finally:
                    proxy.clear()
                if rule.hits:
                    sweep.recover()
                else:
                    sweep.counts["runs without that exchange"] += 1
    sweep.conclude()


def test_allocations(sweep, other_cluster, make_proxy):
    # Without a proxy, the API server could log as cancelled a write that landed just as its sender died.
    proxy = sweep.proxy = make_proxy(other_cluster)
    sites = set()

    def fail_stretch(number):
        with sweep.case(f"stretch {number}"):
            done, log = sweep.run("fail-allocation", FAIL_STRETCH=number)
            if ["failed", "stretch"] not in log:
                return False
            assert (done.returncode, done.stderr.endswith(": out of memory\n")) == (1, True)
            sweep.counts["at a stretch"] += 1
            sweep.recover()
            return True

    for step in sweep.steps(proxy.kubeconfig(), "restore-replicas"):
        done, log = sweep.run("fail-allocation", timeout=900, FAIL_EACH=1, KNOWN_SITES=" ".join(sites))
        children = [line for line in log if line[1] != "stretch"]
        own = [(ending, place) for ending, site, place in children if site == "0"]
        assert [each for each in own if each[0] != "ended"] == [], step.name
        assert (done.returncode, len(own) > 1000) == (0, True), done.stderr
        sweep.counts["of our own"] += len(own)

        in_libraries = [line for line in children if line[1] != "0"]
        sites.update(site for _, site, _ in in_libraries)
        sweep.counts.update(f"sites in libraries {ending}" for ending, _, _ in in_libraries)
        survived = [(site, place) for ending, site, place in in_libraries if ending == "went-on"]
        with sweep.case("libraries"):
            assert [place for _, place in survived if place.startswith(MUST_END)] == []
        for site, place in sweep.some(survived):
            with sweep.case(f"site {site} in {place}"):
                done, met = sweep.run("fail-allocation", FAIL_SITE=site)
                assert done.returncode != BAD_CONFIGURATION, "systemd would not start it again"
                if ["failed", "site"] in met:
                    sweep.counts["at a site"] += 1
                    sweep.recover()

        sweep.numbers(len(log) - len(children), fail_stretch)
    sweep.conclude()


def test_an_order_that_fails_at_its_sync_says_that_it_may_yet_be_carried_out(other_cluster, make_reapd, tmp_path):
    story = Story(other_cluster, make_reapd(other_cluster.kubeconfig), tmp_path, events=False)
    next(story.steps(["power-on"]))
    log = tmp_path / "faults"
    log.touch()
    story.disturb("fail-store", FAULT_LOG=log)

    syncs = [number for number, call in enumerate(log.read_text().splitlines(), 1) if call == "passed sync"]
    runs = (story.disturb("fail-store", FAULT_LOG=log, FAIL_FIRST=number, FAIL_LAST=FOR_EVER) for number in syncs)
    kept = next(done for done in runs if story.reapd.ctl.history(result="unknown"))
    assert "It is not done yet, but the disk may have kept the order" in kept.stderr
    story.recover()
