"""What an operator sees when the configuration is wrong."""

import pytest

from support import ini

BAD_CONFIG = 78
SECRET = "hunter2"


@pytest.fixture
def daemon(make_reapd):
    return make_reapd()


@pytest.mark.parametrize("mode", [["--check-config"], ["--once"], []], ids=["check", "once", "daemon"])
def test_a_misspelt_key_stops_reapd_with_its_place_and_the_right_spelling(daemon, mode):
    daemon.configure("[CrashLoop web]\n# Lower than usual\nRestartTreshold=5\n")

    done = daemon.run(*mode, status=BAD_CONFIG)

    assert f"{daemon.drop_in}:3: [CrashLoop] has no key RestartTreshold; did you mean RestartThreshold?" in done.stderr
    assert not list(daemon.state.iterdir())


def test_a_missing_file_is_named(daemon):
    done = daemon.run("--check-config", "--config", daemon.directory / "other.conf", status=BAD_CONFIG)

    assert f"{daemon.directory}/other.conf: No such file or directory" in done.stderr


def test_a_known_trap_is_a_warning_and_no_error(daemon):
    daemon.configure("[Nodes]\nUnhealthyTaints=node.kubernetes.io/unschedulable\n")

    done = daemon.run("--check-config")

    assert (
        f"{daemon.drop_in}:2: UnhealthyTaints: node.kubernetes.io/unschedulable is set by" in done.stderr + done.stdout
    )


def test_an_error_about_a_secret_does_not_print_it(daemon):
    daemon.configure(f"[Notify]\nURL=htps://hooks.example.net/{SECRET}\n")

    done = daemon.run("--check-config", status=BAD_CONFIG)

    assert f"{daemon.drop_in}:2: URL: expected a URL" in done.stderr
    assert SECRET not in done.stderr + done.stdout


def test_history_can_be_read_while_a_rule_is_broken(reapd, reapctl, cluster):
    cluster.stuck_pod("shop/api")
    reapd.once()
    reapd.configure("[StuckPods\nExtraGrace=soon\n")

    reapd.run("--check-config", status=BAD_CONFIG)
    assert [record["name"] for record in reapctl.history(action="force-delete")] == ["api"]


def test_another_configuration_than_the_daemons_is_never_silently_ignored(cluster, reapd, reapctl):
    pod = cluster.stuck_pod("shop/api")
    reapd.start(ini.stuck_pods(ExtraGrace="1h"))
    other = reapd.directory / "other.conf"
    other.write_text(reapd.config.read_text() + ini.stuck_pods(ExtraGrace="1m"))
    (reapd.directory / "link").symlink_to(".")

    assert (reapctl.verdict(pod), reapctl.verdict(pod, "--config", other)) == ("waiting", "due")
    assert f"{other} is valid" in reapctl.run("check", "--config", other).stdout
    assert [each["name"] for each in reapctl.json("reload", "--dry-run", "--config", other)["at_once"]] == ["api"]
    for command in ("reload", "resume", "restore shop/deploy/web", "confirm-off metal-1 --yes"):
        for done in (
            reapctl.run(*command.split(), "--config", other, status=2),
            reapctl.run(*command.split(), env={"REAPD_CONFIG": other}, status=2),
        ):
            assert f"uses {reapd.config}, not {other}" in done.stderr
    for command in ("status", "pause"):
        assert f"not by {other}" in reapctl.run(command, "--config", other).stderr
    assert (len(reapctl.json("status")["pauses"]), cluster.written()) == (1, [])

    assert reapctl.run("reload", "--config", reapd.directory / "link/./reapd.conf").stderr == ""
