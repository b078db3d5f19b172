"""The command line with a token for one team."""

import re
import shlex
from pathlib import Path

import pytest

from tests.support.cli import Cli
from tests.support.tokens import SECURED, signed_in, token


@pytest.fixture
def admin(serve):
    return signed_in(serve(SECURED))


def test_the_examples_of_the_how_to_run(admin, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/sharing.md").read_text()
    monkeypatch.chdir(tmp_path)
    cli = Cli(admin.url, **SECURED)
    for example in "".join(re.findall("```sh\n(.*?)```", page, re.DOTALL)).splitlines():
        if minting := re.fullmatch(r"export RP_DAG_TOKEN=\$\((.*)\)", example):
            cli.environment["RP_DAG_TOKEN"] = cli(*shlex.split(minting[1])[1:]).strip()
            continue
        command, _, file = example.partition(" > ")
        output = cli(*shlex.split(command)[1:])
        if file:
            Path(file).write_text(output)
    [edit] = admin.get("/v1/history")["items"]
    assert (edit["actor"], edit["owner"]) == ("billing-on-call", "billing")


def test_hidden_params_never_read_as_none(admin):
    pack = admin.create("Pack", owner="shipping", params={"size": "jumbo"})
    admin.update(pack, params={"size": "tiny"}, reason="not jumbo")
    cli = Cli(admin.url, RP_DAG_TOKEN=token(owners=["billing"]))
    assert "hidden from this token" in cli("triggers", "show", "Pack")
    history = cli("history", "list")
    assert ("jumbo" in history, history.count("(hidden)")) == (False, 3)
    assert "does not see the params" in cli.fails("triggers", "export", "--owner", "shipping")
    assert "owners are" in cli.fails("triggers", "disable", "Pack")
    for command in ("export", "verify"):
        assert "without workflows or owners" in cli.fails("history", command)


@pytest.mark.parametrize("option", ["--owner", "--workflow"])
def test_a_variable_that_was_not_set_makes_no_token(option):
    cli = Cli("", **SECURED)
    assert "blank" in cli.fails("token", "--role", "viewer", "--subject", "a", option, "")
