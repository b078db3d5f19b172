"""How one attempt at a run ended, and what that adds to the counts."""

from collections import Counter
from collections.abc import Iterator
from hashlib import blake2b
from typing import NamedTuple

from domain.histogram import bucket_of
from domain.log.failures.error_groups import ErrorGroup, node_kind
from domain.text import column_text
from projections.counts.counted import Count
from projections.counts.tally import QUARTER_MS
from projections.tree.facts.failures import RunFailures
from projections.tree.ports import RunHead

_CLOCK_SKEW_MS = 300_000
_MOST_FAILING_KINDS = 20
_KIND_LENGTH = 100  # With a workflow's name, it must fit an entry of PostgreSQL's index.


class Attempt(NamedTuple):
    start: float
    outcome: str  # running, done, failed or cancelled.
    # Its start and end as they are counted: not in the future, whatever the runtime's clock says.
    counted_start: float
    counted_end: float
    duration: float | None
    group: ErrorGroup | None = None
    began_here: bool = False
    handled: bool = False
    failing_nodes: tuple[tuple[str, int], ...] = ()  # Each kind, with how many ended the run.
    is_replay: bool = False  # It was counted before, and then pruned.


def attempt_of(
    head: RunHead,
    failures: RunFailures | None = None,
    origin: RunFailures | None = None,
    handled: bool = False,
) -> Attempt:
    """`origin` is the run in which its failure began: itself, or one below it."""
    start, latest = head.started_at or 0.0, head.heard_at + _CLOCK_SKEW_MS
    end = max(head.ended_at or start, start)
    is_timed = head.status != "running" and head.ended_at == end and not start <= latest < end
    counted_start, counted_end = (at if at <= latest else head.heard_at for at in (start, end))
    outcome = "cancelled" if failures and failures.cancelled else head.status or ""
    attempt = Attempt(start, outcome, counted_start, counted_end, end - start if is_timed else None)
    if outcome != "failed" or not failures:
        return attempt
    unhandled = () if handled else failures.cause.unhandled
    kinds = Counter(counted_kind(failures.failures[seq].name) for seq in sorted(unhandled))
    return attempt._replace(
        group=origin.group if origin else None,
        began_here=origin is failures,
        handled=handled,
        failing_nodes=tuple(kinds.most_common(_MOST_FAILING_KINDS)),
    )


def counted_kind(node_name: str) -> str:
    return column_text(node_kind(node_name), _KIND_LENGTH)


def counts_of(attempt: Attempt, is_latest: bool) -> Iterator[Count]:
    started, ended = (
        int(attempt.counted_start // QUARTER_MS),
        int(attempt.counted_end // QUARTER_MS),
    )
    group_id = attempt.group.id if attempt.group and attempt.began_here else None
    if is_latest:  # A list shows a run as its latest attempt left it.
        yield Count("runs", "", started, "kept")
        if attempt.outcome in ("failed", "cancelled"):
            yield Count("runs", "", started, "kept_failed")
    if group_id:
        yield Count("errors", group_id, ended, "kept")
    if attempt.is_replay:
        return
    bucket = None if attempt.duration is None else bucket_of(attempt.duration)
    yield Count("runs", "", started, attempt.outcome, bucket)
    if attempt.handled:
        yield Count("runs", "", started, "handled")
    if group_id:
        yield Count("errors", group_id, ended, "failed")
        if attempt.handled:
            yield Count("errors", group_id, ended, "handled")
    for kind, nodes in attempt.failing_nodes:
        yield Count("failing", kind, started, "failed", times=nodes)


def fingerprint(run_id: str, start: float) -> str:
    """By this a replay is known once the attempt itself is gone."""
    return blake2b(f"{run_id}\n{float(start)}".encode(), digest_size=7).hexdigest()
