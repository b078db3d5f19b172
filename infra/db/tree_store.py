"""The queries that pin trees, and that take them out of the log."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from domain.log.ports import Mark, StoredTree
from infra.db.database import Access, Database, Session
from infra.db.tree_view import SqlTreeView

# In `members`, the tree_id of a run that takes no commits. The SQL files spell these out too.
DELETING = "-"  # It was pruned or erased, and the projector has yet to delete its entries.
ERASED = ""  # It has none left, and is blocked for a day.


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
        below = SqlTreeView(self._session).descendants([run_id])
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
        run_ids = self.remove([tree.id], float(erasure.at))
        self._add_erasures(run_ids, erasure)
        return run_ids

    def erase_unknown(self, run_id: str, erasure: Mark) -> None:
        self._add_erasures([run_id], erasure)
        self._session.start("upsert_members", [(run_id, ERASED, float(erasure.at), 0, 0, 0)])

    def blocked(self, run_ids: Collection[str], erased_since: float) -> dict[str, Mark | None]:
        self._session.rows("unblock_ids", ids=list(run_ids), before=erased_since)
        rows = self._session.rows("blocked_ids", ids=list(run_ids))
        return {i: None if by is None else Mark(by, at, reason) for i, by, at, reason in rows}

    def remove(self, tree_ids: list[str], now: float) -> list[str]:
        """Hide the trees at once, however large their entries are. Gives their runs' ids."""
        removed = self._session.rows("delete_trees", ids=tree_ids)
        self._session.rows("delete_tree_changes", ids=tree_ids)
        self._session.rows("count_removed", runs=sum(runs for (runs,) in removed))
        # Readers of the counts wait for the projector to take this, and it deletes before it does.
        self._session.start("add_pending", [("", "", now)])
        return [run_id for (run_id,) in self._session.rows("hide_members", ids=tree_ids, now=now)]

    def _add_erasures(self, run_ids: list[str], erasure: Mark) -> None:
        marks = [(run_id, erasure.by, erasure.at, erasure.reason) for run_id in run_ids]
        self._session.start("add_erasures", marks)

    def _mark(self, query: str, run_id: str) -> Mark | None:
        rows = self._session.rows(query, run_id=run_id)
        return Mark(*rows[0]) if rows else None
