"""What differs between releases of libcurl. docs/dev/assumptions.md names the sources."""

import subprocess

from support import ini, wait_until
from support.installed import run
from support.paths import ROOT
from support.proxy import repoint
from support.shims import preload


def test_a_resolver_that_hangs_holds_up_nothing_else(cluster, reapd, reapctl, receiver, tmp_path):
    lost = ini.cluster("lost", Kubeconfig=repoint(cluster.kubeconfig, "https://silent.test", tmp_path))
    hook = ini.section("Notify hook", Type="webhook", URL=f"http://chat.test:{receiver.server_port}/hook")
    reapd.start(ini.stuck_pods(), hook, lost, fresh=False, env=preload("slow-resolver"))

    cluster.stuck_pod("shop/api")
    wait_until(lambda: "force-delete" in str(receiver.accepted("/hook")))
    # This ends a request whose name is still being resolved.
    reapd.reload(ini.stuck_pods(), hook)
    second = cluster.stuck_pod("shop/web")
    wait_until(lambda: not second.exists())
    assert [each["name"] for each in reapctl.json("status")["clusters"]] == ["prod"]
    reapd.stop()


def test_a_server_that_is_slow_to_answer_is_not_taken_for_unreachable(reapd, reapctl, receiver):
    receiver.answer = receiver.hang
    reapd.configure(ini.cluster(PrometheusURL=receiver.url, PrometheusTimeout="2s"), ini.nodes())
    assert "cannot ask Prometheus: timed out waiting for a reply" in reapctl.run("check", status=1).stdout


def test_a_libcurl_that_could_not_present_a_certificate_is_refused_at_the_build(tmp_path):
    (tmp_path / "curl-config").write_text("#!/bin/sh\necho GnuTLS\n")
    (tmp_path / "curl-config").chmod(0o755)
    said = run("sh", "-c", 'PATH=$PWD:$PATH "$0" 2>&1', ROOT / "configure", cwd=tmp_path, status=1)
    assert "install libcurl4-openssl-dev" in said


def test_a_write_that_is_withdrawn_while_it_connects_does_nothing(cluster, make_relay, make_reapd):
    relay = make_relay(cluster)
    reapd = make_reapd(relay.kubeconfig())
    reapd.start(ini.stuck_pods(Allow="infrastructure"))  # so that the write is the first request
    relay.gate.clear()
    pod = cluster.stuck_pod("shop/api")
    wait_until(lambda: len(relay.pipes) > 1 and reapd.ctl.history(result="unknown"))
    reapd.ctl.run("pause")
    relay.gate.set()
    wait_until(lambda: reapd.ctl.history(result="withheld"))
    assert pod.exists()

    reapd.ctl.run("resume")
    wait_until(lambda: any(write.body for write in cluster.writes()))
    bodiless = [write.code for write in cluster.writes() if not write.body]
    sends_its_head_first = subprocess.run(["pkg-config", "--atleast-version=7.80", "libcurl"]).returncode != 0
    assert bodiless == [] or (sends_its_head_first and min(bodiless) >= 400)
