"""Runs reapd and the Go baseline, and reads what each has cost in the same way."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from figures import Setting
from lab import SCRIPTS, cpu_seconds, peak_mib, wait_until

EXTRA_GRACE = 2

CONFIG = """\
[Daemon]
StateDirectory=state
ControlSocket=control

[CrashLoop all]
DryRun=no

[StuckPods all]
DryRun=no
ExtraGrace={extra_grace}s

[Nodes all]
DryRun=no

[Repair all]
DryRun=no

{more}
"""


@dataclass
class Cost:
    wall_seconds: float
    cpu_seconds: float
    peak_mib: float


class Contender:
    """A program with a directory of its own, which runs inside `with`."""

    COMPLETE: str  # what it logs when its view of a cluster is complete

    def __init__(self, setting: Setting, clusters: int) -> None:
        self.directory = Path(tempfile.mkdtemp(dir=setting.scratch))
        self.command: list[str] = []
        self.environment = dict(os.environ)
        self._clusters = clusters
        self._log = self.directory / "log"

    def __enter__(self) -> None:
        self._began = time.monotonic()
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(self.command, env=self.environment, stderr=log)

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()

    def complete_views(self) -> int:
        log = self._log.read_text()
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.command[0]} exited with {self.process.returncode}:\n{log}")
        return len(re.findall(self.COMPLETE, log))

    def cpu_seconds(self) -> float:
        return cpu_seconds(self.process.pid)

    def peak_mib(self) -> float:
        return peak_mib(self.process.pid)

    def wait_for_complete_view(self) -> Cost:
        wait_until(lambda: self.complete_views() >= self._clusters, "a complete view", interval=0.02)
        return Cost(time.monotonic() - self._began, self.cpu_seconds(), self.peak_mib())


class Baseline(Contender):
    COMPLETE = "Caches are synced.*GC"

    def __init__(self, setting: Setting, kubeconfig: str) -> None:
        super().__init__(setting, 1)
        (self.directory / "kubeconfig").write_text(kubeconfig)
        self.command = [str(SCRIPTS / "go-baseline"), str(self.directory / "kubeconfig")]


class Reapd(Contender):
    """With the shipped rules live, and an empty history. MORE is further configuration."""

    COMPLETE = "view is current"

    def __init__(self, setting: Setting, kubeconfig: str, clusters: int = 1, more: str = "") -> None:
        super().__init__(setting, clusters)
        self.config = self.directory / "reapd.conf"
        self.config.write_text(CONFIG.format(extra_grace=EXTRA_GRACE, more=more))
        self.database = self.directory / "state" / "reapd.db"
        self.database.parent.mkdir(mode=0o700)
        (self.directory / "clusters").mkdir()
        self.point_to(kubeconfig)
        self.command = [str(setting.build / "reapd"), "--config", str(self.config)]
        self.reapctl_command = [str(setting.build / "reapctl"), "--config", str(self.config)]

    def point_to(self, kubeconfig: str) -> None:
        for number in range(self._clusters):
            (self.directory / "kubeconfig").write_text(kubeconfig)
            shutil.move(self.directory / "kubeconfig", self.directory / "clusters" / f"cluster-{number}")

    def wait_for_complete_view(self) -> Cost:
        """CPU and memory are read when it is at rest, so that they include the first judgement and its saving."""

        def is_at_rest() -> bool:
            before = self.cpu_seconds()
            time.sleep(1)
            # Answering a Pulse takes about a twentieth of a core.
            return self.cpu_seconds() - before < (0.1 if "WATCHDOG_USEC" in self.environment else 0.02)

        wall_seconds = super().wait_for_complete_view().wall_seconds
        wait_until(is_at_rest, "reapd to come to rest", interval=0)
        return Cost(wall_seconds, self.cpu_seconds(), self.peak_mib())

    def reapctl(self, *arguments: str) -> str:
        return subprocess.check_output([*self.reapctl_command, *arguments], text=True, stderr=subprocess.DEVNULL)
