import json
import os
import pty
import re
import subprocess

import pytest

from tests.support.entries import T0, node, run, sub
from tests.support.servers import PROGRAM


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
    assert "whole tree of top (2 runs), which holds child" in refused.stderr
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


def test_a_child_or_a_pin_needs_the_tree_option_and_caused_runs_are_listed(api, cli):
    api.store(run("next", cause={"topic": "x", "executionId": "child"}))
    cli("runs", "pin", "other")
    assert "pinned tree of other (1 run)" in cli.fails("runs", "erase", "other", "--yes")
    assert "needs --tree" in cli.fails("runs", "erase", "child")
    assert "Would erase" in cli("runs", "erase", "child", "--tree", "--dry-run")
    assert len(api.run_ids()) == 4
    assert cli("runs", "erase", "child", "--tree").endswith("the same text:\n  next\n")
    assert json.loads(cli("runs", "erase", "other", "--tree", "--json"))["erased"] is True
    assert api.run_ids() == {"next"}


def test_a_slip_never_widens_an_erasure(api, cli):
    done = ["--status", "done"]
    blanks = ("--matching", "--label", "--workflow", "--trigger", "--error", "--since")
    for slip in ([], [""], ["top", *done], ["", *done], ["--matching", "top", "other"]):
        cli.fails("runs", "erase", "--yes", "--tree", *slip)
    for option in blanks:
        cli.fails("runs", "erase", "--yes", "--tree", *done, option, "")
    assert "needs --yes" in cli.fails("runs", "erase", *done)
    assert typed(cli, b"\n", "runs", "erase", *done).returncode == 1
    assert api.run_ids() == {"top", "child", "other"}


def test_erasing_by_filters_counts_each_tree_once_and_says_what_it_skipped(api, cli):
    ada = {"params": {"to": "ada"}}
    api.store(run("batch", started=T0 - 1, **ada), run("held", **ada))
    api.store(*(run(f"part-{n}", parentExecutionId="batch", **ada) for n in range(150)))
    api.store(run("stray", parentExecutionId="top", **ada))
    cli("runs", "pin", "held")
    planned = cli("runs", "erase", "--matching", "ada", "--dry-run")
    assert planned.splitlines() == [
        "Would erase 151 runs in 1 tree.",
        "Would skip 1 run in 1 tree (1 pinned); that needs --tree.",
        "Would skip 3 runs in 1 tree of which only a child run matches; that needs --tree.",
    ]
    done = typed(cli, b"y\n", "runs", "erase", "--matching", "ada", "-m", "asked to")
    assert done.stdout == planned.replace("Would erase", "Erased").replace("Would skip", "Skipped")
    assert "so far" in done.stderr
    assert api.request("GET", "/v1/executions/part-7").json["erasure"]["reason"] == "asked to"
    assert "4 runs in 2 trees" in cli("runs", "erase", "--matching", "ada", "--tree", "--yes")
    assert api.run_ids() == {"other"}
