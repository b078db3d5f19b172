import json
import random
from datetime import datetime

import msgspec
import pytest

from domain.errors import InvalidError
from domain.times import to_ms
from domain.triggers.schedule import Expect, read_expect

MINUTE = 60_000


def at(text):
    return to_ms(datetime.fromisoformat(text))


@pytest.mark.parametrize(
    ("schedule", "ran", "due"),
    [
        ("0 2 * * 1-5", "2026-09-25T02:00:03+02:00", "2026-09-28T02:00+02:00"),
        ("@daily", "2026-09-25T00:00+02:00", "2026-09-26T00:00+02:00"),
        # The clocks go forward.
        ("30 2 * * *", "2026-03-28T02:30+01:00", "2026-03-29T03:00+02:00"),
        ("30 2 * * *", "2026-03-29T03:00:01+02:00", "2026-03-30T02:30+02:00"),
        ("0 * * * *", "2026-03-29T01:00+01:00", "2026-03-29T03:00+02:00"),
        # The clocks go back.
        ("0 9 * * *", "2026-10-24T09:00+02:00", "2026-10-25T09:00+01:00"),
        ("30 2 * * *", "2026-10-25T02:30+02:00", "2026-10-26T02:30+01:00"),
        ("30 2 * * *", "2026-10-25T02:10+01:00", "2026-10-26T02:30+01:00"),
        ("0 * * * *", "2026-10-25T02:00+02:00", "2026-10-25T02:00+01:00"),
        # A run that is a little early counts, unless it is nearer to the time before.
        ("0 2 * * *", "2026-09-25T01:56+02:00", "2026-09-26T02:00+02:00"),
        ("0 2 * * *", "2026-09-25T01:30+02:00", "2026-09-25T02:00+02:00"),
        ("* 9 * * *", "2026-09-25T09:58:20+02:00", "2026-09-25T09:59+02:00"),
    ],
)
def test_the_next_run_is_due_by_local_time(schedule, ran, due):
    assert Expect(schedule=schedule, timezone="Europe/Berlin").next_due_after(at(ran)) == at(due)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Australia/Lord_Howe", "America/Santiago"])
@pytest.mark.parametrize("schedule", ["30 2 * * *", "0 0 * * *", "*/20 * * * *", "15 1-3 * * 0"])
def test_a_run_a_few_seconds_off_its_time_counts_for_that_time_alone(zone, schedule):
    expect, chance = Expect(schedule=schedule, timezone=zone), random.Random(1)
    for day in ("03-28", "04-04", "09-05", "10-03", "10-24"):
        due = expect.first_due_after(at(f"2026-{day}T00:00Z"))
        while due < at(f"2026-{day}T00:00Z") + 48 * 60 * MINUTE:
            following = expect.first_due_after(due)
            assert expect.next_due_after(due + chance.uniform(-MINUTE, MINUTE)) == following > due
            due = following


def test_a_period_counts_from_the_run_and_a_deadline_alone_expects_no_run():
    assert Expect(every="2m", grace="1h").next_due_after(5) == 5 + 2 * MINUTE
    assert Expect(within="2m").next_due_after(5) is None


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"schedule": "0 2 * *"}, "must be five cron fields"),
        ({"schedule": "0 0 2 * * ?"}, "must be five cron fields"),
        ({"schedule": 5}, "must be five cron fields"),
        ({"schedule": "0 25 * * *"}, "Bad hour"),
        ({"schedule": "0 0 30 2 *"}, "Bad day-of-month"),
        ({"schedule": "0 0 */31 * 1#2"}, "No date matches"),
        ({"schedule": "0 0 * * 1#2-3"}, "Bad day-of-week"),
        ({"schedule": "0 0 * * 5L/2"}, "Bad day-of-week"),
        ({"schedule": "0 0 L-1/2 * *"}, "Bad day-of-month"),
        ({"schedule": "1," * 200 + "1 * * * *"}, "longer than 300"),
        ({"schedule": "@daily", "timezone": "Berlin"}, "expect.timezone must be a name such as"),
        ({"schedule": "@daily", "every": "1d"}, "not both"),
        ({"every": "1d", "timezone": "UTC"}, "needs a schedule"),
        ({"within": "1d", "grace": "1m"}, "needs every or a schedule"),
    ],
)
def test_a_bad_expectation_is_named(given, message):
    with pytest.raises(InvalidError, match=message):
        read_expect(msgspec.Raw(json.dumps(given).encode()))
