"""CrashLoopPolicy objects: obeying them, and keeping their status."""

import json
import subprocess
import uuid

import pytest

from support import ini
from support.api import ApiError
from support.paths import KUBECTL
from support.policies import GROUP, POLICIES, create_policy, install_definition, policy_body
from support.probe import probe
from support.prometheus import Scrape
from support.proxy import Hold, about, fall_silent, in_json, lists, lose_reply, refuse, rewrite, watches, writes
from support.timing import ago, wait_until

OBEY = ini.cluster(CrashLoopPolicies="yes")
SECTION = ini.crash_loop(Targets="StatefulSet", MinFailing=0)
STATUS = "crashlooppolicies/status"
READY, PARTLY = ("True", "ReconcileSucceeded"), ("False", "ReconcilePartiallyFailed")
CLEAR, HOLDING = ("False", "NoFailingWorkloads"), ("True", "WorkloadsScaledDown")


@pytest.fixture
def definition(cluster):
    return install_definition(cluster)


def marks(by, replicas=None):
    """As crashloop-operator leaves them."""
    found = {"scaled-down-reason": "pods failing", "scaled-down-at": ago("1h"), "scaled-down-by": by}
    return {f"{GROUP}/{key}": value for key, value in {**found, "previous-replicas": replicas}.items() if value}


def status_writes(cluster):
    return [each for each in cluster.writes() if each.resource == STATUS]


def test_the_definition_validates_defaults_and_prints_like_the_original(cluster, definition, tmp_path):
    def accepted(spec):
        try:
            return cluster.api.request("POST", f"{POLICIES}?dryRun=All", policy_body("trial", spec))["spec"]
        except ApiError as error:
            assert error.code == 422
            return None

    good = [{"durationThreshold": text} for text in ("1h30m", "0.5h", "500ms", "100us")]
    bad = [{key: text} for key in ("durationThreshold", "restartWindow", "reconcileInterval") for text in ("30", "1d")]
    bad += [{"durationThreshold": "-5m"}, {"durationThreshold": "2 hours"}, {"targets": ["DaemonSet"]}]
    bad += [{"restartThreshold": -1}, {"restartThreshold": 0}, {"failureCorrelation": "Node"}]
    assert [spec for spec in good + bad if accepted(spec)] == good
    assert accepted({"allReplicasFailing": False})["allReplicasFailing"] is False

    def as_text(value):
        return " ".join(value) if isinstance(value, list) else {True: "yes", False: "no"}.get(value, str(value))

    ours = {**probe("settings")["sections"]["CrashLoop"], "DryRun": "no"}
    ours["WatchReasons"] = " ".join(ours["WatchReasons"].split()[:6])
    defaults = {key[0].upper() + key[1:]: as_text(value) for key, value in accepted({}).items()}
    assert len(defaults) == 10
    assert defaults == {key: ours[key] for key in defaults}

    policy = create_policy(cluster)
    ready = {"type": "Ready", "status": "True", "reason": "Fine", "message": "", "lastTransitionTime": ago(0)}
    if cluster.plane.minor >= 29:  # 1.25 does not check a status for repeated keys
        with pytest.raises(ApiError, match="Duplicate"):
            cluster.api.patch(f"{policy.path}/status", {"status": {"conditions": [ready, ready]}})
    status = {"phase": "Active", "scaledDownWorkloads": 4, "conditions": [ready]}
    cluster.api.patch(f"{policy.path}/status", {"status": status})
    command = [KUBECTL, "--kubeconfig", cluster.admin_kubeconfig, "--cache-dir", tmp_path, "get", "clp"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert shown[:-1] == ["NAME", "PHASE", "READY", "SCALED", "DOWN", "AGE", "default", "Active", "True", "4"]


def test_a_policy_acts_and_its_status_follows(cluster, definition, reapd, reapctl):
    reapd.start(OBEY)
    policy = create_policy(cluster, "main").wait_observed()
    first = policy.status()
    assert set(first) == {"phase", "observedGeneration", "lastEvaluationTime", "conditions"}
    assert (first["phase"], [each["observedGeneration"] for each in first["conditions"]]) == ("Active", [1, 1])
    assert policy.conditions() == {"Ready": READY, "Degraded": CLEAR}

    cluster.deployment("kube-system/dns").crash_loop()
    report = cluster.cronjob("blog/report").crash_loop()
    db = cluster.statefulset("blog/db").crash_loop()
    web = cluster.deployment("shop/web", replicas=3).crash_loop(since=0)
    wait_until(lambda: policy.count() == 3)

    assert policy.active() == ["Deployment shop/web", "StatefulSet blog/db", "CronJob blog/report"]
    assert policy.conditions() == {"Ready": READY, "Degraded": HOLDING}
    assert policy.message("Degraded").startswith("3 workloads")
    assert policy.status()["conditions"][0] == first["conditions"][0]
    assert (web.marks()["scaled-down-by"], web.marks()["previous-replicas"]) == ("main", "3")
    wait_until(lambda: len(policy.events()) == 3)
    events = cluster.api.list("/apis/events.k8s.io/v1/events", fieldSelector=f"regarding.uid={policy.uid}")
    assert {(each["type"], each["action"], each["reason"], each["note"].split(": ")[0]) for each in events} == {
        ("Warning", "Reconcile", "WorkloadScaledDown", "Scaled down Deployment shop/web"),
        ("Warning", "Reconcile", "WorkloadScaledDown", "Scaled down StatefulSet blog/db"),
        ("Warning", "Reconcile", "WorkloadSuspended", "Suspended CronJob blog/report"),
    }

    # Neither a full evaluation nor a new process has anything to say.
    cluster.forget_requests()
    reapd.reload()
    reapd.stop()
    reapd.once()
    assert cluster.written() == []
    assert reapctl.explain(web)["verdict"] == "held"

    reapd.start()
    policy.patch({"spec": {"restartThreshold": 99, "durationThreshold": "99h"}}).wait_observed()
    reapctl.run("restore", web)
    db.scale(1)
    report.delete()
    wait_until(lambda: policy.conditions() == {"Ready": READY, "Degraded": CLEAR})
    assert "activeScaledDown" not in policy.status()
    assert (policy.count(), cluster.down()) == (3, set())


def test_each_field_of_the_spec_decides(cluster, definition, reapd):
    def make(name, spec):
        cluster.namespace(name, {"case": name})
        scope = {"matchExpressions": [{"key": "case", "operator": "In", "values": [name]}]}
        create_policy(cluster, name, {"namespaceSelector": scope, **spec})
        return lambda workload, **options: cluster.deployment(f"{name}/{workload}", **options)

    reasons = make("reasons", {"watchReasons": ["InvalidImageName"], "durationThreshold": "0s"})
    reasons("yes-reason").waiting("InvalidImageName", since=0)
    reasons("other-reason").crash_loop()
    loops = make("loops", {"watchTerminationReasons": ["OOMKilled"], "restartWindow": "10m", "restartThreshold": 3})
    loops("yes-loop").oom_loop(restarts=3)
    loops("old-loop").oom_loop(last_exit="20m")
    make("partial", {"allReplicasFailing": False})("yes-partial", replicas=2).healthy().pods()[0].crash_loop()
    mixed = make("mixed", {"failureCorrelation": "Container"})("mixed", replicas=2, containers=("a", "b"))
    for pod, container in zip(mixed.pods(), "ab"):
        pod.crash_loop(container=container)
    make("targets", {"targets": ["CronJob"]})("untargeted").crash_loop()
    make("excluded", {"excludeNamespaces": ["excluded"]})("in-excluded").crash_loop()
    make("all-spared", {"excludeWorkloadSelector": {}})("spared").crash_loop()
    labels = make("labels", {"excludeWorkloadSelector": {"matchLabels": {"keep": "1"}}})
    labels("labelled", labels={"keep": "1"}).crash_loop()
    labels("yes-unlabelled").crash_loop()
    empty_lists = {"watchReasons": [], "targets": [], "excludeNamespaces": [], "reconcileInterval": "0s"}
    make("kube-system", empty_lists)("system").crash_loop()

    reapd.once(OBEY)

    assert cluster.down() == {"yes-reason", "yes-loop", "yes-partial", "yes-unlabelled"}
    assert reapd.ctl.guards() == {"system": "infrastructure"}
    assert len(status_writes(cluster)) == 9


def test_dry_runs_and_the_switch(cluster, definition, reapd, reapctl):
    web = cluster.deployment("shop/web").crash_loop()
    policy = create_policy(cluster, spec={})

    reapd.once(ini.cluster())
    assert [each for each in cluster.requests() if "crashlooppolicies" in each.resource] == []
    reapd.once(OBEY, dry_run=True)
    assert cluster.written(events=True) == []
    assert [record["policy"] for record in reapctl.history(web, result="dry-run")] == ["default"]
    assert (reapctl.explain(web)["verdict"], reapctl.explain(web)["policy"]) == ("due", "default")
    assert cluster.written(events=True) == []

    reapd.once(ini.cluster(CrashLoopPolicies="yes", DryRun="yes"))
    policy.patch({"spec": {"dryRun": True}})
    cluster.deployment("shop/api").crash_loop()
    reapd.once(OBEY)
    reapd.once(OBEY)

    assert cluster.written() == [f"patch {STATUS} default"] * 2
    assert (policy.count(), policy.conditions()["Degraded"]) == (0, CLEAR)
    assert [(event["reason"], event["message"]) for event in policy.events() if "api" in event["message"]] == [
        (
            "WorkloadScaleDownDryRun",
            "[DRY RUN] Scaled down Deployment shop/api: pods failing with CrashLoopBackOff (policy: default)",
        )
    ]


def test_only_the_strictest_of_objects_and_sections_acts_lists_and_counts(cluster, definition, reapd):
    lax = create_policy(cluster, "a-lax", {"restartThreshold": 10})
    strict = create_policy(cluster, "strict", {"restartThreshold": 5})
    cluster.deployment("shop/web").crash_loop()
    db = cluster.statefulset("shop/db").crash_loop()

    reapd.once(OBEY, ini.crash_loop("a-lax", RestartThreshold=2, Targets="StatefulSet"))

    assert (strict.active(), strict.count()) == (["Deployment shop/web"], 1)
    assert db.marks()["scaled-down-by"] == "a-lax"
    assert (lax.active(), lax.count(), lax.events()) == ([], 0, [])


def test_guards_and_the_limit_apply_until_annotations_change_them(cluster, definition, reapd, reapctl):
    policy = create_policy(cluster, annotations={"reapd/max-actions": "1/1h"})
    web = cluster.deployment("shop/web").crash_loop()
    reapd.start(OBEY)
    wait_until(web.is_down)
    cluster.deployment("shop/api").crash_loop()
    cluster.deployment("shop/dns", pod_spec={"priorityClassName": "system-cluster-critical"}).crash_loop()
    wait_until(lambda: reapctl.guards() == {"api": "rate-limit", "dns": "critical"})
    assert "annotation reapd/allow=critical" in reapctl.history("deploy/dns", result="withheld")[0]["message"]

    policy.annotate({"reapd/max-actions": "0", "reapd/allow": "critical"})

    wait_until(lambda: policy.count() == 3)
    assert cluster.down() == {"web", "api", "dns"}


def test_an_invalid_policy_says_why_and_disturbs_no_other(cluster, definition, reapd, reapctl):
    selector = {"matchExpressions": [{"key": "env", "operator": "Is", "values": ["x"]}]}
    invalid = {
        "spec.namespaceSelector": create_policy(cluster, "a", {"restartThreshold": 1, "namespaceSelector": selector}),
        "annotation reapd/allow": create_policy(cluster, "b", annotations={"reapd/allow": "deletes-volumes"}),
        "spec.durationThreshold": create_policy(cluster, "c", {"durationThreshold": "9999999h"}),
    }
    leaving = create_policy(cluster, "d", {"restartThreshold": 1}, finalizers=["example.com/keep"]).delete()
    valid = create_policy(cluster, "valid", {})
    web = cluster.deployment("shop/web").crash_loop()

    reapd.start(OBEY, ini.daemon(MetricsListen="127.0.0.1:0"))

    wait_until(lambda: valid.count() == 1)
    assert (web.marks()["scaled-down-by"], leaving.status()) == ("valid", {})
    for field, policy in invalid.items():
        assert policy.wait_observed().conditions()["Ready"] == ("False", "InvalidPolicy")
        assert (policy.status()["phase"], field in policy.message("Ready")) == ("Pending", True)
        assert field in str(reapctl.status()["warnings"])
    ready = [Scrape(reapd).value("crashloop_policy_ready", cluster="prod", policy=name) for name in ("a", "valid")]
    assert ready == [0, 1]

    mended = invalid["spec.namespaceSelector"].patch({"spec": {"namespaceSelector": None}}).wait_observed()
    assert (mended.status()["phase"], mended.conditions()["Ready"]) == ("Active", READY)


def test_the_definition_may_come_late_and_go(cluster, reapd, reapctl):
    web = cluster.deployment("shop/web").crash_loop()
    assert "crashlooppolicy-crd.yaml" in reapd.once(OBEY).stderr
    reapd.start(OBEY, SECTION)

    definition = install_definition(cluster)
    create_policy(cluster)
    wait_until(web.is_down)
    assert (reapctl.status()["warnings"], reapctl.guards()) == ([], {})

    definition.delete()
    wait_until(lambda: "not installed" in str(reapctl.status()["warnings"]))
    api = cluster.deployment("shop/api").crash_loop()
    wait_until(cluster.statefulset("shop/db").crash_loop().is_down)
    assert (reapctl.status()["fresh"], reapctl.verdict(api)) == (True, "ignored")

    wait_until(lambda: not definition.exists())
    install_definition(cluster)
    create_policy(cluster, "again")
    wait_until(api.is_down)

    reapd.reload(ini.cluster())
    reapctl.wait_verdict(cluster.deployment("shop/late").crash_loop(), "ignored")


@pytest.mark.parametrize("change", ["dry run", "deletion"])
def test_a_late_answer_does_not_undo_a_change_of_the_policy(cluster, definition, make_proxy, make_reapd, change):
    def rules():
        return [each["dry_run"] for each in reapd.ctl.status()["rules"] if each["type"] == "CrashLoopPolicy"]

    proxy, late = make_proxy(cluster), Hold(reply=True)
    reapd = make_reapd(proxy.kubeconfig())
    reapd.start(ini.cluster(CrashLoopPolicies="yes", MaxConcurrentActions=1), ini.stuck_pods())
    policy = create_policy(cluster, "main").wait_observed()
    proxy.on(lambda exchange: exchange.method == "GET" and exchange.name == "main", late)
    web = cluster.deployment("shop/web").crash_loop()
    assert late.reached.wait(30)

    expected = [True] if change == "dry run" else []
    policy.patch({"spec": {"dryRun": True}}) if expected else policy.delete()
    wait_until(lambda: rules() == expected)
    # Its turn comes after that of the scale-down.
    pod = cluster.stuck_pod("shop/api")
    late.release()
    wait_until(lambda: not pod.exists())
    assert (rules(), web.replicas()) == (expected, 1)


def test_a_stale_view_of_policies_withholds_only_what_they_decide(cluster, definition, make_proxy, make_reapd):
    policy = create_policy(cluster, spec={"targets": ["Deployment"]})
    proxy = make_proxy(cluster)
    reapd = make_reapd(proxy.kubeconfig())
    reapd.start(OBEY, SECTION)
    policy.wait_observed()

    outage = proxy.on(about("crashlooppolicies"), refuse(500), times=None)
    for watch in proxy.open_watches():
        if watch.resource == "crashlooppolicies":
            watch.cut()
    wait_until(lambda: "crashlooppolicies" in (reapd.ctl.status()["error"] or ""))
    policy.patch({"spec": {"excludeNamespaces": ["shop"]}})
    web = cluster.deployment("shop/web").crash_loop()
    reapd.ctl.wait_verdict(web, "withheld", "stale-view")
    wait_until(cluster.statefulset("shop/db").crash_loop().is_down)
    assert len(status_writes(cluster)) == 1

    outage.remove()
    reapd.ctl.wait_verdict(web, "ignored")
    assert cluster.down() == {"db"}

    reapd.stop()
    proxy.on(about("crashlooppolicies"), refuse(403), times=None)
    assert "crashlooppolicies" in reapd.once(status=1).stderr


def test_errors_show_in_ready_and_the_count_survives_failed_writes(cluster, definition, make_proxy, make_reapd):
    policy = create_policy(cluster)
    web = cluster.deployment("shop/web").crash_loop()
    proxy = make_proxy(cluster)
    reapd = make_reapd(proxy.kubeconfig())

    refusal = proxy.on(writes("deployments"), refuse(403), times=None)
    reapd.once(OBEY, status=1)
    assert policy.conditions()["Ready"] == PARTLY
    assert policy.message("Ready").startswith("1 error: cannot stop Deployment shop/web")
    refusal.remove()

    proxy.on(writes(STATUS), refuse(403))
    assert "cannot write the status" in reapd.once().stderr
    assert (web.is_down(), policy.count()) == (True, 0)

    cluster.deployment("shop/api").crash_loop()
    proxy.on(writes(STATUS), lose_reply)
    reapd.once()
    reapd.once()
    assert (policy.count(), policy.conditions()["Ready"]) == (2, READY)

    refusal = proxy.on(about("deployments"), refuse(403), times=None)
    reapd.once(status=1)
    assert (policy.message("Ready"), len(policy.active())) == ("1 error: cannot read deployments", 2)
    refusal.remove()

    before = policy.status()
    proxy.on(about("pods"), refuse(403), times=None)
    reapd.once(status=1)
    assert policy.status() == before


def test_reapd_carries_on_from_the_original(cluster, definition, reapd, reapctl):
    policy = create_policy(cluster)
    foreign = {"type": "Audited", "status": "True", "reason": "Yes", "message": "", "lastTransitionTime": ago("1d")}
    cluster.api.patch(f"{policy.path}/status", {"status": {"scaledDownWorkloads": 41, "conditions": [foreign]}})
    old = cluster.deployment("shop/old", replicas=0, annotations=marks("default", "3"))
    cluster.deployment("shop/brought-back", annotations=marks("default", "1"))
    cluster.deployment("shop/of-another", replicas=0, annotations=marks("other", "1"))
    cluster.deployment("kube-system/out-of-scope", replicas=0, annotations=marks("default", "1"))
    cluster.deployment("shop/web").crash_loop()

    reapd.once(OBEY)

    assert (policy.active(), policy.count()) == (["Deployment shop/old", "Deployment shop/web"], 42)
    assert foreign in policy.status()["conditions"]
    assert reapctl.verdict(old) == "held"
    reapctl.run("restore", old)
    reapd.once()
    assert (old.replicas(), old.marks(), policy.active()) == (3, {}, ["Deployment shop/web"])


def test_the_active_list_is_capped(cluster, definition, make_proxy, make_reapd):
    policy = create_policy(cluster)
    cluster.deployment("shop/web", replicas=0, annotations=marks("default", "1"))

    def multiply(body):
        """Far quicker than creating so many."""
        listed = json.loads(body)
        [web] = listed["items"]
        names = [{"name": f"w{number:04}", "uid": str(uuid.uuid4())} for number in range(1002)]
        items = [{**web, "metadata": {**web["metadata"], **name}} for name in names]
        return json.dumps({**listed, "items": items}).encode()

    proxy = make_proxy(cluster)
    proxy.on(lists("deployments"), in_json(rewrite(multiply)))
    make_reapd(proxy.kubeconfig()).once(OBEY)

    assert policy.active() == [f"Deployment shop/w{number:04}" for number in range(1000)]
    assert policy.status()["activeScaledDownTruncated"] == 2
    assert policy.message("Degraded").startswith("1002 workloads")


def test_only_the_leader_writes_the_status_and_a_successor_counts_on(cluster, definition, reapd, make_reapd):
    settings = ini.cluster(CrashLoopPolicies="yes", LeaderElect="yes")
    policy = create_policy(cluster, spec={"dryRun": True})
    reapd.start(settings)
    policy.wait_observed()
    second = make_reapd(cluster.account())
    second.start(settings)
    assert not reapd.ctl.status()["leader"], "a host with only dry runs must leave the Lease to one that can act"

    cluster.forget_requests()
    policy.patch({"spec": {"dryRun": False}})
    web = cluster.deployment("shop/web").crash_loop()
    wait_until(lambda: policy.count() == 1)
    leader, standby = (reapd, second) if reapd.ctl.status()["leader"] else (second, reapd)
    standby.ctl.wait_verdict(web, "held")
    assert len({each.user for each in status_writes(cluster)}) == 1

    leader.stop()
    cluster.deployment("shop/api").crash_loop()
    wait_until(lambda: policy.count() == 2)
    assert policy.active() == ["Deployment shop/api", "Deployment shop/web"]


def test_reapd_does_not_race_another_writer_of_the_status(cluster, definition, reapd):
    policy = create_policy(cluster)
    reapd.start(OBEY)
    policy.wait_observed()

    for _ in range(2):
        cluster.api.patch(f"{policy.path}/status", {"status": {"phase": "Pending"}})
        wait_until(lambda: policy.status()["phase"] == "Active")

    _, second, third = wait_until(lambda: len(status_writes(cluster)) == 3 and status_writes(cluster))
    assert third.received - second.received > 1


def test_no_status_is_written_in_the_wrong_cluster(cluster, definition, reapd):
    reapd.once(OBEY)
    create_policy(cluster)
    cluster.namespace("kube-system").rewrite_metadata(uid=str(uuid.uuid4()))

    assert "another cluster" in reapd.once(status=1).stderr
    assert cluster.written() == []


def test_a_policy_that_was_deleted_acts_no_more_though_its_watch_is_silent(cluster, definition, make_reapd, make_proxy):
    policy = create_policy(cluster, "loops", {})
    proxy = make_proxy(cluster)
    proxy.on(watches("crashlooppolicies"), fall_silent, times=None)
    reapd = make_reapd(proxy.kubeconfig())
    reapd.start(OBEY, ini.daemon(LogLevel="debug"))
    assert reapd.ctl.status()["rules"]

    policy.delete()
    web = cluster.deployment("shop/web").crash_loop()

    wait_until(lambda: "called off" in reapd.log())
    assert (web.replicas(), reapd.ctl.status()["rules"]) == (1, [])
