"""The state directory on a real file system that is full or read-only, in a mount namespace of the test's own."""

import contextlib
import json
import subprocess

import pytest

from support import ini, wait_until
from support.disk import SmallDisk
from support.paths import REAPCTL
from support.programs import environment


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
