"""Merging each step's old hours into UTC days, since steps are most of what the counts hold."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from domain.batching import batches
from domain.slowdown import HOURS_COMPARED
from domain.times import DAY_MS
from projections.counts import tally
from projections.counts.tally import DAY_SPAN, HOUR_MS, HOUR_SPAN, Cell
from projections.projector.cells import cell_row
from projections.projector.ports import CellChanges, CountStore, ProjectorStore

_BY_HOUR_MS = HOURS_COMPARED * HOUR_MS + DAY_MS
# When the counts alone pass RP_DAG_MAX_BYTES. A slowdown that is older shows in whole days.
_BY_HOUR_OVER_LIMIT_MS = 3 * DAY_MS
_FEWEST_HOURS = 4  # A step that runs less often, such as a nightly one, would save little.
_DAYS_A_SLICE = 25


def merge_old_hours(store: ProjectorStore, max_bytes: int | None, now: float) -> Iterator[None]:
    """It notes the size of the counts too, and yields between transactions."""
    with store.counts() as view:
        keys, size = view.workflow_keys(), view.estimated_bytes()
    is_over = max_bytes is not None and size > max_bytes
    age = _BY_HOUR_OVER_LIMIT_MS if is_over else _BY_HOUR_MS
    before, has_merged = int((now - age) // DAY_MS) * DAY_SPAN, False
    for key in keys:
        with store.counts() as view:
            days = view.unmerged_days(key, before, _FEWEST_HOURS)
        for part in batches(days.items(), lambda _: 1, _DAYS_A_SLICE):
            with store.write() as writing:
                _merge(writing.counts, dict(part))
            has_merged = True
            yield
        yield
    if has_merged:
        with store.counts() as view:
            size = view.estimated_bytes()
    with store.write() as writing:
        writing.counts.note_size(size)


def _merge(counts: CountStore, grew_at: Mapping[Cell, float]) -> None:
    """The hours are read here, since runs may have been counted since the days were listed."""
    hours = counts.cells_at(
        [
            day._replace(span=HOUR_SPAN, quarter=quarter)
            for day in grew_at
            for quarter in range(day.quarter, day.quarter + DAY_SPAN, HOUR_SPAN)
        ]
    )
    by_day = defaultdict(list)
    for cell, own in hours.items():
        by_day[tally.day_cell(cell)].append(own)
    rows = [cell_row(day, tally.total(own), grew_at[day]) for day, own in by_day.items()]
    counts.change_cells(CellChanges(rows, list(hours)))
