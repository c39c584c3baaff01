"""What keeps a stuck pod from being force-deleted."""

from support import ini, wait_until
from support.cluster import host_path, volumes


def test_a_pod_that_finalizers_hold_is_reported_until_they_go(cluster, reapd, reapctl):
    pod = cluster.stuck_pod("shop/api", finalizers=["example.com/backup"])
    reapd.start(ini.stuck_pods(Allow="volume-attached"))

    [record] = wait_until(lambda: reapctl.history(result="withheld"))
    assert record["guard"] == "finalizer"
    assert "example.com/backup" in record["message"]
    assert cluster.written() == []

    pod.set_finalizers()
    wait_until(lambda: not pod.exists())


def test_the_job_tracking_finalizer_on_a_dead_node_stays_and_the_remedy_is_given(cluster, make_reapd, request):
    if cluster.plane.minor >= 29:
        node = cluster.node("metal-1")
        job = cluster.job(
            "shop/migrate", {"podReplacementPolicy": "Failed"}, node=node, pod_spec={"restartPolicy": "Never"}
        )
        [pod] = job.pods()
    else:  # with no podReplacementPolicy, the Job controller would take its finalizer off at once
        cluster = request.getfixturevalue("other_cluster")
        node = cluster.node("metal-1")
        pod = cluster.pod("shop/migrate", "Job", finalizers=["batch.kubernetes.io/job-tracking"], node=node)
    reapd = make_reapd(cluster.kubeconfig)
    pod.healthy().terminating()
    node.unreachable()

    reapd.once(ini.stuck_pods())

    assert cluster.written() == []
    assert pod.finalizers() == ["batch.kubernetes.io/job-tracking"]
    [record] = reapd.ctl.history(result="withheld")
    assert record["guard"] == "finalizer"
    assert "batch.kubernetes.io/job-tracking" in record["message"]
    assert "confirm-off" in record["message"]


def test_a_finished_pods_finalizer_is_not_blamed_on_its_node(other_cluster, make_reapd):
    reapd = make_reapd(other_cluster.kubeconfig)
    pod = other_cluster.pod("shop/migrate", "Job", finalizers=["batch.kubernetes.io/job-tracking"])
    pod.succeeded().terminating()
    reapd.once(ini.stuck_pods())
    [record] = reapd.ctl.history(result="withheld")
    assert "check kube-controller-manager" in record["message"] and "confirm-off" not in record["message"]


def test_a_pod_with_a_volume_stays_while_its_container_may_run(cluster, reapd, reapctl):
    alive, silent, broken = cluster.nodes(3)
    for name, node in (("on-alive", alive), ("on-silent", silent), ("on-broken", broken)):
        cluster.stuck_pod(f"shop/{name}", node=node, claims=[cluster.claim(f"shop/{name}")])
    cluster.stuck_pod("shop/ended", node=alive, claims=[cluster.claim("shop/ended")]).exited()
    silent.unreachable()
    broken.not_ready()

    reapd.once(ini.stuck_pods())
    assert cluster.written() == ["delete pods shop/ended"]
    assert reapctl.guards() == dict.fromkeys(("on-alive", "on-silent", "on-broken"), "volume-attached")

    advised = {each["name"] for each in reapctl.history(result="withheld") if "confirm-off" in each["message"]}
    assert advised == {"on-silent"}
    reapctl.run(*reapctl.history("pod/on-silent")[0]["message"].split("reapctl ")[1].split(".")[0].split(), "--yes")
    reapd.once()
    assert cluster.pod_names() == {"on-alive", "on-broken"}

    reapd.once(ini.stuck_pods(Allow="volume-attached"))
    assert cluster.pod_names() == set()


def test_only_volumes_that_are_known_to_hold_no_data_let_a_pod_go(cluster, reapd):
    shared = {
        "nfs": {"nfs": {"server": "nas.example", "path": "/shop"}},
        "cephfs": {"cephfs": {"monitors": ["192.0.2.1"]}},
        "smb": {"csi": {"driver": "smb.csi.k8s.io"}},
        "mounted": host_path("/mnt/nas/shop"),
    }
    harmless = [
        {"emptyDir": {}},
        {"configMap": {"name": "a"}},
        {"secret": {"secretName": "a"}},
        {"projected": {"sources": []}},
        {"downwardAPI": {}},
        {"csi": {"driver": "secrets-store.csi.k8s.io"}},
        host_path("/etc/localtime"),
    ]
    node = cluster.node("metal-1")
    for name, source in shared.items():
        cluster.stuck_pod(f"shop/{name}", node=node, pod_spec=volumes(source))
    cluster.stuck_pod("shop/db-0", owner="StatefulSet", node=node)
    cluster.stuck_pod("shop/stateless", node=node, pod_spec=volumes(*harmless))
    node.unreachable()

    reapd.once(ini.stuck_pods(OwnerKinds="ReplicaSet StatefulSet"))

    assert cluster.pod_names() == {*shared, "db-0"}


def test_without_the_right_to_read_nodes_a_pod_with_a_volume_stays(cluster, make_reapd):
    cluster.stuck_pod("shop/db", claims=[cluster.claim("shop/data")])
    cluster.stuck_pod("shop/api")
    reapd = make_reapd(cluster.account(namespaces=["shop"]))

    reapd.once(ini.stuck_pods(), ini.cluster(Namespaces="shop"))

    assert cluster.pod_names() == {"db"}
    [record] = reapd.ctl.history(result="withheld")
    assert record["guard"] == "volume-attached"
    assert "nodes" in record["message"]


def test_the_mirror_of_a_static_pod_is_left_alone(cluster, reapd, reapctl):
    cluster.mirror_pod("shop/vip", cluster.node("metal-1")).terminating()
    reapd.once(ini.stuck_pods(OwnerKinds="", Allow="volume-attached"))
    assert cluster.written() == []
    assert reapctl.guards() == {"vip": "mirror-pod"}
