"""Workloads that fail for a while, or in part. Every storm has each of STORIES."""

from support.cluster import foreign_owner
from twin import manifests, waits
from twin.stories.parts import (
    PAST_FAILING,
    PAST_STUCK,
    claim_template,
    outage,
    sole_writer,
    soon,
)

REGISTRY_ERRORS = [
    'failed to do request: Head "{url}": dial tcp 192.0.2.1:443: i/o timeout',
    'failed to do request: Head "{url}": dial tcp 192.0.2.1:443: connect: connection refused',
    'failed to do request: Head "{url}": dial tcp: lookup registry.example on 192.0.2.53:53: no such host',
    'failed to do request: Head "{url}": net/http: TLS handshake timeout',
    "unexpected status from HEAD request to {url}: 503 Service Unavailable",
    "unexpected status from HEAD request to {url}: 429 Too Many Requests",
]


def lone_dependent(storm, name, dice):
    """Nothing tells it from a broken workload, so to stop it is right. It must come back by itself."""
    yield soon(dice)
    shape = dice.choice([{}, {}, {"kind": "StatefulSet", "spec": {"podManagementPolicy": "Parallel"}}])
    workload = storm.deploy(f"shop/{name}", dice, replicas=dice.randint(1, 3), faults={"may_be_stopped": True}, **shape)
    yield from outage(storm, dice, workload, lasts=PAST_FAILING + dice.uniform(0, 2 * waits.RETRY))


def fixed_deploy(storm, name, dice):
    """Its team finds it stopped, and deploys a fix."""
    yield soon(dice)
    tag, faults = dice.choice(["crashes", "missing", "misconfigured"]), {"may_be_stopped": True}
    workload = storm.deploy(f"shop/{name}", dice, replicas=dice.randint(2, 3), tag=tag, faults=faults)
    yield storm.fails(workload)
    yield PAST_FAILING
    storm.roll_out(workload, "2")


def bad_rollout(storm, name, dice):
    yield soon(dice)
    workload = storm.deploy(f"shop/{name}", dice, replicas=2)
    workload.probed = True  # or its new pods would pass for good ones
    yield storm.serves(workload)
    storm.roll_out(workload, dice.choice(["crashes", "missing"]))
    yield storm.fails(workload, 1)
    yield PAST_FAILING
    storm.roll_out(workload, "1")


def late_init_back_off(storm, name, dice):
    yield soon(dice)
    workload = storm.deploy(f"shop/{name}", dice, replicas=dice.randint(1, 2), init=True)
    yield storm.serves(workload)
    workload.init_backs_off = True
    yield PAST_FAILING


def webhook_backend(storm, name, dice):
    yield soon(dice)
    workload = storm.deploy(f"policies/{name}", dice, kind=dice.choice(["Deployment", "StatefulSet"]))
    storm.create("/api/v1/namespaces/policies/services", manifests.service(workload))
    kind = dice.choice(["validating", "mutating"])
    storm.create(f"/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations", manifests.webhook(workload))
    yield from outage(storm, dice, workload)


def infrastructure(storm, name, dice):
    yield soon(dice)
    namespace = dice.choice(["kube-system", "rook-ceph", "metallb-system", "ingress-nginx", "argocd", "flux-system"])
    yield from outage(storm, dice, storm.deploy(f"{namespace}/{name}", dice))


def claims_that_go_with_the_pod(storm, name, dice):
    yield soon(dice)
    policy = {"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}
    ephemeral = {"volumes": [{"ephemeral": {"volumeClaimTemplate": manifests.claim(name)}}]}
    scaled_away = {"kind": "StatefulSet", "spec": {"volumeClaimTemplates": [claim_template(name)], **policy}}
    yield from outage(storm, dice, storm.deploy(f"shop/{name}", dice, **dice.choice([ephemeral] * 3 + [scaled_away])))


def ordered_stateful_set(storm, name, dice):
    """It may be stopped, but its pods must then go at once, and not when they have recovered."""
    yield soon(dice)
    workload = storm.deploy(f"shop/{name}", dice, "StatefulSet", dice.randint(2, 3), faults={"may_be_stopped": True})
    yield from outage(storm, dice, workload, lasts=PAST_FAILING + waits.MARGIN)


def managed_workload(storm, name, dice):
    yield soon(dice)
    marks = [
        {"ownerReferences": [foreign_owner("Database")]},
        {"ownerReferences": [foreign_owner("Database", controller=False)]},
        {"labels": {"app.kubernetes.io/managed-by": "prometheus-operator"}},
    ]
    yield from outage(storm, dice, storm.deploy(f"shop/{name}", dice, metadata=dice.choice(marks)))


def registry_outage(storm, name, dice):
    """They are new, so reapd has no history of them."""
    yield soon(dice)
    faults = {"registry_error": dice.choice(REGISTRY_ERRORS)}
    workloads = [storm.deploy(f"shop/{name}-{n}", dice, faults=faults) for n in range(dice.randint(1, 3))]
    for workload in workloads:
        yield storm.fails(workload)
    yield PAST_FAILING
    for workload in workloads:
        workload.registry_error = None


def slow_kubelet(storm, name, dice):
    machine = storm.take_machine(name)
    yield soon(dice)
    workload = sole_writer(storm, name, dice)
    yield storm.serves(workload)
    machine.slow = True
    storm.roll_out(workload, "2")
    yield storm.terminates(workload)
    yield PAST_STUCK
    machine.slow = False


STORIES = [
    lone_dependent,
    fixed_deploy,
    bad_rollout,
    late_init_back_off,
    webhook_backend,
    infrastructure,
    claims_that_go_with_the_pod,
    ordered_stateful_set,
    managed_workload,
    registry_outage,
    slow_kubelet,
]
