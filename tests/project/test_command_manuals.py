"""reapctl(1) and reapd(8) against what the programs say of themselves."""

import re
import shlex

import pytest

from support.installed import help_flags, run
from support.paths import BUILD, REAPCTL, REAPD, ROOT, manual_source


def parts(text, macro):
    pieces = re.split(rf'(?m)^\.{macro} "?([^\s"]+).*$', text)
    return dict(zip(pieces[1::2], pieces[2::2]))


def manual(name):
    return parts(manual_source(name), "SH")


def tags(text):
    return " ".join(re.findall(r"(?m)^\.T[PQ]\n\.\w+ (.*)$", text))


def flags(text):
    return set(re.findall(r"(?<![\w-])--?[A-Za-z][a-z-]*", tags(text)))


def test_every_flag_of_reapd_is_in_its_manual():
    assert flags(manual("reapd.8")["OPTIONS"]) == help_flags(REAPD)


def test_every_command_and_flag_of_reapctl_is_in_its_manual():
    sections, common = manual("reapctl.1"), help_flags(REAPCTL)
    commands = re.findall(r"(?m)^  ([a-z-]+)  ", run(REAPCTL, "--help"))

    assert flags(sections["OPTIONS"]) == common
    documented = {name: flags(text) for name, text in parts(sections["COMMANDS"], "SS").items()}
    assert documented == {name: help_flags(REAPCTL, name) - common for name in commands}


def test_every_command_has_an_example_that_reapctl_understands(tmp_path):
    for name, text in parts(manual("reapctl.1")["COMMANDS"], "SS").items():
        examples = re.findall(rf"(?m)^reapctl ({name}\b[^>\n]*)", "".join(re.findall(r"(?s)\.EX\n(.*?)\.EE", text)))
        assert examples, name
        for example in examples:
            # Mistakes in the command line, which exit with 2, are found before the configuration is missed.
            status = 1 if name == "import" else 78
            run(REAPCTL, *shlex.split(example), cwd=tmp_path, status=status, REAPD_CONFIG=tmp_path / "missing")


@pytest.mark.parametrize("kind", ["action", "result"])
def test_every_action_and_result_is_in_the_manual(kind):
    documented = re.findall(r"[a-z-]+", tags(manual("reapctl.1")[f"{kind.upper()}S"]))
    assert sorted(documented) == sorted(run(REAPCTL, "__complete", "history", f"--{kind}", "").split())


def test_the_manuals_are_well_formed():
    run("mandoc", "-Tlint", "-Wwarning", *(page.stem for page in (ROOT / "man").glob("*.in")), cwd=BUILD / "man")
