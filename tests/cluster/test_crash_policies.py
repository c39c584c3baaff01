"""Which workloads a CrashLoop section covers, and which of several sections acts."""

import pytest

from support import ini


def test_targets_limits_the_kinds(cluster, reapd):
    cluster.deployment("shop/web").crash_loop()
    cluster.statefulset("shop/db").crash_loop()
    cluster.cronjob("shop/report").crash_loop()

    reapd.once(ini.crash_loop(Targets="StatefulSet"))
    assert cluster.down() == {"db"}

    reapd.once(ini.crash_loop(Targets="Deployment CronJob"))
    assert cluster.down() == {"db", "web", "report"}


def test_exclude_namespaces_replaces_the_default_and_takes_exact_names(cluster, reapd):
    for name in ("kube-system/dns", "kube-public/info", "kube-node-lease/odd", "shop/web"):
        cluster.deployment(name).crash_loop()

    reapd.once(ini.crash_loop())
    assert cluster.down() == {"web"}

    reapd.once(ini.crash_loop(ExcludeNamespaces="kube-system kube-node-lease kube", Allow="infrastructure"))
    assert cluster.down() == {"web", "info"}

    reapd.once(ini.crash_loop(ExcludeNamespaces="", Allow="infrastructure"))
    assert cluster.down() == {"web", "info", "dns", "odd"}


def test_namespace_selector_picks_namespaces_and_exclusion_beats_it(cluster, reapd):
    for name, labels in (("dev", {"env": "dev"}), ("qa", {"env": "qa"}), ("live", {"env": "live"}), ("plain", {})):
        cluster.namespace(name, labels)
        cluster.deployment(f"{name}/{name}").crash_loop()

    reapd.once(ini.crash_loop(NamespaceSelector="env in (dev, qa)", ExcludeNamespaces="qa"))

    assert cluster.down() == {"dev"}


def test_exclude_workload_selector_reads_the_labels_of_the_workload_not_of_its_pods(cluster, reapd):
    cluster.deployment("shop/labelled", labels={"app": "web"}).crash_loop()
    cluster.deployment("shop/web").crash_loop()
    reapd.once(ini.crash_loop(ExcludeWorkloadSelector="app=web"))
    assert cluster.down() == {"web"}


def test_the_ignore_mark_protects_a_workload_or_a_namespace(cluster, reapd):
    ignore = {"reapd/ignore": "true"}
    cluster.deployment("shop/labelled", labels=ignore).crash_loop()
    cluster.statefulset("shop/annotated", annotations=ignore).crash_loop()
    cluster.namespace("labelled", labels=ignore)
    cluster.deployment("labelled/a").crash_loop()
    cluster.namespace("annotated", annotations=ignore)
    cluster.cronjob("annotated/b").crash_loop()
    cluster.deployment("shop/opted-in", labels={"reapd/ignore": "false"}).crash_loop()

    reapd.once(ini.crash_loop())

    assert cluster.down() == {"opted-in"}


@pytest.mark.parametrize(
    ("settings_of_a", "settings_of_b", "winner"),
    [
        pytest.param({"DurationThreshold": "10m"}, {"RestartThreshold": 5}, "b", id="fewer restarts"),
        pytest.param({"AllReplicasFailing": "no"}, {"DurationThreshold": "10m"}, "b", id="shorter duration"),
        pytest.param({}, {"AllReplicasFailing": "no", "FailureCorrelation": "Container"}, "b", id="partial failure"),
        pytest.param({"FailureCorrelation": "Container"}, {}, "b", id="pod correlation"),
        pytest.param({"DryRun": "yes"}, {}, "b", id="live"),
        pytest.param({}, {}, "a", id="name"),
        pytest.param({"RestartThreshold": 1, "DryRun": "yes"}, {}, "b", id="a stricter dry run does not block"),
        pytest.param({"RestartThreshold": 1, "WatchReasons": "ErrImagePull"}, {}, "b", id="nor one that would not act"),
        pytest.param({"RestartThreshold": 1, "Enabled": "no"}, {}, "b", id="nor a disabled one"),
    ],
)
def test_the_most_restrictive_policy_acts_alone(cluster, reapd, reapctl, settings_of_a, settings_of_b, winner):
    web = cluster.deployment("shop/web").crash_loop()

    reapd.once(ini.crash_loop("b", **settings_of_b), ini.crash_loop("a", **settings_of_a))

    assert cluster.written() == ["patch deployments shop/web"]
    assert web.marks()["scaled-down-by"] == winner
    assert [record["policy"] for record in reapctl.history(action="scale-down", result="done")] == [winner]
