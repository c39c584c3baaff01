"""The kubelets of one side. They know which containers really run, serve and write, whatever the API server says."""

import threading
import time
from collections import defaultdict

from support import ago, kubelet
from support.objects import NODE_LEASES
from twin import manifests, waits
from twin.side import condition, unless_overtaken

NOT_FOUND = "{image}: not found"
SHARED_VOLUMES = {"persistentVolumeClaim": "claimName", "nfs": "path", "iscsi": "iqn"}


def pull_error(image, cause):
    """As containerd words it."""
    code = "rpc error: code = NotFound desc = " if cause == NOT_FOUND else ""
    steps = f'failed to pull and unpack image "{image}": failed to resolve reference "{image}"'
    host, _, path = image.partition("/")
    url = f"https://{host}/v2/{path.replace(':', '/manifests/')}"
    return f"{code}{steps}: {cause.format(image=image, url=url)}"


class Container:
    """The one container of a pod. `state` is running, exited, back-off, pull-failed, pull-back-off or misconfigured."""

    def __init__(self, pod, workload, machine):
        self.workload, self.machine = workload, machine
        self.image = pod["spec"]["containers"][0]["image"]
        self.tag = self.image.rpartition(":")[2]
        self.volumes = [
            volume[kind][key]
            for volume in pod["spec"].get("volumes", [])
            for kind, key in SHARED_VOLUMES.items()
            if kind in volume
        ]
        self.state, self.until, self.tries = "back-off", 0, 0
        self.starts, self.exits, self.error = 0, [], None
        self.serving_since = None
        self.reported, self.was_ready, self.ready_changed = None, None, None

    def _works(self):
        right_place = self.workload.works_only_on in (None, self.machine)
        return self.tag != "crashes" and not self.workload.dependency_away and right_place

    def _start(self):
        cause = self.workload.registry_error or (self.tag == "missing" and NOT_FOUND)
        if cause and not self.starts:
            self.error = pull_error(self.image, cause)
            return "pull-failed", 1
        if self.tag == "misconfigured":
            return "misconfigured", 1
        self.starts += 1
        return "running", 0.3

    def advance(self, now):
        if now < self.until:
            return
        if self.state == "running":
            if self._works():
                self.serving_since = self.serving_since or now
                return
            self.serving_since = None
            self.exits.append(kubelet.exited(since=0))
            self.state, lasts = "exited", 0.3
        elif self.state in ("exited", "pull-failed"):
            self.state = "back-off" if self.state == "exited" else "pull-back-off"
            lasts = waits.BACK_OFFS[min(self.tries, len(waits.BACK_OFFS) - 1)]
            self.tries += 1
        else:
            self.state, lasts = self._start()
        self.until = now + lasts

    @property
    def ready(self):
        return self.state == "running" and bool(self.serving_since or not self.workload.probed)

    def _container_status(self, tells_cause):
        restarts, last = max(self.starts - 1, 0), self.exits[-1] if self.exits else None
        if self.state == "running":
            return kubelet.running(0, restarts, last, self.ready)
        if self.state == "exited":
            return kubelet.terminated(last, restarts, self.exits[-2] if restarts else None)
        cause = f": ErrImagePull: {self.error}" if tells_cause else ""
        reason, message = {
            "back-off": ("CrashLoopBackOff", "back-off 10s restarting failed container=app"),
            "pull-failed": ("ErrImagePull", self.error),
            "pull-back-off": ("ImagePullBackOff", f'Back-off pulling image "{self.image}"{cause}'),
            "misconfigured": ("CreateContainerConfigError", 'secret "credentials" not found'),
        }[self.state]
        return kubelet.waiting(reason, restarts, last, message)

    def news(self, pod, tells_cause):
        """The status to write, or None. The node controller may have marked the pod unready meanwhile."""
        summary = self.state, self.starts, self.ready, self.workload.init_backs_off
        if summary == self.reported and condition(pod) == str(self.ready):
            return None
        if self.was_ready != self.ready:
            self.was_ready, self.ready_changed = self.ready, time.time()
        self.reported = summary
        states = {"app": self._container_status(tells_cause)}
        since = time.time() - self.ready_changed
        status = kubelet.pod_status(pod["spec"], states, since, pod["metadata"]["creationTimestamp"])
        if self.workload.init_backs_off:
            status["initContainerStatuses"][0].update(kubelet.waiting("CrashLoopBackOff", 12, kubelet.exited(since=0)))
        return status

    def last_status(self, pod):
        """What a kubelet writes once it has stopped the pod, just before it deletes the object."""
        states = {"app": kubelet.terminated(kubelet.exited("Error", 143, since=0), max(self.starts - 1, 0))}
        return {**kubelet.pod_status(pod["spec"], states, 0, pod["metadata"]["creationTimestamp"]), "phase": "Failed"}


class Kubelets:
    """`tells_cause` is for kubelets that repeat the registry's error in ImagePullBackOff; older ones do not."""

    def __init__(self, side, machines, workloads, tells_cause):
        self.side, self.machines, self.workloads, self.tells_cause = side, list(machines), workloads, tells_cause
        self.containers = {}  # by the pod's UID
        self.longest_silence = 0  # of a machine that should have been heard
        self._boots, self._addresses, self._provisioned = {}, {}, set()
        self._over = threading.Event()
        self._heart = threading.Thread(target=self._renew_leases, daemon=True)
        self._heart.start()

    def _renew_leases(self):
        """On a thread and a connection of their own, so that no burst of pods delays them."""
        api, renewed = self.side.connect(), {}
        while not self._over.wait(waits.TICK):
            for machine in self.machines:
                now = time.monotonic()
                if not machine.heard or machine.name not in self._boots:
                    renewed.pop(machine, None)
                elif now >= renewed.get(machine, 0) + waits.HEARTBEAT:
                    with unless_overtaken():
                        api.patch(f"{NODE_LEASES}/{machine.name}", {"spec": {"renewTime": ago(0, True)}}, "kubelet")
                    self.longest_silence = max(self.longest_silence, time.monotonic() - renewed.get(machine, now))
                    renewed[machine] = now
        api.close()

    def _sync_node(self, machine):
        api, ready = self.side.api, str(machine.runtime_answers)
        node = self.side.nodes.get(machine.name)
        # A kubelet registers only when it starts.
        if not node and self._boots.get(machine.name) != machine.boots:
            node = api.post("/api/v1/nodes", manifests.node(machine), "kubelet")
            with unless_overtaken():
                api.post(NODE_LEASES, manifests.lease(node), "kubelet")
            self.side.note("Node", node)
        elif node and (condition(node) != ready or node["status"]["nodeInfo"]["bootID"] != str(machine.boots)):
            info = {"bootID": str(machine.boots)}
            status = {"status": {"conditions": kubelet.node_conditions(ready, 0, 0), "nodeInfo": info}}
            with unless_overtaken():
                self.side.note("Node", api.patch(f"/api/v1/nodes/{machine.name}/status", status, "kubelet"))
        self._boots[machine.name] = machine.boots

    def _sync_pod(self, pod, machine, now):
        metadata = pod["metadata"]
        uid, path = metadata["uid"], f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
        if "deletionTimestamp" in metadata:
            if not machine.slow:
                if container := self.containers.pop(uid, None):
                    self._report(pod, path, container.last_status(pod))
                self.side.api.delete(path, gracePeriodSeconds=0, preconditions={"uid": uid})
            return
        if uid not in self.containers:
            container = self.containers[uid] = Container(pod, self.workloads[metadata["labels"]["app"]], machine)
            container.advance(now)
            if container.error:
                event = manifests.pull_failure_event(
                    pod, f'Failed to pull image "{container.image}": {container.error}'
                )
                self.side.api.post(f"/api/v1/namespaces/{metadata['namespace']}/events", event, "kubelet")
        if status := self.containers[uid].news(pod, self.tells_cause):
            self._report(pod, path, status)

    def _report(self, pod, path, status):
        uid = pod["metadata"]["uid"]
        address = f"192.0.2.{self._addresses.setdefault(uid, len(self._addresses)) % 250 + 1}"
        body = {"metadata": {"uid": uid}, "status": {**status, "podIP": address, "podIPs": [{"ip": address}]}}
        self.side.note("Pod", self.side.api.patch(f"{path}/status", body, "kubelet"))

    def _provision(self):
        """The part of a CSI driver."""
        for claim in self.side.objects["PersistentVolumeClaim"].values():
            if claim["metadata"]["uid"] not in self._provisioned and claim["spec"]["storageClassName"] == "shared":
                self._provisioned.add(claim["metadata"]["uid"])
                self.side.api.post("/api/v1/persistentvolumes", manifests.provisioned_volume(claim))

    def tick(self):
        now = time.monotonic()
        self._provision()
        for machine in self.machines:
            if machine.heard:
                self._sync_node(machine)
        working = {machine.name: machine for machine in self.machines if machine.heard and machine.runtime_answers}
        known = {pod["metadata"]["uid"] for pod in self.side.pods.values()}
        for uid, container in list(self.containers.items()):
            machine = container.machine
            if not machine.powered or (uid not in known and machine.name in working and not machine.slow):
                del self.containers[uid]
            else:
                container.advance(now)
        for pod in list(self.side.pods.values()):
            if machine := working.get(pod["spec"].get("nodeName")):
                with unless_overtaken():
                    self._sync_pod(pod, machine, now)

    def serving(self, workload):
        return [each for each in self.containers.values() if each.workload is workload and each.serving_since]

    def writers(self):
        """The running containers of each volume."""
        found = defaultdict(list)
        for container in self.containers.values():
            for volume in container.volumes if container.state == "running" else []:
                found[volume].append(container)
        return found

    def close(self):
        self._over.set()
        self._heart.join()
