"""Steps that between them do each action and each restore, and what must hold however one of them is disturbed."""

import contextlib
import json
import re
import shutil
import signal
import sqlite3
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from support import ini, wait_until
from support.fence_agent import FenceAgent
from support.paths import REAPCTL, REAPD
from support.programs import check_exit, environment
from support.scene import ACTIONS, SETTINGS, Scene
from support.shims import preload


@dataclass
class Step:
    name: str
    order: str  # reapctl's arguments; without any it is `reapd --once`
    effects: dict  # the write or power switch that each record, (action, name), stands for
    served: bool = False  # a daemon carries the order out, and meets the faults


RULES = Step("rules", "", {**ACTIONS, ("fence", "hung"): "off hung", ("taint", "hung"): "patch nodes hung"})

# Each of these starts from where RULES ends.
SEQUELS = (
    Step("retry-on-change", "", {("retry", "db"): "patch statefulsets shop/db"}),
    Step("release", "release sts/db -n shop", {("release", "db"): "patch statefulsets shop/db"}),
    Step("restore-replicas", "restore sts/db -n shop", {("restore", "db"): "patch statefulsets shop/db"}),
    Step("daemon", "restore sts/db -n shop", {("restore", "db"): "patch statefulsets shop/db"}, served=True),
    Step("restore-schedule", "restore cronjob/report -n shop", {("restore", "report"): "patch cronjobs shop/report"}),
    Step("restore-node", "restore node/dead", {("restore", "dead"): "create nodes dead"}),
    Step("restore-registered", "restore node/dead", {("restore", "dead"): "patch nodes dead"}),
    Step("power-on", "restore node/hung", {("power-on", "hung"): "on hung"}),
    Step("fence", "fence silent --yes", {("fence", "silent"): "off silent", ("taint", "silent"): "patch nodes silent"}),
    Step("confirm-off", "confirm-off silent --yes", {("taint", "silent"): "patch nodes silent"}),
    Step("restore-confirmed", "restore node/silent", {("restore", "silent"): "patch nodes silent"}),
)

OBSERVATIONS = ("failing", "recovered", "changed", "configure")
READY_OR_CUT_OFF = re.compile("the view is current|no whole reply")
CHANGING = re.compile(r'\d{4}-\d\d-\d\dT[\d:.]+Z|(?<="resourceVersion": )"\d+"|(?<="reapd/intent": )"[\w-]{36}"')


def steady(value):
    """As JSON, less what differs from run to run: times, versions and tokens."""
    return CHANGING.sub("...", json.dumps(value, sort_keys=True))


def switched_nothing(record):
    """A fence or power-on that is given again finds the power as it should be."""
    return record["message"].endswith(" already")


def is_running(path):
    def command_line(process):
        with contextlib.suppress(OSError):
            return (process / "cmdline").read_bytes()
        return b""

    return any(bytes(path) in command_line(process) for process in Path("/proc").glob("[0-9]*"))


class Story:
    def __init__(self, cluster, reapd, directory, events):
        self.cluster, self.reapd = cluster, reapd
        self.step = None
        self.transcript = []
        self._tables = None  # as the last run left them, once they have been read
        self._directory = directory
        self._agent = FenceAgent(directory)
        self._set_up(events)

    def _set_up(self, events):
        cluster, reapd = self.cluster, self.reapd
        self._scene = Scene(cluster)
        self._scene.silent.label({"reapd/ignore": "true"})  # or it would come due during a long sweep
        self._hung = cluster.node("hung").unreachable(since="6m")
        reapd.configure(
            *SETTINGS,
            ini.crash_loop(RestoreOnChange="yes"),
            ini.nodes(FenceAfter="5m", MaxFences=0, DeletionTimeout="59m"),
            ini.cluster(Events="yes" if events else "no"),
            ini.daemon(CaptureLogs="yes", LogLevel="debug"),
            self._agent.section("hung"),
            self._agent.section("silent"),
        )

    def steps(self, wanted):
        """Yields the steps of those names, each after an undisturbed run that shows what it writes and records."""
        self._begin(RULES)
        ending = self._keep("ending")
        if RULES.name in wanted:
            yield RULES
        for step in (each for each in SEQUELS if each.name in wanted):
            self._reset(ending)
            if step.name == "retry-on-change":
                self._scene.fix_db()
            elif step.name == "restore-registered":
                self.cluster.node("dead", age=0)
            elif step.name == "restore-confirmed":
                self.reapd.ctl.run("confirm-off", "silent", "--yes")
            self._begin(step)
            yield step

    def _keep(self, name):
        state = shutil.copytree(self.reapd.state, self._directory / name, copy_function=copy_sparsely)
        return self._scene.keep(), state, list(self._directory.glob("*.off"))

    def _reset(self, kept=None):
        objects, state, machines_off = kept or self._start
        self._scene.reset(self.reapd, objects=objects)
        shutil.copytree(state, self.reapd.state, copy_function=copy_sparsely)
        (self._directory / "calls").write_text("")
        for machine in self._directory.glob("*.off"):
            machine.unlink()
        for machine in machines_off:
            machine.touch()

    def _begin(self, step):
        self.step = step
        self._start = self._keep(step.name)
        self._last_id = max((record["id"] for record in self._read_tables()["records"]), default=0)
        assert self._perform(preload("open-at-exit")).returncode == 0, self.transcript
        self._note_undisturbed()

    def _note_undisturbed(self):
        self._bodies = {str(write): steady(write.body) for write in self.cluster.writes()}
        self._records = self._lasting_records()
        assert self._effects() == Counter(self.step.effects.values())
        for write, body in self._bodies.items():
            assert write.startswith("create") or ('"resourceVersion": ...' in body and '"uid": "' in body)

    def _command(self):
        return [REAPCTL, *self.step.order.split()] if self.step.order else [REAPD, "--once"]

    def _run(self, command, status, env=None, timeout=120):
        __tracebackhide__ = True
        env = environment(**self.reapd.env, **(env or {}))
        done = subprocess.run(command, env=env, capture_output=True, errors="replace", timeout=timeout)
        return self._check_ending(done, status)

    def _check_ending(self, done, status):
        __tracebackhide__ = True
        program, *arguments = done.args
        self._tables = None
        self.transcript.append(f"$ {program.name} {' '.join(arguments)}\n{done.stdout}{done.stderr}")
        check_exit(program.name, done.returncode, done.stderr, status)
        assert "open at exit" not in done.stderr, f"{program.name} leaked a descriptor"
        return done

    def _serve(self, env, timeout):
        """The order, given to a daemon. Returns the daemon's ending, or reapctl's if only that failed."""
        log = self._directory / "daemon.log"
        with log.open("w") as file:
            daemon = subprocess.Popen([REAPD], env=environment(**self.reapd.env, **env), stderr=file)
        try:
            wait_until(lambda: daemon.poll() is not None or READY_OR_CUT_OFF.search(log.read_text()), timeout)
            order = self._run(self._command(), None, timeout=timeout)
            daemon.send_signal(signal.SIGTERM)
            daemon.wait(timeout)
        finally:
            daemon.kill()
        done = self._check_ending(subprocess.CompletedProcess([REAPD], daemon.wait(), "", log.read_text()), None)
        return done if done.returncode else order

    def _perform(self, env, timeout=120):
        self.transcript = []
        self._reset()
        return self._serve(env, timeout) if self.step.served else self._run(self._command(), None, env, timeout)

    def _effects(self):
        """What has happened to the cluster and the machines, by the audit log and the fence agent."""
        calls = [line.split() for line in (self._directory / "calls").read_text().splitlines()]
        assert all(len(call) == 2 for call in calls), "the fence agent ran without its input"
        # A fence that is taken up, or given again, sends off again.
        switches = [f"on {plug}" for plug, action in calls if action == "on"]
        switches += {f"off {plug}" for plug, action in calls if action == "off"}
        return Counter(self._scene.landed() + switches)

    def _stored(self, table="records"):
        self._tables = self._tables or self._read_tables()
        return self._tables[table]

    def _read_tables(self):
        """From a copy, so that the next run finds the files just as they were left."""
        copy = self._directory / "copy"
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(self.reapd.state, copy, ignore=shutil.ignore_patterns("reserve", "logs", "*-shm"))
        with contextlib.closing(sqlite3.connect(copy / "reapd.db")) as database:
            database.execute("PRAGMA synchronous = OFF")
            database.row_factory = sqlite3.Row
            assert database.execute("PRAGMA integrity_check").fetchone()[0] == "ok"
            made = database.execute("PRAGMA user_version").fetchone()[0]
            return {
                table: [dict(row) for row in database.execute(f"SELECT * FROM {table}")] if made else []
                for table in ("records", "notes")
            }

    def _lasting_records(self):
        """What is done or still open, with all that an undo needs."""

        def summary(record):
            # A power-on is for the machine, and goes ahead even if its Node cannot be read.
            uid = None if record["action"] == "power-on" else record["uid"]
            columns = ("action", "name", "result", "held", "previous_replicas")
            return steady([*(record[column] for column in columns), uid, json.loads(record["detail"]).get("node")])

        return sorted(
            summary(record)
            for record in self._stored()
            if record["result"] in ("done", "unknown")
            and record["action"] not in OBSERVATIONS
            and not switched_nothing(record)
        )

    def _recorded(self, records, *results):
        return Counter(
            self.step.effects[record["action"], record["name"]]
            for record in records
            if record["id"] > self._last_id
            and record["result"] in results
            and record["action"] not in (*OBSERVATIONS, "confirm-off")
            and not switched_nothing(record)
        )

    def _check_writes(self):
        for write in self.cluster.writes():
            withdrawn = write.body is None and write.code >= 400  # after its head had left, with libcurl before 7.80
            body, usual = steady(write.body), self._bodies.get(str(write))
            assert withdrawn or body == usual, f"a wrong write: {write}\n{body}\nin place of\n{usual}"
        assert not self._effects() - Counter(self.step.effects.values()), "a write landed twice"

    def disturb(self, *shims, timeout=120, **variables):
        """Runs the step from its start, and checks what it leaves. Returns the CompletedProcess."""
        done = self._perform({**preload("open-at-exit", *shims), **variables}, timeout)
        if done.returncode:
            wait_until(lambda: not is_running(self._agent.path))
        self._check_run(done)
        return done

    def _check_run(self, done):
        records = self._stored()
        effects = self._effects()
        self._check_writes()
        assert not effects - self._recorded(records, "done", "unknown"), "a write has no record"
        assert not self._recorded(records, "done") - effects, "a record has no write"
        assert done.returncode or effects == Counter(self.step.effects.values()), "it claims success"

    def situation(self):
        """What the next run starts from: writes, records, notes, and which files are empty or only a header."""
        records = sorted(
            steady([*(each[key] for key in ("action", "name", "result", "held")), sorted(json.loads(each["detail"]))])
            for each in self._stored()
        )
        notes = [(each["topic"], each["key"]) for each in self._stored("notes")]
        files = sorted((path.name, min(path.stat().st_size, 64)) for path in self.reapd.state.iterdir())
        return steady([self.step.name, self._effects(), self._disowned(), records, notes, files])

    def _disowned(self):
        return bool(self.step.order) and not self._effects() and "so it is not done" in self.transcript[0]

    def recover(self):
        """As an operator would: starts reapd, and gives an order again if it was not carried out."""
        shown = {(each["id"], each["result"]) for each in self.reapd.ctl.history(observed=True)}
        assert shown == {(each["id"], each["result"]) for each in self._stored()}, "reapctl shows another history"
        disowned = self._disowned()
        self._run([REAPD, "--once"], status=0)
        assert not (disowned and self._effects()), "an order was carried out after reapctl said that it was not"
        if self.step.order and self._effects() != Counter(self.step.effects.values()):
            self._run(self._command(), status=0)
        self._check_writes()
        assert self._effects() == Counter(self.step.effects.values()), "the work is not finished"
        assert self._lasting_records() == self._records, "the history differs from an undisturbed run's"


def copy_sparsely(source, target):
    """Only the size of the reserve matters."""
    if Path(source).name != "reserve":
        return shutil.copy2(source, target)
    with open(target, "wb") as reserve:
        return reserve.truncate(Path(source).stat().st_size)
