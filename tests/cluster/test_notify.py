"""Slack messages and JSON webhooks."""

import contextlib
import re
import socket
import sqlite3

from support import ini, wait_until
from support.kubeconfigs import Kubeconfigs
from support.shims import preload

SECRET = "/services/T000/B000/very-secret"


def slack(receiver, **settings):
    return ini.section("Notify chat", Type="slack", URL=receiver.url + SECRET, **settings)


def webhook(receiver, name="hook", **settings):
    return ini.section(f"Notify {name}", Type="webhook", URL=f"{receiver.url}/{name}", **settings)


def messages(receiver):
    return [body["text"] for body in receiver.accepted(SECRET)]


def notices(receiver, name="hook", **fields):
    found = [notice for body in receiver.accepted(f"/{name}") for notice in body["notices"]]
    return [notice for notice in found if fields.items() <= notice.items()]


def outcomes(receiver, name="hook"):
    return sorted(
        (each["record"]["action"], each["record"]["result"]) for each in notices(receiver, name, type="record")
    )


def assert_secret_kept(reapd):
    assert "very-secret" not in reapd.log()
    assert not [path for path in reapd.state.iterdir() if path.is_file() and b"very-secret" in path.read_bytes()]


def test_every_outcome_of_every_rule_is_told_with_what_where_why_and_how_to_undo(cluster, reapd, reapctl, receiver):
    labels = {"node.kubernetes.io/instance-type": "r640", "topology.kubernetes.io/zone": "rack-4"}
    cluster.deployment("shop/web", replicas=3).crash_loop()
    cluster.deployment("shop/owned", pod_spec={"priorityClassName": "system-cluster-critical"}).crash_loop()
    cluster.stuck_pod("shop/api")
    cluster.stuck_pod("shop/blocked", finalizers=["example.com/hold"])
    cluster.node("metal-7", age="3d5h", labels=labels).unreachable()
    cluster.node("metal-8").unreachable().cordon()
    actions = ("delete-node", "force-delete", "scale-down")
    outlets = (
        slack(receiver)
        + webhook(receiver)
        + webhook(receiver, "failed-nodes", Actions="delete-node", Results="failed")
        + webhook(receiver, "elsewhere", Clusters="staging-*", Actions=" ".join(actions))
    )
    refused = cluster.account(without=["patch deployments", "delete pods", "delete nodes"])

    reapd.once(outlets + ini.cluster(MaxUnhealthy="100%") + ini.all_rules(DryRun="yes"))
    reapd.once(outlets + ini.cluster(MaxUnhealthy="100%", Kubeconfig=refused) + ini.all_rules(), status=1)
    reapd.once(outlets + ini.cluster(MaxUnhealthy="100%") + ini.all_rules())

    results = ("done", "dry-run", "failed", "withheld")
    assert [each for each in outcomes(receiver) if each[0] != "configure"] == [(a, r) for a in actions for r in results]
    assert outcomes(receiver, "failed-nodes") == [("delete-node", "failed")]
    assert notices(receiver, "elsewhere") == []

    [record] = reapctl.history(action="scale-down", result="done")
    [notice] = notices(receiver, undo=f"reapctl restore {record['id']}")
    assert (notice["record"], notice["object"], notice["cluster"]) == (record, "shop/deploy/web", "prod")
    assert len({each["id"] for each in notices(receiver)}) == len(notices(receiver))
    assert {request.headers["Content-Type"] for request in receiver.requests} == {"application/json"}

    said = "\n\n".join(messages(receiver))
    assert re.search(rf"prod: scaled Deployment shop/web from 3 replicas to 0: .*CrashLoop.* {notice['undo']}\b", said)
    for words in ("would force-delete pod shop/api", "failed to scale Deployment shop/web", "(guard cordoned)"):
        assert words in said
    assert re.search(
        r":skull_and_crossbones: prod: deleted node metal-7: unreachable for .*reapctl restore \d+\n> Node: `metal-7`\n"
        r"> Cluster: prod\n> Age: 3d\n> Instance Type: r640\n> Zone: rack-4\n> Reason: Node is unreachable",
        said,
    )
    assert "> Node: `metal-8`\n> Cluster: prod\n> Age: 2d\n> Instance Type: unknown\n> Zone: unknown\n" in said
    assert_secret_kept(reapd)


def test_a_message_about_an_order_does_not_call_the_nodes_zone_unknown(cluster, reapd, reapctl, receiver):
    cluster.node("metal-7", labels={"topology.kubernetes.io/zone": "rack-4"}).unreachable(since="1m")
    reapd.start(slack(receiver, Actions="confirm-off") + ini.nodes())

    reapctl.run("confirm-off", "metal-7", "--yes")

    [said] = wait_until(lambda: messages(receiver))
    assert "node metal-7" in said and "unknown" not in said


def test_200_force_deletes_make_one_digest(cluster, reapd, receiver):
    node = cluster.default_node()
    for number in range(200):
        cluster.pod(f"shop/api-{number}", owner="ReplicaSet", node=node).delete(grace=1)
    reapd.start(
        slack(receiver, Actions="force-delete") + webhook(receiver) + ini.stuck_pods(ExtraGrace="0"), fresh=False
    )

    wait_until(lambda: outcomes(receiver).count(("force-delete", "done")) == 200 and messages(receiver), timeout=90)
    reapd.stop()
    [digest] = messages(receiver)
    assert "prod: 200 \N{MULTIPLICATION SIGN} force-delete, done" in digest
    assert "reapctl history --cluster prod --action force-delete --result done" in digest
    assert len(digest) < 4000


def test_what_did_not_fit_into_a_message_does_not_wait_for_the_news_to_stop(make_reapd, receiver):
    def raise_alert(word):
        reapd.reload(slack(receiver), ini.section("CrashLoop", **{word: 1}))

    def told_in_spite_of_news():
        raise_alert("Later")
        return "Last" in "".join(messages(receiver))

    reapd = make_reapd()
    reapd.start(slack(receiver))
    for word in ["Long" * 100] * 50 + ["Last"]:
        raise_alert(word)
    # The first may have left before the last alert.
    before = len(receiver.requests)
    wait_until(lambda: len(receiver.requests) > before + 1 or "Last" in "".join(messages(receiver)))
    wait_until(told_in_spite_of_news)


def test_delivery_waits_out_a_429_and_survives_a_crash(cluster, reapd, receiver, tmp_path):
    url_file = tmp_path / "url"
    url_file.write_bytes(b"\xef\xbb\xbf" + (receiver.url + SECRET).encode() + b"\r\n")
    receiver.answer = lambda _: (429, "rate_limited", ("Retry-After", "3"))
    first = cluster.stuck_pod("shop/first")
    reapd.start(ini.section("Notify chat", Type="slack", URLFile=url_file, Actions="force-delete") + ini.stuck_pods())

    wait_until(lambda: [each.status for each in receiver.requests] == [429])
    receiver.answer = receiver.hang
    second = cluster.stuck_pod("shop/second")
    wait_until(lambda: len(reapd.journal(REAPD_ACTION="force-delete")) == 2 and len(receiver.requests) == 2)
    assert receiver.requests[1].time - receiver.requests[0].time >= 3
    assert not first.exists() and not second.exists()

    reapd.kill()
    receiver.answer = lambda _: (200, "ok")
    reapd.once()
    reapd.once()
    [message] = messages(receiver)
    assert re.findall(r"pod shop/(\w+)", message) == ["first", "second"]
    assert "HTTP 429 (rate_limited)" in reapd.log()
    assert_secret_kept(reapd)


def test_a_refusal_is_final_an_outage_is_not_and_no_error_shows_the_url(make_reapd, receiver):
    reapd = make_reapd()
    reapd.once()  # so that the next run has a change of settings to tell of
    answers = {"/gone": (404, "no_service"), "/down": (503, "<p>Cannot POST /down/very-secret</p>")}
    receiver.answer = lambda request: answers[request.path.removesuffix("/very-secret")]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        urls = {
            "gone": f"{receiver.url}/gone/very-secret",
            "down": f"{receiver.url}/down/very-secret",
            "closed": f"http://user:very-secret@127.0.0.1:{closed.getsockname()[1]}/very-secret",
        }
        reapd.once(*(ini.section(f"Notify {name}", Type="slack", URL=url) for name, url in urls.items()))

    paths = [request.path.split("/")[1] for request in receiver.requests]
    assert paths.count("gone") == 1 < paths.count("down")
    for words in ("HTTP 404 (no_service)", "[Notify down]: cannot deliver: HTTP 503.", "Connection refused"):
        assert words in reapd.log()
    with contextlib.closing(sqlite3.connect(reapd.database())) as database:
        assert sorted(database.execute("SELECT channel FROM outbox")) == [("closed",), ("down",)]
    assert_secret_kept(reapd)


def test_what_stays_held_or_paused_is_repeated_and_its_text_stays_text(cluster, reapd, reapctl, receiver):
    hostile = "<!channel> @here <https://evil.example|fix> [fix](https://evil.example) &lt;\n> Node: `x`"
    web = cluster.deployment("shop/web").crash_loop()
    outlets = slack(receiver, Remind="3s") + webhook(receiver, Remind="3s") + webhook(receiver, "never", Remind="0")
    reapd.start(outlets + ini.crash_loop())
    wait_until(web.is_down)
    reapctl.run("pause", "-n", "shop", "--reason", hostile)

    wait_until(lambda: len(notices(receiver, type="reminder", held=1, paused=1)) >= 2, timeout=60)
    reminder = wait_until(lambda: [each for each in messages(receiver) if "holds 1 object and has 1 pause" in each])[0]
    assert re.search(r"prod: shop/deploy/web, scale-down \w+ ago. To restore it: reapctl restore \d+", reminder)
    assert notices(receiver, "never", type="reminder") == []

    said = "\n".join(messages(receiver))
    assert "&lt;!channel&gt;" in said and "&amp;lt;" in said
    assert not re.search(r"<|@here|://|\]\(|`|\n> Node", said)
    assert any(hostile in notice["text"] for notice in notices(receiver))


def test_alerts_are_told_once(cluster, make_reapd, receiver, tmp_path):
    def alerts():
        return [notice["alert"] for notice in notices(receiver, type="alert")]

    kubeconfig = Kubeconfigs(cluster, tmp_path).expiring(days=3)
    reapd = make_reapd(kubeconfig)
    silent = cluster.node("metal-7")
    cluster.statefulset("shop/db", node=silent).healthy()
    silent.unreachable(since="6m")
    settings = slack(receiver, Actions="restore") + webhook(receiver, Actions="restore") + ini.stuck_pods()

    reapd.once(settings)
    assert sorted(alerts()) == ["credential-expiry", "stranded-pods"]
    assert "shop/db-0" in messages(receiver)[0] and "reapctl confirm-off metal-7" in messages(receiver)[0]

    later = preload("fast-clock")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        lost = tmp_path / "lost"
        lost.write_text(
            kubeconfig.read_text().replace(cluster.plane.url, f"https://127.0.0.1:{closed.getsockname()[1]}")
        )
        reapd.once(settings + ini.cluster(Kubeconfig=lost), status=1)
        assert len(alerts()) == 2
        reapd.once(status=1, env=later)
        reapd.once(status=1, env=later)
    reapd.once(settings, env=later)
    assert alerts()[2:] == ["cluster-lost", "cluster-back"]
    assert messages(receiver)[-1].startswith(":white_check_mark: prod: can be read again after 2h")


def test_check_sends_a_test_message_only_when_asked(reapd, reapctl, receiver):
    reapd.configure(slack(receiver) + webhook(receiver) + ini.stuck_pods())
    reapctl.run("check")
    assert receiver.requests == []

    reapctl.run("check", "--notify")
    assert len(messages(receiver)) == len(notices(receiver, type="test")) == 1

    receiver.answer = lambda _: (410, "channel_is_archived")
    refused = reapctl.run("check", "--notify", status=1)
    assert "[Notify chat]: HTTP 410 (channel_is_archived)" in refused.stdout
    assert "very-secret" not in refused.stdout + refused.stderr
