"""Where runs and rows stand in a tree. The log is a SQLite file, which needs no server."""

import json
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from domain.log.batch import Batch
from domain.log.entries import read_node, read_run
from domain.log.keys import locate
from infra.db import connect
from infra.db.log_store import SqlLogStore
from infra.db.run_view import open_view
from projections.tree.shape.outline import Outline
from tests.support.entries import T0, node, run, sub


@pytest.fixture
def outline_of(tmp_path):
    """Commits the entries, and gives the outline of a run."""
    connect.migrate(url := f"sqlite:///{tmp_path / 'log.db'}")

    def commit_and_read(root_id, *entries):
        runs, nodes = [], []
        for key, entry in entries:
            (run_id, seq), text = locate([key])[key], json.dumps(entry).encode()
            if seq:
                nodes.append(read_node(run_id, seq, text))
            else:
                runs.append(read_run(run_id, text))
        SqlLogStore(database).store(Batch(runs, nodes), float(T0))
        with open_view(database) as view:
            return Outline(view, root_id)

    with closing(connect.open_database(url)) as database:
        yield commit_and_read


def rows(outline):
    return [
        (run_id, seq, depth)
        for run_id, first, last, depth in outline.ranges()
        for seq in range(first, last + 1)
    ]


def test_a_childs_rows_follow_the_node_that_leads_to_it(outline_of):
    outline = outline_of("r", run("r"), sub("r", 1, "c"), node("r", 2), run("c"), node("c", 1))
    assert rows(outline) == [("r", 1, 0), ("c", 1, 1), ("r", 2, 0)]


def test_a_run_is_expanded_once(outline_of):
    entries = run("r"), sub("r", 1, "c"), sub("r", 2, "c"), run("c"), sub("c", 1, "r")
    outline = outline_of("r", *entries)
    assert rows(outline) == [("r", 1, 0), ("c", 1, 1), ("r", 2, 0)]
    assert outline.unexpanded == {("c", 1): "cycle", ("r", 2): "repeated"}


def test_a_child_that_no_node_names_yet_hangs_under_the_open_node_of_that_name(outline_of):
    outline = outline_of(
        "r",
        run("r", "running"),
        node("r", 1, node="unpack"),
        node("r", 2, "running", T0 + 20, node="unpack"),
        run("c", "running", T0 + 30, parentExecutionId="r", parentNode="unpack"),
        run("lost", parentExecutionId="r", parentNode="gone"),
    )
    assert (outline.parents, outline.detached) == ({"c": ("r", 2)}, {"lost"})


def test_rows_that_a_reused_id_left_behind_are_told_apart(outline_of):
    outline_of("r", run("r", "failed"), node("r", 1), sub("r", 2, "c"), run("c"))
    later = T0 + 60_000
    outline = outline_of("r", run("r", started=later), node("r", 1, started=later))
    assert (outline.earlier_nodes, outline.earlier_runs) == ({"r": {2}}, {"c"})


def test_any_links_give_a_depth_first_walk(outline_of):
    examples = iter(range(10**6))

    @given(st.lists(st.lists(st.none() | st.integers(0, 4), max_size=4), min_size=5, max_size=5))
    def check(children):
        prefix, entries, seen = f"{next(examples)}-", [], {0}
        for number, own in enumerate(children):
            entries.append(run(f"{prefix}{number}"))
            for seq, child in enumerate(own, 1):
                child_id = None if child is None else f"{prefix}{child}"
                entries.append(sub(f"{prefix}{number}", seq, child_id))

        def walk(number, depth):
            for seq, child in enumerate(children[number], 1):
                yield f"{prefix}{number}", seq, depth
                if child is not None and child not in seen:
                    seen.add(child)
                    yield from walk(child, depth + 1)

        assert rows(outline_of(f"{prefix}0", *entries)) == list(walk(0, 0))

    check()
