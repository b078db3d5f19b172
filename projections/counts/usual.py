"""What is usual for a workflow, to hold one of its runs against."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from domain import histogram
from domain.slowdown import HOURS_COMPARED
from domain.text import column_text
from projections.counts import counted, tally
from projections.counts.ports import CountView
from projections.counts.steps import ByHour, slowdown_of
from projections.counts.tally import HOUR_MS, HOUR_SPAN, QUARTER_SPAN, Cell, Quarters, Tally

FEWEST_FOR_USUAL = 5

_WEEK_HOURS = 7 * 24


class UsualStep(NamedTuple):
    calls: float | None  # In a run. None if steps were not counted for all of the runs.
    median_ms: float  # Of one call.


class Usual(NamedTuple):
    """A figure of too few runs or calls is left out."""

    runs: int
    median_ms: float | None
    upper_quartile_ms: float | None
    steps: dict[str, UsualStep]
    slower_since: dict[str, int]


UNKNOWN = Usual(0, None, None, {}, {})


def share_of(view: CountView, run_ids: Collection[str]) -> dict[Cell, Tally]:
    """What takes these runs back out of the counts, so that none is compared with itself."""
    return counted.difference([], view.counted_of(run_ids))


def usual_at(
    view: CountView,
    workflow: str,
    instant: float,
    suspects: Iterable[str],
    left_out: Mapping[Cell, Tally],
) -> Usual:
    """The week up to that hour or, if one of the `suspects` had got slower, up to that change.

    A workflow's first runs have too little before them, and are held against the next week too.
    """
    key, hour = tally.workflow_key(column_text(workflow)), int(instant // HOUR_MS)
    first = hour - HOURS_COMPARED
    runs, steps = _read(view, key, first, hour, left_out)
    slowdowns = {kind: slowdown_of(kind, steps[kind]) for kind in suspects if kind in steps}
    slower_since = {kind: found[0] for kind, found in slowdowns.items() if found}
    last = min(slower_since.values()) // HOUR_MS - 1 if slower_since else hour
    hours = range(max(last - _WEEK_HOURS, first), last + 1)
    if _timed(_within(runs, hours)) < FEWEST_FOR_USUAL:
        hours = range(first, hour + _WEEK_HOURS + 1)
        runs, steps = _read(view, key, first, hours[-1], left_out)

    whole = _within(runs, hours)
    if (timed := _timed(whole)) < FEWEST_FOR_USUAL:
        return UNKNOWN._replace(runs=timed)
    first_run = min(number for number in runs if number in hours) * HOUR_MS
    has_all_steps = view.complete_since().steps <= first_run
    usual_steps = {}
    for kind, by_hour in steps.items():
        own = _within(by_hour, hours)
        if kind != tally.OTHER and _timed(own) >= FEWEST_FOR_USUAL:
            calls = _ended(own) / _ended(whole) if has_all_steps else None
            usual_steps[kind] = UsualStep(calls, histogram.median(own.durations) or 0.0)
    median, quartile = histogram.median(whole.durations), histogram.percentile(whole.durations, 75)
    return Usual(timed, median, quartile, usual_steps, slower_since)


def _read(
    view: CountView, key: str, first: int, last: int, left_out: Mapping[Cell, Tally]
) -> tuple[ByHour, dict[str, ByHour]]:
    """The runs, and each kind of step."""
    quarters = first * HOUR_SPAN, (last + 1) * HOUR_SPAN - 1
    runs: ByHour = {}
    steps: defaultdict[str, ByHour] = defaultdict(dict)
    for cell, stored in (
        *view.cells("runs", [key], [Quarters(QUARTER_SPAN, *quarters)]),
        *view.cells("steps", [key], [Quarters(HOUR_SPAN, *quarters)]),
    ):
        own = counted.changed(stored, left_out[cell]) if cell in left_out else stored
        hours, hour = runs if cell.series == "runs" else steps[cell.name], cell.quarter // HOUR_SPAN
        if own.durations:
            hours[hour] = tally.total([hours[hour], own]) if hour in hours else own
    return runs, steps


def _within(by_hour: ByHour, hours: range) -> Tally:
    return tally.total(own for hour, own in by_hour.items() if hour in hours)


def _ended(own: Tally) -> int:
    return own.done + own.failed + own.cancelled


def _timed(own: Tally) -> int:
    return sum(histogram.counts_of(own.durations))
