"""Adds this release to tests/data/releases. It runs only when it is named."""

import contextlib
import gzip
import json
import sqlite3

from support import ini
from support.paths import ROOT
from support.scene import SETTINGS, Scene


def test_keep_a_database_and_a_configuration(other_cluster, make_reapd):
    Scene(other_cluster)
    other_cluster.node("cordoned").cordon().unreachable()
    reapd = make_reapd(other_cluster.kubeconfig)
    reapd.once(*SETTINGS)
    reapd.once(*SETTINGS, ini.crash_loop(RestartThreshold=5))
    for command in ("restore cj/report", "confirm-off silent --yes", "pause -n shop --reason upgrade"):
        reapd.ctl.run(*command.split())

    release = ROOT / "tests/data/releases" / reapd.run("--version").stdout.split()[-1]
    release.mkdir(parents=True)
    (release / "history.json").write_text(json.dumps(reapd.ctl.history(), indent=1) + "\n")
    with contextlib.closing(sqlite3.connect(reapd.database())) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    (release / "reapd.db.gz").write_bytes(gzip.compress(reapd.database().read_bytes(), mtime=0))
    for config in (ROOT / "etc").rglob("*.conf"):
        (release / config.name).write_text(config.read_text())
