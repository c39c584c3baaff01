"""Under a real kubelet, a workload loses what it needs, is stopped, and comes back with nobody's help. Run with -s to
see the history."""

import os

import pytest
from admin_host import PATIENCE, machine

from support import ini, wait_until

NEEDS_DATABASE = {
    "containers": [
        {
            "name": "app",
            "image": "lab/busybox:1",
            "imagePullPolicy": "Never",
            "command": ["sh", "-c", "test -e /srv/database || { echo no database; exit 7; }; exec sleep inf"],
            "volumeMounts": [{"name": "srv", "mountPath": "/srv", "readOnly": True}],
        }
    ],
    "volumes": [{"name": "srv", "hostPath": {"path": "/srv"}}],
    "automountServiceAccountToken": False,
    "terminationGracePeriodSeconds": 1,
}


@pytest.fixture
def server(prod, tmp_path):
    try:
        machine("boot", os.environ["MACHINE_IMAGE"], tmp_path, "3")
        machine("join", tmp_path, prod.admin_kubeconfig)
        yield tmp_path
    finally:
        machine("off", tmp_path, check=False)
        (tmp_path / "disk").unlink(missing_ok=True)


def test_a_stopped_workload_comes_back_when_its_database_does(prod, server, make_reapd):
    reapd = make_reapd(prod.kubeconfig)
    reapd.start(ini.crash_loop(RestartThreshold=2, MinFailing="20s", RetryAfter="20s", Probation="30s"))
    web = prod.deployment("shop/web", replicas=2, pod_spec=NEEDS_DATABASE)

    def actions():
        records = reapd.ctl.history(web, result="done")
        return [each["action"] for each in reversed(records) if each["action"] not in ("failing", "recovered")]

    wait_until(lambda: "retry-failed" in actions(), 3 * PATIENCE)
    assert "Container app ended with exit code 7" in web.marks()["reapd/advice"]
    machine("ssh", server, "touch /srv/database")
    wait_until(lambda: web.get()["status"].get("readyReplicas") == 2, 2 * PATIENCE)

    print(reapd.ctl.run("history", web).stdout)
    assert actions() == ["scale-down", "retry", "retry-failed", "retry", "restore"]
    assert (web.marks(), reapd.ctl.history("--held")) == ({}, [])
    assert "no database" in reapd.ctl.run("show", reapd.ctl.history(web, action="scale-down")[0]["id"]).stdout
