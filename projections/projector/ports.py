"""What the projector needs from storage. Any of these calls may raise UnavailableError."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from domain.log.members import HiddenRun
from projections.counts.counted import Counted
from projections.counts.ports import CountView, GroupTotal, LastRun, SlowStep
from projections.counts.tally import Cell, Series, Tally
from projections.sql import Session


class State(NamedTuple):
    turn: int  # How many transactions projectors have written.
    opened: int  # Runs ever stored.
    judged: int  # How many that was at retention's last pass.
    strays: int  # Runs of which only nodes have arrived since then.
    journal_due: bool  # Erased text may be left in the database's journal.
    has_pending: bool
    has_hidden: bool  # Pruned or erased runs are still to be deleted.


class PendingCommit(NamedTuple):
    """The runs that one commit changed."""

    id: int
    record_ids: set[str]
    node_ids: set[str]  # Runs of which only nodes changed.


class KeptRun(NamedTuple):
    id: str
    tree_id: str
    heard_at: float
    largest_entry: int  # 0 if a link names it and nothing of its own has arrived.
    workflow: str  # These two are empty until its record arrives.
    status: str


class SummaryRow(NamedTuple):
    run_id: str
    start: float
    set_aside: int
    counted: str
    error: str | None
    text: str
    publisher_id: str | None
    labels: list[str]


class FailureRow(NamedTuple):
    """A group in which some attempt of a run failed. A cancelled run's group is empty."""

    run_id: str
    start: float  # The latest attempt's, since lists are in that order.
    error_group: str
    failed_at: float
    is_latest: int
    handled: int
    node: str | None
    pattern: str | None  # None unless the failure began in this run.


class Fingerprint(NamedTuple):
    """By this a replay is known once the attempt itself is gone."""

    second: int  # Of its start. Runs that are pruned together are thus stored side by side.
    digest: int


class CellChanges(NamedTuple):
    filled: list[tuple[object, ...]]  # Each is a Cell, a packed Tally, and when it last grew.
    emptied: list[Cell]


class CellView(Protocol):
    def cells_at(self, cells: Sequence[Cell]) -> dict[Cell, Tally]: ...


class Snapshot(CellView, Protocol):
    @property
    def session(self) -> Session: ...

    def state(self) -> State: ...

    def pending(self) -> tuple[list[PendingCommit], bool]:
        """The oldest commits that are not summarised, and whether there may be more."""

    def pending_ids(self) -> set[str]: ...

    def counted(self, run_ids: Collection[str]) -> dict[str, list[Counted]]: ...

    def counted_workflows(self, keys: Collection[str]) -> dict[str, bool]:
        """Those that have counts of their own, and whether each has a metric."""

    def workflow_totals(self) -> tuple[int, int]:
        """How many have counts of their own, and how many a metric."""

    def name_total(self, series: Series, key: str) -> int: ...

    def first_seen(self, group_ids: Collection[str]) -> dict[str, float]: ...

    def pruned_among(self, fingerprints: Sequence[Fingerprint]) -> set[Fingerprint]: ...

    def hidden_runs(self, limit: int) -> list[HiddenRun]: ...

    def member_total(self) -> int:
        """How many ids the log holds, with or without a record."""

    def tree_versions(self) -> dict[str, int]: ...

    def kept_runs(self, tree_ids: list[str]) -> list[KeptRun]: ...

    def links_of_tree(self, tree_id: str) -> list[tuple[str, str]]:
        """(parent, child), by either kind of link."""

    def failure_kinds(self, run_ids: list[str]) -> list[tuple[str, str]]:
        """(run id, error group) where a failure began, or a run was cancelled."""

    def pinned_trees(self) -> set[str]: ...

    def stored_sizes(self, run_ids: Collection[str]) -> dict[str, int]: ...

    def stale_cells(self, before: float, limit: int) -> list[Cell]: ...

    def surplus_groups(self, kept: int, limit: int) -> tuple[dict[str, float], list[Cell]]:
        """Beyond the `kept` that failed most recently: when each was last seen, and their cells."""


class CountStore(CellView, Protocol):
    def change_cells(self, changes: CellChanges) -> None: ...

    def add_to_workflows(self, rows: Sequence[tuple[str, bool, Sequence[int]]]) -> None:
        """The three numbers are in the order of OUTCOMES."""

    def add_to_groups(self, totals: Sequence[GroupTotal]) -> None:
        """A group that is left with no failures is deleted."""

    def former_groups(self, group_ids: Collection[str]) -> list[tuple[GroupTotal, bool]]:
        """Those made by an earlier release's rules, and whether a kept run is still in each."""

    def cells_of_group(self, group_id: str) -> dict[Cell, Tally]: ...

    def delete_groups(self, group_ids: Collection[str]) -> None: ...

    def note_returns(self, failures: Sequence[tuple[str, float]]) -> None:
        """Each is a group and a time. The first after a group was resolved is its return."""

    def set_slowest_step(self, key: str, step: SlowStep | None) -> None: ...

    def add_last_runs(self, runs: Sequence[LastRun]) -> None: ...

    def add_fingerprints(self, fingerprints: Sequence[Fingerprint]) -> None:
        """The oldest make room for them, beyond MAX_FINGERPRINTS."""

    def expire_fingerprints(self, before: float, limit: int) -> bool:
        """Whether there were any."""

    def note_size(self, size: int) -> None: ...

    def mark_lost(self, runs_before: float, errors_before: float) -> None: ...

    def expire(self, before: float, last_runs: int) -> None:
        """Drop what nothing has touched since then, and the last runs beyond this number."""


class Transaction(Protocol):
    @property
    def session(self) -> Session: ...

    @property
    def counts(self) -> CountStore: ...

    def delete_summaries(self, run_ids: Collection[str]) -> None: ...

    def add_summaries(self, rows: Sequence[SummaryRow], failures: Sequence[FailureRow]) -> None: ...

    def forget_attempts(self, run_id: str, started_before: float) -> None: ...

    def delete_pending(self, commit_ids: list[int]) -> None: ...

    def unchanged_trees(self, versions: Mapping[str, int]) -> set[str]:
        """Those that are still at these versions, and not pinned."""

    def unchanged_runs(self, heard_at: Mapping[str, float]) -> set[str]:
        """Those that have not been heard from since, and are summarised and not pinned."""

    def note_pruned(self, heard_at: float, was_live: bool) -> None: ...

    def note_judged(self, opened: int, strays: int) -> None: ...

    def note_kept(self, oldest_heard_at: float, size: int) -> None: ...

    def note_journal_emptied(self) -> None: ...

    def expire_erasures(self, blocked_before: float, erased_before: float) -> None: ...


class TurnLostError(Exception):
    """Another replica's projector has written since this one last did."""


class ProjectorStore(Protocol):
    turn: int  # What the database's turn must be for the next write, which raises it by one.

    def snapshot(self) -> AbstractContextManager[Snapshot]: ...

    def counts(self) -> AbstractContextManager[CountView]: ...

    def write(self, lock_out_commits: bool = False) -> AbstractContextManager[Transaction]:
        """Raises TurnLostError, so that a projector which was frozen writes nothing stale."""

    def vacuum(self) -> bool: ...
