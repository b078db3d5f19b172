"""An export reads in many transactions, and its tree may change between them."""

import json
from contextlib import closing

import pytest

from domain.errors import NotFoundError
from infra.db.connect import open_database
from projections.tree.exports import FORMATS, export
from projections.tree.reader import TreeReader
from projections.tree.silence import Silence
from tests.support.entries import node, run, sub


@pytest.fixture
def reader(api, database_url, clock):
    with closing(open_database(database_url)) as database:
        yield TreeReader(database, Silence(clock, 60_000))


@pytest.mark.parametrize("form", FORMATS)
def test_an_export_breaks_off_rather_than_leave_out_a_child_that_was_pruned(api, reader, sql, form):
    api.store(run("loop", "running"), sub("loop", 1, "c"), run("c"), node("c", 1))
    pieces, _ = export(reader, "loop", form)
    sql("UPDATE members SET state = 'pruning', tree_id = '' WHERE run_id = 'c'")
    sql("DELETE FROM nodes WHERE run_id = 'c'")
    with pytest.raises(NotFoundError, match="'c'"):
        list(pieces)


def test_nodes_that_close_with_large_results_meanwhile_are_read_a_few_at_a_time(api, reader):
    api.store(run("r", "running"), *(node("r", seq, "running") for seq in range(1, 11)))
    pieces, _ = export(reader, "r", "json")
    api.store(*(node("r", seq, result="x" * 400_000) for seq in range(1, 11)))
    pieces = list(pieces)
    assert [row["state"] for row in json.loads(b"".join(pieces))["rows"]] == ["done"] * 10
    assert max(map(len, pieces)) < 1_000_000
