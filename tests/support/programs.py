"""Runs the real reapd and reapctl, in a directory of their own."""

import contextlib
import fcntl
import json
import os
import re
import select
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
import termios
import textwrap
import threading
from pathlib import Path

from support import ini
from support.paths import REAPCTL, REAPD
from support.timing import wait_until

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|: runtime error: ")

# What would leak in from the terminal, CI system or service that runs the tests.
FOREIGN_VARIABLES = re.compile(r"(?i)(\w+_proxy|sudo_\w+|watchdog_\w+|notify_socket|journal_stream|kubeconfig|columns)")


def environment(**extra):
    kept = {name: value for name, value in os.environ.items() if not FOREIGN_VARIABLES.fullmatch(name)}
    return {"UBSAN_OPTIONS": "print_stacktrace=1", **kept, **{name: str(value) for name, value in extra.items()}}


def check_exit(command, code, stderr, expected):
    """`expected` is an exit status, or None for any that is not a crash."""
    __tracebackhide__ = True
    assert not SANITIZER_REPORT.search(stderr), f"{command} printed a sanitizer report:\n{stderr}"
    assert code >= 0, f"{command} died of signal {-code}:\n{stderr}"
    assert expected in (None, code), f"{command} exited with {code}, not {expected}:\n{stderr}"


class NotifySocket:
    """systemd's end of sd_notify. It reads all the time, because a full queue would block the daemon."""

    def __init__(self, path):
        self.path = path
        self.lines = []
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind(str(path))
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        while message := self._socket.recv(65536):
            self.lines += message.decode(errors="replace").splitlines()

    def close(self):
        self._socket.shutdown(socket.SHUT_RDWR)
        self._reader.join()
        self._socket.close()


class Reapd:
    """reapd.conf has the paths and, given a kubeconfig, the cluster "prod". A test's sections go in a drop-in.

    once(), start() and reload() take configuration text (see `ini`) to replace the drop-in. Without any they
    keep it; at first it holds the three rules, live, with their defaults.
    """

    def __init__(self, kubeconfig=None):
        # A socket's path must be short, which pytest's tmp_path is not.
        self.directory = Path(tempfile.mkdtemp(prefix="reapd-"))
        self.config = self.directory / "reapd.conf"
        self.drop_in = self.directory / "reapd.conf.d" / "50-test.conf"
        self.state = self.directory / "state"
        self.control_socket = self.directory / "control"
        self.log_file = self.directory / "stderr"
        self.env = {"REAPD_CONFIG": self.config}
        self.process = None
        self.ctl = Reapctl(self)
        self._notify = NotifySocket(self.directory / "notify")
        self.notifications = self._notify.lines

        self.state.mkdir(mode=0o700)
        self.drop_in.parent.mkdir()
        self.log_file.touch()
        base = ini.daemon(StateDirectory=self.state, ControlSocket=self.control_socket, LogFormat="json")
        self.config.write_text(base + (ini.cluster(Kubeconfig=kubeconfig) if kubeconfig else ""))
        self.configure(ini.all_rules())

    def configure(self, *sections):
        if sections:
            self.drop_in.write_text("\n".join(map(textwrap.dedent, sections)))

    def run(self, *arguments, status=0, env=None, timeout=60):
        """Runs reapd to its end, and checks its exit status. Returns the CompletedProcess."""
        __tracebackhide__ = True
        try:
            done = subprocess.run(
                [REAPD, *map(str, arguments)],
                env=environment(**{**self.env, **(env or {})}),
                capture_output=True,
                errors="replace",
                timeout=timeout,
            )
        except subprocess.TimeoutExpired as expired:
            self._append_to_log((expired.stderr or b"").decode(errors="replace"))
            raise
        self._append_to_log(done.stderr)
        check_exit("reapd", done.returncode, done.stderr, status)
        return done

    def _append_to_log(self, text):
        with self.log_file.open("a") as log:
            log.write(text)

    def once(self, *sections, dry_run=False, **options):
        __tracebackhide__ = True
        self.configure(*sections)
        return self.run("--once", *(["--dry-run"] if dry_run else []), **options)

    def start(self, *sections, dry_run=False, fresh=True, env=None, wrapper=()):
        """Returns after READY=1 and, if `fresh`, a complete view of every cluster. `wrapper` must exec reapd."""
        assert not self.process, "reapd is already running"
        self.configure(*sections)
        self.notifications.clear()
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                [*wrapper, REAPD, *(["--dry-run"] if dry_run else [])],
                env=environment(**{**self.env, "NOTIFY_SOCKET": self._notify.path, **(env or {})}),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        wait_until(lambda: "READY=1" in self.notifications or self.process.poll() is not None)
        assert self.process.poll() is None, f"reapd exited with {self.process.returncode} as it started"
        if fresh:
            self.wait_fresh()

    def wait_fresh(self):
        wait_until(lambda: all(cluster["fresh"] for cluster in self.ctl.json("status")["clusters"]))

    def reload(self, *sections):
        """Sends SIGHUP, and returns when the daemon is ready again, with the new settings or the old."""
        self.configure(*sections)
        before = self.notifications.count("READY=1")
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.notifications.count("READY=1") > before)

    def stop(self, signal_number=signal.SIGTERM):
        """Fails unless the daemon was still running, and exits with 0."""
        __tracebackhide__ = True
        process, self.process = self.process, None
        was_running = process.poll() is None
        process.send_signal(signal_number)
        try:
            process.wait(30)
        finally:
            process.kill()
        check_exit("reapd", process.returncode, self.log(), 0)
        assert was_running, "reapd had exited by itself"

    def kill(self):
        """SIGKILL. It also collects a daemon that the test has made to die."""
        process, self.process = self.process, None
        process.kill()
        process.wait()

    def restart(self, *sections, **options):
        self.stop()
        self.start(*sections, **options)

    def log(self):
        """All that every run has printed to standard error."""
        return self.log_file.read_text(errors="replace")

    def journal(self, **fields):
        """The log entries with those journal fields, as in journal(REAPD_ACTION="scale-down")."""
        entries = [json.loads(line) for line in self.log().split("\n")[:-1] if line.startswith("{")]
        return [entry for entry in entries if fields.items() <= entry.items()]

    def database(self):
        [path] = self.state.glob("*.db")
        return path

    def close(self):
        try:
            if self.process:
                self.stop()
            assert not SANITIZER_REPORT.search(self.log()), f"reapd printed a sanitizer report:\n{self.log()}"
        finally:
            self._notify.close()
            shutil.rmtree(self.directory, ignore_errors=True)


def _name_arguments(target):
    """The words that name an object: from its handle, or as given."""
    if isinstance(target, (str, int, Path)):
        return [str(target)]
    return [target.ref, *(["-n", target.namespace] if target.namespace else [])]


class Reapctl:
    """An argument may be an object's handle, which stands for "deployment/web -n shop"."""

    def __init__(self, reapd):
        self._reapd = reapd

    def run(self, *arguments, status=0, input="", env=None, timeout=60):
        """Checks the exit status, and returns the CompletedProcess."""
        __tracebackhide__ = True
        words = [word for argument in arguments for word in _name_arguments(argument)]
        done = subprocess.run(
            [REAPCTL, *words],
            env=environment(**{**self._reapd.env, **(env or {})}),
            input=input,
            capture_output=True,
            errors="replace",
            timeout=timeout,
        )
        check_exit(f"reapctl {' '.join(words)}", done.returncode, done.stderr + done.stdout, status)
        return done

    def run_in_terminal(self, *arguments, typed="", columns=200, status=0):
        """What a terminal of that width shows."""
        __tracebackhide__ = True
        words = [word for argument in arguments for word in _name_arguments(argument)]
        ours, theirs = os.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        env = environment(**self._reapd.env, TERM="dumb")
        shown = b""
        with subprocess.Popen([REAPCTL, *words], env=env, stdin=theirs, stdout=theirs, stderr=theirs) as process:
            os.close(theirs)
            os.write(ours, typed.encode())
            with contextlib.suppress(OSError):  # EIO is a terminal's end of file
                while select.select([ours], [], [], 60)[0] and (chunk := os.read(ours, 65536)):
                    shown += chunk
            os.close(ours)
        text = shown.decode(errors="replace").replace("\r\n", "\n")
        check_exit(f"reapctl {' '.join(words)}", process.returncode, text, status)
        return text

    def json(self, *arguments, **options):
        __tracebackhide__ = True
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def history(self, *arguments, observed=False, **filters):
        """Records, newest first, as in history(web, action="scale-down", result="done").

        Every node that a test breaks has `failing`, so a node's observations are left out unless asked for.
        """
        __tracebackhide__ = True
        found = self.json("history", *arguments, *(word for key in filters for word in (f"--{key}", filters[key])))
        left_out = () if observed else ("failing", "recovered")
        return [each for each in found if each["kind"] != "Node" or each["action"] not in left_out]

    def explain(self, *arguments):
        __tracebackhide__ = True
        return self.json("explain", *arguments)

    def verdict(self, *arguments):
        return self.explain(*arguments)["verdict"]

    def wait_verdict(self, target, verdict, guard=None):
        """The explanation, once a running daemon has come to that verdict."""
        __tracebackhide__ = True
        found = {}

        def reached():
            # The daemon may not have heard of the object yet.
            done = self.run("explain", target, "--json", status=None)
            found.update(json.loads(done.stdout) if done.returncode == 0 else {"error": done.stderr})
            return (found.get("verdict"), found.get("guard")) == (verdict, guard)

        try:
            wait_until(reached, what=f"the verdict {verdict} on {target}")
        except AssertionError as error:
            raise AssertionError(f"{error}; the last was {found}") from None
        return found

    def status(self, name=ini.CLUSTER):
        """One cluster's part of `status`."""
        [cluster] = [each for each in self.json("status")["clusters"] if each["name"] == name]
        return cluster

    def guards(self):
        """The guard of each object's latest withheld record, by the object's name."""
        return {record["name"]: record["guard"] for record in reversed(self.history(result="withheld"))}
