"""Ordinary cases, on which reapd has to act."""

from twin import manifests, waits
from twin.manifests import host_paths
from twin.stories.parts import RECREATE, claim_template, daemon_set, scratch, soon


def bad_deploy(storm, name, dice):
    yield soon(dice)
    tag, is_upgrade = dice.choice(["crashes", "crashes", "missing", "missing", "misconfigured"]), dice.random() < 0.5
    shapes = [
        {"replicas": dice.randint(1, 3), "spec": RECREATE},
        {"replicas": dice.randint(1, 3), "spec": RECREATE},
        {"kind": "StatefulSet", "spec": {"volumeClaimTemplates": [claim_template(name)]}},
    ]
    shape = dice.choice(shapes)
    workload = storm.deploy(f"shop/{name}", dice, tag="1" if is_upgrade else tag, volumes=scratch(dice), **shape)
    if is_upgrade:
        yield storm.serves(workload)
        storm.roll_out(workload, tag)
    workload.may_be_stopped, workload.expected = True, 0
    yield storm.fails(workload)
    target = f"{workload.kind.lower()}/{name}", "-n", "shop"
    yield from storm.checks.expect("scale-down", target, lambda: storm.reaped.is_stopped(workload))


def stuck_pod(storm, name, dice):
    machine = storm.take_machine(name)
    yield soon(dice)
    workload = storm.deploy(f"shop/{name}", dice, prefers=[name], volumes=scratch(dice))
    yield storm.serves(workload)
    [pod] = [each["metadata"]["name"] for each in storm.reaped.pods_of(workload)]
    machine.slow = True
    storm.delete_pods(workload)
    yield from storm.checks.expect("force-delete", (f"pod/{pod}", "-n", "shop"), lambda: pod not in storm.reaped.pods)
    machine.slow = False


def dead_node(storm, name, dice):
    machine = storm.take_machine(name)
    yield 0
    workload = storm.deploy(f"shop/{name}", dice, prefers=[name], volumes=scratch(dice))
    agents = [
        daemon_set(storm, f"{agent}-{name}", dice, name, volumes=host_paths(*manifests.NODE_AGENTS[agent]))
        for agent in dice.sample(list(manifests.NODE_AGENTS), 2)
    ]
    for each in (workload, *agents):
        yield storm.serves(each)
        each.expected = 1 if each is workload else 0
    yield 2 * soon(dice)
    machine.powered = False
    yield storm.shows("Unknown", machine)
    yield waits.DEAD
    yield from storm.checks.expect(
        "delete-node", (f"node/{machine.name}",), lambda: machine.name in storm.reaped.removed_nodes
    )
