"""Links and servers that fail. reapd never acts on a wrong view, and is current again soon after the fault ends."""

import itertools
import json
import socket
from urllib.parse import urlencode

import pytest

from support import ini, wait_until
from support.paths import ROOT
from support.proxy import (
    Exchange,
    about,
    anything,
    drop,
    fall_silent,
    hang,
    in_json,
    lists,
    preceded_by,
    refuse,
    reply,
    repoint,
    rewrite,
    status,
    truncate,
    watches,
    writes,
)
from support.skip_clock import SkipClock

WATCHED_KINDS = 8  # for [StuckPods]: namespaces, nodes, pods, and the five kinds that own pods
PROTOBUF = "application/vnd.kubernetes.protobuf"
EXPIRED_EVENT = (ROOT / "tests/data/wire/expired.pb").read_bytes()


class Site:
    """reapd on one cluster, with a clock that the test can move."""

    def __init__(self, cluster, reapd):
        self.cluster, self.reapd = cluster, reapd
        self.clock = SkipClock(reapd)
        self._numbers = itertools.count(1)
        reapd.configure(ini.stuck_pods())
        # First in every list: a watch resumes only where the list begins with an object that reapd knows.
        cluster.pod("a/first").healthy()

    def status(self):
        return self.reapd.ctl.status()

    def wait_error(self, words, step=0):
        """Until reapd says that its view is not current, and why."""
        __tracebackhide__ = True
        self.clock.run_until(lambda: words in (self.status()["error"] or ""), step)
        assert not self.status()["fresh"]

    def stuck_pod(self):
        return self.cluster.stuck_pod(f"shop/stuck-{next(self._numbers)}")

    def recovers(self, *pods):
        """Skips the longest backoff once. How long it really takes is measured by `tools/bench recovery`."""
        __tracebackhide__ = True
        self.clock.skip(10)
        self.reapd.wait_fresh()
        for pod in pods or [self.stuck_pod()]:
            wait_until(lambda pod=pod: not pod.exists())
            # The server logs a write only after it has made it.
            wait_until(lambda pod=pod: f"delete pods {pod.namespace}/{pod.name}" in self.cluster.written())


@pytest.fixture
def site(cluster, proxy, make_reapd):
    return Site(cluster, make_reapd(proxy.kubeconfig()))


@pytest.fixture
def closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"https://127.0.0.1:{unused.getsockname()[1]}"


def with_query(then=Exchange.relay, **changes):
    def fault(exchange):
        exchange.target = f"{exchange.path}?{urlencode({**exchange.query, **changes})}"
        then(exchange)

    return fault


def later_pages(exchange):
    return "continue" in exchange.query


def from_cache(exchange):
    return exchange.is_list and exchange.query.get("resourceVersion") == "0"


def late_events(exchange):
    response = exchange.forward()
    exchange.begin(response.status, response.getheaders())
    exchange.sleep(0.2)
    while data := response.read1(65536):
        exchange.send(data)


def pod_watch(proxy):
    return wait_until(lambda: proxy.open_watches("pods"))[-1]


def watched_kinds(proxy):
    """A watch that reapd has given up stays open in the proxy until its next event, so a kind may have two."""
    return {each.resource for each in proxy.open_watches()}


def end_with(watch, data):
    watch.send(data)
    watch.cut()


def watch_event(event):
    return json.dumps(event).encode() + b"\n"


def endless(code, start, filler):
    def fault(exchange):
        exchange.begin(code, [("Content-Type", "application/json")])
        exchange.send(start)
        while True:
            exchange.send(filler * 65536)

    return fault


def test_a_list_is_read_in_pages_and_starts_over_when_they_expire(cluster, proxy, site):
    gone, *_ = [cluster.pod(f"b/pod-{number}").healthy() for number in range(4)]
    last = site.stuck_pod()

    def expire(exchange):
        gone.delete(grace=0)
        refuse(410, "Expired")(exchange)

    proxy.on(from_cache, refuse(504, "Timeout"))
    proxy.on(later_pages, expire, skip=1)
    proxy.on(lists("pods"), with_query(limit=2), times=None)
    site.reapd.start()

    wait_until(lambda: not last.exists())
    _, cached, *pages = proxy.seen(lists("pods"))
    assert from_cache(cached)
    assert [later_pages(page) for page in pages] == [False, True, True, False, True, True]
    assert {page.query["limit"] for page in pages} == {"500"}
    assert not any("resourceVersion" in page.query for page in pages)
    assert proxy.seen(writes())[0].received > pages[-1].received
    wait_until(lambda: site.status()["counts"]["pods"] == 4)


def test_a_long_first_list_comes_from_the_cache_and_is_current_only_when_it_has_caught_up(cluster, proxy, site):
    gone, *_ = [cluster.pod(f"b/pod-{number}").healthy() for number in range(4)]
    earlier = cluster.plane.api.get("/api/v1/pods")["metadata"]["resourceVersion"]
    gone.delete(grace=0)
    proxy.on(from_cache, with_query(resourceVersion=earlier, resourceVersionMatch="Exact"))
    proxy.on(lists("pods"), with_query(limit=2))
    proxy.on(watches("pods"), late_events)
    site.reapd.start()

    assert [from_cache(each) for each in proxy.seen(lists("pods"))] == [False, True]
    assert pod_watch(proxy).query["resourceVersion"] == earlier
    wait_until(lambda: "the view is current" in site.reapd.log())
    assert "the view is current, with 4 pods" in site.reapd.log()


def test_pages_that_are_too_slow_for_their_watch_are_never_current_and_give_way_to_the_cache(cluster, proxy, site):
    for number in range(11):
        cluster.pod(f"b/pod-{number}").healthy()

    def slow(_):
        site.clock.skip(10)

    def too_old(exchange):
        wait_until(lambda: "pods" in site.status()["error"])  # the other watches have got over the time that passed
        exchange.begin(200, [("Content-Type", PROTOBUF)])
        exchange.sleep(0.2)
        exchange.send(EXPIRED_EVENT)

    proxy.on(from_cache, refuse(504, "Timeout"))
    proxy.on(later_pages, preceded_by(slow, with_query(limit=1)), times=None)
    proxy.on(lists("pods"), with_query(limit=1), times=None)
    proxy.on(watches("pods"), too_old)
    site.reapd.start(fresh=False)

    wait_until(lambda: len(proxy.seen(watches("pods"))) == 2)
    wait_until(lambda: "the view is current" in site.reapd.log())
    assert [from_cache(each) for each in proxy.seen(lists("pods"))[-2:]] == [False, True]
    site.reapd.wait_fresh()
    assert site.reapd.log().count("the view is current") == 1


# Neighbours give different messages, so that each is seen to have been met.
BAD_LISTS = [
    ("it is cut short", rewrite(lambda body: body[:-200])),
    ("closed in the middle", truncate),
    ("it is cut short", in_json(rewrite(lambda body: body[:-200]))),
    ("and got text/html", reply(200, b"<html>Please sign in</html>", "text/html")),
    ("it is cut short", reply(200, b"", PROTOBUF)),
    ("something that has no kind", reply(200, {})),
    ("got the kind NodeList", reply(200, {"kind": "NodeList", "metadata": {"resourceVersion": "1"}, "items": []})),
    ("the list has no items", reply(200, {"kind": "PodList", "metadata": {"resourceVersion": "1"}})),
    ("do not end", reply(200, {"kind": "PodList", "metadata": {"resourceVersion": "1", "continue": "x"}, "items": []})),
    ("larger than 16 MiB", endless(200, b'{"kind":"PodList","items":[{"a":"', b"x")),
    ("nested too deeply", endless(200, b'{"kind":"PodList","items":[{"a":', b"[")),
    ("(HTTP 502)", endless(502, b"<html>", b" ")),
    ("(HTTP 404)", reply(404, b"404 page not found", "text/plain")),
    ("redirect, which is not followed", reply(302, b"", headers={"Location": "/login"})),
    ("etcd is away (HTTP 500)", reply(500, status(500, message="etcd is away"))),
]


def test_a_bad_list_is_an_error_and_never_an_empty_cluster(cluster, proxy, site):
    node = cluster.default_node()
    site.reapd.start(ini.stuck_pods(), ini.nodes(Reap="empty", MinEmptyDuration=0))
    rule = proxy.on(lists("pods"), drop, times=None)
    end_with(pod_watch(proxy), EXPIRED_EVENT)
    site.wait_error("closed before a reply")
    stuck = site.stuck_pod()
    cluster.pod("shop/z").healthy()

    for words, rule.fault in BAD_LISTS:
        site.wait_error(words, step=10)
        assert site.status()["counts"]["pods"] >= 1
    assert proxy.seen(writes()) == []

    rule.remove()
    site.recovers(stuck)
    assert node.exists()
    assert cluster.written() == [f"delete pods shop/{stuck.name}"]


def test_once_fails_on_a_list_that_is_cut_short_and_uses_none_of_it(cluster, proxy, site):
    site.stuck_pod()
    cluster.pod("shop/z").healthy()
    proxy.on(lists("pods"), rewrite(lambda body: body[:-200]))

    assert "cut short" in site.reapd.once(status=1).stderr
    assert cluster.written() == []


def test_an_error_inside_a_watch_resumes_it_or_lists_again(cluster, proxy, site):
    proxy.on(watches("pods"), in_json(), times=None)
    site.reapd.start()
    too_large = status(504, "Timeout", details={"causes": [{"reason": "ResourceVersionTooLarge"}]})

    for data, new_lists in [
        (watch_event({"type": "ERROR", "object": status(500)}), 0),
        (watch_event({"type": "ERROR", "object": status(429)}), 0),
        (b'{"type":"ADDED","object":{"kind":"Pod","metadata":{"na', 0),
        (watch_event({"type": "ERROR", "object": status(410, "Expired")}), 1),
        (watch_event({"type": "ERROR", "object": too_large}), 1),
        (watch_event({"type": "DELETED", "object": {}}), 1),
        (b"<html>Bad gateway</html>", 1),
    ]:
        before, watch = len(proxy.seen(lists())), pod_watch(proxy)
        asked = len(proxy.seen(about("pods")))
        end_with(watch, data)
        # Only the backoff is skipped: a list that timed out would be made twice.
        site.clock.run_until(lambda asked=asked: len(proxy.seen(about("pods"))) > asked, step=2)
        wait_until(lambda watch=watch: proxy.open_watches("pods") not in ([], [watch]))
        pod = site.stuck_pod()
        wait_until(lambda pod=pod: not pod.exists())
        wait_until(lambda: site.status()["counts"]["pods"] == 1)  # or its last event could mix with the next data
        assert len(proxy.seen(lists())) - before == new_lists, data


def test_a_watch_is_renewed_from_its_bookmark_without_a_gap(cluster, proxy, site):
    drained = []

    def brief(exchange):
        """The server sends a bookmark two seconds before it ends a watch."""
        response = exchange.forward()
        exchange.begin(response.status, response.getheaders())
        elsewhere = cluster.pod("a/elsewhere").get()["metadata"]["resourceVersion"]
        body = response.read()
        exchange.send(body)
        drained.append((exchange, elsewhere, b"BOOKMARK" in body))
        exchange.sleep()

    cluster.namespace("shop")
    proxy.on(watches("pods"), with_query(brief, timeoutSeconds=6))
    site.reapd.start(ini.stuck_pods(), ini.cluster(Namespaces="shop"))
    wait_until(lambda: drained)
    watch, version, bookmarked = drained[0]
    assert 60 <= int(watch.query["timeoutSeconds"]) <= 90

    site.clock.skip(50)
    watch.end()
    watch.cut()

    renewal = wait_until(lambda: proxy.seen(watches("pods"))[1:])[0]
    assert bookmarked
    assert int(renewal.query["resourceVersion"]) >= int(version) > int(watch.query["resourceVersion"])
    assert proxy.seen(about("pods"))[1:] == [watch, renewal], "neither a list nor a check came between them"
    site.recovers()


@pytest.mark.parametrize("ending", ["silence", "silence that hid a change", "cut"])
def test_a_watch_with_bookmarks_is_long_and_is_checked_and_renewed_when_they_stop(cluster, proxy, site, ending):
    def scripted(exchange):
        exchange.ends = site.clock.now() + int(exchange.query["timeoutSeconds"])
        exchange.begin(200, [("Content-Type", "application/json")])
        if exchange.resource in hidden:
            exchange.send(watch_event({"type": "ADDED", "object": hidden.pop(exchange.resource)}))
        exchange.sleep()

    def latest(resource):
        return proxy.seen(watches(resource))[-1]

    def lasts(resource):
        return int(latest(resource).query["timeoutSeconds"])

    def let_pass(seconds, step=5):
        for _ in range(seconds // step):
            site.clock.skip(step)
            for watch in [each for each in proxy.open_watches() if each.ends < site.clock.now() + 5]:
                watch.end()
                watch.cut()
                wait_until(lambda watch=watch: latest(watch.resource) is not watch and latest(watch.resource).streaming)
            site.status()

    def bookmark(*resources):
        version = cluster.namespace(f"n{len(proxy.exchanges)}").get()["metadata"]["resourceVersion"]
        for resource in resources:
            mark = {"kind": resource[:-1].title(), "metadata": {"resourceVersion": version}}
            latest(resource).send(watch_event({"type": "BOOKMARK", "object": mark}))
        site.status()
        return version

    kinds, hidden = ["pods", "nodes", "jobs"], {}
    # Any of them may get the longest watch, and a check that finds no object leaves nothing to catch up with.
    cluster.job("a/job", spec={"suspend": True})
    # Short watches end together only if they begin in the same 30 s. A first run tells when the next 30 s begin.
    site.reapd.start()
    site.clock.skip(lasts("pods") - 60)
    site.reapd.stop()
    proxy.exchanges.clear()

    proxy.on(watches(), scripted, times=None)
    site.reapd.start(ini.stuck_pods(), ini.daemon(LogLevel="debug"))
    bookmark(*kinds)
    while len(proxy.seen(watches())) < 2 * WATCHED_KINDS:
        let_pass(5)
    first, second, resource = sorted(kinds, key=lasts)
    assert [lasts(each) - lasts(first) for each in (second, resource)] == pytest.approx([90, 180], abs=10)
    assert 60 <= lasts("replicasets") <= 90, "it has had no bookmark"

    long = latest(resource)
    let_pass(40)
    bookmark(*kinds)
    let_pass(40)
    bookmark(first, second)
    version = bookmark(resource)
    let_pass(50)
    bookmark(first, second)
    assert latest(resource) is long

    if "change" in ending:
        metadata = {"name": "new", "namespace": "a", "uid": "new", "resourceVersion": version}
        hidden[resource] = {"kind": resource[:-1].title(), "metadata": metadata}
    if ending == "cut":
        long.cut()
    else:
        long.streaming = False
        # Real time passes too, and one large step could jump over the few seconds that a renewal may take.
        asked = len(proxy.seen(about(resource)))
        for _ in range(20):
            if len(proxy.seen(about(resource))) == asked:
                let_pass(1, step=1)
    wait_until(lambda: latest(resource) is not long)
    probe, renewal = proxy.seen(about(resource))[-2:]
    assert probe.query == {"limit": "1"} and int(renewal.query["resourceVersion"]) >= int(version)
    assert (lasts(resource) == 15) == (ending != "cut"), "its end shows soon whether it is silent too"
    if "change" in ending:
        wait_until(lambda: f"/{resource}: the watch is catching up" in site.reapd.log())
        site.reapd.wait_fresh()
    else:
        assert f"/{resource}: " not in site.reapd.log(), "there was no gap"


def test_connections_that_a_balancer_cuts_are_resumed_without_a_new_list(cluster, make_relay, make_reapd):
    relay = make_relay(cluster)
    site = Site(cluster, make_reapd(relay.kubeconfig()))
    gone = cluster.pod("shop/gone").healthy()
    site.reapd.start(ini.all_rules())
    cluster.forget_requests()

    relay.stall()
    gone.delete(grace=0)
    stuck = site.stuck_pod()
    relay.cut()

    site.recovers(stuck)
    wait_until(lambda: site.status()["counts"]["pods"] == 1)
    assert [each.uri for each in cluster.requests() if "limit=500" in each.uri and each.resource != "services"] == []


def test_a_silent_connection_is_noticed_and_resumed_without_a_new_list(cluster, make_relay, make_reapd):
    relay = make_relay(cluster)
    site = Site(cluster, make_reapd(relay.kubeconfig()))
    site.reapd.start()
    cluster.forget_requests()

    relay.stall()
    stuck = site.stuck_pod()
    site.clock.skip(55)
    assert stuck.exists()
    site.clock.skip(45)  # the longest watch lasts 90 s, and is given 10 s more

    wait_until(lambda: not stuck.exists())
    assert [each.uri for each in cluster.requests() if "limit=500" in each.uri and each.resource != "services"] == []


def test_nothing_is_done_on_what_a_silent_watch_last_showed(cluster, proxy, site):
    web = cluster.deployment("shop/web").crash_loop(since=0)
    node = cluster.node("metal-1").unreachable(since=0)
    pod = cluster.stuck_pod("shop/api", overdue=0)
    cluster.nodes(5, prefix="spare")
    silence = proxy.on(watches(), fall_silent, times=None)
    site.reapd.start(
        ini.crash_loop(MinFailing="45s"), ini.stuck_pods(ExtraGrace="45s"), ini.nodes(DeletionTimeout="45s")
    )
    assert [site.reapd.ctl.verdict(each) for each in (web, node, pod)] == ["waiting"] * 3

    web.healthy(since=0)
    node.ready()
    pod.label({"reapd/ignore": "true"})
    before = len(proxy.exchanges)
    proxy.date_shift = 55
    site.clock.skip(55)
    wait_until(lambda: {"web", "api", "metal-1"} <= {each.name for each in proxy.exchanges[before:]})
    wait_until(lambda: not site.reapd.ctl.history(result="unknown"))

    silence.remove()
    site.clock.skip(45)
    site.recovers()
    assert (site.reapd.ctl.verdict(node), site.reapd.ctl.verdict(pod)) == ("healthy", "ignored")
    # A force-delete is not preceded by a read: it is conditional on the version that was judged.
    assert [str(each) for each in cluster.writes() if each.code != 409] == ["delete pods shop/stuck-1"]
    assert [str(each) for each in cluster.writes() if each.code == 409] == ["delete pods shop/api"]
    assert site.reapd.ctl.history(result="failed") == []


def test_a_server_that_stops_answering_is_tried_for_ever(cluster, make_relay, make_reapd):
    relay = make_relay(cluster)
    site = Site(cluster, make_reapd(relay.kubeconfig()))
    relay.black_hole = True
    site.reapd.start(fresh=False)
    site.wait_error("timed out connecting", step=5)
    assert not site.status()["connected"]
    site.clock.run_until(lambda: len(relay.pipes) > 12, step=11)
    stuck = site.stuck_pod()

    relay.black_hole = False
    site.clock.skip(10)  # for the attempt that is still under way

    site.recovers(stuck)


def test_a_list_that_stalls_is_given_up(proxy, site):
    def stall(exchange):
        response = exchange.forward()
        exchange.begin(response.status, response.getheaders())
        exchange.send(response.read()[:-200])
        exchange.sleep()

    stuck = site.stuck_pod()
    site.cluster.pod("shop/z").healthy()
    rule = proxy.on(lists("pods"), stall, times=None)
    site.reapd.start(fresh=False)
    wait_until(lambda: site.status()["counts"]["pods"] == 2)
    site.clock.skip(15)
    wait_until(lambda: rule.hits == 2)
    assert stuck.exists()

    rule.remove()
    site.clock.skip(30)  # each list that stalls is given twice as long as the last
    site.recovers(stuck)


def test_retry_after_is_obeyed(cluster, proxy, site):
    throttle = refuse(429, "TooManyRequests", {"Retry-After": "2"})
    stuck = site.stuck_pod()
    proxy.on(lists("pods"), throttle)
    proxy.on(writes("pods"), throttle)

    site.reapd.once()

    assert not stuck.exists()
    for match in (lists("pods"), writes("pods")):
        refused, served = proxy.seen(match)
        assert served.received - refused.received >= 2
    assert [record["result"] for record in site.reapd.ctl.history(action="force-delete")] == ["done"]


@pytest.mark.parametrize("code", [401, 429, 503])
def test_a_server_that_refuses_everything_for_a_while(proxy, site, code):
    site.reapd.start()
    rule = proxy.on(anything, refuse(code, headers={"Retry-After": "3600"} if code == 429 else {}), times=None)
    proxy.cut()
    site.wait_error(f"HTTP {code}")
    stuck = site.stuck_pod()
    site.clock.run_until(lambda: rule.hits > 40, step=10)
    assert proxy.seen(writes()) == []

    rule.remove()

    site.recovers(stuck)
    assert len(proxy.seen(lists("pods"))) == 1


def test_one_forbidden_resource_withholds_only_what_depends_on_it(cluster, proxy, site):
    web = cluster.deployment("shop/web").crash_loop()
    stuck = cluster.stuck_pod("shop/stuck", owner="Job")
    rule = proxy.on(about("replicasets"), refuse(403, "Forbidden"), times=None)
    site.reapd.start(ini.all_rules(), fresh=False)

    site.wait_error("cannot read replicasets")
    wait_until(lambda: not stuck.exists())
    assert "the view of replicasets is not current" in site.reapd.ctl.explain(web)["message"]
    assert not web.is_down()
    assert site.status()["connected"]

    rule.remove()
    site.recovers()
    wait_until(web.is_down)


def test_status_tells_a_first_connection_from_one_that_failed(proxy, site):
    proxy.on(anything, hang, times=None)
    site.reapd.start(fresh=False)
    assert "prod: connecting to" in site.reapd.ctl.run("status").stdout

    proxy.on(anything, drop, times=None)
    proxy.cut()
    wait_until(lambda: "prod: NOT CONNECTED to" in site.reapd.ctl.run("status").stdout)


def test_a_restart_of_the_api_server(other_cluster, make_reapd):
    cluster, plane = other_cluster, other_cluster.plane
    site = Site(cluster, make_reapd(cluster.kubeconfig))
    cluster.pod("shop/gone").healthy()
    site.reapd.start(ini.all_rules())

    plane.stop_api()
    try:
        site.wait_error("Connection refused")
        assert (site.status()["connected"], site.status()["counts"]["pods"]) == (False, 2)
        plane.etcd.write({"/registry/pods/shop/gone": None})
    finally:
        plane.start_api()

    site.recovers()
    wait_until(lambda: site.status()["counts"]["pods"] == 1)
    assert cluster.written() == ["delete pods shop/stuck-1"]


def test_a_server_that_went_back_to_an_earlier_state_is_listed_again(proxy, site):
    proxy.on(watches("pods"), in_json())
    site.reapd.start()
    future = {"kind": "Pod", "metadata": {"name": "lost", "namespace": "shop", "uid": "1", "resourceVersion": "9" * 12}}
    pod_watch(proxy).send(watch_event({"type": "ADDED", "object": future}))
    wait_until(lambda: site.status()["counts"]["pods"] == 2)

    proxy.cut()

    site.recovers()
    wait_until(lambda: site.status()["counts"]["pods"] == 1)


@pytest.mark.parametrize("fault", [drop, refuse(503), hang], ids=["drops", "refuses", "hangs"])
def test_failover_between_servers(cluster, proxy, site, make_proxy, closed_port, fault):
    spare = make_proxy(cluster)
    # An Event that was in flight at the cut would move reapd on before it met the fault.
    site.reapd.start(ini.stuck_pods(), ini.cluster(Server=f"{closed_port} {spare.url}", Events="no"))
    assert (site.status()["server"], spare.exchanges) == (proxy.url, [])

    for failing, working in ((proxy, spare), (spare, proxy)):
        working.clear()
        failing.on(anything, fault, times=None)
        before = len(failing.exchanges)
        failing.cut()
        wait_until(lambda failing=failing, before=before: len(failing.exchanges) > before)
        site.clock.run_until(lambda working=working: len(watched_kinds(working)) == WATCHED_KINDS, step=4)
        site.recovers()
        assert site.status()["server"] == working.url

    # status tries /readyz on each server while the cluster is away.
    assert [each for each in spare.seen(lists()) if each.path != "/readyz"] == []
    assert cluster.written() == ["delete pods shop/stuck-1", "delete pods shop/stuck-2"]


def test_watches_leave_a_server_whose_reads_fail(cluster, proxy, site, make_proxy):
    """A server that has lost etcd keeps its watches open, and they hear of nothing."""
    spare = make_proxy(cluster)
    site.reapd.start(ini.stuck_pods(), ini.cluster(Server=spare.url))
    proxy.on(anything, refuse(500), times=None)

    site.recovers()

    wait_until(lambda: len(spare.open_watches()) == WATCHED_KINDS)
    assert cluster.written() == ["delete pods shop/stuck-1"]


def test_once_fails_over_too(cluster, proxy, make_reapd, closed_port):
    pod = cluster.stuck_pod("shop/api")
    reapd = make_reapd(repoint(cluster.kubeconfig, closed_port, cluster.plane.directory))
    reapd.once(ini.all_rules(), ini.cluster(Server=proxy.url))
    assert not pod.exists()


@pytest.mark.parametrize("how", ["spare server", "same address"])
def test_another_cluster_with_the_same_ca_is_not_mixed_in(cluster, other_cluster, make_proxy, make_reapd, how):
    """The stranger is the one whose versions are ahead, so that it accepts a watch from any of ours."""
    ours, stranger = sorted((cluster, other_cluster), key=lambda each: each.plane.etcd.changed_since(2**60)[0])
    while stranger.plane.etcd.changed_since(2**60)[0] < ours.plane.etcd.changed_since(2**60)[0] + 100:
        stranger.plane.etcd.write({"/padding": b"x"})
    first, spare = make_proxy(ours), make_proxy(ours)
    spare.plane = stranger.plane
    site = Site(ours, make_reapd(first.kubeconfig(ours.plane.certificate_kubeconfig)))
    site.reapd.start(ini.stuck_pods(), ini.cluster(Server=spare.url))
    pod = stranger.stuck_pod("shop/api")

    if how == "spare server":
        first.on(about("pods"), refuse(503), times=None)
        pod_watch(first).cut()
    else:
        first.plane = stranger.plane
        first.cut()

    site.wait_error("points to another cluster", step=2)
    site.reapd.ctl.wait_verdict(pod, "withheld", "wrong-cluster")
    assert site.status()["counts"]["pods"] == 1
    assert stranger.written() == []
