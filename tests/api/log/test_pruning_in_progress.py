"""Commits that arrive between the hiding of a tree and the deleting of its entries."""

from contextlib import closing

import pytest

from infra.db import connect
from projections.projector.fencing import FencedDatabase
from projections.projector.projector import Projector
from projections.projector.pruner import Pruner, delete_hidden
from rp_dag.settings import Settings
from tests.support.callers import run_path
from tests.support.databases import on_both
from tests.support.entries import T0, node, places, run, sub

pytestmark = on_both


class Log:
    """A service with a cap of one run, whose projector does only what the test asks."""

    def __init__(self, api, store, clock):
        self.api, self.store, self._clock = api, store, clock

    def summarise(self):
        projector = Projector(self.store, Settings().limits, self._clock)
        while projector.step() or projector.step():
            pass

    def hide(self, *entries):
        self.api.store(*entries)
        self.api.store(run("newest", workflow="other.js"))
        self.summarise()
        next(Pruner(self.store, Settings(max_runs=1).limits, self._clock).prune())
        assert self.api.run_ids() == {"newest"}

    def figures(self):
        self.summarise()
        items = self.api.get("/v1/stats/workflows")["items"]
        return next((i["total"], i["kept"]) for i in items if i["workflow"] != "other.js")


@pytest.fixture
def log(start, database_url, clock):
    api = start(projector=False)
    with closing(connect.open_database(database_url)) as database:
        yield Log(api, FencedDatabase(database), clock)


def test_a_reused_id_is_stored_afresh_and_counted(log):
    log.hide(run("a", parentExecutionId="up"), node("a", 1), node("a", 2), sub("up", 1, "a"))
    later = T0 + 60_000
    log.api.store(run("a", started=later), node("a", 1, started=later))

    assert places(log.api.tree("a")) == [("a", 1, 0)]
    assert log.api.get(run_path("a"))["derived"]["ancestors"] == []
    assert log.figures() == (2, 1)
    assert places(log.api.tree("a")) == [("a", 1, 0)]


def test_a_replay_is_stored_and_not_counted_again(log):
    log.hide(run("a"), node("a", 1))
    log.api.store(run("a"), node("a", 1))
    assert log.figures() == (1, 1)
    assert places(log.api.tree("a")) == [("a", 1, 0)]


def test_late_entries_are_stored_however_much_of_their_tree_is_left(log):
    large = (node("a", seq, result="x" * 400_000) for seq in range(1, 6))
    log.hide(run("a"), *large, run("child", parentExecutionId="a"))
    log.api.store(node("a", 9), run("late", parentExecutionId="a"))

    assert log.figures() == (3, 1)
    assert log.api.get(run_path("a", "/nodes/9"))["seq"] == 9
    assert log.api.request("GET", run_path("a", "/nodes/5")).status == 404
    assert log.api.run_ids() == {"newest", "late"}


def test_a_commit_between_the_projectors_look_and_its_deleting_is_kept(log, monkeypatch, clock):
    log.hide(run("a"), run("b"))

    def write(write=log.store.write, **options):
        monkeypatch.undo()
        log.api.store(run("a", started=T0 + 1))
        return write(**options)

    monkeypatch.setattr(log.store, "write", write)
    list(delete_hidden(log.store, clock()))
    assert log.api.run_ids() == {"newest", "a"}
