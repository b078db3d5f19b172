"""What a worker remembers of recently read trees, and how it follows their commits."""

import threading
from collections import OrderedDict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress

from domain.errors import unknown_run
from domain.log.keys import is_execution_id
from projections.tree.facts.findings import TreeFindings
from projections.tree.facts.node_index import NodeIndex
from projections.tree.facts.run_times import RunTimes
from projections.tree.ports import OpenTreeView, TreeView
from projections.tree.shape.outline import Outline, ReadAgainError, RowRange
from projections.tree.shape.subsets import SomeRows

BYTES_PER_WEIGHT = 300

_MAX_TREES = 256
_MAX_WEIGHT = 150_000
_LOCKS = 64


class CachedTree:
    """Each part is read when first needed: the original's whole tree needs only the outline."""

    def __init__(self, view: TreeView, run_id: str) -> None:
        self.version = version_of(view, run_id)
        self.outline = Outline(view, run_id)
        self._times: RunTimes | None = None
        self._nodes: NodeIndex | None = None
        self._forget_answers()

    def _forget_answers(self) -> None:
        self._ranges: list[RowRange] | None = None
        self._findings: TreeFindings | None = None
        # The last subset of rows that was asked for, since its next page is likely to follow.
        self.last_subset: tuple[object, SomeRows] | None = None

    @property
    def times(self) -> RunTimes:
        self._times = self._times or RunTimes(self.outline)
        return self._times

    @property
    def ranges(self) -> list[RowRange]:
        self._ranges = self._ranges or list(self.outline.ranges())
        return self._ranges

    def findings(self, view: TreeView) -> TreeFindings:
        self._nodes = self._nodes or NodeIndex(view, self.outline)
        self._findings = self._findings or TreeFindings(view, self.outline, self._nodes)
        return self._findings

    def follow(self, view: TreeView, version: str, changes: Mapping[str, Collection[int]]) -> None:
        outline = self.outline
        update = outline.update(view, changes)
        if self._times:
            changed = [outline.heads[run_id] for run_id in update.before]
            self._times.heard.add([*changed, *update.added], update.links)
            self._times.note(
                outline.runs[i] for i in (*update.before, *update.placed) if i in outline.runs
            )
        if self._nodes:
            self._nodes.update(view, update)
        self.version = version
        self._forget_answers()

    @property
    def weight(self) -> int:
        """Roughly its memory, in units of BYTES_PER_WEIGHT."""
        weight = 6 * len(self.outline.heads)
        if findings := self._findings:
            weight += 3 * len(findings.failed.real) + findings.hole_counts.total()
            weight += sum(map(len, findings.nodes.open.values())) // 3
            weight += sum(map(len, findings.nodes.nesting.parent_seqs.values()))
        return weight


class TreeCache:
    def __init__(self, open_view: OpenTreeView) -> None:
        self._open_view = open_view
        self._recent: OrderedDict[str, tuple[CachedTree, int]] = OrderedDict()  # With weights.
        self._recent_lock = threading.Lock()
        self._tree_locks = [threading.Lock() for _ in range(_LOCKS)]

    @contextmanager
    def open(self, run_id: str) -> Iterator[tuple[TreeView, CachedTree]]:
        """A tree is changed in place, so it has one reader at a time.

        The lock comes before the transaction, so that no reader's view is older than the tree.
        """
        with self._tree_locks[hash(run_id) % _LOCKS], self._open_view() as view:
            with self._recent_lock:  # Out of the cache, in case an error leaves it half changed.
                tree, _ = self._recent.pop(run_id, (None, 0))
            tree = _up_to_date(view, tree) if tree else None
            tree = tree or CachedTree(view, run_id)
            try:
                yield view, tree
            finally:
                self._remember(run_id, tree)

    def _remember(self, run_id: str, tree: CachedTree) -> None:
        with self._recent_lock:
            self._recent[run_id] = tree, tree.weight
            total = sum(weight for _, weight in self._recent.values())
            while len(self._recent) > 1 and (total > _MAX_WEIGHT or len(self._recent) > _MAX_TREES):
                total -= self._recent.popitem(last=False)[1][1]


def _up_to_date(view: TreeView, tree: CachedTree) -> CachedTree | None:
    if (version := version_of(view, tree.outline.root_id)) == tree.version:
        return tree
    if changes := view.changes_between(tree.version, version):
        with suppress(ReadAgainError):
            tree.follow(view, version, changes)
            return tree
    return None


def version_of(view: TreeView, run_id: str) -> str:
    if version := view.tree_version(run_id) if is_execution_id(run_id) else None:
        return version
    raise unknown_run(run_id)
