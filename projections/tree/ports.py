"""What tree reads need from storage. Any of these calls may raise UnavailableError."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

# Joins entries that are fetched as one value. Valid JSON cannot hold this byte.
SEPARATOR = b"\x1e"


class RunHead(NamedTuple):
    """A run without its payloads. The fields from `status` on are None if its record is lost."""

    id: str
    heard_at: float
    last_seq: int
    largest_entry: int
    status: str | None
    started_at: float | None
    ended_at: float | None
    parent_id: str | None
    parent_node: str | None
    node_count: int | None
    reused: int | None  # 1 if its id has been committed with two different starts.

    @property
    def attempt_start(self) -> float:
        """Nodes that started before this may be left from an earlier use of the run's id."""
        has_extra_nodes = self.node_count is not None and self.last_seq > self.node_count
        return (self.started_at or 0.0) if self.reused or has_extra_nodes else 0.0

    def is_from_earlier_attempt(self, seq: int, started_at: float) -> bool:
        # An early start alone proves nothing: the runtime's clock may have been set back.
        return started_at < self.attempt_start and bool(self.reused or seq > (self.node_count or 0))


class NodeHead(NamedTuple):
    run_id: str
    seq: int
    name: str
    state: str
    started_at: float
    ended_at: float | None
    parent_seq: int | None  # The node that it ran inside: always an earlier one, perhaps missing.
    child_id: str | None


class Lineage(NamedTuple):
    id: str
    workflow: str | None
    status: str | None
    parent_id: str | None
    parent_node: str | None


Link = tuple[str, int, str]  # A node's run id and seq, and the id of the child that it names.


class TreeView(Protocol):
    """The log in one read transaction, so that all answers agree with each other."""

    def tree_version(self, run_id: str) -> str | None:
        """Never the same after a commit to the run's tree. None unless its record is stored."""

    def tree_ids(self, run_ids: Collection[str]) -> dict[str, str]: ...

    def descendants(self, run_ids: Collection[str]) -> list[RunHead]:
        """The runs, and every run that a chain of links, of either kind, leads down to."""

    def heads(self, run_ids: Collection[str]) -> list[RunHead]: ...

    def workflows(self, run_ids: Collection[str]) -> dict[str, str]: ...

    def error_groups_of(self, run_ids: Collection[str]) -> dict[str, str]: ...

    def changes_between(self, old: str, new: str) -> dict[str, set[int]] | None:
        """The runs and seqs written between two versions. Known only for a large tree's latest."""

    def nodes_at(self, keys: Sequence[tuple[str, int]]) -> list[NodeHead]: ...

    def lineage(self, run_id: str) -> list[Lineage]:
        """The run and those above it, in no order."""

    def links(self, run_ids: Collection[str]) -> list[Link]: ...

    def parent_seqs(self, run_ids: Collection[str]) -> list[tuple[str, int, int]]:
        """(run id, seq, parent_seq) of the nodes that ran inside another."""

    def nested_nodes(self, run_ids: Collection[str]) -> list[NodeHead]:
        """The nodes that ran inside another, and those others."""

    def child_ids(self, run_ids: Collection[str]) -> set[str]:
        """The runs that name one of these as their parent."""

    def closed_parents(self, run_ids: Collection[str]) -> list[tuple[str, str]]:
        """(run id, parent's id) by either kind of link, unless that parent is still running."""

    def earlier_heads(self, run_ids: Collection[str]) -> list[NodeHead]:
        """The entries of these runs' earlier attempts. A record is named after its workflow."""

    def earlier_entries(self, heads: Sequence[NodeHead]) -> list[bytes]: ...

    def childless_nodes(
        self, run_ids: Collection[str], names: Collection[str]
    ) -> list[NodeHead]: ...

    def notable_nodes(self, run_ids: Collection[str]) -> list[NodeHead]:
        """Nodes that are open, have failed, or end before they start."""

    def done_nodes(self, run_id: str, names: Collection[str], after: int) -> list[int]:
        """The seqs, above `after`, of a run's nodes that have one of these names and succeeded."""

    def nodes_started_before(
        self, instants: Sequence[tuple[str, float]]
    ) -> list[tuple[str, int, float]]:
        """For each (run id, instant): the (run id, seq, start) of such nodes."""

    def last_nodes(self, instants: Sequence[tuple[str, float]]) -> dict[str, tuple[int, float]]:
        """For each (run id, instant): the seq and start of the last node started since."""

    def named_nodes(self, run_ids: Collection[str], part: str) -> list[tuple[str, int]]:
        """(run id, seq) of the nodes whose name holds this text, whatever the case and accents."""

    def pruned_children(self, run_ids: Collection[str]) -> dict[str, int]: ...

    def node_counts(self, run_ids: Collection[str]) -> dict[str, int]: ...

    def gaps(self, run_ids: Collection[str]) -> list[tuple[str, int, int]]:
        """(run id, first seq, last seq) of each range that is missing before a stored node."""

    def entries_in(self, ranges: Sequence[tuple[str, int, int]]) -> list[bytes]:
        """For each (run id, first seq, last seq), those entries in order, joined by SEPARATOR.

        Each lacks its closing brace, so that one replacement adds fields to them all.
        """

    def small_entries_in(self, ranges: Sequence[tuple[str, int, int]], largest: int) -> list[bytes]:
        """The same, but empty for a range that holds an entry of more than `largest` bytes."""

    def entry_sizes(self, ranges: Sequence[tuple[str, int, int]]) -> list[tuple[int, int, int]]:
        """(its range's position, seq, bytes) of each entry, in order."""

    def records(self, run_ids: Collection[str]) -> dict[str, bytes]: ...


OpenTreeView = Callable[[], AbstractContextManager[TreeView]]
