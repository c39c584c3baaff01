"""The README and docs/ lead to one another, and their settings are valid."""

import re

from support.paths import ROOT
from support.probe import probe

README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").rglob("*.md"))


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def links(page):
    """Each link within the project, as its file and its heading."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, heading) for path, heading in found]


def headings(page):
    titles = re.findall(r"(?m)^#+ (.*)$", prose(page))
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def test_the_readme_links_every_page():
    assert set(PAGES) <= {path for path, _ in links(README)}


def test_every_link_leads_somewhere():
    broken = [
        f"{page.name}: {path.name}#{heading}"
        for page in (README, *PAGES)
        for path, heading in links(page)
        if not path.exists() or (heading and heading not in headings(path))
    ]
    assert broken == []


def test_every_example_is_a_valid_configuration(tmp_path):
    examples = [example for page in PAGES for example in re.findall(r"(?ms)^```ini\n(.*?)^```", page.read_text())]
    assert examples
    for example in examples:
        (tmp_path / "reapd.conf").write_text(example)
        titles = {key.rpartition(".")[0] for key in probe("describe", tmp_path / "reapd.conf")}
        assert titles == {"Daemon", *re.findall(r"(?m)^\[(.*)\]$", example)}
