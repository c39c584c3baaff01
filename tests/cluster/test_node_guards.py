"""What keeps a dead node from being removed, and what a failure of many nodes stops."""

from support import ini, wait_until
from support.cluster import host_path, volumes
from support.fencing import NO_MASS_FAILURE, fencing


def without_limits(**settings):
    return ini.cluster(MaxUnhealthy="100%") + ini.nodes(MaxActions=0, **settings)


def test_control_plane_and_etcd_nodes_stay(cluster, reapd, reapctl):
    roles = {"control-plane": "", "master": "true", "etcd": "true"}
    for role, value in {**roles, "worker": ""}.items():
        cluster.node(role, labels={f"node-role.kubernetes.io/{role}": value}).unreachable()

    reapd.once(without_limits())
    assert cluster.node_names() == set(roles)
    assert reapctl.guards() == dict.fromkeys(roles, "control-plane")

    reapd.once(without_limits(Allow="control-plane"))
    assert cluster.node_names() == set()


def test_the_control_plane_is_known_by_its_static_pods_even_when_they_are_gone(cluster, reapd, reapctl):
    etcd, api, worker = (cluster.node(name) for name in ("a", "b", "worker"))
    pods = [cluster.mirror_pod("kube-system/etcd-a", etcd), cluster.mirror_pod("kube-system/kube-apiserver-b", api)]
    cluster.mirror_pod("kube-system/haproxy-worker", worker)
    cluster.pod("shop/etcd", "ReplicaSet", node=worker).healthy()
    for node in (etcd, api, worker):
        node.unreachable()
    reapd.once(without_limits())
    assert reapctl.guards() == {"a": "control-plane", "b": "control-plane"}

    for pod in pods:
        pod.delete(grace=0)
    reapd.once()
    assert cluster.node_names() == {"a", "b"}


def test_the_majorities_of_etcd_and_of_the_api_servers_are_counted_apart(cluster, reapd, reapctl, agent):
    members = cluster.nodes(3, "etcd")
    for node in members:
        cluster.mirror_pod(f"kube-system/etcd-{node.name}", node)
    cluster.nodes(4, "api", labels={"node-role.kubernetes.io/control-plane": ""})
    for node in members[:2]:
        node.unreachable()
    reapd.configure(NO_MASS_FAILURE, fencing(Allow="control-plane-fence"), agent.section())
    assert "only 1 of 3 etcd nodes" in reapctl.run("fence", "etcd-1", "--yes", status=1).stderr

    reapd.once()
    assert reapctl.guards() == dict.fromkeys(("etcd-1", "etcd-2"), "control-plane-fence")
    assert not any(map(agent.is_off, members))

    members[1].ready()
    reapd.once()
    assert list(map(agent.is_off, members)) == [True, False, False]


def test_a_machine_that_is_alive_under_another_name_keeps_its_power(cluster, reapd, reapctl, agent):
    shared = {"uuid": {"systemUUID": "4C4C-01"}, "id": {"machineID": "5e5e"}, "address": {"address": "192.0.2.7"}}
    old = [cluster.node(name).machine(**sign).unreachable() for name, sign in shared.items()]
    for name, sign in shared.items():
        cluster.node(f"new-{name}").machine(**{key: value.lower() for key, value in sign.items()})
    dead = cluster.node("dead").machine("192.0.2.8", systemUUID="4c4c-02", machineID="6f6f").unreachable()

    reapd.once(NO_MASS_FAILURE, fencing(), agent.section())
    assert reapctl.guards() == dict.fromkeys(shared, "same-machine")
    assert (
        "node new-uuid is alive and has the same system UUID" in reapctl.run("fence", "uuid", "--yes", status=1).stderr
    )
    assert [node for node in [*old, dead] if agent.calls(node)] == [dead]

    reapctl.run("fence", "id", "--yes", "--allow", "same-machine")
    assert agent.is_off(old[1])


def test_a_node_whose_kubelet_renews_its_lease_stays(cluster, reapd, reapctl):
    cluster.node("sick").not_ready()
    cluster.node("unheard").unreachable().heartbeat()
    cluster.node("silent").unreachable()

    reapd.once(without_limits())
    assert cluster.written() == ["delete nodes silent"]
    assert reapctl.guards() == dict.fromkeys(("sick", "unheard"), "kubelet-alive")

    reapd.once(without_limits(Allow="kubelet-alive"))
    assert cluster.node_names() == set()


def test_a_kubelet_whose_clock_is_behind_is_seen_to_renew(cluster, reapd, reapctl):
    behind, silent = (cluster.node(name).not_ready().heartbeat(since="2h") for name in ("behind", "silent"))
    reapd.start(without_limits())
    wait_until(lambda: any(each.resource == "leases" and each.name == "behind" for each in cluster.requests()))
    behind.heartbeat(since=7190)

    wait_until(lambda: not silent.exists() and reapctl.guards() == {"behind": "kubelet-alive"}, timeout=60)
    assert behind.exists()


def test_a_cordoned_node_is_taken_to_be_in_maintenance(cluster, reapd, reapctl):
    cluster.bystanders()
    node = cluster.node("metal-1").cordon().unreachable()

    reapd.once(ini.nodes())
    assert reapctl.guards() == {"metal-1": "cordoned"}
    assert node.exists()

    reapd.once(ini.nodes(Allow="cordoned"))
    assert not node.exists()


def test_a_node_that_holds_data_stays(cluster, reapd, reapctl):
    pinned, released, ceph, longhorn = (cluster.node(name) for name in ("pinned", "released", "ceph", "longhorn"))
    cluster.claim("shop/db-2", local_to=pinned)
    volume = cluster.claim("shop/old", local_to=released).volume
    cluster.api.patch(f"{volume.path}/status", {"status": {"phase": "Released"}})
    cluster.claim("shop/on-the-network")
    cluster.pod("rook-ceph/osd-0", "ReplicaSet", labels={"app": "rook-ceph-osd"}, node=ceph).healthy()
    labels = {"longhorn.io/component": "instance-manager", "longhorn.io/instance-manager-type": "aio"}
    cluster.pod("longhorn-system/instance-manager-1", "InstanceManager", labels=labels, node=longhorn).healthy()
    for node in (pinned, released, ceph, longhorn):
        node.unreachable()

    reapd.once(without_limits())
    assert cluster.written() == ["delete nodes released"]
    assert reapctl.guards() == dict.fromkeys(("pinned", "ceph", "longhorn"), "local-volumes")
    assert "pv-db-2" in reapctl.history(pinned)[0]["message"]

    reapd.once(without_limits(Allow="local-volumes"))
    assert cluster.node_names() == set()


def test_data_is_known_by_what_pods_mount_and_wait_for(cluster, reapd, reapctl):
    def pod_on(name, owner="DaemonSet", **options):
        return cluster.pod(f"apps/on-{name}", owner, node=cluster.node(name), **options).healthy()

    pod_on("linstor", labels={"app.kubernetes.io/component": "linstor-satellite"})
    pod_on("minio", pod_spec=volumes(host_path("/mnt/disk1")))
    pod_on("app-data", "ReplicaSet", pod_spec=volumes(host_path("/srv/uploads")))
    pod_on("index", "ReplicaSet", pod_spec=volumes(host_path("/usr/share/elasticsearch/data")))
    pod_on("usb-disk", "ReplicaSet", pod_spec=volumes(host_path("/run/media/photos")))
    cluster.node("rack1.example.org", labels={"kubernetes.io/hostname": "rack1"})
    cluster.pod("apps/osd", "ReplicaSet", pod_spec={"nodeSelector": {"kubernetes.io/hostname": "rack1"}})
    holders = cluster.node_names()

    agents = ("/var/log", "/opt/cni/bin", "/etc/cni/net.d", "/run/xtables.lock", "/lib/modules", "/var/lib/calico", "/")
    agents += ("/var/lib/vl-collector", "/var/lib/trident/tracking", "/dev/char", "/usr/share/vulkan")
    pod_on("agents", pod_spec=volumes(*map(host_path, agents)))
    pod_on("finished", "Job", pod_spec=volumes(host_path("/srv/uploads"))).succeeded()
    for name in cluster.node_names():
        cluster.find_node(name).unreachable()

    reapd.once(without_limits(Allow="unfenced"))

    assert cluster.node_names() == holders
    assert reapctl.guards() == dict.fromkeys(holders, "local-volumes")


def test_a_node_with_only_a_storage_daemon_is_not_empty(cluster, reapd, reapctl):
    store, done = cluster.node("store"), cluster.node("done")
    cluster.pod("apps/minio", "DaemonSet", node=store, pod_spec=volumes(host_path("/data"))).healthy()
    cluster.pod("apps/report", "Job", node=done).succeeded()
    reapd.once(without_limits(Reap="empty", MinEmptyDuration=0))
    assert cluster.written() == ["delete nodes done"]
    assert reapctl.guards() == {"store": "local-volumes"}


def test_what_a_node_held_is_remembered_after_its_pods_are_evicted(cluster, reapd, reapctl):
    node = cluster.node("metal-1")
    pod = cluster.pod("longhorn-system/manager", "DaemonSet", labels={"app": "longhorn-manager"}, node=node).healthy()
    reapd.once(without_limits())
    node.unreachable()
    reapctl.run("confirm-off", "metal-1", "--yes")
    pod.delete(grace=0)

    reapd.once()

    assert node.exists()
    assert "stores data for Longhorn" in reapctl.history(result="withheld")[0]["message"]


def test_without_the_right_to_read_volumes_no_node_is_removed(cluster, make_reapd):
    cluster.node("metal-1").unreachable()
    reapd = make_reapd(cluster.account(without=["persistentvolumes"]))

    reapd.start(ini.nodes(), fresh=False)

    [record] = wait_until(lambda: reapd.ctl.history(result="withheld"))
    assert "persistentvolumes" in record["message"]
    assert cluster.written() == []


def test_a_node_with_stateful_pods_stays_while_it_may_still_run(cluster, reapd, reapctl):
    stateful, with_volume, stateless = (cluster.node(name) for name in ("stateful", "with-volume", "stateless"))
    cluster.statefulset("shop/db", node=stateful).healthy()
    cluster.deployment("shop/uploads", node=with_volume, claims=[cluster.claim("shop/uploads")]).healthy()
    cluster.deployment("shop/web", node=stateless).healthy()
    for node in (stateful, with_volume, stateless):
        node.unreachable()

    reapd.once(without_limits())
    assert cluster.written() == ["delete nodes stateless"]
    assert reapctl.guards() == {"stateful": "unfenced", "with-volume": "unfenced"}
    assert "confirm-off stateful" in reapctl.history(stateful)[0]["message"]

    reapd.once(without_limits(Allow="unfenced"))
    assert cluster.node_names() == set()


def test_when_every_node_turns_unknown_only_stuck_pods_are_dealt_with(cluster, reapd, reapctl):
    nodes = cluster.nodes(4)
    cluster.stuck_pod("shop/api", node=nodes[0])
    for node in nodes:
        node.unreachable()

    reapd.once(ini.stuck_pods(), ini.nodes(MaxActions=0))

    assert cluster.written() == ["delete pods shop/api"]
    assert reapctl.guards() == {node.name: "mass-failure" for node in nodes}
    assert "4 of 4" in reapctl.history(nodes[0])[0]["message"]


def test_max_unhealthy_is_a_count_or_a_share_that_is_rounded_up(cluster, reapd, reapctl):
    first, second, *_ = cluster.nodes(6)
    first.unreachable()
    second.not_ready(since="1m")

    for limit in ("1", "16%"):
        reapd.once(ini.nodes(), ini.cluster(MaxUnhealthy=limit))
        assert first.exists()
    assert reapctl.guards() == {"metal-1": "mass-failure"}

    reapd.once(ini.nodes())
    assert not first.exists()


def test_nodes_that_die_one_by_one_still_add_up(cluster, reapd, reapctl):
    nodes = cluster.nodes(10)
    for node in nodes[:3]:
        node.unreachable()
        reapd.once(ini.nodes(MaxActions=0))

    assert [node.exists() for node in nodes[:3]] == [False, False, True]
    assert "3 of 10 nodes are not Ready, counting 2 that reapd removed" in reapctl.history(nodes[2])[0]["message"]


def test_no_node_is_touched_while_most_workers_are_down(cluster, reapd, reapctl, agent):
    cluster.nodes(3, "master", labels={"node-role.kubernetes.io/control-plane": ""})
    dead = [node.unreachable() for node in cluster.nodes(3)[:2]]

    reapd.once(ini.nodes(MaxActions=0))
    reapd.once(fencing(), agent.section())

    assert cluster.written() == [] and not any(map(agent.calls, dead))
    assert ["2 of 3 workers" in each["message"] for each in reapctl.history(result="withheld")] == [True] * 4


def test_scale_downs_wait_during_a_mass_failure_and_after_the_nodes_return(cluster, reapd, reapctl):
    web = cluster.deployment("shop/web").crash_loop()
    lost = [node.unreachable() for node in cluster.nodes(2)]
    reapd.start(ini.crash_loop())
    reapctl.wait_verdict(web, "withheld", "mass-failure")

    for node in lost:
        node.ready()
    reapd.restart()

    reapctl.wait_verdict(web, "withheld", "mass-failure")
    assert cluster.written() == []


def test_nodes_that_have_been_dead_for_days_do_not_stop_scale_downs(cluster, reapd):
    cluster.deployment("shop/web").crash_loop()
    for node in cluster.nodes(2, age="9d"):
        node.unreachable(since="3d")
    reapd.once(ini.crash_loop())
    assert cluster.down() == {"web"}


def test_when_a_partition_heals_the_slowest_node_gets_its_whole_timeout(cluster, reapd, reapctl):
    slow, *others = nodes = cluster.nodes(3)
    for node in nodes:
        node.unreachable()
    reapd.once(ini.nodes())

    for node in others:
        node.ready()
    reapd.once()
    assert "mass failure ended" in reapctl.wait_verdict(slow, "waiting")["message"]
    assert cluster.written() == []

    reapd.start(ini.nodes(DeletionTimeout="1s"))
    wait_until(lambda: not slow.exists())
