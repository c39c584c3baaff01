"""For tools/soak. reapd is killed again and again in the first third; one process lives through the rest."""

import argparse
import contextlib
import random
import shutil
import sys
import tempfile
import time

from soak import checks, stories
from soak.faults import Faults
from soak.stage import Stage
from support import ini, wait_until
from support.cluster import Cluster
from support.control_plane import ControlPlane
from support.programs import Reapd
from support.receiver import Receiver

# In seconds.
TURN = 1
PATIENCE = 240
PERIODS = {"story": 1.5, "look": 5, "reload": 30, "kill": 25, "restart": 180}
RUNNING_LIMIT = 30


class Story:
    def __init__(self, tell, stage, name, dice):
        self.name, self._steps = name, tell(stage, name, dice)
        self._condition, self._deadline = lambda: True, time.monotonic() + PATIENCE

    def advance(self):
        """False once it has ended."""
        if self._condition():
            self._condition, self._deadline = next(self._steps, None), time.monotonic() + PATIENCE
        elif time.monotonic() > self._deadline:
            # Thrown into the story, it has a traceback that shows where.
            self._steps.throw(AssertionError(f"{self.name} has waited for {PATIENCE} s"))
        return self._condition is not None


class Soak:
    def __init__(self, plane, reapd, receiver, seed):
        self.reapd, self.seed, self.dice = reapd, seed, random.Random(f"{seed} timing")
        self.cluster = Cluster(plane)
        self.stage = Stage(self.cluster, reapd)
        outlets = ini.daemon(MetricsListen="127.0.0.1:0"), ini.section("Notify", Type="slack", URL=receiver.url)
        self.faults = Faults(plane, reapd, (*self.stage.rules(), *outlets), random.Random(f"{seed} faults"))
        self.bystanders = stories.bystanders(self.stage)
        self.running, self.told, self.samples = [], 0, []

    def begin_story(self):
        """One of each comes first. The seed decides each story, but not how they interleave."""
        if len(self.running) < RUNNING_LIMIT:
            untold = list(stories.STORIES)[self.told :]
            self.told += 1
            dice = random.Random(f"{self.seed} {self.told}")
            [tell] = untold[:1] or dice.choices(list(stories.STORIES), stories.STORIES.values())
            self.running.append(Story(tell, self.stage, f"{tell.__name__.replace('_', '-')}-{self.told}", dice))

    def look(self):
        """As an operator and a monitor would. A change makes reapd judge a bystander again."""
        self.samples.append(checks.Sample.of(self.reapd))
        bystander = self.dice.choice(self.bystanders)
        if bystander.exists():
            bystander.label({"example.com/looked": str(len(self.samples))})
        self.reapd.ctl.run("explain", bystander, status=None)
        self.reapd.ctl.run("status", status=None)

    def turn(self):
        time.sleep(TURN)
        assert self.reapd.process.poll() is None, f"reapd exited with {self.reapd.process.returncode}"
        self.running = [story for story in self.running if story.advance()]

    def churn(self, seconds, **events):
        """Each event comes about once in its period, and at least once."""
        periods = {name: min(PERIODS[name], seconds / 2) for name in events}
        start = time.monotonic()
        due = {name: start + self.dice.uniform(0, period) for name, period in periods.items()}
        while time.monotonic() < start + seconds:
            self.turn()
            for name, happen in events.items():
                if time.monotonic() >= due[name]:
                    happen()
                    due[name] += periods[name] * self.dice.uniform(0.5, 1.5)

    def run(self, seconds):
        faults = self.faults
        events = {
            "story": self.begin_story,
            "look": self.look,
            "reload": faults.reload,
            "restart": faults.restart_server,
        }
        self.reapd.ctl.run("pause", "-n", "frozen")
        self.stage.expect(None, "pause")
        faults.start_reapd(elect=False)
        for each in self.bystanders:
            assert self.reapd.ctl.verdict(each) in ("withheld", "ignored", "held"), f"nothing but time protects {each}"
        # With an election, a killed reapd waits 15 s for its own Lease.
        self.churn(seconds / 3, **events, kill=lambda: faults.kill_reapd(elect=self.dice.random() < 0.25))
        faults.kill_reapd(elect=True)
        print(f"{self.told} stories, {describe(faults.counts)}. The last process has started.", flush=True)

        self.samples.clear()
        self.churn(seconds * 2 / 3, **events)
        while self.running:
            self.turn()
        with contextlib.suppress(AssertionError):
            wait_until(lambda: not checks.unsettled(self.history()), timeout=90)
        self.reapd.stop()
        print(f"{self.told} stories, {describe(faults.counts)} in all.")

    def history(self):
        return self.reapd.ctl.history("--limit", "1000000")

    def findings(self, minutes):
        history = self.history()
        writes = [each for each in self.cluster.writes() if each.resource not in ("leases", "configmaps")]
        calls = (self.stage.agent.directory / "calls").read_text().splitlines()
        rebooted = [path.stem for path in self.stage.reboot_command.directory.glob("*.reboots")]
        return {
            "audit log": checks.audit_log_matches_history(history, writes, self.faults.server_deaths),
            "power": checks.power_matches_history(history, calls, rebooted),
            "actions": checks.history_matches_stories(history, self.stage.expected),
            "bystanders": checks.bystanders_are_untouched(self.bystanders, writes, calls, rebooted),
            "memory": checks.memory_stays_flat(self.samples, minutes),
            "descriptors": checks.descriptors_stay_flat(self.samples),
            "notices": checks.notices_keep_up(self.samples),
        }


def describe(counts):
    return ", ".join(f"{count} {what}" for what, count in counts.items())


def report(findings):
    for name, (measured, problems) in findings.items():
        print(f"{'FAILED' if problems else 'ok':7}{name}: {measured}", *problems[:20], sep="\n         ")
    return not any(problems for _, problems in findings.values())


def keep_evidence(plane, reapd):
    kept = tempfile.mkdtemp(prefix="reapd-soak-")
    shutil.copytree(reapd.state, f"{kept}/state")
    for path in (reapd.log_file, plane.audit_log):
        shutil.copy(path, kept)
    print(f"reapd's log and database, and the audit log, are in {kept}")


def main():
    parser = argparse.ArgumentParser(prog="tools/soak")
    parser.add_argument("minutes", nargs="?", type=int, default=30, help="from 3 to 1440; default: %(default)s")
    parser.add_argument("--seed", type=int, default=1, help="default: %(default)s")
    arguments = parser.parse_args()
    if not 3 <= arguments.minutes <= 1440:
        parser.error("a soak takes from 3 to 1440 minutes")

    passed = False
    with contextlib.ExitStack() as stack:
        plane = stack.enter_context(contextlib.closing(ControlPlane(controllers=None)))
        receiver = stack.enter_context(contextlib.closing(Receiver()))
        reapd = stack.enter_context(contextlib.closing(Reapd(plane.reapd_kubeconfig)))
        stack.callback(lambda: passed or keep_evidence(plane, reapd))
        soak = Soak(plane, reapd, receiver, arguments.seed)
        soak.run(arguments.minutes * 60)
        passed = report(soak.findings(arguments.minutes))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
