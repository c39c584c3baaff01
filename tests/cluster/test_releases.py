"""What each release wrote, and what was written for it, works in this one."""

import gzip
import json

import pytest

from support import ini
from support.paths import ROOT

pytestmark = pytest.mark.parametrize("release", sorted((ROOT / "tests/data/releases").iterdir()), ids=lambda x: x.name)


def test_its_database_opens_whole(reapd, reapctl, release):
    (reapd.state / "reapd.db").write_bytes(gzip.decompress((release / "reapd.db.gz").read_bytes()))
    reapd.start(ini.all_rules(), ini.daemon(HistoryRetention=0), fresh=False)

    records = {record["id"]: record for record in reapctl.history()}
    for old in json.loads((release / "history.json").read_text()):
        assert old.items() <= records[old["id"]].items()

    [held] = reapctl.history("--held")
    assert reapctl.json("show", held["id"])["evidence"]["containers"][0]["restarts"] == 12
    assert [pause["reason"] for pause in reapctl.status()["pauses"]] == ["upgrade"]


def test_its_configurations_are_valid(make_reapd, release):
    configs = sorted(release.glob("*.conf"))
    assert configs
    for config in configs:
        make_reapd().run("--check-config", "--config", config)
