"""What a run was waiting for at each moment, inferred from times alone.

A cursor walks back from the run's end, each time taking the node that finished last before it.
A node with others inside it, or with a child run, is walked in the same way.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import inf
from typing import NamedTuple

import msgspec

from domain.log.tree.links import is_handed_off
from domain.log.tree.run import Node
from domain.log.tree.tree import Tree

_RUN = 0  # In place of a seq: the run itself.
_HANDOVER = 0.1  # A pause after a node, as a share of its length, that still follows on from it.
_MOST_NODES_OUTLIVED = 100
_ROUNDING_MS = 2  # An inner node may end this much after its outer one, or by this share of itself.
_ROUNDING = 0.01


class TimedRun(NamedTuple):
    start: float
    end: float | None  # None while it runs.
    nodes: Sequence[Node]  # In order of seq.
    awaited: Mapping[int, str]  # By seq: the child run that the node waited for.

    @property
    def last_time(self) -> float:
        if self.end is not None:
            return max(self.start, self.end)
        return max([self.start, *(max(n.started_at, n.ended_at or 0) for n in self.nodes)])


def timed_runs(tree: Tree) -> dict[str, TimedRun]:
    """Without what earlier attempts left. Each run comes after the one above it."""
    timed = {}
    for run in tree.current_runs:
        head, start = run.head, run.head.started_at
        if start is None:
            start = min((node.started_at for node in run.own), default=0.0)
        awaited = {
            node.seq: child.id
            for node, child in tree.children.get(head, {}).items()
            if not (node in run.left_over or node in tree.unexpanded or is_handed_off(node, child))
        }
        own = TimedRun(start, None if head.status == "running" else head.ended_at, run.own, awaited)
        has_no_end = own.end is None and head.status != "running"
        timed[head.id] = own._replace(end=own.last_time) if has_no_end else own
    return timed


class Segment(msgspec.Struct, rename="camel", gc=False):
    execution_id: str
    seq: int | None  # None for time in no node.
    ms: float


# End, minus the start, and seq, on the root's clock. So of two that end together, the longer
# sorts last and is taken.
_Span = tuple[float, float, int]


class _PlacedRun:
    """A run on the root's clock."""

    def __init__(self, run_id: str, run: TimedRun, shift: float, end: float) -> None:
        self.id, self.awaited, self.shift, self.end = run_id, run.awaited, shift, end
        # In a run that has ended, nobody knows when an open node did.
        open_end = end if run.end is None else inf
        spans = [
            (open_end if n.ended_at is None else n.ended_at + shift, -n.started_at - shift, n.seq)
            for n in run.nodes
        ]
        parents = {node.seq: node.parent_seq for node in run.nodes if node.parent_seq}
        self.inside = _by_enclosing_node(spans, parents) if parents else {_RUN: spans}


class _Level:
    """A run or a node that the cursor is in."""

    def __init__(self, run: _PlacedRun, seq: int, start: float) -> None:
        self.run, self.seq, self.start = run, seq, start
        self.ahead = sorted([span for span in run.inside.get(seq, ()) if span[0] > -span[1]])
        self.passed: list[_Span] = []  # These end after the cursor.
        self.child_shift = 0.0

    def take_plain_nodes(self, cursor: float, path: list[Segment]) -> float:
        """The usual case, done quickly: nodes that overlap no later one, with nothing inside."""
        ahead, first = self.ahead, self.start
        run_id, inside, awaited = self.run.id, self.run.inside, self.run.awaited
        while ahead and not self.passed:
            end, minus_start, seq = ahead[-1]
            if end > cursor or -minus_start < first or seq in inside or seq in awaited or not seq:
                break
            if end < cursor:
                path.append(Segment(run_id, self.seq or None, cursor - end))
            path.append(Segment(run_id, seq, end + minus_start))
            cursor = -minus_start
            ahead.pop()
        return cursor

    def take(self, cursor: float) -> _Span | None:
        """What finished last before the cursor or, across a long pause, what ran meanwhile."""
        ahead, passed = self.ahead, self.passed
        while ahead and ahead[-1][0] > cursor:
            passed.append(ahead.pop())
        while passed and -passed[-1][1] >= cursor:
            passed.pop()
        if not ahead or ahead[-1][0] <= self.start:
            return passed.pop() if passed else None
        end, minus_start, _ = ahead[-1]
        if passed and end < cursor:
            is_long_pause = cursor - end > (end + minus_start) * _HANDOVER
            if is_long_pause or -passed[-1][1] >= end:
                return passed.pop()
        return ahead.pop()


def critical_path(runs: Mapping[str, TimedRun], root_id: str, end: float) -> list[Segment]:
    """In order of time. The segments add up to the time from the root's start to `end`.

    Each is the difference of two cursors, which floats hold exactly for times of this century.
    """
    root, cursor, entered = runs[root_id], end, {root_id}
    path: list[Segment] = []
    levels = [_Level(_PlacedRun(root_id, root, 0.0, end), _RUN, root.start)]
    while levels:  # An explicit stack, because depth is not limited.
        level = levels[-1]
        run = level.run
        cursor = level.take_plain_nodes(cursor, path)
        span = level.take(cursor) if cursor > level.start else None
        if (until := span[0] if span else level.start) < cursor:
            path.append(Segment(run.id, level.seq or None, cursor - until))
            cursor = until
        if span is None:
            levels.pop()
            continue
        start, seq = -span[1], span[2]
        if start < level.start:
            start = level.start
        if seq == _RUN:
            child_id = run.awaited[level.seq]
            child = _PlacedRun(child_id, runs[child_id], level.child_shift, span[0])
            levels.append(_Level(child, _RUN, start))
        elif seq in run.inside or seq in run.awaited:
            levels.append(inner := _Level(run, seq, start))
            if (child_id := run.awaited.get(seq, root_id)) not in entered:
                entered.add(child_id)
                _place_child(inner, runs[child_id], -span[1], min(span[0], run.end))
        else:
            path.append(Segment(run.id, seq, cursor - start))
            cursor = start
    path.reverse()
    return path


def _place_child(level: _Level, child: TimedRun, start: float, end: float) -> None:
    """If it does not fit in its node it may be on another clock, so it is moved to the start."""
    shift, last = level.run.shift, child.last_time
    if child.start + shift < start or last + shift > end:
        shift = start - child.start
    span = (end if child.end is None else last + shift, -(child.start + shift), _RUN)
    if span[0] > -span[1]:
        level.ahead, level.child_shift = sorted([*level.ahead, span]), shift


def _by_enclosing_node(spans: list[_Span], parents: Mapping[int, int]) -> dict[int, list[_Span]]:
    """A node that outlived the one that started it stands beside that one, not inside it."""
    inside, ends, around = defaultdict(list), {_RUN: inf}, dict[int, int]()
    for span in spans:
        end, minus_start, seq = span
        outer = parents.get(seq, _RUN)
        for _ in range(_MOST_NODES_OUTLIVED):
            if outer in ends and (end <= ends[outer] or end == inf):
                break
            if outer in ends and _is_rounding(end - ends[outer], end + minus_start):
                end = ends[outer]
                break
            outer = around.get(outer, _RUN)
        inside[outer].append((end, minus_start, seq))
        ends[seq], around[seq] = end, outer
    return inside


def _is_rounding(late_ms: float, length: float) -> bool:
    return late_ms <= min(max(_ROUNDING_MS, length * _ROUNDING), length * _HANDOVER)
