"""What the stories of a soak share: reapd's rules, and ways to make objects and give orders."""

import subprocess

from support import ini
from support.cluster import pod_spec
from support.fence_agent import FenceAgent
from support.objects import NODE_LEASES
from support.paths import REAPCTL
from support.programs import check_exit, environment
from support.repair import RebootCommand, repairing

OUT_OF_SERVICE = "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"
DRAIN = "example.com/drain"
# No rule selects this pool. A node waits in it while a story takes several steps, which a rule might overtake.
ASIDE = {"pool": "aside"}
NAMESPACES = ("shop", "blog", "mail")
RETRIED = "retried"  # the one namespace whose workloads are retried
# Each names a pool and its [Repair] section. Only the second has a RebootCommand.
REPAIRED, COMMANDED = "repaired", "commanded"
ORDER_TRIES = 30


class Stage:
    """What the stories share. `expected` has (action, name) for each record that should end as done."""

    def __init__(self, cluster, reapd):
        self.cluster, self.reapd = cluster, reapd
        self.agent, self.reboot_command = FenceAgent(reapd.directory), RebootCommand(reapd.directory)
        self.expected = []
        self.sick_nodes = []

    def rules(self):
        common = {"Clusters": ini.CLUSTER, "MaxActions": "100/10s"}
        crashes = {"MinFailing": "2s", "Allow": "shared-failure", **common}
        retries = {"RetryAfter": "2s", "Probation": "2s", "MaxRetries": "100/10s", **crashes}
        # reapd remembers each node for the window of MaxRepairs, and every story has a new one.
        repairs = {"SilentFor": "3s", "SickFor": "2s", "Probation": "2s", "MaxRepairs": "1/3m", **common}
        command = self.reboot_command.setting
        return (
            ini.cluster(MaxUnhealthy="100%"),
            ini.crash_loop(RetryAfter="off", ExcludeNamespaces=f"kube-system {RETRIED}", **crashes),
            ini.crash_loop(RETRIED, NamespaceSelector=f"kubernetes.io/metadata.name={RETRIED}", **retries),
            ini.stuck_pods(ExtraGrace="1s", **common),
            ini.nodes(NodeLabelSelector="!pool", DeletionTimeout="3s", RemovableFinalizers=DRAIN, **common),
            ini.nodes("spare", NodeLabelSelector="pool=spare", Reap="empty", MinEmptyDuration="2s", **common),
            ini.nodes("fenced", NodeLabelSelector="pool=fenced", Reap="", FenceAfter="3s", MaxFences=0, **common),
            repairing(REPAIRED, NodeLabelSelector=f"pool={REPAIRED}", **repairs),
            repairing(COMMANDED, NodeLabelSelector=f"pool={COMMANDED}", RebootCommand=command, **repairs),
            self.agent.section(),
        )

    def expect(self, name, *actions):
        self.expected += [(action, name) for action in actions]

    def workload(self, kind, full_name, replicas=1, **metadata):
        """The workload, its pods, and what stands between them."""
        cluster, name = self.cluster, full_name.split("/")[1]
        apps, labels = f"/apis/apps/v1/namespaces/{full_name.split('/')[0]}", {"app": name}
        template = {"metadata": {"labels": labels}, "spec": pod_spec(name)}
        spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
        if kind == "statefulset":
            spec["podManagementPolicy"] = "Parallel"
        cluster.namespace(full_name.split("/")[0])
        if kind == "cronjob":
            workload = cluster.cronjob(full_name, **metadata)
            between = [workload.run()]
        else:
            workload = cluster.create(f"{apps}/{kind}s", {"metadata": {"name": name, **metadata}, "spec": spec})
            owners = [workload.owner_reference()]
            child = {"metadata": {"name": name, "labels": labels, "ownerReferences": owners}, "spec": spec}
            between = [cluster.create(f"{apps}/replicasets", child)] if kind == "deployment" else []
        return workload, self.pods(workload, between, replicas), between

    def pods(self, workload, between, count):
        """Makes them, and writes the status that the workload's controller would."""
        if workload.resource != "cronjobs":
            generation = workload.get()["metadata"]["generation"]
            status = {"observedGeneration": generation, "replicas": count, "updatedReplicas": count}
            self.cluster.api.patch(f"{workload.path}/status", {"status": status})
        owners, labels = [[workload, *between][-1].owner_reference()], {"app": workload.name}
        return [self.cluster.pod(f"{workload.namespace}/{workload.name}-{n}", owners, labels) for n in range(count)]

    def remove(self, *objects):
        for each in objects:
            self.cluster.api.delete(each.path, gracePeriodSeconds=0, propagationPolicy="Background")

    def remove_node(self, name):
        for path in (f"/api/v1/nodes/{name}", f"{NODE_LEASES}/{name}"):
            if self.cluster.api.find(path):
                self.cluster.api.delete(path)

    def recorded(self, name, action, result="done"):
        records = self.reapd.ctl.history("--limit", "1000", "--since", "10m", action=action, result=result)
        return any(record["name"] == name for record in records)

    def order(self, action, name, *arguments):
        """Runs reapctl in the background, where faults can hit it, until the history has its record."""
        self.expect(name, action)
        for _ in range(ORDER_TRIES):
            with subprocess.Popen(
                [REAPCTL, *arguments, "--cluster", ini.CLUSTER],
                env=environment(**self.reapd.env),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                errors="replace",
            ) as command:
                yield lambda command=command: command.poll() is not None
                error = command.stderr.read()
                check_exit(f"reapctl {arguments}", command.returncode, error, None)
            if command.returncode != 0:
                yield lambda: not self.recorded(name, action, "unknown")
            if command.returncode == 0 or self.recorded(name, action):
                return
        raise AssertionError(f"reapctl {arguments} keeps failing: {error}")
