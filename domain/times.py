"""Time: ISO text for triggers, epoch milliseconds for the log, and what people type."""

import re
import time
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from domain.errors import InvalidError, quoted

Clock = Callable[[], float]

DAY_MS = 86_400_000
LAST_MS = 253_402_300_799_999  # The end of the year 9999.

_UNITS = {
    1: "ms",
    1000: "s sec secs second seconds",
    60_000: "m min mins minute minutes",
    3_600_000: "h hr hrs hour hours",
    DAY_MS: "d day days",
    7 * DAY_MS: "w week weeks",
}
_UNIT_MS = {word: size for size, words in _UNITS.items() for word in words.split()}
_AMOUNT = re.compile(r"([0-9]{1,12}(?:\.[0-9]{1,6})?) ?([a-z]+) ?")
_DAY = re.compile("[0-9W-]{7,10}")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_zone_names = cache(available_timezones)


def now_ms() -> float:
    return time.time() * 1000


def from_ms(milliseconds: float) -> datetime:
    return _EPOCH + timedelta(milliseconds=int(milliseconds))


def to_ms(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(milliseconds=1)


def iso(moment: datetime) -> str:
    """UTC with exactly three decimals and Z: the original's clients parse nothing else."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def duration_ms(text: str) -> int | None:
    """The length of "90s", "1.5h", "1h30m" or "2 days". None for anything else."""
    text = text.strip()
    if len(text) > 64 or not text or _AMOUNT.sub("", text):
        return None
    amounts = _AMOUNT.findall(text)
    if not all(unit in _UNIT_MS for _, unit in amounts):
        return None
    return round(sum(float(number) * _UNIT_MS[unit] for number, unit in amounts))


def duration_text(milliseconds: float | None, gap: str = "") -> str:
    """Such as 250ms, 1.5s, 2m05s or 3h20m, with `gap` between the parts. Empty if not known."""
    if milliseconds is None or milliseconds < 0:
        return ""
    if milliseconds < 999.5:
        return f"{round(milliseconds, 1 if milliseconds < 1 else 0):g}{gap}ms"
    if milliseconds < 59_950:
        return f"{milliseconds / 1000:.1f}{gap}s"
    minutes, seconds = divmod(max(int(milliseconds / 1000), 60), 60)
    if minutes < 60:
        return f"{minutes}{gap}m{gap}{seconds:02d}{gap}s"
    return f"{minutes // 60}{gap}h{gap}{minutes % 60:02d}{gap}m"


def read_instant(text: str, now: float, field: str, zone: tzinfo | None = UTC) -> int:
    """The epoch milliseconds that a person meant. With no `zone`, this machine's is used.

    A day with no time means its start or, where the field is `until`, its last millisecond.
    A time with no day is today's.
    """
    typed = " ".join(text.lower().split())
    ago = 0 if typed == "now" else duration_ms(typed.removeprefix("-").removesuffix("ago"))
    if ago is not None:
        return max(int(now) - ago, 0)
    if re.fullmatch("[0-9]{13}", typed):
        return int(typed)
    try:
        typed = _as_iso(typed, from_ms(now).astimezone(zone).date())
        moment = datetime.fromisoformat(typed)
        is_day = _DAY.fullmatch(typed)
        if is_day and field.lstrip("-") == "until":
            if moment.date() == date.max:
                return LAST_MS
            # Count back from the next midnight, since the hour before it may come twice.
            return max(read_instant(str(moment.date() + timedelta(1)), now, "", zone) - 1, 0)
        meant = moment if moment.tzinfo else moment.replace(tzinfo=zone).astimezone(UTC)
        if not (is_day or moment.tzinfo) and meant.astimezone(zone).time() != moment.time():
            why = f"There is no {moment:%H:%M} on {moment.date()}, when the clocks go forward"
            raise InvalidError(f"{field}: {why}", field)
        return min(max(to_ms(meant), 0), LAST_MS)
    except (ValueError, OverflowError):
        examples = "2026-09-01, 2026-09-01 8:20, 2026-09-01T10:00+02:00, yesterday or 2h"
        message = f"{field} must be a time such as {examples}, not {quoted(text)}"
        if re.fullmatch("[0-9]{4}-[0-9]{2}-[0-9]{2}", typed):
            message = f"{field}: There is no date {typed}"
        raise InvalidError(message, field) from None


def _as_iso(typed: str, today: date) -> str:
    """Rewrites the looser spellings of a day, a time and an offset as ISO 8601."""
    if re.match("[0-9]{1,2}:", typed):
        typed = f"today {typed}"
    typed = typed.replace("today", str(today)).replace("yesterday", str(today - timedelta(1)))
    typed = re.sub(" ?(utc|z)$", "z", typed).upper()
    # Each lone digit gains a zero, except for the day of a week, as in 2026-W36-2.
    typed = re.sub(r"(?<!W[0-9]{2}-)(?<=[-+ T])([0-9])(?=[-: T]|$)", r"0\1", typed)
    # An unescaped + reaches a query as a space.
    return re.sub(r"(:[0-9.]+) ([0-9]{2}:?[0-9]{2})$", r"\1+\2", typed.replace(" +", "+"))


def read_zone(name: str, field: str = "timezone") -> ZoneInfo:
    """Only listed names pass, since ZoneInfo takes any other for a path and fails in many ways."""
    key = name.replace(" ", "+")  # An unescaped + reaches a query as a space.
    if key not in _zone_names():
        message = f"{field} must be a name such as Europe/Berlin, not {quoted(name)}"
        raise InvalidError(message, field)
    return ZoneInfo(key)
