"""Throwaway control planes that hold large clusters."""

import base64
import contextlib
import http.client
import itertools
import json
import os
import re
import shutil
import ssl
import subprocess
import sys
import time
from collections.abc import Iterable
from datetime import datetime, timezone
from operator import itemgetter
from pathlib import Path
from typing import Any, Callable, Optional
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


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def cpu_seconds(pid: int) -> float:
    """From the process's CPU-time clock, as clock_getcpuclockid(3) numbers it. /proc has only hundredths."""
    return time.clock_gettime(~pid << 3 | 2)


def peak_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def key_of(item: Json) -> bytes:
    place = "minions" if item["kind"] == "Node" else f"{item['kind'].lower()}s/{item['metadata']['namespace']}"
    return f"/registry/{place}/{item['metadata']['name']}".encode()


def put_request(entry: tuple[bytes, bytes]) -> Json:
    key, value = (base64.b64encode(part).decode() for part in entry)
    return {"requestPut": {"key": key, "value": value}}


def control_plane(command: str, directory: Path) -> None:
    environment = {**os.environ, "LAB_OWNER": str(os.getpid())}
    # As kubeadm and k3s set it. Without it, a kind that does not change gets no bookmarks for up to ten minutes.
    environment["ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL"] = "5s"
    arguments = [str(SCRIPTS / "control-plane"), command, str(directory)]
    subprocess.run(arguments, env=environment, stdout=subprocess.DEVNULL, check=True)


class Lab:
    def __init__(self, directory: Path, pods: int) -> None:
        self.directory = directory
        self.pods = pods
        self.kubeconfig = directory / "kubeconfig"
        self.address = self._address_of("api")
        self.spoilt = False  # it no longer holds what it was filled with
        self._tls = ssl.create_default_context(cafile=directory / "ca.crt")
        self._tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self._tls.load_cert_chain(directory / "lab.crt", directory / "lab.key")

    def _address_of(self, server: str) -> str:
        return urlparse((self.directory / f"{server}.url").read_text().strip()).netloc

    def kubeconfig_for(self, address: str) -> str:
        """The text of a kubeconfig that reaches the API server at another address."""
        return re.sub(r"server: .*", f"server: https://{address}", self.kubeconfig.read_text())

    def request(self, method: str, path: str, body: object = None) -> Json:
        """As a user whom the audit log leaves out."""
        with contextlib.closing(http.client.HTTPSConnection(self.address, context=self._tls, timeout=120)) as server:
            payload = None if body is None else json.dumps(body)
            server.request(method, path, payload, {"Content-Type": "application/json"})
            reply = server.getresponse()
            answer: Json = json.load(reply)
        if reply.status >= 300:
            raise RuntimeError(f"{method} {path}: {answer['message']}")
        return answer

    def read_protobuf(self, path: str) -> bytes:
        with contextlib.closing(http.client.HTTPSConnection(self.address, context=self._tls, timeout=120)) as server:
            server.request("GET", path, headers={"Accept": "application/vnd.kubernetes.protobuf"})
            return server.getresponse().read()

    def read_pods(self, count: int) -> list[Json]:
        items = self.request("GET", f"/api/v1/pods?limit={count}")["items"]
        return [{"apiVersion": "v1", "kind": "Pod", **pod} for pod in items]

    def write(self, items: Iterable[Json]) -> None:
        self.store((key_of(item), json.dumps(item).encode()) for item in items)

    def store(self, entries: Iterable[tuple[bytes, bytes]]) -> None:
        """Ten at a time, straight into etcd: a watcher sees the same, and the API server has far less to do."""
        puts = map(put_request, entries)
        with contextlib.closing(http.client.HTTPConnection(self._address_of("etcd"))) as etcd:
            while batch := list(itertools.islice(puts, 10)):
                etcd.request("POST", "/v3/kv/txn", json.dumps({"success": batch}).encode())
                answer = json.load(etcd.getresponse())
                if "error" in answer:
                    raise RuntimeError(f"etcd: {answer['error']}")

    def cpu_seconds(self) -> float:
        return sum(cpu_seconds(int((self.directory / f"{name}.pid").read_text())) for name in ("apiserver", "etcd"))

    def wait_for_quiet(self) -> None:
        """Until the servers have filled their caches and collected their garbage."""

        def is_quiet() -> bool:
            before = self.cpu_seconds()
            time.sleep(2)
            return self.cpu_seconds() - before < 0.15

        wait_until(is_quiet, "the control plane to calm down")

    def requests(self, since: float) -> list[Json]:
        """The contenders' requests, oldest first. The log has a watch twice."""
        lines = (self.directory / "audit.log").read_bytes().split(b"\n")[:-1]
        entries = {entry["auditID"]: entry for entry in map(json.loads, lines)}
        for entry in entries.values():
            entry["at"] = parse_time(entry["requestReceivedTimestamp"])
        return sorted((entry for entry in entries.values() if entry["at"] >= since), key=itemgetter("at"))

    def pod_deletions(self, since: float) -> dict[str, float]:
        """When the first request to delete each pod arrived."""
        entries = reversed(self.requests(since))
        return {entry["objectRef"]["name"]: entry["at"] for entry in entries if entry["verb"] == "delete"}


class Labs:
    """Runs one control plane at a time."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._running: Optional[Lab] = None

    def get(self, pods: int) -> Lab:
        if not self._running or self._running.pods != pods or self._running.spoilt:
            self.stop()
            print(f"Filling a control plane with {pods} pods", file=sys.stderr)
            control_plane("up", self._directory)
            subprocess.run([SCRIPTS / "fill", self._directory, str(pods)], check=True)
            self._running = Lab(self._directory, pods)
        self._running.wait_for_quiet()
        return self._running

    def stop(self) -> None:
        self._running = None
        if self._directory.exists():
            control_plane("down", self._directory)
            shutil.rmtree(self._directory)
