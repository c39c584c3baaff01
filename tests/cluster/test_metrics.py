"""/metrics, /healthz and /readyz."""

import contextlib
import json
import re
import socket
import subprocess

from support import ini, wait_until
from support.kubeconfigs import Kubeconfigs
from support.paths import ROOT, manual_source
from support.prometheus import Prometheus, Scrape, fetch, metrics_address

LISTEN = ini.daemon(MetricsListen="127.0.0.1:0")
PROD = {"cluster": "prod"}
SHOP = {**PROD, "namespace": "shop"}
POLICY = {**PROD, "policy": "default"}


def wait_for(reapd, name, value, **labels):
    __tracebackhide__ = True
    wait_until(lambda: Scrape(reapd).value(name, **labels) == value, what=f"{name}{labels} to be {value}")


def connect(reapd):
    host, port = metrics_address(reapd).split(":")
    return socket.create_connection((host, int(port)), timeout=30)


def is_closed(client):
    try:
        return client.recv(1, socket.MSG_DONTWAIT | socket.MSG_PEEK) == b""
    except BlockingIOError:
        return False
    except ConnectionError:
        return True


def dashboard_queries():
    dashboard = json.loads((ROOT / "etc/monitoring/dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    queries += re.findall(r"label_values\((\w+), cluster\)", json.dumps(dashboard["templating"]))
    return [query.replace("$cluster", "prod").replace("$__rate_interval", "2m") for query in queries]


def test_the_metrics_tell_what_happened_and_feed_the_dashboard(cluster, make_reapd, receiver, tmp_path):
    reapd = make_reapd(Kubeconfigs(cluster, tmp_path).expiring(days=90))
    web = cluster.deployment("shop/web").crash_loop()
    cluster.statefulset("trial/db").pull_failure()
    cluster.namespace("trial", labels={"trial": "yes"})
    cluster.stuck_pod("shop/stuck")
    cluster.stuck_pod("shop/daemon", owner="DaemonSet")
    cluster.stuck_pod("shop/precious", labels={"keep": "yes"})
    cluster.stuck_pod("kube-system/dns")
    blocked = cluster.stuck_pod("shop/blocked", finalizers=["example.com/hold"])
    settings = (
        LISTEN
        + ini.cluster(PrometheusURL=receiver.url)
        + ini.section("Notify ops", Type="webhook", URL=receiver.url)
        + ini.crash_loop(NamespaceSelector="!trial")
        + ini.stuck_pods(PodExcludeSelector="keep", MaxActions="2/1h")
        + ini.nodes()
    )
    reapd.start(settings + ini.crash_loop("trial", NamespaceSelector="trial", DryRun="yes"))

    with contextlib.closing(Prometheus(cluster.plane.directory, scrape=metrics_address(reapd))) as prometheus:
        stopped = {**POLICY, **SHOP, "kind": "Deployment", "reason": "CrashLoopBackOff", "dry_run": "false"}
        wait_for(reapd, "crashloop_scaled_down_total", 1, **stopped)
        tried = {"policy": "trial", "namespace": "trial", "kind": "StatefulSet", "reason": "ImagePullBackOff"}
        wait_for(reapd, "crashloop_scaled_down_total", 1, **PROD, **tried, dry_run="true")
        wait_for(reapd, "crashloop_workloads_scaled_down", 1, **POLICY)
        wait_for(reapd, "terminating_pod_reaper_pods_force_deleted_total", 1, **SHOP)
        wait_for(reapd, "terminating_pod_reaper_pods_finalizer_blocked", 1, **SHOP)
        wait_for(reapd, "reapd_withheld_total", 1, **PROD, guard="finalizer")
        wait_for(reapd, "reapd_prometheus_up", 0, **PROD)

        # A counter must rise between two scrapes for the dashboard to show a rate.
        wait_until(lambda: prometheus.query('up{job="reapd"} == 1'), timeout=60)
        cluster.stuck_pod("shop/second")
        wait_for(reapd, "reapd_actions_total", 2, **PROD, action="force-delete", result="done")
        cluster.stuck_pod("shop/over-the-limit")
        wait_for(reapd, "reapd_withheld_objects", 1, **PROD, guard="rate-limit")
        for query in dashboard_queries():
            wait_until(lambda query=query: prometheus.query(query), what=f"data for {query}")

    scrape = Scrape(reapd)
    for name, labels, value in [
        ("crashloop_workloads_scaled_down", {**PROD, "policy": "trial"}, 0),
        ("crashloop_policy_ready", POLICY, 1),
        ("crashloop_policy_evaluation_errors_total", POLICY, 0),
        ("terminating_pod_reaper_delete_errors_total", SHOP, 0),
        ("reapd_cluster_connected", PROD, 1),
        ("reapd_view_age_seconds", PROD, 0),
        ("reapd_leader", PROD, 1),
        ("reapd_view_objects", {**PROD, "kind": "Deployment"}, 1),
    ]:
        assert scrape.value(name, **labels) == value, name
    skipped = {(its["namespace"], its["reason"]) for name, its, _ in scrape.series if name.endswith("skipped_total")}
    assert skipped == {
        ("shop", "owner_kind"),
        ("shop", "pod_label"),
        ("kube-system", "namespace"),
        ("shop", "rate_limited"),
    }
    assert not {"web", "db", "stuck", "blocked"} & {value for _, its, _ in scrape.series for value in its.values()}

    lint = subprocess.run(["promtool", "check", "metrics"], input=scrape.text, capture_output=True, text=True)
    assert (lint.returncode, lint.stdout + lint.stderr) == (0, "")
    assert set(scrape.names) == {name for name, _, _ in scrape.series}
    manual, rules = (
        manual_source("reapd-monitoring.7").replace("\\fB", ""),
        (ROOT / "etc/monitoring/alerts.yaml").read_text(),
    )
    prefixed = r"\b(?:reapd|crashloop|terminating_pod_reaper|process)_\w+"
    assert set(re.findall(prefixed, manual)) == set(scrape.names) >= set(re.findall(prefixed, rules))

    blocked.set_finalizers()
    wait_for(reapd, "terminating_pod_reaper_pods_finalizer_blocked", 0, **SHOP)
    reapd.restart(settings)
    wait_for(reapd, "crashloop_workloads_scaled_down", 1, **POLICY)
    web.scale(1)
    wait_for(reapd, "crashloop_workloads_scaled_down", 0, **POLICY)


def test_failed_actions_are_counted_and_a_policy_takes_its_series_with_it(cluster, make_reapd):
    reapd = make_reapd(cluster.account(without=["patch deployments", "delete pods"]))
    web = cluster.deployment("shop/web").crash_loop()
    cluster.stuck_pod("shop/stuck")
    reapd.start(LISTEN + ini.all_rules())

    wait_until(lambda: Scrape(reapd).value("crashloop_policy_evaluation_errors_total", **POLICY))
    wait_until(lambda: Scrape(reapd).value("terminating_pod_reaper_delete_errors_total", **SHOP))
    wait_for(reapd, "crashloop_policy_ready", 0, **POLICY)
    web.delete()
    wait_for(reapd, "crashloop_policy_ready", 1, **POLICY)

    reapd.reload(LISTEN + ini.stuck_pods())
    wait_until(lambda: 'policy="default"' not in Scrape(reapd).text)


def test_readiness_follows_the_view_and_health_does_not(cluster, make_reapd, make_relay):
    relay = make_relay(cluster)
    reapd = make_reapd(relay.kubeconfig())
    reapd.start(LISTEN + ini.stuck_pods())
    url = f"http://{metrics_address(reapd)}"
    assert fetch(f"{url}/readyz") == fetch(f"{url}/healthz") == (200, "ok\n")

    relay.close()
    wait_until(lambda: fetch(f"{url}/readyz") == (503, "prod: the view is not current\n"))
    assert fetch(f"{url}/healthz") == (200, "ok\n")
    wait_for(reapd, "reapd_cluster_connected", 0, **PROD)
    assert Scrape(reapd).value("reapd_view_age_seconds", **PROD) > 0


def test_slow_and_rude_clients_stall_nothing(cluster, reapd):
    reapd.start(LISTEN + ini.stuck_pods())
    url = f"http://{metrics_address(reapd)}"
    assert fetch(f"{url}/metrics?name=x", "HEAD") == (200, "")
    assert (fetch(f"{url}/metrics", "POST")[0], fetch(f"{url}/other")[0]) == (405, 404)

    with contextlib.ExitStack() as stack:
        huge = stack.enter_context(connect(reapd))
        with contextlib.suppress(ConnectionError):
            huge.sendall(b"GET /metrics HTTP/1.1\r\nHost: x\r\nCookie: " + b"x" * 20000 + b"\r\n\r\n")
            assert not huge.recv(20).startswith(b"HTTP/1.1 200")

        deaf = stack.enter_context(connect(reapd))
        deaf.sendall(b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n" * 100)
        slow = [stack.enter_context(connect(reapd)) for _ in range(200)]
        for client in slow:
            client.setblocking(False)
            with contextlib.suppress(ConnectionError):
                client.send(b"GET /metrics HTTP/1.1\r\nHost: ")

        assert Scrape(reapd).value("reapd_cluster_fresh", **PROD) == 1
        assert 0 < sum(not is_closed(client) for client in slow) <= 64
        stuck = cluster.stuck_pod("shop/api")
        wait_until(lambda: not stuck.exists())

        def dribble():
            with contextlib.suppress(ConnectionError):
                slow[-1].send(b"x")
            return is_closed(slow[-1])

        wait_until(dribble)


def test_a_reload_moves_the_listener_and_a_taken_port_is_refused(make_reapd):
    reapd = make_reapd()
    with socket.create_server(("127.0.0.1", 0)) as rival:
        taken = f"127.0.0.1:{rival.getsockname()[1]}"
        reapd.configure(ini.daemon(MetricsListen=taken))
        assert f"MetricsListen: cannot listen on {taken}" in reapd.run(status=1).stderr
        reapd.once()

        reapd.start(LISTEN)
        first = metrics_address(reapd)
        reapd.reload(ini.daemon(MetricsListen=taken))
        assert taken in reapd.journal(REAPD_ALERT="reload-refused")[0]["message"]
        wait_for(reapd, "reapd_config_last_reload_successful", 0)

    reapd.reload()
    assert metrics_address(reapd) == taken
    wait_for(reapd, "reapd_config_last_reload_successful", 1)
    reapd.reload(ini.daemon(MetricsListen=taken.replace("127.0.0.1", "localhost")))
    assert fetch(f"http://{taken}/healthz")[0] == 200
    assert len(reapd.journal(REAPD_ALERT="reload-refused")) == 1

    reapd.reload(ini.daemon(MetricsListen=""))
    for address in (first, taken):
        with socket.socket() as probe:
            assert probe.connect_ex(("127.0.0.1", int(address.split(":")[1]))) != 0
