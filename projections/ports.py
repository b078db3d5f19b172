"""What the read models need from storage. Any of these calls may raise UnavailableError."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from domain.filters import Filter
from domain.trigger_set import TriggerSet

# Joins entries that are fetched as one value. Valid JSON cannot hold this byte.
SEPARATOR = b"\x1e"


class EventQuery(NamedTuple):
    after: int
    through: int
    trigger_id: str | None
    actor: str | None
    newest_first: bool


class TriggerEvents(Protocol):
    def head(self) -> int:
        """The latest revision; 0 before the first edit."""

    def after(self, revision: int, limit: int) -> list[TriggerSet.Edited]: ...

    def search(self, query: EventQuery, limit: int) -> list[TriggerSet.Edited]: ...

    def revision_at(self, instant: int) -> int:
        """The last revision made at or before these epoch milliseconds."""

    def last_of_each_trigger(self, revision: int) -> list[TriggerSet.Edited]:
        """Each trigger's last event up to a revision, in stream order."""

    def changed_since(self, revision: int, limit: int) -> list[str]:
        """The ids of the triggers edited after a revision."""

    def announced(self) -> int:
        """The latest revision that any worker has put on the bus."""

    def mark_announced(self, revision: int) -> None: ...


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


class ListedRun(NamedTuple):
    id: str
    started_at: float
    status: str
    heard_at: float
    largest_entry: int


class NodeHead(NamedTuple):
    run_id: str
    seq: int
    name: str
    state: str
    started_at: float
    ended_at: float | None


class Lineage(NamedTuple):
    id: str
    workflow: str | None
    status: str | None
    parent_id: str | None
    parent_node: str | None


Link = tuple[str, int, str]  # A node's run id and seq, and the id of the child that it names.


class LogView(Protocol):
    """The log at one moment."""

    def tree_version(self, run_id: str) -> str | None:
        """Changes with every commit to the run's tree. None unless the run's record is stored."""

    def descendants(self, run_ids: Collection[str]) -> list[RunHead]:
        """The runs, and every run that a chain of links, of either kind, leads down to."""

    def lineage(self, run_id: str) -> list[Lineage]:
        """The run and those above it, in no order."""

    def links(self, run_ids: Collection[str]) -> list[Link]: ...

    def childless_nodes(
        self, run_ids: Collection[str], names: Collection[str]
    ) -> list[NodeHead]: ...

    def notable_nodes(self, run_ids: Collection[str]) -> list[NodeHead]:
        """Nodes that are open, have failed, or end before they start."""

    def named_nodes(self, run_ids: Collection[str], part: str) -> list[tuple[str, int]]:
        """(run id, seq) of the nodes whose name holds this text, in either case of A to Z."""

    def node_counts(self, run_ids: Collection[str]) -> dict[str, int]: ...

    def gaps(self, run_ids: Collection[str]) -> list[tuple[str, int, int]]:
        """(run id, first seq, last seq) of each stretch that is missing before a stored node."""

    def spans(self, spans: Sequence[tuple[str, int, int]]) -> list[bytes]:
        """For each (run id, first seq, last seq), those entries in order, joined by SEPARATOR.

        Each lacks its closing brace, so that one replacement adds fields to them all.
        """

    def records(self, run_ids: Collection[str]) -> dict[str, bytes]: ...

    def list_runs(self, selection: Filter, offset: int, limit: int) -> list[ListedRun]:
        """Latest start first; runs that started together in descending order of id."""

    def count_runs(self, selection: Filter) -> int: ...

    def counts_by_workflow(self) -> list[tuple[str, str, int]]:
        """(workflow, status, count)."""

    def counts_by_day(self, since: float) -> list[tuple[int, str, int]]:
        """(days since the epoch, status, count)."""

    def durations(self, since: float) -> list[tuple[str, str, int, list[float]]]:
        """(workflow, status, count, the durations of those that have one)."""

    def node_failures(self, since: float) -> list[tuple[str, str, int]]:
        """(workflow, node name, count)."""

    def last_firings(self, trigger_ids: Collection[str]) -> list[tuple[str, float, str, str]]:
        """(trigger id, start, run id, status) of each trigger's latest run."""


class Totals(NamedTuple):
    revision: int
    announced: int
    runs_opened: int
    runs_kept: int


class LogReader(Protocol):
    def view(self) -> AbstractContextManager[LogView]: ...
