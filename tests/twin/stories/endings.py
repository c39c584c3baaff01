"""Troubles of the whole cluster. Their guards would hide other stories, so a storm has one at most, near its end."""

from twin import waits
from twin.stories.parts import PAST_DEAD, outage, scratch
from twin.storm import MAX_UNHEALTHY


def cut_off(storm, name, dice, how_many):
    """`how_many` is a function of the number of machines that have died."""
    machines = [storm.take_machine(name) for _ in range(how_many(0))]
    yield 0
    storm.deploy(f"shop/{name}", dice, replicas=3, prefers=[name], volumes=scratch(dice))
    yield storm.only_story_left
    yield storm.shows("True", *(machine for machine in storm.machines if machine.powered))
    machines = machines[: how_many(sum(not machine.powered for machine in storm.machines))]
    for machine in machines:
        machine.connected = False
        yield dice.uniform(0, 0.6)
    yield storm.shows("Unknown", *machines)
    yield PAST_DEAD
    for machine in machines:
        machine.connected = True
    yield storm.shows("True", *machines)


def spreading_outage(storm, name, dice):
    """The nodes that drop out are too many only together with the dead ones, which reapd has removed."""
    yield from cut_off(storm, name, dice, lambda dead: MAX_UNHEALTHY + 1 - dead)


def partition(storm, name, dice):
    yield from cut_off(storm, name, dice, lambda _dead: MAX_UNHEALTHY + 3)


def shared_outage(storm, name, dice):
    """Several workloads that have proved healthy lose what they depend on."""
    yield 0
    workloads = [storm.deploy(f"shop/{name}-{n}", dice) for n in range(dice.randint(3, 4))]
    for workload in workloads:
        yield storm.serves(workload)
    yield waits.PROVED_HEALTHY + waits.MARGIN
    yield from outage(storm, dice, *workloads)


STORIES = [spreading_outage, partition, shared_outage]
