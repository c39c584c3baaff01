"""Failures that show no back-off, pods that cannot run, and what has changed since a workload was healthy."""

import shlex

import pytest

from support import ini, kubelet, wait_until
from support.timing import ago

PROBE = {"httpGet": {"port": 80}}
ORDERED = {"podManagementPolicy": "OrderedReady"}


def probed(cluster, name, probe):
    container = {"name": "app", "image": "registry.example/app:1", **({probe: PROBE} if probe else {})}
    return cluster.deployment(f"shop/{name}", pod_spec={"containers": [container]})


def killed(exit_code, running="20s", ready=False, started=True):
    last = {**kubelet.exited("Completed" if exit_code == 0 else "Error", exit_code, running), "startedAt": ago("7m")}
    return {"app": kubelet.running(running, 12, last, ready, started)}


def test_a_container_that_its_probe_keeps_killing_is_failing(cluster, reapd, reapctl):
    probed(cluster, "polite", "livenessProbe").report(killed(0), "1h")
    probed(cluster, "deaf", "livenessProbe").report(killed(137), "1h")
    probed(cluster, "slow", "startupProbe").report(killed(137, started=False), "1h")
    serving = probed(cluster, "serving", "livenessProbe").report(killed(0, ready=True), "20s")
    loading = probed(cluster, "loading", "livenessProbe").report(killed(0, running="40m"), "1h")
    reapd.once(ini.crash_loop())

    assert cluster.down() == {"polite", "deaf", "slow"}
    messages = {each["name"]: each["message"] for each in reapctl.history(action="scale-down")}
    assert "the liveness probe of app" in messages["polite"] and "the startup probe of app" in messages["slow"]
    assert "the liveness probe of app keeps killing it" in reapctl.explain(serving)["message"]
    assert "has not been Ready since" in reapctl.explain(loading)["message"]
    assert {reapctl.verdict(each) for each in (serving, loading)} == {"ignored"}


def test_every_state_from_which_a_pod_will_not_start_is_caught_or_named(cluster, reapd, reapctl):
    caught = "CreateContainerError ErrImageNeverPull ImageInspectError SignatureValidationFailed PostStartHookError"
    caught = [*caught.split(), "PreCreateHookError", "PreStartHookError", "RestartingAllContainers"]
    for reason in caught:
        cluster.deployment(f"shop/{reason.lower()}").waiting(reason)
    removed = {"reason": "RestartingAllContainers", "exitCode": 137}
    cluster.deployment("shop/between").report({"app": kubelet.running("5s", 12, removed, ready=False)}, "1h")
    mounting = cluster.deployment("shop/mounting").waiting("ContainerCreating")
    homeless = cluster.deployment("shop/homeless")
    homeless.pods()[0].unschedulable()
    reapd.once(ini.crash_loop(MaxActions=0))

    assert cluster.down() == {"between", *map(str.lower, caught)}
    for workload, words in ((mounting, "is in ContainerCreating"), (homeless, "is Unschedulable")):
        assert reapctl.verdict(workload) == "ignored" and words in reapctl.explain(workload)["message"]


def test_a_pod_that_cannot_run_shields_no_sibling_but_one_that_is_starting_does(cluster, reapd):
    siblings = {
        "homeless": lambda pod: pod.unschedulable(),
        "mounting": lambda pod: pod.waiting("ContainerCreating"),
        "strange": lambda pod: pod.waiting("NoSuchReason"),
        "new": lambda pod: pod.unschedulable(since=0),
        "pulling": lambda pod: pod.waiting("ContainerCreating", since="10m"),
        "loading": lambda pod: pod.report({"app": kubelet.running("1h", ready=False)}, "1h"),
    }
    for name, make in siblings.items():
        crashing, other = cluster.deployment(f"shop/{name}", 2).pods()
        make(other), crashing.crash_loop()
    reapd.once(ini.crash_loop(FailureCorrelation="Container"))
    assert cluster.down() == {"homeless", "mounting", "strange"}


def images(workload):
    return {pod.name: pod.spec["containers"][0]["image"].split(":")[1] for pod in workload.pods(0)}


def test_an_ordered_statefulset_gets_its_fixed_template_to_its_broken_pod(cluster, reapd, reapctl):
    db = cluster.statefulset("shop/db", 3, spec=ORDERED)
    db.bring_up(3)
    db.set_image("registry.example/db:bad")
    wait_until(lambda: len(images(db)) == 2)
    db.finish_terminating().pods(1, image="registry.example/db:bad")[0].crash_loop()
    reapd.once(ini.crash_loop(MinFailing=0))
    assert cluster.written() == []

    db.set_image("registry.example/db:fixed")
    reapd.once(ini.crash_loop())
    assert images(db) == {"db-0": "1", "db-1": "1", "db-2": "bad"}, "Kubernetes waits, and so far does reapd"
    reapd.once(ini.crash_loop(MinFailing=0))
    [write] = cluster.writes()
    assert str(write) == "delete pods shop/db-2" and "gracePeriodSeconds" not in write.body
    db.finish_terminating()
    assert images(db) == {"db-0": "1", "db-1": "1", "db-2": "fixed"}
    assert "pod db-2 fails on an earlier pod template" in reapctl.history(action="replace-pod")[0]["message"]


def test_only_the_first_of_several_outdated_pods_goes_until_the_new_template_works(cluster, reapd):
    db = cluster.statefulset("shop/db", 2, spec=ORDERED)
    manual = cluster.statefulset("shop/manual", 2, spec={**ORDERED, "updateStrategy": {"type": "OnDelete"}})
    for each in (db, manual):
        each.bring_up(2)
        each.crash_loop().set_image("registry.example/db:2")
    reapd.once(ini.crash_loop(MinFailing=0))
    db.finish_terminating().pods(1, image="registry.example/db:2")[0].crash_loop()
    reapd.once()
    assert cluster.written() == ["delete pods shop/db-0"]


@pytest.mark.parametrize("kind", ["deployment", "statefulset"])
def test_show_names_what_changed_and_the_way_back_but_no_value(cluster, reapd, reapctl, kind):
    web = getattr(cluster, kind)("shop/web", spec={"strategy": {"type": "Recreate"}} if kind == "deployment" else {})

    def replace_pod():
        wait_until(lambda: not web.pods(0))
        for pod in cluster.api.list("/api/v1/pods"):
            cluster.api.delete(f"/api/v1/namespaces/shop/pods/{pod['metadata']['name']}", gracePeriodSeconds=0)
        return web

    web.healthy().kubectl("set", "env", web.ref, "TOKEN=hunter1", "OLD=1", "SAME=1")
    replace_pod().healthy()
    reapd.once(ini.crash_loop(MinFailing=0))
    good = web.get()["spec"]["template"]

    [container] = web.get()["spec"]["template"]["spec"]["containers"]
    variables = [{"name": "TOKEN", "value": "hunter2"}, {"name": "SAME", "value": "1"}, {"name": "NEW"}]
    container.update(env=variables, args=["hunter3"], resources={"limits": {"memory": "1Mi"}}, livenessProbe=PROBE)
    web.patch(
        {"spec": {"template": {"spec": {"containers": [container], "volumes": [{"name": "tmp", "emptyDir": {}}]}}}}
    )
    replace_pod().crash_loop()
    reapd.once()

    changes = (
        "command of app, resources of app, probes of app, variable TOKEN of app, variable NEW of app (added), "
        "volume tmp (added), variable OLD of app (removed)"
    )
    assert reapctl.history(action="changed")[0]["message"] == f"its pod template changed: {changes}"
    [stop] = reapctl.history("--held")
    shown = " ".join(reapctl.run("show", stop["id"]).stdout.split())
    assert f"Changed since: {changes} Nodes: worker" in shown
    assert not any(b"hunter" in path.read_bytes() for path in reapd.state.rglob("*") if path.is_file())

    command = reapctl.json("show", stop["id"])["rollback"]
    assert command.endswith("/web -n shop --to-revision=2") and command in shown
    assert web.kubectl(*shlex.split(command)[1:]).get()["spec"]["template"] == good
