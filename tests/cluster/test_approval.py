"""Approve=, Window= and planned pauses, as docs/operations.md tells of them."""

import re
import time
from datetime import datetime, timedelta, timezone

from support import ini, parse_time, wait_until
from support.fencing import NO_MASS_FAILURE, fencing, tainted, wait_steps
from support.skip_clock import SkipClock

ADA, BOB = {"SUDO_USER": "ada"}, {"SUDO_USER": "bob"}


def requests(reapctl, target):
    """The IDs that the messages about it give, oldest first."""
    asking = [each for each in reversed(reapctl.history(target)) if each["guard"] == "approval"]
    assert all(f"reapctl approve {each['id']} " in each["message"] for each in asking)
    return [each["id"] for each in asking]


def asked(reapctl, target, count=1):
    wait_until(lambda: len(requests(reapctl, target)) >= count)
    found = requests(reapctl, target)
    assert len(found) == count
    return found[-1]


def window(first_hour, last_hour):
    """From and to that many hours from now, on the clock of Tokyo."""
    start, end = (datetime.now(timezone.utc) + timedelta(hours=9 + hours) for hours in (first_hour, last_hour))
    return f"{start:%a %H:%M}-{end:%H:%M} Asia/Tokyo"


def test_each_rule_asks_first_and_an_approval_works_once_for_that_very_object(cluster, reapd, reapctl, receiver):
    cluster.bystanders()
    web, healed = (cluster.deployment(name).crash_loop() for name in ("shop/web", "shop/healed"))
    pod, node = cluster.stuck_pod("shop/api"), cluster.node("metal-1").unreachable()
    hook = ini.section("Notify hook", Type="webhook", URL=receiver.url + "/hook")
    reapd.start(ini.all_rules(Approve="yes"), hook)
    first, late, of_pod, of_node = (asked(reapctl, each) for each in (web, healed, pod, node))
    wait_until(lambda: f"reapctl approve {first} " in str(receiver.accepted("/hook")))
    reapd.restart()
    wait_until(lambda: f"reapctl approve {first} " in reapctl.run("status").stdout)
    assert str(first) in reapctl.run("__complete", "approve", "").stdout
    assert cluster.written() == []

    [outcome] = reapctl.json("approve", first, "--reason", "known bad", env=ADA)
    assert (outcome["result"], web.replicas()) == ("done", 0)
    stop, approval = reapctl.history(web, actor="ada")
    assert (stop["action"], approval["action"], approval["reason"]) == ("scale-down", "approve", "known bad")

    # Bringing back asks nobody, and the next stop asks again.
    reapd.reload(ini.crash_loop(Approve="yes", RetryAfter="off", MinFailing=0), ini.stuck_pods(Approve="yes"))
    web.finish_terminating().set_image("registry.example/web:2")
    wait_until(lambda: web.replicas() > 0)
    web.crash_loop()
    second = asked(reapctl, web, 2)
    assert f"reapctl show {second}" in reapctl.run("approve", first, status=1).stderr

    healed.healthy(since=0)
    wait_until(lambda: reapctl.verdict(healed) != "withheld")
    reapctl.run("approve", late, status=1)
    pod.delete(grace=0)
    pod = cluster.stuck_pod("shop/api")
    of_new_pod = asked(reapctl, pod, 2)
    reapctl.run("approve", of_pod, status=1)
    reapctl.run("approve", of_node, status=1)
    assert "no record" in reapctl.run("approve", stop["id"], status=1).stderr
    assert (cluster.down(), pod.exists(), node.exists()) == (set(), True, True)

    reapctl.run("approve", second, of_new_pod)
    assert (cluster.down(), pod.exists()) == ({"web"}, False)


def test_a_denial_lasts_until_the_trouble_ends_even_if_the_rule_stops_asking(cluster, reapd, reapctl):
    cluster.bystanders(2)
    node = cluster.node("metal-1").unreachable()
    reapd.start(NO_MASS_FAILURE, ini.nodes(Approve="yes"))
    first = asked(reapctl, node)
    reapctl.run("deny", first, "--reason", "new disk tomorrow", env=BOB)
    assert "bob has denied it" in reapctl.run("approve", first, status=1).stderr

    reapd.restart(NO_MASS_FAILURE, ini.nodes())
    assert "denied by bob" in reapctl.wait_verdict(node, "withheld", "approval")["message"]
    assert [each["action"] for each in reapctl.history(node, actor="bob")] == ["deny"]

    reapd.reload(NO_MASS_FAILURE, ini.nodes(Approve="yes", DeletionTimeout=0))
    node.ready()
    reapctl.wait_verdict(node, "healthy")
    node.unreachable()
    second = asked(reapctl, node, 2)
    reapctl.run("deny", second)
    assert cluster.written() == []
    reapctl.run("approve", "--overrule", second)
    assert not node.exists()


def test_a_denial_outlasts_a_time_in_which_no_rule_finds_the_workload_failing(cluster, reapd, reapctl):
    web = cluster.deployment("shop/web").crash_loop()
    reapd.once(ini.crash_loop(Approve="yes"))
    reapctl.run("deny", asked(reapctl, web), env=BOB)
    web.waiting("NoSuchReason")
    reapd.once(ini.crash_loop())
    assert reapctl.verdict(web) == "ignored"
    web.crash_loop()
    reapd.once()
    assert not web.is_down() and "denied by bob" in reapctl.explain(web)["message"]


def test_an_approval_without_the_daemon_is_for_the_next_pass_and_is_spent_by_a_failure(cluster, reapd, reapctl):
    web = cluster.deployment("shop/web").crash_loop()
    reapd.once(ini.crash_loop(Approve="yes", DryRun="yes"))
    assert (len(reapctl.history(result="dry-run")), requests(reapctl, web)) == (1, [])

    rule = ini.crash_loop(Approve="yes")
    reapd.once(rule)
    assert "when it next runs" in reapctl.run("approve", asked(reapctl, web)).stderr
    reapd.once(rule, ini.cluster(Kubeconfig=cluster.account(without=["patch deployments"])), status=1)
    reapd.once(rule)
    assert not web.is_down()

    reapctl.run("approve", asked(reapctl, web, 2))
    reapd.once()
    assert web.is_down()


def test_what_has_begun_is_finished_without_a_window_or_another_approval(cluster, reapd, reapctl, agent):
    cluster.bystanders(2)
    fenced = cluster.node("metal-1").unreachable()
    removed = cluster.node("other").unreachable()
    removed.set_finalizers("example.com/drain")
    removal = {"DeletionTimeout": "1s", "RemovableFinalizers": "example.com/drain", "MaxActions": 0}
    rules = (
        fencing(Approve="yes", NodeLabelSelector="kubernetes.io/hostname=metal-1"),
        ini.nodes("removal", Approve="yes", NodeLabelSelector="kubernetes.io/hostname=other", **removal),
    )
    reapd.start(NO_MASS_FAILURE, agent.section("metal-*"), *rules)

    reapctl.run("approve", asked(reapctl, fenced), asked(reapctl, removed))
    wait_until(lambda: tainted(fenced) and not removed.exists())

    reapd.reload(NO_MASS_FAILURE, agent.section("metal-*"), fencing(Approve="yes", Window=window(2, 3)))
    fenced.ready()
    wait_steps(reapctl, fenced, "fence withheld", "approve done", "fence done", "taint done", "untaint done")


def test_a_rule_acts_only_within_one_of_its_windows(cluster, reapd, reapctl):
    cluster.bystanders()
    cluster.deployment("shop/web").crash_loop()
    pod = cluster.stuck_pod("shop/api")
    cluster.node("metal-1").unreachable()
    closed = f"Window={window(5, 6)}\nWindow={window(2, 3)}\nWindow={window(-2, -1)}\n"
    reapd.start(ini.crash_loop() + closed, ini.stuck_pods() + closed, ini.nodes() + closed)

    wait_until(lambda: reapctl.guards() == dict.fromkeys(("web", "api", "metal-1"), "window"))
    opens = re.search(r"until (\S+Z)", reapctl.explain(pod)["message"])[1]
    assert abs(parse_time(opens) - time.time() - 7200) < 180
    assert cluster.written() == []

    reapd.reload(ini.crash_loop() + closed, ini.stuck_pods() + f"Window={window(-1, 1)}\n" + closed)
    wait_until(lambda: not pod.exists())
    assert cluster.down() == set()


def test_what_waits_is_done_when_the_window_opens(cluster, reapd, reapctl):
    pod = cluster.stuck_pod("shop/api")
    clock = SkipClock(reapd, wall=True)
    reapd.start(ini.stuck_pods(Window=window(1, 2)))
    opens = re.search(r"until (\S+Z)", reapctl.wait_verdict(pod, "withheld", "window")["message"])[1]

    clock.skip(int(parse_time(opens) - time.time()) - 3)
    reapd.reload()

    wait_until(lambda: not pod.exists())
    done = wait_until(lambda: reapctl.history(pod, result="done"))
    assert parse_time(done[0]["time"]) >= parse_time(opens)


def test_a_planned_pause_holds_only_in_its_time_and_outlives_other_pauses(cluster, reapd, reapctl):
    clock = SkipClock(reapd, wall=True)
    reapd.start(ini.stuck_pods())
    said = reapctl.run("pause", "--from", "1h", "--for", "4h", "--reason", "new switch").stdout
    assert "planned a pause" in said and "reapctl resume --planned" in said
    reapctl.run("pause")
    assert "will be paused" in reapctl.run("resume").stdout
    reapd.restart()
    assert "Planned pause" in reapctl.run("status").stdout
    [planned] = reapctl.status()["pauses"]
    assert abs(parse_time(planned["until"]) - parse_time(planned["from"]) - 4 * 3600) <= 1

    before = cluster.stuck_pod("shop/before")
    wait_until(lambda: not before.exists())
    clock.skip(3660)
    during = cluster.stuck_pod("shop/during")
    assert "new switch" in reapctl.wait_verdict(during, "withheld", "paused")["message"]
    clock.skip(4 * 3600)
    reapd.restart()
    wait_until(lambda: not during.exists())


def test_the_time_of_a_planned_pause_lies_ahead_and_the_plan_can_be_cancelled(cluster, reapctl):
    web = cluster.deployment("shop/web")
    earlier = datetime.now(timezone.utc) - timedelta(hours=1)
    for begins in (f"{earlier:%H:%M}", "tomorrow 23:59"):
        record = reapctl.json("pause", web, "--from", begins, "--for", "1h", env={"TZ": "UTC"})
        assert 22 * 3600 < parse_time(re.match(r"from (\S+)", record["message"])[1]) - time.time() < 48 * 3600
    assert "would have ended" in reapctl.run("pause", "--from", "2020-01-01", "--for", "1h", status=2).stderr
    reapctl.run("pause", "--from", "soon", status=2)

    reapctl.run("pause", web)
    reapctl.run("resume", web, "--planned")
    assert len(reapctl.history(action="resume")) == 2
    reapctl.run("resume", web)
    assert reapctl.run("resume").stdout == "Nothing is paused.\n"
