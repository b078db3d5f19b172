"""Storing the runtimes' reports in the database, so that every replica lists the same ones."""

import msgspec

from domain.triggers.runtime_registry import StoredReport
from projections.sql import Access, Database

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
            # This takes a lock, so that replicas add names one at a time and keep to the limit.
            session.rows("UPDATE runtime_list SET turned_away_at = turned_away_at")
            session.rows("DELETE FROM runtimes WHERE heard_at < :since", since=since)
            sql = "SELECT count(*) FROM runtimes WHERE name <> :name"
            if session.rows(sql, name=stored.name)[0][0] >= limit:
                session.rows("UPDATE runtime_list SET turned_away_at = :at", at=stored.heard_at)
                return False
            session.rows(_INSERT, **row)
            return True

    def delete(self, name: str) -> None:
        with self._database.session(Access.WRITE) as session:
            session.rows("DELETE FROM runtimes WHERE name = :name", name=name)
