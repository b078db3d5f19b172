"""What lists and figures need from storage. Any of these calls may raise UnavailableError."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from domain.filters import Filter
from projections.tree.ports import RunHead, TreeView


@dataclass(frozen=True)
class RunQuery:
    """Which runs to list. A run must match every field that is given."""

    ids: list[str] | None = None
    statuses: frozenset[str] | None = None  # Any of these: stored ones, silent or cancelled.
    workflow: str | None = None
    trigger_id: str | None = None
    since: int | None = None
    until: int | None = None
    duration: tuple[int, int] | None = None  # The least and the most.
    running_since: tuple[float, float] | None = None  # Running runs that `duration` lets through.
    roots_only: bool | None = None
    pinned: bool | None = None  # Whether its tree is pinned.
    error: str | None = None
    words: tuple[str, ...] = ()  # Folded.
    labels: tuple[str, ...] = ()  # Each is name=value.
    caused_by: str | None = None  # A run's id. `Runs` turns it into `ids` before storage is asked.
    error_group: str | None = None
    silent_before: float | None = None  # What "silent" means: not heard from since then.
    before: tuple[float, str] | None = None  # The start and id of the previous page's last run.
    selection: Filter | None = None  # From the original's methods.

    @property
    def needs_summaries(self) -> bool:
        by_summary = (self.error, self.words, self.labels, self.caused_by, self.error_group)
        return any(by_summary) or "cancelled" in (self.statuses or ())


class Kept(NamedTuple):
    """What the log holds. A time is 0 where there is none."""

    opened: int  # Runs ever stored.
    runs: int
    unjudged: int  # Those that have arrived since retention's last pass.
    oldest_started_at: float | None
    pruned_through: float  # Every tree that was heard from later is kept.
    live_pruned_at: float
    oldest_heard_at: float  # These two are as of retention's last pass.
    size: int
    counts_size: int  # It is measured once an hour.


class RunningRun(NamedTuple):
    id: str
    workflow: str
    trigger_id: str | None
    started_at: float
    heard_at: float
    tree_id: str
    tree_runs: int


class RunView(TreeView, Protocol):
    def list_runs(self, query: RunQuery, offset: int, limit: int) -> list[RunHead]:
        """Latest start first; runs that started together in descending order of id."""

    def runs_without_record(self, first_id: str) -> list[RunHead]:
        """Those of which only nodes have arrived, from this id on."""

    def count_runs(self, query: RunQuery) -> int: ...

    def caused_by_tree(self, run_id: str) -> list[tuple[str, str, str | None]]:
        """(run, its publisher, that one's parent) of the runs that this run's tree has fired."""

    def is_hidden(self, run_id: str) -> bool:
        """It is pruned or erased, and its entries are still being deleted."""

    def is_set_aside(self, run_id: str) -> bool: ...

    def running_runs(self) -> list[RunningRun]:
        """The earliest first."""

    def kept(self) -> Kept: ...

    def counts_by_workflow(self) -> list[tuple[str, str, int]]:
        """(workflow, status, count)."""

    def counts_by_day(self, since: float) -> list[tuple[int, str, int]]:
        """(days since the epoch, status, count)."""


OpenRunView = Callable[[], AbstractContextManager[RunView]]
