"""How one attempt at a run ended, and what that adds to the counts."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from domain.histogram import bucket_of
from domain.log.entries import TriggerReference
from domain.log.failures.error_groups import ErrorGroup
from domain.log.optional_fields import RunDetails
from domain.log.tree.failures import RunFailures
from domain.log.tree.run import Node, Run, RunHead
from domain.text import column_text
from projections.counts.contributions import Increment
from projections.counts.model import HOUR_MS, HOUR_SPAN, QUARTER_MS, counted_kind, counted_release

_CLOCK_SKEW_MS = 300_000
_MOST_FAILING_KINDS = 20


class Attempt(NamedTuple):
    start: float
    outcome: str  # running, done, failed or cancelled.
    # Its start and end as they are counted: not in the future, whatever the runtime's clock says.
    counted_start: float
    counted_end: float
    duration: float | None
    group: ErrorGroup | None = None
    began_here: bool = False
    handled: bool = False  # A run above it handled its failure, or another try followed.
    failing_nodes: tuple[tuple[str, int], ...] = ()  # Each kind, with how many ended the run.
    # These come from its own record, since another workflow may use the same id later.
    workflow: str = ""
    trigger: TriggerReference | None = None
    release: str | None = None
    # Its own trigger or its root's, as JSON. It is looked up only if this may be a group's first.
    trigger_behind: str | None = None
    origin: str | None = None  # The key of the trigger or the root's workflow that started it.
    steps: Collection[Increment] = ()
    is_replay: bool = False  # It was counted before, and then pruned.
    retried: bool = False  # It is handled because another try followed.
    # It failed and is not handled, but its parent or its own next attempt is still running.
    may_be_retried: bool = False
    heard_at: float = 0.0  # When the service last heard of it, by the service's own clock.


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
    duration = end - start if is_timed else None
    attempt = Attempt(start, outcome, counted_start, counted_end, duration, heard_at=head.heard_at)
    if outcome != "failed" or not failures:
        return attempt
    unhandled = () if handled else failures.cause.unhandled
    kinds = Counter(counted_kind(n.name) for n in map(failures.run.node, sorted(unhandled)) if n)
    return attempt._replace(
        group=origin.group if origin else None,
        began_here=origin is failures,
        handled=handled,
        failing_nodes=tuple(kinds.most_common(_MOST_FAILING_KINDS)),
    )


def with_record(attempt: Attempt, run: RunDetails) -> Attempt:
    release = counted_release(run.labels.get("release", "")) or None
    workflow = column_text(run.workflow)
    return attempt._replace(workflow=workflow, trigger=run.trigger, release=release)


def step_increments(run: Run, cancelled: Collection[Node]) -> list[Increment]:
    head, alike = run.head, Counter[tuple[str, int, str, int | None]]()
    latest = head.heard_at + _CLOCK_SKEW_MS
    for node in run.own:
        if (state := node.state) == "running":
            continue
        start, end = node.started_at, node.ended_at
        hour = int((start if start <= latest else head.heard_at) // HOUR_MS)
        if node in cancelled:
            state, bucket = "cancelled", None
        elif end is None or end < start or start <= latest < end:
            bucket = None
        else:
            bucket = bucket_of(end - start)
        alike[counted_kind(node.name), hour, state, bucket] += 1
    return [
        Increment("steps", kind, hour * HOUR_SPAN, state, bucket, times)
        for (kind, hour, state, bucket), times in alike.items()
    ]


def increments_of(attempt: Attempt, is_latest: bool) -> Iterator[Increment]:
    started, ended = (
        int(attempt.counted_start // QUARTER_MS),
        int(attempt.counted_end // QUARTER_MS),
    )
    group_id = attempt.group.id if attempt.group and attempt.began_here else None
    if is_latest:  # A list shows a run as its latest attempt left it.
        yield Increment("runs", "", started, "kept")
        if attempt.outcome in ("failed", "cancelled"):
            yield Increment("runs", "", started, "kept_failed")
    if group_id:
        yield Increment("errors", group_id, ended, "kept")
    if attempt.is_replay:
        return
    bucket = None if attempt.duration is None else bucket_of(attempt.duration)
    yield Increment("runs", "", started, attempt.outcome, bucket)
    if attempt.handled:
        yield Increment("runs", "", started, "handled")
    if group_id:
        yield Increment("errors", group_id, ended, "failed")
        if attempt.handled:
            yield Increment("errors", group_id, ended, "handled")
    yield from attempt.steps
    if attempt.release:
        yield Increment("releases", attempt.release, started, attempt.outcome)
        if group_id:
            yield Increment("error_releases", f"{group_id} {attempt.release}", ended, "failed")
    for kind, nodes in attempt.failing_nodes:
        yield Increment("failing", kind, started, "failed", times=nodes)
