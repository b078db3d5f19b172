"""Deleting what is pruned, erased or expired, a slice at a time, so that commits get in between."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from domain.batching import batches
from domain.log.erasure import BLOCKED_FOR_MS, ERASURES_LAST_MS
from domain.log.members import first_slice
from projections.counts import tally
from projections.counts.counted import difference
from projections.counts.tally import COUNTS_LAST_MS, QUARTER_MS, Cell
from projections.projector import cells
from projections.projector.ports import (
    CellChanges,
    Fingerprint,
    ProjectorStore,
    Snapshot,
    Transaction,
)
from projections.runs.removal import delete_slice, hidden_among

_RUNS_A_SLICE = 250
_CELLS_A_SLICE = 500
_CELLS_A_READ = 20_000
_FINGERPRINTS_A_SLICE = 5000
_MAX_LAST_RUNS = 30_000


class Retirement(NamedTuple):
    """What taking some runs out of the log does to their summaries and to the counts."""

    run_ids: list[str]
    changes: CellChanges
    fingerprints: list[Fingerprint]

    def write(self, writing: Transaction) -> None:
        writing.delete_summaries(self.run_ids)
        writing.counts.change_cells(self.changes)
        writing.counts.add_fingerprints(self.fingerprints)


def retirement_of(
    view: Snapshot, run_ids: Collection[str], now: float, erased: Collection[str] = ()
) -> Retirement:
    counted = view.counted(run_ids)
    taken = cells.taken_on_deletion(counted, erased)
    changes = cells.cell_changes(view, difference((), taken), now)
    return Retirement(list(counted), changes, cells.fingerprints_of(counted))


def delete_hidden(store: ProjectorStore, now: float) -> Iterator[None]:
    """Delete the runs that are pruned or erased. It yields between transactions."""
    while True:
        with store.snapshot() as view:
            if not (runs := first_slice(view.hidden_runs(_RUNS_A_SLICE))):
                return
            # Pruning retires a summary as it hides the run. An erasure leaves that to us.
            erased = [run for run in runs if run.state == "erasing"]
            ids = [run.id for run in runs]
            retirement = retirement_of(view, ids, now, {run.id for run in erased})
        with store.write(lock_out_commits=True) as writing:
            retirement.write(writing)
            # A commit may have started a pruned run afresh since the snapshot.
            if runs := erased + hidden_among(writing.session, ids, "pruning"):
                delete_slice(writing.session, runs)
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
