"""A run's tree: where each run hangs, the order of the rows, and which row is under which."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Literal

import msgspec

from domain.log.tree.links import find_children
from domain.log.tree.run import Node, Run, RunHead

_NO_CHILDREN: Mapping[Node, RunHead] = {}


class Place(msgspec.Struct, eq=False, gc=False):
    """Where a run stands in a tree."""

    run: Run
    under: Node | None  # None for the root.
    depth: int
    is_left_over: bool  # It was called by an earlier attempt of a run above it.
    first_row: int
    rows: int = -1  # With those of the runs below it. Negative while they are being placed.


class Tree:
    """Depth first: each node is followed by its child run's rows. A run is expanded once."""

    def __init__(self, runs: Mapping[str, Run], root_id: str) -> None:
        self.runs = runs  # The root and every run below it, whether or not a node leads there.
        self.root = runs[root_id]
        heads = {run_id: run.head for run_id, run in runs.items()}
        self.children = find_children(runs.values(), heads, root_id)
        self.rows: list[Node] = []
        self.places: dict[str, Place] = {}  # In the order in which the rows reach the runs.
        self.unexpanded: dict[Node, Literal["cycle", "repeated"]] = {}
        self._levels: dict[Node, int] = {}
        self._rows_inside: dict[str, Counter[Node]] = {}

        # An explicit stack, because depth is not limited.
        stack = [self._expand(Place(self.root, None, 0, False, 0))]
        while stack:
            if child := next(stack[-1], None):
                stack.append(self._expand(child))
            else:
                stack.pop()

    def _expand(self, place: Place) -> Iterator[Place]:
        """Add a run's rows. It stops at each child that has children, for the caller to expand."""
        run, rows, places, added = place.run, self.rows, self.places, 0
        places[run.head.id], attempt_start = place, run.head.attempt_start
        for node, head in self.children.get(run.head, _NO_CHILDREN).items():
            if known := places.get(head.id):
                self.unexpanded[node] = "cycle" if known.rows < 0 else "repeated"
                continue
            rows += run.nodes[added : (added := run.nodes_before(node.seq) + 1)]
            # A child that has started again belongs to the new attempt, under whichever row.
            is_old = node in run.left_over and (head.started_at or 0) < attempt_start
            child = self.runs[head.id]
            below = Place(child, node, place.depth + 1, place.is_left_over or is_old, len(rows))
            if head in self.children:
                yield below
            else:
                places[head.id], below.rows = below, len(child.nodes)
                rows += child.nodes
        rows += run.nodes[added:]
        place.rows = len(rows) - place.first_row

    @cached_property
    def current_runs(self) -> list[Run]:
        """Those that have a place, and are not left from an earlier attempt."""
        return [place.run for place in self.places.values() if not place.is_left_over]

    @cached_property
    def has_nesting(self) -> bool:
        return any(place.run.enclosing for place in self.places.values())

    @cached_property
    def nested_rows(self) -> list[Node]:
        """The same rows in another order: each, then its child run's, then the nodes inside it."""
        if not self.has_nesting:
            return self.rows
        under = defaultdict[Node | None, list[Node]](list)
        # Children first, so that a child run's rows come before the nodes inside its node.
        for place in reversed(self.places.values()):
            for node in place.run.nodes:
                under[place.run.enclosing.get(node, place.under)].append(node)
        ordered, stack = [], under[None][::-1]
        while stack:
            ordered.append(node := stack.pop())
            if node in under:
                stack += reversed(under[node])
        return ordered

    def row(self, run_id: str, seq: int) -> Node | None:
        return self.runs[run_id].node(seq) if run_id in self.places else None

    def child_at(self, node: Node) -> RunHead | None:
        return self.children.get(self.runs[node.run_id].head, _NO_CHILDREN).get(node)

    def place_under(self, node: Node) -> Place | None:
        """Of its child run, if that is expanded here."""
        child = self.child_at(node)
        return self.places[child.id] if child and node not in self.unexpanded else None

    def is_left_over(self, node: Node) -> bool:
        place = self.places[node.run_id]
        return place.is_left_over or node in place.run.left_over

    def is_open(self, node: Node) -> bool:
        """Whether the node is running, in a run that has not closed."""
        has_closed = self.runs[node.run_id].head.has_closed
        return node.state == "running" and not has_closed and not self.is_left_over(node)

    def above(self, node: Node) -> Node | None:
        """The node that it ran inside, or else the one that leads to its run."""
        place = self.places[node.run_id]
        return place.run.enclosing.get(node, place.under)

    def upwards(self, node: Node | None) -> Iterator[Node]:
        """The row, and then each row above it."""
        while node:
            yield node
            node = self.above(node)

    def path_to(self, node: Node | None) -> list[Node]:
        return list(self.upwards(node))[::-1]

    def level(self, node: Node) -> int:
        """How many rows are above it."""
        if not self.has_nesting:
            return self.places[node.run_id].depth
        unknown, level = [], -1
        for step in self.upwards(node):
            if (level := self._levels.get(step, -1)) >= 0:
                break
            unknown.append(step)
        for step in reversed(unknown):
            self._levels[step] = level = level + 1
        return level

    def rows_inside(self, node: Node) -> int:
        """The nodes that ran inside it at any level, with the rows of their child runs."""
        if not (enclosing := self.runs[node.run_id].enclosing):
            return 0
        if node.run_id not in self._rows_inside:
            inside = Counter[Node]()
            for inner, outer in reversed(enclosing.items()):
                below = self.place_under(inner)
                inside[outer] += 1 + inside[inner] + (below.rows if below else 0)
            self._rows_inside[node.run_id] = inside
        return self._rows_inside[node.run_id][node]
