"""Handles on pods and nodes, with the kubelet's and the node controller's part played by the test.

reapd never takes a kubelet's timestamp as earlier than the object's creation, so every `since=` also makes
the object at least that old. It does not trust one that is earlier than what it has seen itself either:
for a change under a running daemon, use `since=0` and a short threshold.
"""

import json

from support import kubelet
from support.api import ApiError, unless_gone
from support.log_server import HANG
from support.timing import ago, seconds, wait_until

NOT_READY_TAINTS = {"False": "node.kubernetes.io/not-ready", "Unknown": "node.kubernetes.io/unreachable"}
NODE_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"


class Object:
    """Any Kubernetes object. Every method reads the cluster anew."""

    def __init__(self, cluster, collection, body):
        self.cluster = cluster
        self.api = cluster.api
        self.name = body["metadata"]["name"]
        self.namespace = body["metadata"].get("namespace")
        self.uid = body["metadata"]["uid"]
        self.resource = collection.rsplit("/", 1)[1]
        self.path = f"{collection}/{self.name}"
        self.ref = f"{self.resource[:-1]}/{self.name}"  # as reapctl and kubectl take it

    def __repr__(self):
        return self.ref

    def get(self):
        return self.api.get(self.path)

    def exists(self):
        """False also when another object has taken the name."""
        found = self.api.find(self.path)
        return found is not None and found["metadata"]["uid"] == self.uid

    def patch(self, body, manager="lab"):
        self.api.patch(self.path, body, manager)
        return self

    def labels(self):
        return self.get()["metadata"].get("labels", {})

    def annotations(self):
        return self.get()["metadata"].get("annotations", {})

    def finalizers(self):
        return self.get()["metadata"].get("finalizers", [])

    def label(self, labels):
        return self.patch({"metadata": {"labels": labels}})

    def annotate(self, annotations):
        return self.patch({"metadata": {"annotations": annotations}})

    def set_finalizers(self, *finalizers):
        return self.patch({"metadata": {"finalizers": finalizers}})

    def delete(self, grace=None):
        self.api.delete(self.path, gracePeriodSeconds=grace)
        return self

    def events(self):
        """The Events that reapd has written about this object."""
        found = self.api.list("/api/v1/events", fieldSelector=f"involvedObject.uid={self.uid}")
        return [event for event in found if "reapd" in (event["source"].get("component"), event["reportingComponent"])]

    def owner_reference(self, controller=True):
        body = self.get()
        names = {"apiVersion": body["apiVersion"], "kind": body["kind"], "name": self.name}
        return {**names, "uid": self.uid, "controller": controller}

    def rewrite_metadata(self, **fields):
        """Changes, straight in etcd, metadata that the API server lets nobody set."""
        folder = "minions" if self.resource == "nodes" else self.resource
        key = "/".join(filter(None, ("/registry", folder, self.namespace, self.name)))

        def replace():
            body = self.get()
            body["metadata"].update(fields)
            revision = body["metadata"].pop("resourceVersion")
            return self.cluster.plane.etcd.replace(key, json.dumps(body), revision)

        wait_until(replace)
        return self

    def backdate(self, age):
        """Makes the object at least that old."""
        if seconds(age) and ago(age) < self.get()["metadata"]["creationTimestamp"]:
            self.rewrite_metadata(creationTimestamp=ago(age))
        return self


class Pod(Object):
    def __init__(self, cluster, collection, body, workload=None):
        super().__init__(cluster, collection, body)
        self.workload = workload
        self.spec = body["spec"]
        self.container = self.spec["containers"][0]["name"]

    def bind(self, node=None):
        """Does the scheduler's work, unless the pod has a node."""
        if "nodeName" not in self.spec:
            node = node or self.cluster.default_node()
            binding = {"metadata": {"name": self.name}, "target": {"kind": "Node", "name": node.name}}
            self.api.post(f"{self.path}/binding", binding)
            self.spec["nodeName"] = node.name
        return self

    def report(self, states, since=0, **overrides):
        """Writes the status for container states from `kubelet`, by name. Readiness last changed `since` ago."""
        self.bind().backdate(since)
        status = kubelet.pod_status(self.spec, states, since, self.get()["metadata"]["creationTimestamp"])
        self.api.patch(f"{self.path}/status", {"status": {**status, **overrides}}, "kubelet")
        if self.workload:
            self.workload.settle()
        return self

    def healthy(self, since="1h"):
        return self.report({}, since)

    def crash_loop(self, restarts=12, since="1h", container=None, exit_code=1, message=None):
        """With these defaults, the default CrashLoop rule finds it due. `container` may be an init container."""
        last = kubelet.exited("Error", exit_code, min(seconds(since), 10), message)
        state = kubelet.waiting("CrashLoopBackOff", restarts, last, "back-off 5m0s restarting failed container")
        return self.report({container or self.container: state}, since)

    def waiting(self, reason, since="1h", container=None, message=None):
        """A container that has never started: CreateContainerConfigError, ContainerCreating and the like."""
        return self.report({container or self.container: kubelet.waiting(reason, message=message)}, since)

    def pull_failure(self, since="1h", reason="ImagePullBackOff", cause=kubelet.NO_SUCH_TAG):
        """Before 1.32 a kubelet leaves the cause out of a back-off's message, as with `cause=None`."""
        image = self.spec["containers"][0]["image"]
        message = f'Back-off pulling image "{image}"'
        if cause:
            error = kubelet.pull_error(image, cause)
            message = f"{message}: ErrImagePull: {error}" if reason == "ImagePullBackOff" else error
        return self.waiting(reason, since, message=message)

    def oom_loop(self, restarts=20, last_exit="1m", container=None, reason="OOMKilled", started=True):
        """Running and Ready again after each death, so that it never waits in CrashLoopBackOff."""
        state = kubelet.running(last_exit, restarts, kubelet.exited(reason, 137, last_exit), started=started)
        return self.backdate(seconds(last_exit) + 86400).report({container or self.container: state}, last_exit)

    def _finish(self, run, since, **status):
        return self.report({each["name"]: kubelet.terminated(run) for each in self.spec["containers"]}, since, **status)

    def evicted(self, since="1m"):
        run = kubelet.exited("ContainerStatusUnknown", 137, since)
        return self._finish(run, since, phase="Failed", reason="Evicted", message="The node was low on memory.")

    def exited(self):
        """Its containers have ended, and its kubelet has not yet given it a final phase."""
        return self._finish(kubelet.exited("Error", 143), "10s")

    def failed(self, exit_code=1):
        return self._finish(kubelet.exited("Error", exit_code, 0), 0, phase="Failed")

    def unschedulable(self, since="1h"):
        refused = {
            "type": "PodScheduled",
            "status": "False",
            "reason": "Unschedulable",
            "lastTransitionTime": ago(since),
        }
        self.backdate(since).api.patch(f"{self.path}/status", {"status": {"conditions": [refused]}}, "kube-scheduler")
        return self

    def succeeded(self, since="1m"):
        return self._finish(kubelet.exited("Completed", 0, since), since, phase="Succeeded")

    def terminating(self, overdue="5m"):
        """Deleted, with a deadline that passed that long ago. For a deadline ahead, use delete(grace=N)."""
        self.bind().backdate(seconds(overdue) + 60).delete(grace=30).rewrite_metadata(deletionTimestamp=ago(overdue))
        if self.workload:
            self.workload.settle()
        return self

    def set_log(self, text, container=None, previous=True):
        """What `pods/log` gives for the run before this one, or for the present one."""
        log = text.encode() if isinstance(text, str) else text
        self.cluster.plane.log_server.logs[self.namespace, self.name, container or self.container, previous] = log
        return self

    def hang_log(self):
        return self.set_log(HANG).set_log(HANG, previous=False)


class Node(Object):
    def taints(self):
        """As kubectl spells them: "key=value:Effect" or "key:Effect"."""
        return [
            f"{taint['key']}{'=' if taint.get('value') else ''}{taint.get('value', '')}:{taint['effect']}"
            for taint in self.get()["spec"].get("taints", [])
        ]

    def _replace_taints(self, keys, added):
        """On condition, since reapd may be changing the list too."""
        while True:
            node = self.get()
            kept = [taint for taint in node["spec"].get("taints", []) if taint["key"] not in keys]
            unchanged = {"resourceVersion": node["metadata"]["resourceVersion"]}
            try:
                return self.patch({"metadata": unchanged, "spec": {"taints": kept + added}})
            except ApiError as error:
                if error.code != 409:
                    raise

    def taint(self, key, value=None, effect="NoSchedule"):
        return self._replace_taints([key], [{"key": key, "value": value, "effect": effect}])

    def untaint(self, key):
        return self._replace_taints([key], [])

    def cordon(self):
        self.patch({"spec": {"unschedulable": True}}, "kubectl-cordon")
        return self.taint("node.kubernetes.io/unschedulable")

    def heartbeat(self, since=0, lasts=40):
        """Renews the node's Lease, which then lasts so many seconds. Nothing renews it in the background."""
        spec = {"holderIdentity": self.name, "leaseDurationSeconds": lasts, "renewTime": ago(since, micro=True)}
        owner = {"apiVersion": "v1", "kind": "Node", "name": self.name, "uid": self.uid}
        # With its owner, or the garbage collector would take it for the Lease of an earlier node of this name.
        lease = {"metadata": {"name": self.name, "ownerReferences": [owner]}, "spec": spec}
        with unless_gone():
            self.api.patch(f"{NODE_LEASES}/{self.name}", lease, "kubelet")
            return self
        self.api.post(NODE_LEASES, lease, "kubelet")
        return self

    def _report(self, ready, since, silence=0):
        self.backdate(max(seconds(since), silence)).heartbeat(silence)
        conditions = kubelet.node_conditions(ready, since, silence)
        self.api.patch(f"{self.path}/status", {"status": {"conditions": conditions}}, "kubelet")
        key = NOT_READY_TAINTS.get(ready)
        added = [{"key": key, "effect": effect, "timeAdded": ago(since)} for effect in ("NoSchedule", "NoExecute")]
        return self._replace_taints(NOT_READY_TAINTS.values(), added if key else [])

    def machine(self, address=None, **node_info):
        """What its kubelet says of the machine: an address, `systemUUID` or `machineID`."""
        addresses = {"addresses": [{"type": "InternalIP", "address": address}]} if address else {}
        self.api.patch(f"{self.path}/status", {"status": {"nodeInfo": node_info, **addresses}}, "kubelet")
        return self

    def ready(self, since=0):
        return self._report("True", since)

    def not_ready(self, since="1h"):
        """Ready=False, from a kubelet that is alive."""
        return self._report("False", since)

    def unreachable(self, since="1h"):
        """Ready=Unknown, 50 s after the last heartbeat. Its pods turn unready, but their containers freeze."""
        self._report("Unknown", since, silence=seconds(since) + 50)
        for pod in self.pods():
            with unless_gone():
                conditions = pod.get()["status"].get("conditions", [])
                for condition in conditions:
                    if condition["type"] == "Ready" and condition["status"] == "True":
                        condition.update(status="False", lastTransitionTime=ago(since))
                        self.api.patch(f"{pod.path}/status", {"status": {"conditions": conditions}})
        self.cluster.settle()
        return self

    def terminating(self, *finalizers, since="1h"):
        self.set_finalizers(*finalizers).backdate(since).delete()
        return self.rewrite_metadata(deletionTimestamp=ago(since))

    def pods(self):
        found = self.api.list("/api/v1/pods", fieldSelector=f"spec.nodeName={self.name}")
        return [Pod(self.cluster, f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods", pod) for pod in found]
