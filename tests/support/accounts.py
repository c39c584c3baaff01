"""Accounts for tests that need another than the one from `reapctl enroll`, mostly with a right left out."""

import base64

ENROLLED_USER = "system:serviceaccount:kube-system:reapd"

# That the enrolled account may remove from a node.
FINALIZERS = "example.com/drain"

READ = ["get", "list", "watch"]

RIGHTS = {
    ("", "namespaces"): READ,
    ("", "nodes"): [*READ, "create", "patch", "delete"],
    ("", "pods"): [*READ, "delete"],
    ("", "pods/log"): ["get"],
    ("", "pods/eviction"): ["create"],
    ("", "persistentvolumes"): READ,
    ("", "persistentvolumeclaims"): READ,
    ("", "configmaps"): ["get", "create", "update"],
    ("", "events"): ["list", "create", "patch"],
    ("", "services"): ["list"],
    ("admissionregistration.k8s.io", "validatingwebhookconfigurations"): ["list"],
    ("admissionregistration.k8s.io", "mutatingwebhookconfigurations"): ["list"],
    ("apiregistration.k8s.io", "apiservices"): ["list"],
    ("apiextensions.k8s.io", "customresourcedefinitions"): ["list"],
    ("events.k8s.io", "events"): ["create", "patch"],
    ("apps", "deployments"): [*READ, "patch"],
    ("apps", "statefulsets"): [*READ, "patch"],
    ("apps", "replicasets"): READ,
    ("batch", "cronjobs"): [*READ, "patch"],
    ("batch", "jobs"): [*READ, "delete"],
    ("apps", "controllerrevisions"): ["get"],
    ("autoscaling", "horizontalpodautoscalers"): READ,
    ("coordination.k8s.io", "leases"): [*READ, "create", "update"],
    ("storage.k8s.io", "volumeattachments"): READ,
    ("longhorn.io", "replicas"): ["list"],
    ("ceph.rook.io", "cephclusters"): ["list"],
    ("crashloop-operator.lauger.de", "crashlooppolicies"): READ,
    ("crashloop-operator.lauger.de", "crashlooppolicies/status"): ["patch", "update"],
}

RBAC = "/apis/rbac.authorization.k8s.io/v1"


def rules(without=()):
    """`without` holds resources ("nodes") or single rights ("delete nodes") to leave out."""
    found = []
    for (group, resource), verbs in RIGHTS.items():
        kept = [verb for verb in verbs if resource not in without and f"{verb} {resource}" not in without]
        if kept:
            found.append({"apiGroups": [group], "resources": [resource], "verbs": kept})
    return found


def grant(api, user, granted, namespace=None):
    """Gives a user rights, everywhere or in one namespace."""
    kind, prefix = ("Role", f"{RBAC}/namespaces/{namespace}") if namespace else ("ClusterRole", RBAC)
    metadata = {"name": f"lab-{user}"}
    api.post(f"{prefix}/{kind.lower()}s", {"metadata": metadata, "rules": granted})
    binding = {"roleRef": {"kind": kind, **metadata}, "subjects": [{"kind": "User", "name": user}]}
    api.post(f"{prefix}/{kind.lower()}bindings", {"metadata": metadata, **binding})


def has_right(api, user, rule, namespace=None):
    right = {"group": rule["apiGroups"][0], "resource": rule["resources"][0], "verb": rule["verbs"][0]}
    review = {"spec": {"user": user, "resourceAttributes": {**right, "namespace": namespace}}}
    return api.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"]["allowed"]


def provide_token(api):
    """Does beforehand, in a cluster without controllers, what the token controller does for `reapctl enroll`."""
    system = "/api/v1/namespaces/kube-system"
    labels = {"reapd/account": "reapd", "reapd/account-namespace": "kube-system"}
    api.post(f"{system}/serviceaccounts", {"metadata": {"name": "reapd", "labels": labels}})
    request = {"spec": {"expirationSeconds": 365 * 86400}}
    token = api.post(f"{system}/serviceaccounts/reapd/token", request)["status"]["token"]
    data = {"token": base64.b64encode(token.encode()).decode()}
    api.post(f"{system}/secrets", {"metadata": {"name": "reapd-token", "labels": labels}, "data": data})
