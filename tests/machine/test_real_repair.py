"""Two real kubelets, BMCs that speak IPMI, and a StatefulSet that appends to a file on NFS. One node is cut off while
it writes, and then the other's container runtime stops. Run with -s to see the times."""

import contextlib
import itertools
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from admin_host import ADDRESS, PATIENCE, machine
from servers import FILE_SERVER, PASSWORD, beating, bmc_of, nfs_server, ready_condition, repeating

from support import ini, parse_time, wait_until

NUMBERS = {"metal-4": "4", "metal-5": "5"}
REAL = {"real": "yes"}
WRITER = {
    "containers": [
        {
            "name": "app",
            "image": "lab/busybox:1",
            "imagePullPolicy": "Never",
            "command": ["sh", "-c", "while :; do echo $NODE >>/data/log; sleep 1; done"],
            "env": [{"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
            "volumeMounts": [{"name": "data", "mountPath": "/data"}],
        }
    ],
    "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "db"}}],
    "nodeSelector": REAL,
    "automountServiceAccountToken": False,
}


@pytest.fixture
def servers(prod, tmp_path):
    """The directory and the [Fence] section of each."""

    def start(name):
        machine("boot", os.environ["MACHINE_IMAGE"], tmp_path / name, NUMBERS[name])
        machine("join", tmp_path / name, prod.admin_kubeconfig)

    (tmp_path / "password").touch(0o600)
    (tmp_path / "password").write_text(PASSWORD)
    with contextlib.ExitStack() as stack:
        found = {}
        for name, number in NUMBERS.items():
            stack.callback((tmp_path / name / "disk").unlink, missing_ok=True)
            stack.callback(machine, "off", tmp_path / name, check=False)
            bmc = stack.enter_context(bmc_of(tmp_path / name, number))
            keys = {"Agent": "fence_ipmilan", "Options": bmc.options, "PasswordFile": tmp_path / "password"}
            found[name] = tmp_path / name, ini.section(f"Fence {name}", **keys)
        with ThreadPoolExecutor() as pool:
            list(pool.map(start, NUMBERS))
        yield found


@pytest.fixture
def writes(prod, tmp_path):
    """Each line of the volume's file, as the time at which the file server had it and the node that wrote it."""
    found = []
    with nfs_server(tmp_path / "nfs") as files:
        shared = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
        source = {"nfs": {"server": FILE_SERVER, "path": "/db"}, "mountOptions": ["vers=4.1", f"addr={FILE_SERVER}"]}
        volume = {**shared, **source, "capacity": {"storage": "1Gi"}}
        claim = {**shared, "volumeName": "db", "resources": {"requests": {"storage": "1Gi"}}}
        prod.namespace("shop")
        prod.create("/api/v1/persistentvolumes", {"metadata": {"name": "db"}, "spec": volume})
        prod.create("/api/v1/namespaces/shop/persistentvolumeclaims", {"metadata": {"name": "db"}, "spec": claim})
        (files / "log").touch()

        def read():
            lines = (files / "log").read_text().split("\n")[len(found) : -1]
            found.extend((time.time(), line) for line in lines)

        with repeating(read, 0.2):
            yield found


def is_in_service(node):
    body = node.get()
    return ready_condition(node).get("status") == "True" and not node.taints() and not body["spec"].get("unschedulable")


def test_a_silent_and_then_a_sick_node_are_repaired_with_never_two_writers(prod, servers, writes, make_reapd):
    nodes = {name: wait_until(lambda name=name: prod.find_node(name), PATIENCE).label(REAL) for name in servers}
    prod.statefulset("shop/db", pod_spec=WRITER)
    reapd = make_reapd(prod.kubeconfig)
    rule = ini.section("Repair default", DryRun="no", NodeLabelSelector="real", SickFor="30s", Probation="30s")
    reapd.start(rule, *(section for _, section in servers.values()))
    wait_until(lambda: len(writes) > 20 and all(map(is_in_service, nodes.values())), 2 * PATIENCE)
    first = writes[-1][1]
    [second] = set(nodes) - {first}

    def scheduled_at():
        conditions = prod.api.get("/api/v1/namespaces/shop/pods/db-0")["status"]["conditions"]
        return next(parse_time(each["lastTransitionTime"]) for each in conditions if each["type"] == "PodScheduled")

    usual_start = writes[0][0] - scheduled_at()
    print(f"\nBefore any failure, the emulated kubelet took {usual_start:.0f} s to start the pod")

    def steps(name):
        records = reversed(reapd.ctl.history(nodes[name], result="done"))
        return [(each["action"], parse_time(each["time"])) for each in records]

    def follow(name, other, failed_at):
        """Waits for the end of its repair. Returns the steps, and when the replacement was scheduled and wrote."""
        wait_until(lambda: writes[-1][1] == other, 2 * PATIENCE)
        wait_until(lambda: is_in_service(nodes[name]) and "reapd/repair" not in nodes[name].annotations(), 2 * PATIENCE)
        last = max(at for at, writer in writes if writer == name)
        off_at = (servers[name][0] / "off").stat().st_mtime
        resumed = min(at for at, writer in writes if writer == other and at > failed_at)
        moments = {"last write": last, "power off": off_at, "the replacement writes": resumed}
        moments["the replacement is scheduled"] = scheduled = scheduled_at()
        moments.update({f"record: {action}": at for action, at in steps(name) if at > failed_at})
        print(
            f"\n{name}:",
            *(f"{at - failed_at:4.0f} s  {what}" for what, at in sorted(moments.items(), key=lambda each: each[1])),
            sep="\n",
            flush=True,
        )
        assert failed_at + 20 < last < resumed and off_at < resumed, "it wrote on until it was off, and no longer"
        done = [action for action, at in steps(name) if at > failed_at and action not in ("failing", "recovered")]
        return done, scheduled - failed_at, resumed - failed_at

    # For Kubernetes alone: a node that no rule covers, and that falls silent at the same moment.
    simulated = prod.nodes(9, prefix="simulated")
    alone = simulated[-1]
    with beating(simulated):
        [stateful] = prod.statefulset("alone/db", node=alone).pods()
        simulated.remove(alone)
        alone.heartbeat()
        machine("ssh", servers[first][0], f"systemd-run sh -c 'sleep 1; ip route add blackhole {ADDRESS}/32'")
        cut_at = time.time() + 1
        done, scheduled, outage = follow(first, second, cut_at)
        assert done == ["fence", "taint", "power-on", "untaint"]

        machine("ssh", servers[second][0], "systemctl stop containerd")
        done, *_ = follow(second, first, time.time())
        assert done[:3] == ["cordon", "drain", "reboot"] and done[-1] == "uncordon"

        print(f"Kubernetes alone has not replaced its StatefulSet's pod after {time.time() - cut_at:.0f} s")
        assert stateful.exists()
    assert [name for name, _ in itertools.groupby(name for _, name in writes)] == [first, second, first]
    # Kubernetes' own target for a pod's start is 5 s. What the first start took beyond 20 s is emulation.
    assert scheduled <= 100 and outage - max(usual_start - 20, 0) <= 120
