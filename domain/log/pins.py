"""Pinning a tree, so that retention keeps it."""

from domain.errors import ConflictError, unknown_run
from domain.log.keys import is_execution_id
from domain.log.ports import Mark, OpenTreeStore, StoredTree, TreeStore
from domain.log.retention import Limits


class Pins:
    def __init__(self, read: OpenTreeStore, write: OpenTreeStore, limits: Limits) -> None:
        self._read = read
        self._write = write
        self._limits = limits

    def pin(self, run_id: str, pin: Mark) -> None:
        share = self._limits.pins
        with self._write() as store:
            tree = _tree_of(store, run_id)
            if not tree.runs:
                raise unknown_run(run_id)
            if not tree.pinned and (pinned := store.pinned_runs()) + tree.runs > share:
                raise ConflictError(
                    f"Pins may keep a tenth of the cap on runs: {share:,}. They keep {pinned:,}, "
                    f"and this tree has {tree.runs:,}. Unpin another tree, or export this one"
                )
            store.set_pin(tree, pin)

    def unpin(self, run_id: str) -> None:
        with self._write() as store:
            store.set_pin(_tree_of(store, run_id), None)

    def pin_of(self, run_id: str) -> Mark | None:
        with self._read() as store:
            pin = store.pin_of(run_id)
            if pin and (tree := store.tree_of(run_id)) and tree.is_shared:
                return Mark(pin.by, pin.at, None)  # The reason may be about another's run.
            return pin


def _tree_of(store: TreeStore, run_id: str) -> StoredTree:
    if not is_execution_id(run_id) or not (tree := store.tree_of(run_id)):
        raise unknown_run(run_id)
    tree.refuse_if_shared(run_id)
    return tree
