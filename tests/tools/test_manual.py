"""Checks that the manual's links lead somewhere, and that the pages which the code mentions exist."""

import re

import pytest

from harness import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
CODE = ("bench", "cli", "cmake", "examples", "fuzz", "include", "models", "python", "shell", "src", "tests", "tools")


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_resolve(page):
    links = re.findall(r"\]\(([^):]+)\)", prose(page))
    assert [link for link in links if not resolves(page, link)] == []


def test_the_paths_that_the_manual_gives_exist():
    paths = {path for page in PAGES for path in re.findall(rf"`((?:{'|'.join(CODE)})/[a-z0-9_./-]+)`", prose(page))}
    assert paths
    assert {path for path in paths if not (ROOT / path).exists()} == set()


def test_the_pages_that_the_code_mentions_exist():
    files = [path for folder in CODE for path in (ROOT / folder).rglob("*") if path.is_file() and path.suffix != ".pyc"]
    pages = {page.decode() for path in files for page in re.findall(rb"\bdocs/[\w/-]+\.md", path.read_bytes())}
    assert pages
    assert {page for page in pages if not (ROOT / page).exists()} == set()
