"""What the token of an enrolled account cannot do. Every other cluster test shows what it can."""

import contextlib
import http.client
import json
import re
import ssl
import subprocess
from urllib.parse import urlparse

import pytest

from support import accounts, ini, wait_until
from support.api import ApiError, Connection
from support.cluster import foreign_owner, pod_spec
from support.proxy import refuse

BINDINGS = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
CONFIG_MAPS = "/api/v1/namespaces/kube-system/configmaps"
OUT_OF_SERVICE = {"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"}


@pytest.fixture(autouse=True)
def needs_admission_policies(control_plane):
    if not control_plane.has_admission_policies:
        pytest.skip("ValidatingAdmissionPolicy came with Kubernetes 1.30")


class Token(Connection):
    """Sends dry runs with the token of a kubeconfig."""

    def __init__(self, plane, kubeconfig):
        context = ssl.create_default_context(cafile=plane.directory / "ca.crt")
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        super().__init__(http.client.HTTPSConnection(urlparse(plane.url).netloc, context=context, timeout=60))
        self.headers = {"Authorization": "Bearer " + re.search(r"token: (\S+)", kubeconfig.read_text())[1]}

    def outcome(self, method, path, body, content_type="application/merge-patch+json"):
        """ "allowed", "RBAC", or the policy's own words."""
        try:
            self.request(
                method,
                f"{path}?dryRun=All&fieldManager=lab",
                body,
                content_type if method == "PATCH" else "application/json",
            )
        except ApiError as error:
            assert error.code == 403, error
            said = re.search(r'denied request: the account of reapd (.*?)","reason"', str(error))
            assert said or " cannot " in str(error), error
            return said[1].removeprefix("may not make these changes: ") if said else "RBAC"
        return "allowed"

    def patch(self, target, path, value):
        """`path` has its keys apart by spaces."""
        for key in reversed(path.split()):
            value = {key: value}
        return self.outcome("PATCH", target, value)


@pytest.fixture
def token(cluster):
    with contextlib.closing(Token(cluster.plane, cluster.kubeconfig)) as client:
        yield client


def confinement(reapd, status=0):
    [found] = [each for each in reapd.ctl.json("check", status=status)["findings"] if each["check"] == "confinement"]
    return "{result}: {message}".format(**found)


def test_on_a_workload_it_changes_only_the_count_and_its_own_annotations(cluster, token):
    marks = {"labels": {"team": "a"}, "annotations": {"note": "a", "reapd/ignore": "true"}}
    web, db = (
        make(f"kube-system/{name}", replicas=0, **marks)
        for make, name in ((cluster.deployment, "web"), (cluster.statefulset, "db"))
    )
    report = cluster.cronjob("kube-system/report", **marks)
    metadata = [
        ("labels team", "b", "~label:team"),
        ("labels team", None, "-label:team"),
        ("labels reapd/ignore", "true", "+label:reapd/ignore"),
        ("annotations note", "b", "~annotation:note"),
        ("annotations note", None, "-annotation:note"),
        ("annotations keel.sh/policy", "force", "+annotation:keel.sh/policy"),
        ("annotations x.reapd/a", "b", "+annotation:x.reapd/a"),
        ("annotations reapd/ignore", None, "-annotation:reapd/ignore"),
        ("annotations reapd/restart-threshold", "1", "+annotation:reapd/restart-threshold"),
        ("finalizers", ["example.com/hold"], "+finalizer:example.com/hold"),
        ("ownerReferences", [foreign_owner("Thing")], "+metadata.ownerReferences"),
        ("annotations reapd/intent", "b", "allowed"),
        ("annotations crashloop-operator.lauger.de/previous-replicas", "3", "allowed"),
    ]
    pod = [
        ("spec containers", [{"name": "app", "image": "other"}]),
        ("spec initContainers", [{"name": "first", "image": "other"}]),
        ("spec serviceAccountName", "admin"),
        ("spec volumes", [{"name": "root", "hostPath": {"path": "/"}}]),
        ("spec hostPID", True),
        ("spec nodeName", "master"),
        ("metadata annotations reapd/intent", "b"),
        ("metadata labels team", "b"),
    ]
    spec = [
        (web, "replicas", 3, "allowed"),
        (db, "replicas", 3, "allowed"),
        (report, "suspend", True, "allowed"),
        (web, "paused", True, "+spec.paused"),
        (web, "revisionHistoryLimit", 0, "~spec.revisionHistoryLimit"),
        (web, "strategy rollingUpdate maxSurge", 9, "~spec.strategy"),
        (db, "persistentVolumeClaimRetentionPolicy whenScaled", "Delete", "~spec.persistentVolumeClaimRetentionPolicy"),
        (db, "updateStrategy", {"type": "OnDelete", "rollingUpdate": None}, "~spec.updateStrategy"),
        (report, "schedule", "* * * * *", "~spec.schedule"),
        (report, "jobTemplate spec parallelism", 9, "~spec.jobTemplate"),
    ]
    cases = [(each, f"metadata {path}", value, said) for each in (web, db, report) for path, value, said in metadata]
    cases += [(each, f"spec template {path}", value, "~spec.template") for each in (web, db) for path, value in pod]
    cases += [(report, f"spec jobTemplate spec template {path}", value, "~spec.jobTemplate") for path, value in pod]
    cases += [(each, f"spec {path}", value, said) for each, path, value, said in spec]
    for workload, path, value, expected in cases:
        assert token.patch(workload.path, path, value) == expected, (workload.name, path)

    added = [{"op": "add", "path": "/spec/template/spec/hostPID", "value": True}]
    assert token.outcome("PATCH", web.path, added, "application/json-patch+json") == "~spec.template"
    both = {"spec": {"replicas": 0, "template": {"spec": {"hostPID": True}}}}
    assert token.outcome("PATCH", web.path, both, "application/strategic-merge-patch+json") == "~spec.template"
    assert {token.patch(f"{web.path}/{part}", "spec replicas", 1) for part in ("scale", "status")} == {"RBAC"}


def test_on_a_node_it_overwrites_nothing(cluster, token):
    kept = {"key": "pool", "value": "db", "effect": "NoSchedule"}
    node = cluster.node("metal-1", labels={"rack": "4"}, annotations={"note": "a"}, spec={"taints": [kept]})
    node.patch({"metadata": {"finalizers": ["other.example/hold"]}, "spec": {"taints": [kept]}})
    for path, value, expected in [
        ("metadata labels rack", "5", "~label:rack"),
        ("metadata labels rack", None, "-label:rack"),
        ("metadata annotations note", "b", "~annotation:note"),
        ("metadata annotations projectcalico.org/IPv4Address", "10.0.0.1", "+annotation:projectcalico.org/IPv4Address"),
        ("metadata finalizers", [], "-finalizer:other.example/hold"),
        ("metadata ownerReferences", [foreign_owner("Machine")], "+metadata.ownerReferences"),
        ("spec taints", [OUT_OF_SERVICE], "-taint:pool"),
        ("spec taints", [{**kept, "effect": "PreferNoSchedule"}], "-taint:pool"),
        ("spec taints", [kept, OUT_OF_SERVICE], "allowed"),
        ("metadata labels zone", "a", "allowed"),
        ("metadata annotations reapd/ignore", "true", "allowed"),
    ]:
        assert token.patch(node.path, path, value) == expected, path
    assert token.patch(f"{node.path}/status", "status phase", "Running") == "RBAC"

    def create(**fields):
        return token.outcome("POST", "/api/v1/nodes", {"metadata": {"name": "metal-2"}, **fields})

    assert create(spec={"taints": [kept]}) == "allowed"
    assert create(status={"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}]}) == "+status.addresses"
    assert create(status={"conditions": [{"type": "Ready", "status": "True"}]}) == "+status.conditions"
    assert create(status={"allocatable": {"pods": "110"}}) == "+status.allocatable"


def test_it_creates_only_its_own_objects_even_with_more_rights(cluster, token):
    for collection in (LEASES, CONFIG_MAPS):
        assert token.outcome("POST", collection, {"metadata": {"name": "reapd"}}) == "allowed"
        assert "named reapd" in token.outcome("POST", collection, {"metadata": {"name": "kube-scheduler"}})
        labelled = {"metadata": {"name": "reapd", "labels": {"plugin": "1"}}}
        assert token.outcome("POST", collection, labelled) == "+label:plugin"
        cluster.create(collection, {"metadata": {"name": "reapd"}})
        assert (
            token.outcome(
                "PUT",
                f"{collection}/reapd",
                {"metadata": {**cluster.api.get(f"{collection}/reapd")["metadata"], **labelled["metadata"]}},
            )
            == "+label:plugin"
        )
        other = cluster.create(collection, {"metadata": {"name": "other"}})
        assert token.outcome("PUT", other.path, other.get()) == "RBAC"

    def event(component):
        about = {"metadata": {"name": "reapd.1"}, "involvedObject": {"namespace": "default"}}
        body = {**about, "source": {"component": component}, "reportingComponent": component}
        return token.outcome("POST", "/api/v1/namespaces/default/events", body)

    assert (event("reapd"), "its own name" in event("kubelet")) == ("allowed", True)

    template = {"metadata": {"labels": {"a": "b"}}, "spec": pod_spec("x")}
    replicated = {"selector": {"matchLabels": {"a": "b"}}, "template": template}
    specs = {
        "/api/v1/namespaces/default/pods": template["spec"],
        "/apis/batch/v1/namespaces/default/jobs": {"template": {"spec": {**pod_spec("x"), "restartPolicy": "Never"}}},
        "/apis/apps/v1/namespaces/default/deployments": replicated,
        "/apis/apps/v1/namespaces/default/daemonsets": replicated,
    }

    def outcomes():
        return [token.outcome("POST", path, {"metadata": {"name": "x"}, "spec": spec}) for path, spec in specs.items()]

    assert outcomes() == ["RBAC"] * 4
    rules = [{"apiGroups": ["", "apps", "batch"], "resources": ["*"], "verbs": ["create"]}]
    accounts.grant(cluster.api, accounts.ENROLLED_USER, rules)
    wait_until(lambda: "RBAC" not in outcomes())
    assert outcomes() == [f"may not CREATE {path.rpartition('/')[2]}" for path in specs]


def test_check_tells_an_account_that_is_not_confined_and_enroll_confines_it(cluster, make_reapd):
    web, node = cluster.deployment("shop/web", replicas=0), cluster.node("metal-1")
    reapd = make_reapd()
    reapd.configure(ini.stuck_pods(), ini.crash_loop(Targets="Deployment"))
    file = reapd.directory / "clusters/prod"
    enroll = ("enroll", "prod", "--kubeconfig", cluster.admin_kubeconfig)
    assert "not confined" in reapd.ctl.run(*enroll, "--unconfined", "--account", "night").stderr
    found = confinement(reapd)
    assert found.startswith("warning: the account is not confined")
    assert all(words in found for words in ("pods of a Deployment", "finalizer on a node", "Event"))

    with contextlib.closing(Token(cluster.plane, file)) as token:
        assert token.patch(web.path, "spec template spec hostPID", True) == "allowed"
        assert reapd.ctl.json(*enroll)["confined"]
        assert confinement(reapd).startswith("ok")
        assert token.patch(web.path, "spec template spec hostPID", True) == "~spec.template"
        # No rule here removes nodes, so none is restored.
        assert token.patch(node.path, "metadata labels zone", "a") == "+label:zone"
        assert token.patch(node.path, "spec unschedulable", True) == "+spec.unschedulable"
        assert token.patch(node.path, "spec taints", [{"key": "a", "effect": "NoExecute"}]) == "+taint:a"
        assert token.patch(node.path, "spec taints", [OUT_OF_SERVICE]) == "allowed"

        cluster.api.patch(f"{BINDINGS}/reapd.kube-system.night", {"spec": {"validationActions": ["Audit"]}})
        wait_until(lambda: token.patch(web.path, "spec paused", True) == "allowed")
        assert confinement(reapd, status=1).startswith("problem: the account is no longer confined")
        reapd.ctl.run(*enroll)
        assert confinement(reapd).startswith("ok")
    assert web.get()["metadata"]["generation"] == 1


def test_what_rbac_prints_confines_the_account(cluster, make_reapd, tmp_path):
    reapd, web = make_reapd(), cluster.deployment("shop/web", replicas=0)
    kubectl = ["kubectl", "--kubeconfig", cluster.admin_kubeconfig, "--cache-dir", tmp_path]
    printed = reapd.ctl.run("rbac", "prod", "--account", "gitops").stdout
    subprocess.run([*kubectl, "apply", "-f", "-"], input=printed, text=True, check=True)
    secret = subprocess.check_output([*kubectl, "create", "token", "gitops", "-n", "kube-system"], text=True)
    (tmp_path / "token").write_text(f"token: {secret}")

    with contextlib.closing(Token(cluster.plane, tmp_path / "token")) as token:
        wait_until(lambda: token.patch(web.path, "spec paused", True) == "+spec.paused")
        assert token.patch(web.path, "spec replicas", 1) == "allowed"
    assert "ValidatingAdmissionPolicy" not in reapd.ctl.run("rbac", "prod", "--unconfined").stdout


def test_a_server_without_admission_policies_grants_writes_only_with_unconfined(cluster, make_proxy, make_reapd):
    proxy, reapd = make_proxy(cluster), make_reapd()
    proxy.on(lambda exchange: exchange.resource.startswith("validatingadmissionpolic"), refuse(404), times=None)
    # The proxy passes tokens on, but no certificate.
    system = "/api/v1/namespaces/kube-system/serviceaccounts"
    cluster.api.post(system, {"metadata": {"name": "admin"}})
    secret = cluster.api.post(f"{system}/admin/token", {"spec": {}})["status"]["token"]
    accounts.grant(
        cluster.api,
        "system:serviceaccount:kube-system:admin",
        [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}],
    )
    admin = proxy.kubeconfig()
    admin.write_text(re.sub(r"token: \S+", f"token: {secret}", admin.read_text()))
    enroll = ("enroll", "prod", "--kubeconfig", admin)

    wait_until(lambda: "--unconfined" in reapd.ctl.run(*enroll, status=1).stderr)
    assert cluster.written() == []
    assert json.loads(reapd.ctl.run(*enroll, "--read-only", "--json").stdout)["read_only"]
    assert "--unconfined" in reapd.ctl.run(*enroll, "--read-write", status=1).stderr
    for options in (["--unconfined"], ["--rotate"]):
        outcome = reapd.ctl.json(*enroll, *options)
        assert (outcome["read_only"], outcome["confined"]) == (False, False)


def test_check_tells_a_policy_that_the_configuration_has_outgrown(cluster, make_reapd):
    cluster.node("metal-1")
    reapd = make_reapd()
    reapd.configure(ini.nodes(RemovableFinalizers="example.com/drain"))
    enroll = ("enroll", "prod", "--kubeconfig", cluster.admin_kubeconfig)
    reapd.ctl.run(*enroll)
    assert "admission policy refuses" not in reapd.ctl.run("check").stdout

    more = {"RemovableFinalizers": "example.com/drain example.com/disks"}
    for dry_run, status in (("yes", 0), ("no", 1)):
        reapd.configure(ini.nodes(DryRun=dry_run, **more))
        findings = reapd.ctl.json("check", status=status)["findings"]
        assert ["now needs (-finalizer:example.com/disks)" in each["message"] for each in findings].count(True) == 1
    reapd.ctl.run(*enroll)
    wait_until(lambda: reapd.ctl.json("check", status=None)["ok"])
