"""What keeps a dead node from being removed, and what a failure of many nodes stops."""

from support import ini, wait_until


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


def test_a_cordoned_node_is_taken_to_be_in_maintenance(cluster, reapd, reapctl):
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
