"""Which triggers each runtime holds: its last report, compared with the stream."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import get_args

import msgspec

from domain.errors import HistoryDamagedError, quoted
from domain.times import Clock
from domain.triggers.listening import Span
from domain.triggers.rollout import Rollout, SavedEdit, rollout
from domain.triggers.runtime_registry import EXPIRY_MS, StoredReport, replaced
from domain.triggers.runtime_report import (
    Reason,
    RuntimeReport,
    ShownRuntime,
    State,
    delivery,
    is_unheard,
    losses,
)
from projections.sql import Database, Session
from projections.triggers.events import TriggerEvents
from projections.triggers.table import TriggerTable

_REPORT = msgspec.json.Decoder(RuntimeReport)
_SPAN = msgspec.json.Decoder(Span)

STATES: tuple[State, ...] = get_args(State)


class RuntimeList(msgspec.Struct, rename="camel", omit_defaults=True):
    items: list[ShownRuntime]
    revision: int
    turned_away_at: int | None = None


class Runtimes:
    def __init__(
        self, database: Database, events: TriggerEvents, table: TriggerTable, clock: Clock
    ) -> None:
        self._database = database
        self._events = events
        self._table = table
        self._clock = clock

    def listed(self) -> RuntimeList:
        now = int(self._clock())
        with self._database.session() as session:
            reports = stored_reports(session)
            turned_away_at = _last_refusal_since(session, now - EXPIRY_MS)
        reports = sorted(self._without_expired(reports, now), key=lambda stored: stored.name)
        # Read after the reports, so that an edit in between puts no runtime ahead of the stream.
        head, hash_at = self._events.head(), cache(self._events.hash_at)
        mixed = _mixed_queues([stored for stored in reports if not _is_unheard(stored, now)])
        names = self._trigger_names(reports)
        items = [_shown(stored, now, head, hash_at, mixed, names) for stored in reports]
        return RuntimeList(items, head, turned_away_at)

    def rollout(self, edit: SavedEdit) -> Rollout:
        listed = self.listed()
        return rollout(edit, listed.revision, listed.items, listed.turned_away_at is not None)

    def _without_expired(self, reports: list[StoredReport], now: int) -> list[StoredReport]:
        """A dead runtime stays listed for as long as no other has taken over its triggers."""
        if not (old := {stored.name for stored in reports if stored.heard_at < now - EXPIRY_MS}):
            return reports
        needed = None
        with suppress(HistoryDamagedError):
            needed = {t.script for t in self._table.latest().triggers.values() if t.enabled}
        expired = old & replaced(((stored.name, stored.report) for stored in reports), needed)
        return [stored for stored in reports if stored.name not in expired]

    def _trigger_names(self, reports: list[StoredReport]) -> dict[str, str]:
        sent = (stored.report for stored in reports)
        if not any(r.failed_firings or r.held_back or r.given_up or r.not_durable for r in sent):
            return {}
        try:
            triggers = self._table.latest().triggers.values()
        except HistoryDamagedError:
            return {}  # The runtimes are still listed, and their losses name triggers by id.
        return {t.id: f"{t.owner}/{t.name}" if t.owner else t.name for t in triggers}


def stored_reports(session: Session) -> list[StoredReport]:
    """The latest first."""
    sql = "SELECT name, heard_at, report, truncated FROM runtimes ORDER BY heard_at DESC, name"
    return [
        StoredReport(name, heard_at, _REPORT.decode(report), bool(truncated))
        for name, heard_at, report, truncated in session.rows(sql)
    ]


def stored_spans(session: Session) -> list[Span]:
    return [_SPAN.decode(span) for (span,) in session.rows("SELECT span FROM runtime_spans")]


def _last_refusal_since(session: Session, since: int) -> int | None:
    sql = "SELECT turned_away_at FROM runtime_list WHERE turned_away_at >= :since"
    rows = session.rows(sql, since=since)
    return rows[0][0] if rows else None


def _shown(
    stored: StoredReport,
    now: int,
    head: int,
    hash_at: Callable[[int], str | None],
    mixed: set[str],
    names: dict[str, str],
) -> ShownRuntime:
    report = stored.report
    reasons = list(_reasons_behind(report, head, hash_at))
    if report.queue in mixed:
        why = "events fire twice, since only some runtimes of its queue name their scripts"
        reasons.append(Reason("mixed_queue", why))
    state: State = "behind" if reasons else "current"
    if _is_unheard(stored, now):
        state = "unheard"
        reasons.insert(0, Reason("unheard", "it has stopped reporting"))
    return ShownRuntime(
        **msgspec.structs.asdict(msgspec.structs.replace(report, sent_at=None)),
        name=stored.name,
        state=state,
        last_heard_at=stored.heard_at,
        reasons=reasons,
        losses=list(losses(report, stored.truncated, names)),
        truncated=stored.truncated,
        delivery=delivery(report, names),
        clock_offset_ms=None if report.sent_at is None else report.sent_at - stored.heard_at,
    )


def _is_unheard(stored: StoredReport, now: int) -> bool:
    return is_unheard(stored.report, stored.heard_at, now)


def _mixed_queues(reports: list[StoredReport]) -> set[str]:
    """Members with and without `scripts` subscribe in different groups, so both get each event."""
    some = {each.report.queue for each in reports if each.report.scripts is not None}
    # A report that was cut may have lost its scripts.
    every = {e.report.queue for e in reports if e.report.scripts is None and not e.truncated}
    return {queue for queue in some & every if queue}


def _reasons_behind(
    report: RuntimeReport, head: int, hash_at: Callable[[int], str | None]
) -> Iterator[Reason]:
    held = report.revision
    if held is None:
        yield Reason("not_loaded", "it has not loaded the triggers")
    elif held > head or (report.hash is not None and report.hash != hash_at(held)):
        # After a restored backup or a repair, a revision's number can stand for another edit.
        yield Reason("diverged", f"its revision {held} is not in this service's history")
    elif held < head:
        yield Reason("old_revision", f"it holds revision {held} of {head}")
    if report.bus == "down":
        yield Reason("bus_down", "its bus is down")
    elif report.stream_error:
        stream = f"the stream {quoted(report.stream)}" if report.stream else "its stream"
        yield Reason("stream_error", f"it cannot use {stream}: {report.stream_error}")
    if report.denied:
        yield Reason("denied", f"the bus denies it {_first_of(report.denied)}")
    if report.left_out:
        triggers = _first_of(report.left_out)
        yield Reason("left_out", f"the bus's max_subscriptions leaves out trigger {triggers}")


def _first_of(names: list[str]) -> str:
    return names[0] + (" and others" if len(names) > 1 else "")
