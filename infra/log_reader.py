"""The queries behind trees, lists and stats."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import msgspec

from domain.entries import column_text
from domain.filters import Condition, Filter, Group
from infra.database import Access, Database, Session
from infra.filter_sql import folded, where_clause
from projections.ports import Lineage, Link, ListedRun, NodeHead, RunHead, Totals

_FEW_RUNS = 300


class SqlLogReader:
    def __init__(self, database: Database) -> None:
        self._database = database

    @contextmanager
    def view(self) -> Iterator["SqlLogView"]:
        with self._database.session(Access.READ) as session:
            yield SqlLogView(session)

    def totals(self) -> Totals:
        with self._database.session(Access.READ) as session:
            return Totals(*session.rows("totals")[0])


class SqlLogView:
    def __init__(self, session: Session) -> None:
        self._session = session

    def tree_version(self, run_id: str) -> str | None:
        rows = self._session.rows("tree_version", run_id=run_id)
        return "{}.{}".format(*rows[0]) if rows else None

    def descendants(self, run_ids: Collection[str]) -> list[RunHead]:
        return list(map(RunHead._make, self._session.rows("descendants", ids=list(run_ids))))

    def lineage(self, run_id: str) -> list[Lineage]:
        return list(map(Lineage._make, self._session.rows("lineage", run_id=run_id)))

    def links(self, run_ids: Collection[str]) -> list[Link]:
        return self._session.rows("links", ids=list(run_ids))

    def childless_nodes(self, run_ids: Collection[str], names: Collection[str]) -> list[NodeHead]:
        rows = self._session.rows("childless_nodes", ids=list(run_ids), names=list(names))
        return list(map(NodeHead._make, rows))

    def notable_nodes(self, run_ids: Collection[str]) -> list[NodeHead]:
        return list(map(NodeHead._make, self._session.rows("notable_nodes", ids=list(run_ids))))

    def named_nodes(self, run_ids: Collection[str], part: str) -> list[tuple[str, int]]:
        return self._session.rows("named_nodes", ids=list(run_ids), part=folded(column_text(part)))

    def node_counts(self, run_ids: Collection[str]) -> dict[str, int]:
        return dict(self._session.rows("node_counts", ids=list(run_ids)))

    def gaps(self, run_ids: Collection[str]) -> list[tuple[str, int, int]]:
        return self._session.rows("gaps", ids=list(run_ids))

    def spans(self, spans: Sequence[tuple[str, int, int]]) -> list[bytes]:
        numbered = [(position, *span) for position, span in enumerate(spans)]
        found: dict[int, bytes | None] = dict(self._session.bulk("spans", numbered))
        return [found[position] or b"" for position in range(len(spans))]

    def records(self, run_ids: Collection[str]) -> dict[str, bytes]:
        return dict(self._session.rows("records", ids=list(run_ids)))

    def list_runs(self, selection: Filter, offset: int, limit: int) -> list[ListedRun]:
        where, values = where_clause(self._with_few_durations_named(selection))
        rows = self._session.rows(
            "list_runs", {"where": where}, offset=offset, limit=limit, **values
        )
        return list(map(ListedRun._make, rows))

    def count_runs(self, selection: Filter) -> int:
        where, values = where_clause(selection)
        return int(self._session.rows("count_runs", {"where": where}, **values)[0][0])

    def counts_by_workflow(self) -> list[tuple[str, str, int]]:
        return self._session.rows("counts_by_workflow")

    def counts_by_day(self, since: float) -> list[tuple[int, str, int]]:
        return self._session.rows("counts_by_day", since=float(since))

    def durations(self, since: float) -> list[tuple[str, str, int, list[float]]]:
        rows = self._session.rows("durations", since=float(since))
        return [(*row[:3], msgspec.json.decode(row[3] or "[]")) for row in rows]

    def node_failures(self, since: float) -> list[tuple[str, str, int]]:
        return self._session.rows("node_failures", since=float(since))

    def last_firings(self, trigger_ids: Collection[str]) -> list[tuple[str, float, str, str]]:
        return self._session.bulk("last_firings", [(trigger_id,) for trigger_id in trigger_ids])

    def _with_few_durations_named(self, part: Filter) -> Filter:
        """A common duration turns up soon in start order. A rare one needs its own index."""
        if isinstance(part, Group):
            return Group(part.joiner, tuple(map(self._with_few_durations_named, part.parts)))
        if part.field != "duration":
            return part
        least, most = map(float, part.value)
        rows = self._session.rows("runs_lasting", least=least, most=most, limit=_FEW_RUNS)
        return part if len(rows) == _FEW_RUNS else Condition("id", "in", [row[0] for row in rows])
