"""The queries that change the counts."""

from collections.abc import Collection, Sequence

import msgspec

from infra.db.count_view import cell_and_tally, cells_at
from projections.counts import tally
from projections.counts.ports import GroupTotal, LastRun, SlowStep
from projections.counts.tally import Cell, Tally
from projections.projector.ports import CellChanges, Fingerprint
from projections.sql import Session


class SqlCountStore:
    def __init__(self, session: Session, now: float) -> None:
        self._session = session
        self._now = float(now)

    def cells_at(self, cells: Sequence[Cell]) -> dict[Cell, Tally]:
        return cells_at(self._session, cells)

    def change_cells(self, changes: CellChanges) -> None:
        self._session.start("put_cells", changes.filled)
        self._session.start("delete_cells", changes.emptied)

    def add_to_workflows(self, rows: Sequence[tuple[str, bool, Sequence[int]]]) -> None:
        values = [(key, int(has_metric), *counts, self._now) for key, has_metric, counts in rows]
        self._session.start("add_to_workflows", values)

    def add_to_groups(self, totals: Sequence[GroupTotal]) -> None:
        self._session.start("add_to_groups", [(*total, self._now) for total in totals])
        if not_grown := [total.id for total in totals if total.failures <= 0]:
            self._session.rows("delete_empty_groups", ids=not_grown)

    def former_groups(self, group_ids: Collection[str]) -> list[tuple[GroupTotal, bool]]:
        rows = self._session.rows("former_groups", ids=list(group_ids))
        return [(GroupTotal._make(row[:-1]), bool(row[-1])) for row in rows]

    def cells_of_group(self, group_id: str) -> dict[Cell, Tally]:
        return dict(map(cell_and_tally, self._session.rows("cells_of_groups", ids=[group_id])))

    def delete_groups(self, group_ids: Collection[str]) -> None:
        self._session.rows("delete_groups", ids=list(group_ids))

    def note_returns(self, failures: Sequence[tuple[str, float]]) -> None:
        self._session.start("note_returns", failures)

    def set_slowest_step(self, key: str, step: SlowStep | None) -> None:
        text = msgspec.json.encode(step).decode() if step else ""
        self._session.rows("set_slowest_step", key=key, step=text)

    def add_last_runs(self, runs: Sequence[LastRun]) -> None:
        self._session.start("add_last_runs", runs)

    def add_fingerprints(self, fingerprints: Sequence[Fingerprint]) -> None:
        if fingerprints:
            [(last,)] = self._session.rows("last_fingerprint")
            rows = [(n, *each, int(self._now)) for n, each in enumerate(fingerprints, last + 1)]
            self._session.start("add_fingerprints", rows)
            surplus = last + len(rows) - tally.MAX_FINGERPRINTS
            self._session.rows("delete_fingerprints", through=surplus)

    def expire_fingerprints(self, before: float, limit: int) -> bool:
        return bool(self._session.rows("expire_fingerprints", before=int(before), limit=limit))

    def note_size(self, size: int) -> None:
        self._session.rows("note_counts_size", size=size)

    def mark_lost(self, runs_before: float, errors_before: float) -> None:
        self._session.rows("mark_counts_lost", runs=runs_before, errors=errors_before)

    def expire(self, before: float, last_runs: int) -> None:
        self._session.rows("expire_groups", before=before)
        self._session.rows("expire_workflows", before=before)
        self._session.rows("expire_error_marks", now=self._now)
        self._session.rows("expire_last_runs", kept=last_runs)
