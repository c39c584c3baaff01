"""The objects of a storm, as the tools of a bare-metal cluster write them."""

import uuid

from support import ago, kubelet
from twin import waits

GROUP = "example.com/group"
CALM = "calm"  # the group of the machines that no story troubles
BMC = "example.com/bmc"
HOST_NAME = "kubernetes.io/hostname"
ONE_WRITER = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}

# By field manager.
DEPLOYERS = {
    "kubectl-client-side-apply": {},
    "helm": {
        "labels": {"app.kubernetes.io/managed-by": "Helm", "helm.sh/chart": "shop-1.2.0"},
        "annotations": {"meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": "shop"},
    },
    "argocd-controller": {
        "labels": {"app.kubernetes.io/instance": "shop", "app.kubernetes.io/managed-by": "Helm"},
        "annotations": {"argocd.argoproj.io/tracking-id": "shop:apps/Deployment:shop/web"},
    },
    "kustomize-controller": {
        "labels": {"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "flux-system"}
    },
}

SCRATCH_VOLUMES = [
    {"configMap": {"name": "settings"}},
    {"secret": {"secretName": "token"}},
    {"emptyDir": {}},
    {"emptyDir": {"medium": "Memory"}},
    {"projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}},
]

# The host paths of DaemonSets that keep nothing which the cluster needs.
NODE_AGENTS = {
    "calico-system/calico-node": ["/var/run/calico", "/var/lib/calico", "/opt/cni/bin", "/etc/cni/net.d"],
    "kube-flannel/kube-flannel-ds": ["/run/flannel", "/opt/cni/bin", "/etc/cni/net.d", "/run/xtables.lock"],
    "kube-system/cilium": ["/var/run/cilium", "/sys/fs/bpf", "/opt/cni/bin", "/lib/modules", "/run/xtables.lock"],
    "logging/fluent-bit": ["/var/log", "/var/lib/docker/containers", "/etc/machine-id"],
    "logging/promtail": ["/run/promtail", "/var/log/pods", "/var/lib/docker/containers"],
}


def host_paths(*paths):
    return [{"hostPath": {"path": path}} for path in paths]


def node(machine):
    room = {"cpu": "64", "memory": "256Gi", "pods": "110"}
    identity = uuid.uuid5(uuid.NAMESPACE_DNS, machine.name)
    status = {
        "capacity": room,
        "allocatable": room,
        "conditions": kubelet.node_conditions("True", 0, 0),
        # With no InternalIP, the API server calls nobody for logs.
        "addresses": [{"type": "Hostname", "address": machine.labels[HOST_NAME]}],
        "nodeInfo": {"machineID": identity.hex, "systemUUID": str(identity), "bootID": str(machine.boots)},
    }
    metadata = {"name": machine.name, "labels": machine.labels, "annotations": machine.annotations}
    return {"metadata": metadata, "status": status}


def owner(kind, body):
    return {"apiVersion": "v1", "kind": kind, "name": body["metadata"]["name"], "uid": body["metadata"]["uid"]}


def lease(node):
    name = node["metadata"]["name"]
    spec = {"holderIdentity": name, "leaseDurationSeconds": waits.LEASE, "renewTime": ago(0, micro=True)}
    return {"metadata": {"name": name, "ownerReferences": [owner("Node", node)]}, "spec": spec}


def claim(workload, storage_class="shared"):
    return {"metadata": {"labels": {"app": workload}}, "spec": {**ONE_WRITER, "storageClassName": storage_class}}


def _volume(name, storage_class, claim, **source):
    spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "storageClassName": storage_class}
    return {"metadata": {"name": name}, "spec": {**spec, "claimRef": claim, **source}}


def provisioned_volume(claim):
    name, reference = f"pvc-{claim['metadata']['uid']}", {"namespace": claim["metadata"]["namespace"]}
    source = {"driver": "nfs.csi.k8s.io", "volumeHandle": name}
    return _volume(name, "shared", {**reference, **owner("PersistentVolumeClaim", claim)}, csi=source)


def _among(key, *values):
    return {"matchExpressions": [{"key": key, "operator": "In", "values": values}]}


def local_volume(namespace, name, machine):
    affinity = {"required": {"nodeSelectorTerms": [_among(HOST_NAME, machine.labels[HOST_NAME])]}}
    return _volume(name, "local", {"namespace": namespace, "name": name}, local={"path": "/d"}, nodeAffinity=affinity)


def image(name, tag):
    return f"registry.example/{name}:{tag}"


def pod_template(name, tag="1", prefers=(), volumes=(), init=False, eviction=waits.EVICTION, labels=None, **spec):
    """Its pods go to the groups that it `prefers` while those have a Ready machine, and else to calm ones."""
    volumes = [{"name": f"volume-{number}", **source} for number, source in enumerate(volumes)]
    mounts = [{"name": volume["name"], "mountPath": f"/{volume['name']}"} for volume in volumes]
    affinity = {
        "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [_among(GROUP, CALM, *prefers)]},
        "preferredDuringSchedulingIgnoredDuringExecution": [
            {"weight": 100, "preference": _among(GROUP, *prefers or [CALM])}
        ],
    }
    toleration = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": eviction}
    usual = {
        "containers": [{"name": "app", "image": image(name, tag), "volumeMounts": mounts}],
        "initContainers": [{"name": "prepare", "image": image(name, "1")}] if init else [],
        "volumes": volumes,
        "serviceAccountName": "default",
        "affinity": {"nodeAffinity": affinity},
        "terminationGracePeriodSeconds": waits.TERMINATION_GRACE,
        "tolerations": [{"key": f"node.kubernetes.io/{key}", **toleration} for key in ("not-ready", "unreachable")],
    }
    return {"metadata": {"labels": {"app": name, **(labels or {})}}, "spec": {**usual, **spec}}


def workload(what, template, metadata, spec):
    usual = {"selector": {"matchLabels": {"app": what.name}}, "template": template}
    if what.kind != "DaemonSet":
        usual["replicas"] = what.replicas
    if what.kind == "StatefulSet":
        usual["serviceName"] = what.name
    return {"metadata": {"name": what.name, **metadata}, "spec": {**usual, **spec}}


def webhook(workload):
    """It is for Ingresses, of which a storm makes none, so it is never called."""
    rule = {"apiGroups": ["networking.k8s.io"], "apiVersions": ["v1"], "resources": ["ingresses"]}
    hook = {
        "name": "policy.example.com",
        "clientConfig": {"service": {"namespace": workload.namespace, "name": f"{workload.name}-service"}},
        "rules": [{**rule, "operations": ["CREATE"]}],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Fail",
    }
    return {"metadata": {"name": workload.name}, "webhooks": [hook]}


def service(workload):
    spec = {"selector": {"app": workload.name}, "ports": [{"port": 443}]}
    return {"metadata": {"name": f"{workload.name}-service"}, "spec": spec}


def pull_failure_event(pod, message):
    about = {**owner("Pod", pod), "namespace": pod["metadata"]["namespace"], "fieldPath": "spec.containers{app}"}
    return {
        "metadata": {"generateName": f"{about['name']}."},
        "involvedObject": about,
        "type": "Warning",
        "reason": "Failed",
        "message": message,
        "source": {"component": "kubelet", "host": pod["spec"]["nodeName"]},
        "firstTimestamp": ago(0),
        "lastTimestamp": ago(0),
        "count": 1,
    }
