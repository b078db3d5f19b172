"""The two spellings of time: ISO text for triggers, epoch milliseconds for the log."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

Clock = Callable[[], float]

DAY_MS = 86_400_000
LAST_MS = 253_402_300_799_999  # The end of the year 9999.

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def now_ms() -> float:
    return time.time() * 1000


def from_ms(milliseconds: float) -> datetime:
    return _EPOCH + timedelta(milliseconds=int(milliseconds))


def to_ms(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(milliseconds=1)


def iso(moment: datetime) -> str:
    """UTC with exactly three decimals and Z: older clients parse nothing else."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
