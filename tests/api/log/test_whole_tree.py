import tracemalloc
from contextlib import closing

import pytest

from infra.db.connect import open_database
from projections.tree import whole
from projections.tree.reader import TreeReader
from tests.support.callers import run_path
from tests.support.entries import chain, node, places, run, sub


def test_a_childs_rows_follow_the_node_that_names_it(api):
    api.store(node("child", 1), run("child", parentExecutionId="root"), node("lost", 1))
    api.store(
        node("root", 1), sub("root", 2, "child"), sub("root", 3, "lost"), sub("root", 4, "nobody")
    )
    api.store(run("root"))

    tree = api.tree("root")

    assert places(tree) == [
        ("root", 1, 0),
        ("root", 2, 0),
        ("child", 1, 1),
        ("root", 3, 0),
        ("lost", 1, 1),
        ("root", 4, 0),
    ]
    assert [execution["id"] for execution in tree["executions"]] == ["root", "child"]
    assert tree["execution"] == run("root")[1]
    assert places(api.tree("child")) == [("child", 1, 0)]


def test_ids_that_share_a_prefix_stay_apart(api):
    api.store(run("job-1"), run("job-10"), node("job-1", 1), node("job-10", 2))

    assert places(api.tree("job-1")) == [("job-1", 1, 0)]
    assert places(api.tree("job-10")) == [("job-10", 2, 0)]


def test_depth_and_execution_id_win_over_the_entrys_own(api):
    api.store(run("r"), node("r", 1, depth=9, executionId="other", custom=[1]))
    [row] = api.tree("r")["rows"]
    assert (row["depth"], row["executionId"], row["custom"]) == (0, "r", [1])


def test_a_chain_of_5000_runs_has_the_right_depths(start):
    api = start(max_runs=10_000)
    api.store(*chain(5000))
    assert places(api.tree("c0")) == [(f"c{n}", 1, n) for n in range(5000)]


def test_another_worker_sees_the_tree_grow(start):
    writer, reader = start(), start()
    writer.store(run("r", "running"))
    assert reader.tree("r")["rows"] == []
    writer.store(sub("r", 1, "child"), node("child", 1))
    assert places(reader.tree("r")) == [("r", 1, 0), ("child", 1, 1)]


@pytest.mark.parametrize(
    ("limit", "value", "rows"), [("MAX_WHOLE_ROWS", 3, 3), ("MAX_WHOLE_BYTES", 3000, 2)]
)
def test_a_tree_past_a_limit_is_cut_and_says_so(api, monkeypatch, limit, value, rows):
    monkeypatch.setattr(whole, limit, value)
    api.store(run("r"), *(node("r", seq, result="x" * 1000) for seq in range(1, rows + 1)))
    assert "truncated" not in api.tree("r")

    api.store(node("r", rows + 1, result="x" * 1000))
    tree = api.tree("r")
    assert (len(tree["rows"]), tree["truncated"]) == (rows, True)


@pytest.mark.parametrize("run_id", ["nobody", "only-nodes", "a\x00b", "x" * 1000])
def test_an_unknown_run_is_a_404(api, run_id):
    api.store(node("only-nodes", 1))

    answer = api.request("POST", "/services/dag/executionTree", {"id": run_id})
    assert (answer.status, answer.json["code"]) == (404, "NOT_FOUND")
    for rest in ("", "/tree", "/nodes/2", "/nodes/99999999999"):
        assert api.request("GET", run_path(run_id, rest)).status == 404


def test_a_large_tree_is_held_in_memory_once(api, database_url):
    api.store(run("r"), *(node("r", seq, result="x" * 100_000) for seq in range(1, 301)))
    with closing(open_database(database_url)) as database:
        tracemalloc.start()
        pieces = whole.whole_tree(TreeReader(database, silence=None), "r")
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert 30_000_000 < sum(map(len, pieces)) < peak < 40_000_000
