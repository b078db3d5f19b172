"""The rows of a tree that a reader asks for: filtered, folded, and in either order."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import count, groupby, takewhile
from operator import attrgetter
from typing import Annotated

from domain.log.tree.run import Node
from domain.log.tree.tree import Tree
from domain.parameters import Param
from domain.text import folded


@dataclass(frozen=True)
class Subset:
    """Which rows count, and in which order. Whatever is kept keeps its ancestors."""

    failures: Annotated[bool, Param("Only failed nodes and their ancestors.")] = False
    name_part: Annotated[
        str | None,
        Param("Only nodes with this text in their name, and their ancestors.", name="find"),
    ] = None
    max_depth: Annotated[int | None, Param("No rows deeper than this.", name="depth")] = None
    max_level: Annotated[
        int | None,
        Param(
            "No rows with more than this many rows above them. Unlike depth, it counts enclosing "
            "nodes too.",
            name="level",
        ),
    ] = None
    unfolded: Annotated[
        frozenset[str],
        Param(
            "Child runs to show, and rows (executionId:seq) to unfold, beyond that depth or level.",
            name="unfold",
            repeatable=True,
        ),
    ] = frozenset()
    folded: Annotated[
        frozenset[str],
        Param(
            "Child runs to hide, and rows (executionId:seq) to fold.", name="fold", repeatable=True
        ),
    ] = frozenset()
    in_nested_order: Annotated[
        bool,
        Param(
            "With nested, the nodes that ran inside a node follow it, even if parallel work "
            "interleaved their seqs.",
            name="order",
            choices={"seq": False, "nested": True},
        ),
    ] = False


class ShownRows:
    def __init__(self, tree: Tree, subset: Subset, failed_rows: Collection[Node]) -> None:
        self.subset = subset
        self.rows = self._all = tree.nested_rows if subset.in_nested_order else tree.rows
        if subset.failures or subset.name_part:
            found = failed_rows if subset.failures else tree.rows
            if subset.name_part:
                part = folded(subset.name_part)
                found = [node for node in found if part in folded(node.name)]
            self.rows = list(filter(_with_ancestors(tree, found).__contains__, self.rows))
        if subset.max_depth is not None or subset.max_level is not None or subset.folded:
            self.rows = _unfolded(tree, subset, self.rows)

    def rows_before(self, node: Node, with_itself: bool) -> int:
        """How many of the rows that are shown come before this one, which may be hidden."""
        search = bisect_right if with_itself else bisect_left
        return search(self.rows, self._numbers[node], key=self._numbers.__getitem__)

    @cached_property
    def _numbers(self) -> dict[Node, int]:
        return dict(zip(self._all, count()))


def _with_ancestors(tree: Tree, nodes: Iterable[Node]) -> set[Node]:
    kept: set[Node] = set()
    for node in nodes:
        kept.update(takewhile(lambda step: step not in kept, tree.upwards(node)))
    return kept


def _unfolded(tree: Tree, subset: Subset, rows: list[Node]) -> list[Node]:
    """Only the rows whose ancestors are all unfolded. An ancestor comes first in either order."""
    kept: list[Node] = []
    shown: set[Node] = set()

    def is_shown(node: Node) -> bool:
        if not (above := tree.above(node)):
            return True
        child_id = None if above.run_id == node.run_id else node.run_id
        return above in shown and _is_unfolded(tree, subset, above, child_id)

    for run_id, group in groupby(rows, attrgetter("run_id")):
        nodes = list(group)
        # Where nothing is nested, all of a run's rows hang under one row, and so share its fate.
        for alike in ([node] for node in nodes) if tree.runs[run_id].enclosing else [nodes]:
            if is_shown(alike[0]):
                kept += alike
                shown.update(alike)
    return kept


def _is_unfolded(tree: Tree, subset: Subset, row: Node, child_id: str | None) -> bool:
    """Whether a row shows that child run or, given None, the nodes inside it."""
    if subset.folded or subset.unfolded:
        names = child_id, f"{row.run_id}:{row.seq}"
        if not subset.folded.isdisjoint(names):
            return False
        if not subset.unfolded.isdisjoint(names):
            return True
    if child_id and subset.max_depth is not None and tree.places[child_id].depth > subset.max_depth:
        return False
    return subset.max_level is None or tree.level(row) < subset.max_level
