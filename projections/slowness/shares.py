"""A critical path, summed by kind of node and held against what is usual."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf

import msgspec

from domain.log.tree.critical_path import Segment, TimedRun
from domain.log.tree.time_profile import SLIVER
from domain.log.tree.tree import Tree
from projections.counts.model import counted_kind
from projections.counts.usual import UNKNOWN, Usual

_WHOLE = 0.9  # With this much of its calls on the path, a kind compares with whole calls.


class Share(msgspec.Struct, rename="camel"):
    workflow: str | None
    node: str | None  # None for time in no node.
    ms: float
    calls: int  # On the path.
    longest: Segment
    usual_ms: float | None = None
    usual_calls: int | None = None
    usual_call_ms: float | None = None
    slower_since: int | None = None
    out_of_scope: bool = False  # It is whole child runs, whose nodes the reader may not see.


@dataclass(slots=True)
class KindOnPath:
    share: Share
    whole_ms: float = 0.0  # Its calls from start to end, with what ran inside or beside them.
    calls_off_path: int = 0
    runs: set[str] = field(default_factory=set)


def sum_by_kind(tree: Tree, timed: Mapping[str, TimedRun], path: list[Segment]) -> list[KindOnPath]:
    """The longest first."""
    by_run: defaultdict[str, dict[int | None, float]] = defaultdict(dict)
    for segment in path:
        own = by_run[segment.execution_id]
        own[segment.seq] = own.get(segment.seq, 0.0) + segment.ms
    by_workflow: defaultdict[str | None, dict[str | None, KindOnPath]] = defaultdict(dict)
    for run_id, own in by_run.items():
        run, workflow = tree.runs[run_id], tree.runs[run_id].head.workflow
        found = by_workflow[workflow]
        enclosing = {node.seq for node in run.enclosing.values()}.union(timed[run_id].awaited)
        for call in (None, *run.own):  # None stands for the time in no node.
            seq, node = (call.seq, counted_kind(call.name)) if call else (None, None)
            ms = own.get(seq, 0.0)
            if not (kind := found.get(node)):
                share = Share(workflow, node, 0.0, 0, Segment(run_id, seq, ms))
                share.out_of_scope = run.head.out_of_scope
                kind = found[node] = KindOnPath(share)
            if not ms:
                kind.calls_off_path += 1
                continue
            share = kind.share
            whole = call.ended_at - call.started_at if call and call.ended_at is not None else ms
            if ms < whole * SLIVER and seq not in enclosing:
                kind.calls_off_path += 1
                whole = ms
            elif seq:
                share.calls += 1
            share.ms += ms
            kind.whole_ms += whole
            kind.runs.add(run_id)
            if ms > share.longest.ms:
                share.longest = Segment(run_id, seq, ms)
    on_path = [kind for found in by_workflow.values() for kind in found.values() if kind.runs]
    for share in (kind.share for kind in on_path if kind.share.node is not None):
        share.calls = max(share.calls, 1)
    return sorted(on_path, key=lambda kind: -kind.share.ms)


def against_usual(
    kinds: list[KindOnPath], usuals: Mapping[str | None, Usual], over_ms: float | None
) -> list[Share]:
    """The one most over its usual first. `over_ms` is how far the whole run is over its own."""
    ceilings = [_add_usual(kind, usuals.get(kind.share.workflow, UNKNOWN)) for kind in kinds]
    shares = [kind.share for kind in kinds]
    if over_ms is None:
        return shares
    known = sum(max(s.ms - s.usual_ms, 0) for s in shares if s.usual_ms is not None)

    def excess(share: Share, ceiling: float) -> float:
        # One with no usual of its own can account only for what the others do not.
        if share.usual_ms is None:
            return min(share.ms, ceiling, max(over_ms - known, 0))
        return share.ms - share.usual_ms

    ranked = sorted(zip(shares, ceilings, strict=True), key=lambda pair: -excess(*pair))
    return [share for share, _ in ranked]


def _add_usual(kind: KindOnPath, usual: Usual) -> float:
    """Gives how far its whole calls are over their usual, which its part of them cannot pass."""
    share = kind.share
    if share.node is None or not (step := usual.steps.get(share.node)):
        return inf
    calls = share.calls
    # Calls that all follow one another may be slow by their number. Parallel ones need not be.
    if step.calls is not None and not kind.calls_off_path:
        calls = min(calls, round(max(step.calls, 1) * len(kind.runs)))
    share.usual_calls, share.usual_call_ms = calls, step.median_ms
    share.slower_since = usual.slower_since.get(share.node)
    if share.ms >= kind.whole_ms * _WHOLE:
        share.usual_ms = round(calls * step.median_ms, 3)
    return kind.whole_ms - calls * step.median_ms
