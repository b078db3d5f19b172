"""Noting the latest run of each trigger, which outlives the run itself."""

from collections.abc import Collection, Iterable

from domain.text import column_text
from projections.counts.model import trigger_key, workflow_key
from projections.counts.workflows import LastRun
from projections.projector.summaries import Summary
from projections.sql import Session


def last_runs_of(summaries: Iterable[Summary], admitted: Collection[str]) -> list[LastRun]:
    runs = []
    for summary in summaries:
        for attempt in summary.attempts:
            key = workflow_key(attempt.workflow)
            if attempt.trigger or key in admitted:
                key = trigger_key(column_text(attempt.trigger.id)) if attempt.trigger else key
                runs.append(LastRun(key, attempt.counted_start, summary.run_id, attempt.outcome))
    return list({run.key: run for run in sorted(runs)}.values())


def add_last_runs(session: Session, runs: list[LastRun]) -> None:
    sql = """
        INSERT INTO last_runs (key, started_at, run_id, outcome) ROWS(text, float8, text, text)
        ON CONFLICT (key) DO UPDATE SET
            started_at = excluded.started_at, run_id = excluded.run_id, outcome = excluded.outcome
        WHERE (excluded.started_at, excluded.run_id) >= (last_runs.started_at, last_runs.run_id)
    """
    session.start(sql, runs)
