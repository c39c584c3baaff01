"""The stories of [Repair]. Each plays its node's kubelet, and the controller that evicts pods from a tainted node."""

from soak.stage import ASIDE, COMMANDED, NAMESPACES, OUT_OF_SERVICE, REPAIRED
from support.repair import backdate_step, boot, budget, cordoned, machine, repair_of, report, terminating

SICKNESS = "KernelDeadlock=True"
# Sick nodes are repaired one at a time, so with more of them the queue would only grow.
SICK_LIMIT = 2
# No rule takes such a pod for stuck, however late its story is.
SLOW_TO_END = {"terminationGracePeriodSeconds": 3600}


def step(node):
    return repair_of(node).get("step")


def pod_on(stage, node, dice, owner, spec=SLOW_TO_END):
    name = f"{node.name}-{dice.randrange(10**6)}"
    pod = stage.cluster.pod(f"{dice.choice(NAMESPACES)}/{name}", owner, {"app": name}, node=node, pod_spec=spec)
    return pod.healthy(since=0)


def taint_and_evict(stage, node, stateful):
    """The machine is off, and stays so while its stateful pod is there."""
    stage.expect(node.name, "taint")
    yield lambda: OUT_OF_SERVICE in node.taints()
    if stateful:
        if stateful.exists() and not terminating(stateful):
            assert stage.agent.is_off(node), f"{node} has power, a taint and its old pod"
            stateful.delete(grace=30)
        stage.expect(stateful.name, "force-delete")
        yield lambda: not stateful.exists()


def power_on(stage, node):
    stage.expect(node.name, "power-on")
    yield lambda: step(node) == "booting"
    assert not stage.agent.is_off(node), f"{node} is still off"


def come_back(stage, node, *actions):
    boot(node)
    stage.expect(node.name, *actions)
    yield lambda: not step(node)
    assert (node.taints(), cordoned(node)) == ([], False), f"{node} is not back in service"


def quarantine(stage, node):
    """An operator ends it."""
    stage.expect(node.name, "quarantine")
    yield lambda: step(node) == "quarantined"
    assert cordoned(node), f"{node} is in quarantine, and takes pods"
    if OUT_OF_SERVICE in node.taints():
        stage.expect(node.name, "power-on")
    yield from stage.order("restore", node.name, "restore", node.ref)
    assert (step(node), cordoned(node)) == (None, False), f"{node} is still in quarantine"


def fall_silent(stage, node, dice):
    stateful = pod_on(stage, node, dice, "StatefulSet") if dice.random() < 0.5 else None
    node.unreachable(since=0).label({"pool": REPAIRED})
    stage.expect(node.name, "fence")
    yield from taint_and_evict(stage, node, stateful)
    yield from power_on(stage, node)


def silent_node(stage, name, dice):
    node = machine(stage.cluster, name, labels=ASIDE)
    yield from fall_silent(stage, node, dice)
    if dice.random() < 0.7:
        yield from come_back(stage, node, "untaint")
    else:
        backdate_step(node, "1h")
        yield from quarantine(stage, node)
    stage.remove_node(name)


def node_that_fails_again(stage, name, dice):
    """MaxRepairs allows only the first repair."""
    node = machine(stage.cluster, name, labels=ASIDE)
    yield from fall_silent(stage, node, dice)
    yield from come_back(stage, node, "untaint")
    report(node, SICKNESS, since=0)
    yield from quarantine(stage, node)
    stage.remove_node(name)


def fall_sick(stage, node, pool):
    stage.sick_nodes.append(node)
    report(node, SICKNESS, since=0).label({"pool": pool})
    stage.expect(node.name, "cordon")
    yield lambda: cordoned(node)
    busy = [each for each in stage.sick_nodes if step(each) not in (None, "quarantined")]
    assert busy == [node], f"{busy} are under repair together"


def remove_sick(stage, node, *pods):
    stage.sick_nodes.remove(node)
    stage.remove(*pods)
    stage.remove_node(node.name)


def sick_node(stage, name, dice):
    if len(stage.sick_nodes) >= SICK_LIMIT:
        return
    how = dice.choice(("command", "power", "power with a pod left"))
    node = machine(stage.cluster, name, labels=ASIDE)
    daemon = pod_on(stage, node, dice, "DaemonSet")
    pods = [pod_on(stage, node, dice, "ReplicaSet") for _ in range(dice.randint(1, 3))]
    left = how == "power with a pod left" and pod_on(
        stage, node, dice, "StatefulSet", {"terminationGracePeriodSeconds": 1}
    )

    yield from fall_sick(stage, node, COMMANDED if how == "command" else REPAIRED)
    stage.expect(name, "drain", "reboot")
    yield lambda: all(map(terminating, pods))
    assert step(node) == "draining", f"{name} did not wait for its pods to end"
    stage.remove(*pods)
    if left:
        yield lambda: stage.agent.is_off(node)
        node.unreachable(since=0)
        yield from taint_and_evict(stage, node, left)
    if how == "command":
        yield lambda: stage.reboot_command.arguments(node)
    else:
        yield from power_on(stage, node)
    yield from come_back(stage, node, *["untaint"] * bool(left), "uncordon")
    assert not terminating(daemon), f"the drain of {name} took a DaemonSet's pod"
    remove_sick(stage, node, daemon)


def blocked_drain(stage, name, dice):
    if len(stage.sick_nodes) >= SICK_LIMIT:
        return
    node = machine(stage.cluster, name, labels=ASIDE)
    pod = pod_on(stage, node, dice, "ReplicaSet").backdate("2h")
    budget(stage.cluster, pod, allowed=0)

    yield from fall_sick(stage, node, REPAIRED)
    yield lambda: stage.recorded(name, "drain", "withheld")
    backdate_step(node, "1h")
    yield from quarantine(stage, node)
    assert not terminating(pod), f"the drain of {name} broke a budget"
    stage.cluster.api.delete(f"/apis/policy/v1/namespaces/{pod.namespace}/poddisruptionbudgets/{pod.name}")
    remove_sick(stage, node, pod)
