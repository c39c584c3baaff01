"""reapd.conf(5) and reapd-guards(7) against the tables that the programs use."""

import re

import pytest

from support.paths import manual_source
from support.probe import probe

MANUAL = manual_source("reapd.conf.5")
RULES = ("CrashLoop", "StuckPods", "Nodes", "Repair")


def parts(macro, manual):
    pieces = re.split(rf'^\.{macro} "?(.*?)"?$', manual, flags=re.M)
    return dict(zip(pieces[1::2], pieces[2::2]))


def entries(text):
    return re.findall(r"^\.TP\n\.B (.*)$", text, flags=re.M)


def test_every_setting_is_in_the_manual_with_its_default():
    documented = {}
    for heading, text in parts("SH", MANUAL).items():
        for section in RULES if heading == "EVERY RULE" else re.findall(r"^\[(\w+)", heading):
            documented.setdefault(section, {}).update(entry.split("=", 1) for entry in entries(text))

    assert documented == probe("settings")["sections"]


def test_every_guard_is_in_the_manual_under_the_right_heading():
    groups = parts("SS", manual_source("reapd-guards.7"))
    documented = {guard: "Allow" in heading for heading, text in groups.items() for guard in entries(text)}

    assert documented == probe("settings")["liftable"]


@pytest.mark.parametrize(
    "example", re.findall(r"^\.EX\n(.*?)^\.EE", MANUAL, flags=re.M | re.S), ids=lambda text: text[:14]
)
def test_each_example_is_a_valid_configuration(example, tmp_path):
    (tmp_path / "reapd.conf").write_text(example.replace("\\e", "\\"))

    titles = {key.rpartition(".")[0].removesuffix(" default") for key in probe("describe", tmp_path / "reapd.conf")}
    assert titles == {"Daemon", *re.findall(r"^\[(.*)\]$", example, flags=re.M)}
