"""The queries that resolve and mute error groups."""

from domain.log.error_marks import MarkKind
from domain.log.ports import Mark
from projections.sql import Access, Database


class SqlErrorMarkStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def last_seen(self, group_id: str) -> float | None:
        with self._database.session(Access.READ) as session:
            rows = session.rows("group_last_seen", id=group_id)
        return float(rows[0][0]) if rows else None

    def put(self, group_id: str, kind: MarkKind, mark: Mark, until: float) -> None:
        with self._database.session(Access.WRITE) as session:
            row = group_id, kind, mark.by, mark.at, mark.reason, float(until)
            session.start("put_error_mark", [row])

    def delete(self, group_id: str, kind: MarkKind) -> None:
        with self._database.session(Access.WRITE) as session:
            session.rows("delete_error_mark", id=group_id, kind=kind)
