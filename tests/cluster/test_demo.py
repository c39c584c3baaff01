"""tools/demo, the first thing that a new user runs."""

import re
import subprocess

from support.paths import BUILD, ROOT
from support.programs import environment


def demo(tmp_path, *arguments):
    env = environment(REAPD_BUILD=BUILD, TMPDIR=tmp_path)
    done = subprocess.run([ROOT / "tools/demo", *arguments], env=env, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    assert list(tmp_path.iterdir()) == []
    return done.stdout


def test_the_demo_shows_all_four_rules_and_a_restore(tmp_path_factory):
    output = demo(tmp_path_factory.mktemp("d"))
    for action in ("scale-down", "force-delete", "delete-node", "retry", "restore"):
        assert re.search(f"{action} +done", output)
    assert "fatal: cannot reach the database" in output and "HTTP 500" not in output
    ending = output.partition("$ reapctl history deploy/web")[2]
    assert re.search(r"web +3/3", ending)
    assert re.findall(r"pod/web-\S+ +(\S+) +(\S+)", ending) == [("1/1", "Running")] * 3
    repair = output.partition("$ reapctl history node/metal-2")[2]
    assert re.findall(r"node/metal-2 +(\S+) +done", repair)[::-1] == [
        *("failing", "fence", "taint", "power-on", "recovered", "untaint")
    ]
    assert re.search(r"node/metal-2 +booting", output) and re.search(r"metal-2 +Ready", repair)


def test_the_demo_writes_nothing_to_a_cluster_of_the_user(cluster, tmp_path_factory):
    cluster.deployment("shop/web").crash_loop()
    output = demo(tmp_path_factory.mktemp("d"), cluster.admin_kubeconfig)
    assert re.search("shop/deploy/web +scale-down +dry-run", output)
    assert cluster.written(events=True) == []
