"""LeaderElect: two real daemons, each with an account of its own, so that the audit log tells who acted."""

import contextlib
import json
import re
import signal
import socket
import subprocess

import pytest

from support import ini, parse_time, wait_until
from support.disk import SmallDisk
from support.proxy import Hold, about, refuse, writes
from support.shims import preload

ELECT = ini.cluster(LeaderElect="yes")
LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/reapd"
LEDGER = "/api/v1/namespaces/kube-system/configmaps/reapd"


@pytest.fixture
def first(make_reapd, proxy):
    """Behind the proxy, with the enrolled account."""
    return make_reapd(proxy.kubeconfig())


@pytest.fixture
def second(cluster, make_reapd):
    return make_reapd(cluster.account())


def lease(cluster):
    return (cluster.api.find(LEASE) or {}).get("spec", {})


def leads(host):
    return host.ctl.status()["leader"]


def start_both(first, second, *sections):
    first.start(ELECT, *sections)
    wait_until(lambda: leads(first))
    second.start(ELECT, *sections)
    wait_until(lambda: "standing by" in second.log())


def actions(cluster):
    """Who changed which object, in order."""
    found = [each for each in cluster.writes() if each.resource not in ("leases", "configmaps")]
    return [("first" if each.user == cluster.plane.reapd_user else "second", each.name) for each in found]


def warnings(host):
    return " ".join(host.ctl.status()["warnings"])


def test_each_holder_asks_for_its_own_approval(cluster, first, second):
    def asked(host):
        return wait_until(lambda: [each for each in host.ctl.history(web) if each["guard"] == "approval"])[0]["id"]

    rule = ini.crash_loop(Approve="yes")
    web = cluster.deployment("shop/web", replicas=3).crash_loop()
    start_both(first, second, rule)
    earlier = asked(first)
    second.ctl.wait_verdict(web, "withheld", "approval")
    assert second.ctl.history(result="withheld") == []

    first.stop()
    later = asked(second)
    first.start()
    assert "does not hold the Lease" in first.ctl.run("approve", earlier, status=1).stderr
    assert actions(cluster) == []
    second.ctl.run("approve", later)
    assert (web.replicas(), actions(cluster)) == (0, [("second", "web")])


def test_only_the_holder_acts_and_a_clean_stop_hands_over_at_once(cluster, first, second):
    start_both(first, second, ini.crash_loop(MinFailing=0), ini.stuck_pods(MaxActions="1/1h"))
    held = lease(cluster)
    assert re.fullmatch(rf"{re.escape(socket.gethostname())}_[0-9a-f-]{{36}}", held["holderIdentity"])
    assert (held["leaseDurationSeconds"], held["leaseTransitions"]) == (15, 0)
    assert (leads(second), second.ctl.status()["holder"]) == (False, held["holderIdentity"])
    assert held["holderIdentity"] in second.ctl.run("status").stdout

    web = cluster.deployment("shop/web", replicas=3)
    web.settle()  # a late status would conflict with the scale-down, which would then be sent twice
    web.crash_loop()
    pod = cluster.stuck_pod("shop/api")
    wait_until(lambda: web.is_down() and not pod.exists() and len(actions(cluster)) >= 2)
    assert sorted(actions(cluster)) == [("first", "api"), ("first", "web")]
    wait_until(lambda: f"To restore it, on {socket.gethostname()}: reapctl restore" in first.log())

    wait_until(lambda: [hold["name"] for hold in second.ctl.status()["adopted"]] == ["web"])
    web.finish_terminating()  # with its old pods it would be due again at once
    second.ctl.run("restore", web)
    assert web.replicas() == 3
    wait_until(lambda: not first.ctl.history("--held"))

    cluster.forget_requests()
    first.stop()
    wait_until(lambda: leads(second))
    second.ctl.wait_verdict(cluster.stuck_pod("shop/next"), "withheld", "rate-limit")
    holders = [each.body["spec"]["holderIdentity"] for each in cluster.writes() if each.resource == "leases"]
    assert "" in holders and lease(cluster)["leaseTransitions"] == 1
    assert not [each for each in cluster.requests() if each.verb == "list" and each.resource != "services"], (
        "the standby's view was warm"
    )


def test_client_go_and_reapd_respect_each_other(cluster, first, tmp_path):
    first.start(ELECT, ini.stuck_pods())
    wait_until(lambda: leads(first))
    command = ["kube-controller-manager", f"--kubeconfig={cluster.admin_kubeconfig}", "--secure-port=0", "--v=4"]
    options = ["--controllers=ttl", "--leader-elect-resource-name=reapd", "--leader-elect-retry-period=500ms"]
    log = tmp_path / "log"
    with log.open("wb") as output, subprocess.Popen([*command, *options], stdout=output, stderr=output) as rival:
        try:
            ours = lease(cluster)["holderIdentity"]
            wait_until(lambda: ours in log.read_text())
            assert lease(cluster)["holderIdentity"] == ours

            first.stop()
            theirs = wait_until(lambda: lease(cluster)["holderIdentity"])
            pod = cluster.stuck_pod("shop/api")
            assert f"{theirs} holds the Lease" in first.once().stderr
            assert pod.exists()
        finally:
            rival.kill()


def test_a_frozen_holder_is_replaced_forgets_no_quota_and_starts_nothing_when_it_wakes(cluster, proxy, first, second):
    cluster.nodes(8, prefix="sound")
    dead = [node.unreachable() for node in cluster.nodes(2)]
    proxy.on(writes("nodes"), removal := Hold(reply=True))
    first.start(ELECT, ini.nodes(), ini.stuck_pods())
    assert removal.reached.wait(30)
    first.process.send_signal(signal.SIGSTOP)
    try:
        removal.release()
        last_renewal = parse_time(lease(cluster)["renewTime"])
        pod = cluster.stuck_pod("shop/api")
        second.start(ELECT, ini.nodes(), ini.stuck_pods())
        assert "does not hold the Lease" in second.ctl.wait_verdict(pod, "due")["message"]

        wait_until(lambda: not pod.exists())
        assert parse_time(lease(cluster)["acquireTime"]) >= last_renewal + 15
        [spared] = [node for node in dead if node.exists()]
        second.ctl.wait_verdict(spared, "withheld", "rate-limit")
        second.reload(ELECT, ini.nodes())
        late = cluster.stuck_pod("shop/late")
    finally:
        first.process.send_signal(signal.SIGCONT)

    first.ctl.wait_verdict(late, "due")
    wait_until(lambda: first.ctl.status()["holder"] == lease(cluster)["holderIdentity"])
    assert actions(cluster)[1:] == [("second", "api")]


def test_a_write_that_waits_while_the_holder_is_cut_off_from_the_lease_never_leaves(cluster, proxy, first, second):
    start_both(first, second, ini.stuck_pods())

    def cut_off_and_throttle(exchange):
        proxy.on(about("leases"), refuse(403), times=None)
        refuse(429, headers={"Retry-After": "10"})(exchange)

    proxy.on(writes("pods"), cut_off_and_throttle)
    pod = cluster.stuck_pod("shop/api")
    wait_until(lambda: not pod.exists())
    assert wait_until(lambda: actions(cluster)) == [("second", "api")]
    assert not leads(first)
    assert "the Lease kube-system/reapd" in warnings(first)


def test_a_lease_that_was_taken_away_or_a_pause_is_noticed_before_the_next_write(cluster, proxy, first, second):
    """The holder's regular round is held, so only the check before the write can tell it."""
    first.start(ELECT, ini.stuck_pods())
    wait_until(lambda: leads(first))
    second.configure(ELECT)

    def while_the_holder_knows_nothing(change, name):
        proxy.on(writes("leases"), renewal := Hold())
        assert renewal.reached.wait(30)
        change()
        pod = cluster.stuck_pod(name)
        wait_until(lambda: not pod.exists() or first.ctl.history(pod, result="unknown"))
        renewal.release()
        wait_until(lambda: not first.ctl.history(pod, result="unknown"))

    while_the_holder_knows_nothing(lambda: second.ctl.run("pause", "-n", "shop"), "shop/api")
    while_the_holder_knows_nothing(lambda: cluster.api.patch(LEASE, {"spec": {"holderIdentity": "other"}}), "blog/api")
    assert actions(cluster) == []


def test_a_host_that_cannot_act_gives_the_lease_up_and_leaves_it(cluster, proxy, first):
    def gives_up(reason):
        wait_until(lambda: lease(cluster)["holderIdentity"] == "")
        wait_until(lambda: reason in warnings(first))
        seen = len(proxy.seen(about("leases")))
        wait_until(lambda: len(proxy.seen(about("leases"))) >= seen + 2)
        assert (lease(cluster)["holderIdentity"], leads(first)) == ("", False)

    with contextlib.closing(SmallDisk(first.state)) as disk:
        first.start(ELECT, ini.stuck_pods(), wrapper=disk.enter)
        wait_until(lambda: leads(first))
        first.reload(ELECT, ini.stuck_pods(DryRun="yes"))
        gives_up("no rule is live")

        first.reload(ELECT, ini.stuck_pods())
        wait_until(lambda: leads(first))
        proxy.on(about("pods"), refuse(403), times=None)
        for watch in proxy.open_watches("pods"):
            watch.cut()
        gives_up("the view of pods is not current")

        proxy.clear()
        wait_until(lambda: leads(first))
        disk.fill()
        first.ctl.run("pause", "-n", "blog")
        gives_up("nothing can be recorded")

        disk.filler.unlink()
        wait_until(lambda: leads(first))
        first.reload(ini.stuck_pods())
        wait_until(lambda: lease(cluster)["holderIdentity"] == "")
        wait_until(lambda: leads(first))  # once it has read the Lease, which it does beside giving it up
        first.stop()


def paused(host):
    clusters = host.ctl.json("status")["clusters"]
    return sorted(f"{cluster['name']}/{each['namespace']}" for cluster in clusters for each in cluster["pauses"])


def test_a_pause_or_resume_on_any_host_holds_for_all_even_with_its_daemon_stopped(cluster, first, second):
    start_both(first, second, ini.stuck_pods())
    second.ctl.run("pause", "-n", "shop", "--reason", 'the "db" move')
    shop = cluster.stuck_pod("shop/api")
    assert 'the "db" move' in first.ctl.wait_verdict(shop, "withheld", "paused")["message"]

    second.stop()
    second.ctl.run("pause", "-n", "blog", "--for", "1h")
    blog = cluster.stuck_pod("blog/api")
    first.ctl.wait_verdict(blog, "withheld", "paused")

    # The stopped host has never heard of one pause, and misses the end of another.
    first.ctl.run("pause", "-n", "wiki")
    second.ctl.run("resume", "-n", "wiki")
    first.ctl.run("resume", "-n", "shop")
    wait_until(lambda: not shop.exists() and paused(first) == ["prod/blog"])

    first.stop()
    second.start()
    wait_until(lambda: leads(second))
    second.ctl.wait_verdict(blog, "withheld", "paused")
    assert paused(second) == ["prod/blog"]

    cluster.api.delete(LEDGER)
    [kept] = json.loads(wait_until(lambda: cluster.api.find(LEDGER))["data"]["pauses"])
    assert kept["namespace"] == "blog" and blog.exists()


def test_a_planned_pause_is_shared_beside_a_pause_of_the_same_thing(cluster, first, second):
    start_both(first, second, ini.stuck_pods())
    second.ctl.run("pause", "-n", "shop", "--from", "1h", "--for", "4h")
    second.ctl.run("pause", "-n", "shop")
    wait_until(lambda: paused(first) == ["prod/shop", "prod/shop"])

    first.ctl.run("resume", "-n", "shop")
    pod = cluster.stuck_pod("shop/api")
    wait_until(lambda: not pod.exists() and ["from" in each for each in second.ctl.status()["pauses"]] == [True])
    first.ctl.run("resume", "-n", "shop", "--planned")
    wait_until(lambda: not second.ctl.status()["pauses"])


def test_a_resume_in_one_cluster_leaves_a_pause_of_everything_in_force_for_the_others(cluster, first, second):
    first.start(ELECT, ini.cluster("lab", Kubeconfig=first.directory / "absent"), ini.stuck_pods(), fresh=False)
    first.ctl.run("pause")
    second.configure(ELECT)
    second.ctl.run("resume")
    wait_until(lambda: paused(first) == ["lab/None"])


def test_hosts_tell_a_pause_of_everything_from_a_colleagues_and_keep_the_longer(cluster, first, second):
    first.start(ELECT, ini.stuck_pods())
    second.configure(ELECT)
    first.ctl.run("pause", "--cluster", "prod", env={"SUDO_USER": "ada"})
    first.ctl.run("pause")
    for _ in range(2):
        assert "a longer pause stays" in second.ctl.run("pause", "--cluster", "prod", "--for", "1h").stderr

    assert "stays paused in prod, by ada until resumed" in second.ctl.run("resume").stdout
    wait_until(lambda: [(each["actor"], each["until"]) for each in first.ctl.status()["pauses"]] == [("ada", None)])
    resumed = wait_until(lambda: first.ctl.history(action="resume"))  # status shows it before it is saved
    assert ["another host" in each["message"] for each in resumed] == [True]

    # The stopped host has missed the end of the longer pause.
    first.ctl.run("resume", "--cluster", "prod")
    assert second.ctl.run("pause", "--cluster", "prod", "--for", "1h").stderr == ""
    wait_until(lambda: paused(first) == ["prod/None"])


def test_after_etcd_has_gone_back_the_holds_follow_it_and_no_pause_is_lost(private_cluster, make_reapd):
    cluster = private_cluster("workload")
    host = make_reapd(cluster.kubeconfig)
    web = cluster.deployment("shop/web", replicas=3).crash_loop()
    api = cluster.deployment("shop/api", replicas=2).crash_loop()
    host.configure(ELECT)
    host.ctl.run("pause", api)
    host.once(ELECT, ini.crash_loop())
    cluster.plane.snapshot()

    host.start()
    host.ctl.run("restore", web)
    host.ctl.run("resume", api)
    wait_until(lambda: host.ctl.history(api, "--held"))
    host.ctl.run("pause", "-n", "shop")
    cluster.plane.restore_snapshot()

    wait_until(lambda: [each["name"] for each in host.ctl.history("--held")] == ["web"], timeout=60)
    wait_until(lambda: leads(host))
    assert '"kind":null' in cluster.api.get(LEDGER)["data"]["pauses"], "the pause of the namespace is lost"
    host.ctl.run("restore", web)
    host.ctl.run("resume", "--all")
    wait_until(api.is_down)
    assert web.replicas() == 3


def test_a_pause_that_cannot_reach_the_cluster_says_so_and_is_shared_later(cluster, proxy, first):
    first.configure(ELECT, ini.stuck_pods())
    proxy.on(about("configmaps"), refuse(503), times=None)
    assert "other hosts" in first.ctl.run("pause", status=1).stderr

    proxy.clear()
    first.once()
    assert len(json.loads(cluster.api.get(LEDGER)["data"]["pauses"])) == 1


def test_once_takes_the_lease_for_its_pass_and_a_dry_run_writes_nothing(cluster, first, make_reapd):
    pod = cluster.stuck_pod("shop/api")
    first.once(ELECT, ini.stuck_pods(), dry_run=True)
    assert cluster.written(events=True) == []

    for resource, kind in (("leases", "Lease"), ("configmaps", "ConfigMap")):
        barred = make_reapd(cluster.account(without=[resource]))
        assert f"the {kind} kube-system/reapd" in barred.once(ELECT, ini.stuck_pods(), status=1).stderr
    cluster.api.post(LEDGER.removesuffix("/reapd"), {"metadata": {"name": "reapd"}, "data": {"pauses": "[{"}})
    assert "Delete the ConfigMap" in first.once(status=1).stderr
    assert cluster.written() == []

    cluster.api.delete(LEDGER)
    first.once()
    assert (pod.exists(), lease(cluster)["holderIdentity"]) == (False, "")


def test_a_host_without_an_election_does_not_act_while_another_holds_the_lease(cluster, first, second):
    second.start(ini.stuck_pods())
    first.start(ELECT, ini.crash_loop())
    wait_until(lambda: leads(first))
    pod = cluster.stuck_pod("shop/api")

    wait_until(lambda: second.ctl.status()["holder"] == lease(cluster)["holderIdentity"])
    assert "another host holds the Lease" in warnings(second)
    second.stop()
    assert "holds the Lease" in second.once().stderr
    second.start()
    wait_until(lambda: not leads(second))
    assert actions(cluster) == []

    first.stop()
    wait_until(lambda: not pod.exists())
    assert lease(cluster)["holderIdentity"] == ""


def test_a_host_without_an_election_waits_out_an_abandoned_lease_and_needs_to_read_it(cluster, reapd, make_reapd):
    pod = cluster.stuck_pod("shop/api")
    barred = make_reapd(cluster.account(without=["leases"]))
    assert "cannot get the Lease kube-system/reapd" in barred.once(ini.stuck_pods(), status=1).stderr
    assert pod.exists()

    spec = {"holderIdentity": "dead", "leaseDurationSeconds": 2}
    cluster.api.post(LEASE.removesuffix("/reapd"), {"metadata": {"name": "reapd"}, "spec": spec})
    assert "dead holds the Lease" in reapd.once(ini.stuck_pods()).stderr
    assert (pod.exists(), lease(cluster)["holderIdentity"]) == (False, "dead")


def test_a_holder_whose_clock_is_fast_keeps_the_pause_of_another_host(cluster, first, second):
    second.configure(ELECT, ini.stuck_pods())
    second.ctl.run("pause", "--for", "1h")
    cluster.stuck_pod("shop/api")
    first.start(ELECT, ini.stuck_pods(), env=preload("fast-clock"))

    wait_until(lambda: first.ctl.guards() == {"api": "paused"})
    assert actions(cluster) == []


def test_a_host_that_cannot_use_the_lease_for_minutes_says_so_once(cluster, proxy, first):
    def alerts():
        return [each["message"] for each in first.journal() if "REAPD_ALERT" in each]

    proxy.on(about("leases"), refuse(403), times=None)
    first.once(ELECT, ini.stuck_pods(), status=1)
    assert alerts() == []
    for _ in range(2):
        first.once(status=1, env=preload("fast-clock"))
    [alert] = alerts()
    assert "this host has not been able to act for 2h" in alert and "the Lease kube-system/reapd" in alert

    proxy.clear()
    first.once(env=preload("fast-clock"))
    assert len(alerts()) == 2


def test_two_parts_of_one_cluster_that_share_a_lease_are_warned_of(cluster, first):
    def parts(**settings):
        blog = ini.cluster("blog", Kubeconfig=account, LeaderElect="yes", Namespaces="blog", **settings)
        return ini.cluster(LeaderElect="yes", Namespaces="shop"), blog, ini.stuck_pods()

    def roles():
        clusters = first.ctl.json("status")["clusters"]
        return sorted((each["leader"], "its own LeaseNamespace" in " ".join(each["warnings"])) for each in clusters)

    account = cluster.account()
    for name in ("shop", "blog"):
        cluster.namespace(name)
    first.start(*parts())
    wait_until(lambda: roles() == [(False, True), (True, False)])
    first.reload(*parts(LeaseNamespace="kube-node-lease"))
    wait_until(lambda: roles() == [(True, False), (True, False)])
