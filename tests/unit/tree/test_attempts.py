"""A run's id is used again: which entries belong to which attempt."""

import pytest

from tests.support.entries import T0, node, run
from tests.support.trees import Log, keys_of, marked, step


@pytest.mark.parametrize("count", [{}, {"nodeCount": 1}])
def test_rows_left_by_an_earlier_attempt_say_so_and_count_for_nothing(count):
    log = Log(run("r", "failed", error="declined"), step(1, "a", 0, 1, childExecutionId="c1"))
    log.store(run("c1", "failed", parentExecutionId="r", endedAt=T0 + 5, error="x"))
    log.store(node("r", 2, "running"), step(3, "c", 2, 3, "x", childExecutionId="c3"))
    log.store(run("c3", "running", parentExecutionId="r"), step(2, "inner", 2, 3, "x", "c3"))
    log.store(step(5, "charge", 4, 5, "declined"))
    log.store(run("r", started=T0 + 1000, **count), step(1, "a", 1000, 1001))

    facts = log.facts("r")
    assert marked(facts, "earlierAttempt") == [("r", 2), ("r", 3), ("c3", 2), ("r", 5)]
    assert (facts.verdict, facts.of_tree()["failedNodes"]) == ("complete", 0)
    assert marked(facts, "failedBelow") == []
    assert log.why() == ([], None, None)

    log.store(run("r", "failed", T0 + 1000, error="declined", **count))
    assert log.why() == ([], None, "declined")


def test_an_old_row_does_not_hide_a_node_that_this_attempt_lost():
    log, later = Log(run("r"), *(node("r", seq) for seq in (1, 2, 3, 4))), T0 + 1000
    log.store(run("r", started=later, nodeCount=4), *(node("r", s, started=later) for s in (1, 3)))
    assert log.facts("r").of_tree()["holeCounts"] == {"gap": 1, "lost_tail": 1}


def test_a_clock_set_back_is_no_earlier_attempt():
    log = Log(run("r", "failed", error="x"), node("r", 1), step(2, "charge", -5000, -4990, "x"))
    assert (marked(log.facts("r"), "earlierAttempt"), log.why()[0]) == ([], [("r", 2)])


def test_an_earlier_attempt_has_its_replaced_nodes_and_those_that_it_left():
    log = Log(run("r", "failed"), node("r", 1), node("r", 2))
    log.store(node("r", 3, started=T0 + 1000))  # Its attempt's record is lost.
    log.store(run("r", started=T0 + 2000), node("r", 1, started=T0 + 2000))
    [earlier] = log.run("r").earlier
    assert (earlier.head.status, keys_of(earlier.nodes)) == ("failed", [("r", 1), ("r", 2)])
    assert [node.replaced for node in earlier.nodes] == [True, False]


@pytest.mark.parametrize(
    ("node_error", "own_error", "is_handled", "began_in"),
    [
        ("disk full", "no stock", True, "r"),
        ("disk full", "disk full", False, "c"),
        (None, "disk full", False, "c"),
    ],
)
def test_a_childs_failure_is_judged_by_the_attempt_that_called_it(
    node_error, own_error, is_handled, began_in
):
    log = Log(
        run("c", "failed", T0 + 5, parentExecutionId="r", error="disk full"),
        step(1, "call", 0, 510, node_error, childExecutionId="c"),
        step(2, "next", 520, 530, own_error if is_handled else None),
        run("r", "failed", endedAt=T0 + 600, error=own_error),
        node("r", 1, started=T0 + 2000),
        run("r", started=T0 + 2000, workflow="b.js"),  # This is no retry.
    )
    failures, [first] = log.counted_failures(), log.run("r").earlier
    assert (log.run("c").head in failures.caught) is is_handled
    assert failures.origins[first.head].run.head.id == began_in
