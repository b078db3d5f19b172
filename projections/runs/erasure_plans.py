"""What erasing a run would take with it, and which runs that its tree caused would be left."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain

import msgspec

from domain.errors import UnknownRunError
from domain.log.erasure import Erasure, ErasurePlan, Plans, ShownTree
from domain.log.keys import is_execution_id
from domain.log.names import Name, has_words
from domain.log.ports import StoredTree
from domain.text import column_text
from projections.counts.names import counted_names, with_holders
from projections.projector.lag import Lag
from projections.runs.listing import RunPageRequest, Runs, caused_by_tree
from projections.runs.query import RunQuery
from projections.scope import is_scoped, request_scope, unscoped
from projections.sql import Database, Session
from projections.tree.loading import (
    ancestors_of,
    ids_in_scope,
    load_descendants,
    load_heads,
    load_replaced,
    load_runs,
    tree_ids_of,
)

MAX_CAUSED = 100
SAMPLE_SIZE = 5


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
            raise UnknownRunError(run_id)
        plan.erasure.behind = lag.get("behind", msgspec.UNSET)
        return plan

    def of_page(self, query: RunQuery, request: RunPageRequest) -> tuple[Plans, dict[str, object]]:
        """A plan for each tree on one page of the list of runs, and the page's other members.

        The names come with the last page, since one can go only after the runs that have it.
        """
        behind = self._lag.wait()
        page = self._runs.page(query, replace(request, payloads=False))
        parts = msgspec.json.encode([page.pop("withoutRecord", []), page.pop("items")])
        ids = [run.id for run in chain(*msgspec.json.decode(parts, type=list[list[_Listed]]))]
        with self._database.session() as session:
            trees, sample = tree_ids_of(session, ids), _sample(session, ids[:SAMPLE_SIZE])
            has_names = query.words and not page["nextCursor"]
            names = with_holders(session, _matching_names(session, query)) if has_names else []
        # Roots start first, so of a tree's listed runs the last is the nearest to its root.
        chosen = {trees[run_id]: run_id for run_id in ids if run_id in trees}
        plans = list(filter(None, map(self._plan, chosen.values())))
        return Plans(plans, names), behind | page | {"matched": len(ids), "sample": sample}

    def of_shown(self, trees: Sequence[ShownTree], names: Collection[Name]) -> Plans:
        """Plans for those of a dry run's trees and names that are still there."""
        self._lag.wait()
        plans: dict[str, ErasurePlan] = {}
        for shown in trees:
            if is_execution_id(shown.id) and (plan := self._plan(shown.id)):
                plans[plan.tree.id] = plan._replace(shown=shown)
        with self._database.session() as session:
            found = set(names).intersection(_own_names(session)) if names else set()
            return Plans(list(plans.values()), with_holders(session, found))

    def _plan(self, run_id: str) -> ErasurePlan | None:
        with self._database.session() as session:
            if not (tree := stored_trees(session, [run_id]).get(run_id)):
                return None
            tree.refuse_if_shared(run_id)
            runs_below = count_runs_below(session, run_id)
            own = load_heads(session, [run_id])
            above = ancestors_of(session, run_id) if own else []
            fired_ids = [row[0] for row in caused_by_tree(session, run_id)]
            fired = tree_ids_of(session, ids_in_scope(session, fired_ids))
        caused = sorted(i for i, tree_id in fired.items() if tree_id != tree.id)
        takes_others = tree.runs > runs_below + any(head.status for head in own)
        root_id = next((run.id for run in above if run.status), run_id)
        listed, needs_all = caused[:MAX_CAUSED], tree.pinned or takes_others
        erasure = Erasure(run_id, root_id, tree.runs, tree.pinned, listed, len(caused), needs_all)
        return ErasurePlan(tree, erasure)


def _sample(session: Session, run_ids: list[str]) -> list[dict[str, object]]:
    sql = """
        SELECT id, workflow, status, started_at FROM runs WHERE id IN :ids
        ORDER BY started_at DESC, id DESC
    """
    members = ("id", "workflow", "status", "startedAt")
    return [dict(zip(members, row, strict=True)) for row in session.rows(sql, ids=run_ids)]


def _own_names(session: Session) -> set[Name]:
    """An id or a reason has no workflow, so only an unscoped token may erase it."""
    if not is_scoped():
        return counted_names(session)
    scope = request_scope.get()
    return {
        name
        for name in counted_names(session)
        if (workflow := name.name if name.kind == "workflow" else name.workflow)
        and scope.has_workflow(workflow)
    }


def _matching_names(session: Session, query: RunQuery) -> set[Name]:
    """Of the other filters, only the workflow says anything about a name."""
    names = {name for name in _own_names(session) if has_words(name.name, query.words)}
    if query.workflow is None:
        return names
    workflow = column_text(query.workflow)
    return {n for n in names if n.workflow == workflow or n == Name("workflow", "", workflow)}


def stored_trees(session: Session, run_ids: Collection[str]) -> dict[str, StoredTree]:
    sql = """
        SELECT run_id, id, runs, EXISTS (SELECT 1 FROM pins WHERE pins.tree_id = trees.id)
        FROM members CROSS JOIN trees WHERE run_id IN :ids AND id = members.tree_id
    """
    rows = session.rows(sql, ids=list(ids_in_scope(session, run_ids)))
    return {
        run_id: StoredTree(tree, runs, bool(pinned), is_scoped() and _is_shared(session, tree))
        for run_id, tree, runs, pinned in rows
    }


def _is_shared(session: Session, tree_id: str) -> bool:
    """Whether the scope hides any of the tree's entries, of any attempt."""
    rows = session.rows("SELECT run_id FROM members WHERE tree_id = :id", id=tree_id)
    heads = load_heads(session, [run_id for (run_id,) in rows])
    if any(head.out_of_scope for head in heads):
        return True
    reused = [head for head in heads if head.attempt_start]

    def entries() -> int:
        replaced = load_replaced(session, [head.id for head in reused])
        return sum(len(r.nodes) + len(replaced[i]) for i, r in load_runs(session, reused).items())

    seen = entries()
    with unscoped():
        return seen < entries()


def count_runs_below(session: Session, run_id: str) -> int:
    below = load_descendants(session, [run_id])
    return sum(head.status is not None and head.id != run_id for head in below)
