"""Undoing a scale-down or a suspension."""

import shutil

import pytest

from support import ago, ini, wait_until
from support.workloads import ANNOTATION_PREFIX


@pytest.fixture
def web(cluster, reapd):
    """A Deployment that reapd has scaled down from 3 replicas."""
    workload = cluster.deployment("shop/web", replicas=3, annotations={"team": "checkout"}).crash_loop()
    reapd.once(ini.crash_loop())
    assert workload.is_down()
    cluster.forget_requests()
    return workload.finish_terminating()


def scaled_down_by_the_original(cluster, name, replicas):
    marks = {
        "scaled-down-reason": "pods failing with CrashLoopBackOff (policy: old)",
        "scaled-down-at": ago("2d"),
        "scaled-down-by": "old",
        "previous-replicas": replicas,
    }
    workload = cluster.deployment(name, 0, annotations={ANNOTATION_PREFIX + key: marks[key] for key in marks})
    workload.settle()
    return workload


@pytest.mark.parametrize("running", [True, False], ids=["daemon running", "daemon stopped"])
def test_restore_brings_back_a_workload_whose_image_was_fixed(cluster, reapd, reapctl, web, running):
    if running:
        reapd.start(ini.crash_loop(RestoreOnChange="no"))
    web.set_image("registry.example/web:fixed")

    assert "3" in reapctl.run("restore", "deploy/web").stdout

    assert (web.replicas(), web.marks(), web.annotations()["team"]) == (3, {}, "checkout")
    assert cluster.written() == ["patch deployments shop/web"]
    assert cluster.writes()[0].body["metadata"]["uid"] == web.uid
    assert [record["result"] for record in reapctl.history(web, action="restore")] == ["done"]
    assert reapctl.history("--held") == []

    if running:
        web.healthy()
        wait_until(lambda: reapctl.verdict(web) in ("healthy", "waiting") and reapctl.explain(web)["due"] is None)
    else:
        reapd.once()
    assert reapctl.history(action="released") == []


def test_restore_by_id_with_another_count(reapctl, web):
    [record] = reapctl.history("--held")
    reapctl.run("restore", record["id"], "--replicas", 5)
    assert web.replicas() == 5


def test_a_second_restore_changes_nothing(cluster, reapctl, web):
    [record] = reapctl.history("--held")
    reapctl.run("restore", record["id"])
    web.scale(0).finish_terminating()

    reapctl.run("restore", record["id"], status=1)
    reapctl.run("restore", web, status=1)

    assert web.replicas() == 0
    assert len(cluster.writes()) == 1


def test_a_count_that_someone_has_set_since_is_never_overwritten(cluster, reapctl, web):
    web.scale(1).settle()
    assert "1" in reapctl.run("restore", web, status=1).stderr
    assert web.replicas() == 1
    assert cluster.written() == []


def test_a_new_object_of_the_same_name_is_not_touched(cluster, reapctl, web):
    [record] = reapctl.history("--held")
    web.delete()
    reapctl.run("restore", record["id"], status=1)

    successor = cluster.deployment("shop/web", replicas=0)
    reapctl.run("restore", record["id"], status=1)
    reapctl.run("restore", successor, status=1)

    assert cluster.written() == []


def test_restore_obeys_its_own_dry_run_and_neither_the_configured_one_nor_a_pause(cluster, reapd, reapctl, web):
    reapd.start(ini.crash_loop(DryRun="yes"), ini.cluster(DryRun="yes"))
    reapctl.run("pause")

    assert "web" in reapctl.run("restore", web, "--dry-run").stdout
    assert cluster.written() == []
    assert len(reapctl.history("--held")) == 1

    reapctl.run("restore", web)
    assert web.replicas() == 3


def test_a_refused_write_leaves_the_workload_held(cluster, reapd, reapctl, web):
    reapd.configure(ini.crash_loop(), ini.cluster(Kubeconfig=cluster.account(without=["patch deployments"])))
    assert "forbidden" in reapctl.run("restore", web, status=1).stderr.lower()
    assert len(reapctl.history("--held")) == 1

    reapd.configure(ini.crash_loop())
    reapctl.run("restore", web)
    assert web.replicas() == 3


def test_a_restored_workload_that_still_fails_is_scaled_down_again(reapd, reapctl, web):
    reapd.start(ini.crash_loop(MinFailing="0s"))
    for _ in range(2):
        reapctl.run("restore", web, "--replicas", 1)
        web.crash_loop(since=0)
        wait_until(lambda: reapctl.history("--held", result="done"))
        web.finish_terminating()
    assert [record["previous_replicas"] for record in reapctl.history(action="scale-down")] == [1, 1, 3]


def test_a_name_in_two_namespaces_needs_the_namespace(cluster, reapd, reapctl, web):
    cluster.deployment("blog/web").crash_loop()
    reapd.once()

    refusal = reapctl.run("restore", "deploy/web", status=None)
    assert refusal.returncode != 0
    assert "shop" in refusal.stderr
    assert "blog" in refusal.stderr

    reapctl.run("restore", "deploy/web", "-n", "shop")
    assert [record["namespace"] for record in reapctl.history("--held")] == ["blog"]


def test_the_annotations_are_enough_when_the_database_has_no_record(cluster, reapctl):
    old = scaled_down_by_the_original(cluster, "shop/old", "4")
    damaged = scaled_down_by_the_original(cluster, "shop/damaged", "many")
    idle = cluster.deployment("shop/idle", replicas=0)

    reapctl.run("restore", old)
    assert (old.replicas(), old.marks()) == (4, {})

    assert "--replicas" in reapctl.run("restore", damaged, status=1).stderr
    reapctl.run("restore", damaged, "--replicas", 2)
    assert damaged.replicas() == 2

    reapctl.run("restore", idle, status=1)
    assert idle.replicas() == 0


def test_restore_all_lists_first_asks_and_takes_the_filters_of_history(cluster, reapd, reapctl):
    cluster.deployment("shop/web").crash_loop()
    cluster.statefulset("shop/db").crash_loop()
    cluster.cronjob("shop/report").crash_loop()
    cluster.deployment("blog/posts").crash_loop()
    scaled_down_by_the_original(cluster, "shop/old", "2")
    reapd.once(ini.crash_loop())
    cluster.settle()

    listed = reapctl.run_in_terminal("restore", "--all", typed="n\n", status=None)
    assert all(name in listed for name in ("deploy/web", "sts/db", "report", "deploy/posts"))
    assert reapctl.run("restore", "--all", status=None).returncode != 0
    assert cluster.down() == {"web", "db", "report", "posts", "old"}

    reapctl.run_in_terminal("restore", "--all", "-n", "blog", typed="y\n")
    assert cluster.down() == {"web", "db", "report", "old"}

    reapctl.run("restore", "--all", "--yes", "--action", "suspend")
    assert cluster.down() == {"web", "db", "old"}

    reapctl.run("restore", "--all", "--yes")
    assert cluster.down() == {"old"}

    reapctl.run("restore", "--all", "--yes", "--adopted")
    assert cluster.down() == set()


def test_restore_all_goes_on_after_one_that_it_must_refuse(cluster, reapd, reapctl):
    workloads = [cluster.deployment(f"shop/{name}", replicas=2).crash_loop() for name in "abc"]
    reapd.once(ini.crash_loop())
    workloads[1].scale(1)
    cluster.settle()

    reapctl.run("restore", "--all", "--yes", status=1)

    assert [workload.replicas() for workload in workloads] == [2, 1, 2]


def test_a_resumed_cronjob_is_judged_only_by_jobs_made_afterwards(cluster, reapd, reapctl):
    report = cluster.cronjob("shop/report")
    report.run(age="1h").pull_failure()
    reapd.start(ini.crash_loop(DurationThreshold="2s"))
    wait_until(lambda: reapctl.history("--held", result="done"))

    restored = reapctl.run("restore", "cj/report")
    assert "missed" in restored.stdout + restored.stderr
    reapd.restart()
    assert reapctl.verdict(report) not in ("due", "held", "withheld")
    assert (report.suspended(), report.marks()) == (False, {})

    restore_time = reapctl.history(action="restore")[0]["time"]
    wait_until(lambda: ago(1) > restore_time)
    report.run().pull_failure(since=0)
    wait_until(report.suspended)


def test_a_fix_deployed_at_zero_is_announced_with_the_restore_command(reapd, reapctl, web):
    reapd.start()
    web.set_image("registry.example/web:fixed")

    [record] = wait_until(lambda: reapctl.history(web, action="changed"))
    assert "registry.example/web:fixed" in record["message"]
    [entry] = wait_until(lambda: reapd.journal(REAPD_ACTION="changed"))
    assert "reapctl restore" in entry["message"]
    reapctl.wait_verdict(web, "held")  # it is due until the retry of the new template has begun


def test_restore_on_change_waits_for_a_change_of_the_pod_template(cluster, reapd, reapctl, web):
    web.label({"touched": "yes"}).settle()
    reapd.once(ini.crash_loop(RetryAfter="off"))
    assert cluster.written() == []

    reapd.start()
    web.patch({"spec": {"template": {"metadata": {"annotations": {"checksum/config": "2"}}}}})

    [record] = wait_until(lambda: reapctl.history(action="restore", result="done"))
    assert record["actor"] == "reapd"
    assert (web.replicas(), web.marks()) == (3, {})


def test_restore_on_change_sees_a_change_made_while_reapd_was_stopped_but_obeys_dry_run(cluster, reapd, web):
    web.set_image("registry.example/web:fixed")

    reapd.once(ini.crash_loop(RetryAfter="off", DryRun="yes"))
    assert cluster.written() == []

    reapd.once(ini.crash_loop(RetryAfter="off"))
    assert web.replicas() == 3


def test_other_managers_and_a_backup_tool_do_not_end_a_hold(cluster, reapd, reapctl):
    busy, copied = (cluster.deployment(f"shop/{name}", replicas=2).crash_loop() for name in ("busy", "copied"))
    reapd.once(ini.crash_loop())

    wait_until(lambda: ago(2) > busy.marks()["scaled-down-at"])
    for number in range(11):
        busy.patch({"metadata": {"labels": {f"label-{number}": ""}}}, f"manager-{number}")
    assert "reapd" not in {each["manager"] for each in busy.get()["metadata"]["managedFields"]}
    body = copied.get()
    copied.delete()
    body = {"metadata": {"name": "copied", "annotations": body["metadata"]["annotations"]}, "spec": body["spec"]}
    cluster.api.post(copied.path.rsplit("/", 1)[0], body, "velero")
    reapd.once()

    reapctl.run("restore", busy)
    assert "UID" in reapctl.run("restore", copied, status=1).stderr
    shutil.rmtree(reapd.state)
    reapctl.run("restore", copied)
    assert (busy.replicas(), copied.replicas()) == (2, 2)


def test_a_suspension_that_someone_has_ended_is_not_undone_again(cluster, reapd, reapctl):
    report = cluster.cronjob("shop/report").crash_loop()
    reapd.once(ini.crash_loop(DryRun="yes"))
    [rehearsal] = reapctl.history(action="suspend")
    assert str(rehearsal["id"]) in reapctl.run("restore", rehearsal["id"], status=1).stderr
    reapd.once(ini.crash_loop())
    assert "has no replicas" in reapctl.run("restore", report, "--replicas", 2, status=1).stderr

    for suspend in (False, True):
        report.patch({"spec": {"suspend": suspend}}, "kubectl-patch")
        refusal = reapctl.run("restore", report, status=1).stderr
        assert f"kubectl-patch has set suspend to {str(suspend).lower()} since" in refusal
        reapd.once(ini.crash_loop(DryRun="yes"))
    assert cluster.written() == ["patch cronjobs shop/report"]


def test_a_hold_outlasts_a_time_in_which_its_namespace_is_not_watched(cluster, reapd, reapctl, web):
    cluster.namespace("blog")
    reapd.once(ini.crash_loop(), ini.cluster(Namespaces="kube-system blog"))
    assert [hold["name"] for hold in reapctl.history("--held")] == ["web"]


def test_the_newer_of_a_record_and_the_annotations_gives_the_count(cluster, reapd, reapctl, web):
    marks = {key: value for key, value in web.annotations().items() if key.startswith((ANNOTATION_PREFIX, "reapd/"))}
    reapctl.run("restore", web.annotate(dict.fromkeys(marks)))
    assert web.replicas() == 3

    # As another host would stop it.
    theirs = {**marks, "reapd/intent": "theirs", ANNOTATION_PREFIX + "previous-replicas": "2"}
    web.patch({"metadata": {"annotations": theirs}, "spec": {"replicas": 0}}, "reapd").finish_terminating()
    reapctl.run("restore", web)
    assert web.replicas() == 2

    old = scaled_down_by_the_original(cluster, "shop/old", "4").scale(1)
    assert "kubectl has set its replicas to 1 since" in reapctl.run("restore", old, status=1).stderr
