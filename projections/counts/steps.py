"""How long each kind of step takes in a workflow, and which has got slower."""

from collections import defaultdict
from collections.abc import Iterable
from math import ceil, inf
from typing import NamedTuple

import msgspec

from domain import histogram
from domain.slowdown import HOURS_COMPARED, slower_since
from domain.text import column_text
from projections.counts import tally
from projections.counts.ports import CountView, is_counted
from projections.counts.tally import (
    DAY_SPAN,
    HOUR_MS,
    HOUR_SPAN,
    OTHER,
    QUARTER_MS,
    Cell,
    Period,
    Quarters,
    Tally,
)

_NEAR_MS = 3 * HOUR_MS
_MOST_POINTS = 200

ByHour = dict[int, Tally]


class StepHistory(NamedTuple):
    """Old hours are merged into UTC days. Such a day's tally stands under its first hour."""

    tallies: ByHour
    days: set[int]

    def touching(self, first: int, last: float) -> "StepHistory":
        """The hours from `first` to `last`, and the merged days that hold one of them."""
        days = {day for day in self.days if first - 24 < day <= last}
        tallies = {h: own for h, own in self.tallies.items() if first <= h <= last or h in days}
        return StepHistory(tallies, days)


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
    # From about that time. They are coincidences, and need not be the cause.
    release: str | None = None
    trigger_edit: object = None


class Step(Figures, omit_defaults=True):
    node: str
    slower_since: int | None
    slowdown: Slowdown | None = None
    points: list[Point] | None = None


def step_figures(
    view: CountView, workflow: str, period: Period, with_points: bool, now: float
) -> tuple[list[Step], dict[str, object]]:
    """Those that got slower first, and then by the time they take.

    The period is widened to whole hours, or to whole days where the hours are merged.
    """
    key, (since, until) = tally.workflow_key(column_text(workflow)), period
    first, end = (since or 0) // HOUR_MS, now if until is None else until
    # Whether a step got slower is judged on the same two weeks, however short the period is.
    compared_from = min(first, int(min(end, now)) // HOUR_MS - HOURS_COMPARED)
    histories = step_histories(view, key, (compared_from * HOUR_MS, until))
    in_period = {node: own.touching(first, inf) for node, own in histories.items()}
    resolution = 24 if any(own.days for own in in_period.values()) else 1
    numbers = [hour for own in in_period.values() for hour in own.tallies]
    length = max(numbers, default=0) - min(numbers, default=0) + 1
    width = ceil(length / _MOST_POINTS / resolution) * resolution

    steps = []
    for node, history in histories.items():
        if not (shown := in_period[node].tallies):
            continue
        step = Step(*_figures(tally.total(shown.values())), node, None)
        if found := slowdown_of(node, history):
            step.slower_since, step.slowdown = found
            step.slowdown.release = _release_near(view, key, step.slowdown.between)
        step.points = _points(shown, width) if with_points else None
        steps.append(step)
    steps.sort(key=lambda s: (not s.slower_since, -s.count * (s.median_ms or 0), s.node))
    about = tally.coverage(since, view.complete_since().steps if is_counted(view, key) else now)
    about["resolutionMs"] = resolution * HOUR_MS
    return steps, about | ({"pointMs": width * HOUR_MS} if with_points else {})


def slowdown_of(node: str, history: StepHistory) -> tuple[int, Slowdown] | None:
    if node == OTHER or not (found := _slower_by_hour(history) or _slower_by_day(history)):
        return None
    (changed, between), hours = found, history.tallies
    before = tally.total(own for h, own in hours.items() if changed - HOURS_COMPARED <= h < changed)
    after = tally.total(own for hour, own in hours.items() if hour >= changed)
    return changed * HOUR_MS, Slowdown(
        Figures(*_figures(before)), Figures(*_figures(after)), between
    )


def _slower_by_hour(history: StepHistory) -> tuple[int, tuple[int, int]] | None:
    """The first slow hour, and the times between which the change may have come."""
    durations = {h: own.durations for h, own in history.tallies.items() if h not in history.days}
    if (changed := slower_since(durations)) is None:
        return None
    last_quick = max(hour for hour in durations if hour < changed)
    return changed, ((last_quick + 1) * HOUR_MS - _NEAR_MS, changed * HOUR_MS + _NEAR_MS)


def _slower_by_day(history: StepHistory) -> tuple[int, tuple[int, int]] | None:
    """The same for a change that lies among merged days: whole days are compared instead."""
    if not history.days or max(history.days) <= max(history.tallies) - HOURS_COMPARED:
        return None
    durations = {day: own.durations for day, own in _summed(history.tallies, 24).items()}
    if (changed := slower_since(durations)) is None:
        return None
    last_quick = max(day for day in durations if day < changed)
    return changed, (last_quick * HOUR_MS, (changed + 24) * HOUR_MS)


def step_histories(view: CountView, key: str, period: Period) -> dict[str, StepHistory]:
    _, first, last = tally.quarters_of(period)
    times = [Quarters(span, first - first % span, last) for span in (HOUR_SPAN, DAY_SPAN)]
    return histories_in(view.cells("steps", [key], times))


def histories_in(cells: Iterable[tuple[Cell, Tally]]) -> dict[str, StepHistory]:
    found: defaultdict[str, StepHistory] = defaultdict(lambda: StepHistory({}, set()))
    for cell, own in cells:
        found[cell.name].tallies[hour := cell.quarter // HOUR_SPAN] = own
        if cell.span == DAY_SPAN:
            found[cell.name].days.add(hour)
    return found


def _figures(own: Tally) -> tuple[int, int, float | None, float | None]:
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
    """In parts of that many hours, in order."""
    parts = defaultdict(list)
    for hour, own in sorted(hours.items()):
        parts[hour - hour % width].append(own)
    return {hour: tally.total(own) for hour, own in parts.items()}


def _release_near(view: CountView, key: str, near: tuple[int, int]) -> str | None:
    """The latest that was first seen then, unless no other was seen before it."""
    first_seen: dict[str, int] = {}
    for cell, _ in sorted(view.cells("releases", [key], [tally.quarters_of((None, near[1]))])):
        first_seen.setdefault(cell.name, cell.quarter * QUARTER_MS)
    new = [name for name, at in list(first_seen.items())[1:] if at >= near[0] and name != OTHER]
    return new[-1] if new else None
