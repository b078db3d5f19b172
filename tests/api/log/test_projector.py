"""The projector: reads that wait for it, its fencing token, and trees that it cannot read."""

import time
from contextlib import closing

import pytest

from infra.db import connect, log_store
from projections.projector import backlog, lag, summaries
from projections.projector.fencing import FencedDatabase, FencedOutError
from projections.projector.projector import Projector
from rp_dag.settings import Settings
from tests.support.callers import run_path
from tests.support.databases import on_both
from tests.support.entries import node, run, sub
from tests.support.servers import wait_for

READS = ("errors", "executions", "stats/activity", "stats/triggers", "stats/workflows")


@pytest.fixture
def projector(database_url, clock):
    """Makes a replica's projector, which does nothing but in the test's own calls."""
    connect.migrate(database_url)
    with closing(connect.open_database(database_url)) as database:

        def make():
            store = FencedDatabase(database)
            return Projector(store, Settings().limits, clock), store

        yield make


def counts(api):
    return sorted(group["count"] for group in api.get("/v1/errors")["items"])


def test_reads_write_nothing_and_say_how_far_the_projector_is_behind(
    start, monkeypatch, clock, sql
):
    api = start(projector=False)
    api.store(run("a", "failed"))
    api.store(run("b", "failed"))
    clock.advance(minutes=1)
    with monkeypatch.context() as patch:
        patch.setattr(lag, "LONGEST_WAIT_SECONDS", 0.01)
        for path in READS:
            behind = api.get(f"/v1/{path}")["behind"]
            assert (behind["commits"], behind["ms"] // 1000) == (2, 60), path
    assert api.get(run_path("a"))["derived"]["behind"]["commits"] == 2
    assert b"rp_dag_projector_behind_commits 2.0" in api.request("GET", "/metrics").content
    assert sql("SELECT count(*) FROM summaries") == [(0,)]

    start()
    wait_for(lambda: "behind" not in api.get("/v1/errors"))
    assert counts(api) == [2]


@on_both
def test_one_replica_projects_and_another_takes_over_when_it_stops(start, projector, sql):
    api = start(projector=False)
    (first, _), (second, _) = projector(), projector()
    second.step()
    first.step()
    api.store(run("a", "failed"))
    first.step()
    api.store(run("b", "failed"))
    second.step()
    assert sql("SELECT run_id FROM summaries") == [("a",)]

    wait_for(lambda: second.step() or sql("SELECT count(*) FROM pending_runs") == [(0,)])
    assert counts(api) == [2]


@on_both
def test_a_projector_that_wakes_after_another_took_over_writes_nothing(start, projector):
    api = start(projector=False)
    (frozen, store), (other, _) = projector(), projector()
    frozen.step()
    api.store(run("a"))
    other.step()
    with pytest.raises(FencedOutError), store.write():
        pytest.fail("It must not get to write")


@pytest.mark.parametrize("fault", ["raises", "takes too long"])
def test_a_tree_that_cannot_be_summarised_is_set_aside_and_blocks_nothing(
    start, monkeypatch, caplog, fault
):
    def summary(run_id, *rest, summary=summaries._summary):
        if run_id == "bad" and fault == "raises":
            raise KeyError("SECRET")
        deadline = time.thread_time() + 0.3
        while run_id == "bad" and time.thread_time() < deadline:
            pass
        return summary(run_id, *rest)

    monkeypatch.setattr(summaries, "_summary", summary)
    monkeypatch.setattr(backlog, "SECONDS_A_TREE", 0.2)
    api = start(max_runs=5, sample_share=0)
    api.store(run("bad", "failed", error="a"), run("good", "failed", error="b"))

    errors = wait_for(lambda: (answer := api.get("/v1/errors"))["items"] and answer)
    assert (errors["items"][0]["runs"], errors["setAside"], errors["partial"]) == (
        ["good"],
        1,
        True,
    )
    assert api.get(run_path("bad"))["derived"]["setAside"] is True
    assert api.get("/v1/stats/workflows")["items"][0]["failed"] == 2
    assert b"rp_dag_runs_set_aside 1.0" in api.request("GET", "/metrics").content
    assert "A tree is set aside" in caplog.messages

    api.store(*(run(f"r{n}") for n in range(98)))
    wait_for(lambda: "bad" not in api.run_ids())


@pytest.mark.parametrize("late", ["nodes", "records"])
def test_a_ring_of_failed_runs_is_summarised_once(api, late):
    ring = [("a", "b"), ("b", "c"), ("c", "a")]
    records = [run(child, "failed", error="boom", parentExecutionId=own) for own, child in ring]
    nodes = [sub(own, 1, child, "failed", error="boom") for own, child in ring]
    for entry in records + nodes if late == "nodes" else nodes + records:
        api.store(entry)
        assert "behind" not in api.get("/v1/errors")

    [group] = api.get("/v1/errors")["items"]
    assert group["count"] == 1
    assert {api.get(run_path(run_id))["derived"]["errorGroup"] for run_id in "abc"} == {group["id"]}


@on_both
@pytest.mark.parametrize("followed_from", [0, 1000])
def test_a_version_does_not_come_again_after_commits_are_lost(api, sql, monkeypatch, followed_from):
    monkeypatch.setattr(log_store, "FOLLOWED_FROM_ENTRIES", followed_from)

    def lose_a_commit_that_was_read():
        api.store(node("r", 1, "failed"))
        held = api.request("GET", run_path("r", "/tree")).headers["ETag"]
        sql("DELETE FROM nodes")
        sql("DELETE FROM tree_changes WHERE version = (SELECT version FROM trees)")
        sql("UPDATE trees SET version = version - 1")
        api.store(node("r", 1))
        return {"If-None-Match": held}

    api.store(run("r", "running"))
    answer = api.request("GET", run_path("r", "/tree"), headers=lose_a_commit_that_was_read())
    assert (answer.status, answer.json["derived"]["failedNodes"]) == (200, 0)

    lose_a_commit_that_was_read()
    api.store(node("r", 2))
    assert api.get(run_path("r", "/tree"))["derived"]["failedNodes"] == 0
