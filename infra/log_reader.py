"""The queries behind trees, lists and stats."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from domain.filters import Filter
from infra.database import Access, Database, Session
from infra.filter_sql import where_clause
from projections.ports import ListedRun, RunHead


class SqlLogReader:
    def __init__(self, database: Database) -> None:
        self._database = database

    @contextmanager
    def view(self) -> Iterator["SqlLogView"]:
        with self._database.session(Access.READ) as session:
            yield SqlLogView(session)


class SqlLogView:
    def __init__(self, session: Session) -> None:
        self._session = session

    def tree_version(self, run_id: str) -> str | None:
        rows = self._session.rows("tree_version", run_id=run_id)
        return "{}.{}".format(*rows[0]) if rows else None

    def descendants(self, run_id: str) -> list[RunHead]:
        return list(map(RunHead._make, self._session.rows("descendants", run_id=run_id)))

    def links(self, run_ids: Collection[str]) -> list[tuple[str, int, str]]:
        return self._session.rows("links", ids=list(run_ids))

    def spans(self, spans: Sequence[tuple[str, int, int]]) -> list[bytes]:
        numbered = [(position, *span) for position, span in enumerate(spans)]
        found: dict[int, bytes | None] = dict(self._session.bulk("spans", numbered))
        return [found[position] or b"" for position in range(len(spans))]

    def records(self, run_ids: Collection[str]) -> dict[str, bytes]:
        return dict(self._session.rows("records", ids=list(run_ids)))

    def list_runs(self, selection: Filter, offset: int, limit: int) -> list[ListedRun]:
        where, values = where_clause(selection)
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
