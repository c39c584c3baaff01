"""Force-deleting pods that outstay their deadline."""

import contextlib
import re
import time

from support import ini, parse_time, wait_until
from support.admission import DeletionGate
from support.cluster import foreign_owner


def test_a_force_delete_is_one_write_that_names_the_uid(cluster, reapd, reapctl):
    api = cluster.deployment("shop/api", replicas=2).healthy()
    stuck = api.pods()[0].terminating()

    reapd.once(ini.stuck_pods())

    assert not stuck.exists()
    assert cluster.written() == [f"delete pods shop/{stuck.name}"]
    [write] = cluster.writes()
    assert (write.body["gracePeriodSeconds"], write.body["preconditions"]["uid"]) == (0, stuck.uid)
    [record] = reapctl.history(action="force-delete")
    assert (record["kind"], record["uid"], record["result"]) == ("Pod", stuck.uid, "done")
    assert (record["reason"], record["held"]) == ("stuck-terminating", False)
    assert [event["reason"] for event in stuck.events()] == ["PodForceDeleted"]


def test_a_pod_gets_its_own_grace_period_and_then_the_extra_one(cluster, reapd):
    cluster.stuck_pod("shop/overdue", overdue="65s")
    cluster.stuck_pod("shop/slow", overdue="10s")
    cluster.pod("shop/draining", owner="ReplicaSet").healthy().delete(grace=3600)
    cluster.pod("shop/running", owner="ReplicaSet").healthy()

    reapd.once(ini.stuck_pods())
    assert cluster.pod_names() == {"slow", "draining", "running"}

    reapd.once(ini.stuck_pods(ExtraGrace="5s"))
    assert cluster.pod_names() == {"draining", "running"}


def test_a_running_daemon_deletes_at_the_deadline_and_never_before(cluster, reapd):
    pod = cluster.pod("shop/api", owner="ReplicaSet").healthy()
    punctual = cluster.pod("shop/punctual", owner="ReplicaSet").healthy()
    reapd.start(ini.stuck_pods(ExtraGrace="2s"))

    punctual.delete(grace=1).delete(grace=0)
    deadline = parse_time(cluster.api.delete(pod.path, gracePeriodSeconds=1)["metadata"]["deletionTimestamp"]) + 2

    [write] = wait_until(cluster.writes)
    assert str(write) == "delete pods shop/api"
    assert write.received >= deadline


def test_owner_kinds_looks_at_the_controller(cluster, reapd):
    for kind in ("ReplicaSet", "Job", "StatefulSet", "DaemonSet"):
        cluster.stuck_pod(f"shop/{kind.lower()}", owner=kind)
    cluster.stuck_pod("shop/bare", owner=None)
    cluster.stuck_pod("shop/not-controlled", owner=[foreign_owner("ReplicaSet", controller=False)])

    reapd.once(ini.stuck_pods())
    assert cluster.pod_names() == {"statefulset", "daemonset", "bare", "not-controlled"}

    reapd.once(ini.stuck_pods(OwnerKinds="StatefulSet", Allow="volume-attached"))
    assert cluster.pod_names() == {"daemonset", "bare", "not-controlled"}

    reapd.once(ini.stuck_pods(OwnerKinds=""))
    assert cluster.pod_names() == set()


def test_kube_system_is_excluded_until_the_regex_is_cleared(cluster, reapd):
    cluster.stuck_pod("kube-system/dns")
    cluster.stuck_pod("kube-system-2/other")

    reapd.once(ini.stuck_pods())
    assert cluster.pod_names() == {"dns"}

    reapd.once(ini.stuck_pods(NamespaceExcludeRegex="", Allow="infrastructure"))
    assert cluster.pod_names() == set()


def test_a_namespace_must_pass_every_include_filter_and_no_exclude_filter(cluster, reapd):
    namespaces = {
        "my-team-a": {"reap": "on"},
        "other": {"reap": "on"},
        "team-unlabelled": {},
        "team-legacy": {"reap": "on"},
        "team-frozen": {"reap": "on", "frozen": "yes"},
    }
    for name, labels in namespaces.items():
        cluster.namespace(name, labels)
        cluster.stuck_pod(f"{name}/{name}")

    reapd.once(
        ini.stuck_pods(
            NamespaceIncludeRegex="team-",
            NamespaceIncludeSelector="reap=on",
            NamespaceExcludeRegex="(legacy|old){1,2}$",
            NamespaceExcludeSelector="frozen",
        )
    )

    assert cluster.written() == ["delete pods my-team-a/my-team-a"]


def test_a_pod_can_be_excluded_by_selector_or_by_the_ignore_mark(cluster, reapd):
    cluster.stuck_pod("shop/selected", labels={"keep": "true"})
    cluster.stuck_pod("shop/labelled", labels={"reapd/ignore": "true"})
    cluster.stuck_pod("shop/annotated", annotations={"reapd/ignore": "true"})
    cluster.namespace("ignored", labels={"reapd/ignore": "true"})
    cluster.stuck_pod("ignored/inside")
    cluster.stuck_pod("shop/plain")

    reapd.once(ini.stuck_pods(PodExcludeSelector="keep=true"))

    assert cluster.written() == ["delete pods shop/plain"]


def test_the_first_due_section_by_name_acts_and_live_ones_come_first(cluster, reapd, reapctl):
    cluster.stuck_pod("shop/api")

    reapd.once(
        ini.stuck_pods("d"),
        ini.stuck_pods("c"),
        ini.stuck_pods("b", ExtraGrace="1h"),
        ini.stuck_pods("a", DryRun="yes"),
    )

    assert [(each["policy"], each["result"]) for each in reapctl.history(action="force-delete")] == [("c", "done")]


def test_pods_over_the_rate_limit_roll_over_into_the_next_window(cluster, reapd, reapctl):
    for number in range(4):
        cluster.stuck_pod(f"shop/api-{number}")

    started = int(time.time())
    reapd.start(ini.stuck_pods(MaxActions="2/6s"))

    wait_until(lambda: len(cluster.writes()) == 4)
    times = sorted(write.received for write in cluster.writes())
    assert list(reapctl.guards().values()) == ["rate-limit", "rate-limit"]
    # Not from the first write, which a slow host sends late in its window.
    opens = re.search(r"next window opens at (\S+Z)", reapctl.history(result="withheld")[0]["message"])[1]
    assert started + 6 <= parse_time(opens) <= times[2]


def test_max_concurrent_actions_bounds_the_requests_under_way(cluster, reapd):
    pods = [cluster.stuck_pod(f"shop/api-{number}") for number in range(7)]

    with contextlib.closing(DeletionGate(cluster, pods[0])) as gate:
        reapd.start(ini.stuck_pods(), ini.cluster(MaxConcurrentActions=2))
        wait_until(lambda: len(gate.held) >= 2)
        reapd.wait_fresh()
        assert len(gate.held) == 2

        reapd.reload(ini.stuck_pods(), ini.cluster(MaxConcurrentActions=6))
        wait_until(lambda: len(gate.held) >= 6)
        reapd.wait_fresh()
        assert len(gate.held) == 6

    wait_until(lambda: cluster.pod_names() == set())


def test_namespaces_needs_only_rights_in_those_namespaces(cluster, make_reapd):
    cluster.stuck_pod("shop/api")
    cluster.deployment("blog/web").crash_loop()
    cluster.stuck_pod("bank/ledger")
    cluster.node("metal-1").unreachable()
    reapd = make_reapd(cluster.account(namespaces=["shop", "blog"]))

    reapd.start(ini.all_rules(), ini.cluster(Namespaces="shop blog"))

    wait_until(lambda: len(cluster.writes()) == 2)
    assert any("mass-failure" in warning for warning in reapd.ctl.status()["warnings"])
    reapd.stop()
    assert cluster.written() == ["delete pods shop/api", "patch deployments blog/web"]
    assert {each.namespace for each in cluster.requests() if each.resource == "pods"} == {"shop", "blog"}
