"""The Tab key, in real interactive shells."""

import os
import pty
import re
import subprocess

import pytest

from support import ini, wait_until
from support.installed import help_flags
from support.paths import BUILD, REAPD, ROOT
from support.programs import environment

SHELLS = {
    "bash": (
        ["bash", "--norc", "-i"],
        f"source /usr/share/bash-completion/bash_completion; for f in {ROOT}/completion/bash/*; do source $f; done",
    ),
    "zsh": (["zsh", "-f", "-i"], f"bindkey -e; fpath+={ROOT}/completion/zsh; autoload compinit; compinit -u -D"),
}


def after_tab(shell, lines, reapd):
    """What each line has become after one Tab."""
    command, setup = SHELLS[shell]
    result = reapd.directory / shell
    result.write_text("")
    env = environment(**reapd.env, PATH=f"{BUILD}:{os.environ['PATH']}", TERM="vt100", HOME=reapd.directory)
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        ["setsid", "--ctty", *command], stdin=theirs, stdout=theirs, stderr=theirs, env=env, cwd=reapd.directory
    ) as process:
        try:
            for line in ["", *lines]:
                # Keys that come before the line editor is ready would meet the terminal's own editing.
                keys = f"{line}\t\x01echo >>{shell} " if line else f"{setup}; PS1=$'\\x52EADY'"
                os.write(ours, f"{keys}\n".encode())
                shown = b""
                while b"READY" not in shown.partition(b"\n")[2].rpartition(b"\n")[2]:
                    shown += os.read(ours, 65536)
                if line:
                    count = lines.index(line) + 1
                    wait_until(lambda count=count: result.read_text().count("\n") == count)
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
    return dict(zip(lines, result.read_text().splitlines()))


def offered(reapctl, *words):
    return [line.partition(":")[0] for line in reapctl.run("__complete", *words).stdout.splitlines()]


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_finishes_commands_flags_files_clusters_and_what_is_held(shell, cluster, reapd):
    cluster.deployment("shop/web").crash_loop()
    reapd.once(ini.crash_loop())
    (reapd.directory / "my day.jsonl").touch()
    endings = {
        "reapctl hist": "ory",
        "reapctl --json -n shop confir": "m-off",
        "reapctl restore --rep": "licas",
        "reapctl status --cluster p": "rod",
        "reapctl status --cluster=": "prod",
        "reapctl accept ": "prod",
        "reapctl restore ": "shop/deploy/web",
        "reapctl restore dep": "loy/web",
        "reapctl restore -n shop ": "deploy/web",
        "reapctl restore deployment ": "web",
        "reapctl restore --namespace=blog ": "",
        "reapctl restore --cluster edge ": "",
        "reapctl pause -n ": "shop",
        "reapctl pause --reason ": "",
        "reapctl history --action=suspend,sc": "ale-down",
        "reapctl replay my": " day.jsonl",
        "reapctl check --config=my": " day.jsonl",
        "reapd --check": "-config",
        "reapd --config my": " day.jsonl",
    }

    assert after_tab(shell, list(endings), reapd) == {line: (line + end).strip() for line, end in endings.items()}


def test_restore_is_offered_only_what_is_held_and_other_commands_more(cluster, reapd, reapctl):
    cluster.deployment("shop/web").crash_loop()
    cluster.deployment("shop/api").crash_loop()
    cluster.node("metal-1").unreachable()
    reapd.once(ini.crash_loop(), ini.nodes(DryRun="yes"))
    reapd.start(ini.nodes(DryRun="yes"))
    reapctl.run("restore", "deploy/api")

    assert offered(reapctl, "restore", "") == ["shop/deploy/web"]
    assert set(offered(reapctl, "explain", "")) == {"shop/deploy/web", "shop/deploy/api", "node/metal-1"}
    assert offered(reapctl, "fence", "") == ["metal-1"]
    assert {int(each) for each in offered(reapctl, "show", "")} == {
        each["id"] for each in reapctl.history(observed=True)
    }

    reapd.configure("[Broken")
    assert offered(reapctl, "--cluster", "") == ["prod"]


@pytest.mark.parametrize("script", ["bash/reapd", "zsh/_reapd"])
def test_reapds_completion_has_all_its_flags(script):
    assert set(re.findall(r"(?<=[' )])--[a-z-]+", (ROOT / "completion" / script).read_text())) == help_flags(REAPD)
