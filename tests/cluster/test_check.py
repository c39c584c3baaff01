"""reapctl check finds what would stop reapd, and changes nothing."""

import contextlib
import json
import shutil

from support import ini, wait_until
from support.kubeconfigs import Kubeconfigs
from support.proxy import refuse
from support.receiver import Receiver
from support.shims import preload


def faults(reapctl, *options, status=1, **keywords):
    """Each finding that is not ok, as "result check: message"."""
    answer = json.loads(reapctl.run("check", "--json", *options, status=status, **keywords).stdout)
    assert answer["ok"] == (status == 0)
    # Many accounts here are not enrolled ones. test_confinement.py is about that finding.
    found = [each for each in answer["findings"] if each["check"] != "confinement"]
    return ["{result} {check}: {message}".format(**each) for each in found if each["result"] != "ok"]


def test_a_sound_installation_passes_and_nothing_is_written(cluster, reapd, reapctl):
    assert faults(reapctl, status=0) == []
    assert "outside its sandbox" in reapctl.run("check").stdout
    assert (cluster.written(events=True), list(reapd.state.iterdir())) == ([], [])


def test_each_missing_permission_is_named_and_weighed(cluster, make_reapd):
    reapd = make_reapd(cluster.account(without=["watch jobs", "delete pods", "delete nodes", "pods/log"]))
    reapd.configure(ini.crash_loop(), ini.stuck_pods(), ini.nodes(DryRun="yes"))

    assert sorted(each.partition(",")[0] for each in faults(reapd.ctl)) == [
        "problem permissions: may not delete pods",
        "problem permissions: may not watch jobs",
        "warning permissions: may not delete nodes",
        "warning permissions: may not get pods/log",
    ]
    assert "reapctl enroll" in reapd.ctl.run("check", status=1).stdout

    reapd = make_reapd(cluster.account(without=["delete nodes"]))
    reapd.configure(ini.nodes(DryRun="yes"))
    assert len(faults(reapd.ctl, status=0)) == 1


def test_permissions_are_asked_for_in_each_namespace(cluster, make_reapd):
    cluster.namespace("blog")
    reapd = make_reapd(cluster.account(namespaces=["shop"]))
    reapd.configure(ini.stuck_pods(), ini.cluster(Namespaces="shop"))
    assert faults(reapd.ctl, status=0) == []

    reapd.configure(ini.stuck_pods(), ini.cluster(Namespaces="shop blog"))
    found = "\n".join(faults(reapd.ctl))
    assert "may not delete pods in namespace blog" in found
    assert "namespace shop" not in found


def test_credentials_that_run_out_or_are_refused_and_a_clock_that_is_off(cluster, make_reapd, tmp_path):
    [fault] = faults(make_reapd(Kubeconfigs(cluster, tmp_path).expiring(days=5)).ctl)
    assert fault.startswith("problem credentials: its credential expires in 4d")

    revoked = tmp_path / "revoked"
    revoked.write_text(cluster.kubeconfig.read_text().replace("token: ", "token: x"))
    [fault] = faults(make_reapd(revoked).ctl)
    assert fault.startswith("problem connection")

    fast = preload("fast-clock")
    [fault] = faults(make_reapd(cluster.kubeconfig).ctl, env=fast)
    assert fault.startswith("problem clock")
    assert "ahead of" in fault


def test_two_names_for_one_cluster_and_a_name_that_points_to_another(cluster, other_cluster, reapd, reapctl, tmp_path):
    alias = shutil.copy(cluster.plane.certificate_kubeconfig, tmp_path / "alias")
    reapd.configure(ini.stuck_pods(), ini.cluster("alias", Kubeconfig=alias))
    [fault] = faults(reapctl)
    assert all(word in fault for word in ("problem identity", "alias", "prod", "two names"))
    reapd.once(status=1)
    assert "two names" in faults(reapctl, "--cluster", "prod")[0]

    pod = other_cluster.stuck_pod("shop/api")
    reapd.configure(ini.stuck_pods(), ini.cluster(Kubeconfig=other_cluster.kubeconfig))
    [fault] = faults(reapctl)
    assert fault.endswith("reapctl accept prod")
    reapd.once(status=None)
    assert pod.exists()

    assert reapctl.json("accept", "prod")["changed"]
    assert not reapctl.json("accept", "prod")["changed"]
    assert faults(reapctl, status=0) == []
    reapd.once()
    assert not pod.exists()


def test_each_api_server_is_tried_by_itself(cluster, other_cluster, make_proxy, make_reapd):
    first, spare = make_proxy(cluster), make_proxy(cluster)
    reapd = make_reapd(first.kubeconfig(cluster.plane.certificate_kubeconfig))
    reapd.configure(ini.stuck_pods(), ini.cluster(Server=spare.url))
    assert faults(reapd.ctl, status=0) == []

    for broken in (spare, first):
        broken.on(lambda exchange: True, refuse(503), times=None)
        [fault] = faults(reapd.ctl, status=0)
        assert fault.startswith(f"warning servers: reapd could not fail over to {broken.url}: ")
        broken.clear()

    spare.plane = other_cluster.plane
    [fault] = faults(reapd.ctl)
    assert all(word in fault for word in ("problem servers", first.url, spare.url, "different clusters"))


def test_it_runs_inside_the_daemon_and_looks_at_the_files_too(reapd, reapctl):
    reapd.start(ini.stuck_pods())
    assert faults(reapctl, status=0) == []
    assert reapctl.json("check")["daemon"]

    reapd.configure(ini.stuck_pods(ExtraGrace="5m"))
    [fault] = faults(reapctl, status=0)
    assert fault.endswith("reapctl reload")

    reapd.configure(ini.stuck_pods(ExtraGrace="soon"))
    [fault] = faults(reapctl)
    assert f"{reapd.drop_in}:3" in fault
    reapd.stop()
    reapctl.run("check", status=78)


def test_what_permissions_do_not_show(cluster, make_proxy, make_reapd):
    proxy = make_proxy(cluster)
    reapd = make_reapd(proxy.kubeconfig())
    reapd.configure(ini.stuck_pods(Clusters="edge-*"))
    assert "warning policies: no rule applies to this cluster" in faults(reapd.ctl, status=0)

    proxy.on(lambda exchange: exchange.resource == "crashlooppolicies", refuse(404), times=None)
    proxy.on(lambda exchange: exchange.resource == "pods", refuse(500), times=None)
    reapd.start(ini.cluster(CrashLoopPolicies="yes"), fresh=False)
    wait_until(lambda: reapd.ctl.status()["error"])
    assert [each.partition(":")[0] for each in faults(reapd.ctl)] == ["problem view", "problem policies"]


def test_a_test_message_is_sent_only_when_asked_for(reapd, reapctl):
    assert "no [Notify] section" in faults(reapctl, "--notify")[0]
    with contextlib.closing(Receiver()) as chat:
        chat.answer = lambda request: (200, "ok") if request.path == "/good" else (404, "no_service")
        sections = [ini.section(f"Notify {name}", Type="slack", URL=f"{chat.url}/{name}") for name in ("good", "s3cr")]
        reapd.configure(ini.stuck_pods(), sections[0], sections[1].replace("Notify s3cr", "Notify gone"))
        faults(reapctl, status=0)
        assert chat.requests == []

        [fault] = faults(reapctl, "--notify")

        assert ("[Notify gone]" in fault, "404" in fault, "s3cr" in fault) == (True, True, False)
        assert len(chat.accepted("/good")) == 1
