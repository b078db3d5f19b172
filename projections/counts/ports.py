"""What figures need from storage. Any of these calls may raise UnavailableError."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from domain.log.error_marks import MarkKind
from projections.counts import tally
from projections.counts.counted import Counted
from projections.counts.tally import Cell, Quarters, Series, Tally


class GroupTotal(NamedTuple):
    id: str
    workflow: str
    first_seen_at: float
    last_seen_at: float
    first_trigger: str | None  # As JSON.
    failures: int


class CompleteSince(NamedTuple):
    """Since when all of each are counted. 0 if they always were."""

    runs: float
    errors: float
    steps: float


class LastRun(NamedTuple):
    key: str  # Its trigger's key or, if it names none, its workflow's.
    started_at: float
    run_id: str
    outcome: str


class ErrorMark(NamedTuple):
    group_id: str
    kind: MarkKind
    by: str
    at: int
    reason: str | None
    until: float  # When the mute ends, or the last failure that is resolved.
    returned_at: float | None


class SlowStep(NamedTuple):
    node: str
    since: int
    # Its median before and after or, if that has moved less, its 95th percentile.
    before_ms: float
    after_ms: float
    is_median: bool


def trigger_key(trigger_id: str) -> str:
    return f"!{trigger_id}"


class CountView(Protocol):
    def complete_since(self) -> CompleteSince: ...

    def workflow_keys(self) -> list[str]:
        """Of the workflows that have counts of their own."""

    def runs_ended(self) -> list[tuple[str, int, int, int]]:
        """By key, in the order of OUTCOMES, for metrics. They never fall."""

    def cells(
        self, series: Series, keys: Collection[str], times: Sequence[Quarters]
    ) -> list[tuple[Cell, Tally]]: ...

    def unmerged_days(self, key: str, before: int, fewest_hours: int) -> dict[Cell, float]:
        """Steps' days before that quarter which are stored by the hour, and when each last grew."""

    def estimated_bytes(self) -> int:
        """Of the counts and the fingerprints. It reads every count."""

    def counted_between(self, since: float, before: float, limit: int) -> list[Counted]:
        """What the kept runs that started then have added."""

    def counted_of(self, run_ids: Collection[str]) -> list[Counted]: ...

    def groups_seen(self, since: float, until: float) -> list[GroupTotal]: ...

    def kept_failures(self, since: float, before: float) -> list[tuple[str, int, int]]:
        """(group, failures, those that were handled)."""

    def latest_failures(
        self, group_ids: Collection[str]
    ) -> list[tuple[str, str, float, str | None, str]]:
        """(group, run id, start, node, pattern) of the last few kept runs of each group."""

    def last_runs(self, keys: Collection[str]) -> list[LastRun]: ...

    def error_marks(self) -> list[ErrorMark]: ...

    def slowest_steps(self) -> dict[str, SlowStep]:
        """By workflow's key, as the projector last found them."""

    def runs_set_aside(self) -> int:
        """Kept runs that could not be summarised, and so are in no error group."""


def is_counted(view: CountView, key: str) -> bool:
    """False for a workflow that came when there was no room to count it apart."""
    keys = view.workflow_keys() if key else []
    return key in keys or len(keys) < tally.MAX_WORKFLOWS


OpenCountView = Callable[[], AbstractContextManager[CountView]]
