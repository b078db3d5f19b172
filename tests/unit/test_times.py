from zoneinfo import ZoneInfo

import pytest

from domain.errors import InvalidError
from domain.times import duration_text, from_ms, iso, read_instant

NOW = 1_790_000_000_000  # 2026-09-21T14:13:20Z


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("2026-09-01", "2026-09-01T00:00:00.000Z"),
        ("2026-09-01 10:00", "2026-09-01T10:00:00.000Z"),
        ("2026-09-01T10:00+02:00", "2026-09-01T08:00:00.000Z"),
        ("2026-09-01T10:00:00 02:00", "2026-09-01T08:00:00.000Z"),
        ("2026-09-01 10:00:00 UTC", "2026-09-01T10:00:00.000Z"),
        ("2026-09-01 10:00:00 -0500", "2026-09-01T15:00:00.000Z"),
        ("2026-12-25 8:20", "2026-12-25T08:20:00.000Z"),
        ("2026-1-5t8:20 z", "2026-01-05T08:20:00.000Z"),
        ("2026-12-25T08:20:01.5-03:30", "2026-12-25T11:50:01.500Z"),
        ("2026-12-25 8:20 +2", "2026-12-25T06:20:00.000Z"),
        ("2026-12-25 8:20-3:30", "2026-12-25T11:50:00.000Z"),
        ("2026-W36-2", "2026-09-01T00:00:00.000Z"),
        ("02:14", "2026-09-21T02:14:00.000Z"),
        (" Yesterday  17:00", "2026-09-20T17:00:00.000Z"),
        ("2H", "2026-09-21T12:13:20.000Z"),
        ("1h30m", "2026-09-21T12:43:20.000Z"),
        ("2 days ago", "2026-09-19T14:13:20.000Z"),
        ("yesterday", "2026-09-20T00:00:00.000Z"),
    ],
)
def test_times_are_taken_as_people_type_them(typed, meant):
    assert iso(from_ms(read_instant(typed, NOW, "at"))) == meant


@pytest.mark.parametrize(
    ("typed", "zone", "meant"),
    [
        ("2026-03-05", "UTC", "2026-03-05T23:59:59.999Z"),
        ("yesterday", "Asia/Tokyo", "2026-09-20T14:59:59.999Z"),
        ("2026-10-25", "Europe/Berlin", "2026-10-25T22:59:59.999Z"),  # It has 25 hours.
        ("2026-03-05 00:00", "UTC", "2026-03-05T00:00:00.000Z"),
        ("9999-12-31", "UTC", "9999-12-31T23:59:59.999Z"),
    ],
)
def test_until_a_day_includes_it(typed, zone, meant):
    assert iso(from_ms(read_instant(typed, NOW, "until", ZoneInfo(zone)))) == meant


def test_a_time_without_a_day_is_on_the_day_that_it_is_in_the_zone():
    meant = read_instant("2:14", NOW, "since", ZoneInfo("Pacific/Auckland"))
    assert iso(from_ms(meant)) == "2026-09-21T14:14:00.000Z"


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("2026-11-31", "There is no date 2026-11-31"),
        ("2026-13-01", "There is no date"),
        ("2026-12-25 25:00", "must be a time"),
        ("2 months", "must be a time"),
        ("8:20 15", "must be a time"),
        ("12", "must be a time"),
        ("20260901100000", "must be a time"),
        ("2026-03-29 2:30", "the clocks go forward"),
    ],
)
def test_what_is_no_time_is_refused(typed, said):
    with pytest.raises(InvalidError, match=said):
        read_instant(typed, NOW, "since", ZoneInfo("Europe/Berlin"))


def test_a_duration_never_rounds_up_to_a_whole_of_the_next_unit():
    texts = [duration_text(ms) for ms in (0.42, 250, 999.7, 59_970, 125_000, 12_000_000)]
    assert texts == ["0.4ms", "250ms", "1.0s", "1m00s", "2m05s", "3h20m"]
    assert [duration_text(ms, " ") for ms in (41_200, 125_000)] == ["41.2 s", "2 m 05 s"]
