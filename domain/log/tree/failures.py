"""What failed in each of some runs, and which failure ended it."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain, islice
from operator import attrgetter
from typing import NamedTuple

import msgspec

from domain import jsontext
from domain.log.attempts import EARLIER_ATTEMPTS_KEPT
from domain.log.failures.error_groups import ErrorGroup, error_group_of
from domain.log.failures.error_text import (
    MAX_ERROR_LENGTH,
    ErrorMatch,
    ErrorText,
    match,
    read_error,
)
from domain.log.optional_fields import RUN_DETAILS, Outcome
from domain.log.tree.cause import NO_NODE, Basis, Cause, Failure, NodeStart
from domain.log.tree.links import Children
from domain.log.tree.nested_cause import Enclosing, NestedFailures
from domain.log.tree.run import Entries, Node, Run, RunHead

# A repeat is looked for among this many nodes after a failure, since a run may never end.
REPEAT_WITHIN = 1000


class _NodeEntry(Outcome, kw_only=True):
    node: str
    kind: str | None = None
    input: msgspec.Raw = jsontext.NULL


_NODE_ENTRY = msgspec.json.Decoder(_NodeEntry)


class _Record(NamedTuple):
    workflow: str = ""
    cancelled: bool = False
    failed_seq: int | None = None
    error: ErrorText | None = None
    stack: str = ""


_NO_RECORD = _Record()


@dataclass
class RunFailures:
    """What failed in one attempt at a run."""

    run: Run
    workflow: str  # These three are known only of a run that failed.
    cancelled: bool
    error: ErrorText | None
    has_children: bool
    failed_nodes: list[Node] = field(default_factory=list)  # Without those that were cancelled.
    cancelled_nodes: set[Node] = field(default_factory=set)
    cause: Cause = NO_NODE
    # The seqs of the nodes whose failure came from their child run, with how this is known.
    sources: dict[int, tuple[RunHead, Basis]] = field(default_factory=dict)
    step_error: ErrorText | None = None  # Of the node that the cause is named after.
    later_tries: Mapping[Node, Sequence[str]] = field(default_factory=dict)  # See `later_tries`.

    @property
    def passed_up_from(self) -> RunHead | None:
        """The child run in which this run's failure began."""
        return self.sources.get(self.cause.seq or 0, (None, None))[0]

    @cached_property
    def group(self) -> ErrorGroup:
        """For a failure that began in this run."""
        step = self.run.node(self.cause.step or 0)
        return error_group_of(
            self.workflow, step.name if step else None, self.step_error or self.error
        )


def find_failures(
    runs: Iterable[Run],
    children: Children,
    entries: Entries,
    known: Mapping[RunHead, RunFailures] | None = None,
) -> dict[RunHead, RunFailures]:
    """For those of the runs in which something failed.

    `known` is an earlier answer. It still holds for an unchanged run, unless that depends on its
    children: then the run failed, and they may have changed, come or gone.
    """
    found, suspects = {}, {}
    for run in runs:
        head = run.head
        old = known.get(head) if known else None
        if old and not (head.may_have_failed and (old.has_children or head in children)):
            found[head] = old
        elif (run.unusual and run.in_state("failed")) or head.status == "failed":
            suspects[run] = _suspects(run, children.get(head, {}))

    below = (children.get(run.head, {}).get(n) for run, nodes in suspects.items() for n in nodes)
    heads = dict.fromkeys(chain((run.head for run in suspects), filter(None, below)))
    failed = [head for head in heads if head.status == "failed"]
    records = dict(zip(failed, map(_read_record, entries.records(failed)), strict=True))

    read = _read_nodes(entries, [node for nodes in suspects.values() for node in nodes])
    for run, nodes in suspects.items():
        own = islice(read, len(nodes))
        found[run.head] = _failures_of(run, own, children.get(run.head, {}), records, entries)

    # Holding every node's error until the cause is known could take too much memory.
    steps = {n: found[r.head] for r in suspects if (n := r.node(found[r.head].cause.step or 0))}
    for node, entry in _read_nodes(entries, list(steps)):
        steps[node].step_error = read_error(entry.error)
    for run in suspects:
        # In a run that has closed, a repeat only tells in which way a child run was handled.
        failures = found[run.head]
        nodes = [node for node in failures.failed_nodes if node.child_id or not run.head.has_closed]
        failures.later_tries = later_tries(run, nodes, entries)
    return found


def _suspects(run: Run, children: Mapping[Node, RunHead]) -> list[Node]:
    """Its failed nodes and, if it failed, those whose child run did."""
    nodes = set(run.in_state("failed"))
    if run.head.status == "failed":
        nodes |= {node for node, child in children.items() if child.status == "failed"}
    return sorted(nodes - run.left_over, key=lambda node: node.seq)


def _failures_of(
    run: Run,
    suspects: Iterable[tuple[Node, _NodeEntry]],
    children: Mapping[Node, RunHead],
    records: Mapping[RunHead, _Record],
    entries: Entries,
) -> RunFailures:
    record = records.get(run.head, _NO_RECORD)
    found = RunFailures(run, record.workflow, record.cancelled, record.error, bool(children))
    has_cause = run.head.may_have_failed and not record.cancelled
    failures, enclosing = dict[int, Failure](), Enclosing(run.enclosing if has_cause else {})
    for node, entry in suspects:
        if node.state == "failed" and entry.cancelled:
            found.cancelled_nodes.add(node)
            continue
        if node.state == "failed":
            found.failed_nodes.append(node)
        child = child if (child := children.get(node)) and child.id != run.head.id else None
        below = records.get(child, _NO_RECORD) if child else _NO_RECORD
        if has_cause and (node.state == "failed" or not below.cancelled):
            own, theirs = read_error(entry.error), None if below.cancelled else below.error
            failures[node.seq] = failure = _failure(node, entry, own, child, theirs, record)
            basis = child and _came_from_child(node, own, child, theirs, record)
            if child and basis and not below.cancelled:
                found.sources[node.seq] = child, basis
            enclosing.add(node, failure, [error for error in (own, theirs) if error], entry)
    if has_cause:
        # If its last node never arrived, nobody knows what followed a failure.
        last = run.own[-1] if run.own and run.own[-1].seq >= (run.head.node_count or 0) else None
        nested = NestedFailures(failures, enclosing.inside, partial(_retried, run, entries))
        found.cause = nested.cause(
            record.failed_seq,
            NodeStart(last.seq, last.started_at) if last else None,
            record.error is not None and record.error.is_bare_group,
        )
    return found


def _failure(
    node: Node,
    entry: _NodeEntry,
    own: ErrorText | None,
    child: RunHead | None,
    theirs: ErrorText | None,
    record: _Record,
) -> Failure:
    """`own` is the node's error, and `theirs` is its child run's."""
    return Failure(
        node.seq,
        node.name,
        node.state,
        node.started_at,
        node.ended_at or (child.ended_at if child else None) or node.started_at,
        own.kind if own else "",
        max(_closeness(record, own), _closeness(record, theirs)),
        is_span=entry.kind == "span",
        error_says_nothing=not child and (own is None or own.is_bare_group),
    )


def _came_from_child(
    node: Node, own: ErrorText | None, child: RunHead, theirs: ErrorText | None, record: _Record
) -> Basis | None:
    if not child.may_have_failed:
        return None
    if not (own and theirs) or match(own, theirs) or _closeness(record, theirs):
        return "stated" if record.failed_seq == node.seq and own == theirs else "matched"
    gave_up_first = node.ended_at and node.ended_at < (child.ended_at or 0)
    return None if gave_up_first else "inferred"


def _closeness(record: _Record, error: ErrorText | None) -> ErrorMatch:
    return match(record.error, error, record.stack) if record.error and error else ErrorMatch.NONE


def _retried(run: Run, entries: Entries, failures: Sequence[Failure]) -> Collection[int]:
    """Those that a node of the same name and input repeated with success, before the run ended."""
    if not failures:
        return ()
    names, first = {failure.name for failure in failures}, min(failures).seq
    successes = [
        node
        for node in run.nodes[run.nodes_before(first + 1) :]
        if node.name in names and node.state == "done" and node not in run.left_over
    ]
    if not successes:
        return ()
    by_seq = {failure.seq: failure for failure in failures}
    nodes = sorted({*successes, *filter(None, map(run.node, by_seq))}, key=lambda node: node.seq)
    signatures, latest = {}, {}
    for node, entry in _read_nodes(entries, nodes):
        signature = _signature(entry)
        if node.seq in by_seq:
            signatures[node.seq] = signature
        elif node.started_at <= (run.head.ended_at or node.started_at):
            latest[signature] = NodeStart(node.seq, node.started_at)
    return {
        seq
        for seq, failure in by_seq.items()
        if (success := latest.get(signatures[seq])) and success.follows(failure)
    }


def later_tries(run: Run, failed: Sequence[Node], entries: Entries) -> dict[Node, list[str]]:
    """For each failed node that was repeated, how its next few repeats ended.

    A repeat has the same name and input, and starts once the try before it has ended. The nodes
    are given in order of seq.
    """
    wanted, last_failed, alike = set(failed), dict[str, Node](), set[Node]()
    for node in run.nodes[run.nodes_before(failed[0].seq) :] if failed else ():
        before = last_failed.get(node.name)
        is_near = before and node.seq - before.seq <= REPEAT_WITHIN
        if before and is_near and node.state != "running" and node not in run.left_over:
            alike |= {before, node}
        if node in wanted:
            last_failed[node.name] = node

    tries, outcomes = defaultdict[int, list[Node]](list), {}
    for node, entry in _read_nodes(entries, sorted(alike, key=attrgetter("seq"))):
        tries[_signature(entry)].append(node)
        outcomes[node] = "cancelled" if node.state == "failed" and entry.cancelled else node.state

    found = {}
    for nodes in tries.values():
        following = {node: _next_try(nodes, node) for node in nodes}
        for node in wanted.intersection(nodes):
            later, repeat = list[str](), following[node]
            while repeat and repeat.seq - node.seq <= REPEAT_WITHIN:
                later.append(outcomes[repeat])
                repeat = following[repeat] if len(later) < EARLIER_ATTEMPTS_KEPT else None
            if later:
                found[node] = later
    return found


def _next_try(alike: Sequence[Node], node: Node) -> Node | None:
    """Those that ran beside it are no retries."""
    after = bisect_right(alike, node.seq, key=attrgetter("seq"))
    ended_at = node.ended_at or node.started_at
    index = bisect_left(alike, ended_at, lo=after, key=attrgetter("started_at"))
    return alike[index] if index < len(alike) else None


def _signature(entry: _NodeEntry) -> int:
    return hash((entry.node, bytes(entry.input)))


def _read_record(text: bytes) -> _Record:
    run = jsontext.decode(text, RUN_DETAILS)
    stack = (run.stack or "")[:MAX_ERROR_LENGTH]
    return _Record(run.workflow, run.cancelled, run.failed_seq, read_error(run.error), stack)


def _read_nodes(entries: Entries, nodes: Sequence[Node]) -> Iterator[tuple[Node, _NodeEntry]]:
    for node, text in zip(nodes, entries.nodes(nodes), strict=True):
        yield node, jsontext.decode(text, _NODE_ENTRY)
