"""What several stories share."""

from twin import manifests, waits
from twin.manifests import GROUP

RECREATE = {"strategy": {"type": "Recreate"}}
PAST_FAILING = waits.FAILING + waits.MARGIN
PAST_STUCK = waits.TERMINATION_GRACE + waits.STUCK + waits.MARGIN
PAST_DEAD = waits.DEAD + waits.MARGIN


def scratch(dice):
    return dice.sample(manifests.SCRATCH_VOLUMES, dice.randint(1, 3))


def soon(dice):
    return dice.uniform(0, 3)


def claim_template(name):
    template = manifests.claim(name)
    template["metadata"]["name"] = "data"
    return template


def daemon_set(storm, full_name, dice, group, **pod):
    return storm.deploy(full_name, dice, "DaemonSet", nodeSelector={GROUP: group}, affinity=None, tolerations=[], **pod)


def sole_writer(storm, name, dice, **pod):
    """With Recreate, Kubernetes starts no new pod while the old one's object is there."""
    volumes = [
        lambda: storm.claim("shop", name),
        lambda: {"nfs": {"server": "nas.example", "path": f"/{name}"}},
        lambda: {"iscsi": {"targetPortal": "nas.example", "iqn": f"iqn.2001-04.com.example:{name}", "lun": 0}},
    ]
    volume = dice.choice(volumes)()
    return storm.deploy(f"shop/{name}", dice, spec=RECREATE, prefers=[name], volumes=[volume], **pod)


def outage(storm, dice, *workloads, lasts=PAST_FAILING):
    """What they depend on goes away, for longer than reapd waits."""
    for workload in workloads:
        yield storm.serves(workload)
    yield soon(dice)
    for workload in workloads:
        workload.dependency_away = True
    for workload in workloads:
        yield storm.fails(workload)
    yield lasts
    for workload in workloads:
        workload.dependency_away = False
