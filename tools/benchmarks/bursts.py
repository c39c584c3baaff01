"""Ten times the work: 200 and 2,000 workloads of one namespace are due at once; 300 and 3,000 nodes fail."""

import contextlib
import json
import sqlite3
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator

from contenders import Cost, Reapd
from figures import Figure, Setting
from lab import SCRIPTS, Json, Lab, format_time, key_of, wait_until

PODS = 300
LOG = "out of memory"
GROWTH = 12


def collection_of(version: str, kind: str, namespace: str = "") -> str:
    return f"/{'api' if version == 'v1' else 'apis'}/{version}{namespace and '/namespaces/'}{namespace}/{kind.lower()}s"


def first_of(lab: Lab, version: str, kind: str) -> Json:
    listed = lab.request("GET", f"{collection_of(version, kind)}?limit=1")["items"][0]
    del listed["metadata"]["resourceVersion"]
    return {"apiVersion": version, "kind": kind, **listed}


def copies(lab: Lab, originals: list[Json], count: int) -> Iterator[tuple[bytes, bytes]]:
    """In protobuf, as a real cluster stores them. The originals are one set, and their names hold the first."""
    lab.write(originals)
    metadata = [each["metadata"] for each in originals]
    paths = [
        collection_of(each["apiVersion"], each["kind"], each["metadata"].get("namespace", "")) for each in originals
    ]
    values = [lab.read_protobuf(f"{path}/{meta['name']}") for path, meta in zip(paths, metadata)]
    name = metadata[0]["name"]
    for number in range(1, count):
        changes = {name: f"c{number:0{len(name) - 1}}", **{meta["uid"]: str(uuid.uuid4()) for meta in metadata}}
        for key, value in zip(map(key_of, originals), values):
            yield replaced(key, changes), replaced(value, changes)


def replaced(data: bytes, changes: dict[str, str]) -> bytes:
    for old, new in changes.items():
        data = data.replace(old.encode(), new.encode())
    return data


def renamed(originals: list[Json], name: str) -> list[Json]:
    changes = {each["metadata"]["uid"]: str(uuid.uuid4()) for each in originals}
    changes[originals[0]["metadata"]["name"]] = name
    items: list[Json] = json.loads(replaced(json.dumps(originals).encode(), changes))
    return items


def failing_workload(lab: Lab) -> list[Json]:
    deployment, replica_set = (first_of(lab, "apps/v1", kind) for kind in ("Deployment", "ReplicaSet"))
    pod, long_ago = first_of(lab, "v1", "Pod"), format_time(time.time() - 7200)
    for each in (deployment, replica_set, pod):
        each["metadata"]["creationTimestamp"] = long_ago
    for each in (deployment, replica_set):
        each["spec"]["replicas"] = 1
        each["status"] = {"observedGeneration": each["metadata"]["generation"], "replicas": 1}
    for condition in pod["status"]["conditions"]:
        condition.update(status=str("Ready" not in condition["type"]), lastTransitionTime=long_ago)
    run = {"exitCode": 1, "reason": "Error", "startedAt": long_ago, "finishedAt": format_time(time.time())}
    state = {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": run}}
    pod["status"]["containerStatuses"][0].update(state, ready=False, started=False, restartCount=30)
    return [deployment, replica_set, pod]


@contextlib.contextmanager
def serving_logs(lab: Lab) -> Iterator[None]:
    command = [str(SCRIPTS / "kubelet-logs"), "server.crt", "server.key", LOG]
    with subprocess.Popen(command, cwd=lab.directory, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as kubelet:
        try:
            assert kubelet.stdout
            node = first_of(lab, "v1", "Node")
            node["status"]["addresses"] = [{"type": "InternalIP", "address": "127.0.0.1"}]
            node["status"]["daemonEndpoints"] = {"kubeletEndpoint": {"Port": int(kubelet.stdout.readline())}}
            lab.write([node])
            yield
        finally:
            kubelet.terminate()


def count_records(reapd: Reapd, action: str, result: str) -> int:
    with contextlib.closing(sqlite3.connect(f"file:{reapd.database}?mode=ro", uri=True)) as database:
        query = "SELECT count(*) FROM records WHERE action = ? AND result = ?"
        return int(database.execute(query, [action, result]).fetchone()[0])


def scale_downs(setting: Setting, count: int) -> tuple[Cost, float, int]:
    """Their cost to reapd, the servers' CPU, and how many logs were kept."""
    lab = setting.labs.get(PODS)
    lab.spoilt = True
    with serving_logs(lab):
        lab.store(copies(lab, renamed(failing_workload(lab), "failing"), count))
        lab.wait_for_quiet()
        reapd = Reapd(setting, lab.kubeconfig.read_text(), more="[CrashLoop all]\nMaxActions=0")
        began, before = time.monotonic(), lab.cpu_seconds()
        with reapd:
            wait_until(reapd.complete_views, "a complete view")
            wait_until(lambda: count_records(reapd, "scale-down", "done") == count, "the scale-downs", timeout=240)
            cost = Cost(time.monotonic() - began, reapd.cpu_seconds(), reapd.peak_mib())
            servers = lab.cpu_seconds() - before
    kept = sum(LOG in file.read_text() for file in (reapd.database.parent / "logs").rglob("*") if file.is_file())
    return cost, servers, kept


def fall_silent(node: Json) -> None:
    for condition in node["status"]["conditions"]:
        condition.update(status="Unknown", lastTransitionTime=format_time(time.time()))


def fall_sick(node: Json) -> None:
    deadlock = {"type": "KernelDeadlock", "status": "True", "lastTransitionTime": format_time(time.time())}
    node["status"]["conditions"].append(deadlock)


def cpu_for_nodes(setting: Setting, count: int, fail: Callable[[Json], None], rule: str, action: str) -> float:
    lab = setting.labs.get(PODS)
    lab.spoilt = True
    node = first_of(lab, "v1", "Node")
    node["metadata"].update(creationTimestamp=format_time(time.time() - 86400), labels={})
    nodes = [each for number in range(count) for each in renamed([node], f"failing-{number}")]
    lab.write(nodes)
    reapd = Reapd(setting, lab.kubeconfig.read_text(), more=rule)
    with reapd:
        before = reapd.wait_for_complete_view().cpu_seconds
        for each in nodes:
            fail(each)
            lab.write([each])
        wait_until(lambda: count_records(reapd, action, "withheld") >= count, "the verdicts", timeout=120)
        return reapd.cpu_seconds() - before


def run(setting: Setting) -> Iterator[Figure]:
    (few, few_servers, _), (many, many_servers, kept) = (scale_downs(setting, count) for count in (200, 2000))
    yield Figure("2,000 scale-downs, against 200: time", "s", many.wall_seconds, few.wall_seconds, at_most=GROWTH)
    yield Figure("  CPU", "s", many.cpu_seconds, few.cpu_seconds, at_most=GROWTH)
    yield Figure("  server CPU", "s", many_servers, few_servers, at_most=GROWTH)
    yield Figure("  logs kept", "", kept, at_least=2000)
    for state, fail, rule, action in (
        ("silent", fall_silent, "[Nodes all]\nDeletionTimeout=10s", "delete-node"),
        ("sick", fall_sick, "[Repair all]\nSickFor=10s\nRebootCommand=/bin/false %n", "cordon"),
    ):
        less, more = (cpu_for_nodes(setting, count, fail, rule, action) for count in (300, 3000))
        yield Figure(f"3,000 {state} nodes, against 300: CPU", "s", more, less, at_most=GROWTH)
