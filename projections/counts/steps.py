"""How long each kind of step takes in a workflow, and which has got slower."""

from collections import defaultdict
from collections.abc import Iterable
from math import ceil, inf
from typing import NamedTuple

import msgspec

from domain import histogram
from domain.slowdown import HOURS_COMPARED, HOURS_READ, Slowed, find_slowdown
from domain.text import column_text
from projections.counts import model
from projections.counts.model import (
    DAY_SPAN,
    HOUR_MS,
    HOUR_SPAN,
    OTHER,
    QUARTER_MS,
    Counts,
    Period,
    Quarters,
    RowKey,
)
from projections.counts.origins import Origins, count_runs, rows_from, runs_without_origin
from projections.counts.table import complete_since, is_counted, read_counts, read_run_totals
from projections.sql import Session

_NEAR_MS = 3 * HOUR_MS
_MOST_POINTS = 200

ByHour = dict[int, Counts]


class StepHistory(NamedTuple):
    """Old hours are merged into UTC days. Such a day's counts stand under its first hour."""

    by_hour: ByHour
    days: set[int]

    def touching(self, first: int, last: float) -> "StepHistory":
        """The hours from `first` to `last`, and the merged days that hold one of them."""
        days = {day for day in self.days if first - 24 < day <= last}
        by_hour = {h: own for h, own in self.by_hour.items() if first <= h <= last or h in days}
        return StepHistory(by_hour, days)


class Figures(msgspec.Struct, rename="camel"):
    count: int
    failures: int
    median_ms: float | None
    p95_ms: float | None


class Point(Figures):
    at: int


class Slowdown(msgspec.Struct, rename="camel", omit_defaults=True):
    before: Figures
    after: Figures
    between: tuple[int, int]  # When it may have begun. This is wide for a step that seldom runs.
    # These two happened at about that time, and need not be the cause.
    release: str | None = None
    trigger_edit: object = None


class Step(Figures, omit_defaults=True):
    node: str
    slower_since: int | None
    slowdown: Slowdown | None = None
    points: list[Point] | None = None


def step_figures(
    session: Session,
    workflow: str,
    origins: Origins | None,
    period: Period,
    with_points: bool,
    now: float,
) -> tuple[list[Step], dict[str, object]]:
    """Steps that got slower come first, and then those that take most time.

    The period is widened to whole hours, or to whole days where the hours are merged.
    """
    key, (since, until) = model.workflow_key(column_text(workflow)), period
    first, end = (since or 0) // HOUR_MS, now if until is None else until
    # Whether a step got slower is judged on the same weeks, however short the period is.
    compared_from = min(first, int(min(end, now)) // HOUR_MS - HOURS_READ)
    histories = step_histories(session, key, (compared_from * HOUR_MS, until))
    in_period = {node: own.touching(first, inf) for node, own in histories.items()}
    resolution = 24 if any(own.days for own in in_period.values()) else 1
    numbers = [hour for own in in_period.values() for hour in own.by_hour]
    length = max(numbers, default=0) - min(numbers, default=0) + 1
    width = ceil(length / _MOST_POINTS / resolution) * resolution

    steps = []
    for node, history in histories.items():
        if not (shown := in_period[node].by_hour):
            continue
        step = Step(*_figures(model.total(shown.values())), node, None)
        if found := slowdown_of(node, history):
            step.slower_since, step.slowdown = found
            step.slowdown.release = _release_near(session, key, step.slowdown.between)
        step.points = _points(shown, width) if with_points else None
        steps.append(step)
    steps.sort(key=lambda s: (not s.slower_since, -s.count * (s.median_ms or 0), s.node))
    about = model.coverage(
        since, complete_since(session).steps if is_counted(session, key) else now
    )
    about["resolutionMs"] = resolution * HOUR_MS
    about |= {"pointMs": width * HOUR_MS} if with_points else {}
    if origins:
        whole = first * HOUR_MS, until and (until // HOUR_MS + 1) * HOUR_MS - 1
        own, others = _runs_of(session, key, origins, whole)
        about |= runs_without_origin(session, key, whole)
        if not own:
            return [], about
        about |= {"otherRuns": others} if others > 0 else {}
    return steps, about


def _runs_of(session: Session, key: str, origins: Origins, period: Period) -> tuple[int, int]:
    """Count the runs with these origins, and the others. Their steps are counted together."""
    times = model.fewest_rows(period)
    own = count_runs(rows_from(origins, read_run_totals(session, "runs_by_origin", key, times)))
    return own, count_runs(read_run_totals(session, "runs", key, times)) - own


def slowdown_of(node: str, history: StepHistory) -> tuple[int, Slowdown] | None:
    """The start of the first slow hour or day, and what changed."""
    return None if node == OTHER else _slower_by_hour(history) or _slower_by_day(history)


def _slower_by_hour(history: StepHistory) -> tuple[int, Slowdown] | None:
    durations = {hour: own.durations for hour, own in history.by_hour.items()}
    if not (slowed := find_slowdown(durations, history.days)):
        return None
    hours = {hour: own for hour, own in history.by_hour.items() if hour not in history.days}
    last_quick = max(hour for hour in hours if hour < slowed.hour)
    between = (last_quick + 1) * HOUR_MS - _NEAR_MS, slowed.hour * HOUR_MS + _NEAR_MS
    return _described(slowed, hours, between)


def _slower_by_day(history: StepHistory) -> tuple[int, Slowdown] | None:
    """Compare whole days, to find a change that lies among the merged ones."""
    if not history.days or max(history.days) <= max(history.by_hour) - HOURS_COMPARED:
        return None
    days = _summed(history.by_hour, 24)
    if not (slowed := find_slowdown({day: own.durations for day, own in days.items()})):
        return None
    last_quick = max(day for day in days if day < slowed.hour)
    return _described(slowed, days, (last_quick * HOUR_MS, (slowed.hour + 24) * HOUR_MS))


def _described(slowed: Slowed, hours: ByHour, between: tuple[int, int]) -> tuple[int, Slowdown]:
    """The figures from before are of the same hours of the day or week, or a rhythm would show."""
    after = {hour: own for hour, own in hours.items() if hour >= slowed.hour}
    slots = {hour % slowed.period for hour in after}
    before = [
        own
        for hour, own in hours.items()
        if slowed.hour - HOURS_COMPARED <= hour < slowed.hour and hour % slowed.period in slots
    ]
    old, new = (Figures(*_figures(model.total(side))) for side in (before, after.values()))
    return slowed.hour * HOUR_MS, Slowdown(old, new, between)


def step_histories(session: Session, key: str, period: Period) -> dict[str, StepHistory]:
    _, first, last = model.quarters_of(period)
    times = [Quarters(span, first - first % span, last) for span in (HOUR_SPAN, DAY_SPAN)]
    return histories_in(read_counts(session, "steps", [key], times))


def histories_in(rows: Iterable[tuple[RowKey, Counts]]) -> dict[str, StepHistory]:
    found: defaultdict[str, StepHistory] = defaultdict(lambda: StepHistory({}, set()))
    for row_key, own in rows:
        found[row_key.name].by_hour[hour := row_key.quarter // HOUR_SPAN] = own
        if row_key.span == DAY_SPAN:
            found[row_key.name].days.add(hour)
    return found


def _figures(own: Counts) -> tuple[int, int, float | None, float | None]:
    calls = own.done + own.failed + own.cancelled
    return (
        calls,
        own.failed,
        histogram.median(own.durations),
        histogram.percentile(own.durations, 95),
    )


def _points(hours: ByHour, width: int) -> list[Point]:
    return [Point(*_figures(own), hour * HOUR_MS) for hour, own in _summed(hours, width).items()]


def _summed(hours: ByHour, width: int) -> ByHour:
    """Add the hours up in parts of that width, in order."""
    parts = defaultdict(list)
    for hour, own in sorted(hours.items()):
        parts[hour - hour % width].append(own)
    return {hour: model.total(own) for hour, own in parts.items()}


def _release_near(session: Session, key: str, near: tuple[int, int]) -> str | None:
    """The latest release that first appeared then. A workflow's very first does not count."""
    first_seen: dict[str, int] = {}
    for row_key, _ in sorted(
        read_counts(session, "releases", [key], [model.quarters_of((None, near[1]))])
    ):
        first_seen.setdefault(row_key.name, row_key.quarter * QUARTER_MS)
    new = [name for name, at in list(first_seen.items())[1:] if at >= near[0] and name != OTHER]
    return new[-1] if new else None
