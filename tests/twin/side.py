"""One of the two control planes, and a copy of its objects that watches keep current."""

import contextlib
import json
import os
import queue
import socket
import threading
from collections import Counter

from support import wait_until
from support.api import Api, ApiError
from support.control_plane import ControlPlane
from twin import waits

WATCHED = {
    "Node": "/api/v1/nodes",
    "Pod": "/api/v1/pods",
    "PersistentVolumeClaim": "/api/v1/persistentvolumeclaims",
    "Deployment": "/apis/apps/v1/deployments",
    "StatefulSet": "/apis/apps/v1/statefulsets",
}


class Plane(ControlPlane):
    """With every controller and the scheduler, and no account for reapd: each storm enrols its own."""

    def __init__(self):
        os.environ["LAB_CONTROLLER_OPTIONS"] = waits.CONTROLLER_OPTIONS
        super().__init__("all")

    def prepare(self):
        """Waits for what the controllers make by themselves, since wipe() would otherwise fight them over it."""
        last = None

        def is_quiet():
            nonlocal last
            self.wait_for_controllers()
            before, last = last, set(self.etcd.changed_since(0)[1])
            return before == last and "/registry/configmaps/default/kube-root-ca.crt" in last

        wait_until(is_quiet, timeout=120)


def condition(body, kind="Ready"):
    return next((each["status"] for each in body["status"].get("conditions", []) if each["type"] == kind), None)


@contextlib.contextmanager
def unless_overtaken():
    """For a write to an object that may have gone, or been replaced, since the copy was made."""
    try:
        yield
    except ApiError as error:
        if error.code not in (404, 409) and "metadata.uid" not in str(error):
            raise


class Side:
    """`objects` has each watched kind by name; the storm's names are unique across namespaces."""

    def __init__(self, plane):
        self.plane, self.api = plane, plane.api
        self.objects = {kind: {} for kind in WATCHED}
        self.nodes, self.pods = self.objects["Node"], self.objects["Pod"]
        self.removed_nodes = set()
        self.deleted_claims = Counter()  # by workload
        self._events = queue.SimpleQueue()
        self._watches = [self._watch(kind, path) for kind, path in WATCHED.items()]

    def connect(self):
        return Api(self.plane.url, self.plane.directory)

    def _watch(self, kind, path):
        connection = self.connect().connection
        version = self.api.get(path)["metadata"]["resourceVersion"]
        connection.request("GET", f"{path}?watch=1&resourceVersion={version}")
        channel, reply = connection.sock, connection.getresponse()
        channel.settimeout(None)

        def read():
            with contextlib.closing(connection), contextlib.suppress(Exception):
                for line in reply:
                    self._events.put((kind, json.loads(line)))
            self._events.put((kind, {"type": "ERROR", "object": "it ended"}))

        threading.Thread(target=read, daemon=True).start()
        return channel

    def catch_up(self):
        while not self._events.empty():
            kind, event = self._events.get()
            body = event["object"]
            assert event["type"] != "ERROR", f"the watch of {WATCHED[kind]} failed: {body}"
            if event["type"] != "DELETED":
                self.note(kind, body)
                continue
            self.objects[kind].pop(body["metadata"]["name"], None)
            if kind == "Node":
                self.removed_nodes.add(body["metadata"]["name"])
            elif kind == "PersistentVolumeClaim":
                self.deleted_claims[body["metadata"]["labels"]["app"]] += 1

    def note(self, kind, body):
        """Keeps the newer of the copy and `body`, which may be the reply to a write."""
        known = self.objects[kind].get(body["metadata"]["name"])
        if not known or int(known["metadata"]["resourceVersion"]) < int(body["metadata"]["resourceVersion"]):
            self.objects[kind][body["metadata"]["name"]] = body

    def pods_of(self, workload):
        return [pod for pod in self.pods.values() if pod["metadata"]["labels"]["app"] == workload.name]

    def is_stopped(self, workload):
        body = self.objects.get(workload.kind, {}).get(workload.name)
        return bool(body) and body["spec"].get("replicas") == 0

    def close(self):
        for channel in self._watches:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(channel, socket.SHUT_RDWR)
