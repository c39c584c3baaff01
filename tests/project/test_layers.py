"""Each module includes only what docs/dev/architecture.md says that it may use, and no files form a ring."""

import graphlib
import re
import subprocess

from support.paths import BUILD, ROOT


def allowed():
    rows = re.findall(r"(?m)^\| `(\w+)` \|.*\| ([^|]+) \|$", (ROOT / "docs/dev/architecture.md").read_text())
    may_use = {}
    for module, cell in rows:
        may_use[module] = set(may_use) if cell == "all above" else set(re.findall(r"`(\w+)`", cell))
    return may_use


def includes(module):
    for source in sorted((ROOT / "src" / module).glob("*.[ch]")):
        for used in re.findall(r'(?m)^#include "(\w+)/', source.read_text()):
            yield source.name, used


def test_modules_use_only_what_they_may():
    may_use = allowed()
    assert set(may_use) == {path.name for path in (ROOT / "src").iterdir() if path.is_dir()}
    assert [
        f"{module}/{name} includes {used}"
        for module in may_use
        for name, used in includes(module)
        if used not in {module, *may_use[module]}
    ] == []


def test_rules_ask_neither_a_clock_a_disk_nor_a_server():
    outside = re.compile(
        r"\b(clock_wall|clock_boot|log_\w+|store_\w+|kube_\w+|timer_\w+|view_(?:put|remove|forget|sweep)|tracker_\w+)\("
    )
    sources = sorted((ROOT / "src/rules").glob("*.c"))
    assert sources
    assert [(source.name, call) for source in sources for call in outside.findall(source.read_text())] == []


def calls_between_files():
    """By the linker's symbols, since one header can hide a ring."""
    objects = {str(BUILD / source.relative_to(ROOT).with_suffix(".o")): source for source in ROOT.glob("src/*/*.c")}
    listing = subprocess.run(["nm", "-gAP", *objects], check=True, capture_output=True, text=True).stdout
    symbols = [(objects[path[:-1]], name, kind) for path, name, kind, *_ in map(str.split, listing.splitlines())]
    homes = {name: source for source, name, kind in symbols if kind != "U"}
    calls = {source: set() for source in objects.values()}
    for source, name, kind in symbols:
        if kind == "U" and name in homes:
            calls[source].add(homes[name])
    return calls


def test_no_files_depend_on_one_another_in_a_ring():
    calls = calls_between_files()
    assert sum(map(len, calls.values())) > len(calls)
    graphlib.TopologicalSorter(calls).prepare()  # its CycleError names the ring
