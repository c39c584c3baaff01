"""reload and enroll say what they change, and what the live rules will then do."""

import json

from support import accounts, ini, wait_until


def listed(answer, key="at_once"):
    return [(each["action"], each["name"]) for each in answer[key]]


def test_a_dry_run_of_reload_lists_what_the_reload_then_does(cluster, reapd, reapctl):
    web = cluster.deployment("shop/web", replicas=2).crash_loop()
    cluster.deployment("frozen/books").crash_loop()
    cluster.deployment("shop/fine").healthy()
    pod, patient = cluster.stuck_pod("shop/api"), cluster.stuck_pod("slow/api-2")
    cluster.node("dead").unreachable()
    # The workloads are not even watched yet, and [Nodes] stays a dry run.
    slow = ini.stuck_pods("slow", NamespaceIncludeRegex="^slow$", ExtraGrace="1d") + ini.nodes(DryRun="yes")
    reapd.start(ini.stuck_pods(DryRun="yes", NamespaceExcludeRegex="^slow$"), slow)
    reapctl.run("pause", "ns/frozen")
    wait_until(lambda: len(reapctl.history(result="dry-run")) == 2)
    history = reapctl.history()

    reapd.configure(ini.stuck_pods(NamespaceExcludeRegex="^slow$"), slow, ini.crash_loop())
    answer, text = reapctl.json("reload", "--dry-run"), reapctl.run("reload", "--dry-run").stdout

    assert answer["changes"] == ["StuckPods default.DryRun=no (was yes)", "added [CrashLoop default]"]
    assert listed(answer) == [("scale-down", "web"), ("force-delete", "api")]
    assert listed(answer, "later") == [("force-delete", "api-2")]
    assert all(words in text for words in (*answer["changes"], "shop/deploy/web", "slow/pod/api-2"))
    assert (answer["changed"], cluster.written(), reapctl.history()) == (True, [], history)

    done = reapctl.json("reload")
    assert (done["changed"], done["changes"]) == (True, answer["changes"])
    wait_until(lambda: web.is_down() and not pod.exists())
    wait_until(lambda: len(cluster.writes()) >= 2)  # the audit log trails the writes
    assert (cluster.written(), patient.exists()) == (["delete pods shop/api", "patch deployments shop/web"], True)
    assert reapctl.json("reload")["changed"] is False
    assert "Nothing changed" in reapctl.run("reload").stdout
    assert "Nothing would be done at once" in reapctl.run("reload", "--dry-run").stdout


def test_a_dry_run_knows_what_only_the_daemon_has_seen(cluster, reapd, reapctl):
    cluster.node("idle")
    empty = {"Reap": "empty", "MinEmptyDuration": "1s"}
    reapd.start(ini.nodes(DryRun="yes", **empty))
    wait_until(lambda: reapctl.history(result="dry-run"))

    reapd.configure(ini.nodes(**empty))

    assert listed(reapctl.json("reload", "--dry-run")) == [("delete-node", "idle")]


def test_a_dry_run_works_before_the_first_start_and_says_what_it_cannot_tell(cluster, reapd, reapctl):
    cluster.stuck_pod("shop/api")
    assert listed(reapctl.json("reload", "--dry-run")) == [("force-delete", "api")]
    assert list(reapd.state.iterdir()) == []

    reapd.start(dry_run=True)
    assert listed(reapctl.json("reload", "--dry-run")) == []

    reapd.restart(ini.stuck_pods(DryRun="yes"))
    reapd.configure(ini.stuck_pods(), ini.cluster("edge", Kubeconfig=reapd.directory / "absent"))
    done = reapctl.run("reload", "--dry-run", status=1)
    assert "shop/pod/api" in done.stdout and "cannot tell all that would be done in edge" in done.stderr
    reapctl.run("reload", "--dry-run", "--cluster", "prod")

    reapd.configure("[StuckPods]\nExtraGrace=soon\n")
    assert f"{reapd.drop_in}:2" in reapctl.run("reload", "--dry-run", status=78).stderr
    assert (reapctl.json("status")["warnings"], cluster.written()) == ([], [])


def enroll(cluster, reapd, *options):
    return reapd.ctl.run(
        "enroll",
        "edge",
        "--kubeconfig",
        cluster.admin_kubeconfig,
        "--account",
        "edge",
        *options,
        *cluster.plane.enroll_options,
    ).stdout


def test_enroll_lists_what_live_rules_would_do_and_the_new_cluster_is_announced(cluster, make_reapd, receiver):
    pod = cluster.stuck_pod("shop/api")
    cluster.deployment("shop/web").crash_loop()
    reapd = make_reapd()
    hook = ini.section("Notify hook", Type="webhook", URL=receiver.url + "/hook")
    reapd.start(ini.stuck_pods(), ini.crash_loop(DryRun="yes"), hook)

    assert listed(json.loads(enroll(cluster, reapd, "--dry-run", "--json"))) == [("force-delete", "api")]
    assert "shop/pod/api" in enroll(cluster, reapd)
    assert pod.exists()

    assert reapd.ctl.json("reload")["changes"] == ["added [Cluster edge]"]
    notice = wait_until(lambda: receiver.accepted("/hook"))[0]["notices"][0]
    assert (notice["cluster"], notice["record"]["action"]) == ("edge", "configure")
    assert "live in this new cluster: [StuckPods default]" in notice["text"]
    wait_until(lambda: not pod.exists())
    reapd.restart()
    assert len(reapd.ctl.history(action="configure")) == 1


def test_enroll_says_whether_it_changed_anything(cluster, make_reapd):
    reapd = make_reapd()
    reapd.configure(ini.stuck_pods(DryRun="yes"))
    file = reapd.directory / "clusters/edge"

    def changed(*options):
        foreseen = json.loads(enroll(cluster, reapd, "--json", "--dry-run", *options))["changed"]
        assert json.loads(enroll(cluster, reapd, "--json", *options))["changed"] == foreseen
        return foreseen

    assert (changed(), changed()) == (True, False)
    assert "Nothing changed" in enroll(cluster, reapd)
    reapd.configure(ini.all_rules(), ini.cluster("edge", LeaderElect="yes"))
    assert (changed(), changed()) == (True, False)
    cluster.api.delete(f"{accounts.RBAC}/clusterrolebindings/reapd:kube-system:edge")
    assert changed()
    file.chmod(0o644)
    assert changed()
    file.unlink()
    assert (changed(), changed("--rotate"), changed()) == (True, True, False)
