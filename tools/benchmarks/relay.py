"""A TCP relay to an API server, which counts bytes, and can make the way longer or break it."""

import contextlib
import queue
import socket
import socketserver
import threading
import time
from collections.abc import Iterator

from lab import Lab


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, lab: Lab, round_trip: float) -> None:
        super().__init__(("127.0.0.1", 0), Connection)
        host, port = lab.address.split(":")
        self.target = (host, int(port))
        self.delay = round_trip / 2
        self.kubeconfig = lab.kubeconfig_for(f"127.0.0.1:{self.server_address[1]}")
        self.bytes = 0
        self._counting = threading.Lock()
        self.black_hole = False  # new connections are accepted, and never answered
        self.working: set[socket.socket] = set()

    def stall(self) -> None:
        """The open connections stay open, and never carry another byte."""
        self.working = set()

    def cut(self) -> None:
        for connection in list(self.working):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def carry(self, source: socket.socket, sink: socket.socket) -> None:
        on_the_way: queue.Queue[tuple[float, bytes]] = queue.Queue(256)
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        def deliver() -> None:
            with contextlib.suppress(OSError):
                for due, data in iter(on_the_way.get, (0, b"")):
                    time.sleep(max(0, due - time.monotonic()))
                    sink.sendall(data)
                sink.shutdown(socket.SHUT_RDWR)

        threading.Thread(target=deliver, daemon=True).start()
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 18):
                with self._counting:
                    self.bytes += len(data)
                if source in self.working:
                    on_the_way.put((time.monotonic() + self.delay, data))
        if source in self.working:
            on_the_way.put((0, b""))
        self.working.discard(source)


class Connection(socketserver.BaseRequestHandler):
    server: Relay

    def handle(self) -> None:
        with socket.create_connection(self.server.target) as upstream:
            if not self.server.black_hole:
                self.server.working.update((self.request, upstream))
            threading.Thread(target=self.server.carry, args=(self.request, upstream), daemon=True).start()
            self.server.carry(upstream, self.request)


@contextlib.contextmanager
def running_relay(lab: Lab, round_trip: float = 0) -> Iterator[Relay]:
    with Relay(lab, round_trip) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        yield relay
        relay.shutdown()
