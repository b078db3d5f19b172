"""The queries that snooze problems."""

from domain.actions import Action, Detail
from domain.log.ports import Mark
from domain.snoozes import Snooze
from domain.text import column_text
from infra.db.action_store import record_action
from projections.sql import Access, Database, Session


class SqlSnoozeStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, problem_id: str, snooze: Snooze, details: list[Detail]) -> None:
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
            record_action(session, Action("snooze", details, until=snooze.until), snooze)

    def delete(self, problem_id: str, mark: Mark) -> bool:
        sql = "DELETE FROM snoozes WHERE problem_id = :id RETURNING until_ms"
        with self._database.session(Access.WRITE) as session:
            ends = session.rows(sql, id=column_text(problem_id))
            if any(until > mark.at for (until,) in ends):
                record_action(session, Action("unsnooze", _as_snoozed(session, problem_id)), mark)
            return bool(ends)


def _as_snoozed(session: Session, problem_id: str) -> list[Detail]:
    """The problem may have cleared, so its details are taken from its last snooze."""
    sql = """
        SELECT kind, text FROM action_details
        WHERE kind NOT IN ('reason', 'problem') AND action_id = (
            SELECT id FROM action_details AS d JOIN actions ON id = action_id
            WHERE d.kind = 'problem' AND text = :id ORDER BY at_ms DESC, id DESC LIMIT 1
        )
        ORDER BY number
    """
    rows = session.rows(sql, id=problem_id)
    return [Detail("problem", problem_id), *(Detail(*row) for row in rows)]
