"""A TCP relay to an API server, which counts bytes and can make the way longer."""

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
                on_the_way.put((time.monotonic() + self.delay, data))
        on_the_way.put((0, b""))


class Connection(socketserver.BaseRequestHandler):
    server: Relay

    def handle(self) -> None:
        with socket.create_connection(self.server.target) as upstream:
            threading.Thread(target=self.server.carry, args=(self.request, upstream), daemon=True).start()
            self.server.carry(upstream, self.request)


@contextlib.contextmanager
def running_relay(lab: Lab, round_trip: float = 0) -> Iterator[Relay]:
    with Relay(lab, round_trip) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        yield relay
        relay.shutdown()
