"""What keeps a failing workload from being scaled down."""

import pytest

from support import ini, kubelet, wait_until
from support.cluster import foreign_owner, volumes
from support.timing import ago

EVERY_LIFTABLE_GUARD = "infrastructure do-not-disrupt operator-owned critical contested shared-failure"
CLAIM_TEMPLATE = {
    "metadata": {"name": "data"},
    "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
}


def with_claims(**retention):
    return {"volumeClaimTemplates": [CLAIM_TEMPLATE], "persistentVolumeClaimRetentionPolicy": retention}


def test_a_statefulset_that_would_lose_its_claims_is_never_scaled(cluster, reapd, reapctl):
    cluster.statefulset("shop/loses", spec=with_claims(whenScaled="Delete")).crash_loop()
    cluster.statefulset("shop/keeps", spec=with_claims(whenDeleted="Delete")).crash_loop()

    reapd.once(ini.crash_loop(Allow=EVERY_LIFTABLE_GUARD))

    assert cluster.down() == {"keeps"}
    assert reapctl.guards() == {"loses": "deletes-volumes"}
    assert "whenScaled" in reapctl.history(result="withheld")[0]["message"]
    claims = cluster.api.list("/api/v1/persistentvolumeclaims")
    assert [claim["metadata"].get("deletionTimestamp") for claim in claims] == [None, None]
    reapd.once(ini.crash_loop(Allow="deletes-volumes"), status=78)


def test_no_claim_goes_with_a_stopped_pod(cluster, reapd, reapctl):
    ephemeral = {"ephemeral": {"volumeClaimTemplate": {"spec": CLAIM_TEMPLATE["spec"]}}}
    cluster.deployment("shop/ephemeral", pod_spec=volumes(ephemeral)).crash_loop()
    owned, kept = cluster.claim("shop/owned"), cluster.claim("shop/kept")
    [pod] = cluster.deployment("shop/owner", claims=[owned]).crash_loop().pods()
    owned.patch({"metadata": {"ownerReferences": [pod.owner_reference()]}})
    cluster.deployment("shop/user", claims=[kept]).crash_loop()

    reapd.once(ini.crash_loop(Allow=EVERY_LIFTABLE_GUARD))

    assert cluster.down() == {"user"}
    assert reapctl.guards() == {"ephemeral": "deletes-volumes", "owner": "deletes-volumes"}


def test_no_inline_volume_goes_with_a_stopped_pod(cluster, reapd, reapctl):
    drivers = {"local": "lvm.csi.example", "share": "smb.csi.k8s.io", "secrets": "csi.vso.hashicorp.com"}
    for name, driver in drivers.items():
        cluster.deployment(f"shop/{name}", pod_spec=volumes({"csi": {"driver": driver}})).crash_loop()
    reapd.once(ini.crash_loop())
    assert (cluster.down(), reapctl.guards()) == ({"share", "secrets"}, {"local": "deletes-volumes"})


def test_pods_that_may_serve_on_a_silent_node_keep_their_workload_running(cluster, reapd, reapctl):
    silent, *_ = cluster.nodes(4)
    web, broken = cluster.deployment("shop/web", replicas=3), cluster.deployment("shop/broken", replicas=2)
    for pod in web.pods()[1:]:
        pod.bind(silent).healthy()
    web.pods()[0].crash_loop()
    broken.pods()[1].bind(silent)
    broken.crash_loop()
    silent.unreachable(since="1s")

    reapd.once(ini.crash_loop())

    assert cluster.down() == {"broken"}
    assert "may still serve on the unreachable node metal-1" in reapctl.explain(web)["message"]


def test_the_back_off_of_an_init_container_does_not_stop_pods_that_run(cluster, reapd):
    again = kubelet.waiting("CrashLoopBackOff", 20, kubelet.exited())
    cluster.deployment("shop/web", init=["setup"]).report({"setup": again, "app": kubelet.running("2h")}, since="1h")
    cluster.deployment("shop/new", init=["setup"]).crash_loop(container="setup")
    reapd.once(ini.crash_loop(MinFailing="0s"))
    assert cluster.down() == {"new"}


def test_an_ordered_statefulset_is_stopped_only_if_its_pods_will_go(cluster, reapd, reapctl):
    ordered = {"podManagementPolicy": "OrderedReady"}
    several = cluster.statefulset("shop/several", replicas=1, spec=ordered).healthy().scale(2).healthy().crash_loop()
    one = cluster.statefulset("shop/one", replicas=1, spec=ordered).crash_loop().scale(3)

    reapd.once(ini.crash_loop(Allow=EVERY_LIFTABLE_GUARD))

    assert cluster.down() == {"one"}
    assert reapctl.guards() == {several.name: "ordered-ready"}
    one.finish_terminating()
    assert cluster.pod_names() == {"several-0", "several-1"}


def test_each_guard_withholds_until_it_is_allowed_by_name(cluster, reapd, reapctl):
    cluster.statefulset("shop/db", owner=foreign_owner("PostgresCluster", "orders")).crash_loop()
    cluster.deployment("shop/dns", pod_spec={"priorityClassName": "system-cluster-critical"}).crash_loop()
    cluster.cronjob("shop/trim", pod_spec={"priorityClassName": "system-node-critical"}).crash_loop()
    cluster.deployment("shop/plain").crash_loop()

    reapd.once(ini.crash_loop())
    assert cluster.down() == {"plain"}
    assert reapctl.guards() == {"db": "operator-owned", "dns": "critical", "trim": "critical"}
    [record] = reapctl.history("sts/db", result="withheld")
    assert "PostgresCluster" in record["message"]
    assert "Allow=operator-owned" in record["message"]

    reapd.once(ini.crash_loop(Allow="critical"))
    assert cluster.down() == {"plain", "dns", "trim"}

    reapd.once(ini.crash_loop(Allow="operator-owned"))
    assert "db" in cluster.down()


def test_what_keda_manages_is_contested_from_the_start(cluster, reapd, reapctl):
    def autoscale(name, target, **metadata):
        spec = {"maxReplicas": 5, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": target}}
        body = {"metadata": {"name": name, **metadata}, "spec": spec}
        cluster.create("/apis/autoscaling/v2/namespaces/shop/horizontalpodautoscalers", body)

    cluster.deployment("shop/worker").crash_loop()
    cluster.deployment("shop/web").crash_loop()
    autoscale("keda-hpa-worker", "worker", ownerReferences=[foreign_owner("ScaledObject", "worker")])
    autoscale("web", "web")

    reapd.once(ini.crash_loop())
    assert cluster.down() == {"web"}
    [record] = reapctl.history(result="withheld")
    assert (record["name"], record["guard"]) == ("worker", "contested")
    assert "KEDA" in record["message"]

    reapd.once(ini.crash_loop(Allow="contested"))
    assert cluster.down() == {"web", "worker"}


def bring_back(workload, manager, image=None):
    wait_until(workload.is_down)
    workload.finish_terminating()
    if image:
        workload.set_image(image, manager)
    workload.scale(1, manager).crash_loop(since=0)


@pytest.mark.parametrize(("manager", "remedy"), [("argocd-controller", "Argo"), ("kustomize-controller", "Flux")])
def test_reapd_gives_up_after_two_rounds_with_a_gitops_controller(cluster, reapd, reapctl, manager, remedy):
    web = cluster.deployment("shop/web").crash_loop()
    reapd.start(ini.crash_loop(MinFailing="0s"))
    bring_back(web, manager)
    bring_back(web, manager)

    [record] = wait_until(lambda: reapctl.history(result="withheld"))
    assert record["guard"] == "contested"
    assert manager in record["message"]
    assert remedy in record["message"]

    reapd.restart()
    reapctl.wait_verdict(web, "withheld", "contested")
    stops = [str(each) for each in cluster.writes() if each.code != 409 and "spec" in each.body]
    assert stops == ["patch deployments shop/web"] * 2

    reapd.reload(ini.crash_loop(MinFailing="0s", Allow="contested"))
    wait_until(web.is_down)


def test_a_person_or_a_new_image_does_not_contest(cluster, reapd, reapctl):
    by_hand = cluster.deployment("shop/by-hand").crash_loop()
    retried = cluster.deployment("shop/retried").crash_loop()
    reapd.start(ini.crash_loop(MinFailing="0s"))

    for attempt in (2, 3):
        bring_back(by_hand, "kubectl")
        bring_back(retried, "argocd-controller", image=f"registry.example/retried:{attempt}")

    wait_until(lambda: cluster.down() == {"by-hand", "retried"})
    assert reapctl.guards() == {}


def test_a_registry_outage_is_not_the_workloads_fault_but_a_mistyped_tag_is(cluster, reapd, reapctl):
    victims = [cluster.deployment(f"shop/{name}").healthy() for name in ("web", "api", "cart")]
    reapd.start(ini.crash_loop())
    typo = cluster.deployment("shop/typo", image="registry.example/typo:lastest")
    for workload in [*victims, typo]:
        cause = kubelet.NO_SUCH_TAG if workload is typo else kubelet.REFUSED
        reapctl.wait_verdict(workload.pull_failure(since=0, cause=cause), "waiting")

    reapd.reload(ini.crash_loop(DurationThreshold="0s"))

    wait_until(lambda: reapctl.guards() == dict.fromkeys(("web", "api", "cart"), "shared-failure"))
    wait_until(lambda: cluster.down() == {"typo"})

    reapd.reload(ini.crash_loop(DurationThreshold="0s", Allow="shared-failure"))
    wait_until(lambda: len(cluster.down()) == 4)


OUTAGES = [
    kubelet.REFUSED,
    'failed to do request: Head "https://{registry}/v2/": dial tcp: lookup {registry}: no such host',
    "unexpected status from HEAD request to https://{registry}/v2/not-found/manifests/1: 503 Service Unavailable",
    "429 Too Many Requests - Server message: toomanyrequests: You have reached your pull rate limit",
    "tls: failed to verify certificate: x509: certificate has expired or is not yet valid",
]


def test_without_any_history_only_the_registrys_own_word_stops_a_workload(cluster, reapd, reapctl):
    for number, cause in enumerate(OUTAGES):
        cluster.deployment(f"shop/out-{number}", image=f"r{number}.example/app:1").pull_failure(cause=cause)
    for name in ("locked-1", "locked-2"):
        cluster.deployment(f"shop/{name}", image=f"private.example/{name}:1").pull_failure(cause=kubelet.DENIED)
    cluster.deployment("shop/no-repository", image="hub.example/ngnix:1").pull_failure(cause=kubelet.DENIED)
    for name in ("typo-1", "typo-2", "typo-3"):
        cluster.deployment(f"shop/{name}").pull_failure()

    reapd.once(ini.crash_loop())

    assert cluster.down() == {"no-repository", "typo-1", "typo-2", "typo-3"}
    assert list(reapctl.guards().values()) == ["shared-failure"] * 7


def test_a_back_off_without_a_cause_is_explained_by_the_kubelets_event(cluster, reapd, reapctl):
    for name, cause in (("outage", kubelet.REFUSED), ("typo", kubelet.NO_SUCH_TAG)):
        [pod] = cluster.deployment(f"shop/{name}").pull_failure(cause=None).pods()
        image = pod.spec["containers"][0]["image"]
        event = {
            "metadata": {"name": name},
            "involvedObject": {"kind": "Pod", "namespace": "shop", "name": pod.name, "uid": pod.uid},
            "reason": "Failed",
            "message": f'Failed to pull image "{image}": {kubelet.pull_error(image, cause)}',
            "lastTimestamp": ago("1m"),
        }
        cluster.create("/api/v1/namespaces/shop/events", event)

    reapd.once(ini.crash_loop())

    assert cluster.down() == {"typo"}
    assert "does not answer" in reapctl.history(result="withheld")[0]["message"]


def test_events_that_cannot_be_read_withhold_the_stop(cluster, make_reapd):
    cluster.deployment("shop/web").pull_failure(cause=None)
    reapd = make_reapd(cluster.account(without=["events"]))
    reapd.once(ini.crash_loop(), status=1)
    assert cluster.down() == set()
    assert "cannot read events" in reapd.ctl.history(result="withheld")[0]["message"]


def test_a_container_that_has_run_shows_that_its_image_exists(cluster, reapd, reapctl):
    refused = kubelet.waiting(
        "ErrImagePull", 1, kubelet.exited(), kubelet.pull_error("a.example/web:1", kubelet.DENIED)
    )
    cluster.deployment("shop/web").pull_failure().report({"app": refused}, since="1h")
    reapd.once(ini.crash_loop())
    assert (cluster.down(), reapctl.guards()) == (set(), {"web": "shared-failure"})


def test_a_runtime_that_names_a_registry_outage_is_understood(cluster, reapd, reapctl):
    victims = [cluster.deployment(f"shop/{name}").healthy() for name in ("web", "api", "cart")]
    reapd.once(ini.crash_loop(WatchReasons="RegistryUnavailable"))
    for workload in victims:
        workload.pull_failure(since=0, reason="RegistryUnavailable")

    reapd.once(ini.crash_loop(WatchReasons="RegistryUnavailable", DurationThreshold="0s"))

    assert ["check that registry" in each["message"] for each in reapctl.history(result="withheld")] == [True] * 3


@pytest.mark.parametrize(("count", "withheld"), [(2, False), (3, True)])
def test_it_takes_three_that_crash_together_to_point_elsewhere(cluster, reapd, reapctl, count, withheld):
    workloads = [cluster.deployment(f"shop/app-{number}").healthy() for number in range(count)]
    reapd.start(ini.crash_loop())
    for workload in workloads:
        reapctl.wait_verdict(workload.crash_loop(since=0), "waiting")

    reapd.reload(ini.crash_loop(MinFailing="0s"))

    wait_until(lambda: len(reapctl.history(action="scale-down", result="withheld" if withheld else "done")) == count)
    assert len(cluster.down()) == (0 if withheld else count)


def test_the_last_victims_of_an_outage_get_time_to_recover(cluster, reapd, reapctl):
    first, restarted, _ = workloads = [cluster.deployment(f"shop/{name}").healthy("3h") for name in "abc"]
    reapd.once(ini.crash_loop())
    for workload in workloads:
        workload.pull_failure()
    reapd.once()

    first.healthy(since="70s")
    restarted.patch({"spec": {"template": {"metadata": {"annotations": {"restarted": "now"}}}}}, "kubectl-rollout")
    reapd.once()

    assert cluster.written() == []
    assert "to recover" in reapctl.explain("deploy/c")["message"]
