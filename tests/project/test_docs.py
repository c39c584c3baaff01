"""The README and docs/ lead to one another."""

import re

from support.paths import ROOT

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
