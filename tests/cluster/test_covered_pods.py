"""A pause or an opt-out reaches the pods of a workload, and keeps the node of such a pod."""

from support import ini, wait_until
from support.fencing import NO_MASS_FAILURE, fencing


def test_any_value_but_a_clear_no_opts_out(cluster, reapd):
    values = {"true": "true", "capital": "True", "yes": "yes", "empty": "", "why": "until Monday"}
    for name, value in {**values, "false": "false", "no": "No", "off": "off", "zero": "0"}.items():
        cluster.stuck_pod(f"shop/{name}", annotations={"reapd/ignore": value})
    cluster.stuck_pod("shop/label", labels={"reapd/ignore": ""})
    reapd.once()
    assert cluster.pod_names() == {*values, "label"}


def test_a_pause_or_an_opt_out_on_a_workload_covers_its_pods(cluster, reapd, reapctl):
    ignored = cluster.deployment("shop/ignored", annotations={"reapd/ignore": "true"})
    nightly = cluster.cronjob("shop/nightly", labels={"reapd/ignore": "true"})
    paused, plain = cluster.deployment("shop/paused"), cluster.deployment("shop/plain")
    pods = [workload.pods()[0].healthy().terminating() for workload in (ignored, nightly, paused, plain)]
    reapctl.run("pause", paused)

    reapd.start(ini.stuck_pods())
    wait_until(lambda: not pods[3].exists() and reapctl.guards() == {pods[2].name: "paused"})
    assert [reapctl.verdict(pod) for pod in pods[:2]] == ["ignored"] * 2

    reapctl.run("resume", paused)
    ignored.annotate({"reapd/ignore": None})
    wait_until(lambda: not pods[0].exists() and not pods[2].exists())


def test_a_node_stays_while_a_paused_or_ignored_pod_would_go_with_it(cluster, reapd, reapctl, agent):
    names = ("own", "workload", "namespace", "paused", "agents")
    own, workload, namespace, paused, agents = nodes = [cluster.node(name) for name in names]
    cluster.namespace("lab", labels={"reapd/ignore": "true"})
    pod = cluster.pod("shop/debug", labels={"reapd/ignore": "true"}, node=own).healthy()
    cluster.deployment("shop/ignored", labels={"reapd/ignore": "true"}, node=workload).healthy()
    cluster.pod("lab/trial", node=namespace).healthy()
    web = cluster.deployment("shop/web", node=paused).healthy()
    cluster.pod("lab/agent", "DaemonSet", node=agents).healthy()
    for node in nodes:
        node.unreachable()
    reapctl.run("pause", web)

    reapd.once(NO_MASS_FAILURE, fencing(), agent.section())
    assert [node for node in nodes if agent.calls(node)] == [agents]

    reapd.start(NO_MASS_FAILURE, ini.nodes(MaxActions=0))
    advice = reapctl.wait_verdict(paused, "withheld", "paused")["message"]
    assert "its pod shop/debug would go with it" in reapctl.wait_verdict(own, "ignored")["message"]
    assert cluster.node_names() == set(names)

    reapctl.run(*advice.split("reapctl ")[1].split())
    pod.label({"reapd/ignore": None})
    wait_until(lambda: cluster.node_names() == {"workload", "namespace", "agents"})
