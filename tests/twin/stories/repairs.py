"""Machines with a BMC, which reapd has to bring back. Without reapd, a person does that when the story is over."""

from twin import waits
from twin.stories.parts import claim_template, soon


def writer_on_a_machine_with_a_bmc(storm, name, dice):
    machines = storm.take_machine_with_bmc(name)
    yield 0
    # With Kubernetes' own tolerance, so that nothing but reapd evicts the pod.
    spec = {"volumeClaimTemplates": [claim_template(name)]}
    workload = storm.deploy(f"shop/{name}", dice, "StatefulSet", spec=spec, prefers=[name], eviction=300)
    yield storm.serves(workload)
    yield soon(dice)
    return machines, workload


def expect_repair(storm, machine, workload):
    """`machine` is that of the side with reapd. The taint needs a Lease that has run out, which takes 40 s."""
    target = (f"node/{machine.name}",)

    def has_moved():
        return any(each.machine is not machine for each in storm.reaped.kubelets.serving(workload))

    def is_back():
        node = storm.reaped.nodes.get(machine.name)
        return machine.boots > 1 and node and not node["spec"].get("taints") and not node["spec"].get("unschedulable")

    if storm.repairs:
        yield waits.SHORTEST_SILENCE
        yield from storm.checks.expect("replacement of its stateful pod", target, has_moved)
        yield from storm.checks.expect("return to service", target, is_back)


def hung_machine(storm, name, dice):
    """It is cut off, and its pod goes on writing."""
    machines, workload = yield from writer_on_a_machine_with_a_bmc(storm, name, dice)
    for machine in machines:
        machine.connected = False
    yield from expect_repair(storm, machines[0], workload)
    for machine in machines:
        machine.connected = True


def stopped_runtime(storm, name, dice):
    """Its kubelet lives, but cannot end the pod that is evicted."""
    machines, workload = yield from writer_on_a_machine_with_a_bmc(storm, name, dice)
    for machine in machines:
        machine.runtime_answers = False
    yield storm.shows("False", machines[1])
    yield waits.SICK + waits.TERMINATION_GRACE + waits.MARGIN
    yield from expect_repair(storm, machines[0], workload)
    for machine in machines:
        machine.runtime_answers = True


STORIES = [hung_machine, stopped_runtime]
