"""The state directory on a real file system that is full or read-only, in a mount namespace of the test's own."""

import contextlib
import json
import subprocess
from pathlib import Path

import pytest

from support import ini, wait_until
from support.paths import REAPCTL
from support.programs import environment


class SmallDisk:
    """`enter` starts a command line that sees the disk."""

    def __init__(self, directory):
        script = 'mount -t tmpfs -o size=8m,mode=700 tmpfs "$0" && echo ready && exec cat'
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, directory]
        self._holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout.readline() == b"ready\n"
        self.directory = directory
        self.enter = ["nsenter", f"--target={self._holder.pid}", "--user", "--mount", "--preserve-credentials"]
        self.filler = Path(f"/proc/{self._holder.pid}/root{directory}/filler")

    def fill(self):
        with contextlib.suppress(OSError), self.filler.open("ab", buffering=0) as filler:
            while filler.write(bytes(4096)):
                pass

    def remount(self, mode):
        subprocess.run([*self.enter, "mount", "-o", f"remount,{mode}", self.directory], check=True)

    def close(self):
        self._holder.communicate()


@pytest.fixture
def disk(reapd):
    with contextlib.closing(SmallDisk(reapd.state)) as small:
        yield small


def results(reapd, disk, action):
    command = [*disk.enter, REAPCTL, "history", "--json", "--action", action]
    records = json.loads(subprocess.check_output(command, env=environment(**reapd.env)))
    return [(record["name"], record["result"]) for record in reversed(records)]


def has_stopped_acting(reapctl):
    return any("no new action" in warning for warning in reapctl.json("status")["warnings"])


def test_on_a_full_disk_nothing_new_begins_but_pause_and_restore_work(cluster, reapd, reapctl, disk):
    web = cluster.deployment("shop/web", replicas=3).crash_loop()
    reapd.start(ini.all_rules(), wrapper=disk.enter)
    wait_until(lambda: reapctl.status()["held"])

    disk.fill()
    reapctl.run("pause", "-n", "blog")
    wait_until(lambda: has_stopped_acting(reapctl))
    assert "No space left" in reapd.log() or "full" in reapd.log()
    pod = cluster.stuck_pod("shop/api")
    assert "nothing can be recorded" in reapctl.wait_verdict(pod, "due")["message"]
    web.finish_terminating()
    reapctl.run("restore", web)
    assert (web.replicas(), pod.exists()) == (3, True)

    disk.filler.unlink()
    wait_until(lambda: ("api", "done") in results(reapd, disk, "force-delete"))
    assert not has_stopped_acting(reapctl)
    assert results(reapd, disk, "restore") == [("web", "done")]


def test_on_a_read_only_disk_reapd_starts_says_so_and_waits(cluster, reapd, reapctl, disk):
    reapd.start(wrapper=disk.enter)
    reapd.stop()
    disk.remount("ro")
    pod = cluster.stuck_pod("shop/api")

    reapd.start(wrapper=disk.enter)
    assert has_stopped_acting(reapctl)
    assert "nothing can be recorded" in reapctl.wait_verdict(pod, "due")["message"]
    assert cluster.written() == []

    disk.remount("rw")
    wait_until(lambda: results(reapd, disk, "force-delete") == [("api", "done")])
