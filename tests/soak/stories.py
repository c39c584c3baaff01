"""What happens in the cluster during a soak.

A story is a generator. It makes its objects, yields each condition that it waits for, notes every record that it
calls for, and removes its objects, so that the cluster does not grow. There are no controllers, which would take
most of a minute to recover from each restart of the API server.
"""

from soak import repairs
from soak.stage import ASIDE, COMMANDED, DRAIN, NAMESPACES, OUT_OF_SERVICE, REPAIRED, RETRIED
from support import ago
from support.cluster import foreign_owner, pod_spec
from support.repair import sick
from support.workloads import ANNOTATION_PREFIX


def is_down(workload):
    spec = workload.get()["spec"]
    return spec.get("replicas") == 0 or spec.get("suspend")


def failing_workload(stage, name, dice):
    kind, replicas = dice.choice(("deployment", "statefulset", "cronjob")), dice.randint(1, 3)
    ending = dice.choice(("restore", "restore", "new image", "by hand", "release", "deleted"))
    workload, pods, between = stage.workload(kind, f"{dice.choice(NAMESPACES)}/{name}", replicas)
    was = {"suspend": False} if kind == "cronjob" else {"replicas": replicas}
    for pod in pods:
        pod.set_log(f"{name} cannot start\n" * 50).crash_loop(since=0)
    stage.expect(name, "suspend" if kind == "cronjob" else "scale-down")
    yield lambda: is_down(workload)
    stage.remove(*pods)

    if ending == "restore":
        yield from stage.order("restore", name, "restore", workload.ref, "-n", workload.namespace)
    elif ending == "new image":
        template = {"template": {"spec": pod_spec(name, image="registry.example/mended:2")}}
        workload.patch({"spec": {"jobTemplate": {"spec": template}} if kind == "cronjob" else template})
        stage.expect(name, "restore")
        yield lambda: not is_down(workload)
    elif ending == "by hand":
        workload.patch({"spec": was}, "kubectl")
    elif ending == "release":
        yield from stage.order("release", name, "release", workload.ref, "-n", workload.namespace)
        assert is_down(workload), f"{name} was started by its release"
    assert ending in ("release", "deleted") or was.items() <= workload.get()["spec"].items(), (
        f"{name} did not return to {was}"
    )
    yield lambda: True
    stage.remove(*between, workload)


def retried_workload(stage, name, dice, failures, ending):
    """It is stopped, so many retries fail, and the next one has that ending."""
    kind, replicas = dice.choice(("deployment", "statefulset")), dice.randint(1, 3)
    workload, pods, between = stage.workload(kind, f"{RETRIED}/{name}", replicas)

    def retries():
        return int(workload.annotations().get("reapd/retries", 0))

    seen = 0
    for _ in range(1 + failures):
        for pod in pods:
            pod.set_log(f"{name} cannot start\n" * 50).crash_loop(since=0)
        # After a fault the story may be so late that the next retry has found the old pods, and even failed on them.
        yield lambda seen=seen: is_down(workload) or retries() > seen
        stage.remove(*pods)
        # The new status makes reapd read again, if it was about to act on those pods.
        stage.pods(workload, between, 0)
        yield lambda: not is_down(workload)
        seen, started = retries(), workload.get()["spec"]["replicas"]
        assert started == (1 if kind == "deployment" else replicas), f"{name} was retried with {started} replicas"
        pods = stage.pods(workload, between, started)
    stage.expect(name, "scale-down", *["retry"] * seen, *["retry-failed"] * (seen - 1))

    if ending == "heals":
        for pod in pods:
            pod.healthy(since=0)
        stage.expect(name, "restore")
        yield lambda: not retries()
    else:
        yield from stage.order(ending, name, ending, workload.ref, "-n", RETRIED)
    stage.remove(*pods)
    for _ in range(6):
        left = workload.get()["spec"]["replicas"]
        assert left == (0 if ending == "release" else replicas), f"{name} has {left} replicas after: {ending}"
        yield lambda: True
    stage.remove(*between, workload)


def retry_that_heals(stage, name, dice):
    yield from retried_workload(stage, name, dice, 0, "heals")


def retry_that_fails(stage, name, dice):
    yield from retried_workload(stage, name, dice, dice.randint(1, 2), dice.choice(("heals", "restore")))


def released_workload(stage, name, dice):
    yield from retried_workload(stage, name, dice, dice.randint(0, 1), "release")


def stuck_pods(stage, name, dice):
    namespace = dice.choice(NAMESPACES)
    pods = [stage.cluster.pod(f"{namespace}/{name}-{each}", "ReplicaSet") for each in range(dice.randint(1, 4))]
    for pod in pods:
        pod.healthy(since=0).delete(grace=dice.randint(1, 4))
        stage.expect(pod.name, "force-delete")
    yield lambda: not any(pod.exists() for pod in pods)


def paused_pod(stage, name, dice):
    pod = stage.cluster.pod(f"{dice.choice(NAMESPACES)}/{name}", "Job").healthy(since=0)
    yield from stage.order("pause", name, "pause", pod.ref, "-n", pod.namespace)
    pod.delete(grace=1)
    yield lambda: stage.recorded(name, "force-delete", "withheld")
    assert pod.exists(), f"{name} was deleted during its pause"
    yield from stage.order("resume", name, "resume", pod.ref, "-n", pod.namespace)
    stage.expect(name, "force-delete")
    yield lambda: not pod.exists()


def removed_node(stage, name, dice):
    how = dice.choice(("unreachable", "not_ready", "empty"))
    node = stage.cluster.node(name, labels=ASIDE)
    if how != "empty":
        getattr(node, how)(since=0)
    node.label({"rack": name, "pool": "spare" if how == "empty" else None})
    stage.expect(name, "delete-node")
    yield lambda: not node.exists()
    if dice.random() < 0.6:
        yield from stage.order("restore", name, "restore", node.ref)
        assert node.labels().get("rack") == name, f"{name} came back without its labels"
    stage.remove_node(name)


def terminating_node(stage, name, _):
    node = stage.cluster.node(name, labels=ASIDE).terminating(DRAIN, since=0).label({"pool": None})
    stage.expect(name, "remove-finalizers")
    yield lambda: not node.exists()
    stage.remove_node(name)


def node_that_is_off(stage, name, dice):
    fenced = dice.random() < 0.5
    node = stage.cluster.node(name, labels=ASIDE).unreachable(since=0)
    if fenced:
        node.label({"pool": "fenced"})
        stage.expect(name, "fence")
    else:
        yield from stage.order("confirm-off", name, "confirm-off", name, "--yes")
    stage.expect(name, "taint", "untaint")
    yield lambda: OUT_OF_SERVICE in node.taints()
    if fenced:
        node.label(ASIDE)
        assert stage.agent.is_off(node), f"{name} was tainted while it had power"
        yield from stage.order("power-on", name, "restore", node.ref)
        assert not stage.agent.is_off(node), f"{name} is still off"
    node.ready()
    yield lambda: OUT_OF_SERVICE not in node.taints()
    stage.remove_node(name)


def near_miss(stage, name, dice):
    """One replica of a workload serves, and a pod ends within its grace period."""
    workload, pods, between = stage.workload("deployment", f"{dice.choice(NAMESPACES)}/{name}", 3)
    pods[0].healthy(since=0)
    pods[1].crash_loop(since=0)
    pods[2].healthy(since=0).delete(grace=3600)
    for _ in range(6):
        yield lambda: True
    stage.remove(workload, *between, *reversed(pods))


STORIES = {
    failing_workload: 6,
    stuck_pods: 3,
    removed_node: 3,
    near_miss: 2,
    node_that_is_off: 2,
    terminating_node: 1,
    paused_pod: 1,
    retry_that_heals: 2,
    retry_that_fails: 2,
    released_workload: 1,
    repairs.silent_node: 2,
    repairs.sick_node: 2,
    repairs.node_that_fails_again: 1,
    repairs.blocked_drain: 1,
}


def bystanders(stage):
    """Each would be due, but for one protection or guard. They stay for the whole soak."""
    cluster, ignored = stage.cluster, {"reapd/ignore": "true"}
    workloads = [
        stage.workload("deployment", "shop/ignored", labels=ignored),
        stage.workload("deployment", "kube-system/system"),
        stage.workload("statefulset", "shop/owned", ownerReferences=[foreign_owner("Database")]),
        stage.workload("cronjob", "frozen/paused"),
    ]
    for _, [pod], _ in workloads:
        pod.crash_loop()
    with_disk, with_state = cluster.node("with-disk"), cluster.node("with-state")
    cluster.claim("shop/disk", local_to=with_disk)
    repaired, master = {"pool": REPAIRED}, {"node-role.kubernetes.io/control-plane": ""}
    last_copy = sick(cluster, "sick-with-disk", labels=repaired)
    cluster.claim("shop/last-copy", local_to=last_copy)
    marks = {"scaled-down-reason": "it crashed", "scaled-down-at": ago("1d"), "previous-replicas": "2"}
    theirs = {ANNOTATION_PREFIX + key: value for key, value in marks.items()}
    return [
        *(workload for workload, _, _ in workloads),
        cluster.stuck_pod("shop/ignored-pod", labels=ignored),
        cluster.stuck_pod("shop/finalized", finalizers=[DRAIN]),
        cluster.stuck_pod("shop/stateful", owner="StatefulSet"),
        cluster.stuck_pod("shop/mounted", node=with_state, claims=[cluster.claim("shop/data")]),
        cluster.stuck_pod("frozen/paused-pod"),
        with_disk.unreachable(),
        with_state.unreachable(),
        cluster.node("cordoned").cordon().unreachable(),
        cluster.node("cordoned-with-device", labels={"pool": "fenced"}).cordon().unreachable(),
        cluster.node("master", labels=master).unreachable(),
        cluster.node("ignored-node", labels=ignored).unreachable(),
        stage.workload("deployment", f"{RETRIED}/stopped-by-another", 0, annotations=theirs)[0],
        last_copy,
        sick(cluster, "sick-cordoned", labels={"pool": COMMANDED}).cordon(),
        sick(cluster, "sick-master", labels={**repaired, **master}),
        sick(cluster, "sick-ignored", labels={**repaired, **ignored}),
        cluster.node("silent-cordoned", labels=repaired).cordon().unreachable(),
        cluster.node("silent-ignored", labels={**repaired, **ignored}).unreachable(),
    ]
