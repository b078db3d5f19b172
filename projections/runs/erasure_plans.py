"""What erasing a run would take with it, and which runs that its tree caused would be left."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import msgspec

from domain.errors import unknown_run
from domain.log.erasure import Erasure, ErasurePlan
from domain.log.keys import is_execution_id
from domain.log.ports import StoredTree
from projections.projector.lag import Lag
from projections.runs.listing import RunPageRequest, Runs, caused_by_tree
from projections.runs.query import RunQuery
from projections.sql import Database, Session
from projections.tree.loading import ancestors_of, load_descendants, load_heads, tree_ids_of

MAX_CAUSED = 100


class _Listed(msgspec.Struct):
    id: str


class ErasurePlans:
    def __init__(self, runs: Runs, database: Database, lag: Lag) -> None:
        self._runs = runs
        self._database = database
        self._lag = lag

    def of_run(self, run_id: str) -> ErasurePlan:
        # The runs that a tree caused can be found only once the projector has summarised them.
        lag = self._lag.wait()
        if not is_execution_id(run_id) or not (plan := self._plan(run_id)):
            raise unknown_run(run_id)
        plan.erasure.behind = lag.get("behind", msgspec.UNSET)
        return plan

    def of_page(
        self, query: RunQuery, request: RunPageRequest
    ) -> tuple[Iterator[ErasurePlan], dict[str, object]]:
        """A plan for each tree on one page of the list of runs, and the page's other members.

        Each plan is made when it is asked for, so it allows for the erasures before it.
        """
        page = self._runs.page(query, replace(request, payloads=False))
        parts = msgspec.json.encode([page.pop("withoutRecord", []), page["items"]])
        listed = list(chain(*msgspec.json.decode(parts, type=list[list[_Listed]])))
        with self._database.session() as session:
            trees = tree_ids_of(session, [run.id for run in listed])
        # Roots start first, so of a tree's listed runs the last is the nearest to its root.
        chosen = {trees[run.id]: run.id for run in listed if run.id in trees}
        return filter(None, map(self._plan, chosen.values())), page | {"matched": len(listed)}

    def _plan(self, run_id: str) -> ErasurePlan | None:
        with self._database.session() as session:
            if not (tree := stored_tree(session, run_id)):
                return None
            runs_below = count_runs_below(session, run_id)
            own = load_heads(session, [run_id])
            above = ancestors_of(session, run_id) if own else []
            fired = tree_ids_of(session, [row[0] for row in caused_by_tree(session, run_id)])
        caused = sorted(i for i, tree_id in fired.items() if tree_id != tree.id)
        takes_others = tree.runs > runs_below + any(head.status for head in own)
        root_id = next((run.id for run in above if run.status), run_id)
        listed, needs_all = caused[:MAX_CAUSED], tree.pinned or takes_others
        erasure = Erasure(run_id, root_id, tree.runs, tree.pinned, listed, len(caused), needs_all)
        return ErasurePlan(tree, erasure)


def stored_tree(session: Session, run_id: str) -> StoredTree | None:
    sql = """
        SELECT id, runs, EXISTS (SELECT 1 FROM pins WHERE pins.tree_id = trees.id) FROM trees
        WHERE id = (SELECT tree_id FROM members WHERE run_id = :run_id)
    """
    rows = session.rows(sql, run_id=run_id)
    return next((StoredTree(tree_id, runs, bool(pinned)) for tree_id, runs, pinned in rows), None)


def count_runs_below(session: Session, run_id: str) -> int:
    below = load_descendants(session, [run_id])
    return sum(head.status is not None and head.id != run_id for head in below)
