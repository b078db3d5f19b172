"""What the projector writes."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager

from domain.times import Clock
from infra.db.count_store import SqlCountStore
from infra.db.count_view import SqlCountView, open_counts
from infra.db.projector_view import SqlSnapshot
from projections.projector.ports import FailureRow, SummaryRow, TurnLostError
from projections.sql import Access, Database, Session

# SQLite's writers have no queue: those in other processes try again each millisecond.
_SECONDS_BETWEEN_WRITES = 0.002


class SqlProjectorStore:
    def __init__(self, database: Database, clock: Clock) -> None:
        self.turn = 0
        self._database = database
        self._clock = clock

    @contextmanager
    def snapshot(self) -> Iterator[SqlSnapshot]:
        with self._database.session(Access.READ) as session:
            yield SqlSnapshot(session)

    def counts(self) -> AbstractContextManager[SqlCountView]:
        return open_counts(self._database)

    @contextmanager
    def write(self, lock_out_commits: bool = False) -> Iterator["_Transaction"]:
        access = Access.WRITE_LOG_ALONE if lock_out_commits else Access.WRITE
        with self._database.session(access) as session:
            if not session.rows("take_turn", turn=self.turn):
                raise TurnLostError
            yield _Transaction(session, float(self._clock()))
        self.turn += 1
        time.sleep(_SECONDS_BETWEEN_WRITES)

    def vacuum(self) -> bool:
        return self._database.vacuum()


class _Transaction:
    def __init__(self, session: Session, now: float) -> None:
        self._session = session
        self._now = now
        self.counts = SqlCountStore(session, now)
        self.session = session

    def delete_summaries(self, run_ids: Collection[str]) -> None:
        for query in ("delete_summaries", "delete_labels", "delete_failures") if run_ids else ():
            self._session.rows(query, ids=list(run_ids))

    def add_summaries(self, rows: Sequence[SummaryRow], failures: Sequence[FailureRow]) -> None:
        labels = [(label, row.start, row.run_id) for row in rows for label in row.labels]
        self._session.start("add_summaries", [row[:-1] for row in rows])
        self._session.start("add_labels", labels)
        self._session.start("add_failures", failures)

    def forget_attempts(self, run_id: str, started_before: float) -> None:
        sql = "DELETE FROM earlier_entries WHERE run_id = :run_id AND started_at < :before"
        self._session.rows(sql, run_id=run_id, before=started_before)

    def delete_pending(self, commit_ids: list[int]) -> None:
        self._session.rows("delete_pending", ids=commit_ids)

    def unchanged_trees(self, versions: Mapping[str, int]) -> set[str]:
        return {i for (i,) in self._session.start("unchanged_trees", list(versions.items()))()}

    def unchanged_runs(self, heard_at: Mapping[str, float]) -> set[str]:
        same = {i for (i,) in self._session.start("unchanged_members", list(heard_at.items()))()}
        return same - SqlSnapshot(self._session).pending_ids()

    def note_pruned(self, heard_at: float, was_live: bool) -> None:
        self._session.rows("note_pruned", heard_at=heard_at, live_pruned_at=self._now * was_live)

    def note_judged(self, opened: int, strays: int) -> None:
        self._session.rows("note_judged", opened=opened, strays=strays)

    def note_kept(self, oldest_heard_at: float, size: int) -> None:
        self._session.rows("note_kept", oldest=oldest_heard_at, size=size)

    def note_journal_emptied(self) -> None:
        self._session.rows("set_journal_due", due=0)

    def expire_erasures(self, blocked_before: float, erased_before: float) -> None:
        self._session.rows("unblock_all_ids", before=int(blocked_before))
        self._session.rows("expire_erasures", before=int(erased_before))
