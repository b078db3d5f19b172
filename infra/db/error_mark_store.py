"""The queries that resolve and mute error groups."""

from domain.actions import Action, ActionKind, Detail
from domain.log.error_marks import MarkKind
from domain.log.ports import Mark
from infra.db.action_store import record_action
from projections.sql import Access, Database, Session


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
            if kind == "muted":
                _record(session, "mute", group_id, mark, int(until))
            else:
                _record(session, "resolve", group_id, mark)

    def delete(self, group_id: str, kind: MarkKind, mark: Mark) -> None:
        sql = "DELETE FROM error_marks WHERE group_id = :id AND kind = :kind RETURNING until_ms"
        with self._database.session(Access.WRITE) as session:
            for (until,) in session.rows(sql, id=group_id, kind=kind):
                if kind == "resolved":
                    _record(session, "unresolve", group_id, mark)
                elif until > mark.at:
                    _record(session, "unmute", group_id, mark)


def _record(
    session: Session, kind: ActionKind, group_id: str, mark: Mark, until: int | None = None
) -> None:
    details, runs = [Detail("error_group", group_id)], None
    sql = "SELECT workflow, failures FROM error_groups WHERE id = :id"
    if rows := session.rows(sql, id=group_id):
        [(workflow, runs)] = rows
        details.append(Detail("workflow", workflow, runs))
    record_action(session, Action(kind, details, runs, until), mark)
