"""Noting the workflows whose entries disagree with the service's clock."""

from collections.abc import Collection

from domain.log.clocks import SuspectClock, reading_of, with_reading
from projections.projector.fencing import FencedDatabase
from projections.sql import Row, Session

_MOST_SUSPECTS = 1000

SUSPECT_COLUMNS = "offset_ms, in_seconds, first_at, last_at, readings, seen_right"

_TIMES = """
    SELECT workflow, trigger_id, started_at, ended_at, first_heard_at, heard_at
    FROM runs CROSS JOIN members WHERE id IN :ids AND run_id = id AND state = 'kept'
"""
_ADD = f"""
    INSERT INTO suspect_clocks (workflow, names_trigger, {SUSPECT_COLUMNS})
    ROWS(text, integer, float8, integer, float8, float8, bigint, integer)
"""
_DELETE_SURPLUS = f"""
    DELETE FROM suspect_clocks WHERE workflow NOT IN (
        SELECT workflow FROM suspect_clocks ORDER BY last_at DESC LIMIT {_MOST_SUSPECTS}
    )
"""


def suspect_of(row: Row) -> SuspectClock:
    offset, in_seconds, first_at, last_at, readings, seen_right = row
    return SuspectClock(offset, bool(in_seconds), first_at, last_at, readings, bool(seen_right))


def has_wrong_clock(session: Session, workflow: str) -> bool:
    sql = f"SELECT {SUSPECT_COLUMNS} FROM suspect_clocks WHERE workflow = :workflow"
    suspects = map(suspect_of, session.rows(sql, workflow=workflow))
    return any(suspect.is_wrong and not suspect.seen_right for suspect in suspects)


def note_clocks(database: FencedDatabase, record_ids: Collection[str]) -> None:
    """Read the clocks of runs whose records have changed. While all are right it writes nothing."""
    if not record_ids:
        return
    with database.snapshot() as session:
        runs = session.rows(_TIMES, ids=list(record_ids))
        sql = f"SELECT workflow, {SUSPECT_COLUMNS} FROM suspect_clocks WHERE workflow IN :names"
        rows = session.rows(sql, names=list({run[0] for run in runs}))
    suspects = {row[0]: suspect_of(row[1:]) for row in rows}
    changed: dict[str, Row] = {}
    for reading, workflow, names_trigger in sorted(
        (reading_of(*times), workflow, int(trigger_id is not None))
        for workflow, trigger_id, *times in runs
    ):
        known = suspects.get(workflow)
        if (suspect := with_reading(known, reading)) and suspect != known:
            suspects[workflow] = suspect
            values = (int(value) if isinstance(value, bool) else value for value in suspect)
            changed[workflow] = (workflow, names_trigger, *values)
    if changed:
        with database.write() as session:
            session.rows("DELETE FROM suspect_clocks WHERE workflow IN :names", names=list(changed))
            session.start(_ADD, list(changed.values()))
            session.rows(_DELETE_SURPLUS)
