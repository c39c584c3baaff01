"""One storm, played on both sides in step. The stories call this, and it makes each change on both."""

import contextlib
import copy
import math
import random
import time

from support import ini
from support.control_plane import SYSTEM_NAMESPACES
from support.fence_agent import FenceAgent
from support.programs import Reapd
from twin import manifests, waits
from twin.checks import Checks
from twin.kubelets import Kubelets
from twin.side import Side, condition, unless_overtaken
from twin.world import Machine, Workload

MACHINES = 30
MAX_UNHEALTHY = math.ceil(MACHINES * 0.2)


class Overloaded(Exception):
    """This host was too slow to play the storm that the seed describes, so the outcome says nothing about reapd."""


class Story:
    """A generator that yields what it waits for: a number of seconds, or a condition."""

    def __init__(self, name, steps):
        self.name, self.is_over, self._steps = name, False, steps
        self._condition, self._deadline = after(next(steps)), math.inf

    def advance(self):
        while not self.is_over and self._condition():
            wanted = next(self._steps, None)
            self.is_over = wanted is None
            self._condition = wanted if callable(wanted) else after(wanted or 0)
            self._deadline = time.monotonic() + 5 * waits.PATIENCE
        if time.monotonic() > self._deadline and not self.is_over:
            raise AssertionError(f"{self.name} still waits at line {self._steps.gi_frame.f_lineno} of its story")


def after(seconds):
    end = time.monotonic() + seconds
    return lambda: time.monotonic() >= end


def start_reapd(reapd, plane, shipped, agent):
    """With the shipped file as it is, and a drop-in that makes it live and shortens its waits."""
    paths = reapd.config.read_text()
    reapd.config.write_text(shipped.read_text())
    (reapd.directory / "clusters").mkdir()
    rules = [ini.section(f"{rule} default", DryRun="no", **own) for rule, own in waits.SETTINGS.items()]
    # The programs of an earlier commit would refuse settings that they do not have.
    if "RetryAfter" in shipped.read_text():
        rules.append(ini.section("CrashLoop default", **waits.RETRY_SETTINGS))
    if agent:
        repair = ini.section("Repair default", DryRun="no", NodeLabelSelector=manifests.BMC, **waits.REPAIR_SETTINGS)
        rules += [repair, agent.section()]
    reapd.configure(paths, *rules)
    reapd.ctl.run("enroll", ini.CLUSTER, "--kubeconfig", plane.admin_kubeconfig, *plane.enroll_options)
    reapd.start()


class Storm:
    def __init__(self, planes, seed, shipped):
        self.seed, self.dice = seed, random.Random(f"{seed} storm")
        self.machines = [
            Machine(f"metal-{number}", {manifests.HOST_NAME: f"metal-{number}", manifests.GROUP: manifests.CALM})
            for number in range(1, MACHINES + 1)
        ]
        self.workloads, self.stories, self._switched = {}, [], []
        self._namespaces = set(SYSTEM_NAMESPACES)
        with contextlib.ExitStack() as stack:
            self.reapd = stack.enter_context(contextlib.closing(Reapd()))
            self.agent, self.repairs = FenceAgent(self.reapd.directory), "[Repair " in shipped.read_text()
            start_reapd(self.reapd, planes[0], shipped, self.repairs and self.agent)
            self.sides = [stack.enter_context(contextlib.closing(Side(plane))) for plane in planes]
            self.reaped, self.plain = self.sides
            tells_cause = self.dice.random() < 0.5
            for side in self.sides:
                side.kubelets = Kubelets(side, self.machines, self.workloads, tells_cause)
                stack.callback(side.kubelets.close)
            self.close = stack.pop_all().close
        self.checks = Checks(self)

    # Changes

    def take_machine(self, group):
        """One for a story to trouble. All are taken before any registers."""
        machine = self.dice.choice([each for each in self.machines if each.labels[manifests.GROUP] == manifests.CALM])
        machine.labels[manifests.GROUP] = group
        return machine

    def take_machine_with_bmc(self, group):
        """reapd switches the power only on its own side, so each side has a machine of its own. Returns both."""
        machine = self.take_machine(group)
        machine.labels[manifests.BMC] = "yes"
        own, machines = copy.copy(machine), self.reaped.kubelets.machines
        machines[machines.index(machine)] = own
        self._switched.append(own)
        return own, machine

    def _follow_power(self):
        """A boot mends whatever was wrong. One that fell between two ticks still has a tick without power."""
        for machine in self._switched:
            was_cycled = self.agent.calls(machine).count("on") >= machine.boots
            if was_cycled and not machine.powered:
                machine.boots += 1
                machine.powered = machine.connected = machine.runtime_answers = True
            elif was_cycled or self.agent.is_off(machine):
                machine.powered = False

    def create(self, collection, body, manager="lab"):
        """`body` may be a function of the side."""
        namespace = collection.partition("/namespaces/")[2].partition("/")[0]
        if namespace and namespace not in self._namespaces:
            self._namespaces.add(namespace)
            self.create("/api/v1/namespaces", {"metadata": {"name": namespace}})
        for side in self.sides:
            side.api.post(collection, body(side) if callable(body) else body, manager)

    def deploy(self, full_name, dice, kind="Deployment", replicas=1, metadata=None, spec=None, faults=None, **pod):
        """`faults` are members of Workload, and `pod` is for pod_template()."""
        workload = Workload(kind, *full_name.split("/"), replicas, dice.random() < 0.7, **faults or {})
        self.workloads[workload.name] = workload
        manager = dice.choice(list(manifests.DEPLOYERS))
        metadata = manifests.DEPLOYERS[manager] if metadata is None else metadata
        body = manifests.workload(workload, manifests.pod_template(workload.name, **pod), metadata, spec or {})
        self.create(workload.path.rpartition("/")[0], body, manager)
        return workload

    def claim(self, namespace, name, storage_class="shared"):
        """Makes a claim for the workload of that name, and returns it as a pod's volume."""
        body = manifests.claim(name, storage_class)
        body["metadata"]["name"] = name
        self.create(f"/api/v1/namespaces/{namespace}/persistentvolumeclaims", body)
        return {"persistentVolumeClaim": {"claimName": name}}

    def roll_out(self, workload, tag):
        image = manifests.image(workload.name, tag)
        change = [{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": image}]
        for side in self.sides:
            side.api.request("PATCH", workload.path, change, "application/json-patch+json")

    def scale(self, workload, replicas):
        workload.replicas = workload.expected = replicas
        for side in self.sides:
            side.api.patch(workload.path, {"spec": {"replicas": replicas}})

    def delete_pods(self, workload, **options):
        for side in self.sides:
            for pod in side.pods_of(workload):
                path = f"/api/v1/namespaces/{workload.namespace}/pods/{pod['metadata']['name']}"
                with unless_overtaken():
                    side.api.delete(path, **options)

    # Conditions. What reapd has stopped or removed on its side is not waited for there.

    def serves(self, workload, count=None):
        def holds(side):
            return side.is_stopped(workload) or len(side.kubelets.serving(workload)) == (count or workload.replicas)

        return lambda: all(map(holds, self.sides))

    def fails(self, workload, count=None):
        def holds(side):
            containers = side.kubelets.containers.values()
            failing = [each for each in containers if each.workload is workload and not each.serving_since]
            failed = [each for each in failing if each.tries or each.state == "misconfigured"]
            return side.is_stopped(workload) or len(failed) >= (count or workload.replicas)

        return lambda: all(map(holds, self.sides))

    def shows(self, ready, *machines):
        def holds(side, name):
            return condition(side.nodes[name]) == ready if name in side.nodes else name in side.removed_nodes

        return lambda: all(holds(side, machine.name) for side in self.sides for machine in machines)

    def terminates(self, workload):
        return lambda: any("deletionTimestamp" in pod["metadata"] for pod in self.plain.pods_of(workload))

    def only_story_left(self):
        return sum(not story.is_over for story in self.stories) == 1

    # Playing

    def _run(self, until):
        while not until():
            time.sleep(waits.TICK)
            for side in self.sides:
                side.catch_up()
                if side is self.reaped:
                    self._follow_power()
                side.kubelets.tick()
                if side.kubelets.longest_silence > waits.LEASE:
                    raise Overloaded(f"a heartbeat took {side.kubelets.longest_silence:.0f} s")
            assert self.reapd.process.poll() is None, f"reapd exited with {self.reapd.process.returncode}"
            self.checks.look()

    def _advance_stories(self):
        for story in self.stories:
            story.advance()
        return all(story.is_over for story in self.stories)

    def play(self, drawn):
        """Each story takes its machines before its first yield, and makes its objects after it."""
        for number, tell in enumerate(drawn):
            name = f"{tell.__name__.replace('_', '-')}-{number}"
            self.stories.append(Story(name, tell(self, name, random.Random(f"{self.seed} {name}"))))
        self._run(self._is_up)
        self._run(self._advance_stories)
        end = after(waits.PATIENCE)
        self._run(lambda: self.checks.has_settled() or (end() and not self.checks.awaits_a_retry()))
        self.checks.finish()

    def _is_up(self):
        """Every node is there, and has lost the taint that a new one gets."""
        return all(
            len(side.nodes) == MACHINES and not any(node["spec"].get("taints") for node in side.nodes.values())
            for side in self.sides
        )
