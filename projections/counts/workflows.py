"""How each workflow fared in a period, pruned runs included."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from domain import histogram
from projections.counts import model
from projections.counts.contributions import changed, decode, difference
from projections.counts.model import ALL_WORKFLOWS, Counts, Period, RowKey, Series
from projections.counts.origins import Origins, rows_from, runs_without_origin
from projections.counts.table import (
    complete_since,
    has_room,
    is_in_scope,
    read_counts,
    workflow_keys,
)
from projections.runs.query import RunQuery, count_runs_by_workflow
from projections.sql import Session

LISTED_NODES = 5

_MOST_READ_AT_AN_END = 1000


class LastRun(NamedTuple):
    key: str  # Its trigger's key or, if it names none, its workflow's.
    started_at: float
    run_id: str
    outcome: str
    first_heard_at: float  # When rp-dag last learned of a new run, by its own clock.


def last_runs(session: Session, keys: Collection[str]) -> list[LastRun]:
    sql = """
        SELECT key, started_at, run_id, outcome, first_heard_at FROM last_runs WHERE key IN :keys
    """
    return list(map(LastRun._make, session.rows(sql, keys=list(keys))))


def runs_ended(session: Session) -> list[tuple[str, int, int, int, int]]:
    """Each workflow's key, its totals in the order of OUTCOMES, and its handled failures."""
    sql = """
        SELECT key, done, failed, cancelled, most_handled FROM workflow_counts
        WHERE has_metric = 1 ORDER BY key
    """
    return [row for row in session.rows(sql) if is_in_scope(row[0])]


def workflow_figures(
    session: Session, period: Period, origins: Origins | None, now: float
) -> dict[str, object]:
    """The workflows that failed most come first."""
    keys, times = workflow_keys(session), model.fewest_rows(period)
    outside = counted_outside(session, period)

    def totals(series: Series, of: Origins | None = None) -> dict[tuple[str, str], Counts]:
        rows = read_counts(session, series, keys, times)
        changes = [pair for pair in outside if pair[0].series == series]
        found = model.totals(rows_from(of, rows) if of else rows)
        for row_key, change in rows_from(of, changes) if of else changes:
            if (place := (row_key.key, row_key.name)) in found:
                found[place] = changed(found[place], change)
        return found

    failing = defaultdict(list)
    for (key, node), own in sorted(totals("failing").items(), key=_most_failed_first):
        if own.failed:
            failing[key].append({"node": node, "failures": own.failed})
    everyones = totals("runs")
    shown = totals("runs_by_origin", origins) if origins else everyones
    unhandled = RunQuery(unhandled=True, since=period[0], until=period[1], origins=origins)
    listed = count_runs_by_workflow(session, unhandled)
    items = [
        _figures(key, runs, listed.get(model.workflow_of(key), 0))
        | _failing_nodes(failing[key], runs, everyones.get((key, name), runs))
        for (key, name), runs in sorted(shown.items(), key=_most_failed_first)
        if runs.runs
    ]
    whole_since = complete_since(session).runs if has_room(session) else now
    unknown = runs_without_origin(session, ALL_WORKFLOWS, period) if origins else {}
    return {"items": items, **model.coverage(period[0], whole_since), **unknown}


def _failing_nodes(
    nodes: list[dict[str, object]], own: Counts, everyones: Counts
) -> dict[str, object]:
    """Nodes are not counted by origin, so an owner is told if they include others' failures."""
    if own != everyones and own.failed == own.handled:
        return {"failingNodes": []}
    others = (everyones.failed - everyones.handled) - (own.failed - own.handled)
    return {"failingNodes": nodes[:LISTED_NODES]} | ({"otherRuns": others} if others > 0 else {})


def counted_outside(session: Session, period: Period) -> list[tuple[RowKey, Counts]]:
    """Counts are by the quarter of an hour. Kept runs show what to take from those at the ends."""
    sql = """
        SELECT contributions FROM summaries WHERE start >= :since AND start < :before LIMIT :limit
    """
    attempts = [
        attempt
        for since, before in model.margins(period)
        for (stored,) in session.rows(sql, since=since, before=before, limit=_MOST_READ_AT_AN_END)
        for attempt in decode(stored)
        if since <= attempt.start < before
    ]
    _, first, last = model.quarters_of(period)
    return [
        (row_key, change)
        for row_key, change in difference((), attempts).items()
        if row_key.span == model.QUARTER_SPAN and first <= row_key.quarter <= last
    ]


def _most_failed_first(item: tuple[tuple[str, str], Counts]) -> tuple[int, tuple[str, str]]:
    place, own = item
    return own.handled - own.failed, place


def _figures(key: str, runs: Counts, kept_unhandled: int) -> dict[str, object]:
    unhandled = runs.failed - runs.handled
    return {
        "workflow": model.workflow_of(key),
        "total": runs.runs,
        "running": runs.running,
        "done": runs.done,
        "failed": runs.failed + runs.cancelled,
        "cancelled": runs.cancelled,
        "handled": runs.handled,
        "kept": runs.kept,
        "keptFailed": runs.kept_failed,
        "keptUnhandled": kept_unhandled,
        "failureRate": unhandled / (runs.done + unhandled) if runs.done + unhandled else None,
        "timed": sum(histogram.counts_of(runs.durations)),
        "medianMs": histogram.median(runs.durations),
        "p95Ms": histogram.percentile(runs.durations, 95),
    }
