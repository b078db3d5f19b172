"""Where one run's time went, against what is usual."""

from collections import defaultdict
from itertools import islice

from domain.errors import InvalidError
from domain.log.tree.critical_path import critical_path, timed_runs
from domain.log.tree.facts import TreeFacts
from domain.log.tree.run import Run
from domain.log.tree.tree import Tree
from projections.counts.usual import Usual, share_of, usual_at
from projections.slowness.sentence import Timing, sentence
from projections.slowness.shares import KindOnPath, against_usual, sum_by_kind
from projections.sql import Database
from projections.tree.reader import TreeReader
from projections.tree.whole import MAX_WHOLE_ROWS

MOST_SUSPECTS = 5  # The longest kinds of a workflow, which are checked for a slowdown.

_MOST_ITEMS = 100
_MOST_WORKFLOWS = 10
_SLOW_RATIO = 1.5
_SLOW_BY_MS = 100


def run_time(reader: TreeReader, run_id: str, with_path: bool) -> dict[str, object]:
    with reader.open(run_id) as (session, cached):
        refuse_if_huge(tree := cached.tree)
        timing, until = _timing(reader.facts(session, cached), reader.silence.clock())
    timed, workflow = timed_runs(tree), tree.root.head.workflow or ""
    root = timed[run_id]
    end = max(root.last_time, until)
    path = critical_path(timed, run_id, end)
    kinds = sum_by_kind(tree, timed, path)
    usuals = _usuals(reader.database, run_id, workflow, root.start, kinds)

    ms, usual = end - root.start, usuals[workflow]
    is_slow = _is_slow(ms, usual)
    shares = against_usual(kinds, usuals, None if usual.median_ms is None else ms - usual.median_ms)
    # In an ordinary run, what is most over its usual is noise.
    named = (shares[0] if is_slow else kinds[0].share) if kinds else None
    is_complete = all(_is_whole(tree.runs[i]) for i in set[str]().union(*(k.runs for k in kinds)))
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


def refuse_if_huge(tree: Tree) -> None:
    if (rows := len(tree.rows)) > MAX_WHOLE_ROWS:
        raise InvalidError(
            f"This tree has {rows:,} nodes, and at most {MAX_WHOLE_ROWS:,} are timed or compared. "
            "Ask about one of its child runs"
        )


def _is_whole(run: Run) -> bool:
    """Whether it has its record, all its nodes and, if it has ended, their ends."""
    expected = run.head.node_count or (run.own[-1].seq if run.own else 0)
    lacks_an_end = run.head.has_closed and any(node.ended_at is None for node in run.unusual)
    return run.head.status is not None and len(run.own) >= expected and not lacks_an_end


def _timing(facts: TreeFacts, now: float) -> tuple[Timing, float]:
    """And, for a run without an end, the service's time until which it is known to have run."""
    head = facts.tree.root.head
    if head.status != "running":
        is_timed = head.ended_at is not None and head.ended_at >= (head.started_at or 0)
        return "ended" if is_timed else "untimed", 0.0
    return ("silent", facts.silent[head.id]) if head.id in facts.silent else ("running", now)


def _usuals(
    database: Database, run_id: str, workflow: str, start: float, kinds: list[KindOnPath]
) -> dict[str | None, Usual]:
    """A child run's steps are held against its own workflow."""
    names = defaultdict[str, list[str]](list, {workflow: []})
    for share in (kind.share for kind in kinds):
        if share.workflow is not None and share.node is not None:
            names[share.workflow].append(share.node)
    own_ids = {run_id, *(kind.share.longest.execution_id for kind in kinds[:_MOST_ITEMS])}
    with database.session() as session:
        left_out = share_of(session, own_ids)
        return {
            name: usual_at(session, name, start, own[:MOST_SUSPECTS], left_out)
            for name, own in islice(names.items(), _MOST_WORKFLOWS)
        }


def _is_slow(ms: float, usual: Usual) -> bool | None:
    if (median := usual.median_ms) is None:
        return None
    return ms >= max(median * _SLOW_RATIO, median + _SLOW_BY_MS, usual.upper_quartile_ms or 0)
