"""No exception ends the writer's thread, or costs more than the entry at fault."""

import logging
import sys

import pytest

from rp_dag_client import LogWriter
from rp_dag_client._writer import rendering
from rp_dag_client._writer.backlog import Backlog
from rp_dag_client._writer.entries import Lines
from tests.support.databases import on_sqlite

pytestmark = on_sqlite


def log_run(log, *names, **options):
    with log.run("w", **options) as run:
        for name in names:
            with run.node(name, "in"):
                pass
    return run


def failing_once(function, error):
    errors = [error]

    def call(*arguments):
        if errors:
            raise errors.pop()
        return function(*arguments)

    return call


def test_an_open_node_that_cannot_be_read_is_sent_when_it_closes(log, logged, monkeypatch):
    error = RuntimeError("deque mutated during iteration")
    monkeypatch.setattr(Lines, "kept", failing_once(Lines.kept, error))
    logger = logging.Logger("shop")
    logger.addHandler(log.handler())
    with log.run("w") as run, run.node("a"):
        logger.info("hello")
        assert log.flush(20)
    assert [row["state"] for row in logged.rows(run)] == ["done"]


@pytest.mark.parametrize("error", [MemoryError, SystemExit])
def test_a_fault_in_the_loop_loses_nothing_even_if_warning_of_it_fails(
    log, logged, monkeypatch, error
):
    monkeypatch.setattr(Backlog, "take", failing_once(Backlog.take, error))
    monkeypatch.setattr(logging.getLogger("rp_dag_client"), "filters", [lambda _: 1 / 0])
    assert [row["node"] for row in logged.rows(log_run(log, "a", "b"))] == ["a", "b"]


def test_an_entry_that_cannot_be_written_costs_no_other(log, logged, monkeypatch):
    def failing(entry, *rest, render=rendering.render):
        name, input = getattr(entry[0], "node", ""), bytes(getattr(entry[0], "input", b""))
        if name == "never" or (name == "bad input" and input == b'"in"'):
            raise ValueError
        return render(entry, *rest)

    monkeypatch.setattr(rendering, "render", failing)
    rows = logged.rows(log_run(log, "a", "bad input", "b", "never"))
    assert [(row["node"], row["input"]) for row in rows[:3]] == [
        ("a", "in"),
        ("bad input", "<not logged: writing it raised ValueError>"),
        ("b", "in"),
    ]
    assert log.counts.rejected >= 1
    assert log.counts.waiting == 0


def test_a_redact_function_that_exits_costs_only_its_value(api, cache_server):
    with LogWriter(cache_server.url, url=api.url, redact=sys.exit) as log:
        run = log_run(log, "a", labels={"shop": "north"})
        assert log.flush(20)
    assert api.tree(run.id)["rows"][0]["input"] == "<not logged: redact raised SystemExit>"


def test_a_run_whose_keys_are_too_large_for_one_request_blocks_no_other(log, logged):
    log_run(log, id="x" * 5_000_000)
    assert len(logged.rows(log_run(log, "a"))) == 1
    assert log.counts.rejected >= 1
