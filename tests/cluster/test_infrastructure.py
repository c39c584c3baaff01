"""What a cluster needs in order to run or to heal is left alone."""

import configparser

import pytest

from support import ini, wait_until
from support.paths import ROOT

ADMISSION = "/apis/admissionregistration.k8s.io/v1"


def webhook(cluster, kind, name, **client):
    hook = {"name": "lab.example.org", "clientConfig": client, "sideEffects": "None", "admissionReviewVersions": ["v1"]}
    return cluster.create(f"{ADMISSION}/{kind}webhookconfigurations", {"metadata": {"name": name}, "webhooks": [hook]})


def served(cluster, name, selector=None):
    """A crashing Deployment behind a Service. Returns how a caller names that."""
    cluster.deployment(f"tools/{name}").crash_loop()
    cluster.service(f"tools/{name}-svc", selector or {"app": name})
    return {"namespace": "tools", "name": f"{name}-svc"}


def shipped_namespaces():
    shipped = configparser.ConfigParser()
    shipped.read(ROOT / "etc/reapd.conf")
    return shipped["CrashLoop default"]["ExcludeNamespaces"].replace("\\", "").split()


def test_the_shipped_namespaces_are_protected_from_any_section(cluster, reapd, reapctl):
    cluster.deployment("rook-ceph/mon").crash_loop()
    cluster.deployment("kube-system/dns").crash_loop()
    cluster.deployment("shop/web").crash_loop()
    namespaces = shipped_namespaces()
    for name in [*namespaces, "shop"]:
        cluster.stuck_pod(f"{name}/in-{name}")

    def rules(**settings):
        return ini.crash_loop("defualt", ExcludeNamespaces="monitoring", **settings) + ini.stuck_pods(
            "mine", NamespaceExcludeRegex="^monitoring$", **settings
        )

    reapd.once(rules())
    assert cluster.written() == ["delete pods shop/in-shop", "patch deployments shop/web"]
    assert reapctl.guards() == dict.fromkeys(["mon", "dns", *(f"in-{name}" for name in namespaces)], "infrastructure")

    reapd.once(rules(Allow="infrastructure"))
    assert cluster.down() == {"web", "mon", "dns"}
    assert not any(name.startswith("in-") for name in cluster.pod_names())


def test_storage_is_known_in_any_namespace(cluster, reapd, reapctl):
    cluster.deployment("disks/provisioner", containers=("driver", "csi-provisioner")).crash_loop()
    cluster.deployment("disks/satellite", image="registry.example/piraeus/linstor-satellite:1").crash_loop()
    cluster.deployment("disks/nfs", image="registry.example/nfs-subdir-external-provisioner:4").crash_loop()
    cluster.stuck_pod("disks/osd", labels={"app": "rook-ceph-osd"})
    reapd.once()
    assert cluster.written() == []
    assert reapctl.guards() == dict.fromkeys(("provisioner", "satellite", "nfs", "osd"), "infrastructure")


def test_what_the_api_server_calls_is_left_alone(cluster, reapd, reapctl):
    webhook(cluster, "validating", "policy", service=served(cluster, "validator"))
    webhook(cluster, "mutating", "inject", service=served(cluster, "injector"))
    webhook(
        cluster, "mutating", "by-url", url="https://{name}.{namespace}.svc:443/".format(**served(cluster, "by-url"))
    )
    definition = {
        "group": "crd.example",
        "names": {"plural": "things", "kind": "Thing"},
        "scope": "Cluster",
        "versions": [
            {"name": "v1", "served": False, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
        ],
        "conversion": {
            "strategy": "Webhook",
            "webhook": {"clientConfig": {"service": served(cluster, "converter")}, "conversionReviewVersions": ["v1"]},
        },
    }
    path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
    cluster.create(path, {"metadata": {"name": "things.crd.example"}, "spec": definition})
    cluster.stuck_pod("tools/old-validator", labels={"app": "validator"})
    served(cluster, "dashboard")
    cluster.deployment("shop/validator").crash_loop()

    reapd.once()

    assert cluster.written() == ["patch deployments shop/validator", "patch deployments tools/dashboard"]
    protected = ("validator", "injector", "by-url", "converter", "old-validator")
    assert reapctl.guards() == dict.fromkeys(protected, "infrastructure")
    message = reapctl.explain("deploy/injector")["message"]
    assert "Service tools/injector-svc, for the MutatingWebhookConfiguration inject" in message
    assert not [each for each in cluster.requests() if each.verb == "watch" and each.resource == "services"]


def test_an_aggregated_api_server_is_left_alone(other_cluster, make_reapd):
    """Without controllers, which an API group that does not answer would hold up."""
    cluster, reapd = other_cluster, make_reapd(other_cluster.kubeconfig)
    cluster.stuck_pod("tools/metrics", labels={"app": "metrics"})
    cluster.service("tools/metrics", {"app": "metrics"})
    spec = {"group": "lab.example", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    spec |= {"service": {"namespace": "tools", "name": "metrics"}, "insecureSkipTLSVerify": True}
    cluster.create(
        "/apis/apiregistration.k8s.io/v1/apiservices", {"metadata": {"name": "v1.lab.example"}, "spec": spec}
    )
    reapd.once()
    assert reapd.ctl.guards() == {"metrics": "infrastructure"}


def test_callers_are_read_when_an_action_is_due_and_again_while_they_withhold_it(cluster, reapd, reapctl):
    reapd.start(ini.crash_loop(MinFailing="0s"))
    served(cluster, "first")
    wait_until(lambda: cluster.down() == {"first"})

    hook = webhook(cluster, "validating", "policy", service={"namespace": "tools", "name": "second"})
    cluster.service("tools/second", {"app": "second"})
    second = cluster.deployment("tools/second").crash_loop()
    wait_until(lambda: reapctl.guards() == {"second": "infrastructure"})

    hook.delete()
    wait_until(second.is_down)


@pytest.mark.parametrize("resource", ["services", "apiservices"])
def test_what_cannot_be_read_withholds_and_is_named(cluster, make_reapd, resource):
    served(cluster, "dashboard")
    reapd = make_reapd(cluster.account(without=[resource]))
    reapd.once(ini.crash_loop(), status=1)
    [record] = reapd.ctl.history(result="withheld")
    assert record["guard"] == "infrastructure"
    assert f"cannot read {resource}" in record["message"]
    assert cluster.written() == []
