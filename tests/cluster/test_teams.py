"""What a team can see and do with kubectl alone, as docs/teams.md tells of it."""

import re
import time

from support import ago, ini, parse_time, wait_until


def told(target, reason):
    return [each for each in target.events() if each["reason"] == reason]


def test_a_workload_is_warned_once_and_the_advice_prevents_its_stop(cluster, reapd, reapctl):
    web = cluster.deployment("shop/web").crash_loop(restarts=2, since="10m")
    critical = cluster.deployment("shop/dns", pod_spec={"priorityClassName": "system-cluster-critical"})
    critical.crash_loop(restarts=2, since="10m")
    reapd.once(ini.crash_loop(DryRun="yes"))
    assert web.events() == []

    reapd.start(ini.crash_loop())
    [warning] = wait_until(lambda: told(web, "WorkloadWillBeStopped"))
    assert warning["type"] == "Warning"
    assert abs(parse_time(re.search(r" at (\S+Z)", warning["message"])[1]) - time.time() - 1200) < 120
    reapd.stop()
    reapd.once()
    assert (web.events(), critical.events()) == ([warning], [])

    key, value = re.search(r"kubectl annotate --overwrite -n shop deploy/web (\S+)=(\S+)$", warning["message"]).groups()
    web.annotate({key: value})
    reapd.once(ini.crash_loop(RestartThreshold=1))
    assert (reapctl.verdict(web), cluster.down()) == ("ignored", set())


def test_a_cronjob_is_warned_of_its_failed_jobs_and_may_ask_for_more_time(cluster, reapd, reapctl):
    never = {"pod_spec": {"restartPolicy": "Never"}}
    report = cluster.cronjob("shop/report", annotations={"reapd/duration-threshold": "1h"}, **never)
    reapd.start(ini.crash_loop(FailedJobs=2))
    report.run().fail()
    [warning] = wait_until(lambda: told(report, "WorkloadWillBeStopped"))
    assert "suspend this CronJob once enough Jobs in a row have failed: its last 1 Job" in warning["message"]

    report.run().fail()
    wait_until(lambda: "reapd/duration-threshold is 1h" in reapctl.explain(report)["message"])
    assert not report.suspended()
    report.annotate({"reapd/duration-threshold": "2s"})
    wait_until(report.suspended)


def test_an_opt_out_with_a_time_ends_by_itself(cluster, reapd, reapctl):
    def until(time):
        return {"reapd/ignore-until": time}

    cluster.bystanders()
    cluster.deployment("shop/past", annotations=until(ago("1m"))).crash_loop()
    cluster.deployment("shop/today", labels=until(ago(-3600)[:10])).crash_loop()
    soon = [cluster.namespace("blog"), cluster.deployment("shop/web").crash_loop(), cluster.node("metal-1")]
    cluster.stuck_pod("blog/api")
    soon[2].unreachable()
    for each in soon:
        each.annotate(until(ago(-3600)))
    reapd.start()
    wait_until(lambda: cluster.down() == {"past"})
    assert [each["name"] for each in reapctl.json("status", "--ignored", "-n", "shop")["ignored"]] == ["today", "web"]
    assert wait_until(cluster.written) == ["patch deployments shop/past"]

    cluster.forget_requests()
    end = ago(-5)
    for each in soon:
        each.annotate(until(end))
    wait_until(lambda: len(cluster.writes()) >= 3)
    assert cluster.written() == ["delete nodes metal-1", "delete pods blog/api", "patch deployments shop/web"]
    assert all(each.received >= parse_time(end) for each in cluster.writes())


def test_thresholds_make_a_rule_more_patient_and_never_less(cluster, reapd, reapctl):
    def deployment(name, **thresholds):
        return cluster.deployment(name, annotations={f"reapd/{key}-threshold": thresholds[key] for key in thresholds})

    blog = cluster.namespace("blog", annotations={"reapd/duration-threshold": "4h"})
    counts = deployment("shop/counts", restart="50").crash_loop(restarts=49)
    deployment("shop/counted", restart="50").crash_loop(restarts=50)
    deployment("shop/never-starts", restart="50").pull_failure()
    waits = deployment("shop/waits", duration="2h").crash_loop(since="1h")
    deployment("shop/waited", duration="2h").crash_loop(since="3h")
    deployment("shop/hasty", restart="1", duration="1s").crash_loop(restarts=2, since="10m")
    posts = deployment("blog/posts", duration="1m").crash_loop()

    reapd.start(ini.crash_loop())
    wait_until(lambda: len(cluster.down()) >= 3)
    assert abs(parse_time(reapctl.explain(waits)["due"]) - time.time() - 3600) < 120
    assert "reapd/duration-threshold is 4h" in reapctl.explain(posts)["message"]
    assert cluster.down() == {"counted", "never-starts", "waited"}
    [warning] = wait_until(lambda: told(counts, "WorkloadWillBeStopped"))
    assert "once it has restarted often enough: 49 restarts" in warning["message"]

    blog.annotate({"reapd/duration-threshold": None})
    wait_until(posts.is_down)


def test_a_value_that_cannot_be_read_protects_and_gets_an_event(cluster, reapd, reapctl):
    cluster.namespace("blog", annotations={"reapd/duration-threshold": "4"})
    workloads = {
        "reapd/duration-threshold": cluster.deployment("blog/posts").crash_loop(),
        "reapd/ignore-until": cluster.deployment("shop/web", annotations={"reapd/ignore-until": "friday"}).crash_loop(),
        "reapd/restart-threshold": cluster.deployment("shop/db", annotations={"reapd/restart-threshold": "-1"}),
    }
    cluster.pod("shop/api", labels={"reapd/ignore": "true"})
    reapd.start()
    for key, workload in workloads.items():
        [event] = wait_until(lambda workload=workload: told(workload, "InvalidAnnotation"))
        assert f"{key} that cannot be read" in event["message"]

    reapd.reload()
    listed = [(each["name"], each["key"], each["value"]) for each in reapctl.json("status", "--ignored")["ignored"]]
    assert sorted(listed) == [
        ("api", "reapd/ignore", "true"),
        ("blog", "reapd/duration-threshold", None),
        ("db", "reapd/restart-threshold", None),
        ("web", "reapd/ignore-until", None),
    ]
    assert re.search(r"shop/deploy/web +reapd/ignore-until +cannot be read", reapctl.run("status", "--ignored").stdout)
    reapd.stop()
    assert (cluster.written(), [len(each.events()) for each in workloads.values()]) == ([], [1, 1, 1])


def test_a_team_hears_of_its_own_namespaces_and_of_nothing_else(cluster, reapd, reapctl, receiver):
    def channel(name, **settings):
        return ini.section(f"Notify {name}", Type="webhook", URL=f"{receiver.url}/{name}", Remind="4s", **settings)

    def heard(name, kind):
        return [each for body in receiver.accepted(f"/{name}") for each in body["notices"] if each["type"] == kind]

    def records(name):
        return [f"{each['record']['action']} {each['object']}" for each in heard(name, "record")]

    cluster.bystanders()
    cluster.namespace("blog", labels={"team": "press"})
    cluster.deployment("shop/web").crash_loop()
    posts = cluster.deployment("blog/posts").crash_loop()
    cluster.stuck_pod("wiki/api")
    cluster.node("metal-1").unreachable()
    channels = channel("ops") + channel("shop", Namespaces="shop") + channel("press", NamespaceSelector="team=press")
    reapd.start(ini.all_rules(), channels)
    wait_until(lambda: len(cluster.writes()) == 4)
    reapctl.run("pause")
    reapd.reload("[Broken]")
    wait_until(lambda: heard("ops", "alert") and heard("shop", "reminder") and heard("press", "reminder"))
    reapd.stop()
    reapd.configure(ini.all_rules(), channels)
    reapctl.run("restore", posts)
    reapd.start()
    wait_until(lambda: all("restore blog/deploy/posts" in records(name) for name in ("ops", "press")))

    assert set(records("shop")) == {"scale-down shop/deploy/web"}
    assert set(records("press")) == {"scale-down blog/deploy/posts", "restore blog/deploy/posts"}
    assert len(set(records("ops"))) == 6
    for name in ("shop", "press"):
        assert {(each["held"], each["paused"]) for each in heard(name, "reminder")} == {(1, 0)}
        assert heard(name, "alert") == []
