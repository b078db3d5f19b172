"""What each attempt at a run added to the counts. It is stored, so that it can be taken back."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping
from typing import NamedTuple

import msgspec

from domain import histogram
from projections.counts.tally import (
    ALL_WORKFLOWS,
    HOUR_SPAN,
    SPANS,
    Cell,
    Series,
    Tally,
    day_cell,
    total,
)

WHILE_KEPT = ("running", "kept", "kept_failed")

_DURATIONS = Tally._fields.index("durations")
_POSITIONS = {name: position for position, name in enumerate(Tally._fields)}


class Count(NamedTuple):
    series: Series
    name: str
    quarter: int
    field: str  # Of a Tally.
    bucket: int | None = None  # Its duration's, if it has one.
    times: int = 1


class Counted(NamedTuple):
    start: float
    outcome: str
    key: str  # ALL_WORKFLOWS if its workflow has no counts of its own.
    counts: list[Count]


encode = msgspec.json.Encoder().encode
decode = msgspec.json.Decoder(list[Counted]).decode


def difference(added: Iterable[Counted], taken: Iterable[Counted]) -> dict[Cell, Tally]:
    """The cells that change, and by how much."""
    net = Counter[tuple[str, Count]]()
    net.update((attempt.key, count) for attempt in added for count in attempt.counts)
    net.subtract(Counter((attempt.key, count) for attempt in taken for count in attempt.counts))
    cells: defaultdict[Cell, list[int]] = defaultdict(lambda: list(Tally()))
    for (own_key, (series, name, quarter, field, bucket, times)), change in net.items():
        for key in _keys(series, own_key) if change else ():
            for span in SPANS[series]:
                tally = cells[Cell(series, key, span, span and quarter - quarter % span, name)]
                tally[_POSITIONS[field]] += change * times
                if span and bucket is not None:
                    tally[_DURATIONS] += histogram.holding(bucket, change * times)
    return {cell: Tally._make(tally) for cell, tally in cells.items() if any(tally)}


def into_merged_days(changes: Mapping[Cell, Tally], stored: Container[Cell]) -> dict[Cell, Tally]:
    """Once a step's hours are merged into a day, a change to one of them goes to that day."""
    moved: dict[Cell, Tally] = {}
    for cell, change in changes.items():
        place = day if cell.span == HOUR_SPAN and (day := day_cell(cell)) in stored else cell
        moved[place] = total([moved[place], change]) if place in moved else change
    return moved


def changed(tally: Tally, change: Tally) -> Tally:
    """Nothing falls below zero, as it would if what is taken back has expired meanwhile."""
    durations = tally.durations + change.durations
    counts = (max(old + more, 0) for old, more in zip(tally[:-1], change, strict=False))
    return Tally._make([*counts, durations if histogram.is_valid(durations) else tally.durations])


def _keys(series: Series, key: str) -> set[str]:
    if series == "errors":
        return {ALL_WORKFLOWS}
    return {key, ALL_WORKFLOWS} if series == "runs" else {key} - {ALL_WORKFLOWS}
