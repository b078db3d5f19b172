"""The queries that pin and erase trees."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from domain.actions import Action
from domain.log.names import Name
from domain.log.ports import Mark, StoredTree
from infra.db.action_store import record_action
from projections.runs.erasure_plans import count_runs_below, stored_trees
from projections.runs.removal import hide_trees
from projections.scope import is_scoped
from projections.sql import Access, Database, Session


@contextmanager
def open_tree_store(database: Database, access: Access) -> Iterator["SqlTreeStore"]:
    with database.session(access) as session:
        yield SqlTreeStore(session)


class SqlTreeStore:
    def __init__(self, session: Session) -> None:
        self._session = session

    def tree_of(self, run_id: str) -> StoredTree | None:
        return self.trees_of([run_id]).get(run_id)

    def trees_of(self, run_ids: Collection[str]) -> dict[str, StoredTree]:
        return stored_trees(self._session, run_ids)

    def runs_below(self, run_id: str) -> int:
        return count_runs_below(self._session, run_id)

    def runs_by_workflow(self, trees: Collection[StoredTree]) -> dict[str, int]:
        sql = """
            SELECT workflow, count(*) FROM members CROSS JOIN runs
            WHERE tree_id IN :ids AND runs.id = run_id GROUP BY workflow
        """
        return dict(self._session.rows(sql, ids=[tree.id for tree in trees]))

    def record(self, action: Action, mark: Mark) -> str:
        return record_action(self._session, action, mark)

    def pinned_runs(self) -> int:
        sql = """
            SELECT CAST(coalesce(sum(runs), 0) AS bigint) FROM trees
            WHERE id IN (SELECT tree_id FROM pins)
        """
        return int(self._session.rows(sql)[0][0])

    def pin_of(self, run_id: str) -> Mark | None:
        sql = """
            SELECT actor, at_ms, reason FROM pins
            WHERE tree_id = (SELECT tree_id FROM members WHERE run_id = :run_id)
            ORDER BY at_ms, actor LIMIT 1
        """
        return self._mark(sql, run_id)

    def set_pin(self, tree: StoredTree, pin: Mark | None) -> None:
        self._session.rows("DELETE FROM pins WHERE tree_id = :id", id=tree.id)
        if pin:
            sql = "INSERT INTO pins (tree_id, actor, at_ms, reason) ROWS(text, text, bigint, text)"
            self._session.start(sql, [(tree.id, pin.by, pin.at, pin.reason)])

    def erasure_of(self, run_id: str) -> Mark | None:
        if is_scoped():  # An erasure does not keep the workflow, so it may be anyone's.
            return None
        sql = """
            SELECT actor, at_ms, reason FROM erasures
            WHERE run_id = :run_id AND NOT EXISTS (
                SELECT 1 FROM members
                WHERE run_id = :run_id AND record_commits > 0 AND state = 'kept'
            )
        """
        return self._mark(sql, run_id)

    def erase(self, trees: Collection[StoredTree], erasure: Mark) -> list[str]:
        tree_ids = [tree.id for tree in trees]
        self._session.rows("DELETE FROM pins WHERE tree_id IN :ids", ids=tree_ids)
        run_ids = hide_trees(self._session, tree_ids, "erasing")
        self._add_erasures(run_ids, erasure)
        self._hold_reads(erasure.at)
        return run_ids

    def erase_names(self, names: Collection[Name], now: float) -> None:
        sql = "INSERT INTO names_to_erase (kind, workflow, name) ROWS(text, text, text)"
        self._session.start(sql, [(name.kind, name.workflow, name.name) for name in names])
        self._hold_reads(now)

    def erase_unknown(self, run_id: str, erasure: Mark) -> None:
        self._add_erasures([run_id], erasure)
        sql = """
            INSERT INTO members (
                run_id, state, tree_id, heard_at, record_commits, last_seq, largest_entry
            )
            ROWS(text, text, text, float8, bigint, integer, integer)
        """
        self._session.start(sql, [(run_id, "erased", "", 0.0, 0, 0, 0)])

    def blocked(self, run_ids: Collection[str], erased_since: float) -> dict[str, Mark]:
        sql = """
            DELETE FROM members WHERE run_id IN :ids AND state = 'erased' AND NOT EXISTS (
                SELECT 1 FROM erasures WHERE erasures.run_id = members.run_id AND at_ms >= :before
            )
        """
        self._session.rows(sql, ids=list(run_ids), before=int(erased_since))
        sql = """
            SELECT members.run_id, actor, at_ms, reason FROM members CROSS JOIN erasures
            WHERE members.run_id IN :ids AND state || '' IN ('erasing', 'erased')
                AND erasures.run_id = members.run_id
        """
        rows = self._session.rows(sql, ids=list(run_ids))
        return {run_id: Mark(*erasure) for run_id, *erasure in rows}

    def _hold_reads(self, now: float) -> None:
        """Reads of the counts wait for an empty commit, which the projector takes after erasing."""
        sql = "INSERT INTO pending_runs (record_ids, node_ids, at) ROWS(text, text, float8)"
        self._session.start(sql, [("", "", float(now))])

    def _add_erasures(self, run_ids: list[str], erasure: Mark) -> None:
        marks = [(run_id, erasure.by, erasure.at, erasure.reason) for run_id in run_ids]
        sql = """
            INSERT INTO erasures (run_id, actor, at_ms, reason) ROWS(text, text, bigint, text)
            ON CONFLICT (run_id) DO UPDATE SET
                actor = excluded.actor, at_ms = excluded.at_ms, reason = excluded.reason
        """
        self._session.start(sql, marks)

    def _mark(self, sql: str, run_id: str) -> Mark | None:
        rows = self._session.rows(sql, run_id=run_id)
        return Mark(*rows[0]) if rows else None
