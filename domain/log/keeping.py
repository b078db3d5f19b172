"""What an operator decides about a tree: to pin it, or to erase it."""

from collections.abc import Iterator
from contextlib import contextmanager

from domain.errors import ConflictError, ErasedError, InvalidError, NotFoundError, unknown_run
from domain.log.keys import is_execution_id
from domain.log.ports import Mark, OpenTreeStore, StoredTree, TreeStore
from domain.log.retention import Limits
from domain.text import column_text
from domain.times import Clock

MAX_REASON_LENGTH = 1000


class Keeping:
    def __init__(
        self, read: OpenTreeStore, write: OpenTreeStore, limits: Limits, clock: Clock
    ) -> None:
        self._read = read
        self._write = write
        self._limits = limits
        self._clock = clock

    def mark(self, actor: str, reason: str | None) -> Mark:
        if reason and len(reason) > MAX_REASON_LENGTH:
            raise InvalidError(f"reason is longer than {MAX_REASON_LENGTH} characters", "reason")
        reason = reason and column_text(reason, MAX_REASON_LENGTH)
        return Mark(column_text(actor), int(self._clock()), reason)

    def pin(self, run_id: str, pin: Mark) -> None:
        share = self._limits.pins
        with self._open_tree(self._write, run_id) as (store, tree):
            if not tree.runs:
                raise unknown_run(run_id)
            if not tree.pinned and (pinned := store.pinned_runs()) + tree.runs > share:
                raise ConflictError(
                    f"Pins may keep a tenth of the cap on runs: {share:,}. They keep {pinned:,}, "
                    f"and this tree has {tree.runs:,}. Unpin another tree, or export this one"
                )
            store.set_pin(tree, pin)

    def unpin(self, run_id: str) -> None:
        with self._open_tree(self._write, run_id) as (store, tree):
            store.set_pin(tree, None)

    def pin_of(self, run_id: str) -> Mark | None:
        with self._read() as store:
            return store.pin_of(run_id)

    def tree_of(self, run_id: str) -> tuple[StoredTree, int]:
        """The tree, and how many of its runs are below this one."""
        with self._open_tree(self._read, run_id) as (store, tree):
            return tree, store.runs_below(run_id)

    def erase(self, run_id: str, seen: StoredTree, erasure: Mark) -> None:
        """`seen` is the tree that the caller agreed to lose. It may only have grown since."""
        with self._open_tree(self._write, run_id) as (store, tree):
            if (tree.id, tree.pinned) != (seen.id, seen.pinned):
                raise ConflictError("The tree was pinned or joined another meanwhile; try again")
            store.erase(tree, erasure)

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

    @contextmanager
    def _open_tree(
        self, open_store: OpenTreeStore, run_id: str
    ) -> Iterator[tuple[TreeStore, StoredTree]]:
        if not is_execution_id(run_id):
            raise unknown_run(run_id)
        with self.reporting_erasure(run_id), open_store() as store:
            if not (tree := store.tree_of(run_id)):
                raise unknown_run(run_id)
            yield store, tree
