"""A CronJob whose Jobs fail: counted, suspended, resumed on its schedule, and never left blocked."""

import time

import pytest

from support import ago, ini, kubelet, parse_time, wait_until

NEVER_RESTARTS = {"pod_spec": {"restartPolicy": "Never"}}


def job_names(cluster):
    return {job["metadata"]["name"] for job in cluster.api.list("/apis/batch/v1/jobs")}


def fail_jobs(cronjob, count):
    for _ in range(count):
        cronjob.run().fail()


@pytest.mark.parametrize("history", [{}, {"failedJobsHistoryLimit": 0}], ids=["one kept", "none kept"])
def test_failed_jobs_in_a_row_suspend_it_and_a_job_that_succeeds_ends_the_hold(cluster, reapd, reapctl, history):
    report = cluster.cronjob("shop/report", spec=history, **NEVER_RESTARTS)
    settings = ini.crash_loop(FailedJobs=3, RetryAfter="1s")
    reapd.start(settings)
    fail_jobs(report, 1)
    report.run().succeed()
    time.sleep(1)
    fail_jobs(report, 2)
    wait_until(lambda: reapctl.explain(report)["message"] == "its last 2 Jobs failed, and FailedJobs is 3")
    assert reapctl.verdict(report) == "waiting"

    reapd.restart(ini.crash_loop(FailedJobs=3))
    fail_jobs(report, 1)
    wait_until(report.suspended)
    assert history or "Container app ended with exit code 3" in report.marks()["reapd/advice"]

    reapd.reload(settings)
    wait_until(lambda: not report.suspended())
    fail_jobs(report, 1)
    wait_until(lambda: report.marks().get("reapd/retries") == "2" and not report.suspended())
    report.run().succeed()
    wait_until(lambda: reapctl.history(action="restore", result="done"))
    assert (report.marks(), report.suspended()) == ({}, False)
    assert len(reapctl.history(action="retry-failed")) == 1
    reapctl.wait_verdict(report, "healthy")


def test_a_missed_run_is_not_started_hours_late(cluster, reapd, reapctl):
    missed = time.gmtime(time.time() - 6 * 3600)
    report = cluster.cronjob("shop/report", spec={"schedule": f"{missed.tm_min} {missed.tm_hour} * * *"})
    report.crash_loop()
    reapd.once(ini.crash_loop())
    report.backdate("3d").set_image("registry.example/report:2")
    time.sleep(1)
    reapd.once(ini.crash_loop(RetryAfter="1s"))

    assert (report.suspended(), job_names(cluster)) == (True, {"report-1"})
    assert abs(parse_time(reapctl.explain(report)["due"]) - time.time() - 18 * 3600) < 120
    report.patch({"spec": {"startingDeadlineSeconds": 600}})
    reapd.once()
    assert (report.suspended(), job_names(cluster)) == (False, {"report-1"})


@pytest.mark.parametrize("how", ["retry", "restore"])
def test_a_forbid_cronjob_does_not_stay_blocked_by_its_old_job(cluster, reapd, reapctl, how):
    report = cluster.cronjob("shop/report", spec={"concurrencyPolicy": "Forbid"})
    report.waiting("CreateContainerConfigError")
    old = report.latest_job.backdate("1h")
    reapd.once(ini.crash_loop())
    active = {"apiVersion": "batch/v1", "kind": "Job", "namespace": "shop", "name": old.name, "uid": old.uid}
    cluster.api.patch(f"{report.path}/status", {"status": {"active": [active], "lastScheduleTime": ago("1h")}})

    if how == "restore":
        reapctl.run("restore", report)
    reapd.start(ini.crash_loop(RetryAfter="1s"))
    wait_until(lambda: "Forbid starts no other" in reapctl.explain(report)["message"])
    assert old.exists(), "it may yet heal, and no run is due"

    report.backdate("2h").patch({"spec": {"schedule": "* * * * *"}})
    wait_until(lambda: not old.exists() and job_names(cluster))
    wait_until(lambda: reapctl.history(action="delete-job", result="done"))
    assert [each["result"] for each in reapctl.history(action="delete-job")] == ["done"]


def test_an_old_job_that_works_or_opts_out_is_not_deleted(cluster, reapd, reapctl):
    sidecar = {"initContainers": [{"name": "proxy", "image": "proxy", "restartPolicy": "Always"}]}
    working, marked, stuck = (
        cluster.cronjob(f"shop/{name}", spec={"concurrencyPolicy": "Forbid"}, pod_spec=sidecar)
        for name in ("working", "marked", "stuck")
    )
    for each in (working, marked, stuck):
        each.crash_loop().latest_job.backdate("1h")  # a Job from the second of the restore does not count as old
    reapd.once(ini.crash_loop())
    failing = kubelet.waiting("CrashLoopBackOff", 12, kubelet.exited())
    working.report({"proxy": failing, "app": kubelet.running("1h")}, "1h")
    marked.pods()[0].annotate({"reapd/ignore": "true"})
    reapctl.run("restore", "--all", "--yes")

    blocked = ["Forbid starts no other" in reapctl.explain(each)["message"] for each in (working, marked, stuck)]
    assert blocked == [False, False, True]
