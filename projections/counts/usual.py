"""What is usual for a workflow, to hold one of its runs against."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from domain import histogram
from domain.log.delay import UsualStep
from domain.slowdown import HOURS_COMPARED, HOURS_READ
from domain.text import column_text
from projections.counts import model
from projections.counts.contributions import (
    attempts_in,
    changed,
    difference,
    into_merged_days,
    load_contributions,
)
from projections.counts.model import (
    DAY_SPAN,
    HOUR_MS,
    HOUR_SPAN,
    QUARTER_SPAN,
    Counts,
    Quarters,
    RowKey,
)
from projections.counts.steps import ByHour, StepHistory, histories_in, slowdown_of
from projections.counts.table import (
    complete_since,
    read_counts,
)
from projections.sql import Session

FEWEST_FOR_USUAL = 5

_WEEK_HOURS = 7 * 24


class Usual(NamedTuple):
    """A figure of too few runs or calls is left out."""

    runs: int
    median_ms: float | None
    upper_quartile_ms: float | None
    steps: dict[str, UsualStep]
    slower_since: dict[str, int]


UNKNOWN = Usual(0, None, None, {}, {})


def share_of(session: Session, run_ids: Collection[str]) -> dict[RowKey, Counts]:
    """The changes that take these runs out of the counts, so that none is compared with itself."""
    return difference([], attempts_in(load_contributions(session, run_ids)))


def usual_at(
    session: Session,
    workflow: str,
    instant: float,
    suspects: Iterable[str],
    left_out: Mapping[RowKey, Counts],
) -> Usual:
    """Use the week before that hour or, if one of the `suspects` had got slower, before that.

    A workflow's first runs have too little before them, and are held against the next week too.
    """
    key, hour = model.workflow_key(column_text(workflow)), int(instant // HOUR_MS)
    first, oldest = hour - HOURS_COMPARED, hour - HOURS_READ
    runs, steps = _read(session, key, oldest, hour, left_out)
    so_far = {kind: steps[kind].touching(oldest, hour) for kind in suspects if kind in steps}
    slowdowns = {kind: slowdown_of(kind, history) for kind, history in so_far.items()}
    slower_since = {kind: found[0] for kind, found in slowdowns.items() if found}
    last = min(slower_since.values()) // HOUR_MS - 1 if slower_since else hour
    hours = _with_whole_days(max(last - _WEEK_HOURS, first), last, steps)
    if _timed(_within(runs, hours)) < FEWEST_FOR_USUAL:
        runs, steps = _read(session, key, first, hour + _WEEK_HOURS, left_out)
        hours = _with_whole_days(first, hour + _WEEK_HOURS, steps)

    whole = _within(runs, hours)
    if (timed := _timed(whole)) < FEWEST_FOR_USUAL:
        return UNKNOWN._replace(runs=timed)
    first_run = min(number for number in runs if number in hours) * HOUR_MS
    has_all_steps = complete_since(session).steps <= first_run
    usual_steps = {}
    for kind, history in steps.items():
        own = _within(history.by_hour, hours)
        if kind != model.OTHER and _timed(own) >= FEWEST_FOR_USUAL:
            calls = _ended(own) / _ended(whole) if has_all_steps else None
            # In half of the runs, every call is below this percentile.
            rank = 100 * 0.5 ** (1 / max(_ended(own) / _ended(whole), 1))
            longest = histogram.percentile(own.durations, rank) or 0.0
            usual_steps[kind] = UsualStep(calls, histogram.median(own.durations) or 0.0, longest)
    median, quartile = histogram.median(whole.durations), histogram.percentile(whole.durations, 75)
    return Usual(timed, median, quartile, usual_steps, slower_since)


def _read(
    session: Session, key: str, first: int, last: int, left_out: Mapping[RowKey, Counts]
) -> tuple[ByHour, dict[str, StepHistory]]:
    """The runs, and each kind of step, in the whole days that these hours touch."""
    quarters = first // 24 * DAY_SPAN, (last // 24 + 1) * DAY_SPAN - 1
    step_times = [Quarters(span, *quarters) for span in (HOUR_SPAN, DAY_SPAN)]
    rows = dict(read_counts(session, "runs", [key], [Quarters(QUARTER_SPAN, *quarters)]))
    rows |= read_counts(session, "steps", [key], step_times)
    for row_key, change in into_merged_days(left_out, rows).items():
        if row_key in rows:
            rows[row_key] = changed(rows[row_key], change)
    runs: ByHour = {}
    for row_key, own in rows.items():
        if row_key.series == "runs" and own.durations:
            hour = row_key.quarter // HOUR_SPAN
            runs[hour] = model.total([runs[hour], own]) if hour in runs else own
    steps = (
        (row_key, own)
        for row_key, own in rows.items()
        if row_key.series == "steps" and own.durations
    )
    return runs, histories_in(steps)


def _with_whole_days(first: int, last: int, steps: Mapping[str, StepHistory]) -> range:
    """A merged day cannot be cut, and the calls in a run need the same hours for both."""
    days = {day for history in steps.values() for day in history.days}
    first_day, last_day = first - first % 24, last - last % 24
    return range(
        first_day if first_day in days else first, last_day + 24 if last_day in days else last + 1
    )


def _within(by_hour: ByHour, hours: range) -> Counts:
    return model.total(own for hour, own in by_hour.items() if hour in hours)


def _ended(own: Counts) -> int:
    return own.done + own.failed + own.cancelled


def _timed(own: Counts) -> int:
    return sum(histogram.counts_of(own.durations))
