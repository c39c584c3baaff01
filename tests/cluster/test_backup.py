"""reapctl backup, the older ways to make and restore one, and the IDs of records across them."""

import contextlib
import shutil
import sqlite3
import stat

import pytest

from support import ini, wait_until
from support.release import RELEASES, Run
from support.shims import preload

LOG_TEXT = "panic: the password is hunter2"


def vacuum_into(reapd, backup):
    with contextlib.closing(sqlite3.connect(f"{reapd.database().as_uri()}?mode=ro", uri=True)) as live:
        live.execute("VACUUM INTO ?", [str(backup)])


def empty(reapd):
    shutil.rmtree(reapd.state)
    reapd.state.mkdir()


def copy_into_place(reapd, backup):
    empty(reapd)
    shutil.copy(backup, reapd.state / "reapd.db")


def files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def shown(reapd):
    return [reapd.ctl.json("show", record["id"]) for record in reapd.ctl.history(action="scale-down,delete-node")]


@pytest.fixture
def released(make_reapd):
    """A host with the state directory that 0.1.0 left, and something secret in its captured logs."""
    reapd = make_reapd()
    Run(RELEASES / "0.1.0", reapd)
    reapd.configure(ini.daemon(HistoryRetention=0))
    next((reapd.state / "logs").iterdir()).write_text(f'[{{"pod": "web", "container": "app", "text": "{LOG_TEXT}"}}]')
    assert LOG_TEXT in str(shown(reapd))
    return reapd


def test_a_backup_of_a_running_daemon_serves_a_new_host(cluster, reapd, reapctl, make_reapd, tmp_path):
    web = cluster.deployment("shop/web", replicas=2).crash_loop()
    reapd.start()
    [record] = wait_until(lambda: reapctl.history(action="scale-down", result="done"))
    reapctl.run("pause")
    backup = tmp_path / "backup"

    assert reapctl.json("backup", backup)["records"] == len(reapctl.history())
    assert (list(tmp_path.iterdir()), stat.S_IMODE(backup.stat().st_mode)) == ([backup], 0o600)
    assert "systemctl stop reapd" in reapctl.run("backup", "--restore", backup, status=1).stderr
    reapd.stop()

    new = make_reapd(cluster.kubeconfig)
    new.state.rmdir()
    assert new.ctl.json("backup", "--restore", backup)["replaced"] is None
    new.start()

    assert (new.ctl.history("--held"), shown(new)) == ([record], shown(reapd))
    new.ctl.wait_verdict(cluster.stuck_pod("shop/api"), "withheld", "paused")
    new.ctl.run("restore", record["id"])
    assert web.replicas() == 2


@pytest.mark.parametrize("way", ["backup", "backup, copied into place", "directory"])
def test_captured_logs_come_back_and_stay_out_of_the_database(released, make_reapd, tmp_path, way):
    backup, new = tmp_path / "backup", make_reapd()
    if way == "directory":
        shutil.copytree(released.state, backup)
        assert "name the directory" in new.ctl.run("backup", "--restore", backup / "reapd.db", status=1).stderr
    else:
        released.ctl.run("backup", backup)

    if "copied" in way:
        copy_into_place(new, backup)
        new.once(ini.daemon(HistoryRetention=0))
    else:
        new.ctl.run("backup", "--restore", backup)

    assert shown(new) == shown(released)
    assert files(new.state / "logs").keys() >= files(released.state / "logs").keys()
    assert {name.parts[0] for name, content in files(new.state).items() if LOG_TEXT.encode() in content} == {"logs"}
    modes = [stat.S_IMODE((new.state / name).stat().st_mode) for name in ("reapd.db", "logs")]
    assert modes == [0o640, 0o700]


def test_a_backup_by_the_recipe_of_the_first_release_replaces_a_damaged_database(released, tmp_path):
    backup, history = tmp_path / "backup.db", released.ctl.history()
    vacuum_into(released, backup)
    released.database().write_bytes(b"damaged" * 1000)
    before = files(released.state)

    replaced = released.ctl.json("backup", "--restore", backup)["replaced"]

    assert released.ctl.history() == history
    assert files(released.state / replaced).items() <= before.items() and "reapd.db" in map(
        str, files(released.state / replaced)
    )
    released.start()
    assert released.ctl.json("pause")["id"] > history[0]["id"]


def test_what_is_no_whole_backup_changes_nothing(released, tmp_path):
    backup, bad = tmp_path / "backup", tmp_path / "bad"
    released.ctl.run("backup", backup)
    whole, before = backup.read_bytes(), files(released.state)
    cases = [
        (b"", "not a backup"),
        (b"[Daemon]\n" * 1000, "not a backup"),
        (whole[:-100], "damaged or cut short"),
        (whole[:-4096], "damaged or cut short"),
        (whole[:4096] + bytes(4096) + whole[8192:], "damaged or cut short"),
        (whole[:63] + b"\x63" + whole[64:], "newer release"),
    ]

    for content, words in cases:
        bad.write_bytes(content)
        assert words in released.ctl.run("backup", "--restore", bad, status=1).stderr
    assert "No such file" in released.ctl.run("backup", "--restore", tmp_path / "absent", status=1).stderr
    assert "no database" in released.ctl.run("backup", "--restore", tmp_path, status=1).stderr
    assert "add --restore" in released.ctl.run("backup", backup, status=1).stderr
    released.ctl.run("backup", "--restore", backup, "--cluster", "prod", status=2)

    assert (files(released.state), backup.read_bytes()) == (before, whole)


def test_a_restore_ends_no_pause(reapd, reapctl, tmp_path):
    reapctl.run("pause", "ns/old")
    reapctl.run("backup", tmp_path / "backup")
    reapctl.run("pause", "ns/new")

    reapctl.run("backup", "--restore", tmp_path / "backup")

    reapd.start()
    assert {pause["namespace"] for pause in reapctl.status()["pauses"]} == {"old", "new"}


@pytest.mark.parametrize("way", ["restore", "copy", "no backup", "clock set back"])
def test_an_id_from_after_the_backup_is_unknown_once_it_is_restored(cluster, reapd, reapctl, tmp_path, way):
    backup = tmp_path / "backup"
    reapd.once()
    if way == "clock set back":
        reapctl.run("pause", "ns/other", env=preload("fast-clock"))
    reapctl.run("backup", backup)
    web = cluster.deployment("shop/web").crash_loop()
    reapd.once()
    [told] = reapctl.history(action="scale-down")

    if way == "copy":
        copy_into_place(reapd, backup)
    elif way == "no backup":
        empty(reapd)
    else:
        reapctl.run("backup", "--restore", backup)
    other = cluster.deployment("shop/other").crash_loop()
    reapd.once()

    assert "there is no record" in reapctl.run("restore", told["id"], status=1).stderr
    assert web.is_down() and other.is_down()
    reapctl.run("restore", web)
    assert not web.is_down()


def test_two_hosts_give_out_different_ids(reapd, make_reapd):
    hosts = (reapd, make_reapd())

    assert len({host.ctl.json("pause", f"ns/team-{n}")["id"] for n in range(3) for host in hosts}) == 6
