"""Deleting what is pruned, erased or expired, a slice at a time, so that commits get in between."""

from collections.abc import Iterator

from domain.batching import batches
from domain.log.erasure import BLOCKED_FOR_MS, ERASURES_LAST_MS
from projections.counts import tally
from projections.counts.tally import COUNTS_LAST_MS, QUARTER_MS, Cell
from projections.projector.counting import count_as_deleted
from projections.projector.ports import HiddenRun, ProjectorStore, Transaction

RUNS_A_SLICE = 250
MAX_FINGERPRINTS = 2_000_000

_BYTES_A_SLICE = 1024 * 1024
_BYTES_A_ROW = 500  # What a row costs beyond its bytes.
_CELLS_A_SLICE = 500
_CELLS_A_READ = 20_000
_MAX_LAST_RUNS = 30_000


def delete_slice(store: Transaction, now: float) -> bool:
    """Delete some of the hidden runs. Whether more may be left."""
    hidden = store.hidden_runs(RUNS_A_SLICE + 1)
    runs = next(batches(hidden[:RUNS_A_SLICE], _most_bytes, _BYTES_A_SLICE), [])
    if not runs:
        return False
    erased = {run.id for run in runs if run.is_erased}
    count_as_deleted(store.counts, store.take_summaries([run.id for run in runs]), erased, now)
    if _most_bytes(runs[0]) > _BYTES_A_SLICE and store.delete_some_nodes(
        runs[0].id, _BYTES_A_SLICE // _BYTES_A_ROW, _BYTES_A_SLICE
    ):
        return True
    store.delete_runs(runs)
    return len(runs) < len(hidden)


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
    with store.write() as writing:
        writing.counts.expire(before, MAX_FINGERPRINTS, _MAX_LAST_RUNS)
    with store.write(lock_out_commits=True) as writing:
        writing.expire_erasures(now - BLOCKED_FOR_MS, now - ERASURES_LAST_MS)


def drop_surplus_groups(store: ProjectorStore) -> Iterator[None]:
    while True:
        with store.snapshot() as view:
            last_seen, cells = view.surplus_groups(tally.MAX_GROUPS, _CELLS_A_SLICE)
        if not last_seen:
            return
        yield from _delete_cells(store, cells, 0.0, max(last_seen.values()) + 1)
        with store.write() as writing:
            writing.counts.delete_groups(last_seen)


def _delete_cells(
    store: ProjectorStore, cells: list[Cell], runs_before: float, errors_before: float
) -> Iterator[None]:
    for part in batches(cells, lambda _: 1, _CELLS_A_SLICE):
        with store.write() as writing:
            writing.counts.mark_lost(runs_before, errors_before)
            writing.counts.delete_cells(part)
    yield


def _end_of(cells: list[Cell]) -> float:
    quarters = (cell.quarter + 1 for cell in cells if cell.span == tally.SHORT_SPAN)
    return float(max(quarters, default=0) * QUARTER_MS)


def _most_bytes(run: HiddenRun) -> int:
    return (run.last_seq + 1) * (run.largest_entry + _BYTES_A_ROW)
