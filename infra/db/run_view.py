"""The queries behind lists of runs and their figures."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace

from domain.log.critical_path import TimedNode
from domain.text import column_text
from infra.db.database import Access, Database
from infra.db.filter_sql import query_sql
from infra.db.tree_view import SqlTreeView
from projections.runs.ports import Kept, RunningRun, RunQuery
from projections.tree.ports import RunHead

_FEW_RUNS = 300


@contextmanager
def open_view(database: Database) -> Iterator["SqlRunView"]:
    with database.session(Access.READ) as session:
        yield SqlRunView(session)


class SqlRunView(SqlTreeView):
    def list_runs(self, query: RunQuery, offset: int, limit: int) -> list[RunHead]:
        fragments, values = query_sql(self._narrowed(query))
        rows = self._session.rows("list_runs", fragments, offset=offset, limit=limit, **values)
        return list(map(RunHead._make, rows))

    def runs_without_record(self, first_id: str) -> list[RunHead]:
        rows = self._session.rows("runs_without_record", first=column_text(first_id))
        return list(map(RunHead._make, rows))

    def count_runs(self, query: RunQuery) -> int:
        fragments, values = query_sql(self._narrowed(query))
        return int(self._session.rows("count_runs", fragments, **values)[0][0])

    def caused_by_tree(self, run_id: str) -> list[tuple[str, str, str | None]]:
        return self._session.rows("caused_by_tree", run_id=column_text(run_id))

    def timed_nodes(self, run_ids: Collection[str]) -> list[TimedNode]:
        return sorted(self._session.rows("timed_nodes", ids=list(run_ids)))

    def is_hidden(self, run_id: str) -> bool:
        return bool(self._session.rows("is_hidden", run_id=run_id))

    def is_set_aside(self, run_id: str) -> bool:
        return bool(self._session.rows("is_set_aside", run_id=run_id))

    def running_runs(self) -> list[RunningRun]:
        return list(map(RunningRun._make, self._session.rows("running_runs")))

    def kept(self) -> Kept:
        return Kept._make(self._session.rows("retention_state")[0])

    def pending_range(self) -> tuple[int, int] | None:
        [(first, last)] = self._session.rows("pending_range")
        return None if first is None else (first, last)

    def pending_total(self) -> tuple[int, float | None]:
        [(commits, oldest)] = self._session.rows("pending_total")
        return commits, oldest

    def counts_by_workflow(self) -> list[tuple[str, str, int]]:
        return self._session.rows("counts_by_workflow")

    def counts_by_day(self, since: float) -> list[tuple[int, str, int]]:
        return self._session.rows("counts_by_day", since=float(since))

    def _narrowed(self, query: RunQuery) -> RunQuery:
        """A scan in start order soon fills a page with a common value, but not with a rare one.

        So if an index finds only a few runs for a duration or a label, the query names those.
        """
        if query.ids is not None:
            return query
        labels = query.labels if len(query.labels) > 1 else ()
        for label in labels:
            if len(ids := self._some("runs_labelled", label=column_text(label))) < _FEW_RUNS:
                return replace(query, ids=ids)
        if query.duration:
            least, most = map(float, query.duration)
            ids = self._some("runs_lasting", least=least, most=most)
            if query.running_since:
                first, last = map(float, query.running_since)
                ids += self._some("runs_running_since", first=first, last=last)
            if len(ids) < _FEW_RUNS:
                return replace(query, ids=ids)
        return query

    def _some(self, name: str, **values: object) -> list[str]:
        return [run_id for (run_id,) in self._session.rows(name, None, limit=_FEW_RUNS, **values)]
