"""A fault proxy in front of a real API server. It ends TLS and speaks HTTP/1.1, so it sees each exchange.

    proxy = make_proxy(cluster)
    reapd = make_reapd(proxy.kubeconfig())
    proxy.on(writes("deployments"), lose_reply)            # the first such write lands, and its reply is lost
    proxy.on(anything, drop, skip=6)                       # the seventh exchange never reaches the server
    proxy.on(watches("pods"), refuse(403), times=None)     # until the rule is removed
    proxy.date_shift = -7200                               # the server seems two hours behind

A match is a function of an Exchange. So is a fault, which runs in place of Exchange.relay().
"""

import contextlib
import email.utils
import functools
import http.client
import http.server
import json
import re
import select
import socket
import ssl
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional
from urllib.parse import parse_qsl, urlparse

HOP_HEADERS = {"connection", "content-length", "host", "transfer-encoding"}
RESOURCE = re.compile(r"/(?:api|apis/[^/]+)/[^/]+(?:/namespaces/[^/]+(?=/))?/([^/]+)(?:/([^/]+))?(/.+)?")


def sever(connection):
    """Unlike close(), this wakes a thread that is reading."""
    with contextlib.suppress(OSError, TypeError):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)


def repoint(kubeconfig, server, directory):
    """A copy of a kubeconfig with another server."""
    with tempfile.NamedTemporaryFile("w", dir=directory, suffix=".kubeconfig", delete=False) as copy:
        copy.write(re.sub(r"https://[\w.:]+", server, Path(kubeconfig).read_text(), count=1))
    return Path(copy.name)


def status(code, reason="", message="injected by the fault proxy", **fields):
    return {"kind": "Status", "apiVersion": "v1", "code": code, "reason": reason, "message": message, **fields}


class Exchange:
    """One request, and the means to answer it."""

    def __init__(self, proxy, handler):
        self._proxy, self._handler = proxy, handler
        self._writing = threading.Lock()
        self._upstream = None
        self.received = time.monotonic()
        self.method = handler.command
        self.raw_path = handler.path
        self.target = handler.path.removeprefix(proxy.prefix)
        self.path = urlparse(self.target).path
        self.query = dict(parse_qsl(urlparse(self.target).query))
        self.headers = handler.headers
        length = int(self.headers.get("Content-Length", 0))
        self.body = handler.rfile.read(length)
        if len(self.body) < length:
            raise ConnectionError("the request was abandoned")
        self.status = None  # the real server's, once it has answered
        self.streaming = False

        found = RESOURCE.fullmatch(self.path)
        self.resource = found[1] + (found[3] or "") if found else ""  # as in "pods" and "pods/log"
        self.name = found and found[2]
        self.is_watch = "watch" in self.query
        self.is_write = self.method != "GET" and not self.resource.endswith("reviews") and "dryRun" not in self.query
        # A list of one item is how reapd checks the server's version before it resumes a watch.
        self.is_list = self.method == "GET" and not (self.name or self.is_watch) and self.query.get("limit") != "1"

    def __repr__(self):
        return f"{self.method} {self.target}"

    def forward(self):
        """Sends the request to the real server, and returns its response."""
        self._upstream = self._handler.upstream()
        headers = [(name, value) for name, value in self.headers.items() if name.lower() not in HOP_HEADERS]
        self._upstream.putrequest(self.method, self.target, skip_accept_encoding=True)
        for name, value in [*headers, ("Content-Length", len(self.body))]:
            self._upstream.putheader(name, value)
        self._upstream.endheaders(self.body)
        response = self._upstream.getresponse()
        self.status = response.status
        return response

    def begin(self, code, headers):
        self._handler.send_response_only(code)
        for name, value in headers:
            if name.lower() == "date":
                moment = email.utils.parsedate_to_datetime(value).timestamp() + self._proxy.date_shift
                self._handler.send_header(name, email.utils.formatdate(moment, usegmt=True))
            elif name.lower() not in HOP_HEADERS:
                self._handler.send_header(name, value)
        self._handler.send_header("Transfer-Encoding", "chunked")
        self._handler.end_headers()
        self.streaming = True

    def send(self, data):
        """Adds to the reply's body. Other threads may do so too."""
        if data:
            with self._writing:
                self._handler.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))

    def end(self):
        self.streaming = False
        with self._writing:
            self._handler.wfile.write(b"0\r\n\r\n")

    def answer(self, code, headers, body):
        self.begin(code, headers)
        self.send(body)
        self.end()

    def relay(self):
        response = self.forward()
        self.begin(response.status, response.getheaders())
        while data := response.read1(65536):
            self.send(data)
        response.close()
        self.end()

    def cut(self):
        self.streaming = False
        sever(self._handler.connection)
        if self._upstream and self.is_watch:
            sever(self._upstream.sock)

    def sleep(self, seconds=None):
        """Returns early only when the proxy is closed."""
        self._proxy.closing.wait(seconds)


# Matches


def anything(exchange):
    return True


def writes(resource=None):
    """Without a resource: every write but Events and Leases."""
    if resource:
        return lambda exchange: exchange.is_write and exchange.resource == resource
    return lambda exchange: exchange.is_write and exchange.resource not in ("events", "leases")


def lists(resource=None):
    """Without a resource, the lists that fill the view: not the one that a guard makes for each action."""
    return lambda exchange: (
        exchange.is_list and (exchange.resource == resource if resource else exchange.resource != "services")
    )


def watches(resource=None):
    return lambda exchange: exchange.is_watch and resource in (None, exchange.resource)


def gets(*names):
    """Reads of one object."""
    return lambda exchange: exchange.method == "GET" and exchange.name in names


def about(resource):
    return lambda exchange: exchange.resource == resource


# Faults


def drop(exchange):
    """The connection closes, and the server never sees the request."""
    exchange.cut()


def hang(exchange):
    """No answer, and the server never sees the request."""
    exchange.sleep()


def fall_silent(exchange):
    """The reply begins, and nothing follows."""
    response = exchange.forward()
    exchange.begin(response.status, response.getheaders())
    exchange.sleep()


def lose_reply(exchange):
    """The server carries the request out, and the connection closes."""
    exchange.forward()
    exchange.cut()


def delay(seconds):
    def fault(exchange):
        exchange.sleep(seconds)
        exchange.relay()

    return fault


def preceded_by(change, then=Exchange.relay):
    """change(exchange) happens just before the server would see the request."""

    def fault(exchange):
        change(exchange)
        then(exchange)

    return fault


def reply(code, body, content_type="application/json", headers=None):
    """Answers in the server's place. A body that is not bytes is sent as JSON."""
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    return lambda exchange: exchange.answer(code, {"Content-Type": content_type, **(headers or {})}.items(), data)


def refuse(code, reason="", headers=None):
    return reply(code, status(code, reason), headers=headers)


def rewrite(change):
    """Replaces the body of the real reply with change(body). Not for watches."""

    def fault(exchange):
        response = exchange.forward()
        exchange.answer(response.status, response.getheaders(), change(response.read()))

    return fault


def truncate(exchange):
    """The connection closes half way through the reply."""
    response = exchange.forward()
    body = response.read()
    exchange.begin(response.status, response.getheaders())
    exchange.send(body[: len(body) // 2])
    exchange.cut()


def in_json(then=Exchange.relay):
    """The server answers in JSON even where protobuf was asked for."""

    def fault(exchange):
        exchange.headers.replace_header("Accept", "application/json")
        then(exchange)

    return fault


class Hold:
    """A fault that keeps the request, or with `reply` only its answer, until release(). `reached` is an Event."""

    def __init__(self, reply=False):
        self._reply = reply
        self._released = threading.Event()
        self.reached = threading.Event()

    def __call__(self, exchange):
        response = exchange.forward() if self._reply else None
        self.reached.set()
        self._released.wait()
        if response:
            exchange.answer(response.status, response.getheaders(), response.read())
        else:
            exchange.relay()

    def release(self):
        self._released.set()


@dataclass
class Rule:
    match: Callable
    fault: Callable
    times: Optional[int]
    skip: int
    hits: int = 0

    def takes(self, exchange):
        if self.hits == self.times or not self.match(exchange):
            return False
        self.skip -= 1
        self.hits += self.skip < 0
        return self.skip < 0

    def remove(self):
        self.times = self.hits


@functools.cache
def _client_context(directory, user):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(directory / "ca.crt")
    if user:
        context.load_cert_chain(directory / f"{user}.crt", directory / f"{user}.key")
    return context


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    _upstream = None

    def upstream(self):
        """Connects with the certificate that the client showed, so that its rights stay the same."""
        if not self._upstream:
            plane = self.server.plane
            subject = dict(part[0] for part in (self.connection.getpeercert() or {}).get("subject", ()))
            context = _client_context(plane.directory, subject.get("commonName"))
            self._upstream = http.client.HTTPSConnection(urlparse(plane.url).netloc, context=context)
        elif self._upstream.sock and select.select([self._upstream.sock], [], [], 0)[0]:
            self._upstream.close()  # the server has hung up; it opens again by itself
        return self._upstream

    def handle(self):
        try:
            with contextlib.suppress(OSError, http.client.HTTPException):
                self.connection.do_handshake()
                super().handle()
        finally:
            if self._upstream:
                self._upstream.close()

    def serve(self):
        exchange = Exchange(self.server, self)
        try:
            self.server.fault_for(exchange)(exchange)
        finally:
            exchange.streaming = False

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve


class FaultProxy(http.server.ThreadingHTTPServer):
    """`exchanges` has every request so far. `prefix` is a path under which the API is served."""

    request_queue_size = 256

    def __init__(self, plane, prefix=""):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.plane, self.prefix = plane, prefix
        self.url = f"https://127.0.0.1:{self.server_port}{prefix}"
        self.date_shift = 0
        self.exchanges = []
        self.closing = threading.Event()
        self._rules, self._connections = [], []
        self._lock = threading.Lock()
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(plane.directory / "server.crt", plane.directory / "server.key")
        self._tls.load_verify_locations(plane.directory / "ca.crt")
        self._tls.set_ecdh_curve("prime256v1")  # the cheapest, since reapd opens a connection for each watch
        self._tls.verify_mode = ssl.CERT_OPTIONAL
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def kubeconfig(self, original=None):
        """The kubeconfig of reapd's account, or another, pointed at this proxy."""
        return repoint(original or self.plane.reapd_kubeconfig, self.url, self.plane.directory)

    def on(self, match, fault, times=1, skip=0):
        """After `skip` matching exchanges, the next `times` (None: all) get the fault. The oldest rule goes first."""
        self._rules.append(Rule(match, fault, times, skip))
        return self._rules[-1]

    def clear(self):
        self._rules = []

    def seen(self, match):
        return [each for each in self.exchanges if match(each)]

    def open_watches(self, resource=None):
        return [each for each in self.seen(watches(resource)) if each.streaming]

    def cut(self):
        """Closes every connection, idle ones too."""
        for watch in self.open_watches():
            watch.cut()
        connections, self._connections = self._connections, []
        for connection in connections:
            sever(connection)

    def get_request(self):
        plain, address = super().get_request()
        connection = self._tls.wrap_socket(plain, server_side=True, do_handshake_on_connect=False)
        self._connections.append(connection)
        return connection, address

    def fault_for(self, exchange):
        with self._lock:
            self.exchanges.append(exchange)
            return next((rule.fault for rule in self._rules if rule.takes(exchange)), Exchange.relay)

    def close(self):
        self.closing.set()
        self.shutdown()
        self.cut()
        self.server_close()
