"""What a trigger expects of its runs, and when the next one is due. rp-dag starts none of them."""

from collections.abc import Iterator
from zoneinfo import ZoneInfo

import msgspec
from cronsim import CronSim, CronSimError

from domain import jsontext
from domain.errors import InvalidError, quoted
from domain.times import DAY_MS, duration_ms, from_ms, read_zone, to_ms

_MAX_EXPECTED_DAYS = 3650
_MAX_SCHEDULE_LENGTH = 300
_DEFAULT_GRACE_MS = 60_000
_EARLY_RUN_MS = 300_000
_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


class Expect(msgspec.Struct, frozen=True, omit_defaults=True):
    """When a trigger's runs should start, and how soon each should end.

    Each value is kept as it was typed, so that files and history show `1d` as `1d`.
    Absent fields are not encoded, so adding a field changes no stored event.
    """

    every: str | None = None
    schedule: str | None = None
    timezone: str | None = None
    grace: str | None = None
    within: str | None = None

    @property
    def every_ms(self) -> int | None:
        return duration_ms(self.every) if self.every else None

    @property
    def within_ms(self) -> int | None:
        return duration_ms(self.within) if self.within else None

    @property
    def grace_ms(self) -> float:
        """No scheduler is exact, and a run that starts on time takes a moment to be committed."""
        if self.grace:
            return duration_ms(self.grace) or 0
        return min(self.every_ms / 10, _DEFAULT_GRACE_MS) if self.every_ms else _DEFAULT_GRACE_MS

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone or "UTC")

    def first_due_after(self, ms: float) -> float | None:
        """When the first run is due, if runs are expected from `ms` on."""
        if self.schedule:
            return next(_cron_times(self.schedule, self.zone, ms), None)
        return ms + self.every_ms if self.every_ms else None

    def next_due_after(self, ms: float) -> float | None:
        """When the run after one that started at `ms` is due. None if none is expected.

        A scheduler whose clock is ahead starts its runs early. So a run counts for a scheduled
        time that follows it shortly, unless the scheduled time before it is nearer.
        """
        due = self.first_due_after(ms)
        if due is None or not self.schedule:
            return due
        early = due - ms
        if early <= max(self.grace_ms, _EARLY_RUN_MS) and self.first_due_after(ms - early) == due:
            return self.first_due_after(due)
        return due


def _cron_times(schedule: str, zone: ZoneInfo, after: float) -> Iterator[int]:
    times = CronSim(_SHORTHANDS.get(schedule.lower(), schedule), from_ms(after).astimezone(zone))
    # In the hour that comes twice, cronsim can answer with a time from its first pass.
    return (at for at in map(to_ms, times) if at > after)


def read_expect(text: msgspec.Raw) -> Expect | None:
    """A null, or an object that expects nothing, is read as None."""
    if text == jsontext.NULL:
        return None
    if not bytes(text).startswith(b"{"):
        raise InvalidError('expect must be an object such as {"every": "1d"}', "expect")
    given = {}
    for name, value in jsontext.fields_of(text, "expect").items():
        if name not in Expect.__struct_fields__:
            message = f"expect has every, schedule, timezone, grace and within, not {quoted(name)}"
            raise InvalidError(message, "expect")
        if value != jsontext.NULL:
            check = {"schedule": _schedule, "timezone": _timezone}.get(name, _duration)
            given[name] = check(jsontext.readable(value).strip(), f"expect.{name}")
    expect = Expect(**given)
    if expect.every and expect.schedule:
        raise InvalidError("expect takes every or schedule, but not both", "expect.schedule")
    if expect.timezone and not expect.schedule:
        raise InvalidError("expect.timezone needs a schedule", "expect.timezone")
    if expect.grace and not (expect.every or expect.schedule):
        raise InvalidError("expect.grace needs every or a schedule", "expect.grace")
    return expect if given else None


def _duration(text: str, field: str) -> str:
    if (length := duration_ms(text)) is None:
        message = f"{field} must be a duration such as 90s, 15m or 1d, not {quoted(text)}"
        raise InvalidError(message, field)
    if not 0 < length <= _MAX_EXPECTED_DAYS * DAY_MS:
        raise InvalidError(f"{field} must be more than 0 and at most {_MAX_EXPECTED_DAYS}d", field)
    return text


def _schedule(text: str, field: str) -> str:
    if len(text) > _MAX_SCHEDULE_LENGTH:
        raise InvalidError(f"{field} is longer than {_MAX_SCHEDULE_LENGTH} characters", field)
    # Schedulers disagree on whether a sixth field is the second or the year.
    if len(text.split()) != 5 and text.lower() not in _SHORTHANDS:
        message = f'{field} must be five cron fields such as "0 2 * * 1-5", not {quoted(text)}'
        raise InvalidError(message, field)
    try:
        first = next(_cron_times(text, ZoneInfo("UTC"), 0), None)
    except CronSimError as error:
        raise InvalidError(f"{field}: {error} in {quoted(text)}", field) from None
    if first is None:
        raise InvalidError(f"{field}: No date matches {quoted(text)}", field)
    return text


def _timezone(text: str, field: str) -> str:
    return read_zone(text, field).key
