"""What the projector reads."""

from collections.abc import Collection, Iterable, Sequence

from domain.batching import batches
from domain.log.members import HiddenRun
from infra.db.count_view import cell_and_tally, cells_at
from projections.counts.counted import Counted, decode
from projections.counts.tally import Cell, Series, Tally
from projections.projector.ports import (
    Fingerprint,
    KeptRun,
    PendingCommit,
    State,
)
from projections.sql import Session

# The projector chooses its next step among this many commits, or about 5,000 ids.
_PENDING_ROWS = 5000
_PENDING_LENGTH = 100_000


class SqlSnapshot:
    def __init__(self, session: Session) -> None:
        self.session = self._session = session

    def state(self) -> State:
        return State._make(self._session.rows("projector_state")[0])

    def pending(self) -> tuple[list[PendingCommit], bool]:
        sizes = self._session.rows("pending_sizes", limit=_PENDING_ROWS)
        ids = [row[0] for row in next(batches(sizes, lambda row: int(row[1]), _PENDING_LENGTH), [])]
        rows = self._session.rows("pending_at", ids=ids)
        commits = [PendingCommit(i, _ids([records]), _ids([nodes])) for i, records, nodes in rows]
        return commits, len(ids) < len(sizes) or len(ids) == _PENDING_ROWS

    def pending_ids(self) -> set[str]:
        return _ids(ids for row in self._session.rows("all_pending") for ids in row)

    def counted(self, run_ids: Collection[str]) -> dict[str, list[Counted]]:
        rows = self._session.rows("counted_of_runs", ids=list(run_ids))
        return {run_id: decode(text) for run_id, text in rows}

    def cells_at(self, cells: Sequence[Cell]) -> dict[Cell, Tally]:
        return cells_at(self._session, cells)

    def counted_workflows(self, keys: Collection[str]) -> dict[str, bool]:
        return {k: bool(has) for k, has in self._session.rows("counted_workflows", keys=list(keys))}

    def workflow_totals(self) -> tuple[int, int]:
        [(apart, with_metric)] = self._session.rows("counted_workflow_total")
        return apart, with_metric

    def name_total(self, series: Series, key: str) -> int:
        return int(self._session.rows("name_total", series=series, key=key)[0][0])

    def first_seen(self, group_ids: Collection[str]) -> dict[str, float]:
        return dict(self._session.rows("groups_first_seen", ids=list(group_ids)))

    def pruned_among(self, fingerprints: Sequence[Fingerprint]) -> set[Fingerprint]:
        return set(map(Fingerprint._make, self._session.start("pruned_among", fingerprints)()))

    def hidden_runs(self, limit: int) -> list[HiddenRun]:
        return list(map(HiddenRun._make, self._session.rows("hidden_members", limit=limit)))

    def member_total(self) -> int:
        return int(self._session.rows("member_total")[0][0])

    def tree_versions(self) -> dict[str, int]:
        return dict(self._session.rows("tree_versions"))

    def kept_runs(self, tree_ids: list[str]) -> list[KeptRun]:
        return list(map(KeptRun._make, self._session.rows("kept_members", ids=tree_ids)))

    def links_of_tree(self, tree_id: str) -> list[tuple[str, str]]:
        return self._session.rows("links_of_tree", tree_id=tree_id)

    def failure_kinds(self, run_ids: list[str]) -> list[tuple[str, str]]:
        return self._session.rows("failure_kinds", ids=run_ids)

    def pinned_trees(self) -> set[str]:
        return {tree_id for (tree_id,) in self._session.rows("pinned_trees")}

    def stored_sizes(self, run_ids: Collection[str]) -> dict[str, int]:
        return dict(self._session.rows("stored_sizes", ids=list(run_ids)))

    def stale_cells(self, before: float, limit: int) -> list[Cell]:
        return list(map(Cell._make, self._session.rows("stale_cells", before=before, limit=limit)))

    def surplus_groups(self, kept: int, limit: int) -> tuple[dict[str, float], list[Cell]]:
        last_seen: dict[str, float] = dict(
            self._session.rows("surplus_groups", kept=kept, limit=limit)
        )
        cells = self._session.rows("cells_of_groups", ids=list(last_seen)) if last_seen else []
        return last_seen, [cell_and_tally(row)[0] for row in cells]


def _ids(lists: Iterable[str]) -> set[str]:
    return set("\n".join(lists).split("\n")) - {""}
