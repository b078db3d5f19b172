"""What ended a run, and what did not: handled failures and cancellations."""

import pytest

from domain.log.tree.failures import find_failures
from tests.support.entries import T0, chain, node, run, sub
from tests.support.trees import Log, marked, step

DECLINED = "card declined"


def failed(error=DECLINED, run_id="r", **fields):
    return run(run_id, "failed", error=error, **fields)


def child(run_id, error, parent="r", **fields):
    return failed(error, run_id, parentExecutionId=parent, **{"endedAt": T0 + 5} | fields)


CASES = {
    "the others are cancelled": (
        [
            step(1, "a", 0, 6, "CancelledError", cancelled=True),
            step(2, "b", 0, 5, DECLINED),
            step(3, "c", 0, 6, DECLINED, cancelled=True),
        ],
        ([("r", 2)], "matched", DECLINED),
        [],
    ),
    "a cleanup fails and is caught": (
        [step(1, "charge", 0, 5, DECLINED), step(2, "notify", 6, 9, "smtp down")],
        ([("r", 1)], "matched", DECLINED),
        [("r", 2)],
    ),
    "a deeper failure was caught": (
        [
            step(1, "look up", 0, 5, "no user", childExecutionId="c"),
            child("c", "no user"),
            step(1, "query", 1, 4, "no user", "c"),
            step(2, "charge", 6, 9, DECLINED),
        ],
        ([("r", 2)], "matched", DECLINED),
        [("r", 1), ("c", 1)],
    ),
    "a retry succeeded": (
        [step(1, "fetch", 0, 5, DECLINED), step(2, "fetch", 6, 9)],
        ([], None, DECLINED),
        [("r", 1)],
    ),
    "the next item of a loop is no retry": (
        [step(1, "charge", 0, 5, DECLINED, input=1), step(2, "charge", 6, 9, input=2)],
        ([("r", 1)], "matched", DECLINED),
        [],
    ),
    "three attempts alike": (
        [step(seq, "charge", seq * 10, seq * 10 + 5, DECLINED) for seq in (1, 2, 3)],
        ([("r", 3)], "matched", DECLINED),
        [("r", 1), ("r", 2)],
    ),
    "parallel nodes fail alike": (
        [step(1, "a", 0, 9, DECLINED), step(2, "b", 0, 5, DECLINED), step(3, "c", 0, 7, DECLINED)],
        ([("r", 2)], "matched", DECLINED),
        [],
    ),
    "the error is only on a child's record": (
        [step(1, "pay", 0, 5, state="failed", childExecutionId="c"), child("c", DECLINED)],
        ([("r", 1)], "matched", DECLINED),
        [],
    ),
    "the node that waited for the child never closed": (
        [node("r", 1, "running", node="pay"), child("c", DECLINED, parentNode="pay")],
        ([("r", 1)], "matched", DECLINED),
        [],
    ),
    "an object's message": (
        [step(1, "charge", 0, 5, {"name": "Error", "message": DECLINED}), step(2, "tidy", 6, 7)],
        ([("r", 1)], "matched", {"name": "Error", "message": DECLINED}),
        [],
    ),
    "one word of the error is no match": (
        [step(1, "scan", 0, 5, "card"), step(2, "next", 6, 7)],
        ([], None, DECLINED),
        [("r", 1)],
    ),
    "nothing matches, and nothing followed": (
        [step(1, "a", 0, 5, "old"), step(2, "b", 6, 9, "HTTP 402")],
        ([("r", 2)], "inferred", "HTTP 402"),
        [("r", 1)],
    ),
    "the node gave up before its child failed": (
        [step(1, "pay", 0, 2, DECLINED, childExecutionId="c"), child("c", "disk full")],
        ([("r", 1)], "matched", DECLINED),
        [],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_why_names_what_ended_the_run_and_the_rest_is_handled(case):
    entries, expected, handled = CASES[case]
    log = Log(failed(), *entries)
    assert log.why() == expected
    assert marked(log.facts("r"), "handled") == handled


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"failedSeq": 1}, ([("r", 1)], "stated", "first")),
        ({"failedSeq": 0}, ([], "stated", DECLINED)),
        ({"failedSeq": "1"}, ([("r", 2)], "matched", DECLINED)),
        ({"failedSeq": 7}, ([("r", 2)], "inferred", DECLINED)),
        (
            {"error": "Oops", "stack": "first\n\nwas the direct cause"},
            ([("r", 1)], "matched", "first"),
        ),
        ({"error": "Oops", "nodeCount": 3}, ([], None, "Oops")),
        ({"cancelled": True}, ([], None, DECLINED)),
    ],
)
def test_what_the_runs_own_record_says_decides(fields, expected):
    log = Log(failed(**fields), step(1, "a", 0, 5, "first"), step(2, "b", 6, 9, DECLINED))
    assert log.why() == expected


def test_the_last_node_of_a_chain_5000_deep_is_found():
    log = Log(*chain(5000), node("c4999", 1, "failed", error="deep"))
    path, _, error = log.why("c0")
    assert (len(path), error) == (5000, "deep")


def test_an_earlier_answer_is_dropped_once_the_runs_child_hangs_elsewhere():
    log = Log(run("top"), sub("top", 1, "r"), failed(), node("r", 1, "running", node="pay"))
    log.store(child("c", DECLINED, parentNode="pay"))
    known = log.facts("top").findings.failures.by_run
    assert known[log.run("r").head].passed_up_from.id == "c"

    log.store(sub("top", 2, "c"))
    tree = log.tree("top")
    found = find_failures(tree.current_runs, tree.children, log, known)
    assert found[log.run("r").head].passed_up_from is None
