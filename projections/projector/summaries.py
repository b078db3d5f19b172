"""Working out, from a snapshot, the summaries of the runs that commits have changed."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import msgspec

from domain import jsontext
from domain.batching import batches
from domain.log.entries import RUN
from domain.log.optional_fields import MAX_CAUSE_TOPIC_LENGTH, RUN_DETAILS
from domain.log.search_text import error_text, run_text
from domain.log.tree.run import Run, RunHead
from domain.text import column_text, folded
from domain.topic_patterns import numbered_segments
from projections.counts.model import trigger_key
from projections.projector.attempt import Attempt, attempt_of, step_increments, with_record
from projections.projector.fingerprints import (
    fingerprint,
    pruned_among,
)
from projections.sql import Session
from projections.tree.entries import fetch_records
from projections.tree.loading import load_heads
from projections.tree.origins import origins_of_runs
from projections.tree.related import Related, load_related
from projections.tree.running_parents import children_to_judge_again

_NODES_AT_ONCE = 50_000  # So many are in memory, beside the nodes of linked runs.
_MOST_EARLY_CHILDREN = 500


@dataclass(slots=True)
class Summary:
    run_id: str
    attempts: list[Attempt]  # The latest first.
    text: str
    error: str | None = None
    labels: Collection[str] = ()
    publisher_id: str | None = None  # The run whose event fired it.
    topic: str | None = None  # That event's topic, as `numbered_segments` writes it.
    set_aside: bool = False
    nodes_read: int = 0  # How many nodes were read to count its steps.


def summarise(session: Session, record_ids: set[str], node_ids: set[str]) -> list[Summary]:
    """Summarise these runs, and the failed runs above and below them, which they may change."""
    written = load_heads(session, record_ids | node_ids)
    # Nodes say nothing of a run until it ends, but they may retry its children.
    changed = [h for h in written if h.id in record_ids or h.status != "running" or h.reused]
    again = children_to_judge_again(session, written) | _early_children(session, record_ids)
    changed += load_heads(session, again - {head.id for head in changed})
    by_id: dict[str, Summary] = {}
    for heads in batches(changed, lambda head: head.last_seq, _NODES_AT_ONCE):
        if heads := [head for head in heads if head.id not in by_id]:
            by_id |= {summary.run_id: summary for summary in _with_related(session, heads)}
    summaries = list(by_id.values())
    _mark_replays(session, summaries)
    _add_triggers_behind(session, summaries)
    _add_origins(session, summaries)
    return summaries


def set_aside(session: Session, run_ids: set[str]) -> list[Summary]:
    """Summarise runs without reading their entries, which is enough to count and prune them."""
    summaries = [
        Summary(
            head.id,
            [attempt_of(head)._replace(workflow=head.workflow)],
            folded(f"{head.id}\n{head.workflow}"),
            set_aside=True,
        )
        for head in load_heads(session, run_ids)
        if head.workflow is not None
    ]
    _mark_replays(session, summaries)
    _add_origins(session, summaries)
    return summaries


def _early_children(session: Session, run_ids: set[str]) -> set[str]:
    """The runs that were counted before the record of one above them came, and so for no owner."""
    sql = "SELECT run_id FROM summaries WHERE run_id IN :ids"
    new = run_ids - {run_id for (run_id,) in session.rows(sql, ids=list(run_ids))}
    sql = """
        WITH RECURSIVE below (id) AS (
            SELECT id FROM runs WHERE parent_id IN :ids
                AND EXISTS (SELECT 1 FROM summaries WHERE run_id = runs.id)
            UNION SELECT runs.id FROM below CROSS JOIN runs WHERE runs.parent_id = below.id
        )
        SELECT id FROM below LIMIT :limit
    """
    rows = session.rows(sql, ids=list(new), limit=_MOST_EARLY_CHILDREN) if new else []
    return {run_id for (run_id,) in rows}


def _add_origins(session: Session, summaries: list[Summary]) -> None:
    unnamed = [s.run_id for s in summaries if not all(attempt.trigger for attempt in s.attempts)]
    origins = origins_of_runs(session, unnamed) if unnamed else {}
    for summary in summaries:
        inherited = origins.get(summary.run_id)
        summary.attempts = [
            own._replace(origin=trigger_key(own.trigger.id) if own.trigger else inherited)
            for own in summary.attempts
        ]


def _with_related(session: Session, changed: list[RunHead]) -> Iterator[Summary]:
    related = load_related(session, changed, downwards=True)
    runs = {head: related.runs.get(head.id) or Run(head, []) for head in changed}
    runs |= {r.head: r for r in related.runs.values() if r.head.status == "failed" or r.earlier}
    for head, record in fetch_records(session, runs):
        run = runs[head]
        attempts = {attempt.head: attempt for attempt in run.earlier}
        earlier = [
            with_record(_attempt(attempts[own], related), jsontext.decode(text, RUN_DETAILS))
            for own, text in fetch_records(session, attempts)
        ]
        summary = _summary(head.id, record, [_attempt(run, related), *earlier])
        summary.nodes_read = sum(len(attempt.nodes) for attempt in (run, *run.earlier))
        yield summary


def _attempt(run: Run, related: Related) -> Attempt:
    head, linked = run.head, related.failures
    failures, origin = linked.by_run.get(head), linked.origins.get(head)
    if head.replaced and failures and (node := run.node(failures.cause.seq or 0)):
        # Its child's own attempt is in the error group, and a failure counts once.
        child = related.heads.get(node.child_id or "")
        origin = None if child and (child.status == "failed" or child.reused) else failures
    attempt = attempt_of(head, failures, origin, head in linked.caught)
    if attempt.outcome == "failed":
        attempt = attempt._replace(
            retried=head in linked.retried, may_be_retried=head in linked.may_be_retried
        )
    if head.status == "running":  # A run's nodes are counted once it has ended.
        return attempt
    return attempt._replace(
        steps=step_increments(run, failures.cancelled_nodes if failures else ())
    )


def _summary(run_id: str, record: bytes, attempts: list[Attempt]) -> Summary:
    run = jsontext.decode(record, RUN_DETAILS)
    labels = list({column_text(f"{name}={value}") for name, value in run.labels.items()})
    cause = run.cause
    attempts[0] = with_record(attempts[0], run)
    return Summary(
        run_id,
        attempts,
        run_text(run_id, run, labels),
        error_text(run.error),
        labels,
        column_text(cause.execution_id) if cause and cause.execution_id else None,
        numbered_segments(column_text(cause.topic, MAX_CAUSE_TOPIC_LENGTH)) if cause else None,
    )


def _mark_replays(session: Session, summaries: list[Summary]) -> None:
    fingerprints = [fingerprint(s.run_id, a.start) for s in summaries for a in s.attempts]
    if not (pruned := pruned_among(session, fingerprints)):
        return
    for summary in summaries:
        summary.attempts = [
            attempt._replace(is_replay=fingerprint(summary.run_id, attempt.start) in pruned)
            for attempt in summary.attempts
        ]


def _add_triggers_behind(session: Session, summaries: list[Summary]) -> None:
    began = [
        (summary, number, attempt, attempt.group.id)
        for summary in summaries
        for number, attempt in enumerate(summary.attempts)
        if attempt.group and attempt.began_here
    ]
    if not began:
        return
    sql = "SELECT id, first_seen_at FROM error_groups WHERE id IN :ids"
    first_seen: dict[str, float] = dict(session.rows(sql, ids=list({i for *_, i in began})))
    first = [(s, n, a) for s, n, a, i in began if a.counted_end < first_seen.get(i, float("inf"))]
    roots = _triggered_roots(session, [s.run_id for s, _, attempt in first if not attempt.trigger])
    records = fetch_records(session, load_heads(session, set(roots.values())))
    triggers = {root.id: jsontext.decode(record, RUN).trigger for root, record in records}
    for summary, number, attempt in first:
        # A run that is its own root has the trigger of its latest attempt, which is not this one's.
        root_id = roots.get(summary.run_id, summary.run_id)
        if trigger := attempt.trigger or (root_id != summary.run_id and triggers.get(root_id)):
            behind = msgspec.json.encode(trigger).decode()
            summary.attempts[number] = attempt._replace(trigger_behind=behind)


def _triggered_roots(session: Session, run_ids: list[str]) -> dict[str, str]:
    """For each run, the root of its tree, if that names a trigger."""
    sql = """
        WITH own AS (SELECT run_id, tree_id FROM members WHERE run_id IN :ids),
        roots AS MATERIALIZED (
            SELECT tree_id, min(run_id || '') AS root_id FROM members
            WHERE tree_id IN (SELECT tree_id FROM own) AND (
                SELECT trigger_id IS NOT NULL AND parent_id IS NULL FROM runs
                WHERE id = members.run_id
            )
            GROUP BY tree_id
        )
        SELECT run_id, root_id FROM own JOIN roots ON roots.tree_id = own.tree_id
    """
    return dict(session.rows(sql, ids=run_ids))
