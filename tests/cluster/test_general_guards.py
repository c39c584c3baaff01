"""The guards that apply to every rule, and how a withheld action is reported."""

from support import ini, wait_until
from support.shims import preload


def test_one_node_goes_in_ten_minutes_even_across_a_restart(cluster, reapd, reapctl):
    cluster.bystanders(3)
    for node in cluster.nodes(3):
        node.unreachable()

    reapd.once(ini.nodes(), ini.cluster(MaxUnhealthy=3))
    reapd.once()
    assert len(cluster.node_names()) == 2
    assert reapctl.guards() == dict.fromkeys(cluster.node_names(), "rate-limit")

    reapd.once(ini.nodes(MaxActions="2/10m"), ini.cluster(MaxUnhealthy=3))
    assert len(cluster.node_names()) == 1


def test_each_section_has_its_own_rate_limit_and_a_dry_run_spends_none_of_it(cluster, reapd):
    for name in ("shop/a", "shop/b", "blog/c"):
        cluster.deployment(name).crash_loop()
    sections = [
        ini.crash_loop("shop", ExcludeNamespaces="blog", MaxActions="1/1h"),
        ini.crash_loop("blog", ExcludeNamespaces="shop", MaxActions="1/1h"),
    ]

    reapd.once(*sections, dry_run=True)
    reapd.once()

    assert cluster.down() in ({"a", "c"}, {"b", "c"})


def test_a_withheld_action_is_reported_once_and_shown_while_it_lasts(cluster, reapd, reapctl):
    node = cluster.node("metal-1").cordon().unreachable()
    reapd.start(ini.nodes(), ini.stuck_pods())
    [withheld] = wait_until(lambda: reapctl.status()["withheld"])
    assert (withheld["name"], withheld["action"], withheld["guard"]) == ("metal-1", "delete-node", "cordoned")
    assert "Allow=cordoned" in withheld["message"]

    node.label({"rack": "4"})
    reapd.reload()
    reapd.restart()
    node.label({"rack": "5"})
    reapctl.wait_verdict(node, "withheld", "cordoned")
    assert len(reapctl.history(result="withheld")) == 1
    assert len(reapd.journal(REAPD_RESULT="withheld")) == 1

    node.ready()
    wait_until(lambda: reapctl.status()["withheld"] == [])

    node.unreachable(since=0)
    reapd.reload(ini.nodes(DeletionTimeout="0s"))
    wait_until(lambda: len(reapctl.history(result="withheld")) == 2)


def test_a_kind_that_cannot_be_read_stops_only_what_depends_on_it(cluster, make_reapd):
    spare = cluster.node("spare")
    cluster.pod("shop/api", node=spare).healthy()
    blind = make_reapd(cluster.account(without=["pods"]))
    blind.once(ini.nodes(Reap="empty", MinEmptyDuration=0), dry_run=True, status=1)
    assert blind.ctl.guards() == {"spare": "stale-view"}
    blind.once(status=1)
    assert cluster.written() == []
    assert "pods" in blind.log()

    cluster.deployment("shop/web").crash_loop()
    cluster.stuck_pod("shop/stuck", owner="Job")
    cluster.stuck_pod("shop/maybe-ignored", owner="ReplicaSet")
    half_blind = make_reapd(cluster.account(without=["replicasets"]))
    half_blind.once(status=1)
    assert cluster.written() == ["delete pods shop/stuck"]


def test_nothing_is_decided_while_the_api_server_is_away(private_cluster, make_reapd):
    cluster = private_cluster()
    pod = cluster.stuck_pod("shop/api")
    reapd = make_reapd(cluster.kubeconfig)
    reapd.start(ini.stuck_pods(ExtraGrace="1h"))

    cluster.plane.stop_api()
    wait_until(lambda: not reapd.ctl.status()["fresh"])
    reapd.reload(ini.stuck_pods())
    reapd.ctl.wait_verdict(pod, "withheld", "stale-view")
    assert {record["result"] for record in reapd.ctl.history(action="force-delete")} <= {"withheld"}

    cluster.plane.start_api()
    wait_until(lambda: not pod.exists(), timeout=60)


def test_a_name_that_now_points_to_another_cluster_stops_everything(cluster, other_cluster, reapd, reapctl):
    cluster.deployment("shop/web").crash_loop()
    reapd.once()
    other_cluster.stuck_pod("shop/api")
    other_cluster.node("metal-1").unreachable()

    reapd.start(ini.all_rules(), ini.cluster(Kubeconfig=other_cluster.kubeconfig), fresh=False)

    wait_until(lambda: reapctl.guards() == {"api": "wrong-cluster", "metal-1": "wrong-cluster"})
    reapctl.run("restore", "deploy/web", "-n", "shop", status=1)
    assert other_cluster.written() == []


def test_a_fast_clock_on_the_admin_host_makes_nothing_happen_early(cluster, reapd, reapctl):
    early = [
        cluster.deployment("shop/web").crash_loop(since="1m"),
        cluster.pod("shop/api", owner="ReplicaSet").healthy().delete(grace=600),
        cluster.node("metal-1").unreachable(since="1m"),
    ]
    overdue = cluster.stuck_pod("shop/overdue")

    reapd.start(env=preload("fast-clock"))

    wait_until(lambda: not overdue.exists())
    assert [reapctl.verdict(each) for each in early] == ["waiting"] * 3
    assert abs(abs(reapctl.status()["clock_skew_seconds"]) - 7200) < 30
    assert "clock" in reapctl.run("status").stdout.lower()
    assert cluster.written() == ["delete pods shop/overdue"]


def test_a_namespace_that_cannot_be_read_stops_nothing_in_the_others(cluster, make_reapd):
    web = cluster.deployment("shop/web").crash_loop()
    reapd = make_reapd(cluster.account(namespaces=["shop"]))

    reapd.once(ini.crash_loop(Allow="contested"), ini.cluster(Namespaces="shop gone"), status=1)
    assert web.is_down()
    reapd.ctl.run("restore", web)


def test_a_run_that_cannot_see_the_pods_does_not_end_an_episode(cluster, reapd, reapctl):
    cluster.deployment("shop/web").crash_loop()
    rule = ini.crash_loop(DryRun="yes")
    reapd.once(rule)
    reapd.once(rule, ini.cluster(Kubeconfig=cluster.account(without=["pods"])), status=1)
    reapd.once(rule)
    assert len(reapctl.history(result="dry-run")) == 1
