"""The one form in which everything is counted: a row for each series, name and span of time."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple

from domain import histogram
from domain.log.failures.error_groups import node_kind
from domain.masking import masked_name
from domain.text import column_text
from domain.times import DAY_MS, LAST_MS

QUARTER_MS = 900_000  # Time zones differ by quarters of an hour.
HOUR_MS = 3_600_000
# A span is measured in quarters of an hour. What is read for all workflows at once is also counted
# by day, so that a long period takes few rows. A row for ALL_TIME lets names be listed and limited.
ALL_TIME, QUARTER_SPAN, HOUR_SPAN, DAY_SPAN = 0, 1, 4, DAY_MS // QUARTER_MS

COUNTS_LAST_MS = 30 * DAY_MS
NAME_LENGTH = 100  # With a workflow's name, it must fit an entry of PostgreSQL's index.
MAX_FINGERPRINTS = 2_000_000
MAX_GROUPS = 10_000
MAX_WORKFLOWS = 1000
MAX_WORKFLOWS_IN_METRICS = 200

OUTCOMES = ("done", "failed", "cancelled")

Series = Literal[
    "runs",
    "errors",
    "failing",
    "steps",
    "releases",
    "error_releases",
    "runs_by_origin",
    "errors_by_origin",
]
SPANS: dict[Series, tuple[int, ...]] = {
    "runs": (QUARTER_SPAN, DAY_SPAN),  # By start, with no name.
    "errors": (QUARTER_SPAN, DAY_SPAN),  # By end, named by group, under ALL_WORKFLOWS.
    "failing": (QUARTER_SPAN, DAY_SPAN, ALL_TIME),  # The kinds of node that ended runs.
    "steps": (HOUR_SPAN, ALL_TIME),  # Nodes by their start and kind. Old hours are merged by day.
    "releases": (QUARTER_SPAN, ALL_TIME),  # Runs, named by their `release` label.
    "error_releases": (QUARTER_SPAN, ALL_TIME),  # Errors, named by group and release.
    "runs_by_origin": (QUARTER_SPAN, DAY_SPAN),
    "errors_by_origin": (QUARTER_SPAN, DAY_SPAN),
}
# These are counted a second time, with a space and the run's `origin_name` after each name.
BY_ORIGIN: dict[Series, Series] = {"runs": "runs_by_origin", "errors": "errors_by_origin"}
# Each workflow may have this many names in a series, and later ones are counted as OTHER.
# Erasing a run also removes the names that only it used.
MOST_NAMES: dict[Series, int] = {
    "failing": 100,
    "steps": 100,
    "releases": 1000,
    "error_releases": 5000,
}
OTHER = "(other)"

# Counts are stored under a `workflow_key`, or under this key for all workflows together.
ALL_WORKFLOWS = ""

Period = tuple[int | None, int | None]  # Epoch milliseconds: since, and until.


def counted_kind(node_name: str) -> str:
    stem, _, instance = node_name.partition(":")
    return _counted_kind(f"{stem}:*" if instance else node_name)  # Instances would fill the cache.


@lru_cache(maxsize=4096)
def _counted_kind(node_name: str) -> str:
    return column_text(node_kind(node_name), NAME_LENGTH)


def counted_release(label: str) -> str:
    return column_text(masked_name(label), NAME_LENGTH)


def workflow_key(workflow: str) -> str:
    return f"={workflow}"


def trigger_key(trigger_id: str) -> str:
    return f"!{trigger_id}"


@lru_cache(maxsize=4096)
def origin_name(key: str) -> str:
    """For the key of what started a run. It is a hash, so that it holds no text to erase."""
    return hashlib.sha256(key.encode()).hexdigest()[:12]


def workflow_of(key: str) -> str:
    return key.removeprefix("=")


class Counts(NamedTuple):
    done: int = 0
    failed: int = 0  # Cancelled runs are not included.
    cancelled: int = 0
    handled: int = 0  # These are included in `failed`.
    running: int = 0  # These three fall again when runs are deleted.
    kept: int = 0
    kept_failed: int = 0
    durations: histogram.Histogram = 0

    @property
    def runs(self) -> int:
        return self.running + self.done + self.failed + self.cancelled


class RowKey(NamedTuple):
    """The primary key of a row of counts."""

    series: Series
    key: str
    span: int
    quarter: int  # The span's first quarter of an hour, counted from the epoch.
    name: str


def day_of(row_key: RowKey) -> RowKey:
    return row_key._replace(span=DAY_SPAN, quarter=row_key.quarter - row_key.quarter % DAY_SPAN)


class Quarters(NamedTuple):
    """The rows of one span that start in a range."""

    span: int
    first: int
    last: int


def quarters_of(period: Period) -> Quarters:
    since, until = period[0] or 0, LAST_MS if period[1] is None else period[1]
    return Quarters(QUARTER_SPAN, since // QUARTER_MS, until // QUARTER_MS)


def fewest_rows(period: Period) -> list[Quarters]:
    """The period's whole days, and the quarters at its ends."""
    _, first, last = whole = quarters_of(period)
    start, end = -(-first // DAY_SPAN) * DAY_SPAN, (last + 1) // DAY_SPAN * DAY_SPAN
    if start >= end:
        return [whole]
    days = Quarters(DAY_SPAN, start, end - 1)
    return [whole._replace(last=start - 1), days, whole._replace(first=end)]


def margins(period: Period) -> list[tuple[int, int]]:
    """The times, as (since, before), that the first and last quarters hold outside the period."""
    _, first, last = quarters_of(period)
    since, until = period[0] or 0, LAST_MS if period[1] is None else period[1]
    ends = (first * QUARTER_MS, since), (until + 1, (last + 1) * QUARTER_MS)
    return [(start, end) for start, end in ends if start < end]


def total(parts: Iterable[Counts]) -> Counts:
    return Counts(*map(sum, zip(*parts, strict=True)))


def totals(rows: Iterable[tuple[RowKey, Counts]]) -> dict[tuple[str, str], Counts]:
    """Add up the rows that have the same key and name, whatever their times."""
    found = defaultdict(list)
    for row_key, counts in rows:
        found[row_key.key, row_key.name].append(counts)
    return {place: total(own) for place, own in found.items()}


def coverage(since: int | None, complete_since: float) -> dict[str, object]:
    return {"partial": (since or 0) < complete_since, "completeSince": int(complete_since) or None}
