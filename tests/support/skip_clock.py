"""Moves a running reapd's steady clock ahead, so that its timeouts and backoff pass without waiting."""

import functools
import inspect
import struct
import subprocess
import time

from support.paths import ROOT
from support.timing import wait_until


@functools.cache
def _shim(directory):
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", directory / "skip-clock.so", ROOT / "tests/support/skip-clock.c"], check=True
    )
    return directory / "skip-clock.so"


class SkipClock:
    """Make it before reapd starts. The server's time as reapd reckons it moves too, until the next reply."""

    def __init__(self, reapd, plane):
        self._reapd = reapd
        self._file = reapd.directory / "skipped"
        self._file.write_bytes(bytes(8))
        self._skipped = 0
        shim = _shim(plane.directory)
        reapd.env.update(LD_PRELOAD=shim, SKIP_CLOCK=self._file, ASAN_OPTIONS="verify_asan_link_order=0")

    def now(self):
        return time.monotonic() + self._skipped

    def skip(self, seconds):
        self._skipped += seconds
        with self._file.open("r+b") as file:
            file.write(struct.pack("q", self._skipped))
        self._reapd.ctl.json("status")  # the loop looks at its timers only when something wakes it

    def run_until(self, condition, step=5):
        """As wait_until, with `step` seconds passing at each look."""
        __tracebackhide__ = True
        return wait_until(lambda: condition() or self.skip(step), what=inspect.getsource(condition).strip())
