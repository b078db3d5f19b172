"""Working out, from a snapshot, the summaries of the runs that commits have changed."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import msgspec

from domain import jsontext
from domain.batching import batches
from domain.log.entries import RUN
from domain.log.optional_fields import RUN_DETAILS
from domain.log.search_text import error_text, run_text
from domain.text import column_text, folded
from projections.projector.attempt import Attempt, attempt_of, fingerprint, step_counts, with_record
from projections.projector.ports import Snapshot
from projections.tree.facts.earlier_attempts import EarlierAttempts
from projections.tree.facts.handled import LinkedFailures
from projections.tree.facts.related_failures import read_related_failures
from projections.tree.stored_bytes import BATCH_BYTES, fetch_records

_NODES_A_QUERY = 20_000


@dataclass(slots=True)
class Summary:
    run_id: str
    attempts: list[Attempt]  # The latest first.
    text: str
    error: str | None = None
    labels: Collection[str] = ()
    publisher_id: str | None = None  # The run whose event fired it.
    set_aside: bool = False
    nodes_read: int = 0  # To count its steps.


def summarise(view: Snapshot, record_ids: set[str], node_ids: set[str]) -> list[Summary]:
    """Of these runs, and of the failed runs above and below them, which they may have changed."""
    changed = [
        head
        for head in view.heads(record_ids | node_ids)
        # Nodes say nothing of a run until it ends.
        if head.id in record_ids or head.status != "running" or head.reused
    ]
    changed += EarlierAttempts(view, changed).failed_children.values()
    linked = read_related_failures(view, changed, downwards=True)
    affected = {head.id for head in changed} | linked.failures.keys()
    heads = {i: h for i, h in linked.heads.items() if h.status and (i in affected or h.reused)}
    earlier = _earlier_attempts(view, EarlierAttempts(view, heads.values()))

    summaries = []
    for run_id, record in fetch_records(view, heads.values()):
        if heads[run_id].status == "failed" and run_id not in linked.failures:
            continue  # A sibling, which was read only as far as its parent needed.
        origin = linked.failures.get(linked.origins.get(run_id, ""))
        failures, handled = linked.failures.get(run_id), run_id in linked.caught
        latest = attempt_of(heads[run_id], failures, origin, handled)
        summaries.append(_summary(run_id, record, [latest, *earlier.get(run_id, ())]))
    _add_steps(view, summaries, linked)
    _mark_replays(view, summaries)
    _add_triggers_behind(view, summaries)
    return summaries


def set_aside(view: Snapshot, run_ids: set[str]) -> list[Summary]:
    """What can be said without reading an entry: enough to count a run, and to prune it."""
    workflows = view.workflows(run_ids)
    summaries = [
        Summary(
            head.id,
            [attempt_of(head)._replace(workflow=workflows[head.id])],
            folded(f"{head.id}\n{workflows[head.id]}"),
            set_aside=True,
        )
        for head in view.heads(workflows)
    ]
    _mark_replays(view, summaries)
    return summaries


def _earlier_attempts(view: Snapshot, earlier: EarlierAttempts) -> dict[str, list[Attempt]]:
    """By run, the latest first."""
    attempts = defaultdict(list)
    for alias, record in _earlier_records(view, earlier):
        origin = failures = earlier.failures.get(alias)
        node = earlier.nodes[alias].get(failures.cause.seq or 0) if failures else None
        child = earlier.children.get(node.child_id or "") if node else None
        if child and (child.status == "failed" or child.reused):
            origin = (
                None  # The child's own attempt is in the error group, and a failure counts once.
            )
        attempt = attempt_of(earlier.heads[alias], failures, origin)
        run = jsontext.decode(record, RUN_DETAILS)
        attempts[earlier.records_at[alias].run_id].append(with_record(attempt, run))
    return attempts


def _earlier_records(view: Snapshot, earlier: EarlierAttempts) -> Iterator[tuple[str, bytes]]:
    """By alias, the latest first."""
    for heads in batches(reversed(earlier.heads.values()), lambda h: h.largest_entry, BATCH_BYTES):
        records = view.earlier_entries([earlier.records_at[head.id] for head in heads])
        yield from zip((head.id for head in heads), records, strict=True)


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
    )


def _add_steps(view: Snapshot, summaries: list[Summary], linked: LinkedFailures) -> None:
    """A run's nodes are counted once it has ended, each with the attempt that it belongs to."""
    by_id = {s.run_id: s for s in summaries if s.attempts[-1].outcome != "running"}
    heads = (head for head in map(linked.heads.__getitem__, by_id) if head.last_seq)
    for batch in batches(heads, lambda head: head.last_seq, _NODES_A_QUERY):
        nodes = defaultdict(list)
        for node in view.ended_nodes([h.id for h in batch], [h.id for h in batch if h.reused]):
            nodes[node[0]].append(node)
        for head in batch:
            attempts, rest = by_id[head.id].attempts, nodes[head.id]
            by_id[head.id].nodes_read = len(rest)
            failures = linked.failures.get(head.id)
            for number, attempt in enumerate(attempts):
                own = rest
                if head.reused:
                    own = [node for node in rest if node[4] >= attempt.start]
                    rest = [node for node in rest if node[4] < attempt.start]
                cancelled = failures.cancelled_nodes if failures and not number else ()
                if attempt.outcome != "running":
                    attempts[number] = attempt._replace(steps=step_counts(own, head, cancelled))


def _mark_replays(view: Snapshot, summaries: list[Summary]) -> None:
    fingerprints = [fingerprint(s.run_id, a.start) for s in summaries for a in s.attempts]
    if not (pruned := view.pruned_among(fingerprints)):
        return
    for summary in summaries:
        summary.attempts = [
            attempt._replace(is_replay=fingerprint(summary.run_id, attempt.start) in pruned)
            for attempt in summary.attempts
        ]


def _add_triggers_behind(view: Snapshot, summaries: list[Summary]) -> None:
    began = [
        (summary, number, attempt, attempt.group.id)
        for summary in summaries
        for number, attempt in enumerate(summary.attempts)
        if attempt.group and attempt.began_here
    ]
    if not began:
        return
    first_seen = view.first_seen({group_id for *_, group_id in began})
    first = [(s, n, a) for s, n, a, i in began if a.counted_end < first_seen.get(i, float("inf"))]
    roots = view.triggered_roots([s.run_id for s, _, attempt in first if not attempt.trigger])
    records = fetch_records(view, view.heads(set(roots.values())))
    triggers = {root_id: jsontext.decode(record, RUN).trigger for root_id, record in records}
    for summary, number, attempt in first:
        # A run that is its own root has the trigger of its latest attempt, which is not this one's.
        root_id = roots.get(summary.run_id, summary.run_id)
        if trigger := attempt.trigger or (root_id != summary.run_id and triggers.get(root_id)):
            behind = msgspec.json.encode(trigger).decode()
            summary.attempts[number] = attempt._replace(trigger_behind=behind)
