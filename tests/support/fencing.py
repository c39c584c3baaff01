"""What the tests of fencing share."""

from support import ini, wait_until

OUT_OF_SERVICE = "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"
NO_MASS_FAILURE = ini.cluster(MaxUnhealthy="100%")


def fencing(name="default", **settings):
    return ini.nodes(name, **{"FenceAfter": "5m", "MaxFences": 0, "Reap": "", **settings})


def tainted(node):
    return OUT_OF_SERVICE in node.taints()


def steps(reapctl, node):
    return [f"{record['action']} {record['result']}" for record in reversed(reapctl.history(node))]


def wait_steps(reapctl, node, *expected):
    try:
        wait_until(lambda: steps(reapctl, node) == list(expected))
    except AssertionError:
        assert steps(reapctl, node) == list(expected)
