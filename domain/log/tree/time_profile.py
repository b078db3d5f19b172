"""How a run spent its time, by kind of step, in figures that can be held against another run's."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from heapq import nlargest
from math import inf
from statistics import median
from typing import NamedTuple

import msgspec

from domain.log.tree.critical_path import Segment, TimedRun
from domain.log.tree.run import Node, Run
from domain.log.tree.tree import Tree

SLIVER = 0.1  # With less of it on the path, a call only started a little before another.


class Step(NamedTuple):
    """A kind of node or, with no `node`, a workflow's runs and their time outside any node."""

    workflow: str | None  # None in the run itself.
    node: str | None


ROOT = Step(None, None)


class Call(msgspec.Struct, eq=False, gc=False):
    """A node or, with no `node`, a run."""

    run_id: str
    node: Node | None
    above: "Call | None"  # The node or the run that it ran directly inside.
    start: float
    ms: float
    own_path_ms: float = 0.0
    path_ms: float = 0.0  # With what ran inside it.

    @property
    def is_on_path(self) -> bool:
        return self.path_ms > 0 and self.path_ms >= self.ms * SLIVER


class StepTime(msgspec.Struct, frozen=True):
    """All the calls of one step."""

    above: Step | None  # What the first of them ran inside.
    calls: float
    calls_on_path: float  # Each counts by the part of it that is on the path.
    path_ms: float  # Their time on the path, without what ran inside them.
    own_ms: float  # The mean of a call, without what ran inside it.
    median_ms: float | None  # This and the next two are of whole calls. None if it is not known.
    longest_ms: float
    second_ms: float
    encloses: bool = False
    longest: Call | None = None  # None where the figures are not those of one run.


class Profile(NamedTuple):
    ms: float
    steps: Mapping[Step, StepTime]  # Each comes after the one above it.
    is_complete: bool = True
    knows_overlap: bool = True  # False if it is only inferred which steps run side by side.


def awaited_calls(
    tree: Tree, timed: Mapping[str, TimedRun], path: Iterable[Segment], end: float
) -> list[Call]:
    """The root and everything in it but work that was handed off, each after the one above it."""
    root_id = tree.root.head.id
    calls: dict[tuple[str, int | None], Call] = {}
    callers: dict[str, Call | None] = {root_id: None}
    for run_id, run in timed.items():
        if run_id not in callers:
            continue
        caller = callers[run_id]
        last = end if caller is None else run.start + caller.ms if run.end is None else run.end
        whole = calls[run_id, None] = Call(run_id, None, caller, run.start, last - run.start)
        for node in run.nodes:
            ms = max((last if node.ended_at is None else node.ended_at) - node.started_at, 0.0)
            above = calls.get((run_id, node.parent_seq), whole)
            call = calls[run_id, node.seq] = Call(run_id, node, above, node.started_at, ms)
            if node.seq in run.awaited:
                callers.setdefault(run.awaited[node.seq], call)
    for segment in path:
        calls[segment.execution_id, segment.seq].own_path_ms += segment.ms
    for call in reversed(calls.values()):
        call.path_ms += call.own_path_ms
        if call.above:
            call.above.path_ms += call.path_ms
    return list(calls.values())


def rows_on_path(calls: Iterable[Call]) -> Iterator[Segment]:
    """The nodes that the run really waited for, each with the time of what ran inside it."""
    slivers = set[Call | None]()
    for call in calls:
        if call.above in slivers or (call.node and not call.is_on_path):
            slivers.add(call)
        elif call.node:
            yield Segment(call.run_id, call.node.seq, call.path_ms)


def profile_of(tree: Tree, calls: list[Call], kind_of: Callable[[str], str]) -> Profile:
    steps: dict[Call | None, Step] = {}
    by_step, inside = defaultdict[Step, list[Call]](list), defaultdict[Call, list[Call]](list)
    for call in calls:
        run = tree.runs[call.run_id]
        workflow = None if run is tree.root else run.head.workflow or ""
        steps[call] = step = Step(workflow, kind_of(call.node.name) if call.node else None)
        by_step[step].append(call)
        if call.above:
            inside[call.above].append(call)

    def own_ms(call: Call) -> float:
        spans = ((inner.start, inner.start + inner.ms) for inner in inside.get(call, ()))
        return max(call.ms - covered_ms(spans), 0.0) if call in inside else call.ms

    def step_time(own: list[Call]) -> StepTime:
        longest, *others = nlargest(2, own, key=lambda call: call.ms)
        return StepTime(
            above=steps.get(own[0].above),
            calls=len(own),
            calls_on_path=sum(min(call.path_ms / call.ms, 1.0) for call in own if call.ms > 0),
            path_ms=sum(call.own_path_ms for call in own),
            own_ms=sum(map(own_ms, own)) / len(own),
            median_ms=median(call.ms for call in own),
            longest_ms=longest.ms,
            second_ms=others[0].ms if others else 0.0,
            encloses=any(call in inside for call in own),
            longest=longest,
        )

    is_complete = all(is_whole(tree.runs[c.run_id]) for c in calls if c.path_ms and not c.node)
    return Profile(calls[0].ms, {s: step_time(own) for s, own in by_step.items()}, is_complete)


def covered_ms(spans: Iterable[tuple[float, float]]) -> float:
    """For how long at least one of these (start, end) spans ran."""
    total, reached = 0.0, -inf
    for start, end in sorted(spans):
        if end > reached:
            total, reached = total + end - max(start, reached), end
    return total


def is_whole(run: Run) -> bool:
    """Whether it has its record, all its nodes and, if it has ended, their ends."""
    expected = run.head.node_count or (run.own[-1].seq if run.own else 0)
    lacks_an_end = run.head.has_closed and any(node.ended_at is None for node in run.unusual)
    return run.head.status is not None and len(run.own) >= expected and not lacks_an_end
