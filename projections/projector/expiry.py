"""Keeping the counts small: dropping what is old or surplus, and merging old hours into days.

Each task yields between its transactions, so that summarising can go on meanwhile.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from domain.batching import batches
from domain.log.erasure import BLOCKED_FOR_MS, ERASURES_LAST_MS
from domain.slowdown import HOURS_COMPARED
from domain.times import DAY_MS
from projections.counts import model
from projections.counts.model import (
    COUNTS_LAST_MS,
    DAY_SPAN,
    HOUR_MS,
    HOUR_SPAN,
    QUARTER_MS,
    RowKey,
)
from projections.counts.results import expire_histories
from projections.counts.table import (
    RowChanges,
    counts_at,
    counts_of_groups,
    to_row,
    workflow_keys,
)
from projections.projector.fencing import FencedDatabase
from projections.projector.fingerprints import (
    expire_fingerprints,
)
from projections.projector.last_runs import expire_last_runs
from projections.sql import Session

_ROWS_A_SLICE = 500
_ROWS_A_READ = 20_000
_BY_HOUR_MS = HOURS_COMPARED * HOUR_MS + DAY_MS
# This applies when the counts alone pass RP_DAG_MAX_BYTES. An older slowdown shows in whole days.
_BY_HOUR_OVER_LIMIT_MS = 3 * DAY_MS
_FEWEST_HOURS = 4  # A step that runs less often, such as a nightly one, would save little.
_DAYS_A_SLICE = 25


def expire(database: FencedDatabase, now: float) -> Iterator[None]:
    """Drop the counts and erasures whose time is over."""
    before = now - COUNTS_LAST_MS
    sql = """
        SELECT series, key, span, quarter, name FROM counts WHERE touched_at < :before LIMIT :limit
    """
    while True:
        with database.snapshot() as session:
            stale = list(map(RowKey._make, session.rows(sql, before=before, limit=_ROWS_A_READ)))
        if not stale:
            break
        runs, errors = (
            min(_end_of([c for c in stale if c.series == series]), before + QUARTER_MS)
            for series in ("runs", "errors")
        )
        yield from _delete_counts(database, stale, runs, errors)
    while True:
        with database.write() as session:
            if not expire_fingerprints(session, before):
                break
        yield
    with database.write() as session:
        _expire_groups_and_workflows(session, before, now)
        expire_histories(session, now)
    with database.write(lock_out_commits=True) as session:
        _expire_erasures(session, now)


def _expire_groups_and_workflows(session: Session, before: float, now: float) -> None:
    session.rows("DELETE FROM error_groups WHERE touched_at < :before", before=before)
    sql = "DELETE FROM workflow_counts WHERE touched_at < :before AND key <> ''"
    session.rows(sql, before=before)
    # A mark goes with its group, except that a mute holds until its end in case the error returns.
    sql = """
        DELETE FROM error_marks
        WHERE (kind = 'resolved' OR until_ms <= :now)
            AND NOT EXISTS (SELECT 1 FROM error_groups WHERE id = group_id)
    """
    session.rows(sql, now=float(now))
    expire_last_runs(session)


def _expire_erasures(session: Session, now: float) -> None:
    sql = """
        DELETE FROM members WHERE tree_id = '' AND state = 'erased' AND NOT EXISTS (
            SELECT 1 FROM erasures WHERE erasures.run_id = members.run_id AND at_ms >= :before
        )
    """
    session.rows(sql, before=int(now - BLOCKED_FOR_MS))
    sql = """
        DELETE FROM erasures WHERE at_ms < :before
            AND run_id NOT IN (SELECT run_id FROM members WHERE state IN ('pruning', 'erasing'))
    """
    session.rows(sql, before=int(now - ERASURES_LAST_MS))


def drop_surplus_groups(database: FencedDatabase) -> Iterator[None]:
    """Keep only the MAX_GROUPS error groups that failed most recently."""
    sql = """
        SELECT id, last_seen_at FROM error_groups ORDER BY touched_at DESC, last_seen_at DESC
        LIMIT :limit OFFSET :kept
    """
    while True:
        with database.snapshot() as session:
            rows = session.rows(sql, kept=model.MAX_GROUPS, limit=_ROWS_A_SLICE)
            last_seen: dict[str, float] = dict(rows)
            if not last_seen:
                return
            theirs = list(counts_of_groups(session, last_seen))
        yield from _delete_counts(database, theirs, 0.0, max(last_seen.values()) + 1)
        with database.write() as session:
            session.rows("DELETE FROM error_groups WHERE id IN :ids", ids=list(last_seen))


def _delete_counts(
    database: FencedDatabase, stale: list[RowKey], runs_before: float, errors_before: float
) -> Iterator[None]:
    """Delete these rows, and note that the counts before those times are no longer complete."""
    sql = """
        UPDATE counts_complete SET
            activity_since = greatest(activity_since, :runs),
            groups_since = greatest(groups_since, :errors)
    """
    for part in batches(stale, lambda _: 1, _ROWS_A_SLICE):
        with database.write() as session:
            session.rows(sql, runs=runs_before, errors=errors_before)
            RowChanges([], part).write(session)
    yield


def _end_of(stale: list[RowKey]) -> float:
    quarters = (row_key.quarter + 1 for row_key in stale if row_key.span == model.QUARTER_SPAN)
    return float(max(quarters, default=0) * QUARTER_MS)


def merge_old_hours(database: FencedDatabase, max_bytes: int | None, now: float) -> Iterator[None]:
    """Merge each step's old hours into UTC days, since steps are most of what the counts hold."""
    with database.snapshot() as session:
        keys, size = workflow_keys(session), _estimated_bytes(session)
    is_over = max_bytes is not None and size > max_bytes
    age = _BY_HOUR_OVER_LIMIT_MS if is_over else _BY_HOUR_MS
    before, has_merged = int((now - age) // DAY_MS) * DAY_SPAN, False
    for key in keys:
        with database.snapshot() as session:
            days = _unmerged_days(session, key, before)
        for part in batches(days.items(), lambda _: 1, _DAYS_A_SLICE):
            with database.write() as session:
                _merge(session, dict(part))
            has_merged = True
            yield
        yield
    if has_merged:
        with database.snapshot() as session:
            size = _estimated_bytes(session)
    with database.write() as session:
        session.rows("UPDATE counts_complete SET size_bytes = :size", size=size)


def _merge(session: Session, grew_at: Mapping[RowKey, float]) -> None:
    """The hours are read here, since runs may have been counted since the days were listed."""
    hours = counts_at(
        session,
        [
            day._replace(span=HOUR_SPAN, quarter=quarter)
            for day in grew_at
            for quarter in range(day.quarter, day.quarter + DAY_SPAN, HOUR_SPAN)
        ],
    )
    by_day = defaultdict(list)
    for row_key, own in hours.items():
        by_day[model.day_of(row_key)].append(own)
    rows = [to_row(day, model.total(own), grew_at[day]) for day, own in by_day.items()]
    RowChanges(rows, list(hours)).write(session)


def _unmerged_days(session: Session, key: str, before: int) -> dict[RowKey, float]:
    """Find the days before that quarter that a step has by the hour, and when each last grew."""
    # An hour spans 4 quarters, and a day 96.
    sql = """
        SELECT quarter / 96, name, max(touched_at) FROM counts
        WHERE series = 'steps' AND key = :key AND span = 4 AND quarter < :before
        GROUP BY 1, 2 HAVING count(*) >= :fewest
    """
    rows = session.rows(sql, key=key, before=before, fewest=_FEWEST_HOURS)
    return {RowKey("steps", key, DAY_SPAN, day * DAY_SPAN, name): at for day, name, at in rows}


def _estimated_bytes(session: Session) -> int:
    """Estimate the size of the counts and the fingerprints. This reads every count."""
    # A row takes about 50 bytes in SQLite, beyond its names and its histogram.
    sql = """
        SELECT (
            SELECT coalesce(sum(length(key) + length(name) + length(durations) + 50), 0) FROM counts
        ) + 50 * coalesce(
            (SELECT max(number) FROM fingerprints) - (SELECT min(number) FROM fingerprints) + 1, 0
        )
    """
    return int(session.rows(sql)[0][0])
