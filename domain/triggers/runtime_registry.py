"""Keeping the last report of each runtime, until it leaves or others replace it."""

from collections.abc import Callable, Iterable, Set
from typing import NamedTuple, Protocol

from domain.errors import ConflictError
from domain.times import Clock
from domain.triggers.listening import Span, after_leaving, after_report
from domain.triggers.runtime_report import (
    RuntimeReport,
    check_runtime_name,
    is_runtime_name,
    is_unheard,
    on_service_clock,
    shortened,
    with_errors_masked,
)

MAX_RUNTIMES = 1000
EXPIRY_MS = 3_600_000  # How long a runtime that others have replaced stays listed.


class StoredReport(NamedTuple):
    name: str
    heard_at: int
    report: RuntimeReport
    truncated: bool


class RuntimeStore(Protocol):
    """Any of these calls may raise UnavailableError."""

    def save(
        self,
        stored: StoredReport,
        since: int,
        limit: int,
        spans_after: Callable[[Span | None], list[Span]],
    ) -> bool:
        """Store the report, unless its name is new and `limit` others were heard from `since`.

        A refusal gives False, and its time is recorded. When a name comes or goes, the store also
        drops the `replaced` runtimes that were last heard from before `since`.
        With the report it stores what `spans_after` makes of the name's last span.
        """

    def delete(self, name: str, since: int, ended: Callable[[Span, StoredReport], Span]) -> None:
        """If the name was listed, also store what `ended` makes of its last span and report."""


def replaced(
    latest_first: Iterable[tuple[str, RuntimeReport]], needed: Set[str] | None = None
) -> set[str]:
    """The names of the runtimes whose `needed` scripts can all be run by ones that come before.

    None stands for every script. The first runtime is never replaced, so of replicas that die
    together one is left to stand for them all.
    """
    found, served, all_served = set[str](), set[str](), False
    for number, (name, report) in enumerate(latest_first):
        own = needed if report.scripts is None else set(report.scripts)
        if own is not None and needed is not None:
            own = own & needed
        if number and (all_served or (own is not None and own <= served)):
            found.add(name)
        served.update(own or ())
        all_served |= report.scripts is None
    return found


class RuntimeRegistry:
    def __init__(self, store: RuntimeStore, clock: Clock) -> None:
        self._store = store
        self._clock = clock

    def report(self, name: str, report: RuntimeReport) -> None:
        check_runtime_name(name)
        report = with_errors_masked(report)
        now, kept = int(self._clock()), shortened(report)
        stored = StoredReport(name, now, on_service_clock(kept, now), truncated=kept != report)

        def spans_after(last: Span | None) -> list[Span]:
            return after_report(last, name, stored.report, report.listening_since, now)

        # Runtimes that fell silent within the hour are not dropped to make room, since
        # they need attention most.
        if not self._store.save(stored, now - EXPIRY_MS, MAX_RUNTIMES, spans_after):
            raise ConflictError(
                f"The list of runtimes is full, at {MAX_RUNTIMES:,}. "
                "`rp-dag runtimes forget` removes those that are gone"
            )

    def forget(self, name: str) -> None:
        now = int(self._clock())

        def ended(last: Span, stored: StoredReport) -> Span:
            return after_leaving(last, is_unheard(stored.report, stored.heard_at, now), now)

        if is_runtime_name(name):
            self._store.delete(name, now - EXPIRY_MS, ended)
