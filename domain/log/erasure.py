"""Erasing a tree, and keeping it erased while its runtime replays it or goes on running it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from domain.actions import Action, workflow_details
from domain.errors import (
    ConflictError,
    ErasedError,
    NotFoundError,
    UnknownRunError,
    WholeTreeError,
    quoted,
)
from domain.log.batch import Batch
from domain.log.keys import is_execution_id
from domain.log.names import Name, NameKind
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
    changed: bool = False  # It was left, since it has grown or was pinned after its dry run.
    behind: object = msgspec.UNSET  # While the projector is behind, `caused` may lack runs.


class ShownTree(msgspec.Struct):
    """What a dry run said of a tree. A confirmed erasure takes no more than that."""

    id: str
    runs: int | None  # None accepts the tree at any size.
    pinned: bool = False

    def covers(self, tree: StoredTree) -> bool:
        return (self.runs is None or tree.runs <= self.runs) and (self.pinned or not tree.pinned)


class ErasurePlan(NamedTuple):
    tree: StoredTree  # The tree as it stood when the plan was made.
    erasure: Erasure
    shown: ShownTree | None = None


class NamePlan(NamedTuple):
    name: Name
    holders: Mapping[str, int]  # How many kept runs have the name, by the id of their tree.


class NameErasure(msgspec.Struct, rename="camel"):
    """A name in the counts. It goes only if no kept run has it."""

    kind: NameKind
    workflow: str
    name: str
    kept_runs: int
    erased: bool


class Plans(NamedTuple):
    trees: Sequence[ErasurePlan]
    names: Sequence[NamePlan] = ()


class Progress(NamedTuple):
    """How a request belongs to an erasure that takes several."""

    action_id: str | None = None  # What the request before it was given.
    planned_runs: int | None = None


_ONLY_REQUEST = Progress()


class Outcome(msgspec.Struct, rename="camel"):
    items: list[Erasure]
    names: list[NameErasure]
    action_id: str | None = None  # None until a request has erased something.


class Eraser:
    def __init__(self, read: OpenTreeStore, write: OpenTreeStore) -> None:
        self._read = read
        self._write = write

    def erase(self, plan: ErasurePlan, mark: Mark, whole_tree: bool, dry_run: bool) -> Erasure:
        erasure = plan.erasure
        if erasure.needs_whole_tree and not whole_tree and not dry_run:
            what = "a pinned tree" if erasure.pinned else f"the tree of {quoted(erasure.root_id)}"
            size = "1 run" if erasure.runs == 1 else f"{erasure.runs:,} runs"
            message = f"This would erase {what}, which has {size}; ask for that with tree=true"
            raise WholeTreeError(message, erasure)
        if not (items := self.erase_all(Plans([plan]), mark, whole_tree, dry_run).items):
            raise UnknownRunError(erasure.id)
        return items[0]

    def erase_all(
        self,
        plans: Plans,
        mark: Mark,
        whole_trees: bool,
        dry_run: bool,
        progress: Progress = _ONLY_REQUEST,
    ) -> Outcome:
        """Every erasure that a caller asks for is this one transaction, so none is half done.

        A tree that is left is still listed, and one that has gone meanwhile is not.
        """
        if dry_run:
            names = [_name_erasure(plan, gone=(), may_erase=False) for plan in plans.names]
            return Outcome([plan.erasure for plan in plans.trees], names)
        with self._write() as store:
            trees = store.trees_of([plan.erasure.id for plan in plans.trees])
            items = [
                _decide(plan, trees[plan.erasure.id], whole_trees)
                for plan in plans.trees
                if plan.erasure.id in trees
            ]
            taken = {trees[item.id] for item in items if item.erased}
            workflows = store.runs_by_workflow(taken)
            run_ids = set(store.erase(taken, mark) if taken else ())
            gone = {tree.id for tree in taken}
            names = [_name_erasure(plan, gone, may_erase=True) for plan in plans.names]
            if unused := [Name(n.kind, n.workflow, n.name) for n in names if n.erased]:
                store.erase_names(unused, mark.at)
            action_id = progress.action_id
            if taken or unused:
                action_id = store.record(_action(taken, workflows, unused, progress), mark)
        return Outcome([_without_caused(item, run_ids) for item in items], names, action_id)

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


def _decide(plan: ErasurePlan, tree: StoredTree, whole_trees: bool) -> Erasure:
    """The tree may have grown since the plan was made, but must be otherwise the same."""
    tree.refuse_if_shared(plan.erasure.id)
    if (tree.id, tree.pinned) != (plan.tree.id, plan.tree.pinned):
        raise ConflictError("The tree was pinned or joined another meanwhile; try again")
    changed = plan.shown is not None and not plan.shown.covers(tree)
    erased = not changed and (whole_trees or not plan.erasure.needs_whole_tree)
    return replace(plan.erasure, runs=tree.runs, erased=erased, changed=changed)


def _action(
    trees: Collection[StoredTree],
    runs_by_workflow: dict[str, int],
    names: Collection[Name],
    progress: Progress,
) -> Action:
    """It counts what went, and holds no id, name or filter, since those may be the erased text."""
    workflows = {name.workflow: 0 for name in names if name.workflow} | runs_by_workflow
    return Action(
        "erase",
        workflow_details(workflows),
        runs=sum(tree.runs for tree in trees),
        names=len(names),
        planned_runs=progress.planned_runs,
        continues=progress.action_id,
    )


def _name_erasure(plan: NamePlan, gone: Collection[str], may_erase: bool) -> NameErasure:
    name, kept = plan.name, sum(n for tree_id, n in plan.holders.items() if tree_id not in gone)
    return NameErasure(name.kind, name.workflow, name.name, kept, may_erase and not kept)


def _without_caused(erasure: Erasure, gone: Collection[str]) -> Erasure:
    caused = [run_id for run_id in erasure.caused if run_id not in gone]
    total = erasure.caused_runs - len(erasure.caused) + len(caused)
    return replace(erasure, caused=caused, caused_runs=total)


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
    return store.erase([tree], erasure)
