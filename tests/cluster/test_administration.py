"""Configuration management, a cluster's renaming and retirement, and kubectl's habits."""

import json
import re
import subprocess

from support import ini, wait_until
from support.paths import REAPCTL
from support.programs import environment


def test_a_drop_in_is_checked_on_top_of_the_installed_files_with_every_error(make_reapd, tmp_path):
    reapd, candidate = make_reapd(), tmp_path / "source"
    reapd.configure(ini.section("Notify ops", URL="https://chat.example/very-secret"))

    def errors(text, *options, status=78):
        candidate.write_text(text)
        done = reapd.run("--check-config", "--with", candidate, *options, status=status)
        assert "very-secret" not in done.stderr
        return re.findall(r"([\w.-]+:\d+): ", done.stderr)

    assert errors("[Notify ops]\nRemind=1w\n", status=0) == []
    assert errors("[Notify ops]\nURLFile=url\n") == ["source:2"]
    several = (
        "[CrashLoop]\nDryRun=maybe\nWindow=Mon 9-17\n[Nods]\nDryRun=no\n"
        "[Notify team]\nURL=very-secret\n[Fence metal-1]\n[Fence metal-2]\n"
    )
    assert errors(several) == [f"source:{line}" for line in (2, 3, 4, 7, 8, 9)]

    # The file that it is to replace may be the broken one.
    reapd.configure("[CrashLoop]\nDryRun=maybe\nRestartThreshold=0\n")
    assert errors("[CrashLoop]\n") == ["50-test.conf:2", "50-test.conf:3"]
    assert errors("[CrashLoop]\n", "--as", "50-test.conf", status=0) == []
    assert "missing" in reapd.run("--check-config", "--with", tmp_path / "missing", status=78).stderr
    reapd.run("--with", candidate, status=2)


def test_config_prints_what_is_in_force_with_its_place_and_no_secret(make_reapd):
    reapd = make_reapd()
    fence = ini.section("Fence *", Agent="fence_ipmilan", Options="token=very-secret")
    chat = ini.section("Notify ops", URL="http://127.0.0.1:9/very-secret", Actions="fence")
    reapd.start(ini.crash_loop(RestartThreshold=7), fence, chat)
    reapd.configure(ini.crash_loop(RestartThreshold=8))

    text, answer = reapd.ctl.run("config").stdout, reapd.ctl.json("config")
    settings = {(each["section"], each["key"]): each for each in answer["settings"]}
    assert re.search(rf"(?m)^RestartThreshold=7 +# {reapd.drop_in}:3$", text)
    assert re.search(r"(?m)^MinFailing=5m +# default$", text)
    assert "very-secret" not in text + str(answer)
    url = settings["Notify ops", "URL"]
    assert (url["value"], url["secret"], url["file"], url["line"]) == (None, True, str(reapd.drop_in), 10)

    reapd.stop()
    assert "RestartThreshold=8" in reapd.ctl.run("config").stdout


def test_a_cluster_keeps_all_under_a_new_name_and_is_forgotten_when_retired(cluster, make_reapd):
    reapd = make_reapd()
    reapctl, rules = reapd.ctl, ini.crash_loop(MaxActions="1/1h", MinFailing=0) + ini.stuck_pods()

    def named(name):
        return rules + ini.cluster(name, Kubeconfig=cluster.kubeconfig)

    web = cluster.deployment("shop/web", replicas=3).crash_loop()
    reapd.start(named("old"))
    [hold] = wait_until(lambda: reapctl.history("--held"))
    reapctl.run("pause", "--cluster", "old", "-n", "blog")
    pod, over_the_limit = cluster.stuck_pod("blog/api"), cluster.deployment("shop/cart").crash_loop()
    assert "has to call the cluster new first" in reapctl.run("rename", "old", "new", status=1).stderr
    assert "still configured" in reapctl.run("forget", "old", "--yes", status=1).stderr

    reapd.configure(named("new"))
    assert "nothing of a cluster named odl" in reapctl.run("rename", "odl", "new", status=1).stderr
    assert "1 hold and 1 pause" in reapctl.run("rename", "old", "new").stdout
    reapctl.wait_verdict(pod, "withheld", "paused")
    reapctl.wait_verdict(over_the_limit, "withheld", "rate-limit")
    assert reapctl.history(cluster="old") == []
    assert [each["id"] for each in reapctl.status("new")["held"]] == [hold["id"]]

    # The same with the daemon stopped, after it has already run under the next name.
    reapd.reload(named("newer"))
    reapctl.wait_verdict(pod, "withheld", "wrong-cluster")
    reapd.stop()
    assert reapctl.json("rename", "new", "newer")["to"] == "newer"
    assert {each["cluster"] for each in reapctl.history()} <= {"newer", None}
    assert len(reapctl.history(cluster="newer", action="failing")) == len(reapctl.history(action="failing"))
    reapd.start()
    reapctl.wait_verdict(pod, "withheld", "paused")
    reapctl.run("restore", hold["id"], "--dry-run")

    reapd.reload(rules)
    assert "shop/deploy/web" in reapctl.run("forget", "newer", status=1).stdout
    assert len(reapctl.json("forget", "newer", "--dry-run")["held"]) == len(reapctl.history("--held")) == 1
    assert list((reapd.state / "logs").iterdir())
    assert "is forgotten" in reapctl.run_in_terminal("forget", "newer", typed="y\n")
    assert (reapctl.history(cluster="newer"), list((reapd.state / "logs").iterdir())) == ([], [])
    assert reapctl.run("resume").stdout == "Nothing is paused.\n"
    reapctl.run("forget", "newer", "--yes", status=1)
    assert web.is_down() and pod.exists()


def test_the_history_of_another_cluster_is_not_mixed_in(cluster, other_cluster, reapd, reapctl):
    reapd.once(ini.stuck_pods(), ini.cluster("edge", Kubeconfig=other_cluster.kubeconfig))
    reapd.configure(ini.stuck_pods())
    assert "another cluster" in reapctl.run("rename", "edge", "prod", status=1).stderr


def test_the_habits_of_kubectl_work(cluster, reapd, reapctl, tmp_path):
    workloads = [cluster.deployment(name).crash_loop() for name in ("shop/web", "blog/posts")]
    reapd.once()
    holds = reapctl.history("--held")
    assert json.loads(reapctl.run("history", "--held", "-A", "-o", "json", "--since", "1w").stdout) == holds
    assert re.search(r"POLICY +GUARD +ACTOR", reapctl.run("history", "-owide").stdout)
    assert holds[0]["message"] in reapctl.run_in_terminal("history", "-o", "wide", columns=40)
    for wrong in (["-o", "xml"], ["-A", "-n", "shop"]):
        reapctl.run("history", *wrong, status=2)
    assert reapctl.json("show", "deploy/web") == reapctl.json("show", reapctl.history(workloads[0])[0]["id"])
    assert "no record of deploy/wbe" in reapctl.run("show", "deploy/wbe", status=1).stderr
    assert "\nDecide, undo or wait:\n  approve " in reapctl.run("--help").stdout

    output, ids = tmp_path / "watched", sorted(each["id"] for each in holds)

    def watched():
        return [json.loads(line) for line in output.read_text().split("\n")[:-1]]

    command = [REAPCTL, "history", "-w", "-o", "json", "--action", "scale-down,restore"]
    with output.open("w") as file, subprocess.Popen(command, env=environment(**reapd.env), stdout=file) as watch:
        try:
            wait_until(lambda: [each["id"] for each in watched()] == ids)
            reapctl.run("restore", *ids, 1, status=1)
            assert cluster.down() == {"web", "posts"}
            reapctl.run("restore", *ids, "--reason", "database is back", env={"SUDO_USER": "ada"})
            wait_until(lambda: len(watched()) >= 4)
        finally:
            watch.terminate()

    assert cluster.down() == set()
    restores = reapctl.history(actor="ada")
    assert watched()[2:] == restores[::-1]
    assert all(each["reason"] == "database is back" and each["reason"] in each["message"] for each in restores)


def test_the_rows_of_a_watched_history_line_up(make_reapd):
    reapd = make_reapd()
    reapd.ctl.run("pause", "--reason", "first", env={"SUDO_USER": "a-long-user-name"})
    command = [REAPCTL, "history", "-w", "-o", "wide"]
    with subprocess.Popen(command, env=environment(**reapd.env), stdout=subprocess.PIPE, text=True) as watch:
        try:
            heading, first = watch.stdout.readline(), watch.stdout.readline()
            reapd.ctl.run("pause", "--reason", "second")
            second = watch.stdout.readline()
        finally:
            watch.terminate()

    assert [row[heading.index("WHY") :] for row in (first, second)] == [
        "until resumed: first\n",
        "until resumed: second\n",
    ]
