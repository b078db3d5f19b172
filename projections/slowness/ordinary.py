"""Finding a kept run that is like the usual ones of its workflow."""

from dataclasses import replace

from domain.log.tree.run import RunHead
from domain.text import column_text
from projections.runs.query import RunQuery, list_runs
from projections.sql import Session
from projections.tree.loading import load_runs

_ORDINARY = 0.25  # How far from the usual duration an ordinary run may be.
_CANDIDATES = 10


def run_to_compare(session: Session, run: RunHead, usual_ms: float | None) -> str | None:
    """Of the kept, successful runs: one of usual length, from before, in which no node failed."""
    heads = _near_usual(session, run, usual_ms) if usual_ms is not None else []
    if not heads and (heads := _latest(session, run, _successful(run))):
        heads = _nearest_first(heads, sorted(map(_length, heads))[(len(heads) - 1) // 2])
    return _best(session, heads)


def most_usual_run(session: Session, run: RunHead, usual_ms: float) -> str | None:
    """One that can stand for the usual. None if no successful run of about that length is kept."""
    return _best(session, _nearest_first(_near_usual(session, run, usual_ms), usual_ms))


def _successful(run: RunHead) -> RunQuery:
    return RunQuery(workflow=column_text(run.workflow or ""), statuses=frozenset({"done"}))


def _near_usual(session: Session, run: RunHead, usual_ms: float) -> list[RunHead]:
    least, most = int(usual_ms * (1 - _ORDINARY)), int(usual_ms * (1 + _ORDINARY)) + 1
    return _latest(session, run, replace(_successful(run), min_duration=least, max_duration=most))


def _latest(session: Session, run: RunHead, query: RunQuery) -> list[RunHead]:
    """Those from before the run, if there are any."""
    for own in replace(query, until=int(run.started_at or 0)), query:
        if heads := [head for head in list_runs(session, own, _CANDIDATES) if head.id != run.id]:
            return heads
    return []


def _length(head: RunHead) -> float:
    return (head.ended_at or 0) - (head.started_at or 0)


def _nearest_first(heads: list[RunHead], ms: float) -> list[RunHead]:
    return sorted(heads, key=lambda head: abs(_length(head) - ms))


def _best(session: Session, heads: list[RunHead]) -> str | None:
    """The first in which every node went well, or else the first."""
    went_well = (head.id for head in heads if not load_runs(session, [head])[head.id].unusual)
    return next(went_well, heads[0].id if heads else None)
