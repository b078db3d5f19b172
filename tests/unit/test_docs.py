"""The manual's links, anchors, file paths and commands lead somewhere."""

import re
from typing import get_args

import click
import pytest

from projections.problems.problem import Kind
from rp_dag.cli import cli
from tests.support.paths import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("client*/README.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text("utf-8"))


def anchors(page):
    """The anchors that GitHub gives a page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)$", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@each_page
def test_links_and_anchors_exist(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))
    assert [link for link in links if not leads_somewhere(page, link)] == []


@each_page
def test_named_files_exist(page):
    folders = "api|bench|client|docs|domain|examples|infra|projections|rp_dag|scripts|tests"
    paths = re.findall(rf"`((?:{folders}|client-ts)/[\w./-]*)`", prose(page))
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_readme_links_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", prose(ROOT / "README.md")))
    assert linked == {page.name for page in ROOT.glob("docs/*.md")}


def is_a_command(words):
    """Words after a command that has no subcommands are its arguments."""
    command = cli
    for word in words.split():
        if isinstance(command, click.Group):
            command = command.get_command(click.Context(command), word)
    return command is not None


@each_page
def test_named_commands_exist(page):
    text = page.read_text("utf-8")
    code = re.findall(r"(?ms)^```(?:sh|console)$(.*?)^```$", text) + re.findall(r"`(.*?)`", text)
    commands = re.findall(r"(?m)^(?:\$ )?rp-dag((?: [a-z]+)+)", "\n".join(code))
    assert [words for words in commands if not is_a_command(words)] == []


def test_the_glossary_has_every_kind_of_problem():
    listed = re.findall(r"(?m)^\| `(\w+)` \|", prose(ROOT / "docs" / "glossary.md"))
    assert listed == sorted(get_args(Kind))
