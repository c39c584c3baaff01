"""Serves a cluster of any size from bytes captured from a real API server, at the same pace whatever its size."""

import contextlib
import http.server
import queue
import runpy
import ssl
import sys
import threading
import time
from collections.abc import Iterator
from urllib.parse import parse_qsl, urlparse

from lab import SCRIPTS, Json, Lab
from updates import with_readiness

FILL = runpy.run_path(str(SCRIPTS / "fill"))
PROTOBUF = "application/vnd.kubernetes.protobuf"
MAGIC = b"k8s\0"
STATUS = 3  # the field of a pod
KINDS = {
    kind.lower() + "s": kind
    for kind in (*FILL["PLACES"], "StatefulSet", "CronJob", "Job", "HorizontalPodAutoscaler", "PersistentVolume")
}


def field(number: int, content: bytes) -> bytes:
    return bytes(FILL["field"](number, content))


def wrap(kind: str, message: bytes) -> bytes:
    return MAGIC + field(1, field(2, kind.encode())) + field(2, message)


def fields(message: bytes) -> dict[int, bytes]:
    """Of a message whose fields all have a length, and numbers below 16."""
    found, offset = {}, 0
    while offset < len(message):
        last = next(index for index in range(offset + 1, len(message)) if message[index] < 128)
        size = sum((byte & 127) << 7 * place for place, byte in enumerate(message[offset + 1 : last + 1]))
        found[message[offset] >> 3] = message[last + 1 : last + 1 + size]
        offset = last + 1 + size
    return found


class Captured:
    """The objects that tools/lab/fill would make, as the API server sends them."""

    def __init__(self, lab: Lab, pods: int) -> None:
        self.lab = lab
        first: dict[str, Json] = FILL["first_objects"]()
        self.objects: dict[str, list[bytes]] = {kind: [] for kind in KINDS.values()}
        self.events: queue.Queue[bytes] = queue.Queue()

        lab.spoilt = True
        encoded = {kind: (kind.encode(), self._capture(obj)) for kind, obj in first.items()}
        for kind, message in FILL["copies"](first, encoded, pods):
            self.objects[kind.decode()].append(message)

        self._unready_status = fields(self._capture(with_readiness(first["Pod"], False)))[STATUS]

    def _capture(self, obj: Json) -> bytes:
        return fields(FILL["as_protobuf"](self.lab.directory, obj)[1].removeprefix(MAGIC))[2]

    def page(self, kind: str, start: int, limit: int) -> bytes:
        objects, end = self.objects[kind], start + limit
        metadata = field(2, b"1") + field(3, str(end).encode() if end < len(objects) else b"")
        return wrap(f"{kind}List", field(1, metadata) + b"".join(field(2, each) for each in objects[start:end]))

    def update_pods(self, numbers: list[int], ready: bool) -> None:
        """Returns once the watch has taken the events."""
        frames = []
        for number in numbers:
            pod = self.objects["Pod"][number]
            if not ready:
                pod = b"".join(field(*each) for each in {**fields(pod), STATUS: self._unready_status}.items())
            event = field(1, b"MODIFIED") + field(2, field(1, wrap("Pod", pod)))
            frames.append(len(event).to_bytes(4, "big") + event)
        self.events.put(b"".join(frames))
        self.events.join()


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 64
    cluster: Captured
    closed = False


class Handler(http.server.BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _send(self, data: bytes) -> None:
        self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))

    def _watch(self, kind: str, seconds: int) -> None:
        events = self.server.cluster.events if kind == "Pod" else queue.Queue()
        end = time.monotonic() + seconds
        while time.monotonic() < end and not self.server.closed:
            with contextlib.suppress(queue.Empty):
                self._send(events.get(timeout=0.5))
                events.task_done()

    def do_GET(self) -> None:
        url = urlparse(self.path)
        if url.path.endswith("/leases/reapd"):
            self.send_error(404)
            return
        kind, query = KINDS[url.path.rpartition("/")[2]], dict(parse_qsl(url.query))
        self.send_response(200)
        self.send_header("Content-Type", PROTOBUF)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        if "watch" in query:
            self._watch(kind, int(query["timeoutSeconds"]))
        else:
            # A list from the cache ignores its limit.
            limit = sys.maxsize if query.get("resourceVersion") == "0" else int(query["limit"])
            self._send(self.server.cluster.page(kind, int(query.get("continue", 0)), limit))
        self._send(b"")

    def handle(self) -> None:
        with contextlib.suppress(OSError):
            super().handle()

    def log_message(self, format: str, *arguments: object) -> None:
        pass


@contextlib.contextmanager
def serving(cluster: Captured) -> Iterator[str]:
    """Yields a kubeconfig."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cluster.lab.directory / "server.crt", cluster.lab.directory / "server.key")
    with Server(("127.0.0.1", 0), Handler) as server:
        server.cluster = cluster
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield cluster.lab.kubeconfig_for(f"127.0.0.1:{server.server_address[1]}")
        server.closed = True
        server.shutdown()
    time.sleep(1)  # for its watches to end
