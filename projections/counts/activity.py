"""Runs that have ended, counted by the hour or local day in which they started."""

from collections import defaultdict
from datetime import tzinfo
from typing import Literal

from domain.text import column_text
from domain.times import DAY_MS, LAST_MS, from_ms, to_ms
from projections.counts import model
from projections.counts.contributions import changed
from projections.counts.model import (
    ALL_WORKFLOWS,
    HOUR_MS,
    OUTCOMES,
    QUARTER_MS,
    Counts,
    Period,
    RowKey,
    Series,
)
from projections.counts.origins import Origins, rows_from, runs_without_origin
from projections.counts.table import complete_since, is_counted, keys_behind, read_run_totals
from projections.counts.workflows import counted_outside
from projections.sql import Session

Step = Literal["hour", "day"]

_LONGEST_BY_HOUR_MS = 2 * DAY_MS + HOUR_MS  # Two days, one of which may put the clocks back.


def activity(
    session: Session,
    period: Period,
    workflow: str | None,
    origins: Origins | None,
    zone: tzinfo,
    step: Step | None,
    now: float,
) -> dict[str, object]:
    """The first and last hour or day hold only the runs that are within the period."""
    since, until = period
    key = ALL_WORKFLOWS if workflow is None else model.workflow_key(column_text(workflow))
    series: Series = "runs_by_origin" if origins else "runs"
    rows = _within(session, series, key, period)
    ended = [
        (row_key.quarter * QUARTER_MS, own)
        for row_key, own in sorted(rows_from(origins, rows) if origins else rows)
        if any(own[: len(OUTCOMES)])
    ]
    first = ended[0][0] if ended else now
    step = step or _step_for(first if since is None else since, until, now)

    parts = defaultdict(list)
    for instant, own in ended:
        parts[start_of(instant, step, zone)].append(own)
    whole_since = complete_since(session).runs if is_counted(session, key) else now
    return {
        "items": [_item(at, model.total(own)) for at, own in parts.items()],
        "step": step,
        "timezone": str(zone),
        **model.coverage(since, whole_since),
        **(runs_without_origin(session, key, period) if origins else {}),
    }


def _within(
    session: Session, series: Series, key: str, period: Period
) -> list[tuple[RowKey, Counts]]:
    counts = dict(read_run_totals(session, series, key, [model.quarters_of(period)]))
    keys = set(keys_behind(session, key))
    for row_key, change in counted_outside(session, period):
        if row_key.key in keys and (place := row_key._replace(key=key)) in counts:
            counts[place] = changed(counts[place], change)
    return list(counts.items())


def _step_for(start: float, until: int | None, now: float) -> Step:
    return "hour" if (now if until is None else until) - start <= _LONGEST_BY_HOUR_MS else "day"


def _item(at: int, runs: Counts) -> dict[str, int]:
    outcomes = dict(zip(OUTCOMES, runs, strict=False))
    return {"at": at, **outcomes, "kept": runs.kept - runs.running}


def start_of(instant: int, step: Step, zone: tzinfo) -> int:
    # Days at the ends of the calendar cannot be moved to every zone.
    local = from_ms(min(instant, LAST_MS - 2 * DAY_MS)).astimezone(zone)
    if step == "day":
        local = local.replace(hour=0, fold=0)
    return to_ms(local.replace(minute=0, second=0, microsecond=0))
