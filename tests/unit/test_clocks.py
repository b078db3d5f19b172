"""Telling a wrong clock from late entries."""

import random

import pytest

from domain.log.clocks import Reading, reading_of, start_by_our_clock, with_reading

NOW, MINUTE, DAY = 1_790_000_000_000, 60_000, 86_400_000


def verdicts(readings):
    known = None
    for reading in readings:
        known = with_reading(known, reading)
        yield bool(known and known.is_wrong)


@pytest.mark.parametrize("speed", [0, 0.5, 0.95, 1.05, 2, 1000])
def test_a_backlog_that_builds_or_drains_is_no_wrong_clock(speed):
    jitter = random.Random(1)
    seconds = range(0, 3_600_000, 1000)
    lags = ((at, max(3_600_000 + at * (1 - speed), 0) + jitter.uniform(0, 1000)) for at in seconds)
    assert not any(verdicts(Reading(NOW + at, -lag) for at, lag in lags))


def test_one_slow_clock_among_right_ones_is_found_and_stays_found():
    chance = random.Random(2)
    offsets = (chance.choice([0, 0, -10 * MINUTE]) - chance.uniform(0, 2000) for _ in range(600))
    readings = [Reading(NOW + n * 10_000, offset) for n, offset in enumerate(offsets)]
    readings[300] = readings[300]._replace(offset=-DAY)  # One entry that really waited.
    found = list(verdicts(readings))
    assert (any(found[:30]), all(found[45:])) == (False, True)


def test_a_nightly_run_shows_a_slow_clock_on_its_third_reading():
    readings = [Reading(NOW + night * DAY, -60 * MINUTE) for night in range(4)]
    assert list(verdicts(readings)) == [False, False, True, True]


def test_a_record_that_is_written_only_at_the_end_is_not_late():
    assert reading_of(NOW - 30 * MINUTE, NOW, NOW, NOW) == Reading(NOW, 0)


def test_a_start_in_seconds_does_not_make_a_run_decades_old():
    assert start_by_our_clock(NOW / 1000, NOW, NOW, NOW) == NOW
