"""A real etcd, kube-apiserver and kube-controller-manager, through tools/lab/control-plane."""

import contextlib
import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from support import accounts, ini
from support.api import Api, Etcd
from support.log_server import LogServer
from support.paths import ROOT
from support.programs import Reapd
from support.timing import wait_until

CONTROLLER_OPTIONS = {"workload": ["--workload-controllers"], "all": ["--controllers"], None: []}
SYSTEM_NAMESPACES = {"default", "kube-system", "kube-public", "kube-node-lease"}
OWNER_KEYS = tuple(
    f"/registry/{kind}s/" for kind in ("deployment", "replicaset", "statefulset", "daemonset", "cronjob", "job")
)

# The API server's own bookkeeping, which it goes on writing between tests.
SERVER_KEYS = tuple(
    f"/registry/{prefix}"
    for prefix in (
        "configmaps/kube-system/extension-apiserver-",
        "configmaps/kube-system/kube-apiserver-",
        "flowschemas/",
        "ipaddresses/",
        "leases/kube-system/apiserver-",
        "prioritylevelconfigurations/",
        "ranges/",
        "servicecidrs/",
        "services/specs/default/kubernetes",
    )
)


class ControlPlane:
    """`controllers` is "workload" (those that make and collect pods), "all" (the scheduler too) or None."""

    def __init__(self, controllers="workload"):
        self.controllers = controllers
        self.directory = Path(tempfile.mkdtemp(prefix="reapd-lab-"))
        self.admin_kubeconfig = Path(self._script("up", *CONTROLLER_OPTIONS[controllers]))
        self.url = (self.directory / "api.url").read_text().strip()
        self.audit_log = self.directory / "audit.log"
        self.api = Api(self.url, self.directory)
        self.etcd = Etcd((self.directory / "etcd.url").read_text().strip())
        self.log_server = LogServer(self.directory / "server.crt", self.directory / "server.key")
        self.minor = int(self.api.get("/version")["minor"].rstrip("+"))
        self.has_sidecars = self.minor >= 29
        self.has_admission_policies = self.minor >= 30
        self.enroll_options = [] if self.has_admission_policies else ["--unconfined"]
        self._account_numbers = itertools.count(1)
        wait_until(lambda: len(self.api.list("/api/v1/namespaces")) == len(SYSTEM_NAMESPACES))
        if controllers:
            self.wait_for_controllers()
        self.prepare()
        self._clean_revision, self._clean_values = self.etcd.changed_since(0)

    def prepare(self):
        """Makes what wipe() keeps."""
        self.reapd_user = accounts.ENROLLED_USER
        self.reapd_kubeconfig = self._enroll_reapd()
        self.certificate_kubeconfig = self.account(accounts.rules(), user="reapd")

    def _script(self, command, *arguments):
        done = subprocess.run(
            [ROOT / "tools/lab/control-plane", command, self.directory, *arguments],
            # Collecting garbage less often trades some memory for CPU.
            env={"GOGC": "400", **os.environ, "LAB_OWNER": str(os.getpid())},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"control-plane {command} failed:\n{done.stderr}"
        return done.stdout.strip()

    def _enroll_reapd(self):
        """The tests run reapd as `reapctl enroll` grants and confines it for a configuration with every feature."""
        if not self.controllers:
            accounts.provide_token(self.api)
        kubeconfig = self.directory / "enrolled.kubeconfig"
        with contextlib.closing(Reapd(kubeconfig)) as reapd:
            nodes = ini.nodes(FenceAfter="5m", EnableFinalizerCleanup="yes", RemovableFinalizers=accounts.FINALIZERS)
            features = ini.cluster(LeaderElect="yes", CrashLoopPolicies="yes"), nodes
            reapd.configure(ini.all_rules(), *features, ini.section("Repair default", RebootCommand="true"))
            options = ("--kubeconfig", self.admin_kubeconfig, "--account", "reapd", *self.enroll_options)
            reapd.ctl.run("enroll", ini.CLUSTER, *options)
        return kubeconfig

    def account(self, rules, namespaces=None, user=None):
        """The kubeconfig of a new user with those RBAC rules, everywhere or in some namespaces."""
        user = user or f"user-{next(self._account_numbers)}"
        kubeconfig = Path(self._script("user", user))
        for namespace in (namespaces or [None]) if rules else []:
            accounts.grant(self.api, user, rules, namespace)
            wait_until(lambda namespace=namespace: accounts.has_right(self.api, user, rules[0], namespace))
        return kubeconfig

    def wait_for_controllers(self):
        """Returns once the controller manager has answered a change, and so has had time for earlier ones."""
        labels = {"app": "probe"}
        template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": "probe"}]}}
        spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": template}
        collection = "/apis/apps/v1/namespaces/default/replicasets"
        self.api.post(collection, {"metadata": {"name": "probe"}, "spec": spec})
        wait_until(lambda: "observedGeneration" in self.api.get(f"{collection}/probe")["status"], timeout=120)
        self.api.delete(f"{collection}/probe")

    def _undo_changes(self, prefixes):
        """True if there were any."""
        _, changed = self.etcd.changed_since(self._clean_revision)
        undo = {
            key: self._clean_values.get(key)
            for key, value in changed.items()
            if key.startswith(prefixes) and not key.startswith(SERVER_KEYS) and value != self._clean_values.get(key)
        }
        # The changes of one transaction share a version, so a watch that resumes among them would miss the rest, and
        # its controller would go on seeing what is gone. No controller watches Events.
        self.etcd.write({key: value for key, value in undo.items() if key.startswith("/registry/events/")})
        for key, value in undo.items():
            if not key.startswith("/registry/events/"):
                self.etcd.write({key: value})
        return bool(undo)

    def wipe(self):
        """Puts etcd back as it was at the start. Finalizers and grace periods make the API far slower."""
        # Owners go first, or their controllers would make new pods in the middle of the next test.
        while self.controllers and self._undo_changes(OWNER_KEYS):
            self.wait_for_controllers()
        wait_until(lambda: not self._undo_changes("/registry/"))
        self.log_server.reset()

    def stop_api(self):
        self._script("stop-api")
        self.api.close()

    def start_api(self):
        self._script("start-api")

    def snapshot(self):
        self._script("snapshot")

    def restore_snapshot(self):
        self._script("go-back")

    def close(self):
        self.log_server.close()
        self.api.close()
        self.etcd.close()
        self._script("down")
        shutil.rmtree(self.directory, ignore_errors=True)
