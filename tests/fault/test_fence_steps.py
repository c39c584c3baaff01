"""A fence has several steps, and so has its undoing. Between any two, the node or the settings may change."""

from concurrent.futures import ThreadPoolExecutor

from support import ago, ini, parse_time, wait_until
from support.fencing import NO_MASS_FAILURE, fencing, steps, tainted, wait_steps
from support.objects import NODE_LEASES
from support.proxy import Hold, writes
from support.shims import preload
from support.skip_clock import SkipClock

ELECT = ini.cluster(LeaderElect="yes", MaxUnhealthy="100%")


def last_message(reapctl, node):
    return reapctl.history(node)[0]["message"]


def test_what_changes_while_the_power_goes_stops_the_taint(cluster, reapd, reapctl, agent):
    names = ("metal-removed", "metal-replaced", "metal-paused", "unlisted")
    removed, replaced, paused, unlisted = nodes = [cluster.node(name).unreachable() for name in names]
    with agent.stalled("off", *nodes) as reached:
        reapd.start(NO_MASS_FAILURE, fencing(), agent.section())
        reached()
        removed.delete()
        replaced.delete()
        cluster.node(replaced.name)
        reapctl.run("pause", paused)
        reapd.reload(NO_MASS_FAILURE, fencing(), agent.section("metal-*"))

    for node in (removed, replaced):
        wait_steps(reapctl, node, "fence done", "taint failed")
        assert "there is no such node" in last_message(reapctl, node)
    wait_steps(reapctl, unlisted, "fence unknown")
    wait_until(lambda: "taint failed" in steps(reapctl, paused))
    assert cluster.written() == []

    reapctl.run("resume", paused)
    wait_until(lambda: tainted(paused))


def test_a_host_with_a_standby_checks_again_before_the_agent_and_the_taint(cluster, make_reapd, make_proxy, agent):
    proxy = make_proxy(cluster)
    reapd = make_reapd(proxy.kubeconfig())
    clock = SkipClock(reapd)
    names = ("metal-spared", "unlisted", "metal-late")
    spared, unlisted, late = [cluster.node(name).unreachable() for name in names]

    with agent.stalled("off", late) as late_reached:
        with agent.stalled("status", spared, unlisted) as reached:
            reapd.start(ELECT, fencing(), agent.section())
            reached()
            late_reached()
            proxy.on(writes("leases"), renewal := Hold())
            assert renewal.reached.wait(30)
        wait_until(lambda: steps(reapd.ctl, spared) == steps(reapd.ctl, unlisted) == ["fence unknown"])
        spared.label({"reapd/ignore": "true"})
        reapd.ctl.wait_verdict(spared, "ignored")
        reapd.reload(ELECT, fencing(), agent.section("metal-*"))
        renewal.release()
        wait_until(lambda: steps(reapd.ctl, spared) == steps(reapd.ctl, unlisted) == [])

        rival = {"holderIdentity": "other", "leaseDurationSeconds": 3600}
        cluster.api.patch("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/reapd", {"spec": rival})
        wait_until(lambda: not reapd.ctl.status()["leader"])

    wait_steps(reapd.ctl, late, "fence done", "taint unknown")
    clock.run_until(lambda: steps(reapd.ctl, late) == ["fence done", "taint failed"])
    assert [(agent.is_off(node), tainted(node)) for node in (spared, unlisted, late)] == [
        (False, False),
        (False, False),
        (True, False),
    ]


def test_an_ordered_fence_taints_only_a_node_that_falls_silent(cluster, reapd, reapctl, agent):
    def looks():
        return [str(each) for each in cluster.requests()].count("get leases kube-node-lease/alive")

    def let_pass(seconds):
        """Each step waits for the next look at the node, since a read that timed out would fail its taint."""
        for _ in range(seconds // 5):
            before = looks()
            clock.skip(5)
            wait_until(lambda before=before: looks() > before or "taint failed" in steps(reapctl, alive))

    alive, vanishing = cluster.node("alive"), cluster.node("vanishing")
    cluster.api.delete(f"{NODE_LEASES}/alive")
    ahead = cluster.node("clock-ahead").not_ready().heartbeat(since=-3600)
    agent.at(broken := cluster.node("broken"), "status", "echo no route; exit 1")
    clock = SkipClock(reapd)
    reapd.start(ini.stuck_pods(), agent.section())

    assert "no route" in reapctl.run("fence", "broken", "--dry-run", status=1).stderr
    assert "its kubelet is alive" in reapctl.run("confirm-off", ahead.name, "--yes", status=1).stderr
    with ThreadPoolExecutor() as pool:
        with agent.stalled("status", vanishing) as reached:
            command = pool.submit(reapctl.run, "fence", alive.name, ahead.name, vanishing.name, "--yes", status=1)
            reached()
            vanishing.delete()
        for node in (alive, ahead):
            wait_steps(reapctl, node, "fence done", "taint unknown")
        let_pass(40)
        wait_until(lambda: tainted(ahead))
        let_pass(140)
        wait_until(lambda: "taint failed" in steps(reapctl, alive))
        assert "there is no such node" in command.result().stderr

    assert "still Ready after 3m" in last_message(reapctl, alive)
    assert (tainted(alive), agent.is_off(vanishing), steps(reapctl, broken)) == (False, False, [])


def test_an_interrupted_order_goes_on_only_with_the_same_node_and_a_device(cluster, reapd, reapctl, agent):
    names = ("metal-cordoned", "metal-replaced", "unlisted")
    cordoned, replaced, unlisted = nodes = [cluster.node(name).unreachable() for name in names]
    running = cluster.node("metal-running")
    reapd.start(ini.stuck_pods(), agent.section())
    with ThreadPoolExecutor() as pool, agent.stalled("off", *nodes) as reached:
        command = pool.submit(reapctl.run, "fence", *names, running.name, "--yes", status=1)
        reached()
        wait_steps(reapctl, running, "fence done", "taint unknown")
        reapd.stop()
        command.result()

    cordoned.cordon()
    replaced.delete()
    cluster.node(replaced.name).unreachable()
    reapd.start(ini.stuck_pods(), agent.section("metal-*"))
    wait_steps(reapctl, cordoned, "fence done", "taint done")
    wait_until(lambda: "no such node" in last_message(reapctl, replaced))
    reapd.stop()

    # Hours later no power is cut any more, but a machine that is off still gets its taint.
    running.unreachable(since=0)
    reapd.once(env=preload("fast-clock"))
    assert (steps(reapctl, unlisted), steps(reapctl, running)) == (["fence unknown"], ["fence done", "taint done"])
    assert [agent.is_off(node) for node in nodes] == [True, False, False]


def test_restore_powers_on_only_what_a_fence_has_left_off(cluster, reapd, reapctl, agent):
    names = ("metal-broken", "metal-untainted", "metal-ready", "metal-deleted", "unlisted")
    broken, untainted, ready, deleted, unlisted = (cluster.node(name).unreachable() for name in names)
    names = ("metal-removed", "metal-registered", "removed-unlisted")
    removed, registered, forgotten = (cluster.node(name, labels={"rack": "4"}).unreachable() for name in names)
    reapd.once(NO_MASS_FAILURE, fencing(), agent.section())
    reapd.once(NO_MASS_FAILURE, ini.nodes(Reap="fenced", NodeLabelSelector="rack", MaxActions=0))
    reapd.configure(fencing(), agent.section("metal-*"))

    def record(node, action):
        return reapctl.history(node, action=action)[0]["id"]

    agent.at(broken, "on", "echo denied; exit 1")
    assert "denied" in reapctl.run("restore", broken, status=1).stderr
    assert "power the machine on by hand" in reapd.ctl.run("show", record(broken, "power-on")).stdout
    assert "no [Fence] section" in reapctl.run("restore", unlisted, status=1).stderr

    reapctl.run("restore", record(untainted, "taint"))
    assert (tainted(untainted), agent.is_off(untainted)) == (False, True)

    agent.file(ready.ready(), "off").unlink()
    assert "it was on already" in reapctl.run("restore", ready).stdout
    reapctl.run("restore", deleted.delete())
    reapctl.run("restore", record(removed, "fence"))
    reapctl.run("restore", cluster.node(registered.name))
    reapctl.run("restore", forgotten)

    nodes = deleted, removed, registered, forgotten
    assert [(node.name in cluster.node_names(), "on" in agent.calls(node)) for node in nodes] == [
        (False, True),
        (True, True),
        (True, False),
        (True, False),
    ]


def test_a_power_on_counts_until_someone_says_again_that_the_node_is_off(cluster, reapd, reapctl, agent):
    cluster.node("spare")
    node = cluster.node("metal-1").unreachable()
    reapd.once(fencing(), ini.stuck_pods(), agent.section())
    reapctl.run("restore", node, env=preload("fast-clock"))
    pod = cluster.stuck_pod("shop/uploads", node=node, claims=[cluster.claim("shop/uploads")])
    assert reapctl.explain(pod)["guard"] == "volume-attached"
    assert parse_time(reapctl.explain(node)["due"]) < parse_time(ago(-960)), "the host's clock was set back since"

    node.annotate({"reapd/off-at": ago(-60)})
    assert reapctl.verdict(pod) == "due"


def test_a_node_that_fails_anew_is_charged_to_max_fences_anew(cluster, reapd, reapctl, agent):
    node = cluster.node("metal-1").unreachable()
    agent.at(node, "off", "exit 1")
    reapd.once(NO_MASS_FAILURE, fencing(FenceAfter="1s", MaxFences="1/1h"), agent.section(), status=1)
    tried = ago(0)
    wait_until(lambda: ago(1) > tried)  # a node's times have whole seconds
    node.ready().unreachable(since=0)
    reapd.start()
    reapctl.wait_verdict(node, "withheld", "rate-limit")


def test_a_namesake_with_another_device_or_none_is_no_obstacle(cluster, other_cluster, reapd, agent):
    nodes = [cluster.node(name).unreachable() for name in ("only-here", "has-none", "own-device")]
    for name in ("has-none", "own-device"):
        other_cluster.node(name)
    reapd.once(
        NO_MASS_FAILURE,
        ini.cluster("edge", Kubeconfig=other_cluster.kubeconfig),
        fencing(Clusters="prod"),
        agent.section("o*"),
        agent.section("has-none", Clusters="prod"),
        agent.section("own-device", Clusters="edge", Options="plug=elsewhere"),
    )
    assert all(map(tainted, nodes))


def test_after_a_mass_failure_the_slowest_node_gets_its_whole_fence_after(cluster, reapd, reapctl, agent):
    slowest, *others = (node.unreachable() for node in cluster.nodes(3))
    reapd.once(ini.cluster(MaxUnhealthy=1), fencing(), agent.section())
    assert reapctl.guards()[slowest.name] == "mass-failure"

    healed = parse_time(ago(0))
    for node in others:
        node.ready()
    reapd.once()
    explained = reapctl.explain(slowest)
    assert (explained["verdict"], agent.calls(slowest)) == ("waiting", [])
    assert "since a mass failure ended" in explained["message"] and parse_time(explained["due"]) >= healed + 298


def test_a_taint_that_can_still_land_is_not_recorded_as_failed(cluster, make_reapd, make_proxy, agent):
    proxy = make_proxy(cluster)
    reapd = make_reapd(proxy.kubeconfig())
    clock = SkipClock(reapd)
    node = cluster.node("metal-1").unreachable()
    proxy.on(writes("nodes"), late := Hold())
    reapd.start(NO_MASS_FAILURE, fencing(), agent.section())
    assert late.reached.wait(30)
    node.heartbeat()
    clock.skip(20)

    def renewed_until_reported():
        node.heartbeat()
        return reapd.journal(REAPD_RESULT="unknown") or reapd.journal(REAPD_RESULT="failed")

    clock.run_until(renewed_until_reported, step=1)
    assert steps(reapd.ctl, node) == ["fence done", "taint unknown"]
    late.release()
    wait_steps(reapd.ctl, node, "fence done", "taint done")
