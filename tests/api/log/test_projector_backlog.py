"""The work that the projector does for costly commits, counted and not timed."""

from contextlib import closing

import pytest

from infra.db import connect
from projections.projector import backlog, lag, scheduling, summaries
from projections.projector.fencing import FencedDatabase
from projections.projector.slow_steps import SlowStepWatch
from projections.projector.state import read_state
from tests.support.entries import T0, node, run, sub

SECONDS_A_NODE = 0.001
SECONDS_A_RUN = 0.5


class Work:
    """Stands in for the backlog's clocks, which then move only with the work that it does."""

    def __init__(self):
        self.nodes, self.runs, self.idle_seconds = 0, [], 0.0

    def thread_time(self):
        return self.nodes * SECONDS_A_NODE + len(self.runs) * SECONDS_A_RUN

    def monotonic(self):
        return self.thread_time() + self.idle_seconds


@pytest.fixture
def work(monkeypatch):
    work = Work()

    def step_increments(run, *rest, step_increments=summaries.step_increments):
        work.nodes += len(run.own)
        return step_increments(run, *rest)

    def summary(run_id, *rest, summary=summaries._summary):
        work.runs.append(run_id)
        return summary(run_id, *rest)

    monkeypatch.setattr(summaries, "step_increments", step_increments)
    monkeypatch.setattr(summaries, "_summary", summary)
    monkeypatch.setattr(backlog, "time", work)
    for module in scheduling, backlog:
        monkeypatch.setattr(module, "RUNS_A_STEP", 10)
    return work


@pytest.fixture
def api(start, monkeypatch):
    monkeypatch.setattr(lag, "LONGEST_WAIT_SECONDS", 0.01)
    return start(projector=False)


@pytest.fixture
def step(api, database_url, clock):
    with closing(connect.open_database(database_url)) as database:
        store = FencedDatabase(database)
        with store.snapshot() as session:
            store.token = read_state(session).fencing_token
        yield backlog.Backlog(store, SlowStepWatch(store), clock).summarise_some


def failed(run_id, workflow="storm"):
    return run(run_id, "failed", workflow=workflow, error="boom")


def test_a_storm_of_errors_does_not_hide_those_of_another_workflow(api, work, step):
    for first in range(0, 60, 10):
        api.store(*(failed(f"r{n}") for n in range(first, first + 10)))
        if first == 30:
            api.store(failed("other", "other"))

    assert step()
    answer = api.get("/v1/errors", workflow="other")
    assert (len(answer["items"]), answer["behind"]["commits"]) == (1, 6)

    while step():
        pass
    assert len(work.runs) == 61
    assert sorted(group["count"] for group in api.get("/v1/errors")["items"]) == [1, 60]


def test_a_commit_of_more_errors_than_fit_the_time_limit_has_each_read_once(api, work, step):
    api.store(*(failed(f"r{n}") for n in range(40)))

    assert not step()
    assert work.thread_time() > backlog.SECONDS_A_TREE
    assert len(work.runs) == 40
    answer = api.get("/v1/errors")
    assert (answer["items"][0]["count"], answer.keys() & {"behind", "setAside"}) == (40, set())


def test_a_backlog_of_linked_failures_is_not_read_whole_for_each_part(api, work, step, monkeypatch):
    monkeypatch.setattr(backlog, "SECONDS_A_TREE", 1000)
    for first in range(0, 50, 10):
        numbers = range(first, first + 10)
        api.store(
            *(run(f"r{n}", "failed", error="boom", parentExecutionId=f"r{n - 1}") for n in numbers),
            *(sub(f"r{n}", 1, f"r{n + 1}", "failed", error="boom") for n in numbers),
        )

    while step():
        pass
    assert 50 <= len(work.runs) <= 2 * 50
    assert "behind" not in api.get("/v1/errors")


@pytest.mark.parametrize("retried", [False, True])
def test_nodes_after_a_closed_record_are_not_all_read_for_each_commit(api, work, step, retried):
    api.store(run("r"))
    if retried:  # The first attempt has ended, so the run's steps are counted while it runs.
        api.store(run("r", "running", started=T0 + 1))
    for first in range(1, 301, 10):
        api.store(*(node("r", seq) for seq in range(first, first + 10)))
        step()
        work.idle_seconds += 0.05
    assert "behind" in api.get("/v1/errors")

    work.idle_seconds += scheduling.LONGEST_REST_SECONDS
    step()
    assert 300 <= work.nodes <= 2 * 300
    assert "behind" not in api.get("/v1/errors")


def test_a_large_run_whose_record_comes_last_delays_no_other(api, work, step):
    api.store(*(node("r", seq) for seq in range(1, 301)), run("r"))
    step()
    api.store(run("next"))
    step()
    assert (work.runs, work.nodes) == (["r", "next"], 300)
