import json
import os
import pty
import re
import signal
import subprocess
from contextlib import contextmanager, suppress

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
    assert planned.splitlines()[:5] == [
        "Would erase 151 runs in 1 tree.",
        "Would skip 1 run in 1 tree (1 pinned); that needs --tree.",
        "Would skip 3 runs in 1 tree of which only a child run matches; that needs --tree.",
        "The filter is: q=ada",
        "The latest runs that match:",
    ]
    assert planned.splitlines()[5].split()[:3] == ["stray", "workflows/a.js", "done"]
    done = typed(cli, b"y\n", "runs", "erase", "--matching", "ada", "-m", "asked to")
    sizes = planned.partition("The filter")[0]
    assert done.stdout == sizes.replace("Would erase", "Erased").replace("Would skip", "Skipped")
    assert "so far" in done.stderr
    assert api.request("GET", "/v1/executions/part-7").json["erasure"]["reason"] == "asked to"
    assert "4 runs in 2 trees" in cli("runs", "erase", "--matching", "ada", "--tree", "--yes")
    assert api.run_ids() == {"other"}


@contextmanager
def at_the_question(cli, *arguments):
    """Gives the process and its keyboard, once it has asked."""
    ours, theirs = pty.openpty()
    command = [*PROGRAM, "runs", "erase", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}
    with (
        os.fdopen(theirs, "rb") as terminal,
        subprocess.Popen(command, env=cli.environment, stdin=terminal, **pipes) as process,
        os.fdopen(ours, "wb", 0) as keyboard,
    ):
        until_question(process)
        yield process, keyboard


def until_question(process):
    said = b""
    while not said.endswith(b"[y/N]:"):
        said += (byte := process.stderr.read(1))
        assert byte, said
    return said.decode()


def test_what_arrives_during_the_question_stays_or_is_asked_about(api, cli):
    api.store(*(run(f"r{n}", params="ada") for n in range(3)))
    with at_the_question(cli, "--matching", "ada") as (process, keyboard):
        api.store(*(run(f"late{n}", params="ada") for n in range(37)))
        api.store(run("joined", parentExecutionId="r0"))
        keyboard.write(b"y\n")
        assert "is now 2 runs in 1 tree" in until_question(process)
        keyboard.write(b"n\n")
        said = process.communicate()[0].decode()
    assert "Erased 2 runs in 2 trees.\nSkipped 2 runs in 1 tree that changed" in said
    assert len(api.run_ids() - {"top", "child", "other"}) == 37 + 2

    with at_the_question(cli, "r0") as (process, keyboard):
        api.store(run("third", parentExecutionId="r0"))
        keyboard.write(b"y\ny\n")
        assert "Erased the whole tree of r0 (3 runs)" in process.communicate()[0].decode()


def test_an_erasure_that_is_stopped_says_how_many_had_gone(api, cli):
    api.store(*(run(f"r{n}", params="ada") for n in range(3)))
    with at_the_question(cli, "--matching", "ada") as (process, keyboard):
        api.store(run("joined", parentExecutionId="r0"))
        keyboard.write(b"y\n")
        until_question(process)
        # Python overlooks a signal that comes between its printing a prompt and reading the answer.
        while process.poll() is None:
            process.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
        assert "Stopped after erasing 2 runs in 2 trees" in process.communicate()[1].decode()
    assert process.returncode == 130


def test_names_in_the_counts_are_listed_and_erased_with_their_runs(api, cli):
    api.store(run("r", trigger={"id": "Quuxley", "revision": 1}), node("r", 1, node="call Quuxley"))
    step = 'the step "call Quuxley" of workflows/a.js'
    command = ["runs", "erase", "--matching", "quuxley"]
    assert f"{step} (in 1 kept run)" in cli(*command, "--dry-run")
    assert "These names stay" in cli(*command, "--yes")
    done = cli(*command, "--yes", "--in-nodes")
    assert done.endswith('erased from the counts:\n  the trigger "Quuxley"\n')
    assert "These names" not in cli(*command, "--dry-run")
