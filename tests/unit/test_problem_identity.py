"""A problem's id, severity and place in the list."""

from typing import get_args

import pytest

from projections.problems.problem import Kind, Problem, worst_first


def problem(kind, workflow="a.js", since=None, weight=0, **about):
    return Problem(kind, since, "", "", workflow, about=about, weight=weight)


@pytest.mark.parametrize("kind", get_args(Kind))
def test_no_id_depends_on_the_latest_run_or_the_figures(kind):
    later = Problem(kind, 9, "Worse", "next", "a.js", frozenset("o"), {"executionId": "b"}, 7)
    assert problem(kind, executionId="a").id == later.id


def test_no_id_depends_on_what_is_named_as_an_example():
    for one, other in [
        (problem("failing", errorGroup="e", triggerId="t"), problem("failing", errorGroup="f")),
        (problem("run_silent", triggerId="t"), problem("run_silent", triggerId="u")),
        (problem("new_error", errorGroup="e", triggerId="t"), problem("new_error", errorGroup="e")),
        (problem("live_work_large", "a.js"), problem("live_work_large", "b.js")),
    ]:
        assert one.id == other.id, one.kind


def test_each_kind_and_subject_has_an_id_of_its_own():
    problems = [
        each
        for name in ("x", "y", "\ud800")
        for each in (
            problem("failing", name),
            problem("overdue", triggerId=name),
            problem("overrunning", triggerId=name),
            problem("new_error", errorGroup=name),
            problem("clock_wrong", None, runtime=name),
            problem("clock_wrong", name),
            problem("step_slower", node=name),
            problem("step_slower", "b.js", node=name),
        )
    ]
    assert len({each.id for each in problems}) == len(problems)


def test_ids_stay_as_stored_snoozes_know_them():
    assert problem("failing").id == "43404af71c778dd3"


def test_the_worst_come_first():
    leading = [
        problem("projector_behind"),
        problem("failing", since=1, weight=50),
        problem("failing", since=3, weight=2),
        problem("failing", since=2, weight=2),
        problem("overdue"),
    ]
    rest = [problem(kind) for kind in get_args(Kind) if kind not in {p.kind for p in leading}]
    ordered = worst_first(rest + leading[::-1])
    assert ordered[:5] == leading
    assert [each.severity for each in ordered] == sorted(each.severity for each in ordered)
    assert (ordered[4].severity, ordered[-1].severity) == ("critical", "warning")
