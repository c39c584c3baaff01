"""A hold and its annotations follow what people and snapshots do to the workload."""

import pytest

from support import ago, ini, wait_until

STAYS = {"RestoreOnChange": "no"}


def manifest(workload):
    """As a team keeps it: without reapd's annotations."""
    body = workload.get()
    return {
        "apiVersion": body["apiVersion"],
        "kind": body["kind"],
        "metadata": {"name": workload.name},
        "spec": body["spec"],
    }


def held(reapctl):
    return {record["name"]: record["id"] for record in reapctl.history("--held")}


@pytest.fixture
def web(cluster, reapd):
    """Scaled down from 3 replicas, in its second revision."""
    workload = cluster.deployment("shop/web", replicas=0)
    workload.set_image("registry.example/web:bad").scale(3).crash_loop()
    reapd.once(ini.crash_loop(**STAYS))
    assert workload.is_down()
    return workload.finish_terminating()


def test_a_hold_keeps_its_annotations_through_undo_apply_and_replace(cluster, reapd, reapctl, web):
    marks, holds = web.marks(), held(reapctl)
    web.kubectl("rollout", "undo", web.ref).settle()
    assert web.marks() == {}
    reapd.once()
    assert web.marks() == marks

    reapd.start()
    for command in (["replace"], ["apply"], ["apply", "--server-side"], ["replace"]):
        web.settle()  # kubectl replace fails if the status changes between its read and its write
        web.kubectl(*command, "-f-", manifest=manifest(web))
        wait_until(lambda: web.marks() == marks)

    assert (held(reapctl), reapctl.verdict(web)) == (holds, "held")
    reapctl.run("restore", web)
    assert (web.replicas(), web.marks()) == (3, {})


def test_an_undo_that_brings_back_the_annotations_of_an_earlier_hold_is_put_right(cluster, reapd, reapctl, web):
    web.set_image("registry.example/web:worse")
    reapctl.run("restore", web, "--replicas", 2)
    web.crash_loop()
    reapd.once(ini.crash_loop(MinFailing=0, **STAYS))
    marks = web.finish_terminating().marks()

    web.kubectl("rollout", "undo", web.ref).settle()
    assert (marks["previous-replicas"], web.marks()["previous-replicas"]) == ("2", "3")
    reapd.once()

    assert web.marks() == marks


def test_a_host_without_the_record_keeps_the_hold_too(cluster, make_reapd, web):
    marks, other = web.marks(), make_reapd(cluster.kubeconfig)
    other.once(ini.crash_loop(**STAYS))
    web.kubectl("rollout", "undo", web.ref).settle()
    other.once()
    assert web.marks() == marks

    web.settle()
    web.kubectl("replace", "-f-", manifest=manifest(web))
    other.ctl.run("restore", web)
    assert web.replicas() == 3


def test_annotations_wait_for_a_live_rule_and_for_the_end_of_a_pause(cluster, reapd, reapctl, web):
    web.kubectl("rollout", "undo", web.ref).settle()
    reapd.once(ini.crash_loop(DryRun="yes"), ini.stuck_pods())
    reapd.once(ini.crash_loop(**STAYS), ini.cluster(DryRun="yes"))
    reapctl.run("pause", web)
    reapd.once(ini.crash_loop(**STAYS))
    assert web.marks() == {}

    reapd.start()
    reapctl.run("resume", web)
    wait_until(web.marks)


def test_history_tells_who_ended_a_hold_and_the_annotations_go(cluster, reapd, reapctl, web):
    stop = held(reapctl)["web"]
    assert reapctl.json("show", stop)["ended"] is None
    reapd.start()
    wait_until(lambda: ago(1) > web.marks()["scaled-down-at"])
    web.kubectl("set", "image", web.ref, "app=registry.example/web:fixed")
    [changed] = wait_until(lambda: reapctl.history(web, action="changed"))
    web.kubectl("scale", web.ref, "--replicas=2")

    wait_until(lambda: web.marks() == {})
    [released] = wait_until(lambda: reapctl.history(web, action="released"))
    assert (changed["actor"], released["actor"], web.replicas()) == ("kubectl-set", "kubectl", 2)
    assert reapctl.json("show", stop)["ended"] == released
    assert f"scaled to 2 replicas by kubectl, in record {released['id']}" in reapctl.run("show", stop).stdout


def test_show_tells_who_restored_a_hold(reapctl, web):
    stop = held(reapctl)["web"]
    reapctl.run("restore", stop, env={"SUDO_USER": "ada"})
    assert "restored by ada" in reapctl.run("show", stop).stdout


class Snapshot:
    """Of the workloads and pods in etcd. Going back to it keeps the revisions rising, as --bump-revision does."""

    KEYS = ("/registry/deployments/", "/registry/replicasets/", "/registry/pods/")

    def __init__(self, cluster):
        self.etcd = cluster.plane.etcd
        self.values = self.read()

    def read(self):
        return {key: value for key, value in self.etcd.changed_since(0)[1].items() if key.startswith(self.KEYS)}

    def restore(self):
        self.etcd.write({**dict.fromkeys(self.read()), **self.values})


@pytest.mark.parametrize("running", [True, False], ids=["daemon running", "daemon stopped"])
def test_holds_follow_the_cluster_back_to_a_snapshot(cluster, reapd, reapctl, web, running):
    api, cart = (cluster.deployment(f"shop/{name}", replicas=2) for name in ("api", "cart"))
    cart.crash_loop()
    reapd.once()
    cart.finish_terminating()
    api.crash_loop()
    before, snapshot = held(reapctl), Snapshot(cluster)

    reapctl.run("restore", web)
    cart.scale(1).settle()
    reapd.once()
    assert held(reapctl).keys() == {"api"}
    reapd.configure(ini.crash_loop(DryRun="yes", MinFailing=0))
    if running:
        reapd.start()
    snapshot.restore()
    if not running:
        reapd.once()

    wait_until(lambda: held(reapctl) == before)
    assert "went back" in reapctl.history(api, action="released")[0]["message"]
    # The controllers see the snapshot one kind at a time, and may yet replace its pods. The new ones fail too.
    wait_until(lambda: reapctl.verdict(api.finish_terminating().crash_loop()) == "due")
    reapctl.run("restore", "--all", "--yes")
    assert [each.replicas() for each in (web, api, cart)] == [3, 2, 2]


def test_restore_follows_a_snapshot_before_reapd_has_seen_it(cluster, reapd, reapctl, web):
    api = cluster.deployment("shop/api", replicas=2).crash_loop()
    stop, snapshot = held(reapctl)["web"], Snapshot(cluster)
    reapctl.run("restore", web)
    reapd.once()

    for target in (web, stop):
        snapshot.restore()
        reapctl.run("restore", target)
        assert web.replicas() == 3
    assert "gone back" in reapctl.run("restore", api, status=1).stderr
