"""Run ids as people paste them: with spaces around them, or cut short."""

from domain.errors import UnknownRunError, quoted
from domain.log.keys import is_execution_id
from projections.runs.query import IS_KEPT, workflows_in_scope
from projections.runs.stats import read_kept
from projections.sql import Database

_MOST_CANDIDATES = 3
_LAST_CHARACTER = "\U0010ffff"


def meant_id(database: Database, typed: str) -> str:
    """The id without spaces around it, unless a run's id really has them."""
    trimmed = typed.strip()
    if trimmed != typed and is_execution_id(typed):
        with database.session() as session:
            if session.rows("SELECT 1 FROM members WHERE run_id = :id", id=typed):
                return typed
    return trimmed or typed


def explained(database: Database, error: UnknownRunError) -> UnknownRunError:
    """The same error with its likely cause.

    The start of an id never stands for a run, since it may be the whole id of a pruned one.
    """
    run_id, start = error.run_id, error.run_id.rstrip(".…")
    if not is_execution_id(start):
        return error
    with database.session() as session:
        kept = read_kept(session)
        seen, values = IS_KEPT, {}
        if (names := workflows_in_scope(session)) is not None:
            # The || '' keeps the planner on the primary key.
            seen, values = f"workflow || '' IN :names AND {IS_KEPT}", {"names": names}
        sql = f"""
            SELECT id FROM runs WHERE id >= :start AND id < :end AND id <> :id AND {seen}
            ORDER BY id LIMIT {_MOST_CANDIDATES + 1}
        """
        rows = session.rows(sql, start=start, end=start + _LAST_CHARACTER, id=run_id, **values)
    if candidates := [found for (found,) in rows[:_MOST_CANDIDATES]]:
        listed = ", ".join(map(quoted, candidates))
        more = " and others" if len(rows) > _MOST_CANDIDATES else ""
        advice = f". It may be cut short: it is the start of {listed}{more}"
        return UnknownRunError(run_id, advice, candidates)
    has_pruned = kept.opened > kept.runs
    return UnknownRunError(run_id, "; it may have been pruned") if has_pruned else error
