"""One cluster has one name, since a second would escape the first one's pauses and DryRun."""

import pytest

from support import ini, wait_until
from support.proxy import Hold, about


def alias(cluster, **settings):
    return ini.cluster("alias", **{"Kubeconfig": cluster.kubeconfig, **settings})


@pytest.mark.parametrize("settings", [{}, {"Namespaces": "shop"}], ids=["whole", "one namespace"])
def test_a_second_name_is_refused_and_the_first_goes_on(cluster, reapd, reapctl, settings):
    reapd.start(ini.stuck_pods())
    reapctl.run("pause", "--cluster", "prod")
    pod = cluster.stuck_pod("shop/api")

    reapd.reload(ini.stuck_pods(), alias(cluster, **settings))
    wait_until(lambda: "alias is refused" in (reapctl.status("alias")["error"] or ""))
    assert "alias is refused" in reapctl.run("accept", "alias", status=1).stderr
    reapd.stop()
    assert "alias is refused" in reapd.once(status=1).stderr
    assert cluster.written() == []

    reapctl.run("resume", "--cluster", "prod")
    reapd.once(status=1)
    assert [each["cluster"] for each in reapctl.history(pod, result="done")] == ["prod"]


def test_two_names_that_come_together_are_both_refused_even_if_one_is_slow(cluster, make_reapd, make_proxy):
    cluster.stuck_pod("shop/api")
    proxy = make_proxy(cluster)
    proxy.on(about("namespaces"), listing := Hold())
    reapd = make_reapd(proxy.kubeconfig())
    reapd.start(ini.stuck_pods(), ini.cluster(DryRun="yes"), alias(cluster), fresh=False)
    wait_until(lambda: reapd.journal(REAPD_CLUSTER="alias"))
    listing.release()

    wait_until(lambda: all("two names" in (each["error"] or "") for each in reapd.ctl.json("status")["clusters"]))
    reapd.stop()
    reapd.once(status=1)
    assert cluster.written() == []

    reapd.once(ini.stuck_pods())
    assert cluster.pod_names() == set()


def test_a_cluster_that_is_renamed_keeps_its_pause(cluster, make_reapd):
    reapd = make_reapd()
    reapd.once(ini.stuck_pods(), ini.cluster("old", Kubeconfig=cluster.kubeconfig))
    reapd.ctl.run("pause", "--cluster", "old")
    pod = cluster.stuck_pod("shop/api")

    reapd.start(ini.stuck_pods(), alias(cluster), fresh=False)
    advice = reapd.ctl.wait_verdict(pod, "withheld", "wrong-cluster")["message"]
    reapd.ctl.run(*advice.split("reapctl ")[-1].split())
    wait_until(lambda: not pod.exists())


def test_enroll_refuses_a_second_name(cluster, reapd, reapctl):
    reapd.configure(ini.stuck_pods(), alias(cluster, Kubeconfig=reapd.directory / "alias"))
    refusal = reapctl.run("enroll", "alias", "--kubeconfig", cluster.admin_kubeconfig, status=1).stderr
    assert "already known as prod" in refusal
    assert not (reapd.directory / "alias").exists()
