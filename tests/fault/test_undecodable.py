"""An object that cannot be decoded withholds what depends on it, and nothing else.

A real API server sends no such object, so a proxy spoils one in its replies.
"""

import json

import pytest

from support import ago, ini, wait_until
from support.fence_agent import FenceAgent
from support.objects import NODE_LEASES
from support.proxy import gets, in_json, lose_reply, preceded_by, rewrite, writes

CONTROL_PLANE = {"node-role.kubernetes.io/control-plane": ""}
RULES = (ini.cluster(MaxUnhealthy="100%", Events="no"), ini.daemon(CaptureLogs="no"), ini.all_rules(MaxActions=0))


@pytest.fixture
def spoiled():
    """The UIDs of the objects to spoil, each with the part: "metadata" or "body"."""
    return {}


@pytest.fixture
def proxy(cluster, make_proxy, spoiled):
    def spoil(body):
        reply = json.loads(body)
        for each in reply.get("items", [reply]):
            part = spoiled.get(each.get("metadata", {}).get("uid"))
            if part == "metadata":
                each["metadata"]["labels"] = 7
            elif part:
                each["spec"] = each["status"] = 7
        return json.dumps(reply, separators=(",", ":")).encode()

    def is_read(exchange):
        return exchange.method == "GET" and not exchange.is_watch

    proxy = make_proxy(cluster)
    proxy.on(is_read, in_json(rewrite(spoil)), times=None)
    return proxy


@pytest.fixture
def reapd(make_reapd, proxy):
    return make_reapd(proxy.kubeconfig())


def would_act_on(reapd, *sections):
    """The names, from a dry run that remembers no earlier one."""
    for path in reapd.state.glob("reapd.db*"):
        path.unlink()
    reapd.once(*sections, dry_run=True)
    return {record["name"] for record in reapd.ctl.history(result="dry-run")}


def test_one_of_each_kind(cluster, reapd, spoiled, tmp_path):
    host = cluster.node("host")
    web = cluster.deployment("shop/web", replicas=2, node=host).crash_loop()
    db = cluster.statefulset("shop/db").crash_loop()
    report = cluster.cronjob("shop/report").crash_loop()
    cluster.deployment("blog/elsewhere").crash_loop()
    stuck = cluster.stuck_pod("shop/stuck")
    claim = cluster.claim("shop/data")
    cluster.stuck_pod("blog/mounted", node=host, claims=[claim]).exited()
    dead = cluster.node("dead").unreachable()
    cluster.node("metal-1").unreachable(since="6m")
    masters = cluster.nodes(4, prefix="master", labels=CONTROL_PLANE)
    masters[0].unreachable(since="6m")
    lease = cluster.find(NODE_LEASES, "metal-1")
    target = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "none"}, "maxReplicas": 2}
    autoscaler = cluster.create(
        "/apis/autoscaling/v1/namespaces/shop/horizontalpodautoscalers", {"metadata": {"name": "hpa"}, "spec": target}
    )
    fencing = ini.nodes(FenceAfter="5m", MaxFences=0, Allow="control-plane-fence"), FenceAgent(tmp_path).section("m*")
    reapd.configure(*RULES, *fencing)

    in_shop, nodes = {"web", "db", "report"}, {"dead", "metal-1", "master-1"}
    everything = {*in_shop, *nodes, "elsewhere", "stuck", "mounted"}
    assert would_act_on(reapd) == everything

    # What is withheld. With its metadata an object loses its owner, which may then be any in its namespace.
    cases = {
        (cluster.namespace("shop"), "metadata"): {*in_shop, "stuck"},
        (dead, "body"): {"dead"},
        (host, "body"): {"web", "mounted"},
        (masters[1], "metadata"): {"master-1"},
        (web.pods()[0], "body"): {"web", *nodes},
        (web.pods()[0], "metadata"): {*in_shop, *nodes},
        (stuck, "body"): {"stuck", *nodes},
        (web, "body"): {"web"},
        (db, "metadata"): {"db"},
        (report, "body"): {"report"},
        (web.replica_sets()[0], "metadata"): {"web"},
        (report.latest_job, "body"): {"report"},
        (autoscaler, "body"): {"web", "db", "elsewhere"},
        (claim.volume, "body"): {"dead"},
        (lease, "body"): {"metal-1"},
    }
    withheld = {}
    for each, part in cases:
        spoiled.clear()
        spoiled[each.uid] = part
        withheld[each, part] = everything - would_act_on(reapd)
    assert withheld == cases


def test_status_tells_of_it_and_the_action_follows_once_it_is_mended(cluster, reapd, reapctl, spoiled):
    web = cluster.deployment("shop/web").crash_loop()
    stray, stuck = cluster.pod("shop/stray").healthy(), cluster.stuck_pod("shop/stuck")
    spoiled[stray.uid] = "metadata"
    reapd.start(*RULES)

    wait_until(lambda: not stuck.exists())
    assert "could not be decoded" in reapctl.wait_verdict(web, "withheld", "stale-view")["message"]
    assert "1 of the pods could not be decoded" in " ".join(reapctl.status()["warnings"])

    spoiled.clear()
    stray.label({"mended": "yes"})
    wait_until(web.is_down)


def test_what_is_read_only_before_a_write(cluster, reapd, reapctl, spoiled):
    back = cluster.node("back", annotations={"reapd/off": "confirmed", "reapd/off-at": ago("1h")})
    back.taint("node.kubernetes.io/out-of-service", "nodeshutdown", "NoExecute")
    attachment = cluster.claim("shop/data", attached_to=back).attachment.backdate("2h")
    cluster.node("just-back").unreachable().heartbeat()
    lease = cluster.find(NODE_LEASES, "just-back")
    spoiled.update({attachment.uid: "body", lease.uid: "body"})

    reapd.once(ini.nodes(Reap=""))
    assert "Lease could not be decoded" in reapctl.run("confirm-off", "just-back", "--yes", status=1).stderr
    assert cluster.written() == []

    attachment.delete()
    reapd.once()
    assert cluster.written() == ["patch nodes back"]


def test_an_ordered_fence_does_not_taint_on_a_lease_that_cannot_be_read(cluster, reapd, reapctl, spoiled, tmp_path):
    """Its kubelet is alive, so the device is another machine's, and only the Lease could show that."""
    cluster.node("metal-1").not_ready().heartbeat()
    spoiled[cluster.find(NODE_LEASES, "metal-1").uid] = "body"
    reapd.configure(ini.nodes(Reap=""), FenceAgent(tmp_path).section())

    assert "Lease could not be decoded" in reapctl.run("fence", "metal-1", "--yes", status=1).stderr
    assert cluster.written() == []


def test_a_write_whose_reply_was_lost_stays_unknown_until_its_object_can_be_read(cluster, proxy, reapd, spoiled):
    web = cluster.deployment("shop/web").crash_loop()
    proxy.on(writes("deployments"), preceded_by(lambda _: spoiled.update({web.uid: "body"}), lose_reply))
    reapd.start(*RULES)

    def results():
        return [record["result"] for record in reapd.ctl.history(action="scale-down")]

    wait_until(web.is_down)
    reads = len(proxy.seen(gets("web")))
    wait_until(lambda: len(proxy.seen(gets("web"))) >= reads + 2 or results() != ["unknown"])
    assert results() == ["unknown"]

    spoiled.clear()
    wait_until(lambda: results() == ["done"])
