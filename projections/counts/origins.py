"""The counts of the runs that some triggers started, which is how an owner's are found."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from domain.parameters import Param
from projections.counts.model import (
    Counts,
    Period,
    RowKey,
    fewest_rows,
    origin_name,
    total,
    trigger_key,
    workflow_key,
)
from projections.counts.table import read_run_totals
from projections.sql import Session

OWNER = Param(
    "Only what this owner's triggers started, whatever the case of the name. An owner that no "
    "trigger has is an error."
)


class Origins(NamedTuple):
    """The runs that these triggers fired, with the runs below them."""

    trigger_ids: list[str]
    scripts: list[str]  # A root of one of these that names no trigger is included.

    @property
    def names(self) -> set[str]:
        """As the counts name them."""
        keys = (*map(trigger_key, self.trigger_ids), *map(workflow_key, self.scripts))
        return set(map(origin_name, keys))


def rows_from(
    origins: Origins, rows: Iterable[tuple[RowKey, Counts]]
) -> list[tuple[RowKey, Counts]]:
    """Of rows by origin, those of these origins, named as in their plain series."""
    wanted, found = origins.names, defaultdict(list)
    for row_key, own in rows:
        name, _, origin = row_key.name.rpartition(" ")
        if origin in wanted:
            found[row_key._replace(name=name)].append(own)
    return [(row_key, total(own)) for row_key, own in found.items()]


def unknown_owners(counted: int, with_origin: int) -> dict[str, object]:
    """What an owner's figures say of runs that may be anyone's."""
    missing = counted - with_origin
    return {"partial": True, "ownerUnknown": missing} if missing > 0 else {}


def runs_without_origin(session: Session, key: str, period: Period) -> dict[str, object]:
    """These were counted before origins were, or the record of a run above them never came."""
    times = fewest_rows(period)
    counted = read_run_totals(session, "runs", key, times)
    with_origin = read_run_totals(session, "runs_by_origin", key, times)
    return unknown_owners(count_runs(counted), count_runs(with_origin))


def count_runs(rows: Iterable[tuple[RowKey, Counts]]) -> int:
    return sum(own.runs for _, own in rows)
