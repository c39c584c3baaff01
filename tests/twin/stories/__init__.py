"""What a storm is made of.

A story is a generator function of the storm, a name of its own, and its own dice. It takes its machines, yields once,
and then makes its objects and troubles them. It yields a condition to wait for it, and a number of seconds only to give
reapd its chance.
"""

from twin.stories import endings, nodes, ordinary, repairs, workloads
from twin.storm import MAX_UNHEALTHY


def draw(dice):
    """The stories of one storm."""
    dead = [ordinary.dead_node] * dice.randint(1, 2)
    return [
        *[ordinary.bad_deploy] * dice.randint(2, 3),
        ordinary.stuck_pod,
        *dead,
        *workloads.STORIES,
        *dice.sample(nodes.STORIES + repairs.STORIES, MAX_UNHEALTHY - len(dead)),
        *dice.sample(endings.STORIES, dice.random() < 0.75),
    ]
