"""Stands in for systemd's watchdog, which reapd's loop calls whenever it turns. A gap between calls is a stall."""

import contextlib
import socket
import struct
import threading

from contenders import Reapd

WATCHDOG_USEC = 4000
SO_TIMESTAMP = 29
TIMEVAL = struct.Struct("ll")


class Pulse:
    """Make it before reapd starts. It listens for as long as the benchmarks run."""

    def __init__(self, reapd: Reapd) -> None:
        path = str(reapd.directory / "notify")
        reapd.environment.update(NOTIFY_SOCKET=path, WATCHDOG_USEC=str(WATCHDOG_USEC))
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind(path)
        # The kernel notes when each was sent, so this process's own delays do not count.
        self._socket.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMP, 1)
        self._beats: list[float] = []
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                _, [(_, _, stamp)], _, _ = self._socket.recvmsg(4096, socket.CMSG_SPACE(TIMEVAL.size))
                seconds, microseconds = TIMEVAL.unpack(stamp)
                self._beats.append(seconds + microseconds / 1e6)

    def longest_stall_ms(self, since: float) -> float:
        beats = [beat for beat in self._beats if beat >= since]
        return 1000 * max(later - earlier for earlier, later in zip(beats, beats[1:]))
