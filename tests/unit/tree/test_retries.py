"""One rule says whether another try stands in place of a failure."""

import pytest

from domain.log.tree.failures import REPEAT_WITHIN
from tests.support.entries import T0, run
from tests.support.trees import Log, marked, step

STATUSES = {"F": "failed", "D": "done", "R": "running"}

# Each try in order, and then what became of each failure: retried, waiting or standing.
TRIES = [
    ("F", "s"),
    ("FD", "r"),
    ("FR", "w"),
    ("FF", "rs"),
    ("FFR", "rw"),
    ("DF", "s"),
    ("FDF", "rs"),
    ("FFFFF", "rrrrs"),
    ("FFFFFFF", "ssrrrrs"),
    ("FFFFFFFR", "ssrrrrw"),
    ("FFFFFFFD", "rrrrrrr"),
    ("F" * 11 + "D", "s" + "r" * 10),
]


def verdicts(log):
    failures = log.counted_failures()
    assert failures.retried <= failures.caught
    kinds = {"r": failures.retried, "h": failures.caught, "w": failures.may_be_retried}
    failed = sorted(failures.origins, key=lambda head: head.started_at)
    return "".join(next((k for k, runs in kinds.items() if head in runs), "s") for head in failed)


def call(seq, state, **fields):
    """A node of `r`, and its child run."""
    at, error = seq * 1000, "busy" if state == "failed" else None
    return [
        step(seq, "charge", at, at + 600, error, state=state, childExecutionId=f"c{seq}", **fields),
        run(f"c{seq}", state, T0 + at + 5, parentExecutionId="r", error=error),
    ]


@pytest.mark.parametrize(("tries", "expected"), TRIES)
def test_attempts_under_one_id(tries, expected):
    log = Log(*(run("r", STATUSES[each], T0 + n * 1000) for n, each in enumerate(tries)))
    assert verdicts(log) == expected


@pytest.mark.parametrize(("tries", "expected"), TRIES)
def test_the_same_rule_holds_for_the_calls_of_a_running_parent(tries, expected):
    calls = (entry for n, each in enumerate(tries, 1) for entry in call(n, STATUSES[each]))
    log = Log(run("r", "running"), *calls)
    assert verdicts(log) == expected.replace("s", "w")
    assert len(marked(log.facts("r"), "handled")) == expected.count("r")


def test_an_id_that_another_workflow_uses_is_no_retry():
    for status in ("done", "running"):
        assert verdicts(Log(run("r", "failed"), run("r", status, T0 + 1000, workflow="b"))) == "s"


@pytest.mark.parametrize(("status", "expected"), [("running", "ww"), ("done", "rr")])
def test_a_child_goes_with_the_attempt_that_waited_for_it(status, expected):
    first = run("r", "failed", endedAt=T0 + 2000, error="busy")
    assert verdicts(Log(first, *call(1, "failed"), run("r", status, T0 + 5000))) == expected


def test_work_that_a_retried_attempt_handed_off_still_stands():
    log = Log(
        run("r", "failed"),
        step(1, "send", 0, 2, childExecutionId="c"),
        run("c", "failed", T0 + 100, parentExecutionId="r"),
        run("r", "done", T0 + 5000),
    )
    assert verdicts(log) == "rs"


@pytest.mark.parametrize(
    "other",
    [
        step(2, "charge", 2000, 2100, input="another order"),
        step(2, "refund", 2000, 2100),
        step(2, "charge", 1100, 2100),
        step(2 + REPEAT_WITHIN, "charge", 2000, 2100),
    ],
    ids=["input", "name", "beside it", "far behind"],
)
def test_other_work_is_no_repeat(other):
    assert verdicts(Log(run("r", "running"), *call(1, "failed"), other)) == "w"


def test_a_parent_that_went_on_without_a_retry_has_handled_its_child():
    assert verdicts(Log(run("r", endedAt=T0 + 9000), *call(1, "failed"))) == "h"
