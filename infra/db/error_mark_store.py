"""The queries that resolve and mute error groups."""

from domain.log.error_marks import MarkKind
from domain.log.ports import Mark
from projections.sql import Access, Database


class SqlErrorMarkStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def last_seen(self, group_id: str) -> float | None:
        with self._database.session(Access.READ) as session:
            rows = session.rows("SELECT last_seen_at FROM error_groups WHERE id = :id", id=group_id)
        return float(rows[0][0]) if rows else None

    def put(self, group_id: str, kind: MarkKind, mark: Mark, until: float) -> None:
        sql = """
            INSERT INTO error_marks (group_id, kind, actor, at_ms, reason, until_ms)
            ROWS(text, text, text, bigint, text, float8)
            ON CONFLICT (group_id, kind) DO UPDATE SET
                actor = excluded.actor, at_ms = excluded.at_ms, reason = excluded.reason,
                until_ms = excluded.until_ms, returned_at = NULL
        """
        with self._database.session(Access.WRITE) as session:
            row = group_id, kind, mark.by, mark.at, mark.reason, float(until)
            session.start(sql, [row])

    def delete(self, group_id: str, kind: MarkKind) -> None:
        sql = "DELETE FROM error_marks WHERE group_id = :id AND kind = :kind"
        with self._database.session(Access.WRITE) as session:
            session.rows(sql, id=group_id, kind=kind)
