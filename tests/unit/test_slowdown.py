import pytest

from bench.slowdowns import QUIET, SLOWER, trials
from domain.histogram import bucket_of, holding
from domain.slowdown import slower_since


def nightly(*milliseconds):
    return {24 * night + 2: holding(bucket_of(each)) for night, each in enumerate(milliseconds)}


@pytest.mark.parametrize("name", QUIET)
def test_what_is_no_slowdown_raises_no_alarm(name):
    assert [trial.found for trial in trials(QUIET[name], 10, 15)] == [None] * 15


@pytest.mark.parametrize("name", SLOWER)
def test_a_slowdown_is_dated_to_within_three_hours(name):
    assert sum(trial.is_caught for trial in trials(SLOWER[name], 30, 10)) >= 9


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
