"""What the tests of [Repair] share. The test plays the kubelet, and the controller that evicts tainted pods."""

import json
import uuid

from support import ago, ini, wait_until
from support.fencing import NO_MASS_FAILURE

SILENT_REPAIR = ("fence done", "taint done", "power-on done", "untaint done")


def repairing(name="default", **settings):
    usual = {"DryRun": "no", "Probation": 0, "MaxFences": 0, "MaxActions": 0}
    return ini.section(f"Repair {name}", **{**usual, **settings})


def anywhere(agent, **settings):
    """The sections for repairs that no count of nodes holds up."""
    return NO_MASS_FAILURE, repairing(**settings), agent.section()


def machine(cluster, name, **options):
    return cluster.node(name, **options).machine(bootID=str(uuid.uuid4()))


def boot(node):
    return node.machine(bootID=str(uuid.uuid4())).ready()


def report(node, condition, since="1h", heard=0):
    """What node-problem-detector writes, as in "KernelDeadlock=True"."""
    kind, status = condition.split("=")
    entry = {"type": kind, "status": status, "lastTransitionTime": ago(since), "lastHeartbeatTime": ago(heard)}
    others = [each for each in node.get()["status"]["conditions"] if each["type"] != kind]
    node.api.patch(f"{node.path}/status", {"status": {"conditions": [*others, entry]}}, "node-problem-detector")
    return node


def sick(cluster, name, **options):
    return report(machine(cluster, name, **options), "KernelDeadlock=True")


def repair_of(node):
    return json.loads(node.annotations().get("reapd/repair", "{}"))


def wait_step(node, step):
    wait_until(lambda: repair_of(node).get("step") == step, what=f"{node} at the step {step}")


def backdate_step(node, age):
    node.annotate({"reapd/repair": json.dumps({**repair_of(node), "since": ago(age)})})


def cordoned(node):
    return node.get()["spec"].get("unschedulable", False)


def terminating(pod):
    return "deletionTimestamp" in pod.get()["metadata"]


def budget(cluster, pod, allowed):
    """A PodDisruptionBudget for the pod's label `app`, with the status that its controller would write."""
    path = f"/apis/policy/v1/namespaces/{pod.namespace}/poddisruptionbudgets"
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": pod.labels()["app"]}}}
    made = cluster.find(path, pod.name) or cluster.create(path, {"metadata": {"name": pod.name}, "spec": spec})
    counts = {"disruptionsAllowed": allowed, "currentHealthy": 1 + allowed, "desiredHealthy": 1, "expectedPods": 2}
    cluster.api.patch(f"{made.path}/status", {"status": {"observedGeneration": 1, **counts}})


class RebootCommand:
    """A program that notes its arguments, and then runs the shell commands that a test gives it for a node."""

    def __init__(self, directory):
        self.directory = directory
        self.path = directory / "reboot"
        self.path.write_text(
            '#!/bin/sh\ncd "${0%/*}"\nprintf "%s|" "$@" >>"$1.reboots"\n[ ! -e "$1.sh" ] || . "./$1.sh"\n'
        )
        self.path.chmod(0o755)
        self.setting = f"{self.path} %n"

    def then(self, node, commands):
        (self.directory / f"{node.name}.sh").write_text(commands + "\n")

    def arguments(self, node):
        file = self.directory / f"{node.name}.reboots"
        return file.read_text().split("|")[:-1] if file.exists() else []
