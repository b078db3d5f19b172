"""Where one run's time went, against what is usual."""

from collections import defaultdict
from itertools import islice

from domain.log.critical_path import critical_path
from projections.counts.ports import OpenCountView
from projections.counts.usual import Usual, share_of, usual_at
from projections.slowness.ports import Sources
from projections.slowness.sentence import Timing, sentence
from projections.slowness.shares import KindOnPath, against_usual, sum_by_kind
from projections.slowness.timed_tree import read_timed_tree
from projections.tree.cache import CachedTree
from projections.tree.facts.silence import Silence

MOST_SUSPECTS = 5  # The longest kinds of a workflow, which are checked for a slowdown.

_MOST_ITEMS = 100
_MOST_WORKFLOWS = 10
_SLOW_RATIO = 1.5
_SLOW_BY_MS = 100


def run_time(sources: Sources, run_id: str, with_path: bool) -> dict[str, object]:
    with sources.open_view() as view:
        cached = CachedTree(view, run_id)
        tree = read_timed_tree(view, cached.outline)
        timing, until = _timing(sources.silence, cached)
    root, workflow = tree.runs[run_id], tree.workflows[run_id]
    end = max(root.last_time, until)
    path = critical_path(tree.runs, run_id, end)
    kinds = sum_by_kind(tree, path)
    usuals = _usuals(sources.open_counts, run_id, workflow, root.start, kinds)

    ms, usual = end - root.start, usuals[workflow]
    is_slow = _is_slow(ms, usual)
    shares = against_usual(kinds, usuals, None if usual.median_ms is None else ms - usual.median_ms)
    # In an ordinary run, what is most over its usual is noise.
    named = (shares[0] if is_slow else kinds[0].share) if kinds else None
    is_complete = not any(kind.runs & tree.incomplete for kind in kinds)
    return {
        "executionId": run_id,
        "workflow": workflow,
        "timing": timing,
        "durationMs": ms,
        "usualMs": usual.median_ms,
        "usualRuns": usual.runs,
        "slow": is_slow,
        "complete": is_complete,
        "summary": sentence(timing, ms, usual, workflow, named, is_complete),
        "items": shares[:_MOST_ITEMS],
        "totalCount": len(shares),
    } | ({"criticalPath": path} if with_path else {})


def _timing(silence: Silence, tree: CachedTree) -> tuple[Timing, float]:
    """And, for a run without an end, the service's time until which it is known to have run."""
    head = tree.outline.runs[tree.outline.root_id]
    if head.status != "running":
        is_timed = head.ended_at is not None and head.ended_at >= (head.started_at or 0)
        return "ended" if is_timed else "untimed", 0.0
    if tree.times.is_silent(head.id, silence.cutoff()):
        return "silent", tree.times.heard[head.id]
    return "running", silence.clock()


def _usuals(
    open_counts: OpenCountView, run_id: str, workflow: str, start: float, kinds: list[KindOnPath]
) -> dict[str | None, Usual]:
    """A child run's steps are held against its own workflow."""
    names = defaultdict[str, list[str]](list, {workflow: []})
    for share in (kind.share for kind in kinds):
        if share.workflow is not None and share.node is not None:
            names[share.workflow].append(share.node)
    own_ids = {run_id, *(kind.share.longest.execution_id for kind in kinds[:_MOST_ITEMS])}
    with open_counts() as view:
        left_out = share_of(view, own_ids)
        return {
            name: usual_at(view, name, start, own[:MOST_SUSPECTS], left_out)
            for name, own in islice(names.items(), _MOST_WORKFLOWS)
        }


def _is_slow(ms: float, usual: Usual) -> bool | None:
    if (median := usual.median_ms) is None:
        return None
    return ms >= max(median * _SLOW_RATIO, median + _SLOW_BY_MS, usual.upper_quartile_ms or 0)
