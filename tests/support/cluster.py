"""One test's view of a control plane: it makes objects, and says what reapd sent.

Names are "namespace/name", and a namespace is made when it is first named. The `**pod` options are
those of pod_spec().
"""

import time
import uuid

from support import accounts, audit
from support.api import unless_gone
from support.control_plane import SYSTEM_NAMESPACES
from support.objects import NODE_LEASES, Node, Object, Pod
from support.workloads import CronJob, Deployment, Job, StatefulSet

RARELY = "0 0 29 2 *"


def pod_spec(name, image=None, containers=("app",), init=(), sidecars=(), claims=(), node=None, pod_spec=None):
    """`containers`, `init` and `sidecars` are names; `claims` come from Cluster.claim(); `pod_spec` adds fields."""
    image = image or f"registry.example/{name}:1"
    return {
        "containers": [{"name": each, "image": image} for each in containers],
        "initContainers": [
            *({"name": each, "image": image} for each in init),
            *({"name": each, "image": image, "restartPolicy": "Always"} for each in sidecars),
        ],
        "volumes": [{"name": claim.name, "persistentVolumeClaim": {"claimName": claim.name}} for claim in claims],
        "nodeName": node and node.name,
        **(pod_spec or {}),
    }


def volumes(*sources):
    """A `pod_spec` with those volume sources."""
    return {"volumes": [{"name": f"v{number}", **source} for number, source in enumerate(sources)]}


def host_path(path):
    return {"hostPath": {"path": path}}


def foreign_owner(kind, name="owner", controller=True):
    """An owner that need not exist: the garbage collector does not know its API group, so it keeps the object."""
    reference = {"apiVersion": "lab.example/v1", "kind": kind, "name": name}
    return {**reference, "uid": str(uuid.uuid4()), "controller": controller}


class Cluster:
    def __init__(self, plane):
        self.plane = plane
        self.api = plane.api
        self.kubeconfig = plane.reapd_kubeconfig
        self.admin_kubeconfig = plane.admin_kubeconfig
        self._namespaces = set(SYSTEM_NAMESPACES)
        self._workloads = []
        self._default_node = None
        self.forget_requests()

    # What reapd and reapctl sent

    def forget_requests(self):
        log = self.plane.audit_log
        self._audit_offset = log.stat().st_size if log.exists() else 0
        self._audit_since = time.time()

    def requests(self):
        """Every request of this test, reads too, as audit.Request."""
        log = self.plane.audit_log
        logged = audit.read_requests(log, self._audit_offset) if log.exists() else []
        # The server logs a request after its reply, and a watch again when it ends, so earlier ones can come late.
        return [each for each in logged if each.received >= self._audit_since]

    def writes(self, events=False):
        """The writes of this test, refused ones too, in order. Events only if asked for."""
        return [each for each in self.requests() if each.is_write and (events or each.resource != "events")]

    def written(self, events=False):
        """The same as sorted text: ["delete pods shop/api", "patch deployments shop/web"]."""
        return sorted(map(str, self.writes(events)))

    def account(self, without=(), namespaces=None):
        """A kubeconfig with reapd's rights, less some ("nodes", "delete pods") or only in some namespaces."""
        for name in namespaces or []:
            self.namespace(name)
        return self.plane.account(accounts.rules(without), namespaces)

    # What is left

    def down(self):
        """The names of the workloads that are at zero or suspended."""
        paths = ("/apis/apps/v1/deployments", "/apis/apps/v1/statefulsets", "/apis/batch/v1/cronjobs")
        found = [workload for path in paths for workload in self.api.list(path)]
        stopped = [each for each in found if each["spec"].get("replicas") == 0 or each["spec"].get("suspend")]
        return {each["metadata"]["name"] for each in stopped}

    def pod_names(self):
        return {pod["metadata"]["name"] for pod in self.api.list("/api/v1/pods")}

    def node_names(self):
        """Without those of bystanders()."""
        return {node["metadata"]["name"] for node in self.api.list("/api/v1/nodes", labelSelector="!bystander")}

    # Objects

    def create(self, collection, body, handle=Object, manager="lab"):
        return handle(self, collection, self.api.post(collection, body, manager))

    def find(self, collection, name, handle=Object):
        body = self.api.find(f"{collection}/{name}")
        return body and handle(self, collection, body)

    def namespace(self, name, labels=None, annotations=None):
        if name not in self._namespaces:
            self._namespaces.add(name)
            self.create("/api/v1/namespaces", {"metadata": {"name": name}})
        namespace = self.find("/api/v1/namespaces", name)
        if labels or annotations:
            namespace.patch({"metadata": {"labels": labels or {}, "annotations": annotations or {}}})
        return namespace

    def _create_in_namespace(self, prefix, resource, full_name, handle, spec, **metadata):
        namespace, name = full_name.split("/")
        if namespace not in self._namespaces:
            self.namespace(namespace)
        body = {"metadata": {"name": name, **metadata}, "spec": spec}
        return self.create(f"{prefix}/namespaces/{namespace}/{resource}", body, handle)

    def _replicated(self, resource, handle, full_name, replicas, spec, labels, annotations, owner, pod):
        name = full_name.split("/")[1]
        template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec(name, **pod)}
        spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template, **spec}
        metadata = {"labels": labels, "annotations": annotations, "ownerReferences": owner and [owner]}
        workload = self._create_in_namespace("/apis/apps/v1", resource, full_name, handle, spec, **metadata)
        self._workloads.append(workload)
        return workload

    def deployment(self, name, replicas=1, labels=None, annotations=None, owner=None, spec=None, **pod):
        return self._replicated("deployments", Deployment, name, replicas, spec or {}, labels, annotations, owner, pod)

    def statefulset(self, name, replicas=1, labels=None, annotations=None, owner=None, spec=None, **pod):
        spec = {"podManagementPolicy": "Parallel", **(spec or {})}
        return self._replicated("statefulsets", StatefulSet, name, replicas, spec, labels, annotations, owner, pod)

    @staticmethod
    def _job_spec(full_name, pod):
        template = {"spec": {"restartPolicy": "OnFailure", **pod_spec(full_name.split("/")[1], **pod)}}
        return {"backoffLimit": 1000, "template": template}

    def job(self, name, spec=None, **pod):
        spec = {**self._job_spec(name, pod), **(spec or {})}
        return self._create_in_namespace("/apis/batch/v1", "jobs", name, Job, spec)

    def cronjob(self, name, labels=None, annotations=None, spec=None, **pod):
        spec = {"schedule": RARELY, "jobTemplate": {"spec": self._job_spec(name, pod)}, **(spec or {})}
        metadata = {"labels": labels, "annotations": annotations}
        return self._create_in_namespace("/apis/batch/v1", "cronjobs", name, CronJob, spec, **metadata)

    def pod(self, name, owner=None, labels=None, annotations=None, finalizers=None, **pod):
        """A pod that no controller looks after. `owner` is a kind, such as "DaemonSet", or a list of references."""
        owners = [foreign_owner(owner)] if isinstance(owner, str) else owner
        metadata = {"labels": labels, "annotations": annotations, "finalizers": finalizers, "ownerReferences": owners}
        spec = pod_spec(name.split("/")[1], **pod)
        return self._create_in_namespace("/api/v1", "pods", name, Pod, spec, **metadata)

    def stuck_pod(self, name, overdue="5m", owner="ReplicaSet", **options):
        """With these defaults, the default StuckPods rule finds it due."""
        return self.pod(name, owner, **options).healthy().terminating(overdue)

    def mirror_pod(self, name, node, **options):
        annotations = {"kubernetes.io/config.mirror": "5e" * 16, "kubernetes.io/config.source": "file"}
        return self.pod(name, [node.owner_reference()], annotations=annotations, node=node, **options).healthy()

    def node(self, name, age="2d", labels=None, annotations=None, spec=None):
        """A node that has been Ready since it registered, `age` ago."""
        labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", **(labels or {})}
        room = {"cpu": "8", "memory": "32Gi", "pods": "110"}
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}, {"type": "Hostname", "address": name}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self.plane.log_server.server_port}},
            "capacity": room,
            "allocatable": room,
        }
        metadata = {"name": name, "labels": labels, "annotations": annotations}
        body = {"metadata": metadata, "spec": spec or {}, "status": status}
        # The garbage collector may be about to delete the Lease of an earlier node of this name.
        with unless_gone():
            self.api.delete(f"{NODE_LEASES}/{name}")
        return self.create("/api/v1/nodes", body, Node, "kubelet").ready(since=age)

    def nodes(self, count, prefix="metal", **options):
        return [self.node(f"{prefix}-{number}", **options) for number in range(1, count + 1)]

    def bystanders(self, count=1):
        """Healthy workers that no rule touches, so that a dead node is not most of the cluster."""
        return self.nodes(count, "bystander", labels={"bystander": "", "reapd/ignore": "true"})

    def find_node(self, name):
        return self.find("/api/v1/nodes", name, Node)

    def default_node(self):
        """Where pods run unless a test says otherwise. It exists only once a pod needs it."""
        self._default_node = self._default_node or self.node("worker")
        return self._default_node

    def claim(self, name, local_to=None, attached_to=None):
        """A claim bound to the volume pv-NAME: on network storage, or on a disk of the node `local_to`."""
        volume_name = f"pv-{name.split('/')[1]}"
        size = {"storage": "1Gi"}
        shared = {"accessModes": ["ReadWriteOnce"], "storageClassName": "lab"}
        spec = {**shared, "resources": {"requests": size}, "volumeName": volume_name}
        claim = self._create_in_namespace("/api/v1", "persistentvolumeclaims", name, Object, spec)

        source = {"csi": {"driver": "csi.lab.example", "volumeHandle": volume_name}}
        if local_to:
            pin = {"key": "kubernetes.io/hostname", "operator": "In", "values": [local_to.name]}
            affinity = {"required": {"nodeSelectorTerms": [{"matchExpressions": [pin]}]}}
            source = {"local": {"path": "/mnt/disk"}, "nodeAffinity": affinity}
        reference = {"namespace": claim.namespace, "name": claim.name, "uid": claim.uid}
        spec = {**shared, **source, "capacity": size, "claimRef": reference}
        claim.volume = self.create("/api/v1/persistentvolumes", {"metadata": {"name": volume_name}, "spec": spec})
        for each in (claim, claim.volume):
            self.api.patch(f"{each.path}/status", {"status": {"phase": "Bound"}})

        if attached_to:
            source = {"persistentVolumeName": volume_name}
            spec = {"attacher": "csi.lab.example", "nodeName": attached_to.name, "source": source}
            body = {"metadata": {"name": f"csi-{volume_name}"}, "spec": spec}
            claim.attachment = self.create("/apis/storage.k8s.io/v1/volumeattachments", body)
            self.api.patch(f"{claim.attachment.path}/status", {"status": {"attached": True}})
        return claim

    def service(self, name, selector):
        spec = {"selector": selector, "ports": [{"port": 443}]}
        return self._create_in_namespace("/api/v1", "services", name, Object, spec)

    def settle(self):
        for workload in self._workloads:
            workload.settle()
