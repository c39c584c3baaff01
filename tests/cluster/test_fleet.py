"""Many clusters under one daemon. Each is one namespace of the same API server, under a name of its own."""

import socket
import time

import pytest

from support import ini, wait_until
from support.proxy import anything, hang, repoint


def site(name, kubeconfig, **settings):
    return ini.cluster(name, **{"Kubeconfig": kubeconfig, "Namespaces": name, **settings})


def fresh(reapd):
    return {each["name"] for each in reapd.ctl.json("status")["clusters"] if each["fresh"]}


def test_a_reload_reads_only_what_is_new(cluster, make_reapd, make_relay):
    names = ("kept", "tuned", "moved", "dropped", "added")
    for name in names:
        cluster.namespace(name)
    dropped_link, moved_link = make_relay(cluster), make_relay(cluster)
    kept = site("kept", cluster.kubeconfig)
    web = cluster.deployment("tuned/web").crash_loop()
    reapd = make_reapd()
    reapd.start(
        ini.stuck_pods(ExtraGrace="1h"),
        kept,
        site("tuned", cluster.kubeconfig, DryRun="yes"),
        site("moved", cluster.kubeconfig),
        site("dropped", dropped_link.kubeconfig()),
    )
    for name in names:
        cluster.stuck_pod(f"{name}/api")
    cluster.forget_requests()
    began = time.time()

    reapd.reload(
        ini.stuck_pods(Allow="infrastructure"),
        ini.crash_loop(Clusters="tuned", Targets="Deployment", Allow="infrastructure"),
        kept,
        site("tuned", cluster.kubeconfig, MaxConcurrentActions=1, SyncPeriod="1m"),
        site("moved", moved_link.kubeconfig()),
        site("added", cluster.kubeconfig),
    )

    wait_until(lambda: len(cluster.writes()) == 5)
    assert fresh(reapd) == set(names) - {"dropped"}
    assert cluster.written() == [
        *(f"delete pods {name}/api" for name in ("added", "kept", "moved", "tuned")),
        f"patch deployments tuned/{web.name}",
    ]
    watched = {
        (each.namespace, each.resource) for each in cluster.requests() if each.verb == "watch" and each.received > began
    }
    listed = [(each.namespace, each.resource) for each in cluster.requests() if each.uri.endswith("?limit=500")]
    kinds = ("cronjobs", "deployments", "jobs", "pods", "replicasets", "statefulsets")
    new = [*((name, kind) for name in ("added", "moved") for kind in kinds), ("tuned", "horizontalpodautoscalers")]
    assert sorted(listed) == [("", "nodes")] * 2 + new
    assert watched == set(listed)
    assert moved_link.pipes
    wait_until(lambda: all(pipe.connection.fileno() < 0 for pipe in dropped_link.pipes))


@pytest.fixture
def silent_port():
    """The kernel accepts connections, and nothing ever reads them."""
    with socket.create_server(("127.0.0.1", 0), backlog=256) as server:
        yield f"https://127.0.0.1:{server.getsockname()[1]}"


def test_twenty_clusters_that_hang_hold_up_none_of_eighty_others(cluster, make_reapd, make_proxy, silent_port):
    """A hung cluster's first timeout takes ten seconds, so a daemon that waited for each would need minutes."""
    proxy = make_proxy(cluster)
    proxy.on(anything, hang, times=None)
    hanging = [repoint(cluster.kubeconfig, silent_port, cluster.plane.directory), proxy.kubeconfig()]
    sites = {f"site-{number}": cluster.kubeconfig if number % 5 else hanging[number % 2] for number in range(100)}
    good = sorted(name for name, kubeconfig in sites.items() if kubeconfig not in hanging)
    for name in good:
        cluster.namespace(name)
    node = cluster.default_node()
    reapd = make_reapd()

    reapd.start(ini.stuck_pods(ExtraGrace=0), *(site(*each) for each in sites.items()), fresh=False)
    for name in good:
        cluster.pod(f"{name}/api", owner="ReplicaSet", node=node).delete(grace=1)

    wait_until(lambda: cluster.pod_names() == set(), timeout=120)
    wait_until(lambda: len(cluster.writes()) >= len(good))  # the audit log trails the deletions
    assert cluster.written() == sorted(f"delete pods {name}/api" for name in good)
    assert fresh(reapd) == set(good)
    assert len(reapd.ctl.json("status")["clusters"]) == 100
    assert len(proxy.exchanges) >= 10
