"""An HTTP server on loopback whose answers a test decides: a chat service, or a gateway before Prometheus."""

import contextlib
import json
import threading
import time
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass
class Received:
    time: float
    path: str
    headers: Message
    body: Any
    status: int = 0  # until it is answered


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Received(time.monotonic(), self.path, self.headers, json.loads(body) if body else None)
        self.server.requests.append(request)
        status, text, *headers = self.server.answer(request)
        request.status = status
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            for name, value in [("Content-Length", len(text.encode())), *headers]:
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(text.encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """`answer(request)` gives the status, the text, and any headers as pairs."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.answer = lambda _: (200, "ok")
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def accepted(self, path):
        return [request.body for request in self.requests if request.path == path and request.status == 200]

    def hang(self, _):
        self.closing.wait()
        return 503, ""

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()
