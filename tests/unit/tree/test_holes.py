"""What a tree lacks, or holds that cannot be right."""

import pytest

from tests.support.entries import T0, node, run, sub
from tests.support.trees import Log, derived


@pytest.mark.parametrize(
    ("entries", "code", "facts"),
    [
        ([run("r"), node("r", 1), node("r", 4)], "gap", {"gap": 2}),
        ([run("r", nodeCount=3), node("r", 1)], "lost_tail", {"lostTail": 2}),
        (
            [run("r"), node("r", 1, "running")],
            "unclosed",
            {"unclosed": True, "shownState": "unclosed"},
        ),
        (
            [run("r"), sub("r", 1, "c", endedAt=T0 + 5000)],
            "child_missing",
            {"childMissing": True, "rowsBelow": 0},
        ),
        ([run("r"), sub("r", 1, "c"), node("c", 1)], "record_lost", {}),
        ([run("r"), sub("r", 1, "r")], "cycle", {"cycle": True}),
        ([run("r"), sub("r", 1, "c"), run("c"), sub("c", 1, "r")], "cycle", {"cycle": True}),
        ([run("r"), node("r", 1, endedAt=T0 - 50_000)], "clock_skew", {"clockSkew": True}),
        ([run("r"), node("r", 1), run("c", parentExecutionId="r")], "child_detached", {}),
    ],
)
def test_a_hole_is_marked_and_makes_the_tree_incomplete(entries, code, facts):
    found = Log(*entries).facts("r")
    assert (found.verdict, found.of_tree()["holeCounts"]) == ("incomplete", {code: 1})
    last = derived(found, found.tree.rows[-1])
    assert [mark.code for mark in last.pop("marks", ())] == list(facts)[:1]
    assert last == facts


def test_a_child_named_twice_is_no_hole():
    log = Log(run("r", nodeCount=2), sub("r", 1, "c"), sub("r", 2, "c"), run("c"), node("c", 1))
    facts = log.facts("r")
    last = derived(facts, facts.tree.rows[-1])
    assert [mark.message for mark in last.pop("marks")] == ["child shown above"]
    assert (facts.verdict, last) == ("complete", {"repeated": True})
