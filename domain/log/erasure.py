"""Erasing a tree, and keeping it erased while its runtime replays it or goes on running it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import msgspec

from domain.errors import (
    ConflictError,
    ErasedError,
    NotFoundError,
    WholeTreeError,
    quoted,
    unknown_run,
)
from domain.log.batch import Batch
from domain.log.keys import is_execution_id
from domain.log.ports import Mark, OpenTreeStore, StoredTree, TreeStore
from domain.times import DAY_MS

BLOCKED_FOR_MS = DAY_MS
ERASURES_LAST_MS = 30 * DAY_MS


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
    behind: object = msgspec.UNSET  # While the projector is behind, `caused` may lack runs.


class ErasurePlan(NamedTuple):
    tree: StoredTree  # The tree as it stood when the plan was made.
    erasure: Erasure


class Eraser:
    def __init__(self, read: OpenTreeStore, write: OpenTreeStore) -> None:
        self._read = read
        self._write = write

    def erase(self, plan: ErasurePlan, mark: Mark, whole_tree: bool, dry_run: bool) -> Erasure:
        """The tree may have grown since the plan was made, but must be otherwise the same."""
        seen, erasure = plan
        if dry_run:
            return erasure
        if erasure.needs_whole_tree and not whole_tree:
            what = "a pinned tree" if erasure.pinned else f"the tree of {quoted(erasure.root_id)}"
            size = "1 run" if erasure.runs == 1 else f"{erasure.runs:,} runs"
            message = f"This would erase {what}, which has {size}; ask for that with tree=true"
            raise WholeTreeError(message, erasure)
        with self._write() as store:
            if not (tree := store.tree_of(erasure.id)):
                raise unknown_run(erasure.id)
            if (tree.id, tree.pinned) != (seen.id, seen.pinned):
                raise ConflictError("The tree was pinned or joined another meanwhile; try again")
            store.erase(tree, mark)
        return msgspec.structs.replace(erasure, erased=True)

    def erase_each(
        self, plans: Iterable[ErasurePlan], mark: Mark, whole_trees: bool, dry_run: bool
    ) -> list[Erasure]:
        """A tree that needs `whole_trees` and lacks it is listed, but not erased."""
        erasures = []
        for plan in plans:
            leave = dry_run or (plan.erasure.needs_whole_tree and not whole_trees)
            with suppress(NotFoundError):  # The tree has gone since the plan was made.
                erasures.append(self.erase(plan, mark, whole_trees, dry_run=leave))
        return erasures

    @contextmanager
    def reporting_erasure(self, run_id: str) -> Iterator[None]:
        """If the block does not find the run because it was erased, say so."""
        try:
            yield
        except NotFoundError:
            with self._read() as store:
                erasure = store.erasure_of(run_id) if is_execution_id(run_id) else None
            if erasure:
                raise ErasedError(run_id, erasure.by, erasure.at, erasure.reason) from None
            raise


def without_erased(store: TreeStore, batch: Batch, now: float) -> Batch:
    """The batch without its erased runs. New runs below an erased one are erased with it."""
    children = defaultdict(list)
    for run in batch.runs:
        children[run.parent_id].append(run.id)
    for run_id, *_, child_id, _ in batch.nodes:
        if child_id:
            children[run_id].append(child_id)

    erased = store.blocked(batch.members, now - BLOCKED_FOR_MS)
    parents = list(erased.items())
    for parent_id, erasure in parents:
        for child_id in children[parent_id]:
            for run_id in () if child_id in erased else _erase_child(store, child_id, erasure):
                erased[run_id] = erasure
                parents.append((run_id, erasure))

    # An erased id belongs to no tree, so the entries that stay lose their links to it.
    runs = [
        run._replace(parent_id=None) if run.parent_id in erased else run
        for run in batch.runs
        if run.id not in erased
    ]
    nodes = [
        (*node[:-2], None, node[-1]) if node[-2] in erased else node
        for node in batch.nodes
        if node[0] not in erased
    ]
    return Batch(runs, nodes)


def _erase_child(store: TreeStore, child_id: str, erasure: Mark) -> list[str]:
    """Erase a child with the runs below it that arrived first, and return their ids.

    A commit has no right to erase any other kept run, so a tree that holds one is left whole.
    """
    if (tree := store.tree_of(child_id)) is None:
        store.erase_unknown(child_id, erasure)
        return [child_id]
    if tree.pinned or tree.runs > store.runs_below(child_id):
        return []
    return store.erase(tree, erasure)
