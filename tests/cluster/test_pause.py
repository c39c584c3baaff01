"""reapctl pause and resume."""

import time

import pytest

from support import ini, wait_until
from support.proxy import anything, hang


def test_a_pause_of_everything_survives_a_restart_and_resume_lets_the_work_go_on(cluster, reapd, reapctl):
    reapd.start()
    reapctl.run("pause", "--reason", "switch upgrade")
    reapd.stop()
    cluster.deployment("shop/web").crash_loop()
    cluster.stuck_pod("shop/api")
    cluster.node("metal-1").unreachable()

    reapd.start()
    wait_until(lambda: reapctl.guards() == dict.fromkeys(("web", "api", "metal-1"), "paused"))
    assert cluster.written() == []
    assert "switch upgrade" in reapctl.run("status").stdout
    assert "switch upgrade" in reapctl.history(action="pause")[0]["message"]

    reapctl.run("resume")
    wait_until(lambda: len(cluster.writes()) == 3)
    assert reapctl.status()["pauses"] == []
    assert len(reapctl.history(action="resume")) == 1


def test_a_pause_can_cover_a_namespace_or_one_object_and_works_with_the_daemon_stopped(cluster, reapd, reapctl):
    web = cluster.deployment("shop/web").crash_loop()
    cluster.statefulset("shop/web").crash_loop()
    cluster.deployment("blog/posts").crash_loop()
    cluster.stuck_pod("blog/api")
    node = cluster.node("metal-1").unreachable()
    reapctl.run("pause", web)
    reapctl.run("pause", node)
    reapctl.run("pause", "-n", "blog")

    reapd.once()
    assert cluster.written() == ["patch statefulsets shop/web"]

    cluster.forget_requests()
    reapctl.run("resume", "-n", "blog")
    reapd.once()
    assert cluster.written() == ["delete pods blog/api", "patch deployments blog/posts"]

    cluster.forget_requests()
    reapctl.run("resume", web)
    reapd.once()
    assert cluster.written() == ["patch deployments shop/web"]


def test_a_pause_can_cover_one_cluster(cluster, other_cluster, reapd, reapctl):
    cluster.stuck_pod("shop/api")
    other_cluster.stuck_pod("shop/api")
    reapd.configure(ini.stuck_pods(), ini.cluster("edge", Kubeconfig=other_cluster.kubeconfig))

    reapctl.run("pause", "--cluster", "prod")
    reapd.once()

    assert (cluster.pod_names(), other_cluster.pod_names()) == ({"api"}, set())


def test_a_timed_pause_ends_by_itself(cluster, reapd, reapctl):
    cluster.stuck_pod("shop/api")
    reapd.start(ini.stuck_pods(ExtraGrace="1h"))
    paused = time.time()
    reapctl.run("pause", "--for", "4s")

    reapd.reload(ini.stuck_pods())

    [write] = wait_until(cluster.writes)
    assert write.received > paused + 2.5
    assert reapctl.status()["pauses"] == []


def paused(reapctl):
    return sorted(f"{each['cluster']}/{each['namespace']}/{each['name']}" for each in reapctl.status()["pauses"])


def test_a_shorter_pause_never_replaces_a_longer_one(reapd, reapctl):
    reapd.start()
    for _ in range(2):
        assert reapctl.run("pause", "--for", "1h").stderr == ""
    assert reapctl.run("pause", "--reason", "disk swap", env={"SUDO_USER": "ada"}).stderr == ""

    warning = reapctl.run("pause", "--for", "2h").stderr

    assert "a longer pause stays in force, by ada until resumed: disk swap" in warning
    assert [(each["actor"], each["until"]) for each in reapctl.status()["pauses"]] == [("ada", None)]
    assert len(reapctl.history(action="pause")) == 3
    assert reapctl.run("pause", "--cluster", "prod", "--for", "2h").stderr == ""


def test_resume_ends_only_the_pause_that_it_names_and_lists_the_rest(cluster, reapd, reapctl):
    web = cluster.deployment("shop/web")
    reapd.start()
    for scope in (["--cluster", "prod"], ["-n", "shop"], ["-n", "shop", "--cluster", "prod"], [web]):
        reapctl.run("pause", *scope, "--reason", "db move", env={"SUDO_USER": "ada"})
    reapctl.run("pause")

    for _ in range(2):
        listed = reapctl.run("resume").stdout
        assert listed.count("by ada until resumed: db move") == len(paused(reapctl)) == 4
    assert "reapctl resume deploy/web -n shop --cluster prod" in listed

    reapctl.run("resume", "--cluster", "prod")
    reapctl.run("resume", "-n", "shop")
    assert paused(reapctl) == ["prod/shop/None", "prod/shop/web"]
    reapctl.run("resume", "-n", "shop")
    assert "resume deploy/web" in reapctl.run("resume", "-n", "shop", status=1).stderr
    assert paused(reapctl) == ["prod/shop/web"]


def test_resume_all_ends_each_pause_with_a_record_of_its_own(cluster, reapd, reapctl):
    web, node = cluster.deployment("shop/web"), cluster.node("metal-1")
    for scope in ([], ["-n", "shop"], ["-n", "default"], [web], [node]):
        reapctl.run("pause", *scope)

    reapctl.run("resume", "--all", "-n", "shop", env={"SUDO_USER": "bob"})
    assert len(reapctl.history(action="resume")) == 2
    reapctl.run("resume", "--all", env={"SUDO_USER": "bob"})

    for scope in (["-n", "default"], [web], [node]):
        ended, began = reapctl.history(*scope)
        assert (began["action"], ended["action"], ended["actor"]) == ("pause", "resume", "bob")
    assert reapctl.run("resume").stdout == "Nothing is paused.\n"


@pytest.mark.parametrize("running", [True, False], ids=["daemon running", "daemon stopped"])
def test_a_pause_of_something_that_does_not_exist_warns(cluster, reapd, reapctl, running):
    there = cluster.deployment("shop/web"), cluster.node("metal-1"), cluster.pod("shop/api")
    reapd.configure(ini.stuck_pods())  # so that no workload is watched
    if running:
        reapd.start()

    for scope in (*([each] for each in there), ["-n", "shop"], ["--cluster", "prod"]):
        assert reapctl.run("pause", *scope).stderr == ""
    for scope in ("shop/deploy/wbe", "shop/sts/web", "shop/pod/apj", "node/metal-2", "-n shpo"):
        assert "check the spelling" in reapctl.run("pause", *scope.split()).stderr


def test_a_pause_holds_even_if_its_cluster_does_not_answer(cluster, make_reapd, make_proxy):
    proxy = make_proxy(cluster)
    proxy.on(anything, hang, times=None)
    reapctl = make_reapd(proxy.kubeconfig()).ctl
    assert "cannot tell whether" in reapctl.run("pause", "-n", "shop").stderr
    assert len(reapctl.history(action="pause")) == 1


def test_a_pause_holds_back_restore_on_change(cluster, reapd, reapctl):
    web = cluster.deployment("shop/web").crash_loop()
    reapd.once(ini.crash_loop(RestoreOnChange="yes"))
    reapctl.run("pause")
    web.set_image("registry.example/web:fixed")
    reapd.once()
    assert web.is_down()


def test_a_pause_that_would_cover_nothing_is_refused(reapctl):
    assert reapctl.run("pause", "--cluster", "prdo", status=None).returncode != 0
    reapctl.run("pause", "--for", "soon", status=2)
    assert "may be 3650d at most" in reapctl.run("pause", "--for", "9999d", status=2).stderr
