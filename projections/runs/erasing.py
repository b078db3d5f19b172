"""Erasing trees: saying first what would go, and afterwards what is left that it had caused."""

from contextlib import suppress
from dataclasses import replace
from itertools import chain

import msgspec

from domain.errors import ErasedError, NotFoundError, WholeTreeError, quoted
from domain.log.keeping import Keeping
from domain.log.ports import Mark, StoredTree
from projections.projector.lag import Lag
from projections.runs.listing import RunPageRequest, Runs, caused_by_tree
from projections.runs.query import RunQuery
from projections.sql import Database
from projections.tree.loading import ancestors_of, load_heads, tree_ids_of

MAX_CAUSED = 100


class Erasure(msgspec.Struct, rename="camel"):
    """What erasing one run takes, or took."""

    id: str
    root_id: str
    runs: int
    pinned: bool
    # Kept runs that this tree's events fired. Their params may hold the same text.
    caused: list[str]
    caused_runs: int
    # It takes a pin, or runs that are not below `id`, so the caller must ask for the whole tree.
    needs_whole_tree: bool
    erased: bool = False
    behind: object = msgspec.UNSET  # If so, `caused` may lack the latest runs.


class _Listed(msgspec.Struct):
    id: str


class Eraser:
    def __init__(self, keeping: Keeping, runs: Runs, database: Database, lag: Lag) -> None:
        self._keeping = keeping
        self._runs = runs
        self._database = database
        self._lag = lag

    def erase(self, run_id: str, mark: Mark, whole_tree: bool, dry_run: bool) -> Erasure:
        lag = self._lag.wait()  # So that its runs are counted, and what they caused can be found.
        tree, plan = self._plan(run_id)
        plan.behind = lag.get("behind", msgspec.UNSET)
        if dry_run:
            return plan
        if plan.needs_whole_tree and not whole_tree:
            what = "a pinned tree" if plan.pinned else f"the tree of {quoted(plan.root_id)}"
            size = "1 run" if plan.runs == 1 else f"{plan.runs:,} runs"
            message = f"This would erase {what}, which has {size}; ask for that with tree=true"
            raise WholeTreeError(message, plan)
        self._keeping.erase(run_id, tree, mark)
        return msgspec.structs.replace(plan, erased=True)

    def erase_page(
        self, query: RunQuery, request: RunPageRequest, mark: Mark, whole_trees: bool, dry_run: bool
    ) -> dict[str, object]:
        """The trees of one page of the list. Those that need it are left unless `whole_trees`."""
        page = self._runs.page(query, replace(request, payloads=False))
        parts = msgspec.json.encode([page.pop("withoutRecord", []), page["items"]])
        listed = list(chain(*msgspec.json.decode(parts, type=list[list[_Listed]])))
        with self._database.session() as session:
            trees = tree_ids_of(session, [run.id for run in listed])
        # Roots start first, so of a tree's listed runs the last is the nearest to its root.
        chosen = {trees[run.id]: run.id for run in listed if run.id in trees}
        items = []
        for run_id in chosen.values():
            with suppress(NotFoundError, ErasedError):  # It has gone since it was listed.
                tree, plan = self._plan(run_id)
                if not dry_run and (whole_trees or not plan.needs_whole_tree):
                    self._keeping.erase(run_id, tree, mark)
                    plan.erased = True
                items.append(plan)
        return page | {"items": items, "matched": len(listed)}

    def _plan(self, run_id: str) -> tuple[StoredTree, Erasure]:
        tree, runs_below = self._keeping.tree_of(run_id)
        with self._database.session() as session:
            own = load_heads(session, [run_id])
            above = ancestors_of(session, run_id) if own else []
            fired = tree_ids_of(session, [row[0] for row in caused_by_tree(session, run_id)])
        caused = sorted(i for i, tree_id in fired.items() if tree_id != tree.id)
        takes_others = tree.runs > runs_below + any(head.status for head in own)
        root_id = next((run.id for run in above if run.status), run_id)
        listed, needs_all = caused[:MAX_CAUSED], tree.pinned or takes_others
        return tree, Erasure(
            run_id, root_id, tree.runs, tree.pinned, listed, len(caused), needs_all
        )
