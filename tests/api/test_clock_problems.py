"""A runtime's wrong clock is one problem of its own, and changes no other."""

import pytest

from tests.api.test_problems import MINUTE, fired, problems, report
from tests.support.callers import SCRIPT
from tests.support.databases import on_both
from tests.support.entries import node, run


@pytest.mark.parametrize("minutes_off", [-60, -10, 0, 4, 60])
def test_a_run_overruns_by_our_clock(api, clock, minutes_off):
    trigger = api.create(expect={"within": "5m"})
    api.store(fired("r", trigger, clock.now + minutes_off * MINUTE, "running"))
    clock.advance(4.9)
    assert "overrunning" not in problems(api)
    clock.advance(0.2)
    assert "overrunning" in problems(api)


@on_both
def test_a_run_that_arrives_late_has_lasted_as_long_as_its_entries_span(api, clock):
    trigger, began = api.create(expect={"within": "5m"}), clock.now - 60 * MINUTE
    api.store(fired("r", trigger, began, "running"), node("r", 1, started=began + 4 * MINUTE))
    assert problems(api) == []
    clock.advance(1.1)
    assert problems(api) == ["overrunning"]


@on_both
@pytest.mark.parametrize(
    ("wrong", "fault"),
    [
        (lambda now: now + 4 * MINUTE, "is 4m00s ahead of"),
        (lambda now: now - 10 * MINUTE - 100, "is 10m00s behind"),
        (lambda now: now // 1000, "gives seconds where milliseconds belong"),
    ],
    ids=["ahead", "behind", "seconds"],
)
def test_a_runtime_that_never_reports_is_one_problem_until_it_is_mended(api, clock, wrong, fault):
    def store(workflow, at):
        api.store(run(f"{workflow} {at}", started=at, endedAt=at, workflow=workflow))
        return problems(api, "kind", "workflow", "message")

    for _ in range(4):
        store("busy", wrong(clock.now))
        found = store("rare", wrong(clock.now))
        clock.advance(2)
    [(kind, workflow, message)] = found
    assert (kind, workflow) == ("clock_wrong", "busy")
    assert f"runs busy and 1 other workflow {fault}" in message
    assert store("busy", clock.now) == found  # It may be another replica's run.
    clock.advance(9)
    assert problems(api) == []


def test_a_runtime_that_reports_is_named_and_its_report_mends_the_clock(api, clock):
    trigger = api.create(owner="billing")
    report(api, sentAt=clock.now + 60 * MINUTE)
    assert problems(api, "kind", "runtime", "owners") == [("clock_wrong", "r", ["billing"])]
    api.store(fired("nightly", trigger, clock.now + 60 * MINUTE))
    assert problems(api, "runtime") == [("r",)]
    report(api, sentAt=clock.now)
    assert problems(api, "workflow") == [(SCRIPT,)]
    clock.advance(11)
    report(api, sentAt=clock.now)
    assert problems(api) == []


def test_entries_that_waited_out_an_outage_raise_nothing(api, clock):
    written = clock.now
    clock.advance(30)
    for step in range(1, 16):  # The backlog drains three times as fast as it was written.
        api.store(run(f"r{step}", started=written + step * 3 * MINUTE - 500))
        assert problems(api) == []
        clock.advance(1.01)
