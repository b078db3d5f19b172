"""Storing the runtimes' reports in the database, so that every replica lists the same ones."""

import msgspec

from domain.triggers.runtime_registry import StoredReport, replaced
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


class SqlRuntimeStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def save(self, stored: StoredReport, since: int, limit: int) -> bool:
        row = {
            "name": stored.name,
            "heard_at": stored.heard_at,
            "report": msgspec.json.encode(stored.report).decode(),
            "truncated": int(stored.truncated),
        }
        with self._database.session(Access.OVERWRITE) as session:
            if session.rows(_UPDATE, **row):
                return True
            _lock_list(session)
            _delete_replaced(session, since)
            if _count_others(session, stored.name) >= limit:
                session.rows("DELETE FROM runtimes WHERE heard_at < :since", since=since)
            if _count_others(session, stored.name) >= limit:
                session.rows("UPDATE runtime_list SET turned_away_at = :at", at=stored.heard_at)
                return False
            session.rows(_INSERT, **row)
            return True

    def delete(self, name: str, since: int) -> None:
        with self._database.session(Access.WRITE) as session:
            _lock_list(session)
            # These go first, or they would be listed again once their replacement has left.
            _delete_replaced(session, since)
            session.rows("DELETE FROM runtimes WHERE name = :name", name=name)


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
