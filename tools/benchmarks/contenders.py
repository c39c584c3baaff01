"""Runs reapd and the Go baseline, and reads what each has cost from /proc."""

import contextlib
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lab import SCRIPTS, Lab, wait_until

EXTRA_GRACE = 2

CONFIG = """\
[Daemon]
StateDirectory=state
ControlSocket=control

[Cluster bench]
Kubeconfig={kubeconfig}

[CrashLoop all]
DryRun=no

[StuckPods all]
DryRun=no
ExtraGrace={extra_grace}s

[Nodes all]
DryRun=no
"""


@dataclass
class Cost:
    wall_seconds: float
    cpu_seconds: float
    peak_mib: float


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def peak_mib(pid: int) -> float:
    [line] = [line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith("VmHWM")]
    return int(line.split()[1]) / 1024


class Reapd:
    def __init__(self, build: Path, config: Path, process: "subprocess.Popen[bytes]") -> None:
        self._status = [str(build / "reapctl"), "--config", str(config), "status", "--json"]
        self._log = config.with_name("log")
        self._began = time.monotonic()
        self.process = process

    def _is_fresh(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"reapd exited with {self.process.returncode}:\n{self._log.read_text()}")
        done = subprocess.run(self._status, capture_output=True)
        return done.returncode == 0 and all(cluster["fresh"] for cluster in json.loads(done.stdout)["clusters"])

    def cost_of_complete_view(self) -> Cost:
        """CPU and memory are read a second later, so that they include the first judgement of every object."""
        wait_until(self._is_fresh, "reapd's view", interval=0.2)
        wall_seconds = time.monotonic() - self._began
        time.sleep(1)
        return Cost(wall_seconds, cpu_seconds(self.process.pid), peak_mib(self.process.pid))


@contextlib.contextmanager
def running_reapd(build: Path, lab: Lab) -> Iterator[Reapd]:
    """With all three rules live, and an empty history."""
    with tempfile.TemporaryDirectory(prefix="reapd-bench-") as name:
        config = Path(name) / "reapd.conf"
        config.write_text(CONFIG.format(kubeconfig=lab.kubeconfig, extra_grace=EXTRA_GRACE))
        config.with_name("state").mkdir(mode=0o700)
        command = [str(build / "reapd"), "--config", str(config)]
        with config.with_name("log").open("wb") as log, subprocess.Popen(command, stderr=log) as process:
            try:
                yield Reapd(build, config, process)
            finally:
                process.terminate()


def baseline_cost_of_complete_view(lab: Lab) -> Cost:
    output = subprocess.check_output([SCRIPTS / "go-baseline", lab.kubeconfig], text=True)
    figures = {name: float(value) for name, value in map(str.split, output.splitlines())}
    return Cost(figures["sync_seconds"], figures["cpu_seconds"], figures["peak_mib"])
