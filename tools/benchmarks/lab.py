"""A throwaway control plane that holds a large cluster."""

import contextlib
import http.client
import json
import os
import ssl
import subprocess
import tempfile
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, Callable
from urllib.parse import urlparse

SCRIPTS = Path(__file__).resolve().parents[1] / "lab"

Json = dict[str, Any]


def wait_until(condition: Callable[[], object], what: str, interval: float = 0.1, timeout: float = 600) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(interval)


def parse_time(text: str) -> float:
    return datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()


class Lab:
    def __init__(self, directory: Path, pods: int) -> None:
        self.directory = directory
        self.pods = pods
        self.kubeconfig = directory / "kubeconfig"
        self._tls = ssl.create_default_context(cafile=directory / "ca.crt")
        self._tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self._tls.load_cert_chain(directory / "lab.crt", directory / "lab.key")

    def request(self, method: str, path: str, body: object = None) -> Json:
        """As a user whom the audit log leaves out."""
        address = urlparse((self.directory / "api.url").read_text().strip()).netloc
        with contextlib.closing(http.client.HTTPSConnection(address, context=self._tls, timeout=120)) as connection:
            payload = None if body is None else json.dumps(body)
            connection.request(method, path, payload, {"Content-Type": "application/json"})
            reply = connection.getresponse()
            answer: Json = json.load(reply)
        if reply.status >= 300:
            raise RuntimeError(f"{method} {path}: {answer['message']}")
        return answer

    def audit(self, verb: str) -> list[Json]:
        """reapd's requests with that verb."""
        lines = (self.directory / "audit.log").read_bytes().split(b"\n")[:-1]
        entries = (json.loads(line) for line in lines if b'"userAgent":"reapd/' in line)
        return [entry for entry in entries if entry["verb"] == verb]


@contextlib.contextmanager
def filled_lab(pods: int) -> Iterator[Lab]:
    with tempfile.TemporaryDirectory(prefix="reapd-bench-") as directory:

        def control_plane(command: str) -> None:
            environment = {**os.environ, "LAB_OWNER": str(os.getpid())}
            script = SCRIPTS / "control-plane"
            subprocess.run([script, command, directory], env=environment, stdout=subprocess.DEVNULL, check=True)

        try:
            control_plane("up")
            # A new API server lists etcd once, where a running one would still be catching up when the clock starts.
            control_plane("stop-api")
            subprocess.run([SCRIPTS / "fill", directory, str(pods)], check=True)
            control_plane("start-api")
            yield Lab(Path(directory), pods)
        finally:
            control_plane("down")
