"""Recording an action, in the transaction that makes its change."""

import os
import time

from domain.actions import CONTINUES_FOR_MS, Action, Detail
from domain.log.ports import Mark
from domain.text import column_text
from projections.sql import Session


def record_action(session: Session, action: Action, mark: Mark) -> str:
    """Return its id. An erasure that goes on gets a new row under the id that it has."""
    action_id, part = _next_part(session, action, mark) or (_new_id(), 0)
    sql = """
        INSERT INTO actions (id, part, kind, actor, at_ms, runs, names, planned_runs, until_ms)
        ROWS(text, integer, text, text, bigint, bigint, bigint, bigint, bigint)
    """
    figures = action.runs, action.names, action.planned_runs, action.until
    session.start(sql, [(action_id, part, action.kind, mark.by, mark.at, *figures)])

    details = [detail._replace(text=column_text(detail.text)) for detail in action.details]
    if mark.reason:
        details.append(Detail("reason", mark.reason))
    sql = """
        INSERT INTO action_details (action_id, part, number, kind, text, runs)
        ROWS(text, integer, integer, text, text, bigint)
    """
    session.start(sql, [(action_id, part, n, *detail) for n, detail in enumerate(details)])
    return action_id


def _next_part(session: Session, action: Action, mark: Mark) -> tuple[str, int] | None:
    """Erasures hold the log's lock alone, so no two of them take the same number."""
    if not action.continues:
        return None
    sql = """
        SELECT id, max(part) + 1 FROM actions WHERE id = :id AND kind = :kind AND actor = :actor
        GROUP BY id HAVING min(at_ms) > :since
    """
    action_id, since = column_text(action.continues), mark.at - CONTINUES_FOR_MS
    rows = session.rows(sql, id=action_id, kind=action.kind, actor=mark.by, since=since)
    return (rows[0][0], rows[0][1]) if rows else None


def _new_id() -> str:
    """It starts with the time, so that actions of one millisecond are listed in their order."""
    return f"{time.time_ns():016x}{os.urandom(4).hex()}"
