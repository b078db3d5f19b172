"""What each attempt at a run added to the counts. It is stored, so that it can be taken back."""

from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from typing import NamedTuple

import msgspec

from domain import histogram
from domain.log.results import Result
from projections.counts.model import (
    ALL_WORKFLOWS,
    BY_ORIGIN,
    HOUR_SPAN,
    SPANS,
    Counts,
    RowKey,
    Series,
    day_of,
    total,
)
from projections.sql import Session

WHILE_KEPT = ("running", "kept", "kept_failed")

_DURATIONS = Counts._fields.index("durations")
_POSITIONS = {name: position for position, name in enumerate(Counts._fields)}


class Increment(NamedTuple):
    series: Series
    name: str
    quarter: int
    field: str  # The field of Counts that it adds to.
    bucket: int | None = None  # The histogram's bucket for its duration, if it has one.
    times: int = 1


class Contribution(NamedTuple):
    start: float
    outcome: str
    key: str  # ALL_WORKFLOWS if its workflow has no counts of its own.
    increments: list[Increment]
    result: tuple[str, Result] | None = None  # With the workflow in whose history it stands.
    # On a run's latest attempt: the named counts of attempts too old to be kept, with their keys.
    # They have no times, so that they stay few. An erasure learns from them which names can go.
    dropped: tuple[tuple[str, Increment], ...] = ()
    origin: str = ""  # An `origin_name`, or empty if it is not known what started the run.


ByRun = Mapping[str, list[Contribution]]

encode = msgspec.json.Encoder().encode
decode = msgspec.json.Decoder(list[Contribution]).decode


def load_contributions(session: Session, run_ids: Collection[str]) -> dict[str, list[Contribution]]:
    """Each summarised run has one for each attempt, the latest first."""
    sql = "SELECT run_id, contributions FROM summaries WHERE run_id IN :ids"
    return {run_id: decode(text) for run_id, text in session.rows(sql, ids=list(run_ids))}


def attempts_in(runs: ByRun) -> Iterator[Contribution]:
    return (attempt for attempts in runs.values() for attempt in attempts)


def difference(
    added: Iterable[Contribution], taken: Iterable[Contribution]
) -> dict[RowKey, Counts]:
    """Return the rows that change, and the amount by which each does."""
    net = Counter[tuple[str, Increment]]()
    net.update((attempt.key, count) for attempt in added for count in _counted(attempt))
    net.subtract(Counter((attempt.key, count) for attempt in taken for count in _counted(attempt)))
    rows: defaultdict[RowKey, list[int]] = defaultdict(lambda: list(Counts()))
    for (own_key, (series, name, quarter, field, bucket, times)), change in net.items():
        for key in _keys(series, own_key) if change else ():
            for span in SPANS[series]:
                numbers = rows[RowKey(series, key, span, span and quarter - quarter % span, name)]
                numbers[_POSITIONS[field]] += change * times
                if span and bucket is not None:
                    numbers[_DURATIONS] += histogram.holding(bucket, change * times)
    return {row_key: Counts._make(own) for row_key, own in rows.items() if any(own)}


def into_merged_days(
    changes: Mapping[RowKey, Counts], stored: Container[RowKey]
) -> dict[RowKey, Counts]:
    """Once a step's hours are merged into a day, a change to one of them goes to that day."""
    moved: dict[RowKey, Counts] = {}
    for row_key, change in changes.items():
        place = day if row_key.span == HOUR_SPAN and (day := day_of(row_key)) in stored else row_key
        moved[place] = total([moved[place], change]) if place in moved else change
    return moved


def changed(before: Counts, change: Counts) -> Counts:
    """Nothing falls below zero, as it would if what is taken back has expired meanwhile."""
    durations = before.durations + change.durations
    counts = (max(old + more, 0) for old, more in zip(before[:-1], change, strict=False))
    return Counts._make([*counts, durations if histogram.is_valid(durations) else before.durations])


def _counted(attempt: Contribution) -> Iterator[Increment]:
    yield from attempt.increments
    for count in attempt.increments if attempt.origin else ():
        if series := BY_ORIGIN.get(count.series):
            yield Increment(series, f"{count.name} {attempt.origin}", *count[2:])


def _keys(series: Series, key: str) -> set[str]:
    if series in ("errors", "errors_by_origin"):
        return {ALL_WORKFLOWS}
    return {key, ALL_WORKFLOWS} if series in ("runs", "runs_by_origin") else {key} - {ALL_WORKFLOWS}
