"""Reading what failed in some runs, and finding the cause in each."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import groupby
from typing import NamedTuple

import msgspec

from domain import jsontext
from domain.log.failures.cause import NO_NODE, Basis, Cause, Failure, NodeStart
from domain.log.failures.error_groups import ErrorGroup, error_group_of
from domain.log.failures.error_text import (
    MAX_ERROR_LENGTH,
    ErrorMatch,
    ErrorText,
    match,
    read_error,
)
from domain.log.failures.nested import NestedFailures
from domain.log.optional_fields import RUN_DETAILS, Outcome
from domain.text import column_text
from projections.tree.facts.enclosing import Enclosing
from projections.tree.ports import SEPARATOR, NodeHead, RunHead, TreeView
from projections.tree.shape.outline import NodeKey, RowRange
from projections.tree.stored_bytes import fetch_ranges, fetch_records


class _Node(Outcome, kw_only=True):
    seq: int
    node: str
    state: str
    started_at: float
    ended_at: float | None = None
    kind: str | None = None
    input: msgspec.Raw = jsontext.NULL


_NODE = msgspec.json.Decoder(_Node)


class _Record(NamedTuple):
    workflow: str
    cancelled: bool
    failed_seq: int | None
    error: ErrorText | None
    stack: str


_NO_RECORD = _Record("", False, None, None, "")


@dataclass
class RunFailures:
    """What failed in one run's latest attempt."""

    workflow: str = ""  # These three are known only of a run that failed.
    cancelled: bool = False
    error: ErrorText | None = None
    cancelled_nodes: set[int] = field(default_factory=set)
    failures: dict[int, Failure] = field(default_factory=dict)
    cause: Cause = NO_NODE
    # For a node whose failure came from its child run: that run, and how this is known.
    sources: dict[int, tuple[str, Basis]] = field(default_factory=dict)
    step_error: ErrorText | None = None

    def passed_up_from(self, heads: Mapping[str, RunHead]) -> str | None:
        """The failed child run in which this run's failure began."""
        child_id, _ = self.sources.get(self.cause.seq or 0, (None, None))
        return child_id if child_id and heads[child_id].status else None

    @cached_property
    def group(self) -> ErrorGroup:
        """For a failure that began in this run."""
        node = self.failures[self.cause.step].name if self.cause.step else None
        return error_group_of(self.workflow, node, self.step_error or self.error)


def read_failures(
    view: TreeView,
    run_ids: Collection[str],
    heads: Mapping[str, RunHead],
    nodes: Iterable[NodeHead],
    children: Mapping[NodeKey, str],
) -> dict[str, RunFailures]:
    """For those of the runs in which something failed. `heads` also holds their children."""
    failed_runs = [head for head in heads.values() if head.status == "failed"]
    records = {run_id: _read_record(text) for run_id, text in fetch_records(view, failed_runs)}
    found: defaultdict[str, RunFailures] = defaultdict(RunFailures)
    for run_id in filter(run_ids.__contains__, records):
        record = records[run_id]
        found[run_id] = RunFailures(record.workflow, record.cancelled, record.error)

    keys = {(node.run_id, node.seq) for node in nodes if node.state == "failed"}
    keys |= {key for key, child_id in children.items() if key[0] in records and child_id in records}
    has_cause = {run_id for run_id, _ in keys if heads[run_id].status in ("failed", None)}
    enclosing = _read_enclosing(view, heads, has_cause)
    for run_id, node in _read_nodes(view, heads, keys):
        if heads[run_id].is_from_earlier_attempt(node.seq, node.started_at):
            continue
        if node.state == "failed" and node.cancelled:
            found[run_id].cancelled_nodes.add(node.seq)
            continue
        child = heads.get(children.get((run_id, node.seq), run_id))
        child = None if child is heads[run_id] else child
        child_record = records.get(child.id, _NO_RECORD) if child else _NO_RECORD
        if node.state == "failed" or not child_record.cancelled:
            record = records.get(run_id, _NO_RECORD)
            errors = _add(found[run_id], record, node, child, child_record)
            if run_id in enclosing:
                stack = (node.stack or "")[:MAX_ERROR_LENGTH]
                enclosing[run_id].add(found[run_id].failures[node.seq], errors, stack)

    ended = [
        heads[run_id]
        for run_id, run in found.items()
        if heads[run_id].status in ("failed", None) and not run.cancelled
    ]
    last_nodes = view.last_nodes([(head.id, head.attempt_start) for head in ended])
    for head in ended:
        run, record = found[head.id], records.get(head.id, _NO_RECORD)
        last = last_nodes.get(head.id)
        inside = enclosing[head.id].inside if head.id in enclosing else {}
        run.cause = NestedFailures(run.failures, inside, partial(_retried, view, head)).cause(
            record.failed_seq,
            NodeStart(*last) if last and last[0] >= (head.node_count or 0) else None,
            record.error is not None and record.error.is_bare_group,
        )
    steps = [(head.id, seq) for head in ended if (seq := found[head.id].cause.step)]
    for run_id, node in _read_nodes(view, heads, steps):
        found[run_id].step_error = read_error(node.error)
    return dict(found)


def _read_enclosing(
    view: TreeView, heads: Mapping[str, RunHead], run_ids: Collection[str]
) -> dict[str, Enclosing]:
    """For those of the runs that have nested nodes."""
    nested = defaultdict(list)
    for node in view.nested_nodes(run_ids) if run_ids else ():
        if not heads[node.run_id].is_from_earlier_attempt(node.seq, node.started_at):
            nested[node.run_id].append(node)
    return {run_id: Enclosing(nodes) for run_id, nodes in nested.items()}


def _read_record(text: bytes) -> _Record:
    run = jsontext.decode(text, RUN_DETAILS)
    stack = (run.stack or "")[:MAX_ERROR_LENGTH]
    return _Record(run.workflow, run.cancelled, run.failed_seq, read_error(run.error), stack)


def _add(
    run: RunFailures, record: _Record, node: _Node, child: RunHead | None, child_record: _Record
) -> list[ErrorText]:
    """Gives the node's error and its child run's, as far as there are any."""

    def closeness(error: ErrorText | None) -> ErrorMatch:
        return (
            match(record.error, error, record.stack) if record.error and error else ErrorMatch.NONE
        )

    own, ended_at = read_error(node.error), node.ended_at or (child and child.ended_at)
    theirs = None if child_record.cancelled else child_record.error
    run.failures[node.seq] = Failure(
        node.seq,
        column_text(node.node),
        node.state,
        node.started_at,
        ended_at or node.started_at,
        own.kind if own else "",
        max(closeness(own), closeness(theirs)),
        node.kind == "span",
        not child and (own is None or own.is_bare_group),
    )
    if child and child.status in ("failed", None) and not child_record.cancelled:
        if not (own and theirs) or match(own, theirs) or closeness(theirs):
            is_stated = record.failed_seq == node.seq and own == theirs
            run.sources[node.seq] = child.id, "stated" if is_stated else "matched"
        elif (child.ended_at or 0) <= (ended_at or 0):  # Otherwise the node gave up on it first.
            run.sources[node.seq] = child.id, "inferred"
    return [error for error in (own, theirs) if error]


def _retried(view: TreeView, head: RunHead, failures: Sequence[Failure]) -> set[int]:
    """Those that a node of the same name and input repeated with success, before the run ended."""
    if not failures:
        return set()
    names, first = {failure.name for failure in failures}, min(failures).seq
    successes = view.done_nodes(head.id, names, after=first)
    if not successes:
        return set()
    failed_seqs = {failure.seq for failure in failures}
    latest: dict[int, NodeStart] = {}
    signatures = {}
    keys = {(head.id, seq) for seq in (*failed_seqs, *successes)}
    for _, node in _read_nodes(view, {head.id: head}, keys):
        signature = hash((node.node, bytes(node.input)))
        if node.seq in failed_seqs:
            signatures[node.seq] = signature
        elif head.attempt_start <= node.started_at <= (head.ended_at or node.started_at):
            latest[signature] = NodeStart(node.seq, node.started_at)
    return {
        failure.seq
        for failure in failures
        if (success := latest.get(signatures.get(failure.seq, 0))) and success.follows(failure)
    }


def _read_nodes(
    view: TreeView, heads: Mapping[str, RunHead], keys: Collection[NodeKey]
) -> Iterator[tuple[str, _Node]]:
    for row_range, entries in fetch_ranges(view, _as_ranges(keys), heads):
        for entry in entries.split(SEPARATOR):
            yield row_range.run_id, jsontext.decode(entry + b"}", _NODE)


def _as_ranges(keys: Collection[NodeKey]) -> Iterator[RowRange]:
    """Neighbours share a range, since each range costs a query's row."""
    numbered = enumerate(sorted(keys))
    for (run_id, _), own in groupby(numbered, lambda pair: (pair[1][0], pair[1][1] - pair[0])):
        seqs = [seq for _, (_, seq) in own]
        yield RowRange(run_id, seqs[0], seqs[-1], 0)
