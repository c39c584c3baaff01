"""A node with a real kubelet loses its network and keeps running. reapd, installed on a second machine under the
shipped unit, powers it off with fence_ipmilan. Run with -s to see the times."""

import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from admin_host import PATIENCE, AdminHost, machine, released
from servers import PASSWORD, beating, bmc_of, ready_condition

from support import ini, parse_time, wait_until

FENCE_AFTER = 60
NODE_NUMBER = "2"
WRITER = {
    "containers": [
        {
            "name": "app",
            "image": "lab/busybox:1",
            "imagePullPolicy": "Never",
            "command": ["sh", "-c", "while :; do echo db-0 writes >>/data/log; sleep 1; done"],
            "volumeMounts": [{"name": "data", "mountPath": "/data"}],
        }
    ],
    "volumes": [{"name": "data", "hostPath": {"path": "/srv"}}],
    "automountServiceAccountToken": False,
}


def start_node(directory, kubeconfig):
    machine("boot", os.environ["MACHINE_IMAGE"], directory, NODE_NUMBER)
    machine("join", directory, kubeconfig)
    # The serial line stands for storage that the node still reaches when its network is gone.
    machine("ssh", directory, "systemd-run sh -c 'tail -F /srv/log >/dev/ttyS0'")


@pytest.fixture
def machines(prod, tmp_path):
    """The admin host, and the node's directory."""
    host, server = AdminHost(tmp_path / "admin"), tmp_path / "node"
    try:
        with ThreadPoolExecutor() as pool:
            node = pool.submit(start_node, server, prod.admin_kubeconfig)
            host.boot()
            host.apt_install("reapd", released("reapd_*.deb"))
            host.apt_install("fence-agents")
            node.result()
        yield host, server
        print(host.attempt("journalctl -u reapd -n 25")[1])
    finally:
        for directory in (host.directory, server):
            machine("off", directory, check=False)
            (directory / "disk").unlink(missing_ok=True)


@pytest.fixture
def bmc(machines):
    with bmc_of(machines[1], NODE_NUMBER) as device:
        yield device


def created(pod):
    return parse_time(pod["metadata"]["creationTimestamp"])


def test_the_replacement_is_created_only_after_the_old_machine_is_off(prod, machines, bmc):
    host, server = machines
    node = wait_until(lambda: prod.find_node("metal-2"), PATIENCE)
    [old] = prod.statefulset("shop/db", pod_spec=WRITER).pods()

    host.write("/root/admin.conf", prod.admin_kubeconfig, mode="600")
    host.write("/etc/reapd/secrets/bmc", PASSWORD + "\n", mode="600")
    device = ini.section("Fence metal-2", Agent="fence_ipmilan", Options=bmc.options, PasswordFile="../secrets/bmc")
    host.write("/etc/reapd/reapd.conf.d/50-fence.conf", ini.nodes(FenceAfter=f"{FENCE_AFTER}s") + device)
    host.run("reapctl enroll prod --kubeconfig /root/admin.conf; systemctl enable --now reapd")
    storage = server / "console.log"
    wait_until(lambda: "db-0 writes" in storage.read_text(errors="replace"), 2 * PATIENCE)
    assert "node metal-2 is on" in host.attempt("reapctl check")[1]

    # For Kubernetes alone: a node that has no device, and falls silent at the same moment.
    simulated = prod.nodes(5, prefix="simulated")
    alone = simulated[-1]
    with beating(simulated):
        [stateful] = prod.statefulset("alone/db", node=alone).pods()
        [stateless] = prod.deployment("alone/web", node=alone).pods()
        wait_until(lambda: ready_condition(node)["status"] == "True", PATIENCE)
        simulated.remove(alone)
        alone.heartbeat()
        subprocess.run(["ip", "link", "set", f"tap{NODE_NUMBER}", "down"], check=True)
        failed_at = time.time()

        def show(moments):
            for what, moment in moments.items():
                print(f"{moment - failed_at:4.0f} s  {what}", flush=True)

        def replacement():
            pod = prod.api.find(old.path)
            return pod if pod and pod["metadata"]["uid"] != old.uid else None

        new = wait_until(replacement, PATIENCE)
        assert (server / "off").exists()
        off_at, last_write = (server / "off").stat().st_mtime, storage.stat().st_mtime
        not_ready_at = parse_time(ready_condition(node)["lastTransitionTime"])
        assert not_ready_at + FENCE_AFTER - 10 < last_write <= off_at < created(new) + 1
        done = [each["action"] for each in reversed(host.reapctl("history node/metal-2 --result done"))]
        assert [each for each in done if each not in ("failing", "recovered")] == ["fence", "taint"]
        tainted_at = parse_time(node.annotations()["reapd/off-at"])
        show({"not Ready": not_ready_at, "last write": last_write, "power off": off_at, "tainted": tainted_at})
        show({"replacement created": created(new)})

        subprocess.run(["ip", "link", "set", f"tap{NODE_NUMBER}", "up"], check=True)
        assert "powered on" in host.run("reapctl restore node/metal-2")

        def others():
            pods = prod.api.list("/api/v1/namespaces/alone/pods")
            return [pod for pod in pods if pod["metadata"]["uid"] not in (stateful.uid, stateless.uid)]

        show({"Kubernetes alone: Deployment's pod replaced": min(map(created, wait_until(others, 2 * PATIENCE)))})
        time.sleep(60)
        assert stateful.exists() and stateful.get()["metadata"]["deletionTimestamp"]
        show({"Kubernetes alone: StatefulSet's pod still Terminating": time.time()})

        wait_until(lambda: ready_condition(node)["status"] == "True" and not node.taints(), 2 * PATIENCE)
    assert PASSWORD not in host.run("journalctl -o export; reapctl history --json")
