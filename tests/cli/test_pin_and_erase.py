import json
import os
import pty
import re
import subprocess

import pytest

from tests.support.cli import PROGRAM
from tests.support.entries import node, run, sub


@pytest.fixture
def api(api):
    api.store(run("top"), sub("top", 1, "child"), run("child", parentExecutionId="top"))
    api.store(node("child", 1), run("other"))
    return api


def typed(cli, answer, *arguments):
    ours, theirs = pty.openpty()
    with os.fdopen(ours, "wb", 0) as keyboard, os.fdopen(theirs, "rb") as terminal:
        keyboard.write(answer)
        command = [*PROGRAM, *arguments]
        return subprocess.run(
            command, env=cli.environment, stdin=terminal, capture_output=True, text=True
        )


def test_a_pin_is_shown_listed_and_taken_off(cli):
    cli("runs", "pin", "top", "--reason", "post-mortem")
    assert re.search("pinned +by .*\npin's reason +post-mortem", cli("runs", "show", "top"))
    listed = {row.split("\t")[0] for row in cli("runs", "list", "--pinned").splitlines()}
    assert "top" in listed
    assert "other" not in listed
    assert json.loads(cli("runs", "unpin", "top", "--json")) == {"id": "top", "pinned": False}
    assert cli("runs", "list", "--pinned") == ""
    assert "No run" in cli.fails("runs", "pin", "nobody")


def test_erase_asks_on_a_terminal_and_names_the_whole_tree(api, cli):
    refused = typed(cli, b"\n", "runs", "erase", "child")
    assert "whole tree of top (workflows/a.js, 2 nodes), which holds child" in refused.stderr
    assert (refused.returncode, api.run_ids()) == (1, {"top", "child", "other"})
    assert typed(cli, b"y\n", "runs", "erase", "child").returncode == 0
    assert api.run_ids() == {"other"}
    assert typed(cli, b"n\n", "runs", "erase", "other", "--yes").returncode == 0
    assert api.run_ids() == set()


def test_erase_does_not_ask_in_a_pipe(api, cli):
    assert "Erased the whole tree of top" in cli("runs", "erase", "top", stdin=b"n\n")
    assert api.run_ids() == {"other"}
    assert "erased" in cli.fails("runs", "show", "child")
    assert "No run" in cli.fails("runs", "erase", "nobody", stdin=b"")
