"""Keeping the last report of each runtime, up to a limit."""

from typing import NamedTuple, Protocol

from domain.errors import ConflictError
from domain.times import Clock
from domain.triggers.runtime_report import (
    RuntimeReport,
    check_runtime_name,
    is_runtime_name,
    on_service_clock,
    shortened,
)

MAX_RUNTIMES = 1000
EXPIRY_MS = 3_600_000


class StoredReport(NamedTuple):
    name: str
    heard_at: int
    report: RuntimeReport
    truncated: bool


class RuntimeStore(Protocol):
    """Any of these calls may raise UnavailableError."""

    def save(self, stored: StoredReport, since: int, limit: int) -> bool:
        """Store the report, unless its name is new and `limit` others were heard from `since`.

        A refusal gives False, and its time is recorded.
        """

    def delete(self, name: str) -> None: ...


class RuntimeRegistry:
    def __init__(self, store: RuntimeStore, clock: Clock) -> None:
        self._store = store
        self._clock = clock

    def report(self, name: str, report: RuntimeReport) -> None:
        check_runtime_name(name)
        now, kept = int(self._clock()), shortened(report)
        stored = StoredReport(name, now, on_service_clock(kept, now), truncated=kept != report)
        # Silent runtimes are not dropped to make room, since they need attention most.
        if not self._store.save(stored, now - EXPIRY_MS, MAX_RUNTIMES):
            raise ConflictError(
                f"The list of runtimes is full, at {MAX_RUNTIMES:,}. "
                "`rp-dag runtimes forget` removes those that are gone"
            )

    def forget(self, name: str) -> None:
        if is_runtime_name(name):
            self._store.delete(name)
