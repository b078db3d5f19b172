"""Where one run's time went, against what is usual."""

from collections import defaultdict
from itertools import islice

from domain.errors import InvalidError, NotFoundError
from domain.log.delay import usual_of_counts, usual_of_run
from domain.log.tree.time_profile import Profile, is_whole, rows_on_path
from projections.counts.usual import Usual, share_of, usual_at
from projections.slowness.ordinary import most_usual_run
from projections.slowness.sentence import Delay, against_usual_sentence
from projections.slowness.shares import KindOnPath, against_usual, sum_by_kind
from projections.slowness.timed_tree import TimedTree
from projections.sql import Database
from projections.tree.reader import TreeReader

MOST_SUSPECTS = 5  # The longest kinds of a workflow, which are checked for a slowdown.

_MOST_ITEMS = 100
_MOST_WORKFLOWS = 10
_SLOW_RATIO = 1.5
_SLOW_BY_MS = 100
_ONLY_COUNTS = (
    " No ordinary run is kept whole, so rp-dag cannot know which steps usually overlap, "
    "or how much time usually lies outside them."
)


def run_time(
    reader: TreeReader, run_id: str, with_path: bool, with_rows: bool
) -> dict[str, object]:
    run = _timed_tree(reader, run_id)
    kinds = sum_by_kind(run.tree, run.runs, run.path)
    usuals = _usuals(reader.database, run_id, run.workflow, run.start, kinds)
    usual = usuals[run.workflow]
    is_slow = _is_slow(run.ms, usual)
    shares = against_usual(
        kinds, usuals, None if usual.median_ms is None else run.ms - usual.median_ms
    )
    delay = ordinary = None
    # In an ordinary run, whatever is over its usual is noise.
    if is_slow and usual.median_ms is not None:
        ordinary = _ordinary(reader, run, usual.median_ms)
        delay = Delay.of(run, _baseline(run, ordinary, usual.median_ms, usuals))
    on_path = set[str]().union(*(kind.runs for kind in kinds))
    is_complete = all(is_whole(run.tree.runs[each]) for each in on_path)
    longest = kinds[0].share if kinds else None
    summary = against_usual_sentence(run, usual, longest, delay, is_complete)
    if delay and not ordinary and not (delay.cause and delay.cause.steps):
        summary += _ONLY_COUNTS
    answer: dict[str, object] = {
        "executionId": run_id,
        "workflow": run.workflow,
        "timing": run.timing,
        "durationMs": run.ms,
        "usualMs": usual.median_ms,
        "usualRuns": usual.runs,
        "slow": is_slow,
        "cause": delay.described_cause() if delay else None,
        "comparedWith": ordinary.head.id if ordinary else None,
        "complete": is_complete,
        "summary": summary,
        "items": shares[:_MOST_ITEMS],
        "totalCount": len(shares),
    }
    if with_path:
        answer["criticalPath"] = run.path
    if with_rows:
        answer["rows"] = list(rows_on_path(run.calls))
    return answer


def _timed_tree(reader: TreeReader, run_id: str) -> TimedTree:
    with reader.open(run_id) as (session, cached):
        facts = reader.facts(session, cached)
    return TimedTree(facts, reader.silence.clock())


def _ordinary(reader: TreeReader, run: TimedTree, usual_ms: float) -> TimedTree | None:
    with reader.database.session() as session:
        other_id = most_usual_run(session, run.head, usual_ms)
    try:
        other = _timed_tree(reader, other_id) if other_id else None
    except (NotFoundError, InvalidError):  # It has just been pruned, or it is too large.
        return None
    return other if other and other.profile.is_complete else None


def _baseline(
    run: TimedTree, ordinary: TimedTree | None, usual_ms: float, usuals: dict[str | None, Usual]
) -> Profile:
    if ordinary:
        return usual_of_run(ordinary.profile, usual_ms)
    known = {}
    for step in run.profile.steps:
        usual = usuals.get(run.workflow if step.workflow is None else step.workflow)
        if usual and step.node in usual.steps:
            known[step] = usual.steps[step.node]
    return usual_of_counts(run.profile, usual_ms, known)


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
