"""Noting the latest run of each trigger, which outlives the run itself."""

from collections.abc import Iterator, Sequence

from domain.text import column_text
from projections.counts.model import trigger_key, workflow_key
from projections.counts.workflows import LastRun, last_runs
from projections.projector.summaries import Summary
from projections.sql import Session

_MOST_OF_A_KIND = 30_000
_LONGEST_DELIVERY_MS = 2 * 3_600_000
_EARLIEST_PLAUSIBLE_START = 10**12  # An earlier one is in seconds, or from a clock never set.


def last_runs_of(session: Session, summaries: Sequence[Summary]) -> list[LastRun]:
    """The rows to store for the triggers and workflows that these runs belong to."""
    sql = "SELECT run_id, first_heard_at FROM members WHERE run_id IN :ids"
    heard: dict[str, float] = dict(session.rows(sql, ids=[s.run_id for s in summaries]))
    runs = [run for s in summaries for run in _attempts(s, heard.get(s.run_id, 0.0))]
    latest = {run.key: run for run in last_runs(session, {run.key for run in runs})}
    for run in sorted(runs, reverse=True):
        latest[run.key] = _merged(latest.get(run.key, run), run)
    return list(latest.values())


def _attempts(summary: Summary, first_heard_at: float) -> Iterator[LastRun]:
    for number, attempt in enumerate(summary.attempts):
        key = workflow_key(attempt.workflow)
        if attempt.trigger:
            key = trigger_key(column_text(attempt.trigger.id))
        start, heard_at = attempt.counted_start, first_heard_at
        if attempt.is_replay:
            heard_at = 0.0
        elif number:  # Only the latest attempt's arrival is recorded.
            heard_at = min(start, heard_at)
        yield LastRun(key, start, summary.run_id, attempt.outcome, heard_at)


def add_last_runs(session: Session, runs: list[LastRun]) -> None:
    sql = """
        INSERT INTO last_runs (key, started_at, run_id, outcome, first_heard_at)
        ROWS(text, float8, text, text, float8)
        ON CONFLICT (key) DO UPDATE SET
            started_at = excluded.started_at, run_id = excluded.run_id, outcome = excluded.outcome,
            first_heard_at = excluded.first_heard_at
    """
    session.start(sql, runs)


def _merged(known: LastRun, run: LastRun) -> LastRun:
    latest = max(run, known, key=lambda each: (each.started_at, each.run_id))
    heard_at = max(known.first_heard_at, run.first_heard_at if _is_new(run, known) else 0.0)
    return latest._replace(first_heard_at=heard_at)


def _is_new(run: LastRun, known: LastRun) -> bool:
    """Whether the run's arrival shows that its trigger still fires.

    A run that was pruned before it ended arrives a second time. One that comes out of order is
    usually from a runtime whose clock is behind, but one that is also hours late is an old run.
    """
    if (run.run_id, run.started_at) == (known.run_id, known.started_at):
        return False
    old_before = min(known.started_at, run.first_heard_at - _LONGEST_DELIVERY_MS)
    return not _EARLIEST_PLAUSIBLE_START <= run.started_at < old_before


def expire_last_runs(session: Session) -> None:
    """Each kind of key has its own limit, so that a flood of workflows displaces no trigger."""
    sql = """
        DELETE FROM last_runs WHERE key IN (
            SELECT key FROM (
                SELECT key, row_number() OVER (
                    PARTITION BY substr(key, 1, 1), key IN (SELECT key FROM workflow_counts)
                    ORDER BY first_heard_at DESC, key
                ) AS place
                FROM last_runs
            ) AS ranked
            WHERE place > :kept
        )
    """
    session.rows(sql, kept=_MOST_OF_A_KIND)
