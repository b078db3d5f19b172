"""Whether the events that wait for a trigger are piling up, or are a burst that is draining."""

import msgspec
from msgspec.structs import replace

_CHECK_EVERY_MS = 150_000
# A burst grows between two checks and shrinks by the next, so one rise is not enough.
_GROWING_AFTER_MS = 2 * _CHECK_EVERY_MS
# A fall below this share of the peak counts as draining without waiting for a check.
_DRAINED_TO = 0.9


class Backlog(msgspec.Struct, frozen=True):
    """A backlog that has not shrunk `since` then, when it held `first` events."""

    since: int
    first: int
    peak: int
    checked_at: int
    checked: int

    @property
    def is_growing(self) -> bool:
        """One that is stuck at the same size counts too."""
        return self.checked_at - self.since >= _GROWING_AFTER_MS


def followed(backlog: Backlog | None, waiting: int, now: int) -> Backlog:
    """The backlog after a report that `waiting` events wait."""
    fresh = Backlog(now, waiting, waiting, now, waiting)
    if backlog is None or waiting < backlog.peak * _DRAINED_TO:
        return fresh
    backlog = replace(backlog, peak=max(backlog.peak, waiting))
    if now - backlog.checked_at < _CHECK_EVERY_MS:
        return backlog
    return fresh if waiting < backlog.checked else replace(backlog, checked_at=now, checked=waiting)
