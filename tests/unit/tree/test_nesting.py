"""Nodes that ran inside other nodes."""

from collections import Counter

import pytest

from tests.support.entries import T0, node, run
from tests.support.trees import Log, marked


def step(seq, name, parent=None, during=(0, 100), error=None, **fields):
    times = {"started": T0 + during[0], "endedAt": T0 + during[1]}
    state = "failed" if error else "done"
    return node("r", seq, state, node=name, parentSeq=parent, error=error, **times, **fields)


def levels(log, **subset):
    tree = log.tree("r")
    return [(row.name, tree.level(row)) for row in log.shown("r", **subset).rows]


def verdict(log):
    """What why, the rows, the error groups and the counts each say of the run's failure."""
    (path, basis, _), facts, counted = log.why(), log.facts("r"), log.counted_failures()
    failing = (
        failures.run.node(seq).name
        for failures in counted.by_run.values()
        for seq in failures.cause.unhandled
    )
    return {
        "path": [facts.tree.row(*key).name for key in path],
        "basis": basis,
        "handled": [facts.tree.row(*key).name for key in marked(facts, "handled")],
        "groups": [origin.group.node for origin in counted.origins.values()],
        "failing": Counter(failing),
    }


INTERLEAVED = (
    run("r"),
    step(1, "a"),
    step(2, "b"),
    step(3, "a1", 1, kind="sub", childExecutionId="c"),
    step(4, "b1", 2, error="boom"),
    step(5, "a2", 1),
    step(6, "a11", 3),
    run("c", endedAt=T0 + 5),
    node("c", 1, node="c1"),
)


@pytest.mark.parametrize(
    ("subset", "names"),
    [
        ({}, "a a1 c1 a11 a2 b b1"),
        ({"max_level": 0}, "a b"),
        ({"max_depth": 0}, "a a1 a11 a2 b b1"),
        ({"max_level": 0, "unfolded": {"r:1"}}, "a a1 a2 b"),
        ({"folded": {"r:3"}}, "a a1 a2 b b1"),
        ({"folded": {"c"}}, "a a1 a11 a2 b b1"),
        ({"failures": True}, "b b1"),
        ({"name_part": "c1"}, "a a1 c1"),
    ],
)
def test_in_nested_order_folds_and_filters_keep_a_row_under_its_node(subset, names):
    rows = Log(*INTERLEAVED).shown("r", in_nested_order=True, **subset).rows
    assert [row.name for row in rows] == names.split()


@pytest.mark.parametrize(
    ("failed_seq", "basis"), [(None, "matched"), (1, "matched"), (3, "matched"), (4, "stated")]
)
def test_a_failure_that_passes_out_through_nodes_is_one_failure(failed_seq, basis):
    log = Log(
        run("r", "failed", error="OrderError: no sale", failedSeq=failed_seq),
        step(1, "order", None, (0, 90), "OrderError: no sale", stack="CardError: declined"),
        step(2, "coupon", 1, (1, 5), "KeyError: no coupon"),
        step(3, "pay", 1, (10, 80), "CardError: declined"),
        step(4, "charge", 3, (20, 70), "CardError: declined"),
    )
    assert verdict(log) == {
        "path": ["order", "pay", "charge"],
        "basis": basis,
        "handled": ["coupon"],
        "groups": ["charge"],
        "failing": {"charge": 1},
    }


def test_a_failure_that_its_node_outlived_is_handled():
    log = Log(
        run("r", "failed", error="timed out"),
        step(1, "a", None, (0, 90)),
        step(2, "a1", 1, (1, 30), "timed out"),
        step(3, "b", None, (0, 60), "timed out"),
        step(4, "b1", 3, (1, 20), "not found"),
    )
    assert verdict(log).items() >= {"handled": ["a1", "b1"], "failing": {"b": 1}}.items()


@pytest.mark.parametrize(
    ("inner_ends", "failed_seq", "basis"),
    [(50, None, "matched"), (5, 2, "stated"), (5, None, "inferred")],
)
def test_a_failure_that_is_raised_after_its_node_closed_is_the_cause(inner_ends, failed_seq, basis):
    log = Log(
        run("r", "failed", error="boom", failedSeq=failed_seq),
        step(1, "start tasks", None, (0, 10)),
        step(2, "task", 1, (1, inner_ends), "boom"),
    )
    expected = {"path": ["start tasks", "task"], "basis": basis, "handled": [], "groups": ["task"]}
    assert verdict(log).items() >= expected.items()


def test_a_failure_that_one_node_kept_and_an_outer_one_raised_counts_once():
    log = Log(
        run("r", "failed", error="boom", failedSeq=3),
        step(1, "outer", None, (0, 90), "boom"),
        step(2, "gather", 1, (1, 50)),
        step(3, "task", 2, (2, 40), "boom"),
    )
    expected = {"path": ["outer", "gather", "task"], "handled": [], "failing": {"task": 1}}
    assert verdict(log).items() >= expected.items()


@pytest.mark.parametrize(
    ("span_error", "path"), [("Timeout: no answer", ["charge", "POST"]), ("HTTP 504", ["charge"])]
)
def test_a_span_that_mirrors_its_step_leaves_the_failure_named_after_the_step(span_error, path):
    log = Log(
        run("r", "failed", error="Timeout: no answer"),
        step(1, "charge", None, (0, 90), "Timeout: no answer"),
        step(2, "POST", 1, (1, 80), span_error, kind="span"),
    )
    expected = {"path": path, "handled": [], "groups": ["charge"], "failing": {"charge": 1}}
    assert verdict(log).items() >= expected.items()


def test_a_caught_group_of_errors_is_told_from_another_by_its_members():
    def group(member):
        return {"message": "errors in a TaskGroup (1 sub-exception)", "errors": [member]}

    log = Log(
        run("r", "failed", error=group("disk full")),
        step(1, "outer", None, (0, 90), group("disk full")),
        step(2, "caught", 1, (1, 10), group("no coupon")),
        step(3, "write", 1, (20, 30), "disk full"),
    )
    assert verdict(log).items() >= {"path": ["outer", "write"], "handled": ["caught"]}.items()


def test_an_earlier_attempt_is_counted_by_the_same_rule():
    log = Log(
        run("r", "failed", error="boom", failedSeq=1),
        step(1, "outer", None, (0, 90), "boom"),
        step(2, "inner", 1, (1, 80), "boom"),
    )
    log.store(run("r", "done", T0 + 1000), step(1, "outer", None, (1000, 1010)))
    assert verdict(log).items() >= {"groups": ["inner"], "failing": {"inner": 1}}.items()
    assert levels(log) == [("outer", 0), ("inner", 0)]  # It did not run in the new "outer".


def test_thousands_of_nodes_may_fail_inside_each_other():
    nodes = (step(seq, f"level-{seq}", seq - 1, error="boom") for seq in range(1, 3001))
    log = Log(run("r", "failed", error="boom"), *nodes)
    found = verdict(log)
    assert (len(found["path"]), found["failing"]) == (3000, {"level-3000": 1})
    assert levels(log, in_nested_order=True)[-1] == ("level-3000", 2999)
