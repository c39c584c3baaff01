"""One object for each automatic action, in a cluster without controllers, and a quick way back to that state."""

import shutil

from support import ago, ini
from support.cluster import RARELY, pod_spec
from support.control_plane import SERVER_KEYS

SETTINGS = (
    ini.crash_loop(),
    ini.stuck_pods(),
    ini.nodes(MaxActions=0, RemovableFinalizers="example.com/drain"),
    ini.cluster(MaxUnhealthy="100%", MaxConcurrentActions=1, Events="no"),
    ini.daemon(CaptureLogs="no"),
)

# The records and the writes of a whole run.
ACTIONS = {
    ("scale-down", "db"): "patch statefulsets shop/db",
    ("suspend", "report"): "patch cronjobs shop/report",
    ("force-delete", "api"): "delete pods shop/api",
    ("delete-node", "dead"): "delete nodes dead",
    ("remove-finalizers", "leaving"): "patch nodes leaving",
    ("untaint", "back"): "patch nodes back",
}


def statefulset(cluster, name, replicas):
    cluster.namespace("shop")
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod_spec(name)}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    return cluster.create("/apis/apps/v1/namespaces/shop/statefulsets", {"metadata": {"name": name}, "spec": spec})


class Snapshot:
    def __init__(self, cluster):
        self.cluster = cluster
        self._revision, _ = cluster.plane.etcd.changed_since(0)

    def _objects(self):
        _, values = self.cluster.plane.etcd.changed_since(self._revision)
        return {key: value for key, value in values.items() if not key.startswith(SERVER_KEYS)}

    def keep(self):
        """Makes the present state the one that reset() returns to, and returns its objects."""
        self._kept = self._objects()
        return self._kept

    def reset(self, reapd, state=None, objects=None):
        """Also empties reapd's state directory, or fills it from `state`. `objects` are from an earlier keep()."""
        now, kept = self._objects(), objects or self._kept
        self.cluster.plane.etcd.write({key: kept.get(key) for key in {*now, *kept} if now.get(key) != kept.get(key)})
        self.cluster.forget_requests()
        shutil.rmtree(reapd.state)
        if state:
            shutil.copytree(state, reapd.state)

    def landed(self):
        return sorted(str(write) for write in self.cluster.writes() if write.code < 300)


class Scene(Snapshot):
    def __init__(self, cluster):
        super().__init__(cluster)
        labels = {"app": "db"}
        self.db = statefulset(cluster, "db", replicas=3)
        self.db_pod = cluster.pod("shop/db-0", [self.db.owner_reference()], labels).crash_loop()

        self.report = cluster.cronjob("shop/report", spec={"schedule": RARELY})
        cluster.pod("shop/report-1-a", [self.report.run().owner_reference()]).crash_loop()

        cluster.stuck_pod("shop/api")
        cluster.node("dead", labels={"rack": "4"}).unreachable()
        cluster.node("leaving").terminating("example.com/drain")
        back = cluster.node("back", annotations={"reapd/off": "confirmed", "reapd/off-at": ago("1h")})
        back.taint("node.kubernetes.io/out-of-service", "nodeshutdown", "NoExecute")
        self.silent = cluster.node("silent").unreachable(since="1m")
        self.keep()

    def fix_db(self):
        """Once its old pod is gone, since a retry waits for that."""
        self.db_pod.delete(grace=0)
        self.db.patch({"spec": {"template": {"metadata": {"labels": {"fix": "1"}}}}})

    def assert_each_done_once(self, reapctl):
        __tracebackhide__ = True
        records = [each for each in reapctl.history() if each["action"] not in ("failing", "configure")]
        found = sorted((each["action"], each["name"], each["result"]) for each in records)
        assert found == sorted((action, name, "done") for action, name in ACTIONS)
        assert self.landed() == sorted(ACTIONS.values())

        held = {each["name"]: each["previous_replicas"] for each in records if each["held"]}
        assert held == {"db": 3, "report": None}
        assert self.db.annotations()["crashloop-operator.lauger.de/previous-replicas"] == "3"
