"""Whether a workflow is failing, from the history of its results."""

from collections import Counter
from random import Random

import pytest

from domain.log.failing import RETRY_WAIT_MS, find_health
from domain.log.results import Result, time_of_result, updated
from domain.times import DAY_MS, LAST_MS
from tests.support.entries import T0

SECOND, MINUTE, HOUR = 1000, 60_000, 3_600_000
KINDS = {".": "done", "x": "failed", "y": "failed", "w": "waiting", "r": "retried"}


class Workflow:
    """Its results are written as text: a dot for a success, and x or y for an error group."""

    def __init__(self, results="", every=10 * SECOND):
        self.history, self.now, self._every = [], T0, every
        self.add(results)

    def add(self, results):
        added = []
        for sign in results:
            self.now += self._every
            added.append(Result(self.now, KINDS[sign], "" if sign in ".r" else sign))
        self.history = updated(self.history, added, ())
        return self

    def failing(self, excused=None, next_due_in=None, after=0):
        """Its failures and runs since it began to fail, and the same before."""
        found = find_health(self.history, excused or {}, next_due_in, self.now + after).failing
        return found and tuple(n for part in found for n in (part.failed, part.total))


def flaky(runs, rate, seed=0):
    rng = Random(seed)
    return "".join("x" if rng.random() < rate else "." for _ in range(runs))


def test_an_outage_stands_however_long_it_lasts_and_whatever_came_before():
    workflow = Workflow("." * 500 + "x" + "." * 499)
    assert workflow.add("xx").failing() is None
    assert workflow.add("x" * 298).failing() == (300, 300, 1, 1000)
    assert workflow.add("x" * 30_000).failing(after=DAY_MS)[2:] == (1, 1000)


def test_a_workflow_that_has_never_worked_is_failing_from_its_third_run():
    assert Workflow("xx").failing() is None
    assert Workflow("xxx").failing() == (3, 3, 0, 0)
    assert Workflow(".." + "x" * 5).failing() == (5, 5, 0, 2)


def test_three_failures_in_a_row_are_usual_for_one_in_seven_and_ten_are_not():
    workflow = Workflow("......x" * 100 + ".")
    assert workflow.add("xxx").failing() is None
    assert workflow.add("x" * 7).failing()[:2] == (10, 10)


@pytest.mark.parametrize("rate", [0.01, 1 / 7, 0.4])
def test_a_steady_rate_raises_no_alarm_and_a_clearly_higher_one_raises_one_that_holds(rate):
    workflow, seen = Workflow(flaky(100, rate, seed=1)), []
    for number, own in enumerate([rate] * 100 + [0.3 + 1.5 * rate] * 60 + [rate] * 20):
        seen.append(bool(workflow.add(flaky(30, own, seed=number)).failing()))
    assert not any(seen[:100])
    assert all(seen[103:160])
    assert not any(seen[164:])


def test_recovery_takes_several_runs_and_some_time():
    workflow = Workflow("." * 500 + "x" * 100, every=SECOND)
    assert workflow.add("." * 2).failing(after=HOUR)
    assert workflow.add("." * 20).failing()
    assert workflow.failing(after=5 * MINUTE) is None
    assert workflow.add("." * 80).failing() is None


def test_a_nightly_job_is_failing_from_the_first_night_until_a_run_succeeds():
    nightly = Workflow("." * 10, every=DAY_MS)
    for nights in range(1, 9):
        assert nightly.add("x").failing(after=23 * HOUR) == (nights, nights, 0, 10)
    assert nightly.add(".").failing() is None


def test_a_nightly_burst_of_flaky_runs_does_not_run_seldom():
    workflow = Workflow()
    for _ in range(10):
        workflow.now += DAY_MS
        assert workflow.add("........x..........x").failing(after=HOUR) is None
    workflow.now += DAY_MS
    assert workflow.add("x" * 20).failing()


def test_an_hourly_job_runs_seldom_though_its_next_run_is_minutes_nearer():
    assert Workflow("....x", every=HOUR).failing(next_due_in=56 * MINUTE) == (1, 1, 0, 4)


def test_a_raised_rate_that_begins_with_a_streak_does_not_flap():
    workflow = Workflow("." * 500 + "xxxx", every=5 * MINUTE)
    assert all(workflow.add(sign).failing() for sign in "......x..x.......xx...x")


def test_the_error_of_a_past_outage_does_not_become_news_once_it_is_summed():
    workflow = Workflow(flaky(2000, 1 / 7) + "y" * 60)
    for seed in range(30):
        workflow.add(flaky(30, 1 / 7, seed))
        assert not find_health(workflow.history, {}, None, workflow.now).is_news("y", 0)


def test_a_new_error_stays_news_through_the_night_of_an_office_schedule():
    workflow = Workflow("." * 20 + "x..", every=30 * MINUTE)
    assert find_health(workflow.history, {}, 15 * HOUR, workflow.now).is_news("x", 0)


def test_a_schedule_says_that_the_next_run_is_far_off():
    assert Workflow("x").failing(next_due_in=HOUR) == (1, 1, 0, 0)
    assert Workflow("x").failing(next_due_in=HOUR - MINUTE) is None


def test_muted_and_resolved_errors_do_not_count():
    workflow = Workflow("." * 200 + "xy" * 10)
    assert workflow.failing({"x": LAST_MS})[:2] == (10, 10)
    resolved = {"x": LAST_MS, "y": workflow.now}
    assert workflow.failing(resolved) is None
    assert workflow.add("y" * 6).failing(resolved)[:2] == (6, 6)


def test_failures_under_a_running_parent_wait_for_their_retries():
    workflow = Workflow("." * 200 + "w" * 20, every=1)
    assert workflow.failing() is None
    assert workflow.failing(after=RETRY_WAIT_MS)[:2] == (20, 20)


def test_where_retries_are_usual_fresh_failures_count_only_if_they_are_too_many():
    workflow = Workflow("r...." * 200 + "x.x..xx.x..x", every=SECOND)
    assert workflow.failing() is None
    assert workflow.failing(after=RETRY_WAIT_MS)
    assert workflow.add("x" * 15).failing()


@pytest.mark.parametrize(
    ("ended", "counted"),
    [(T0 - HOUR, T0), (T0 + DAY_MS, T0), (T0 / 1000, T0), (T0 - 3 * DAY_MS, T0 - 3 * DAY_MS)],
)
def test_a_result_counts_when_it_arrives_unless_it_is_old_news(ended, counted):
    assert time_of_result(ended, T0) == counted


@pytest.mark.parametrize("gap", [0, 1, SECOND, MINUTE, 20 * MINUTE])
def test_a_history_stays_small_and_sums_what_was_not_taken_back(gap):
    rng, history, held = Random(gap), [], []
    for step in range(20):
        taken = [held.pop(rng.randrange(len(held))) for _ in range(min(len(held), 20))]
        signs = [rng.choice("....xywr") for _ in range(100)]
        added = [
            Result(T0 + (step * 100 + rng.randrange(-99, 100)) * gap, KINDS[s], s * (s not in ".r"))
            for s in signs
        ]
        history = updated(history, added, taken)
        held += added
    summed = Counter()
    for results in history:
        summed.update({("done", ""): results.done, ("retried", ""): results.retried})
        for kind in ("failed", "waiting"):
            summed.update({(kind, group): n for group, n in getattr(results, kind).items()})
    assert +summed == Counter(result[1:] for result in held)
    assert len(history) < 300
