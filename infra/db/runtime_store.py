"""Storing the runtimes' reports in the database, so that every replica lists the same ones."""

from collections.abc import Callable

import msgspec

from domain.times import DAY_MS
from domain.triggers.listening import Span
from domain.triggers.runtime_registry import MAX_RUNTIMES, StoredReport, replaced
from domain.triggers.runtime_report import RuntimeReport
from projections.sql import Access, Database, Session
from projections.triggers.runtimes import stored_reports

_UPDATE = """
    UPDATE runtimes SET heard_at = :heard_at, report = :report, truncated = :truncated
    WHERE name = :name RETURNING name
"""
_INSERT = """
    INSERT INTO runtimes (name, heard_at, report, truncated)
    VALUES (:name, :heard_at, :report, :truncated)
    ON CONFLICT (name) DO UPDATE
    SET heard_at = excluded.heard_at, report = excluded.report, truncated = excluded.truncated
"""
_SAVE_SPAN = """
    INSERT INTO runtime_spans (name, number, until_ms, span) VALUES (:name, :number, :until, :span)
    ON CONFLICT (name, number) DO UPDATE SET until_ms = excluded.until_ms, span = excluded.span
"""
# Spans go in the order in which they ended, so dropping one never opens a gap between the others.
_PRUNE_SPANS = """
    DELETE FROM runtime_spans WHERE (name, number) IN (
        SELECT name, number FROM (
            SELECT name, number, until_ms, row_number() OVER (ORDER BY until_ms DESC) AS place
            FROM runtime_spans
        ) AS ranked
        WHERE place > :most OR (place > :fewest AND until_ms < :old)
    )
"""
MOST_SPANS = 2 * MAX_RUNTIMES
FEWEST_SPANS = 100  # These stay however old they are, since each may be the start of a long gap.
_SPANS_KEPT_MS = 2 * DAY_MS


class SqlRuntimeStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def save(
        self,
        stored: StoredReport,
        since: int,
        limit: int,
        spans_after: Callable[[Span | None], list[Span]],
    ) -> bool:
        row = {
            "name": stored.name,
            "heard_at": stored.heard_at,
            "report": msgspec.json.encode(stored.report).decode(),
            "truncated": int(stored.truncated),
        }
        with self._database.session(Access.OVERWRITE) as session:
            if not session.rows(_UPDATE, **row):
                if not _make_room(session, stored, since, limit):
                    return False
                session.rows(_INSERT, **row)
            last = _last_span(session, stored.name)
            spans = spans_after(last)
            for span in spans:
                _save_span(session, span)
            if last is None or spans[-1].number > last.number:
                old = stored.heard_at - _SPANS_KEPT_MS
                session.rows(_PRUNE_SPANS, most=MOST_SPANS, fewest=FEWEST_SPANS, old=old)
            return True

    def delete(self, name: str, since: int, ended: Callable[[Span, StoredReport], Span]) -> None:
        with self._database.session(Access.WRITE) as session:
            _lock_list(session)
            # These go first, or they would be listed again once their replacement has left.
            _delete_replaced(session, since)
            sql = "DELETE FROM runtimes WHERE name = :name RETURNING heard_at, report, truncated"
            for heard_at, text, truncated in session.rows(sql, name=name):
                report = msgspec.json.decode(text, type=RuntimeReport)
                if last := _last_span(session, name):
                    _save_span(
                        session, ended(last, StoredReport(name, heard_at, report, truncated))
                    )


def _make_room(session: Session, stored: StoredReport, since: int, limit: int) -> bool:
    _lock_list(session)
    _delete_replaced(session, since)
    if _count_others(session, stored.name) >= limit:
        session.rows("DELETE FROM runtimes WHERE heard_at < :since", since=since)
    if _count_others(session, stored.name) >= limit:
        session.rows("UPDATE runtime_list SET turned_away_at = :at", at=stored.heard_at)
        return False
    return True


def _last_span(session: Session, name: str) -> Span | None:
    sql = "SELECT span FROM runtime_spans WHERE name = :name ORDER BY number DESC LIMIT 1"
    rows = session.rows(sql, name=name)
    return msgspec.json.decode(rows[0][0], type=Span) if rows else None


def _save_span(session: Session, span: Span) -> None:
    text = msgspec.json.encode(span).decode()
    session.rows(_SAVE_SPAN, name=span.name, number=span.number, until=span.until, span=text)


def _lock_list(session: Session) -> None:
    """Replicas add and remove names one at a time, so that they keep to the limit."""
    session.rows("UPDATE runtime_list SET turned_away_at = turned_away_at")


def _count_others(session: Session, name: str) -> int:
    return int(session.rows("SELECT count(*) FROM runtimes WHERE name <> :name", name=name)[0][0])


def _delete_replaced(session: Session, since: int) -> None:
    if session.rows("SELECT 1 FROM runtimes WHERE heard_at < :since LIMIT 1", since=since):
        names = replaced((stored.name, stored.report) for stored in stored_reports(session))
        sql = "DELETE FROM runtimes WHERE heard_at < :since AND name IN :names"
        session.rows(sql, since=since, names=list(names))
