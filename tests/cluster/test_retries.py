"""What reapd stops it tries again, and brings back if it works."""

import itertools
import shlex
import time

import pytest

from support import ago, ini, kubelet, parse_time, wait_until
from support.policies import create_policy, install_definition
from support.proxy import Hold, lose_reply, writes

QUICK = {"RetryAfter": "1s", "Probation": "1s"}


def actions(reapctl, workload):
    """What reapd did to it, oldest first."""
    records = reapctl.history(workload, result="done")
    return [each["action"] for each in reversed(records) if each["action"] not in ("failing", "recovered", "changed")]


def stopped(reapd, workload, *sections):
    reapd.once(*(sections or [ini.crash_loop()]))
    assert workload.is_down()
    return workload.finish_terminating()


def wait_retry(workload, number, replicas=1):
    wait_until(lambda: workload.marks().get("reapd/retries") == str(number))
    assert workload.replicas() == replicas
    return workload


def fail_retry(workload):
    """The next retry can follow the stop within a second, so only the audit log is sure to show it."""

    def stops():
        patches = [each.body for each in workload.cluster.writes() if each.verb == "patch" and each.code == 200]
        return [each for each in patches if each["metadata"]["annotations"].get("reapd/retry-failed")]

    for pod in workload.pods():
        pod.workload = None
        pod.crash_loop(restarts=1, since=0)
    assert wait_until(stops)[0]["spec"] == {"replicas": 0}
    return workload.finish_terminating()


def pass_retry(workload, replicas=3):
    workload.healthy(since=0)
    wait_until(lambda: not workload.marks())
    assert workload.replicas() == replicas


@pytest.fixture
def web(cluster, reapd):
    """Scaled down from 3 replicas, in its second revision."""
    workload = cluster.deployment("shop/web", replicas=0).set_image("registry.example/web:bad")
    return stopped(reapd, workload.scale(3).crash_loop(exit_code=7, message="password=hunter2"))


def test_retries_wait_for_no_window_and_no_approval(reapd, reapctl, web):
    closed = time.strftime("%a UTC", time.gmtime(time.time() + 3 * 86400))
    reapd.start(ini.crash_loop(Approve="yes", Window=closed, **QUICK))
    fail_retry(wait_retry(web, 1))
    wait_retry(web, 2).healthy(since=0)
    wait_until(lambda: web.replicas() == 3)
    assert reapctl.history(result="withheld") == []
    assert "WorkloadWillBeStopped" not in [each["reason"] for each in web.events()]


def test_a_deployment_is_retried_until_it_works_and_only_its_return_is_announced(reapd, reapctl, receiver, web):
    reapd.start(ini.crash_loop(**QUICK), ini.section("Notify hook", Type="webhook", URL=f"{receiver.url}/hook"))
    [hold] = reapctl.history("--held")
    fail_retry(wait_retry(web, 1))
    assert web.marks()["previous-replicas"] == "3"

    wait_retry(web, 2).report({"app": kubelet.running(ready=False)})
    time.sleep(1.5)
    assert (web.replicas(), reapctl.verdict(web), reapctl.history("--held")) == (1, "held", [hold])
    assert "being retried" in reapctl.run("status").stdout
    pass_retry(web)

    def notices():
        return [notice for body in receiver.accepted("/hook") for notice in body["notices"]]

    wait_until(lambda: "restore" in [each["record"]["action"] for each in notices()])
    [notice] = [each for each in notices() if each["record"]["action"] != "configure"]
    assert "restored Deployment shop/web to 3 replicas: 1 of 1 pod stayed Ready for 1s in retry 2" in notice["text"]
    assert actions(reapctl, web) == ["scale-down", "retry", "retry-failed", "retry", "restore"]
    assert reapctl.history("--held") == []
    assert "restored by reapd" in reapctl.run("show", hold["id"]).stdout


def test_the_operator_and_the_team_are_told_when_the_retry_is(reapd, reapctl, web):
    reapd.start()
    due = reapctl.explain(web)["due"]
    assert parse_time(due) - parse_time(web.marks()["scaled-down-at"]) == 600
    assert [hold["next_retry"] for hold in reapctl.status()["held"]] == [due]
    assert "retry in 9m" in reapctl.run("status").stdout
    assert "The retry is due at" in reapctl.run("explain", web).stdout

    advice, [event] = web.marks()["reapd/advice"], web.events()
    assert event["message"].endswith(advice) and "hunter2" not in event["message"]
    assert advice.startswith(f"Container app ended with exit code 7 (Error). The next retry is at {due}")
    for command in advice.split(": kubectl ")[1:]:
        web.kubectl(*shlex.split(command.split(". To ")[0]))
    assert web.replicas() == 3
    reapctl.wait_verdict(web, "ignored")


@pytest.mark.parametrize("command", [("rollout", "undo"), ("rollout", "restart"), ("set", "env", "MODE=safe")])
def test_a_new_template_is_tried_at_once(reapd, reapctl, web, command):
    reapd.start(ini.crash_loop(Probation="1s"))
    web.kubectl(*command[:2], web.ref, *command[2:])
    pass_retry(wait_retry(web, 1))
    assert [each["reason"] for each in reapctl.history(action="retry")] == ["template-changed"]


def test_an_undo_during_a_retry_keeps_the_saved_count(reapd, web):
    reapd.start(ini.crash_loop(RetryAfter="1s", Probation="1s"))
    marks = wait_retry(web, 1).marks()
    web.kubectl("rollout", "undo", web.ref)
    wait_until(lambda: web.marks() == marks)
    web.pods(1, image="registry.example/web:1")[0].healthy(since=0)
    wait_until(lambda: web.replicas() == 3)


def test_an_undo_that_puts_back_the_failure_of_an_earlier_retry_keeps_the_hold(reapd, reapctl, web):
    def copied(key, value):
        return [each for each in web.replica_sets() if each.annotations().get(key) == value]

    reapd.start(ini.crash_loop(**QUICK))
    fail_retry(wait_retry(web, 1))
    wait_retry(web, 2)
    [older] = wait_until(lambda: copied("reapd/retries", "2"))
    assert "reapd/retry-failed" in older.annotations()
    web.set_image("registry.example/web:worse").kubectl("rollout", "undo", web.ref)
    web.pods(1, image="registry.example/web:bad")[0].healthy(since=0)
    wait_until(lambda: not reapctl.history("--held"))
    assert (web.replicas(), actions(reapctl, web)[-1]) == (3, "restore")


def test_an_undo_that_puts_back_the_retries_of_an_earlier_hold_keeps_the_hold(reapd, reapctl, web):
    reapd.start(ini.crash_loop(**QUICK))
    wait_retry(web, 1)
    web.annotate({"reapd/retries": "9", "reapd/retry-started": ago("2h"), "reapd/retry-failed": ago("1h")})
    wait_retry(web, 1).healthy(since=0)
    wait_until(lambda: web.replicas() == 3)


@pytest.mark.parametrize("lands", [True, False], ids=["the stop landed", "the restore did not"])
def test_an_undo_while_reapd_is_dead_does_not_falsify_its_last_write(cluster, make_reapd, make_proxy, lands):
    proxy, late = make_proxy(cluster), Hold()
    host = make_reapd(proxy.kubeconfig())
    web = cluster.deployment("shop/web", replicas=0).set_image("registry.example/web:bad").scale(3).crash_loop()
    settings = ini.crash_loop(RetryAfter="off"), ini.cluster(Events="no")
    if not lands:
        stopped(host, web, *settings).set_image("registry.example/web:1").set_image("registry.example/web:2")
    proxy.on(writes("deployments"), late)
    host.start(*settings)
    assert late.reached.wait(30)
    host.kill()
    if lands:
        late.release()
        wait_until(web.is_down)
    web.finish_terminating().patch({"metadata": {"annotations": dict.fromkeys(web.annotations())}})
    web.set_image("registry.example/web:3")
    late.release()

    host.start()
    wait_until(lambda: not host.ctl.history(result="unknown"))
    web.set_image("registry.example/web:4")
    wait_until(lambda: web.replicas() == 3)


def test_the_recovery_of_a_workload_that_began_failing_with_it_brings_the_retry_forward(cluster, reapd, reapctl):
    web, old = cluster.deployment("shop/web", 3).crash_loop(), cluster.deployment("shop/old").crash_loop(since="5h")
    db, blog = cluster.deployment("shop/db", 2), cluster.deployment("blog/blog").crash_loop()
    db.pods()[0].crash_loop()
    reapd.start(ini.crash_loop())
    wait_until(lambda: cluster.down() == {"web", "old", "blog"})
    web.finish_terminating(), old.finish_terminating(), blog.finish_terminating()

    for pod in db.pods():
        pod.delete(grace=0)
    db.healthy()
    reapd.restart()
    wait_retry(web, 1)
    assert "shop/deploy/db began failing at the same time" in reapctl.history(web, action="retry")[0]["message"]
    [event] = wait_until(lambda: [each for each in blog.events() if each["reason"] == "WorkloadRetried"])
    assert "a workload in another namespace began failing" in event["message"]
    assert old.is_down()


def test_a_statefulset_gets_all_its_members(cluster, reapd, reapctl):
    db = stopped(reapd, cluster.statefulset("shop/db", 3).crash_loop())
    reapd.start(ini.crash_loop(**QUICK))
    fail_retry(wait_retry(db, 1, replicas=3))
    pass_retry(wait_retry(db, 2, replicas=3))
    reapctl.wait_verdict(db, "waiting")
    wait_until(lambda: not reapctl.history("--held"))
    assert actions(reapctl, db) == ["scale-down", "retry", "retry-failed", "retry", "restore"]
    assert reapctl.status()["held"] == reapctl.status()["adopted"] == []


@pytest.mark.parametrize(("replicas", "manager"), [(2, "kube-controller-manager"), (0, "kubectl")])
def test_anyone_elses_count_ends_a_retry(reapd, reapctl, web, replicas, manager):
    reapd.start(ini.crash_loop(**QUICK))
    wait_retry(web, 1).pods()  # or the pod of the retry may appear after the count is 0
    web.scale(replicas, manager)
    wait_until(lambda: not reapctl.history("--held"))
    web.healthy(since=0)
    time.sleep(2.5)
    assert (web.replicas(), actions(reapctl, web)) == (replicas, ["scale-down", "retry", "released"])


def test_someone_who_applies_the_very_count_of_a_retry_keeps_it(reapd, reapctl, web):
    reapd.start(ini.crash_loop(**QUICK))
    manifest = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {"replicas": 1}}
    wait_retry(web, 1).kubectl("apply", "--server-side", "-f-", manifest=manifest).healthy(since=0)
    wait_until(lambda: not reapctl.history("--held"))
    assert (web.replicas(), actions(reapctl, web)) == (1, ["scale-down", "retry", "released"])


def test_a_zero_that_someone_else_has_applied_is_not_retried(reapd, reapctl, web):
    manifest = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {"replicas": 0}}
    web.kubectl("apply", "--server-side", "-f-", manifest=manifest)
    time.sleep(1)
    reapd.once(ini.crash_loop(**QUICK))
    assert web.is_down() and "someone else has applied the same value" in reapctl.explain(web)["message"]


def test_retries_obey_off_dry_run_pauses_opt_outs_and_their_own_limit(cluster, reapd, reapctl, web):
    others = [cluster.deployment(f"shop/{name}").crash_loop() for name in ("api", "cart")]
    reapd.once()
    for each in others:
        each.finish_terminating()
    time.sleep(1)
    everything = {"web", "api", "cart"}

    reapd.once(ini.crash_loop(RetryAfter="off"))
    reapd.once(ini.crash_loop(DryRun="yes", **QUICK))
    assert len(reapctl.history(action="retry", result="dry-run")) == 3
    reapctl.run("pause")
    reapd.once(ini.crash_loop(MaxRetries="1/1h", MaxActions="1/1h", **QUICK))
    assert (cluster.down(), set(reapctl.guards().values())) == (everything, {"paused"})

    web.annotate({"reapd/ignore": "true"}).settle()
    reapctl.run("resume")
    reapd.once()
    assert len(cluster.down()) == 2 and web.is_down()
    assert "rate-limit" in reapctl.guards().values()


def test_an_opt_out_during_a_retry_gives_the_full_count_back(reapd, web):
    reapd.start(ini.crash_loop(RetryAfter="1s"))
    wait_retry(web, 1).annotate({"reapd/ignore": "true"})
    wait_until(lambda: web.replicas() == 3)


def test_a_timed_opt_out_that_comes_after_the_stop_does_not_keep_it_down(reapd, web):
    web.annotate({"reapd/ignore-until": ago(-86400)})
    reapd.start(ini.crash_loop(RetryAfter="1s"))
    wait_until(lambda: web.replicas() == 3)


def test_a_retry_that_a_guard_keeps_from_being_stopped_does_not_stay_at_one_replica(reapd, reapctl, web):
    reapd.start(ini.crash_loop(RetryAfter="1s"))
    wait_retry(web, 1).pods()[0].annotate({"karpenter.sh/do-not-disrupt": "true"}).crash_loop(restarts=1, since=0)
    reapctl.wait_verdict(web, "withheld", "do-not-disrupt")
    web.annotate({"crashloop-operator.lauger.de/scaled-down-at": ago("1h"), "reapd/retry-started": ago("33m")})
    [record] = wait_until(lambda: reapctl.history(action="restore", result="done"))
    assert (web.replicas(), record["reason"]) == (3, "not-stopped")


def test_a_renamed_section_takes_over_and_a_hold_of_crashloop_operator_stays(cluster, reapd, reapctl, web):
    prefix = "crashloop-operator.lauger.de/"
    marks = {"scaled-down-reason": "why", "scaled-down-at": ago("1d"), "previous-replicas": "2"}
    theirs = cluster.deployment("shop/theirs", 0, annotations={prefix + key: value for key, value in marks.items()})
    reapd.start(ini.crash_loop("renamed", **QUICK))
    pass_retry(wait_retry(web, 1))
    assert theirs.is_down() and "reapd did not stop it" in reapctl.explain(theirs)["message"]


def test_another_host_goes_on_at_any_step(cluster, reapd, reapctl, make_reapd, web):
    hosts = itertools.cycle([make_reapd(cluster.kubeconfig), reapd])

    def step(condition):
        for host in hosts:
            host.once(ini.crash_loop(**QUICK))
            if condition():
                return
            time.sleep(0.3)

    step(lambda: web.replicas() == 1)
    web.crash_loop(restarts=1, since=0)
    step(web.is_down)
    web.finish_terminating()
    step(lambda: web.replicas() == 1)
    assert web.marks()["reapd/retries"] == "2"
    web.healthy(since=0)
    step(lambda: web.replicas() == 3)

    reapd.once()
    assert (web.marks(), reapctl.history("--held")) == ({}, [])
    assert cluster.written().count("patch deployments shop/web") == 5


def test_a_lost_answer_leaves_one_write_and_one_record_for_each_step(cluster, make_reapd, make_proxy):
    proxy = make_proxy(cluster)
    host = make_reapd(proxy.kubeconfig())
    db = stopped(host, cluster.statefulset("shop/db").crash_loop())
    proxy.on(writes(), lose_reply, times=5)
    host.start(ini.crash_loop(**QUICK), ini.cluster(Events="no"))
    fail_retry(wait_retry(db, 1))
    pass_retry(wait_retry(db, 2), replicas=1)
    wait_until(lambda: actions(host.ctl, db) == ["scale-down", "retry", "retry-failed", "retry", "restore"])
    assert [each.code for each in cluster.writes() if each.code < 300] == [200] * 5


@pytest.mark.parametrize("during_retry", [False, True])
def test_release_leaves_it_at_zero_for_every_host(cluster, reapd, reapctl, make_reapd, web, during_retry):
    other = make_reapd(cluster.kubeconfig)
    web.set_image("registry.example/web:worse")
    if during_retry:
        reapd.once()
        assert web.replicas() == 1
    other.once(ini.crash_loop(DryRun="yes"))

    assert "would end the hold" in reapctl.run("release", web, "--dry-run").stdout
    assert "it stays at 0 replicas" in reapctl.run("release", web).stdout
    assert (web.is_down(), list(web.marks()), reapctl.history("--held")) == (True, ["reapd/released-at"], [])
    other.once()
    web.finish_terminating().kubectl("rollout", "undo", web.ref).settle()
    time.sleep(1)
    for host in (reapd, other):
        host.once(ini.crash_loop(**QUICK))
        assert (web.is_down(), host.ctl.verdict(web)) == (True, "ignored")
    reapctl.run("release", web, status=1)
    assert "only a Deployment" in reapctl.run("release", "node/worker", status=2).stderr


def test_a_policy_object_retries_unless_its_annotation_says_off(cluster, reapd):
    install_definition(cluster)
    policy = create_policy(cluster, annotations={"reapd/retry-after": "off"})
    web = cluster.deployment("shop/web", 3).crash_loop()
    stopped(reapd, web, ini.cluster(CrashLoopPolicies="yes")).set_image("registry.example/web:2")
    assert [len(each.events()) for each in (policy, web)] == [1, 1]
    reapd.once()
    assert web.is_down()

    policy.annotate({"reapd/retry-after": None, "reapd/probation": "1s"})
    reapd.start()
    pass_retry(wait_retry(web, 1))
