"""Pinning a tree, so that retention keeps it."""

from domain.actions import Action, ActionKind, Detail, workflow_details
from domain.errors import ConflictError, UnknownRunError
from domain.log.keys import is_execution_id
from domain.log.ports import Mark, OpenTreeStore, StoredTree, TreeStore
from domain.log.retention import Limits


class Pins:
    def __init__(self, read: OpenTreeStore, write: OpenTreeStore, limits: Limits) -> None:
        self._read = read
        self._write = write
        self._limits = limits

    def pin(self, run_id: str, pin: Mark) -> Mark:
        """Return the pin that stands. To repeat one, as a retry does, changes nothing."""
        share = self._limits.pins
        with self._write() as store:
            tree = _tree_of(store, run_id)
            if not tree.runs:
                raise UnknownRunError(run_id)
            if (old := store.pin_of(run_id)) and (old.by, old.reason) == (pin.by, pin.reason):
                return old
            if not tree.pinned and (pinned := store.pinned_runs()) + tree.runs > share:
                raise ConflictError(
                    f"Pins may keep a tenth of the cap on runs: {share:,}. They keep {pinned:,}, "
                    f"and this tree has {tree.runs:,}. Unpin another tree, or export this one"
                )
            store.set_pin(tree, pin)
            store.record(_action(store, "pin", run_id, tree), pin)
        return pin

    def unpin(self, run_id: str, mark: Mark) -> None:
        with self._write() as store:
            if (tree := _tree_of(store, run_id)).pinned:
                store.set_pin(tree, None)
                store.record(_action(store, "unpin", run_id, tree), mark)

    def pin_of(self, run_id: str) -> Mark | None:
        with self._read() as store:
            pin = store.pin_of(run_id)
            if pin and (tree := store.tree_of(run_id)) and tree.is_shared:
                return Mark(pin.by, pin.at, None)  # The reason may be about another's run.
            return pin


def _action(store: TreeStore, kind: ActionKind, run_id: str, tree: StoredTree) -> Action:
    details = [Detail("run", run_id), *workflow_details(store.runs_by_workflow([tree]))]
    return Action(kind, details, tree.runs)


def _tree_of(store: TreeStore, run_id: str) -> StoredTree:
    if not is_execution_id(run_id) or not (tree := store.tree_of(run_id)):
        raise UnknownRunError(run_id)
    tree.refuse_if_shared(run_id)
    return tree
