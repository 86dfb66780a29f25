"""The manual's links lead somewhere, and its pages build into a site."""

import json
import re

import pytest
from harness import ENV, TOP, project_files

pytestmark = pytest.mark.untimed


def prose(page):
    """The page without its blocks of code, in which `#` and brackets mean something else."""
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not target.exists():
        return False
    return not anchor or anchor in anchors(target)


def test_relative_links_resolve():
    links = [
        (page, link)
        for page in project_files("*.md")
        for link in re.findall(r"\]\(([^)\s]+)\)", prose(page))
        if "://" not in link
    ]
    assert (TOP / "README.md", "docs/index.md") in links
    broken = [
        f"{page.relative_to(TOP)}: {link}" for page, link in links if not resolves(page, link)
    ]
    assert not broken


def test_site_builds_and_its_search_covers_every_page(job):
    site = job.folder / "site"
    mkdocs = [ENV / "py3.11/bin/python", "-m", "mkdocs"]
    job.run(*mkdocs, "build", "--strict", "--config-file", TOP / "mkdocs.yml", "--site-dir", site)
    index = json.loads((site / "search/search_index.json").read_text())
    indexed = {entry["location"] for entry in index["docs"]}
    for page in project_files("docs/*.md"):
        assert str(page.relative_to(TOP / "docs").with_suffix(".html")) in indexed
