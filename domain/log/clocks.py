"""Telling a wrong clock from entries that merely arrive late.

An entry cannot arrive before it is written, so one from the future proves that a clock is ahead.
One from the past proves nothing, since it may have waited. But waits differ: they shrink as a
backlog drains and grow as it builds. Only a clock that is behind makes entries equally late for
minutes on end.
"""

from typing import NamedTuple

from domain.times import DAY_MS

TOLERANCE_MS = 90_000  # A clock that is closer than this to ours is right.
# A workflow may run on several machines, so one right entry does not show that a clock is mended.
MENDED_AFTER_MS = 600_000

_STEADY_WITHIN_MS = 5000
_STEADY_FOR_MS = 300_000
_STEADY_READINGS = 3


class Reading(NamedTuple):
    """What one entry says of the clock that wrote it."""

    at: float  # When it arrived, by the service's clock.
    offset: float  # Its own time minus `at`. Waiting only ever lowers this.
    in_seconds: bool = False  # The offset is then 0.


class SuspectClock(NamedTuple):
    """A series of one workflow's readings that agree with each other, and not with our clock."""

    offset: float
    in_seconds: bool
    first_at: float
    last_at: float
    readings: int
    seen_right: bool = False  # A right reading has come since the last of the series.

    @property
    def is_wrong(self) -> bool:
        is_long = self.last_at - self.first_at >= _STEADY_FOR_MS
        return self.in_seconds or self.offset > 0 or (is_long and self.readings >= _STEADY_READINGS)


def is_in_seconds(time: float, now: float) -> bool:
    return abs(time * 1000 - now) < 365 * DAY_MS


def start_by_our_clock(
    started_at: float, last_entry_at: float | None, first_heard_at: float, heard_at: float
) -> float:
    """A run has lasted at least as long as its entries span, and as long as we have known of it."""
    if last_entry_at is None or is_in_seconds(started_at, heard_at):
        return first_heard_at
    return min(first_heard_at, heard_at - (last_entry_at - started_at))


def reading_of(
    started_at: float, ended_at: float | None, first_heard_at: float, heard_at: float
) -> Reading:
    """Of a run's start and end, the one that waited less says more."""
    times = [(started_at, first_heard_at)] + ([] if ended_at is None else [(ended_at, heard_at)])
    if any(is_in_seconds(time, at) for time, at in times):
        return Reading(times[-1][1], 0.0, in_seconds=True)
    return max((Reading(at, time - at) for time, at in times), key=lambda each: each.offset)


def with_reading(known: SuspectClock | None, reading: Reading) -> SuspectClock | None:
    if known and reading.at <= known.last_at:
        return known
    if not reading.in_seconds and abs(reading.offset) <= TOLERANCE_MS:
        return known and known._replace(seen_right=True)
    fresh = SuspectClock(reading.offset, reading.in_seconds, reading.at, reading.at, 1)
    is_stale = known is not None and reading.at - known.last_at > MENDED_AFTER_MS
    if not known or (known.is_wrong and known.seen_right and is_stale):
        return fresh
    # A wrong clock is followed as it drifts. A mere suspect is not, or a slow backlog would pass.
    limit = TOLERANCE_MS if known.is_wrong else _STEADY_WITHIN_MS
    if reading.in_seconds == known.in_seconds and abs(reading.offset - known.offset) <= limit:
        offset = reading.offset if known.is_wrong else known.offset
        return fresh._replace(offset=offset, first_at=known.first_at, readings=known.readings + 1)
    return known if known.is_wrong and not is_stale else fresh
