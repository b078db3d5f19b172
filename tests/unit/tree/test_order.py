"""Where runs and rows stand in a tree."""

from hypothesis import given
from hypothesis import strategies as st

from tests.support.entries import T0, node, run, sub
from tests.support.trees import Log, places_in


def test_a_childs_rows_follow_the_node_that_leads_to_it():
    tree = Log(run("r"), sub("r", 1, "c"), node("r", 2), run("c"), node("c", 1)).tree("r")
    assert places_in(tree) == [("r", 1, 0), ("c", 1, 1), ("r", 2, 0)]


def test_a_run_is_expanded_once():
    tree = Log(run("r"), sub("r", 1, "c"), sub("r", 2, "c"), run("c"), sub("c", 1, "r")).tree("r")
    assert places_in(tree) == [("r", 1, 0), ("c", 1, 1), ("r", 2, 0)]
    assert tree.unexpanded == {tree.row("c", 1): "cycle", tree.row("r", 2): "repeated"}


def test_a_child_that_no_node_names_yet_hangs_under_the_open_node_of_that_name():
    tree = Log(
        run("r", "running"),
        node("r", 1, node="unpack"),
        node("r", 2, "running", T0 + 20, node="unpack"),
        run("c", "running", T0 + 30, parentExecutionId="r", parentNode="unpack"),
        run("lost", parentExecutionId="r", parentNode="gone"),
    ).tree("r")
    assert tree.places["c"].under is tree.row("r", 2)
    assert tree.runs.keys() - tree.places == {"lost"}


def test_rows_that_a_reused_id_left_behind_are_told_apart():
    log = Log(run("r", "failed"), node("r", 1), sub("r", 2, "c"), run("c"), node("c", 1))
    later = T0 + 60_000
    log.store(run("r", started=later), node("r", 1, started=later))
    tree = log.tree("r")
    assert [tree.is_left_over(row) for row in tree.rows] == [False, True, True]


@given(st.lists(st.lists(st.none() | st.integers(0, 4), max_size=4), min_size=5, max_size=5))
def test_any_links_give_a_depth_first_walk(children):
    log, seen = Log(), {0}
    for number, own in enumerate(children):
        log.store(run(f"r{number}"))
        for seq, child in enumerate(own, 1):
            log.store(sub(f"r{number}", seq, None if child is None else f"r{child}"))

    def walk(number, depth):
        for seq, child in enumerate(children[number], 1):
            yield f"r{number}", seq, depth
            if child is not None and child not in seen:
                seen.add(child)
                yield from walk(child, depth + 1)

    assert places_in(log.tree("r0")) == list(walk(0, 0))


def test_cycles_end_whichever_node_closes_them():
    calls = sub("a", 1, "b"), sub("b", 1, "a"), sub("a", 2, "a"), sub("a", 3, "b")
    tree = Log(run("a"), run("b"), *calls).tree("a")
    assert places_in(tree) == [("a", 1, 0), ("b", 1, 1), ("a", 2, 0), ("a", 3, 0)]
