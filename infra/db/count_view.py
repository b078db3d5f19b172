"""The queries that read the counts."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import msgspec

from domain import histogram
from projections.counts import counted
from projections.counts.ports import CompleteSince, ErrorMark, GroupTotal, LastRun, SlowStep
from projections.counts.tally import DAY_SPAN, Cell, Quarters, Series, Tally
from projections.sql import Access, Database, Row, Session

_CELL = len(Cell._fields)


@contextmanager
def open_counts(database: Database) -> Iterator["SqlCountView"]:
    with database.session(Access.READ) as session:
        yield SqlCountView(session)


def cell_and_tally(row: Row) -> tuple[Cell, Tally]:
    return Cell._make(row[:_CELL]), Tally._make((*row[_CELL:-1], histogram.unpack(row[-1])))


def cells_at(session: Session, cells: Sequence[Cell]) -> dict[Cell, Tally]:
    return dict(map(cell_and_tally, session.start("cells_at", cells)()))


class SqlCountView:
    def __init__(self, session: Session) -> None:
        self._session = session

    def complete_since(self) -> CompleteSince:
        return CompleteSince._make(self._session.rows("counts_complete")[0])

    def workflow_keys(self) -> list[str]:
        return [key for (key,) in self._session.rows("workflow_keys")]

    def runs_ended(self) -> list[tuple[str, int, int, int]]:
        return self._session.rows("runs_ended")

    def cells(
        self, series: Series, keys: Collection[str], times: Sequence[Quarters]
    ) -> list[tuple[Cell, Tally]]:
        wanted = [(series, key, *quarters) for key in keys for quarters in times]
        return list(map(cell_and_tally, self._session.start("cells_between", wanted)()))

    def unmerged_days(self, key: str, before: int, fewest_hours: int) -> dict[Cell, float]:
        rows = self._session.rows("unmerged_days", key=key, before=before, fewest=fewest_hours)
        return {Cell("steps", key, DAY_SPAN, day * DAY_SPAN, name): at for day, name, at in rows}

    def estimated_bytes(self) -> int:
        return int(self._session.rows("estimated_counts_size")[0][0])

    def counted_between(self, since: float, before: float, limit: int) -> list[counted.Counted]:
        rows = self._session.rows("counted_between", since=since, before=before, limit=limit)
        return [attempt for (stored,) in rows for attempt in counted.decode(stored)]

    def counted_of(self, run_ids: Collection[str]) -> list[counted.Counted]:
        rows = self._session.rows("counted_of_runs", ids=list(run_ids))
        return [attempt for _, stored in rows for attempt in counted.decode(stored)]

    def groups_seen(self, since: float, until: float) -> list[GroupTotal]:
        rows = self._session.rows("groups_seen", since=since, until=until)
        return list(map(GroupTotal._make, rows))

    def kept_failures(self, since: float, before: float) -> list[tuple[str, int, int]]:
        return self._session.rows("kept_failures_between", since=since, before=before)

    def latest_failures(
        self, group_ids: Collection[str]
    ) -> list[tuple[str, str, float, str | None, str]]:
        return self._session.start("latest_failures", [(group_id,) for group_id in group_ids])()

    def last_runs(self, keys: Collection[str]) -> list[LastRun]:
        return list(map(LastRun._make, self._session.rows("last_runs", keys=list(keys))))

    def error_marks(self) -> list[ErrorMark]:
        return list(map(ErrorMark._make, self._session.rows("error_marks")))

    def slowest_steps(self) -> dict[str, SlowStep]:
        rows = self._session.rows("slowest_steps")
        return {key: msgspec.json.decode(step, type=SlowStep) for key, step in rows}

    def runs_set_aside(self) -> int:
        return int(self._session.rows("runs_set_aside")[0][0])
