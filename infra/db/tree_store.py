"""The queries that pin trees, and that take them out of the log."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from domain.log.ports import Mark, StoredTree
from projections.runs.removal import hide_trees
from projections.sql import Access, Database, Session
from projections.tree.loading import load_descendants


@contextmanager
def open_tree_store(database: Database, access: Access) -> Iterator["SqlTreeStore"]:
    with database.session(access) as session:
        yield SqlTreeStore(session)


class SqlTreeStore:
    def __init__(self, session: Session) -> None:
        self._session = session

    def tree_of(self, run_id: str) -> StoredTree | None:
        rows = self._session.rows("tree_of_run", run_id=run_id)
        return next((StoredTree(i, runs, bool(pinned)) for i, runs, pinned in rows), None)

    def runs_below(self, run_id: str) -> int:
        below = load_descendants(self._session, [run_id])
        return sum(head.status is not None and head.id != run_id for head in below)

    def pinned_runs(self) -> int:
        return int(self._session.rows("pinned_runs")[0][0])

    def pin_of(self, run_id: str) -> Mark | None:
        return self._mark("pin_of_run", run_id)

    def set_pin(self, tree: StoredTree, pin: Mark | None) -> None:
        self._session.rows("delete_pins", ids=[tree.id])
        if pin:
            self._session.start("add_pin", [(tree.id, pin.by, pin.at, pin.reason)])

    def erasure_of(self, run_id: str) -> Mark | None:
        return self._mark("erasure_of_run", run_id)

    def erase(self, tree: StoredTree, erasure: Mark) -> list[str]:
        self.set_pin(tree, None)
        run_ids = hide_trees(self._session, [tree.id], "erasing")
        self._add_erasures(run_ids, erasure)
        # Readers of the counts wait for the projector to take this, and it deletes before it does.
        sql = "INSERT INTO pending_runs (record_ids, node_ids, at) ROWS(text, text, float8)"
        self._session.start(sql, [("", "", float(erasure.at))])
        return run_ids

    def erase_unknown(self, run_id: str, erasure: Mark) -> None:
        self._add_erasures([run_id], erasure)
        self._session.start("add_erased_members", [(run_id, "erased", "", 0.0, 0, 0, 0)])

    def blocked(self, run_ids: Collection[str], erased_since: float) -> dict[str, Mark]:
        self._session.rows("unblock_ids", ids=list(run_ids), before=int(erased_since))
        rows = self._session.rows("blocked_ids", ids=list(run_ids))
        return {run_id: Mark(*erasure) for run_id, *erasure in rows}

    def _add_erasures(self, run_ids: list[str], erasure: Mark) -> None:
        marks = [(run_id, erasure.by, erasure.at, erasure.reason) for run_id in run_ids]
        self._session.start("add_erasures", marks)

    def _mark(self, query: str, run_id: str) -> Mark | None:
        rows = self._session.rows(query, run_id=run_id)
        return Mark(*rows[0]) if rows else None
