"""Trees are read in few batches of bounded size, wherever their large entries are."""

import pytest

from projections.tree import entries
from projections.tree.entries import BATCH_BYTES
from tests.support.callers import run_path
from tests.support.entries import node, run, sub


@pytest.fixture
def fetches(monkeypatch):
    """The bytes of entries that each query asked for."""
    sizes = []

    def measured(nodes, stretch_batches=entries.stretch_batches):
        for batch in stretch_batches(nodes):
            sizes.append(sum(node.size for stretch in batch for node in stretch))
            yield batch

    monkeypatch.setattr(entries, "stretch_batches", measured)
    return sizes


def readings(api):
    yield api.tree("r")["rows"]
    yield api.get(run_path("r", "/tree"), limit=10_000)["rows"]
    yield api.get(run_path("r", "/export"))["rows"]


@pytest.mark.parametrize("state", ["done", "failed"])
def test_one_large_result_does_not_shrink_the_batches(api, fetches, state):
    results = ["x" * 10**6 if seq == 700 else seq for seq in range(1, 1501)]
    api.store(run("r"), *(node("r", n, state, result=it) for n, it in enumerate(results, 1)))
    for rows in readings(api):
        assert [row["result"] for row in rows] == results
    assert len(fetches) < 40


def test_many_large_entries_come_in_order_and_a_few_at_a_time(api, fetches):
    api.store(run("r"), sub("r", 1, "c"), run("c"), node("c", 1), node("c", 3, input="y" * 5000))
    api.store(*(node("r", seq, input="x" * 300_000 * (seq % 3)) for seq in range(2, 20)))
    expected = [("r", 1), ("c", 1), ("c", 3), *(("r", seq) for seq in range(2, 20))]
    for rows in readings(api):
        assert [(row["executionId"], row["seq"]) for row in rows] == expected
    assert max(fetches) <= BATCH_BYTES
