"""reapctl report, the weekly summary, and one message for one incident."""

import html.parser
import shutil

import pytest

from support import ini, wait_until
from support.history import record, write_history
from support.skip_clock import SkipClock

HOSTILE = '<script>alert("x")</script>\x1b[2J'


def week(cluster="prod"):
    rows = [
        ("9d", "shop/deploy/old", "scale-down", {"held": 1}),
        ("8d", "shop/deploy/late", "scale-down"),
        ("6d", "shop/deploy/late", "restore"),
        ("5d2h", "shop/deploy/web", "scale-down", {"message": "3 of 3 pods in CrashLoopBackOff, 12 restarts"}),
        ("5d1h", "shop/deploy/web", "retry"),
        ("5d59m", "shop/deploy/web", "retry-failed"),
        ("5d5m", "shop/deploy/web", "retry"),
        ("5d", "shop/deploy/web", "restore"),
        ("4d20m", "blog/sts/db", "scale-down"),
        ("4d", "blog/sts/db", "restore", {"actor": "root"}),
        ("3d", "shop/deploy/api", "scale-down", {"result": "withheld", "guard": "shared-failure"}),
        ("2d23h", "shop/deploy/api", "recovered"),
        ("2d12m", "node/metal-7", "fence"),
        ("2d11m", "node/metal-7", "taint"),
        ("2d10m", "node/metal-7", "power-on"),
        ("2d", "node/metal-7", "untaint"),
        *((age, "node/metal-7", "failing") for age in ("6d", "4d", "2d13m")),
        ("1d5h", "node/healed-in-drain", "cordon"),
        ("1d4h", "node/healed-in-drain", "uncordon"),
        ("1d", "node/metal-9", "quarantine"),
        ("20h", "shop/pod/api-x2", "force-delete"),
        ("10h", "shop/cj/report", "suspend", {"result": "withheld", "guard": "approval"}),
        ("10h", "shop/cj/denied", "suspend", {"result": "withheld", "guard": "approval"}),
        ("9h", "shop/cj/denied", "deny"),
    ]
    for day in (3, 2):
        rows += [(f"{day}d9h", "shop/deploy/cart", "changed"), (f"{day}d8h55m", "shop/deploy/cart", "failing")]
        rows += [(f"{day}d8h", "shop/deploy/cart", "changed"), (f"{day}d7h", "shop/deploy/cart", "recovered")]
    for name in ("healed", "fixed", "broken"):
        rows += [("7h", f"test/deploy/{name}", "failing", {"detail": {"evidence": {"only_on": "metal-3"}}})]
        rows += [("6h", f"test/deploy/{name}", "scale-down", {"result": "dry-run"})]
    rows += [
        ("5h", "test/deploy/fixed", "changed"),
        *(("4h", f"test/deploy/{name}", "recovered") for name in ("healed", "fixed")),
    ]
    return [record(*row[:3], cluster=cluster, **(row[3] if row[3:] else {})) for row in rows]


@pytest.fixture
def site(make_reapd):
    made = make_reapd()
    made.start(fresh=False)
    made.stop()
    return made


def test_a_week_is_summed_up(site):
    write_history(site, week())
    report = site.ctl.json("report")

    totals = {key: count for key, count in report["totals"].items() if count}
    assert totals == {
        "stopped": 2,
        "brought_back": 2,
        "brought_back_by_others": 1,
        "retries": 2,
        "force_deleted": 1,
        "repaired": 1,
        "out_of_service": 2,
        "withheld": 3,
        "dry_runs": 3,
        "open": 3,
    }
    [prod] = report["clusters"]
    assert {
        each["object"]: (each["type"], each["seconds"] and round(each["seconds"] / 60), each["retries"])
        for each in prod["outages"]
    } == {
        "shop/deploy/late": ("stopped", 2880, 0),
        "shop/deploy/web": ("stopped", 120, 2),
        "blog/sts/db": ("stopped", 20, 0),
        "node/metal-7": ("repaired", 12, 0),
        "node/healed-in-drain": ("out-of-service", 60, 0),
        "node/metal-9": ("out-of-service", None, 0),
    }
    assert [round(each["seconds"] / 60) for each in prod["withheld"] if each["seconds"]] == [60]
    assert [(each["object"], each["state"]) for each in report["open"]] == [
        ("shop/deploy/old", "held"),
        ("node/metal-9", "in quarantine"),
        ("shop/cj/report", "waits for approval"),
    ]
    assert {each["type"]: each["object"] for each in report["findings"]} == {
        "failing-node": "node/metal-7",
        "crashes-on-one-node": "node/metal-3",
        "breaks-at-deploys": "shop/deploy/cart",
        "undone": "blog/sts/db",
    }
    assert [(each["count"], each["healed"], each["fixed"]) for each in report["dry_run"]] == [(3, 1, 1)]

    assert "brought back by reapd, after 2 retries" in site.ctl.run("report").stdout
    assert site.ctl.json("report", "--since", "1h")["totals"]["stopped"] == 0
    blog = site.ctl.run("report", "-n", "blog").stdout
    assert "blog/sts/db" in blog and "shop" not in blog and "metal" not in blog
    assert "no record at all" in site.ctl.run("report", "--cluster", "pord").stderr


def report_of(site, rows):
    write_history(site, [record(*row[:3], **(row[3] if row[3:] else {})) for row in rows])
    return site.ctl.json("report")


def test_an_outage_that_began_before_the_period_is_told_whole_and_is_not_joined_to_an_older_one(site):
    report = report_of(
        site,
        [
            ("9d", "shop/deploy/long", "scale-down"),
            *((age, "shop/deploy/long", "retry") for age in ("8d", "7d1h", "6d1h")),
            ("6d", "shop/deploy/long", "restore"),
            ("30d", "shop/deploy/adopted", "scale-down"),
            ("29d", "shop/deploy/adopted", "restore"),
            ("1d", "shop/deploy/adopted", "restore", {"actor": "root"}),
            ("7d20m", "node/metal-1", "cordon"),
            ("7d10m", "node/metal-1", "reboot"),
            ("7d5m", "node/metal-1", "untaint"),
            ("6d23h50m", "node/metal-1", "uncordon"),
            ("20d", "node/metal-2", "confirm-off"),
            ("19d", "node/metal-2", "recovered"),
            ("5h", "node/metal-2", "cordon"),
            ("4h", "node/metal-2", "uncordon"),
            ("3h", "shop/deploy/gone", "scale-down"),
            ("2h", "shop/deploy/gone", "released", {"actor": None, "message": "it was deleted"}),
        ],
    )
    assert {
        each["object"]: (each["type"], round(each["seconds"] / 60), each["retries"])
        for each in report["clusters"][0]["outages"]
    } == {
        "shop/deploy/long": ("stopped", 3 * 1440, 3),
        "node/metal-1": ("repaired", 30, 0),
        "node/metal-2": ("out-of-service", 60, 0),
        "shop/deploy/gone": ("stopped", 60, 0),
    }
    assert (report["totals"]["brought_back"], report["totals"]["brought_back_by_others"]) == (1, 1)
    assert "it was deleted" in site.ctl.run("report", "-o", "wide").stdout
    assert site.ctl.json("report", "--since", "60d")["totals"]["stopped"] == 3

    again = report_of(site, [("3d", "node/a", "delete-node"), ("2h", "node/a", "cordon"), ("1h", "node/a", "uncordon")])
    assert [each["type"] for each in again["clusters"][0]["outages"]] == ["out-of-service", "removed"]


def test_what_waits_for_a_person_stays_open_and_what_a_person_mended_did_not_heal_by_itself(site):
    report = report_of(
        site,
        [
            ("9d", "shop/deploy/asked", "scale-down", {"result": "withheld", "guard": "approval"}),
            ("3d", "node/flapping", "quarantine"),
            ("2d", "node/flapping", "recovered"),
            ("1d", "node/unsure", "fence", {"result": "unknown"}),
            ("9h", "node/mended", "quarantine"),
            ("8h50m", "node/mended", "restore", {"actor": "root"}),
            ("7h", "node/fenced", "fence", {"result": "dry-run"}),
            ("6h", "node/fenced", "fence", {"actor": "root"}),
            ("5h", "node/fenced", "recovered"),
            ("4h", "shop/deploy/made-anew", "scale-down", {"result": "withheld", "guard": "critical"}),
            ("2h", "shop/deploy/made-anew", "failing"),
            ("1h", "shop/deploy/made-anew", "recovered"),
        ],
    )
    assert [(each["object"], each["state"]) for each in report["open"]] == [
        ("shop/deploy/asked", "waits for approval"),
        ("node/flapping", "in quarantine"),
        ("node/unsure", "may be off"),
    ]
    assert report["findings"] == []
    assert [(each["healed"], each["fixed"]) for each in report["dry_run"]] == [(0, 1)]
    assert [each["seconds"] for each in report["clusters"][0]["withheld"]] == [None]


def test_a_node_whose_taint_was_removed_by_hand_is_back_once_it_has_recovered(site):
    by_hand = {"actor": "root"}
    report = report_of(
        site,
        [
            *((age, "node/twice", "confirm-off", by_hand) for age in ("5d", "2d")),
            ("4d", "node/twice", "recovered"),
            ("1d22h", "node/twice", "recovered"),
            ("1d21h", "node/twice", "untaint"),
            ("9h", "node/once", "fence"),
            ("8h59m", "node/once", "taint"),
            *((age, "node/once", "recovered") for age in ("8h", "2h")),
            ("50m", "node/relapsed", "taint"),
            ("40m", "node/relapsed", "recovered"),
            ("30m", "node/relapsed", "quarantine"),
            ("9m", "node/on-probation", "taint"),
            ("8m", "node/on-probation", "power-on"),
            ("1m", "node/on-probation", "recovered"),
        ],
    )
    assert [
        (each["object"], each["back"] and round(each["seconds"] / 3600), each["ended_by"])
        for each in report["clusters"][0]["outages"]
    ] == [
        ("node/on-probation", False, None),
        ("node/relapsed", False, None),
        ("node/once", 1, None),
        ("node/twice", 3, "reapd"),
        ("node/twice", 24, None),
    ]


def test_a_hold_that_is_known_only_from_its_annotations_is_open(cluster, reapd, reapctl):
    def held(*arguments):
        return {each["object"]: each["id"] for each in reapctl.json("report", *arguments)["open"]}

    web, gone = (cluster.deployment(name).crash_loop() for name in ("shop/web", "blog/gone"))
    reapd.once(ini.crash_loop())
    assert len(reapctl.json("report")["open"]) == 2 and all(held().values())
    shutil.rmtree(reapd.state)
    reapd.once()
    assert held() == {"shop/deploy/web": None, "blog/deploy/gone": None}
    assert list(held("-n", "shop")) == ["shop/deploy/web"] and not held("--cluster", "edge")
    assert "CrashLoopBackOff" in reapctl.run("report", "-o", "wide").stdout

    gone.delete()
    reapd.once()
    reapctl.run("restore", web)
    assert not held()


def test_a_request_for_approval_is_open_until_its_workload_is_deleted(cluster, reapd, reapctl):
    web = cluster.deployment("shop/web").crash_loop()
    reapd.start(ini.crash_loop(Approve="yes"))
    wait_until(lambda: [each["state"] for each in reapctl.json("report")["open"]] == ["waits for approval"])
    web.delete()
    wait_until(lambda: not reapctl.json("report")["open"])


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


def test_the_page_stands_alone_and_keeps_cluster_text_as_text(site):
    assert "nothing to do" in Page(site.ctl.run("report", "--html").stdout).text
    hostile = record("1h", f"shop/deploy/{HOSTILE}", "scale-down", message=HOSTILE, policy=HOSTILE, held=1)
    write_history(site, [*week(), *week("edge"), hostile])
    text = site.ctl.run("report", "--html").stdout
    page = Page(text)

    assert page.tags.count("details") == 2 and page.tags.count("rect") > 10
    assert not {"script", "img", "link", "iframe"} & set(page.tags) and not {"href", "src"} & page.attributes
    assert '<script>alert("x")</script>' in page.text and "\x1b" not in text + site.ctl.run("report").stdout


def test_the_summary_is_sent_once_a_week_and_a_team_gets_only_its_own(site, receiver):
    clock = SkipClock(site, wall=True)
    site.configure(
        *(
            ini.section(
                f"Notify {name}",
                URL=f"{receiver.url}/{name}",
                Report="weekly",
                Remind=0,
                Actions="fence",
                Namespaces=only,
            )
            for name, only in (("all", None), ("blog", "blog"))
        )
    )
    site.start(fresh=False)
    site.stop()
    write_history(site, [{**each, "time": each["time"] + 7 * 86400 * 10**6} for each in week()])
    site.start(fresh=False)
    clock.skip(7 * 86400)
    for _ in range(2):
        site.reload()
    [everything], [blog] = (wait_until(lambda path=path: receiver.accepted(path)) for path in ("/all", "/blog"))

    assert everything["text"].count("The last week") == 1 and "2 workloads stopped" in everything["text"]
    assert "node/metal-9: in quarantine" in everything["text"]
    assert "1 workload stopped" in blog["text"] and "shop" not in blog["text"] and "metal" not in blog["text"]


def skip_to_alert(clock, reapd, alert):
    """No further, since a message that is under way when the clock skips would time out, and be sent again."""
    clock.run_until(lambda: reapd.journal(REAPD_ALERT=alert))


def test_an_outage_that_several_workloads_share_is_one_message_and_one_when_it_is_over(cluster, reapd, receiver):
    workloads = [cluster.deployment(name).healthy() for name in ("blog/app", "shop/app-0", "shop/app-1", "shop/app-2")]
    channels = [
        ini.section(f"Notify {name}", URL=f"{receiver.url}/{name}", Results="withheld", Namespaces=only)
        for name, only in (("chat", None), ("shop", "shop"), ("mail", "mail"))
    ]
    reapd.once(ini.crash_loop(MinFailing=0), *channels)
    for each in workloads:
        each.crash_loop(since=0)
    clock = SkipClock(reapd)
    reapd.start()

    def messages(path="/chat"):
        return [each["text"] for each in receiver.accepted(path)]

    wait_until(lambda: len(reapd.ctl.history(result="withheld")) == 4)
    status = " ".join(reapd.ctl.run("status").stdout.split())
    assert (status.count("look for a common cause"), status.count("as for ")) == (1, 3)
    skip_to_alert(clock, reapd, "incident")
    [message] = wait_until(messages)
    assert "workloads began failing together" in message and "not scaling" not in message
    shop = ", ".join(f"shop/deploy/app-{number}" for number in range(3))
    assert f"blog/deploy/app, {shop}" in message
    [for_team] = wait_until(lambda: messages("/shop"))
    assert shop in for_team and "blog" not in for_team and "not scaling" not in for_team

    reapd.stop()
    for each in workloads:
        each.pods()[0].delete(grace=0)
        each.healthy()
    reapd.start()
    skip_to_alert(clock, reapd, "incident-over")
    wait_until(lambda: len(messages()) > 1 and len(messages("/shop")) > 1)
    [_, end], [_, end_for_team] = messages(), messages("/shop")
    assert "incident is over" in end and end.endswith(f"It affected blog/deploy/app, {shop}")
    assert end_for_team.endswith(f"It affected {shop}") and not messages("/mail")


def test_a_mass_failure_of_nodes_is_one_message_for_a_team_too(cluster, reapd, receiver):
    for name in ("blog/app", "shop/app-0", "shop/app-1"):
        cluster.deployment(name).crash_loop()
    for node in cluster.nodes(2):
        node.unreachable()
    channels = [
        ini.section(f"Notify {name}", URL=f"{receiver.url}/{name}", Results="withheld", Namespaces=only)
        for name, only in (("chat", None), ("shop", "shop"))
    ]
    clock = SkipClock(reapd)
    reapd.start(ini.crash_loop(), *channels)
    wait_until(lambda: len(reapd.ctl.history(result="withheld")) == 3)

    skip_to_alert(clock, reapd, "incident")
    wait_until(lambda: receiver.accepted("/chat") and receiver.accepted("/shop"))
    [for_all], [for_team] = ([each["text"] for each in receiver.accepted(path)] for path in ("/chat", "/shop"))
    assert "many nodes are not Ready" in for_all and "deploy" not in for_all
    assert "shop/deploy/app-0, shop/deploy/app-1. reapd holds back (guard mass-failure)" in for_team
    assert "blog" not in for_team and "not scaling" not in for_team


def test_a_rollout_whose_new_pod_crashes_shows_in_status_and_its_node_in_the_history(cluster, reapd, reapctl):
    web = cluster.deployment("shop/web", 2).healthy().set_image("registry.example/web:2")
    web.pods(1, image="registry.example/web:2")[0].bind(cluster.node("metal-3")).crash_loop()
    reapd.start(ini.crash_loop())

    wait_until(lambda: "its rollout is stuck: 1 of 3 pods are failing" in reapctl.run("status").stdout)
    assert reapctl.json("show", web)["evidence"]["only_on"] == "metal-3"
