"""Writes tests/data/encodings.jsonl.gz: objects as a real API server sends them, in JSON and in protobuf.

    PYTHONPATH=tests python3 tests/unit/capture_encodings.py

It has every recorded object, and samples that set each field of src/view/wire.proto. Run it again when
test_view_encodings says that a field is never set.
"""

import base64
import contextlib
import gzip
import json
import subprocess
import uuid

from support.control_plane import ControlPlane
from support.paths import ROOT

DATA = ROOT / "tests" / "data"
KINDS = {
    "Namespace": ("v1", "namespaces"),
    "Node": ("v1", "nodes"),
    "Pod": ("v1", "pods"),
    "PersistentVolume": ("v1", "persistentvolumes"),
    "Deployment": ("apps/v1", "deployments"),
    "ReplicaSet": ("apps/v1", "replicasets"),
    "StatefulSet": ("apps/v1", "statefulsets"),
    "Job": ("batch/v1", "jobs"),
    "CronJob": ("batch/v1", "cronjobs"),
    "HorizontalPodAutoscaler": ("autoscaling/v1", "horizontalpodautoscalers"),
    "VolumeAttachment": ("storage.k8s.io/v1", "volumeattachments"),
    "Lease": ("coordination.k8s.io/v1", "leases"),
    "Service": ("v1", "services"),
    "PersistentVolumeClaim": ("v1", "persistentvolumeclaims"),
    "Event": ("v1", "events"),
    "ValidatingWebhookConfiguration": ("admissionregistration.k8s.io/v1", "validatingwebhookconfigurations"),
    "MutatingWebhookConfiguration": ("admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations"),
    "APIService": ("apiregistration.k8s.io/v1", "apiservices"),
    "CustomResourceDefinition": ("apiextensions.k8s.io/v1", "customresourcedefinitions"),
}
CALLERS = {"ValidatingWebhookConfiguration", "MutatingWebhookConfiguration", "APIService", "CustomResourceDefinition"}
CLUSTER_SCOPED = {"Namespace", "Node", "PersistentVolume", "VolumeAttachment", *CALLERS}
ETCD_FOLDERS = {
    "nodes": "minions",
    "services": "services/specs",
    "apiservices": "apiregistration.k8s.io/apiservices",
    "customresourcedefinitions": "apiextensions.k8s.io/customresourcedefinitions",
}
DISKS = [
    "gcePersistentDisk",
    "awsElasticBlockStore",
    "iscsi",
    "persistentVolumeClaim",
    "rbd",
    "flexVolume",
    "cinder",
    "flocker",
    "fc",
    "vsphereVolume",
    "azureDisk",
    "photonPersistentDisk",
    "portworxVolume",
    "scaleIO",
    "storageos",
    "ephemeral",
    "nfs",
    "glusterfs",
    "cephfs",
    "azureFile",
    "csi",
]
NO_DISKS = ["hostPath", "emptyDir", "gitRepo", "secret", "downwardAPI", "configMap", "projected", "image"]
MARK = "crashloop-operator.lauger.de/"
SECRET = "hunter2"  # test_redact looks for it


def minute(number):
    return f"2026-01-01T00:{number:02}:00Z"


def sample(kind, name, spec=None, status=None, **metadata):
    metadata = {
        "name": name,
        "uid": str(uuid.uuid5(uuid.NAMESPACE_URL, f"{kind}/{name}")),
        "creationTimestamp": minute(1),
        **({} if kind in CLUSTER_SCOPED else {"namespace": "sample"}),
        **metadata,
    }
    metadata["annotations"] = {"example.com/token": SECRET, **metadata.get("annotations", {})}
    return {"apiVersion": KINDS[kind][0], "kind": kind, "metadata": metadata, "spec": spec, "status": status}


def owner(kind, name, controller=True):
    uid = str(uuid.uuid5(uuid.NAMESPACE_URL, f"{kind}/{name}"))
    return {"apiVersion": "v1", "kind": kind, "name": name, "uid": uid, "controller": controller}


def manager(name, at, fields, subresource=""):
    entry = {"manager": name, "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1"}
    return {**entry, "time": minute(at), "fieldsV1": fields, "subresource": subresource}


def condition(kind, status, at):
    return {"type": kind, "status": status, "lastTransitionTime": minute(at), "message": SECRET}


def requirement(key, operator, *values):
    return {"key": key, "operator": operator, "values": values}


def pod_spec(**more):
    private = {"env": [{"name": "PASSWORD", "value": SECRET}], "command": [SECRET], "args": [SECRET]}
    probe = {"exec": {"command": [SECRET]}}
    rule = {"action": "Restart", "exitCodes": {"operator": "In", "values": [3]}}
    private.update(livenessProbe=probe, startupProbe=probe, restartPolicyRules=[rule])
    return {
        "containers": [{"name": "app", "image": "web:2", **private}, {"name": "log", "image": "tail:1"}],
        "initContainers": [{"name": "proxy", "image": "envoy:1", "restartPolicy": "Always", **private}],
        **more,
    }


def pods():
    ended = {"exitCode": 137, "reason": "OOMKilled", "message": SECRET, "startedAt": minute(3), "finishedAt": minute(4)}
    crashing = {
        "name": "app",
        "state": {"waiting": {"reason": "CrashLoopBackOff", "message": f"back-off\0{SECRET}"}},
        "lastState": {"terminated": ended},
        "restartCount": 12,
        "started": False,
    }
    status = {
        "phase": "Running",
        "conditions": [condition("Ready", "False", 6), condition("ContainersReady", "False", 5)],
        "containerStatuses": [crashing],
        "initContainerStatuses": [
            {"name": "proxy", "state": {"running": {"startedAt": minute(2)}}, "started": True, "ready": True}
        ],
    }
    yield sample(
        "Pod",
        "crashing",
        pod_spec(nodeName="metal-1", restartPolicy="OnFailure"),
        status,
        labels={"app": "web", "empty": ""},
        deletionTimestamp=minute(7),
        finalizers=["example.com/hold"],
        ownerReferences=[owner("DaemonSet", "agent", False), owner("ReplicaSet", "web-1")],
    )
    mirror = {"kubernetes.io/config.mirror": "5e", "reapd/ignore": "true"}
    yield sample("Pod", "mirror", pod_spec(), {"phase": "Succeeded"}, annotations=mirror)
    pinned = pod_spec(nodeSelector={"kubernetes.io/hostname": "metal-2"})
    yield sample(
        "Pod",
        "osd",
        pinned,
        {"conditions": [{**condition("PodScheduled", "False", 2), "reason": "Unschedulable"}]},
        labels={"app": "rook-ceph-osd"},
    )
    host = {"matchExpressions": [requirement("kubernetes.io/hostname", "In", "metal-3")]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [host]}}
    toleration = {"key": "disk", "operator": "Equal", "value": "bad", "effect": "NoExecute", "tolerationSeconds": 5}
    mounts = [{"name": "books", "mountPath": "/a", "readOnly": True}, {"name": "data", "mountPath": "/b"}]
    stateful = {
        "containers": [{"name": "app", "image": "web:2", "volumeMounts": mounts}],
        "affinity": {"nodeAffinity": required},
        "tolerations": [toleration, {"operator": "Exists"}],
        "volumes": [
            {"name": "books", "hostPath": {"path": "/srv/books"}},
            {"name": "data", "hostPath": {"path": "/srv/data", "type": "Directory"}},
            {"name": "db", "persistentVolumeClaim": {"claimName": "db"}},
            {"name": "keys", "csi": {"driver": "secrets-store.csi.k8s.io"}},
        ],
    }
    missing = {"waiting": {"reason": "ErrImagePull", "message": f"{SECRET}/web:2: not found"}}
    status = {
        "containerStatuses": [{"name": "app", "state": missing}],
        "ephemeralContainerStatuses": [{"name": "debug", "state": {"running": {}}}],
    }
    yield sample("Pod", "disk-and-more", stateful, status, annotations={"karpenter.sh/do-not-disrupt": "true"})
    for prefix, sources in (("disk", DISKS), ("no-disk", NO_DISKS)):
        for source in sources:
            yield sample("Pod", f"{prefix}-{source.lower()}", pod_spec(volumes=[{"name": "data", source: {}}]))


def workloads():
    template = {
        "metadata": {"annotations": {"token": SECRET}},
        "spec": pod_spec(priorityClassName="system-node-critical"),
    }
    expressions = [requirement("tier", "In", "a", "b"), requirement("canary", "DoesNotExist")]
    selector = {"matchLabels": {"app": "web"}, "matchExpressions": expressions}
    spec = {"replicas": 3, "selector": selector, "template": template}
    status = {"observedGeneration": 7, "replicas": 4, "updatedReplicas": 2, "readyReplicas": 1}
    replicas = {"f:spec": {"f:replicas": {}}}
    managers = [
        manager("argocd", 3, replicas),
        manager("keda", 2, replicas, "scale"),
        manager("helm", 4, {"f:spec": {"f:template": {f'k:{{"name":"{SECRET}"}}': {}, "f:replicas": {}}}}),
        manager("kube-controller-manager", 5, {"f:status": {"f:replicas": {}}}, "status"),
    ]
    yield sample("Deployment", "web", spec, status, generation=7, managedFields=managers)
    yield sample("ReplicaSet", "web-1", spec, labels={"app": "web"}, ownerReferences=[owner("Deployment", "web")])

    marks = {
        "scaled-down-reason": "why",
        "scaled-down-at": minute(8),
        "scaled-down-by": "web",
        "previous-replicas": "3",
    }
    annotations = {"reapd/intent": "token", **{MARK + key: value for key, value in marks.items()}}
    held = {"annotations": annotations, "managedFields": [manager("reapd", 8, replicas)]}
    yield sample("Deployment", "held", {**spec, "replicas": 0}, **held)

    claims = {
        "podManagementPolicy": "OrderedReady",
        "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 2}},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}}],
        "persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete", "whenDeleted": "Retain"},
    }
    yield sample(
        "StatefulSet",
        "db",
        {**spec, **claims},
        {**status, "updatedReplicas": 4, "updateRevision": "db-5e"},
        generation=7,
    )

    managers = [
        manager("flux", 2, {"f:spec": {"f:suspend": {}}}),
        manager("helm", 3, {"f:spec": {"f:jobTemplate": {"f:spec": {"f:suspend": {}}}}}),
    ]
    nightly = {"schedule": "0 0 * * *", "suspend": True, "jobTemplate": {"spec": {"template": template}}}
    nightly.update(timeZone="Europe/Berlin", startingDeadlineSeconds=90, concurrencyPolicy="Forbid")
    runs = {"lastScheduleTime": minute(5), "lastSuccessfulTime": minute(6)}
    yield sample("CronJob", "nightly", nightly, runs, managedFields=managers)
    done = {"conditions": [condition("Complete", "True", 9)]}
    yield sample("Job", "nightly-1", {"template": template}, done, ownerReferences=[owner("CronJob", "nightly")])
    target = {"scaleTargetRef": {"kind": "StatefulSet", "name": "db"}, "maxReplicas": 5}
    yield sample("HorizontalPodAutoscaler", "db", target, ownerReferences=[owner("ScaledObject", "db")])


def machines():
    spec = {
        "podCIDR": "10.1.0.0/24",
        "podCIDRs": ["10.1.0.0/24", "fd00::/64"],
        "providerID": "metal://1",
        "unschedulable": True,
        "taints": [{"key": "disk", "value": "bad", "effect": "NoExecute", "timeAdded": minute(4)}],
    }
    ready = {**condition("Ready", "Unknown", 3), "lastHeartbeatTime": minute(2), "reason": "NodeStatusUnknown"}
    status = {
        "conditions": [condition("DiskPressure", "True", 9), ready],
        "addresses": [{"type": "InternalIP", "address": "192.0.2.1"}],
        "nodeInfo": {"machineID": "5e5e", "systemUUID": "4c4c", "bootID": "b007"},
    }
    yield sample("Node", "dead", spec, status, finalizers=["example.com/hold"], annotations={"keep": "true"})

    terms = [
        {"matchExpressions": [requirement("zone", "NotIn", "a"), requirement("disks", "Gt", "2")]},
        {"matchFields": [requirement("metadata.name", "In", "metal-1")]},
    ]
    volume = {"local": {"path": f"/{SECRET}"}, "nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}
    yield sample("PersistentVolume", "local", volume, {"phase": "Bound"})
    volume = {"hostPath": {"path": "/srv"}, "claimRef": {"namespace": "sample", "name": "db", "uid": "1"}}
    yield sample("PersistentVolume", "host", volume, {"phase": "Bound"})
    yield sample("VolumeAttachment", "attached", {"attacher": "csi", "nodeName": "metal-1", "source": {}})
    yield sample("Lease", "metal-1", {"renewTime": "2026-01-01T00:05:00.900000Z"})


def looked_up():
    yield sample("Service", "hook", {"selector": {"app": "web"}, "externalName": "hook.example"})
    yield sample("PersistentVolumeClaim", "scratch", ownerReferences=[owner("Pod", "crashing")])
    about = {"namespace": "sample", "name": "crashing", "uid": owner("Pod", "crashing")["uid"]}
    pull = {"involvedObject": about, "message": "Failed to pull image: not found", "lastTimestamp": minute(3)}
    yield {**sample("Event", "pull"), **pull}

    service = {"namespace": "sample", "name": "hook"}
    webhooks = [{"clientConfig": {"service": service}}, {"clientConfig": {"url": "https://other.sample.svc:443/"}}]
    yield {**sample("ValidatingWebhookConfiguration", "validate"), "webhooks": webhooks}
    yield {**sample("MutatingWebhookConfiguration", "mutate"), "webhooks": webhooks[:1]}
    yield sample("APIService", "v1.lab.example", {"group": "lab.example", "version": "v1", "service": service})
    definition = {
        "group": "crd.example",
        "names": {"plural": "things", "kind": "Thing"},
        "conversion": {"strategy": "Webhook", "webhook": webhooks[0]},
    }
    yield sample("CustomResourceDefinition", "things.crd.example", definition)


def recorded():
    for path in sorted(DATA.glob("zoo*.jsonl.gz")):
        for line in gzip.decompress(path.read_bytes()).splitlines():
            body = json.loads(line)["object"]
            body["metadata"].pop("resourceVersion", None)
            if body["kind"] in KINDS:
                yield body


def without_envelope(body):
    """After the magic come two fields with a length each: the type, and the object."""
    position = 4
    for _ in range(2):
        position, size, shift = position + 1, 0, 0
        while True:
            byte = body[position]
            position, size, shift = position + 1, size | (byte & 0x7F) << shift, shift + 7
            if byte < 0x80:
                break
        position += size
    return body[position - size : position]


def capture(plane, body):
    """Goes straight into etcd, which takes any status and metadata."""
    version, resource = KINDS[body["kind"]]
    name, namespace = body["metadata"]["name"], body["metadata"].get("namespace")
    key = "/".join(filter(None, ["/registry", ETCD_FOLDERS.get(resource, resource), namespace, name]))
    prefix = "/api/v1" if version == "v1" else f"/apis/{version}"
    path = f"{prefix}/namespaces/{namespace}/{resource}/{name}" if namespace else f"{prefix}/{resource}/{name}"

    plane.etcd.write({key: json.dumps(body)})
    files = plane.directory
    curl = ["curl", "-sSf", "--cacert", files / "ca.crt", "--cert", files / "lab.crt", "--key", files / "lab.key"]
    reply = subprocess.check_output([*curl, "-H", "Accept: application/vnd.kubernetes.protobuf", plane.url + path])
    return {"object": plane.api.get(path), "protobuf": base64.b64encode(without_envelope(reply)).decode()}


def main():
    with contextlib.closing(ControlPlane(controllers=None)) as plane:
        bodies = [*pods(), *workloads(), *machines(), *recorded(), *looked_up()]
        lines = [json.dumps({"at": 1, "type": "ADDED", "object": capture(plane, body)}) + "\n" for body in bodies]
    (DATA / "encodings.jsonl.gz").write_bytes(gzip.compress("".join(lines).encode(), mtime=0))


if __name__ == "__main__":
    main()
