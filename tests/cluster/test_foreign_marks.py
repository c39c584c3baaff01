"""What another controller manages, or a tool has marked against disruption, is left alone."""

import re

from support import ini
from support.cluster import foreign_owner
from support.fencing import NO_MASS_FAILURE, fencing
from support.paths import ROOT, manual_source

NOT_EVICTABLE = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}


def test_a_workload_is_left_to_its_controller_however_that_shows(cluster, reapd, reapctl):
    managed = {
        "referenced": {"owner": foreign_owner("Kafka", controller=False)},
        "labelled": {"labels": {"app.kubernetes.io/managed-by": "prometheus-operator"}},
        "gitlab": {"labels": {"app.kubernetes.io/managed-by": "gitlab-operator"}},
        "annotated": {"annotations": {"operator-sdk/primary-resource": "shop/cache"}},
        "spilo": {"labels": {"application": "spilo"}},
    }
    deployed = {
        "helm": {"labels": {"app.kubernetes.io/managed-by": "Helm"}, "annotations": {"meta.helm.sh/release-name": "a"}},
        "argo": {"labels": {"app.kubernetes.io/instance": "a"}, "annotations": {"argocd.argoproj.io/tracking-id": "a"}},
        "quarkus": {"labels": {"app.kubernetes.io/managed-by": "quarkus"}},
        "flux": {"labels": {"kustomize.toolkit.fluxcd.io/name": "a", "app.kubernetes.io/managed-by": "flux"}},
    }
    for name, marks in {**managed, **deployed}.items():
        cluster.deployment(f"shop/{name}", **marks).crash_loop()
    cluster.deployment("shop/scaled", replicas=1).scale(2, "redis-operator").crash_loop()

    reapd.once(ini.crash_loop(MaxActions=0))

    assert cluster.down() == set(deployed)
    assert reapctl.guards() == dict.fromkeys([*managed, "scaled"], "operator-owned")
    assert (
        "the label app.kubernetes.io/managed-by=prometheus-operator" in reapctl.history("deploy/labelled")[0]["message"]
    )


def test_a_mark_on_a_pod_protects_it_its_workload_and_its_node(cluster, reapd, reapctl):
    [pod] = cluster.deployment("shop/batch").crash_loop().pods()
    pod.annotate({"karpenter.sh/do-not-disrupt": "true"})
    cluster.stuck_pod("shop/marked", annotations=NOT_EVICTABLE)
    cluster.stuck_pod("shop/evictable", annotations=dict.fromkeys(NOT_EVICTABLE, "true"))
    used, agent_only = cluster.node("used"), cluster.node("agent-only")
    cluster.pod("shop/render", "ReplicaSet", annotations=NOT_EVICTABLE, node=used).healthy()
    cluster.pod("shop/agent", "DaemonSet", annotations=NOT_EVICTABLE, node=agent_only).healthy()
    used.unreachable(), agent_only.unreachable()

    reapd.once(NO_MASS_FAILURE, ini.all_rules(MaxActions=0))
    assert cluster.written() == ["delete nodes agent-only", "delete pods shop/evictable"]
    assert reapctl.guards() == dict.fromkeys(("batch", "marked", "used"), "do-not-disrupt")
    assert "safe-to-evict=false of Cluster Autoscaler" in reapctl.history(used)[0]["message"]

    reapd.once(NO_MASS_FAILURE, ini.all_rules(MaxActions=0, Allow="do-not-disrupt"))
    assert (cluster.down(), cluster.node_names(), "marked" in cluster.pod_names()) == ({"batch"}, {"worker"}, False)


def test_a_node_that_is_marked_or_managed_is_neither_removed_nor_fenced(cluster, reapd, reapctl, agent):
    expected = {
        "do-not-disrupt": {
            "excluded": {"labels": {"remediation.medik8s.io/exclude-from-remediation": "true"}},
            "rebooting": {"annotations": {"weave.works/kured-reboot-in-progress": "2026-01-01T00:00:00Z"}},
            "tainted": {"spec": {"taints": [{"key": "medik8s.io/remediation", "effect": "NoExecute"}]}},
            "edge": {"annotations": {"node.beta.openyurt.io/autonomy": "true"}},
        },
        "operator-owned": {"machine": {"annotations": {"cluster.x-k8s.io/machine": "md-0"}}},
        None: {"unmarked": {"annotations": {"karpenter.sh/do-not-disrupt": "false"}}},
    }
    nodes = {name: cluster.node(name, **marks) for group in expected.values() for name, marks in group.items()}
    cluster.stuck_pod("shop/till", node=nodes["edge"])
    for node in nodes.values():
        node.unreachable()
    guards = {name: guard for guard, group in expected.items() for name in group if guard}

    reapd.once(NO_MASS_FAILURE, fencing(), agent.section())
    assert [name for name, node in nodes.items() if agent.calls(node)] == ["unmarked"]
    reapd.once(NO_MASS_FAILURE, ini.nodes(MaxActions=0), ini.stuck_pods())
    assert cluster.node_names() == set(nodes)
    assert reapctl.guards() == {**guards, "till": "do-not-disrupt"}


def test_the_manual_lists_every_mark():
    keys = re.findall(r'^    \{ "([^"]+)", .*, "[^"]+" \},$', (ROOT / "src/view/foreign_marks.c").read_text(), re.M)
    manual = manual_source("reapd-guards.7")
    assert len(keys) > 40
    assert [key for key in keys if f"\\fB{key}" not in manual] == []
