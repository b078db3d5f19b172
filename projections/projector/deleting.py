"""Deleting what is pruned, erased or expired, a slice at a time, so that commits get in between."""

from collections.abc import Iterator

from domain.batching import batches
from domain.log.erasure import BLOCKED_FOR_MS, ERASURES_LAST_MS
from projections.counts import tally
from projections.counts.counted import difference
from projections.counts.tally import COUNTS_LAST_MS, QUARTER_MS, Cell
from projections.projector import cells
from projections.projector.ports import CellChanges, HiddenRun, ProjectorStore

_RUNS_A_SLICE = 250
_BYTES_A_SLICE = 1024 * 1024
_BYTES_A_ROW = 500  # What a row costs beyond its bytes.
_CELLS_A_SLICE = 500
_CELLS_A_READ = 20_000
_FINGERPRINTS_A_SLICE = 5000
_MAX_LAST_RUNS = 30_000


def delete_hidden(store: ProjectorStore, now: float) -> Iterator[None]:
    """Delete the runs that are pruned or erased. It yields between transactions."""
    while True:
        with store.snapshot() as view:
            hidden = view.hidden_runs(_RUNS_A_SLICE)
            if not (runs := next(batches(hidden, _most_bytes, _BYTES_A_SLICE), [])):
                return
            counted = view.counted([run.id for run in runs])
            taken = cells.taken_on_deletion(counted, {run.id for run in runs if run.is_erased})
            changes = cells.cell_changes(view, difference((), taken), now)
        fingerprints, is_large = (
            cells.fingerprints_of(counted),
            _most_bytes(runs[0]) > _BYTES_A_SLICE,
        )
        with store.write(lock_out_commits=True) as writing:
            writing.delete_summaries(counted)
            writing.counts.change_cells(changes)
            writing.counts.add_fingerprints(fingerprints)
            most_nodes = _BYTES_A_SLICE // _BYTES_A_ROW
            if not (is_large and writing.delete_some_nodes(runs[0].id, most_nodes, _BYTES_A_SLICE)):
                writing.delete_runs(runs)
        yield


def expire(store: ProjectorStore, now: float) -> Iterator[None]:
    """Drop the counts and erasures whose time is over. It yields between transactions."""
    before = now - COUNTS_LAST_MS
    while True:
        with store.snapshot() as view:
            stale = view.stale_cells(before, _CELLS_A_READ)
        if not stale:
            break
        runs, errors = (
            min(_end_of([c for c in stale if c.series == series]), before + QUARTER_MS)
            for series in ("runs", "errors")
        )
        yield from _delete_cells(store, stale, runs, errors)
    while True:
        with store.write() as writing:
            if not writing.counts.expire_fingerprints(before, _FINGERPRINTS_A_SLICE):
                break
        yield
    with store.write() as writing:
        writing.counts.expire(before, _MAX_LAST_RUNS)
    with store.write(lock_out_commits=True) as writing:
        writing.expire_erasures(now - BLOCKED_FOR_MS, now - ERASURES_LAST_MS)


def drop_surplus_groups(store: ProjectorStore) -> Iterator[None]:
    while True:
        with store.snapshot() as view:
            last_seen, theirs = view.surplus_groups(tally.MAX_GROUPS, _CELLS_A_SLICE)
        if not last_seen:
            return
        yield from _delete_cells(store, theirs, 0.0, max(last_seen.values()) + 1)
        with store.write() as writing:
            writing.counts.delete_groups(last_seen)


def _delete_cells(
    store: ProjectorStore, stale: list[Cell], runs_before: float, errors_before: float
) -> Iterator[None]:
    for part in batches(stale, lambda _: 1, _CELLS_A_SLICE):
        with store.write() as writing:
            writing.counts.mark_lost(runs_before, errors_before)
            writing.counts.change_cells(CellChanges([], part))
    yield


def _end_of(stale: list[Cell]) -> float:
    quarters = (cell.quarter + 1 for cell in stale if cell.span == tally.QUARTER_SPAN)
    return float(max(quarters, default=0) * QUARTER_MS)


def _most_bytes(run: HiddenRun) -> int:
    return (run.last_seq + 1) * (run.largest_entry + _BYTES_A_ROW)
