"""The queries that pin trees, and that take them out of the log."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from domain.batching import batches
from domain.log.members import BYTES_A_SLICE, NODES_A_SLICE, HiddenRun, MemberState
from domain.log.ports import Mark, StoredTree
from projections.sql import Access, Database, Session
from projections.tree.loading import load_descendants

_NODE_TABLES = ("nodes", "earlier_entries")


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
        run_ids = self.hide_trees([tree.id], "erasing")
        self._add_erasures(run_ids, erasure)
        # Readers of the counts wait for the projector to take this, and it deletes before it does.
        self._session.start("add_pending", [("", "", float(erasure.at))])
        return run_ids

    def erase_unknown(self, run_id: str, erasure: Mark) -> None:
        self._add_erasures([run_id], erasure)
        self._session.start("add_erased_members", [(run_id, "erased", "", 0.0, 0, 0, 0)])

    def blocked(self, run_ids: Collection[str], erased_since: float) -> dict[str, Mark]:
        self._session.rows("unblock_ids", ids=list(run_ids), before=int(erased_since))
        rows = self._session.rows("blocked_ids", ids=list(run_ids))
        return {run_id: Mark(*erasure) for run_id, *erasure in rows}

    def hide_trees(self, tree_ids: list[str], state: MemberState) -> list[str]:
        """Hide the trees at once, however large their entries are. Gives their runs' ids."""
        removed = self._session.rows("delete_trees", ids=tree_ids)
        self._session.rows("delete_tree_changes", ids=tree_ids)
        self._session.rows("count_removed", runs=sum(runs for (runs,) in removed))
        return [i for (i,) in self._session.rows("hide_trees", ids=tree_ids, state=state)]

    def hide_part(self, run_ids: list[str]) -> None:
        """Prune some runs of one tree. Their parents that stay say how many they lost."""
        [(tree_id, *_)] = self._session.rows("tree_of_run", run_id=run_ids[0])
        runs = sum(records > 0 for (records,) in self._session.rows("hide_members", ids=run_ids))
        self._session.rows("count_removed", runs=runs)
        self._session.rows("count_pruned_children", ids=run_ids)
        self._session.start("upsert_trees", [(tree_id, -runs, 1, new_stamp())])
        self._unlink(run_ids)

    def hidden_among(self, run_ids: Collection[str], state: MemberState) -> list[HiddenRun]:
        rows = self._session.rows("hidden_among", ids=list(run_ids), state=state)
        return list(map(HiddenRun._make, rows))

    def delete_slice(self, runs: Sequence[HiddenRun]) -> bool:
        """Delete these runs, or some nodes of a large one. Whether the runs are gone."""
        if runs[0].most_bytes > BYTES_A_SLICE and self._delete_some_nodes(runs[0].id):
            return False
        ids = [run.id for run in runs]
        for table in _NODE_TABLES:
            self._session.rows(f"DELETE FROM {table} WHERE run_id IN :ids", ids=ids)
        self._session.rows("delete_runs", ids=ids)
        # The id may be used again, and must then not lead to what is left of this tree.
        self._unlink(ids)
        if pruned := [run.id for run in runs if run.state == "pruning"]:
            self._session.rows("DELETE FROM members WHERE run_id IN :ids", ids=pruned)
        if erased := [run.id for run in runs if run.state == "erasing"]:
            self._session.rows("mark_erased", ids=erased)
            self._session.rows("set_journal_due", due=1)
        return True

    def _delete_some_nodes(self, run_id: str) -> bool:
        """Whether it had any left."""
        for table in _NODE_TABLES:
            sql = f"SELECT seq, length(entry) FROM {table} WHERE run_id = :id ORDER BY seq LIMIT :n"
            if rows := self._session.rows(sql, id=run_id, n=NODES_A_SLICE):
                seq, _ = next(batches(rows, lambda row: int(row[1]), BYTES_A_SLICE))[-1]
                sql = f"DELETE FROM {table} WHERE run_id = :id AND seq <= :seq"
                self._session.rows(sql, id=run_id, seq=seq)
                return True
        return False

    def _unlink(self, run_ids: list[str]) -> None:
        for query in ("unlink_nodes", "unlink_earlier_entries", "unlink_runs"):
            self._session.rows(query, ids=run_ids)

    def _add_erasures(self, run_ids: list[str], erasure: Mark) -> None:
        marks = [(run_id, erasure.by, erasure.at, erasure.reason) for run_id in run_ids]
        self._session.start("add_erasures", marks)

    def _mark(self, query: str, run_id: str) -> Mark | None:
        rows = self._session.rows(query, run_id=run_id)
        return Mark(*rows[0]) if rows else None


def new_stamp() -> int:
    """A tree's version number comes again after a failover loses commits. Its stamp does not."""
    return int.from_bytes(os.urandom(7))
