"""The harness itself. Many tests assert that nothing happened, which means little unless the scene was real."""

import http.client
import ssl

import pytest

from support import ago, wait_until
from support.api import ApiError


def test_a_crash_loop_looks_as_a_kubelet_reports_it(cluster):
    proxy = {"sidecars": ["proxy"]} if cluster.plane.has_sidecars else {"containers": ["app", "proxy"]}
    web = cluster.deployment("shop/web", replicas=2, init=["setup"], **proxy)
    web.crash_loop(restarts=7, since="2h", container="setup")

    pods = [pod.get() for pod in web.pods()]
    assert len(pods) == 2
    for pod in pods:
        assert ago("121m") < pod["metadata"]["creationTimestamp"] <= ago("2h")
        assert (pod["spec"]["nodeName"], pod["status"]["phase"]) == ("worker", "Pending")
        statuses = pod["status"]["initContainerStatuses"] + pod["status"]["containerStatuses"]
        assert [(each["state"]["waiting"]["reason"], each["restartCount"]) for each in statuses] == [
            ("CrashLoopBackOff", 7),
            ("PodInitializing", 0),
            ("PodInitializing", 0),
        ]


def test_the_real_controllers_follow_the_pods(cluster):
    web = cluster.deployment("shop/web", replicas=3).healthy()
    db = cluster.statefulset("shop/db", replicas=2).oom_loop()
    report = cluster.cronjob("shop/report").pull_failure()
    assert (web.get()["status"]["readyReplicas"], db.get()["status"]["readyReplicas"]) == (3, 2)
    assert report.pods()[0].finalizers() == ["batch.kubernetes.io/job-tracking"]

    first, second, _ = web.pods()
    first.evicted()
    second.terminating()
    assert web.get()["status"]["readyReplicas"] == 1
    assert second.get()["metadata"]["deletionTimestamp"] <= ago("5m")

    web.scale(0).finish_terminating()
    assert not second.exists()


def test_a_dead_node_has_the_taints_and_the_old_lease_of_one(cluster):
    node = cluster.node("metal-1")
    assert node.taints() == []
    claim = cluster.claim("shop/data", attached_to=node)
    web = cluster.deployment("shop/web", node=node, claims=[claim]).healthy()

    node.unreachable(since="20m")

    assert node.taints() == ["node.kubernetes.io/unreachable:NoSchedule", "node.kubernetes.io/unreachable:NoExecute"]
    assert node.get()["status"]["conditions"][-1]["status"] == "Unknown"
    [lease] = cluster.api.list("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases")
    assert lease["spec"]["renewTime"] < ago("20m")
    assert "readyReplicas" not in web.get()["status"]


def test_logs_come_through_the_api_server(cluster):
    pod = cluster.pod("shop/api").crash_loop().set_log("one\ntwo\nthree\n")
    assert cluster.api.get(f"{pod.path}/log", previous="true", tailLines=2) == b"two\nthree\n"
    with pytest.raises(ApiError):
        cluster.api.get(f"{pod.path}/log")


def test_the_audit_log_shows_what_reapd_writes_and_nothing_else(cluster):
    pod = cluster.stuck_pod("shop/api")
    keys = cluster.plane.directory
    context = ssl.create_default_context(cafile=keys / "ca.crt")
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.load_cert_chain(keys / "admin.crt", keys / "admin.key")
    client = http.client.HTTPSConnection(cluster.plane.url.removeprefix("https://"), context=context)
    for method, body in (("GET", None), ("DELETE", '{"gracePeriodSeconds": 0}')):
        client.request(method, pod.path, body, {"User-Agent": "reapd/0", "Content-Type": "application/json"})
        client.getresponse().read()
    client.close()

    wait_until(lambda: len(cluster.requests()) >= 2)  # the server logs a request after its reply
    assert [request.verb for request in cluster.requests()] == ["get", "delete"]
    assert cluster.written() == ["delete pods shop/api"]
    assert cluster.writes()[0].body["gracePeriodSeconds"] == 0


def test_a_wipe_leaves_nothing_behind(cluster):
    cluster.deployment("shop/web", replicas=3).crash_loop()
    cluster.stuck_pod("kube-system/dns", finalizers=["example.com/hold"])
    cluster.claim("shop/data", local_to=cluster.default_node())
    cluster.namespace("kube-system", labels={"team": "core"})
    cluster.account(without=["nodes"], namespaces=["shop"])

    cluster.plane.wipe()

    for resource in ("pods", "nodes", "persistentvolumes", "persistentvolumeclaims"):
        wait_until(lambda resource=resource: cluster.api.list(f"/api/v1/{resource}") == [])
    assert cluster.api.find("/api/v1/namespaces/shop") is None
    assert "team" not in cluster.namespace("kube-system").labels()
