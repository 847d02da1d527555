"""Whatever names a page, a heading or a file of the project names one that exists."""

import re
from functools import cache

import pytest
from markdown_it import MarkdownIt

from tests.support.cluster import ROOT

MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [*ROOT.glob("*.md"), *MANUAL, *(ROOT / "tests").rglob("*.md")]
FOLDERS = ("app", "bench", "docs", "engine", "ops", "scheduler", "sql", "tests")
PATH = re.compile(rf"(?:{'|'.join(FOLDERS)})/[\w./-]*")
# A released migration never changes, and the rest is made by running or building the project.
FROZEN = ROOT / "sql/migrations/0001"
NOT_COMMITTED = {"bench/results/", "ops/.env"}


@cache
def blocks(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def spans(page):
    return [span for block in blocks(page) for span in block.children or ()]


def anchors(page):
    """As GitHub makes them from headings."""
    parsed = blocks(page)
    headings = (parsed[index + 1] for index, block in enumerate(parsed) if block.type == "heading_open")
    texts = ("".join(span.content for span in heading.children) for heading in headings)
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in texts}


def links(page):
    """Each link within the project: the file, and the anchor if it has one."""
    for span in spans(page):
        target = span.attrGet("href") or span.attrGet("src")
        if target and "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_anchors_resolve(page):
    broken = [
        (file, anchor) for file, anchor in links(page) if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_files_that_the_manual_names_exist():
    named = {span.content for page in MANUAL for span in spans(page) if span.type == "code_inline"}
    assert [path for path in sorted(named - NOT_COMMITTED) if PATH.fullmatch(path) and not (ROOT / path).exists()] == []


def test_the_pages_that_the_code_names_exist():
    suffixes = {".conf", ".js", ".py", ".sql", ".yml"}
    files = [file for folder in FOLDERS for file in (ROOT / folder).rglob("*") if file.suffix in suffixes]
    texts = (file.read_text("utf-8") for file in files if FROZEN not in file.parents)
    named = {page for text in texts for page in re.findall(r"(?<![\w/])docs/[\w/-]+\.md", text)}
    assert named
    assert [page for page in sorted(named) if not (ROOT / page).exists()] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert {index, *(file for file, _ in links(index))} == set(MANUAL)
