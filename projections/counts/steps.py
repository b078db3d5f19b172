"""How long each kind of step takes in a workflow, and which has got slower."""

from collections import defaultdict

import msgspec

from domain import histogram
from domain.slowdown import HOURS_COMPARED, slower_since
from domain.text import column_text
from projections.counts import tally
from projections.counts.ports import CountView, is_counted
from projections.counts.tally import (
    HOUR_MS,
    HOUR_SPAN,
    OTHER,
    QUARTER_MS,
    Period,
    Quarters,
    Tally,
)

_NEAR_MS = 3 * HOUR_MS
_MOST_POINTS = 200

ByHour = dict[int, Tally]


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
    """Those that got slower first, and then by the time they take. The period is whole hours."""
    key, (since, until) = tally.workflow_key(column_text(workflow)), period
    first, end = (since or 0) // HOUR_MS, now if until is None else until
    # Whether a step got slower is judged on the same two weeks, however short the period is.
    compared_from = min(first, int(min(end, now)) // HOUR_MS - HOURS_COMPARED)
    hours_of = by_hour(view, key, (compared_from * HOUR_MS, until))
    numbers = [hour for hours in hours_of.values() for hour in hours if hour >= first]
    width = -(-(max(numbers, default=0) - min(numbers, default=0) + 1) // _MOST_POINTS)

    steps = []
    for node, hours in hours_of.items():
        if not (shown := {hour: own for hour, own in hours.items() if hour >= first}):
            continue
        step = Step(*_figures(tally.total(shown.values())), node, None)
        if found := slowdown_of(node, hours):
            step.slower_since, step.slowdown = found
            step.slowdown.release = _release_near(view, key, step.slowdown.between)
        step.points = _points(shown, width) if with_points else None
        steps.append(step)
    steps.sort(key=lambda s: (not s.slower_since, -s.count * (s.median_ms or 0), s.node))
    about = tally.coverage(since, view.complete_since().steps if is_counted(view, key) else now)
    return steps, about | ({"pointMs": width * HOUR_MS} if with_points else {})


def slowdown_of(node: str, hours: ByHour) -> tuple[int, Slowdown] | None:
    durations = {hour: own.durations for hour, own in hours.items()}
    if node == OTHER or (changed := slower_since(durations)) is None:
        return None
    before = tally.total(own for h, own in hours.items() if changed - HOURS_COMPARED <= h < changed)
    after = tally.total(own for hour, own in hours.items() if hour >= changed)
    last_quick = max(hour for hour in hours if hour < changed)
    between = (last_quick + 1) * HOUR_MS - _NEAR_MS, changed * HOUR_MS + _NEAR_MS
    return changed * HOUR_MS, Slowdown(
        Figures(*_figures(before)), Figures(*_figures(after)), between
    )


def _hours_of(period: Period) -> Quarters:
    _, first, last = tally.quarters_of(period)
    return Quarters(HOUR_SPAN, first - first % HOUR_SPAN, last - last % HOUR_SPAN + HOUR_SPAN - 1)


def by_hour(view: CountView, key: str, period: Period) -> dict[str, ByHour]:
    found: defaultdict[str, ByHour] = defaultdict(dict)
    for cell, own in view.cells("steps", [key], [_hours_of(period)]):
        found[cell.name][cell.quarter // HOUR_SPAN] = own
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
    parts = defaultdict(list)
    for hour, own in sorted(hours.items()):
        parts[hour - hour % width].append(own)
    return [Point(*_figures(tally.total(own)), hour * HOUR_MS) for hour, own in parts.items()]


def _release_near(view: CountView, key: str, near: tuple[int, int]) -> str | None:
    """The latest that was first seen then, unless no other was seen before it."""
    first_seen: dict[str, int] = {}
    for cell, _ in sorted(view.cells("releases", [key], [tally.quarters_of((None, near[1]))])):
        first_seen.setdefault(cell.name, cell.quarter * QUARTER_MS)
    new = [name for name, at in list(first_seen.items())[1:] if at >= near[0] and name != OTHER]
    return new[-1] if new else None
