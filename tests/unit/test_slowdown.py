import random

import pytest

from bench.slowdowns import (
    DAY,
    NIGHTLY,
    STEPS,
    WEEK,
    a_third_slower,
    answer_at,
    doubling,
    has_false_alarm,
    simulated,
    trial,
)
from domain.histogram import bucket_of, holding
from domain.slowdown import find_slowdown


def slower_since(durations):
    return found.hour if (found := find_slowdown(durations)) else None


def three_weeks_and(hours, effect):
    """Hour 0 begins a Monday."""
    return simulated(random.Random(1), effect, 20, range(3 * WEEK + hours))


def nightly(*milliseconds):
    return {24 * night + 2: holding(bucket_of(each)) for night, each in enumerate(milliseconds)}


@pytest.mark.parametrize("name", STEPS)
def test_a_rhythm_raises_no_alarm_and_hides_no_slowdown(name):
    assert not any(has_false_alarm(STEPS[name], calls, seed=1) for calls in (NIGHTLY, 4))
    assert all(trial(STEPS[name], doubling, 20, seed).is_caught for seed in range(3))


def test_a_slowdown_of_some_calls_is_found():
    assert all(trial(STEPS["Steady"], a_third_slower, 30, seed).is_caught for seed in range(3))


@pytest.mark.parametrize("name", ["Slow on Mondays", "Slow at weekends", "Slow on weekdays"])
@pytest.mark.parametrize("day", [0, 5])
def test_a_slowdown_that_begins_with_a_monday_or_a_weekend_is_found(name, day):
    began = 3 * WEEK + day * DAY
    durations = three_weeks_and(6 * DAY, lambda r, h: STEPS[name](r, h) * (2 if h >= began else 1))
    assert [answer_at(began + hours, durations) for hours in (0, 6, 24)] == [None, began, began]


def test_the_monday_after_a_holiday_is_no_slowdown():
    def effect(rng, hour):
        return 1 if hour // DAY == 14 else STEPS["Slow on weekdays"](rng, hour)

    durations = three_weeks_and(DAY, effect)
    assert {answer_at(3 * WEEK + hours, durations) for hours in (4, 12, 24)} == {None}


def test_a_weekly_rhythm_is_known_from_merged_days_too():
    durations = three_weeks_and(DAY, STEPS["Slow on Mondays"])
    assert {answer_at(3 * WEEK + hours, durations, 3 * DAY) for hours in (4, 12, 24)} == {None}


@pytest.mark.parametrize("ago", [2 * DAY, 6 * DAY, 9 * DAY])
def test_a_bad_spell_that_has_ended_is_no_slowdown(ago):
    durations = three_weeks_and(0, lambda _, hour: 4 if 0 <= hour - 3 * WEEK + ago < 9 else 1)
    assert answer_at(3 * WEEK, durations) is None


@pytest.mark.parametrize("factor", [3, 50])
@pytest.mark.parametrize(("minute", "hours"), [(0, {6}), (31, {6}), (48, {6, 7})])
def test_a_slowdown_is_dated_to_its_own_hour_however_soon_it_is_seen(factor, minute, hours):
    began = (4 * DAY + 6) * 60 + minute
    durations = dict.fromkeys(range(5 * DAY), 0)
    for at in range(0, 5 * DAY * 60, 3):
        durations[at // 60] += holding(bucket_of((400 + at % 7) * (factor if at >= began else 1)))
    answers = [answer_at(began // 60 + later, durations) for later in range(1, 7)]
    assert answers[-1]
    assert {answer - 4 * DAY for answer in answers if answer} <= hours


def test_a_nightly_step_needs_three_slow_nights_and_clears_when_it_recovers():
    usual = [1000, 1100, 950, 1020, 990, 1050, 1000, 970, 1010, 1030]
    assert slower_since(nightly(*usual, 1000, 1000, 90_000)) is None
    assert slower_since(nightly(*usual, 2000, 2100, 1900)) == 24 * 10 + 2
    assert slower_since(nightly(*usual[:8], 2000, 2100, 1900, *usual[:3])) is None


def test_a_millisecond_more_a_faster_step_and_a_first_day_are_no_slowdown():
    assert slower_since(nightly(*[1] * 10, 2, 2, 2)) is None
    assert slower_since(nightly(*[900] * 10, 90, 90, 90)) is None
    first_day = {hour: holding(bucket_of(100 if hour < 9 else 900), 50) for hour in range(20)}
    assert slower_since(first_day) is slower_since({}) is None
