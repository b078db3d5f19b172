"""What the stored counts become. Only the projector changes them, so this needs no lock."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from domain import histogram
from projections.counts import tally
from projections.counts.counted import WHILE_KEPT, Count, Counted, changed, into_merged_days
from projections.counts.tally import ALL_TIME, MOST_NAMES, OTHER, OUTCOMES, Cell, Series, Tally
from projections.projector.attempt import fingerprint
from projections.projector.ports import CellChanges, CellView, Fingerprint, Snapshot

ByRun = Mapping[str, list[Counted]]


def cell_changes(view: CellView, changes: Mapping[Cell, Tally], now: float) -> CellChanges:
    days = {tally.day_cell(cell) for cell in changes if cell.span == tally.HOUR_SPAN}
    stored, found = view.cells_at([*changes, *days]), CellChanges([], [])
    for cell, change in into_merged_days(changes, stored).items():
        if any(after := changed(stored.get(cell, Tally()), change)):
            grew_at = float(now if max(change) > 0 else 0)  # Pruning makes no count last longer.
            found.filled.append(cell_row(cell, after, grew_at))
        else:
            found.emptied.append(cell)
    return found


def cell_row(cell: Cell, own: Tally, grew_at: float) -> tuple[object, ...]:
    return *cell, *own[:-1], histogram.pack(own.durations), grew_at


def attempts_in(runs: ByRun) -> Iterator[Counted]:
    return (attempt for attempts in runs.values() for attempt in attempts)


def taken_on_deletion(runs: ByRun, erased: Collection[str] = ()) -> Iterator[Counted]:
    """They stay counted, though no longer as kept. An erased run takes the names it gave along."""
    for run_id, attempts in runs.items():
        named = MOST_NAMES if run_id in erased else ()
        for attempt in attempts:
            counts = [c for c in attempt.counts if c.field in WHILE_KEPT or c.series in named]
            yield attempt._replace(counts=counts)


def fingerprints_of(runs: ByRun) -> list[Fingerprint]:
    """An attempt that had not ended was not counted, and may yet be."""
    return [
        fingerprint(run_id, attempt.start)
        for run_id, attempts in runs.items()
        for attempt in attempts
        if attempt.outcome in OUTCOMES
    ]


def admit_workflows(view: Snapshot, keys: set[str]) -> dict[str, bool]:
    """The workflows that are counted apart, and whether each has a metric."""
    known = view.counted_workflows(keys)
    if newcomers := sorted(keys - known.keys()):
        apart, with_metric = view.workflow_totals()
        for number, key in enumerate(newcomers[: max(tally.MAX_WORKFLOWS - apart, 0)]):
            known[key] = with_metric + number < tally.MAX_WORKFLOWS_IN_METRICS
    return known


def bound_names(view: Snapshot, attempts: Iterable[Counted]) -> None:
    """Rename to OTHER, in place, what a workflow has no room to count by name."""
    attempts = list(attempts)
    names = dict.fromkeys(
        (c.series, a.key, c.name) for a in attempts for c in a.counts if c.series in MOST_NAMES
    )
    listed = view.cells_at([Cell(series, key, ALL_TIME, 0, name) for series, key, name in names])
    known = {(cell.series, cell.key, cell.name) for cell in listed}
    newcomers: defaultdict[tuple[Series, str], list[str]] = defaultdict(list)
    for series, key, name in (name for name in names if name not in known):
        newcomers[series, key].append(name)
    refused = {
        (series, key, name)
        for (series, key), own in newcomers.items()
        for name in own[max(MOST_NAMES[series] - view.name_total(series, key), 0) :]
    }
    for attempt in attempts if refused else ():
        merged: defaultdict[Count, int] = defaultdict(int)
        for count in attempt.counts:
            name = OTHER if (count.series, attempt.key, count.name) in refused else count.name
            merged[count._replace(name=name, times=0)] += count.times
        attempt.counts[:] = [count._replace(times=times) for count, times in merged.items()]
