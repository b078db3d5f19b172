"""The queries that snooze problems."""

from domain.snoozes import Snooze
from domain.text import column_text
from projections.sql import Access, Database


class SqlSnoozeStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, problem_id: str, snooze: Snooze) -> None:
        sql = """
            INSERT INTO snoozes (problem_id, actor, at_ms, reason, until_ms)
            ROWS(text, text, bigint, text, bigint)
            ON CONFLICT (problem_id) DO UPDATE SET
                actor = excluded.actor, at_ms = excluded.at_ms, reason = excluded.reason,
                until_ms = excluded.until_ms
        """
        with self._database.session(Access.WRITE) as session:
            session.rows("DELETE FROM snoozes WHERE until_ms <= :now", now=snooze.at)
            session.start(sql, [(problem_id, snooze.by, snooze.at, snooze.reason, snooze.until)])

    def delete(self, problem_id: str) -> bool:
        sql = "DELETE FROM snoozes WHERE problem_id = :id RETURNING 1"
        with self._database.session(Access.WRITE) as session:
            return bool(session.rows(sql, id=column_text(problem_id)))
