"""How each workflow fared in a period, pruned runs included."""

from collections import defaultdict

from domain import histogram
from projections.counts import tally
from projections.counts.counted import changed, difference
from projections.counts.ports import CountView
from projections.counts.tally import Cell, Period, Series, Tally

LISTED_NODES = 5

_MOST_READ_AT_AN_END = 1000


def workflow_figures(view: CountView, period: Period, now: float) -> dict[str, object]:
    """Those that failed most come first."""
    keys, times = view.workflow_keys(), tally.fewest_cells(period)
    outside = _counted_outside(view, period)

    def totals(series: Series) -> dict[tuple[str, str], Tally]:
        found = tally.totals(view.cells(series, keys, times))
        for cell, change in outside:
            if cell.series == series and (place := (cell.key, cell.name)) in found:
                found[place] = changed(found[place], change)
        return found

    failing = defaultdict(list)
    for (key, node), own in sorted(totals("failing").items(), key=_most_failed_first):
        if own.failed:
            failing[key].append({"node": node, "failures": own.failed})
    items = [
        _figures(key, runs) | {"failingNodes": failing[key][:LISTED_NODES]}
        for (key, _), runs in sorted(totals("runs").items(), key=_most_failed_first)
        if runs.done or runs.failed or runs.cancelled or runs.running
    ]
    complete_since = view.complete_since().runs if len(keys) < tally.MAX_WORKFLOWS else now
    return {"items": items, **tally.coverage(period[0], complete_since)}


def _counted_outside(view: CountView, period: Period) -> list[tuple[Cell, Tally]]:
    """Counts are by the quarter of an hour. Kept runs show what to take from those at the ends."""
    attempts = [
        attempt
        for since, before in tally.margins(period)
        for attempt in view.counted_between(since, before, _MOST_READ_AT_AN_END)
        if since <= attempt.start < before
    ]
    _, first, last = tally.quarters_of(period)
    return [
        (cell, change)
        for cell, change in difference((), attempts).items()
        if cell.span == tally.QUARTER_SPAN and first <= cell.quarter <= last
    ]


def _most_failed_first(item: tuple[tuple[str, str], Tally]) -> tuple[int, tuple[str, str]]:
    place, own = item
    return own.handled - own.failed, place


def _figures(key: str, runs: Tally) -> dict[str, object]:
    unhandled = runs.failed - runs.handled
    return {
        "workflow": tally.workflow_of(key),
        "total": runs.running + runs.done + runs.failed + runs.cancelled,
        "running": runs.running,
        "done": runs.done,
        "failed": runs.failed + runs.cancelled,
        "cancelled": runs.cancelled,
        "handled": runs.handled,
        "kept": runs.kept,
        "keptFailed": runs.kept_failed,
        "failureRate": unhandled / (runs.done + unhandled) if runs.done + unhandled else None,
        "timed": sum(histogram.counts_of(runs.durations)),
        "medianMs": histogram.median(runs.durations),
        "p95Ms": histogram.percentile(runs.durations, 95),
    }
