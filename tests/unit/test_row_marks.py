import pytest

from domain.log.tree.marks import with_marks


def handed_off(status, **facts):
    return {"handedOff": {"status": status, "derived": facts}}


@pytest.mark.parametrize(
    ("facts", "state", "child", "said"),
    [
        ({"lostTail": 2, "gap": 1}, "done", {}, ["1 node missing", "2 later nodes missing"]),
        ({"handled": True, "clockSkew": True}, "failed", {}, ["ends before it starts", "handled"]),
        ({"failedBelow": True}, "done", {}, ["failure below"]),
        ({"failedBelow": True}, "failed", {}, []),
        ({"failedBelow": True} | handed_off("failed"), "done", {}, ["handed off"]),
        ({"rowsBelow": 0}, "done", {"lostTail": 3}, ["child lost its 3 nodes"]),
        ({"rowsBelow": 1}, "done", {"lostTail": 3}, []),
        ({"repeated": True}, "done", {"lostTail": 3}, ["child shown above"]),
        ({"silent": True}, "running", {"silent": True}, ["silent"]),
        ({}, "done", {"silent": True}, ["child silent"]),
        ({}, "failed", {"cancelled": True}, ["child cancelled"]),
        (handed_off("failed", shownState="cancelled"), "done", {"cancelled": True}, ["handed off"]),
    ],
)
def test_a_row_says_each_thing_once(facts, state, child, said):
    assert [mark.message for mark in with_marks(facts, state, child).get("marks", ())] == said


def test_a_plain_row_gains_nothing():
    assert with_marks({}, "done", {}) == {}
    assert with_marks({"level": 2, "rowsBelow": 1}, "done", {}) == {"level": 2, "rowsBelow": 1}


def test_a_node_that_outlived_its_run_is_unclosed_rather_than_silent():
    assert with_marks({"silent": True, "unclosed": True}, "running", {})["shownState"] == "unclosed"
