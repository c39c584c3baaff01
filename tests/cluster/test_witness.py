"""Prometheus as the witness of which nodes are in use."""

import contextlib
import json
import threading
import time
from urllib.parse import unquote

import pytest

from support import ini, wait_until
from support.prometheus import PASSWORD, USER, Prometheus

pytestmark = pytest.mark.xdist_group("witness")

MINUTE = 60
ALWAYS = (-60 * MINUTE, 60 * MINUTE)
TOKEN = "s3cret-token"


def history():
    """What kube-state-metrics would have said of several clusters. It runs into the future, to outlast the tests."""
    now = int(time.time())
    pods = [
        ("prod", "spare", "DaemonSet", "", ALWAYS),
        ("prod", "static", "Node", "", ALWAYS),
        ("prod", "long-idle", "ReplicaSet", "", (-60 * MINUTE, -45 * MINUTE)),
        ("prod", "lately-busy", "ReplicaSet", "", (-60 * MINUTE, -10 * MINUTE)),
        ("prod", "brief-job", "Job", "", (-10 * MINUTE, -10 * MINUTE + 1)),
        ("prod", "long-done", "Job", ',pod="done"', ALWAYS),
        ("prod", "dead-busy", "ReplicaSet", "", ALWAYS),
        ("prod", "", "ReplicaSet", "", ALWAYS),
        ("other", "spare", "ReplicaSet", "", ALWAYS),
        ("young", "spare", "DaemonSet", "", (-2 * MINUTE, 60 * MINUTE)),
        ("gap", "spare", "DaemonSet", "", (-60 * MINUTE, -25 * MINUTE)),
        ("gap", "static", "Node", "", (-5 * MINUTE, 60 * MINUTE)),
        ("silent", "spare", "DaemonSet", "", (-60 * MINUTE, -10 * MINUTE)),
        ("renamed", "exporter", "ReplicaSet", ',exported_node="spare"', ALWAYS),
    ]
    return (
        "# TYPE kube_pod_info gauge\n"
        + "".join(
            f'kube_pod_info{{cluster="{cluster}",node="{node}",created_by_kind="{kind}"{more}}} 1 {now + offset}\n'
            for cluster, node, kind, more, span in pods
            for offset in range(*span, MINUTE)
        )
        + "# TYPE kube_pod_status_phase gauge\n"
        + "".join(
            f'kube_pod_status_phase{{cluster="prod",pod="done",phase="Succeeded"}} 1 {now + offset}\n'
            for offset in range(*ALWAYS, MINUTE)
        )
    )


@pytest.fixture(scope="module")
def prometheus(control_plane):
    with contextlib.closing(Prometheus(control_plane.directory, history=history())) as server:
        yield server


@pytest.fixture
def direct(prometheus, tmp_path):
    """Settings for the real server, with its password in a file as Windows would save it."""
    (tmp_path / "password").write_bytes(b"\xef\xbb\xbf" + PASSWORD.encode() + b"\r\n")
    login = {"PrometheusUser": USER, "PrometheusPasswordFile": tmp_path / "password"}
    return {"PrometheusURL": prometheus.url + "/", "PrometheusCAFile": prometheus.authority, **login}


@pytest.fixture
def gateway(prometheus, receiver, tmp_path):
    """A proxy that wants a bearer token, as Prometheus itself cannot. `settings` lead to it."""

    def forward(request):
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, "who?"
        return prometheus.get(request.path.removeprefix("/gateway"))

    (tmp_path / "token").write_text(TOKEN + "\n")
    receiver.answer = receiver.forward = forward
    receiver.settings = {"PrometheusURL": receiver.url + "/gateway", "PrometheusTokenFile": tmp_path / "token"}
    return receiver


def witnessed(settings, source="prod", **rule):
    cluster = ini.cluster(**{"MaxUnhealthy": "100%", "PrometheusSelector": f'cluster="{source}"', **settings})
    return cluster + ini.nodes(**{"Reap": "unreachable empty", "MinEmptyDuration": "30m", "MaxActions": 0, **rule})


def test_a_node_that_prometheus_saw_in_use_is_kept(cluster, reapd, reapctl, direct):
    unused = {"spare", "static", "long-idle", "long-done", "never-seen"}
    for name in (*unused, "lately-busy", "brief-job"):
        cluster.node(name)
    cluster.node("dead-busy").unreachable()
    cluster.node("dead-idle").unreachable()
    cluster.pod("shop/unscraped", node=cluster.node("just-taken")).healthy()
    kept = dict.fromkeys(("lately-busy", "brief-job", "dead-busy"), "prometheus")

    reapd.once(witnessed(direct, DryRun="yes"))
    assert {record["name"] for record in reapctl.history(result="dry-run")} == {*unused, "dead-idle"}
    assert (reapctl.guards(), cluster.written()) == (kept, [])
    explained = reapctl.explain("node/lately-busy")
    assert (explained["verdict"], explained["guard"]) == ("withheld", "prometheus")
    assert reapctl.verdict("node/spare") == "due"

    reapd.once(witnessed(direct))
    assert cluster.node_names() == {*kept, "just-taken"}

    # Each policy has its own span.
    reapd.once(
        witnessed(direct, Reap="unreachable") + ini.nodes("hasty", Reap="empty", MinEmptyDuration="1m", MaxActions=0)
    )
    assert cluster.node_names() == {"dead-busy", "just-taken"}
    assert PASSWORD not in reapd.log()


def test_time_that_prometheus_did_not_see_does_not_count_as_empty(cluster, reapd, direct):
    spare = cluster.node("spare")
    for source in ("young", "gap", "other"):
        reapd.once(witnessed(direct, source))
        assert spare.exists(), source
    reapd.once(witnessed(direct, "young", MinEmptyDuration="1m"))
    assert not spare.exists()


def test_without_a_sound_answer_no_node_is_removed(cluster, reapd, reapctl, direct, gateway, tmp_path):
    def assert_withheld(configuration, words):
        name = f"dead-{len(cluster.node_names())}"
        cluster.node(name).unreachable()
        reapd.once(configuration)
        [record] = reapctl.history(f"node/{name}")
        assert (record["result"], record["guard"], cluster.written()) == ("withheld", "prometheus", [])
        assert words in record["message"]

    def marked(**marks):
        return lambda request: (200, json.dumps({**json.loads(gateway.forward(request)[1]), **marks}))

    def success(**data):
        return lambda _: (200, json.dumps({"status": "success", "data": data}))

    (tmp_path / "wrong").write_text("not-the-password\n")
    (tmp_path / "two-lines").write_text("not-the-password\nnor-this\n")
    for source in ("absent", "silent", "renamed"):
        assert_withheld(witnessed(direct, source), "has no kube_pod_info")
    for change, words in [
        ({"PrometheusPasswordFile": tmp_path / "wrong"}, "HTTP 401"),
        ({"PrometheusPasswordFile": tmp_path / "missing"}, str(tmp_path / "missing")),
        ({"PrometheusPasswordFile": tmp_path / "two-lines"}, "must hold the password on one line"),
        ({"PrometheusCAFile": None}, "certificate"),
        ({"PrometheusCAFile": tmp_path / "wrong"}, "holds no PEM certificate"),
        ({"PrometheusCAFile": tmp_path / "missing"}, str(tmp_path / "missing")),
        ({"PrometheusSelector": 'cluster=~"("'}, "refused the query"),
    ]:
        assert_withheld(witnessed({**direct, **change}), words)
    for gateway.answer, words in [
        (marked(warnings=["one store is down"]), "one store is down"),
        (marked(isPartial=True), "marks its answer as partial"),
        (lambda _: (200, "<html>Sign in</html>"), "not Prometheus's query API"),
        (success(resultType="vector"), "not Prometheus's query API"),
        (success(resultType="matrix", result=[]), "not Prometheus's query API"),
        (lambda _: (403, ""), "check the credentials"),
        (success(resultType="vector", result=[]), "has no kube_pod_info{} with"),
    ]:
        assert_withheld(witnessed({**gateway.settings, "PrometheusSelector": None}), words)
    assert_withheld(witnessed({**gateway.settings, "PrometheusTokenFile": tmp_path / "two-lines"}), "token and nothing")
    gateway.answer = gateway.hang
    assert_withheld(witnessed({**gateway.settings, "PrometheusTimeout": "200ms"}), "cannot ask Prometheus")
    assert not any(secret in reapd.log() for secret in (TOKEN, PASSWORD, "not-the-password"))

    gateway.answer = gateway.forward
    reapd.once(witnessed(gateway.settings))
    assert cluster.node_names() == set()


@pytest.mark.parametrize("second_answer", ["names it", "fails"])
def test_a_removal_asks_anew(cluster, reapd, gateway, second_answer):
    def change_its_mind(request):
        if len(gateway.requests) == 1:
            return gateway.forward(request)
        request.path = request.path.replace("prod", "other")
        return gateway.forward(request) if second_answer == "names it" else (503, "")

    spare = cluster.node("spare")
    gateway.answer = change_its_mind
    reapd.once(witnessed(gateway.settings))
    assert (spare.exists(), len(gateway.requests)) == (True, 2)
    pods = 'kube_pod_info{created_by_kind!="DaemonSet",created_by_kind!="Node",cluster="prod"}'
    assert f"max_over_time((count by (node) ({pods} unless " in unquote(gateway.requests[0].path)


def test_the_daemon_follows_prometheus_and_does_not_wait_for_it(cluster, reapd, reapctl, gateway):
    dead = cluster.node("dead-idle").unreachable()
    used = cluster.node("used")
    tenant = cluster.pod("shop/api", node=used).healthy()
    stuck = cluster.stuck_pod("shop/stuck", node=used)

    gateway.answer = gateway.hang
    reapd.start(witnessed(gateway.settings) + ini.stuck_pods())
    wait_until(lambda: not stuck.exists())
    assert reapctl.verdict(dead) == "waiting"
    assert reapctl.history(result="withheld") == []

    gateway.answer = lambda _: (502, "")
    reapd.reload(witnessed(gateway.settings, MinEmptyDuration="5s", Reap="unreachable"))
    reapctl.wait_verdict(dead, "withheld", "prometheus")
    assert "HTTP 502" in reapctl.run("status").stdout
    gateway.answer = gateway.forward
    wait_until(lambda: not dead.exists())

    # Prometheus never saw this pod, but reapd did.
    spare = cluster.node("spare")
    tenant.delete(grace=0)
    reapd.reload(witnessed(gateway.settings))
    wait_until(lambda: not spare.exists())
    reapctl.wait_verdict(used, "waiting")


def test_without_a_span_only_the_present_counts(cluster, reapd, direct):
    for name in ("lately-busy", "dead-busy"):
        cluster.node(name).unreachable()
    reapd.once(witnessed(direct, MinEmptyDuration="0s") + ini.nodes("same-span", MinEmptyDuration="0s", DryRun="yes"))
    assert cluster.node_names() == {"dead-busy"}


def test_an_answer_under_settings_that_a_reload_has_replaced_removes_nothing(cluster, reapd, reapctl, gateway):
    def late(request):
        if len(gateway.requests) > 1 and "prod" in request.path:
            reloaded.wait()
        return gateway.forward(request)

    spare = cluster.node("spare")
    gateway.answer = late
    for change in ({"source": "other"}, {"source": "other", "MinEmptyDuration": "20m"}):
        reloaded = threading.Event()
        gateway.requests.clear()
        reapd.start(witnessed(gateway.settings))
        wait_until(lambda: len(gateway.requests) == 2)
        reapd.reload(witnessed(gateway.settings, **change))
        wait_until(lambda: len(gateway.requests) == 3)
        reloaded.set()
        wait_until(lambda: gateway.requests[1].status)
        reapctl.wait_verdict(spare, "withheld", "prometheus")
        reapd.stop()
    assert cluster.written() == []


def test_check_tries_the_query(reapd, reapctl, direct):
    for source, status, words in [
        ("prod", 0, "it saw 3 nodes in use during the last 30m"),
        ("young", 0, "it lacks data for part of the last 30m"),
        ("absent", 1, "has no kube_pod_info"),
    ]:
        reapd.configure(witnessed(direct, source) + ini.nodes("same-span", MinEmptyDuration="30m"))
        assert reapctl.run("check", status=status).stdout.count(words) == 1
