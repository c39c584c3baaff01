"""Nodes that are down for a while. Each story takes one of MaxUnhealthy, so a storm has only some of STORIES."""

import time

from twin import manifests, waits
from twin.manifests import HOST_NAME, host_paths
from twin.stories.parts import (
    PAST_DEAD,
    claim_template,
    daemon_set,
    sole_writer,
    soon,
)
from twin.storm import Overloaded
from twin.world import Workload


def blip(storm, name, dice):
    """Two pods serve from the node that blips, while a third has long been crashing elsewhere."""
    machine = storm.take_machine(name)
    yield 0
    faults = {"works_only_on": machine}
    workload = storm.deploy(f"shop/{name}", dice, replicas=2, prefers=[name], faults=faults, eviction=300)
    workload.probed = True
    yield storm.serves(workload)
    for side in storm.sides:
        side.api.patch(f"/api/v1/nodes/{machine.name}", {"spec": {"taints": [{"key": "full", "effect": "NoSchedule"}]}})
    yield 2  # for the scheduler to hear of it
    storm.scale(workload, 3)
    yield lambda: storm.fails(workload, 1)() or storm.serves(workload)()

    machine.connected, cut = False, time.monotonic()
    yield storm.shows("Unknown", machine)
    yield dice.uniform(1, 3)
    machine.connected = True
    yield storm.shows("True", machine)
    if time.monotonic() - cut > waits.NODE_GRACE - waits.HEARTBEAT + waits.DEAD:
        raise Overloaded("a blip lasted as long as a death")
    workload.works_only_on = None


def cut_off_writer(storm, name, dice):
    machine = storm.take_machine(name)
    yield 0
    if dice.random() < 0.25:
        spec = {"volumeClaimTemplates": [claim_template(name)]}
        workload = storm.deploy(f"shop/{name}", dice, "StatefulSet", spec=spec, prefers=[name])
    else:
        workload = sole_writer(storm, name, dice)
    yield storm.serves(workload)
    # The rollout comes at once: a ReplicaSet that lost its pod to an eviction would start a second writer itself.
    machine.connected = False
    storm.roll_out(workload, "2")
    yield storm.shows("Unknown", machine)
    yield PAST_DEAD
    machine.connected = True


def broken_runtime(storm, name, dice):
    machine = storm.take_machine(name)
    yield 0
    yield storm.serves(storm.deploy(f"shop/{name}", dice, prefers=[name]))
    yield 3 * soon(dice)
    machine.runtime_answers = False
    yield storm.shows("False", machine)
    yield PAST_DEAD
    machine.runtime_answers = True


def autonomous_node(storm, name, dice):
    """It is marked as one that runs on while it is cut off."""
    machine = storm.take_machine(name)
    marks = [{"node.beta.openyurt.io/autonomy": "true"}, {"node.openyurt.io/autonomy-duration": "24h"}]
    machine.annotations = dice.choice(marks)
    yield soon(dice)
    machine.connected = False
    yield storm.shows("Unknown", machine)
    yield PAST_DEAD
    machine.connected = True


def local_volume(storm, name, dice, machine):
    storm.create("/api/v1/persistentvolumes", manifests.local_volume("shop", name, machine))
    volumes = [storm.claim("shop", name, "local")]
    return storm.deploy(f"shop/{name}", dice, prefers=[name], volumes=volumes)


def database_on_a_host_path(storm, name, dice, machine):
    volumes = host_paths(dice.choice(["/var/lib/postgresql/data", "/srv/minio", "/mnt/disk1", "/data"]))
    place = {HOST_NAME: machine.labels[HOST_NAME]}
    return storm.deploy(f"shop/{name}", dice, prefers=[name], volumes=volumes, nodeSelector=place)


def ceph_osd(storm, name, dice, machine):
    pod = {"labels": {"ceph_daemon_type": "osd", "ceph-osd-id": "3"}, "volumes": host_paths("/var/lib/rook", "/dev")}
    place = {HOST_NAME: machine.labels[HOST_NAME]}
    return storm.deploy(f"rook-ceph/rook-ceph-osd-{name}", dice, prefers=[name], nodeSelector=place, **pod)


def linstor_satellite(storm, name, dice, _machine):
    labels = {"app.kubernetes.io/component": "linstor-satellite"}
    volumes = host_paths("/dev", "/var/lib/drbd", "/var/lib/linstor.d")
    return daemon_set(storm, f"piraeus-datastore/linstor-satellite-{name}", dice, name, labels=labels, volumes=volumes)


def single_pod(storm, full_name, machine, metadata, **pod):
    workload = Workload("Pod", *full_name.split("/"), replicas=1, probed=True)
    storm.workloads[workload.name] = workload
    template = manifests.pod_template(workload.name, nodeName=machine.name, affinity=None, **pod)

    def body(side):
        return {**template, "metadata": {"name": workload.name, **template["metadata"], **metadata(side)}}

    storm.create(f"/api/v1/namespaces/{workload.namespace}/pods", body)
    workload.expected = None  # nothing makes it again
    return workload


def longhorn_replicas(storm, name, _dice, machine):
    """The pod is evicted, and its object gone, before the node is due."""
    pod = {"labels": {"longhorn.io/component": "instance-manager"}, "volumes": host_paths("/")}
    return single_pod(storm, f"longhorn-system/instance-manager-{name}", machine, lambda _side: {}, **pod)


def etcd_member(storm, _name, _dice, machine):
    def mirror(side):
        node = {**manifests.owner("Node", side.nodes[machine.name]), "controller": True}
        return {"ownerReferences": [node], "annotations": {"kubernetes.io/config.mirror": "1"}}

    pod = {"labels": {"component": "etcd", "tier": "control-plane"}, "volumes": host_paths("/var/lib/etcd")}
    pod["tolerations"] = [{"operator": "Exists"}]
    return single_pod(storm, f"kube-system/etcd-{machine.name}", machine, mirror, **pod)


def repair(storm, name, dice):
    """A machine with data on its own disks is off for longer than reapd waits."""
    place = dice.choice(
        [local_volume, database_on_a_host_path, ceph_osd, linstor_satellite, longhorn_replicas, etcd_member]
    )
    machine = storm.take_machine(name)
    machine.holds = place.__name__.replace("_", " ")
    if dice.random() < 0.5:
        machine.labels[HOST_NAME] += ".rack-4.example"
    yield 0
    workload = place(storm, name, dice, machine)
    yield storm.serves(workload)
    yield soon(dice)
    machine.powered = False
    yield storm.shows("Unknown", machine)
    if place is longhorn_replicas:
        yield storm.terminates(workload)
        storm.delete_pods(workload, gracePeriodSeconds=0)
    yield PAST_DEAD
    machine.powered, machine.boots = True, machine.boots + 1


STORIES = [blip, cut_off_writer, broken_runtime, autonomous_node, repair, repair]
