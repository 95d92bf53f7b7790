"""The manual's links resolve, and it leaves out no setting, command or endpoint."""

import re
from functools import cache
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from dashboard import cli
from dashboard.api.root import api, standard

ROOT = Path(__file__).parents[1]
DOCS = sorted(ROOT.glob("docs/*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *DOCS]
MANUAL = "\n".join(page.read_text() for page in DOCS)


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def links(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    targets = [child.attrs.get("href") or child.attrs.get("src") for child in inline]
    return [target for target in targets if target and "://" not in target]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = [tokens(page)[at + 1].content for at, token in enumerate(tokens(page)) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def missing(names, text=MANUAL):
    assert names
    return sorted(name for name in names if not re.search(rf"{re.escape(name)}(?![\w/-])", text))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_and_anchor_resolves(page):
    assert [link for link in links(page) if not resolves(page, link)] == []


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in DOCS} - set(links(ROOT / "README.md")) == set()


def test_every_path_that_the_architecture_names_exists():
    text = (ROOT / "docs/architecture.md").read_text()
    paths = re.findall(r"`((?:ingest|dashboard|sdk|tests)/[\w/.]+)`", text)
    assert paths and [path for path in paths if not (ROOT / path).exists()] == []


def test_every_setting_is_documented():
    files = [file for folder in ("dashboard", "ingest", "sdk/toolvitals") for file in (ROOT / folder).rglob("*.py")]
    names = {name for file in files for name in re.findall(r"\bTOOLVITALS_[A-Z_]*[A-Z]\b", file.read_text())}
    sign_on = re.findall(r'_value\("(\w+)"\)', (ROOT / "dashboard/config/sign_on.py").read_text())
    assert missing(names | {f"TOOLVITALS_OIDC_{name}" for name in sign_on}) == []


def test_every_command_and_option_is_documented():
    assert missing([f"toolvitals {name}" for name in cli.COMMANDS], (ROOT / "docs/settings.md").read_text()) == []
    source = "".join(file.read_text() for file in ROOT.glob("dashboard/cli/**/*.py"))
    assert missing(re.findall(r'add_argument\(\s*"(--[a-z-]+)"(?!.*(?:SUPPRESS|action="version"))', source)) == []


def test_every_endpoint_is_documented():
    endpoints = [
        f"{method} {re.sub(r'{[a-z]+:', '{', path)}"
        for one in (api, standard)
        for _, router in one._routers
        for path, view in router.path_operations.items()
        for operation in view.operations
        for method in operation.methods
    ]
    assert missing(endpoints) == []
