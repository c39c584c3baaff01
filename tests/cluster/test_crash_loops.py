"""When a workload counts as failing, and what a scale-down does."""

import time

from support import ini, kubelet, parse_time, wait_until
from support.cluster import foreign_owner
from support.workloads import ANNOTATION_PREFIX

WATCHED_REASONS = [
    "CrashLoopBackOff",
    "ImagePullBackOff",
    "ErrImagePull",
    "CreateContainerConfigError",
    "InvalidImageName",
    "RunContainerError",
]


def test_a_scale_down_is_one_guarded_write_with_the_four_annotations(cluster, reapd):
    web = cluster.deployment("shop/web", replicas=3).crash_loop(restarts=15)
    cluster.deployment("shop/fine", replicas=2).healthy()
    version = web.get()["metadata"]["resourceVersion"]

    reapd.once(ini.crash_loop("strict"))

    assert web.replicas() == 0
    assert cluster.written() == ["patch deployments shop/web"]
    [write] = cluster.writes()
    assert write.body["spec"] == {"replicas": 0}
    assert (write.body["metadata"]["uid"], write.body["metadata"]["resourceVersion"]) == (web.uid, version)
    assert "fieldManager=reapd" in write.uri
    marks = web.marks()
    assert marks.pop("reapd/intent") and marks.pop("reapd/advice")
    assert abs(parse_time(marks.pop("scaled-down-at")) - time.time()) < 60
    assert marks == {
        "scaled-down-reason": "pods failing with CrashLoopBackOff (policy: strict)",
        "scaled-down-by": "strict",
        "previous-replicas": "3",
    }
    assert [(event["type"], event["reason"]) for event in web.events()] == [("Warning", "WorkloadScaledDown")]


def test_a_statefulset_is_scaled_down_and_a_cronjob_is_suspended(cluster, reapd, reapctl):
    db = cluster.statefulset("shop/db", replicas=2).pull_failure()
    report = cluster.cronjob("shop/report").waiting("CreateContainerConfigError")

    reapd.once(ini.crash_loop())

    assert cluster.written() == ["patch cronjobs shop/report", "patch statefulsets shop/db"]
    assert (db.replicas(), db.marks()["previous-replicas"]) == (0, "2")
    assert report.suspended()
    assert "previous-replicas" not in report.marks()
    assert report.latest_job.exists()
    assert [event["reason"] for event in report.events()] == ["WorkloadSuspended"]
    [record] = reapctl.history(action="suspend")
    assert (record["kind"], record["previous_replicas"]) == ("CronJob", None)
    assert record["reason"] == "CreateContainerConfigError"


def test_a_workload_that_is_already_stopped_is_not_touched(cluster, reapd, reapctl):
    cluster.cronjob("shop/report", spec={"suspend": True}).pull_failure()
    cluster.deployment("shop/idle").crash_loop().scale(0).settle()
    web = cluster.deployment("shop/web", replicas=2).crash_loop()

    reapd.once(ini.crash_loop())
    reapd.once()

    assert cluster.written() == ["patch deployments shop/web"]
    assert web.marks()["previous-replicas"] == "2"
    assert len(reapctl.history(action="scale-down")) == 1


def test_the_waiting_reasons_of_crashloop_operator_are_watched_by_default(cluster, reapd, reapctl):
    for reason in [*WATCHED_REASONS, "ContainerCreating", "NoSuchReason"]:
        workload = cluster.deployment(f"shop/{reason.lower()}")
        if "Pull" in reason:
            workload.pull_failure(reason=reason)
        else:
            workload.waiting(reason)

    reapd.once(ini.crash_loop())

    assert cluster.down() == {reason.lower() for reason in WATCHED_REASONS}
    assert {record["reason"] for record in reapctl.history(action="scale-down")} == set(WATCHED_REASONS)


def test_watch_reasons_replaces_the_default_and_matches_only_waiting_reasons(cluster, reapd):
    cluster.deployment("shop/crash").crash_loop()
    cluster.deployment("shop/refused").waiting("CreateContainerError")
    cluster.deployment("shop/leak").oom_loop()

    reapd.once(ini.crash_loop(WatchReasons="CreateContainerError, OOMKilled"))

    assert cluster.down() == {"refused"}


def test_either_threshold_is_enough_once_the_failure_has_lasted(cluster, reapd):
    cluster.deployment("shop/ten-restarts").crash_loop(restarts=10, since="6m")
    cluster.deployment("shop/nine-restarts").crash_loop(restarts=9, since="6m")
    cluster.deployment("shop/long").crash_loop(restarts=2, since="31m")
    cluster.deployment("shop/not-long").crash_loop(restarts=2, since="27m")
    cluster.deployment("shop/old-restarts").crash_loop(restarts=500, since="1m")

    reapd.once(ini.crash_loop(RestartThreshold=20, DurationThreshold="24h"))
    assert cluster.down() == set()

    reapd.once(ini.crash_loop())
    assert cluster.down() == {"ten-restarts", "long"}

    reapd.once(ini.crash_loop(MinFailing="30s"))
    assert cluster.down() == {"ten-restarts", "long", "old-restarts"}

    reapd.once(ini.crash_loop(DurationThreshold="20m"))
    assert cluster.down() == {"ten-restarts", "long", "old-restarts", "not-long"}

    reapd.once(ini.crash_loop(RestartThreshold=9))
    assert "nine-restarts" in cluster.down()


def test_a_duration_threshold_below_min_failing_is_honoured(cluster, reapd):
    cluster.deployment("shop/typo", replicas=2).pull_failure(since="20s")
    reapd.once(ini.crash_loop(DurationThreshold="5s"))
    assert cluster.down() == {"typo"}


def test_the_clock_runs_from_unreadiness_not_from_creation_or_the_last_exit(cluster, reapd):
    def backing_off(last_exit):
        return {"app": kubelet.waiting("CrashLoopBackOff", 2, kubelet.exited(since=last_exit))}

    cluster.deployment("shop/recent-exit").report(backing_off("90s"), since="1h")
    cluster.deployment("shop/old-pod").pods()[0].backdate("5h").report(backing_off("90s"), since="2m")
    cluster.deployment("shop/no-condition").report(backing_off("90s"), since="5h", conditions=None)

    reapd.once(ini.crash_loop())

    assert cluster.down() == {"recent-exit"}


def test_the_restarts_of_any_container_count_for_a_waiting_one(cluster, reapd):
    states = {"app": kubelet.waiting("ImagePullBackOff"), "cache": kubelet.running("1m", restarts=12)}
    cluster.deployment("shop/web", containers=["app", "cache"]).report(states, since="6m")
    reapd.once(ini.crash_loop())
    assert cluster.down() == {"web"}


def with_proxy(cluster, name):
    """The proxy is a sidecar where the release has those, and otherwise a second container."""
    proxy = {"sidecars": ["proxy"]} if cluster.plane.has_sidecars else {"containers": ["app", "proxy"]}
    return cluster.deployment(name, **proxy)


def test_failing_init_containers_and_sidecars_count(cluster, reapd):
    cluster.deployment("shop/init", init=["setup"]).crash_loop(container="setup")
    with_proxy(cluster, "shop/sidecar").crash_loop(container="proxy")
    cluster.deployment("shop/slow-init", init=["setup"]).report({"setup": kubelet.running("1h", ready=False)}, "1h")

    reapd.once(ini.crash_loop())

    assert cluster.down() == {"init", "sidecar"}


def test_a_slow_restart_loop_needs_its_termination_reason_listed(cluster, reapd, reapctl):
    cluster.deployment("shop/leak").oom_loop()
    with_proxy(cluster, "shop/sidecar").oom_loop(container="proxy")
    cluster.deployment("shop/other-reason").oom_loop(reason="Error")
    cluster.deployment("shop/few").oom_loop(restarts=2)
    cluster.deployment("shop/long-ago").oom_loop(last_exit="400h")
    cluster.deployment("shop/starting").oom_loop(started=False)
    cluster.deployment("shop/init", init=["setup"]).oom_loop(container="setup")
    cluster.deployment("shop/leaving").pods()[0].oom_loop().terminating()

    reapd.once(ini.crash_loop(MinFailing="0s"))
    assert cluster.down() == set()

    reapd.once(ini.crash_loop(MinFailing="0s", WatchTerminationReasons="OOMKilled"))
    assert cluster.down() == {"leak", "sidecar"}
    assert {record["reason"] for record in reapctl.history(action="scale-down")} == {"OOMKilled"}

    reapd.once(ini.crash_loop(MinFailing="0s", WatchTerminationReasons="OOMKilled", RestartWindow="20d"))
    assert cluster.down() == {"leak", "sidecar", "long-ago"}


def test_a_waiting_reason_is_reported_before_a_termination_reason(cluster, reapd, reapctl):
    state = kubelet.waiting("CrashLoopBackOff", 20, kubelet.exited("OOMKilled", 137))
    cluster.deployment("shop/web").report({"app": state}, since="1h")
    reapd.once(ini.crash_loop(WatchTerminationReasons="OOMKilled"))
    assert [record["reason"] for record in reapctl.history(action="scale-down")] == ["CrashLoopBackOff"]


def test_any_replica_that_is_not_failing_blocks_unless_partial_failure_counts(cluster, reapd):
    broken, healthy = cluster.deployment("shop/half", replicas=2).pods()
    broken.crash_loop()
    healthy.healthy()
    broken, starting = cluster.deployment("shop/starting", replicas=2).pods()
    broken.crash_loop()
    starting.waiting("ContainerCreating", since="10m")
    cluster.deployment("shop/unscheduled", replicas=2).pods()[0].crash_loop()
    first, second = cluster.deployment("shop/both", replicas=2).pods()
    first.crash_loop()
    second.crash_loop(restarts=1, since="6m")
    first, second = cluster.deployment("shop/just-now", replicas=2).pods()
    first.crash_loop()
    second.crash_loop(restarts=1, since="10s")

    reapd.once(ini.crash_loop())
    assert cluster.down() == {"both"}

    reapd.once(ini.crash_loop(AllReplicasFailing="no"))
    assert cluster.down() == {"both", "half", "just-now", "starting", "unscheduled"}


def test_container_correlation_needs_the_same_container_to_fail_everywhere(cluster, reapd):
    cluster.deployment("shop/same", replicas=2, containers=["app", "cache"]).crash_loop(container="cache")
    first, second = cluster.deployment("shop/different", replicas=2, containers=["app", "cache"]).pods()
    first.crash_loop(container="app")
    second.crash_loop(container="cache")

    reapd.once(ini.crash_loop(FailureCorrelation="Container"))
    assert cluster.down() == {"same"}

    reapd.once(ini.crash_loop())
    assert cluster.down() == {"same", "different"}


def test_evicted_terminating_and_foreign_pods_do_not_pass_for_healthy_replicas(cluster, reapd):
    evicted = cluster.deployment("shop/evicted")
    evicted.pods()[0].evicted()
    leaving = cluster.deployment("shop/leaving")
    leaving.pods()[0].healthy().terminating()
    cluster.pod("shop/stranger", labels={"app": "crowded"}).healthy()
    crowded = cluster.deployment("shop/crowded")
    for workload in (evicted, leaving, crowded):
        workload.crash_loop()

    reapd.once(ini.crash_loop())

    assert cluster.down() == {"evicted", "leaving", "crowded"}


def test_pods_on_an_unreachable_node_count_only_until_it_is_known_to_be_off(cluster, reapd, reapctl):
    cluster.bystanders()
    lost = cluster.node("lost")
    frozen, failing = cluster.deployment("shop/web", replicas=2).pods()
    frozen.bind(lost).healthy()
    failing.crash_loop()
    cluster.deployment("shop/frozen", node=lost).crash_loop()
    lost.unreachable()

    reapd.once(ini.crash_loop())
    assert cluster.down() == set()

    reapctl.run("confirm-off", "lost", "--yes")
    reapd.once()
    assert cluster.down() == {"web"}


def test_a_rollout_whose_old_pods_still_serve_is_left_alone(cluster, reapd):
    web = cluster.deployment("shop/web", replicas=2).healthy()
    web.set_image("registry.example/web:2")
    [new] = web.pods(count=1, image="registry.example/web:2")
    new.crash_loop()

    reapd.once(ini.crash_loop())

    assert cluster.written() == []


def test_only_the_newest_job_of_a_cronjob_counts(cluster, reapd):
    # The names sort against the ages, so that the order of a list cannot give the right answer.
    mended = cluster.cronjob("shop/mended")
    mended.run(age="1m", name="mended-a").healthy(since="1m")
    mended.run(age="3h", name="mended-z").pull_failure(since="3h")
    broken = cluster.cronjob("shop/broken")
    broken.run(age="1h", name="broken-a").pull_failure(since="1h")
    broken.run(age="3h", name="broken-z").healthy(since="3h")

    reapd.once(ini.crash_loop())

    assert cluster.down() == {"broken"}


def test_pods_without_one_of_the_three_targets_are_ignored(cluster, reapd):
    cluster.pod("shop/bare").crash_loop()
    cluster.pod("shop/agent", owner="DaemonSet").crash_loop()
    cluster.job("shop/migrate").crash_loop()
    reapd.once(ini.crash_loop())
    assert cluster.written() == []


def test_owners_are_followed_by_controller_reference_and_uid(cluster, reapd):
    [pod] = cluster.deployment("shop/second-reference").crash_loop().pods()
    references = pod.get()["metadata"]["ownerReferences"]
    pod.patch({"metadata": {"ownerReferences": [foreign_owner("ReplicaSet", controller=False), *references]}})
    [replica_set] = cluster.deployment("shop/namesake").healthy().replica_sets()
    cluster.pod("shop/impostor", owner=[foreign_owner("ReplicaSet", replica_set.name)]).crash_loop()
    cluster.pod("shop/tagalong", owner=[replica_set.owner_reference(controller=False)]).crash_loop()

    reapd.once(ini.crash_loop(AllReplicasFailing="no"))

    assert cluster.down() == {"second-reference"}


def test_a_moment_of_readiness_at_each_restart_does_not_restart_the_clock(cluster, reapd, reapctl):
    web = cluster.deployment("shop/web").crash_loop(restarts=2, since="25m")
    reapd.start(ini.crash_loop())
    due = reapctl.explain(web)["due"]

    web.report({"app": kubelet.running(restarts=3, last=kubelet.exited())})
    web.report({"app": kubelet.terminated(kubelet.exited(since=0), restarts=3, last=kubelet.exited())})
    web.waiting("RunContainerError", since=0)
    web.crash_loop(restarts=7, since=0)
    wait_until(lambda: any("7" in str(each["observed"]) for each in restart_checks(reapctl.explain(web))))

    assert reapctl.explain(web)["due"] == due
    reapd.reload(ini.crash_loop(DurationThreshold="20m"))
    wait_until(web.is_down)


def restart_checks(explanation):
    return [check for check in explanation["checks"] if check["name"] == "RestartThreshold"]


def test_a_running_daemon_acts_when_the_duration_is_up_and_not_before(cluster, reapd):
    reapd.start(ini.crash_loop(DurationThreshold="3s"))
    began = int(time.time())
    web = cluster.deployment("shop/web").pull_failure(since=0)

    wait_until(web.is_down)

    [write] = wait_until(cluster.writes)
    assert write.received >= began + 3


def test_a_kubelet_with_a_slow_clock_cannot_make_a_failure_old(cluster, reapd, reapctl):
    web = cluster.deployment("shop/web").healthy(since="5h")
    reapd.start(ini.crash_loop())

    web.crash_loop(since="2h")

    explanation = reapctl.wait_verdict(web, "waiting")
    assert parse_time(explanation["due"]) > time.time() + 200
    assert cluster.written() == []


def test_the_annotations_keep_the_original_kubectl_recipe_working(cluster, reapd, reapctl):
    web = cluster.deployment("shop/web", replicas=2).crash_loop()
    reapd.once(ini.crash_loop())
    web.finish_terminating()

    web.scale(int(web.annotations()[f"{ANNOTATION_PREFIX}previous-replicas"])).healthy()
    reapd.once()

    assert web.replicas() == 2
    assert reapctl.history("--held") == []
    assert len(reapctl.history(web, action="released")) == 1


def test_a_new_template_gets_its_chance_while_the_old_pods_still_fail(cluster, reapd, reapctl):
    report = cluster.cronjob("shop/report").crash_loop()
    reapd.once(ini.crash_loop(DryRun="yes"))

    report.set_image("registry.example/report:fixed")
    reapd.once(ini.crash_loop())

    assert (reapctl.verdict(report), cluster.written()) == ("waiting", [])


def test_a_long_start_is_not_time_failing(cluster, reapd, reapctl):
    slow = cluster.deployment("shop/slow").waiting("ContainerCreating", since="45m")
    reapd.start(ini.crash_loop())
    [pod] = slow.pods()

    [container] = pod.get()["status"]["containerStatuses"]
    container["state"] = {"waiting": {"reason": "ErrImagePull"}}
    cluster.api.patch(f"{pod.path}/status", {"status": {"containerStatuses": [container]}})

    checks = reapctl.wait_verdict(slow, "waiting")["checks"]
    assert [check["name"] for check in checks if not check["passed"]] == ["RestartThreshold", "MinFailing"]
