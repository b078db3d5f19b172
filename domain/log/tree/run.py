"""A run and its nodes, without their payloads.

None of these objects is changed once it is made, and each is equal only to itself. So they serve
as keys, also where two attempts share a run's id and a node's seq.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Protocol

import msgspec

from domain.log.keys import RUN_RECORD

_SEQ = attrgetter("seq")
_NO_NODES: frozenset["Node"] = frozenset()


class Node(msgspec.Struct, frozen=True, eq=False, gc=False):
    run_id: str
    seq: int
    name: str
    state: str
    started_at: float
    ended_at: float | None
    parent_seq: int | None  # The node that it ran inside: always an earlier one, perhaps missing.
    child_id: str | None
    size: int  # Of its entry, in bytes.
    replaced: bool = False  # A later attempt has written another entry with its seq.


class RunHead(msgspec.Struct, frozen=True, eq=False, gc=False):
    """A run without its nodes. The fields from `workflow` on are None if its record is lost."""

    id: str
    heard_at: float  # When its latest entry came. This and the next are by rp-dag's clock.
    first_heard_at: float  # When the record of its latest attempt first came, or 0 if none has.
    last_seq: int
    largest_entry: int
    pruned_children: int
    workflow: str | None
    status: str | None
    started_at: float | None
    ended_at: float | None
    parent_id: str | None
    parent_node: str | None
    node_count: int | None
    reused: int | None  # 1 if its id has been committed with two different starts.
    replaced: bool = False  # It is an earlier attempt.
    # The reader may know only its workflow, state and times. It then has no nodes.
    out_of_scope: bool = False

    @property
    def attempt_start(self) -> float:
        """Nodes that started before this may be left from an earlier use of the run's id."""
        has_extra_nodes = self.node_count is not None and self.last_seq > self.node_count
        return (self.started_at or 0.0) if self.reused or has_extra_nodes else 0.0

    @property
    def has_closed(self) -> bool:
        return self.status in ("done", "failed")

    @property
    def may_have_failed(self) -> bool:
        return self.status in ("failed", None)


class Run:
    """One attempt at a run. The latest attempt holds the earlier ones."""

    __slots__ = ("calls", "earlier", "enclosing", "head", "left_over", "nodes", "own", "unusual")

    def __init__(self, head: RunHead, nodes: list[Node], earlier: Sequence["Run"] = ()) -> None:
        self.head = head
        self.nodes = nodes  # Its rows, in order of seq.
        self.earlier = earlier  # The latest of them first.
        self.left_over = _NO_NODES  # Rows of an earlier attempt that this one has not rewritten.
        self.own = nodes  # The other rows.
        if start := head.attempt_start:
            # An early start alone proves nothing: the runtime's clock may have been set back.
            after = 0 if head.reused else head.node_count or 0
            self.left_over = frozenset(n for n in nodes if n.started_at < start and n.seq > after)
            self.own = [node for node in nodes if node not in self.left_over]
        # Most nodes are plain, so the rules look only at these few.
        self.unusual = [
            node
            for node in self.own
            if node.state != "done" or node.ended_at is None or node.ended_at < node.started_at
        ]
        self.calls = [node for node in nodes if node.child_id]
        self.enclosing = {
            node: outer
            for node in nodes
            if node.parent_seq
            and (outer := self.node(node.parent_seq))
            # A node that is left over ran inside one that this attempt may have replaced.
            and (node in self.left_over) == (outer in self.left_over)
        }

    def in_state(self, state: str) -> list[Node]:
        """Its own nodes that are running, or that failed."""
        return [node for node in self.unusual if node.state == state]

    def nodes_before(self, seq: int) -> int:
        if self.nodes and self.nodes[-1].seq == len(self.nodes) >= seq > 0:
            return seq - 1  # No node is missing, which is usual.
        return bisect_left(self.nodes, seq, key=_SEQ)

    def node(self, seq: int) -> Node | None:
        index = self.nodes_before(seq)
        return (
            self.nodes[index] if index < len(self.nodes) and self.nodes[index].seq == seq else None
        )


class Entries(Protocol):
    """The stored entries, for the rules that need errors. They come a few at a time, in order."""

    def records(self, runs: Sequence[RunHead]) -> Iterable[bytes]: ...

    def nodes(self, nodes: Sequence[Node]) -> Iterable[bytes]: ...


def earlier_attempts(latest: RunHead, entries: Iterable[Node]) -> list[Run]:
    """The ended attempts before `latest`, the latest first. An entry's start tells its attempt.

    Among `entries`, an attempt's record has the form of a node that is named after its workflow.
    """
    by_start = sorted(entries, key=attrgetter("started_at"))
    records = [entry for entry in by_start if entry.seq == RUN_RECORD]
    starts = [record.started_at for record in records]
    nodes: dict[Node, dict[int, Node]] = {record: {} for record in records}
    for node in by_start:
        index = bisect_right(starts, node.started_at)
        if node.seq != RUN_RECORD and index and node.started_at < latest.attempt_start:
            # A node that started after that attempt ended is from one whose record is lost.
            record = records[index - 1]
            if node.started_at <= (record.ended_at or node.started_at):
                nodes[record][node.seq] = node

    def attempt(record: Node) -> Run:
        head = msgspec.structs.replace(
            latest,
            workflow=record.name,
            status=record.state,
            started_at=record.started_at,
            ended_at=record.ended_at,
            node_count=None,
            reused=0,
            replaced=True,
        )
        return Run(head, sorted(nodes[record].values(), key=_SEQ))

    return [attempt(record) for record in reversed(records)]
