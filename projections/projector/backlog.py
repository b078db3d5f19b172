"""Summarising the pending commits, with a bound on the work that any one tree may take."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from domain.batching import batches
from domain.errors import UnavailableError
from domain.times import Clock
from projections.counts.model import workflow_key
from projections.projector.clocks import note_clocks
from projections.projector.fencing import FencedDatabase, FencedOutError
from projections.projector.scheduling import RUNS_A_STEP, PendingCommit, next_step, rest_after
from projections.projector.slow_steps import SlowStepWatch
from projections.projector.storing import store_summaries
from projections.projector.summaries import Summary, set_aside, summarise
from projections.sql import Dialect, Row, Session
from projections.tree.loading import tree_ids_of

log = logging.getLogger(__name__)

# The next step is chosen among this many commits, or about 5,000 ids.
_PENDING_ROWS = 5000
_PENDING_LENGTH = 100_000

# This is CPU time, so that a busy machine sets nothing aside.
SECONDS_A_TREE = 8.0

# On SQLite, commits wait for each write, so a write holds about 250 small runs or 60 failures.
_BYTES_A_WRITE = 256 * 1024
_BYTES_A_ROW = 1000
_BYTES_A_COUNT = 40
_ROWS_A_FAILURE = 4  # Its summary, its failure, and at worst a group and counts of its own.
_OUTAGES_BEFORE_BLAMING_A_TREE = 3


class Backlog:
    def __init__(self, database: FencedDatabase, watch: SlowStepWatch, clock: Clock) -> None:
        self._database = database
        self._watch = watch
        self._clock = clock
        self._outages = 0  # How often in a row the runs could not be read, though commits could.
        self._rests_until = 0.0
        self._linked: set[str] = set()  # The last step summarised these without naming them.

    def summarise_some(self) -> bool:
        """Summarise one step's commits, and return whether more are known to be pending."""
        if time.monotonic() < self._rests_until:
            return False
        with self._database.snapshot() as session:
            commits, more = _oldest_pending(session)
            step = next_step(commits, partial(_workflows, session), self._linked)
        self._linked = set()
        note_clocks(self._database, step.record_ids)
        parts = [step.run_ids] if len(step.run_ids) <= RUNS_A_STEP else self._split(step.run_ids)
        for part in parts:
            done = step.commit_ids if part is parts[-1] else []
            if self._try(part & step.record_ids, part, done):
                self._tree_by_tree(part & step.record_ids, part, done)
        self._outages = 0
        if more := more or len(step.commit_ids) < len(commits):
            self._rests_until = 0.0  # The commits have gathered already.
        return more

    def _split(self, run_ids: set[str]) -> list[set[str]]:
        """Split one large commit's runs into parts that each hold whole trees."""
        parts = batches(self._trees(run_ids), len, RUNS_A_STEP)
        return [set().union(*trees) for trees in parts] or [set()]

    def _trees(self, run_ids: set[str]) -> list[set[str]]:
        trees = defaultdict(set)
        with self._database.snapshot() as session:
            for run_id, tree_id in tree_ids_of(session, run_ids).items():
                trees[tree_id].add(run_id)
        return list(trees.values())

    def _try(self, record_ids: set[str], run_ids: set[str], done: list[int]) -> Exception | None:
        """Return an error that these runs may be to blame for, and raise any other."""
        summaries, began = None, time.thread_time()
        try:
            with self._database.snapshot() as session:
                summaries = summarise(_TimedSession(session), record_ids, run_ids)
            self._write(summaries, done)
        except FencedOutError:
            raise
        except UnavailableError as outage:
            if summaries is not None or self._outages + 1 < _OUTAGES_BEFORE_BLAMING_A_TREE:
                self._outages += summaries is None
                raise
            return outage  # It may be one tree's query that takes too long.
        except Exception as error:
            return error
        self._linked |= {summary.run_id for summary in summaries} - run_ids
        rest = rest_after(time.thread_time() - began, summaries, record_ids)
        self._rests_until = max(self._rests_until, time.monotonic() + rest)
        return None

    def _tree_by_tree(self, record_ids: set[str], run_ids: set[str], done: list[int]) -> None:
        for tree in self._trees(run_ids):
            if error := self._try(tree & record_ids, tree, []):
                fields = {"executionId": min(tree), "runs": len(tree)}
                log.error("A tree is set aside", extra={"fields": fields}, exc_info=error)
                with self._database.snapshot() as session:
                    summaries = set_aside(session, tree)
                self._write(summaries, [])
        self._write([], done)

    def _write(self, summaries: list[Summary], done: list[int]) -> None:
        """Writing a summary again changes nothing, so the commits are `done` only with the last."""
        parts = list(batches(summaries, _size, _BYTES_A_WRITE)) or [[]]
        for part in parts:
            store_summaries(self._database, part, done if part is parts[-1] else [], self._clock())
        self._watch.note(workflow_key(a.workflow) for s in summaries for a in s.attempts if a.steps)


class OutOfTimeError(Exception):
    pass


class _TimedSession:
    """Entries are read about a megabyte at a time, so each query is a chance to give up."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._deadline = time.thread_time() + SECONDS_A_TREE

    @property
    def dialect(self) -> Dialect:
        return self._session.dialect

    def rows(self, sql: str, /, **parameters: object) -> list[Row]:
        return self._in_time().rows(sql, **parameters)

    def rows_unprepared(self, sql: str, /, **parameters: object) -> list[Row]:
        return self._in_time().rows_unprepared(sql, **parameters)

    def start(self, sql: str, rows: Sequence[Row]) -> Callable[[], list[Row]]:
        return self._in_time().start(sql, rows)

    def start_writing(self, sql: str, rows: Sequence[Row]) -> Callable[[], int]:
        return self._in_time().start_writing(sql, rows)

    def discard(self) -> None:
        self._session.discard()

    def _in_time(self) -> Session:
        if time.thread_time() > self._deadline:
            raise OutOfTimeError
        return self._session


def pending_run_ids(session: Session) -> set[str]:
    rows = session.rows("SELECT record_ids, node_ids FROM pending_runs")
    return _ids(ids for row in rows for ids in row)


def _oldest_pending(session: Session) -> tuple[list[PendingCommit], bool]:
    """Return the oldest commits that are not summarised, and whether there may be more."""
    sql = """
        SELECT id, length(record_ids) + length(node_ids) FROM pending_runs ORDER BY id LIMIT :limit
    """
    sizes = session.rows(sql, limit=_PENDING_ROWS)
    ids = [row[0] for row in next(batches(sizes, lambda row: int(row[1]), _PENDING_LENGTH), [])]
    sql = "SELECT id, record_ids, node_ids FROM pending_runs WHERE id IN :ids ORDER BY id"
    rows = session.rows(sql, ids=ids)
    commits = [PendingCommit(i, _ids([records]), _ids([nodes])) for i, records, nodes in rows]
    return commits, len(ids) < len(sizes) or len(ids) == _PENDING_ROWS


def _ids(lists: Iterable[str]) -> set[str]:
    return set("\n".join(lists).split("\n")) - {""}


def _workflows(session: Session, run_ids: set[str]) -> dict[str, str]:
    return dict(session.rows("SELECT id, workflow FROM runs WHERE id IN :ids", ids=list(run_ids)))


def _size(summary: Summary) -> int:
    rows = sum(_ROWS_A_FAILURE if attempt.group else 1 for attempt in summary.attempts)
    counted = _BYTES_A_ROW * rows + _BYTES_A_COUNT * sum(len(a.steps) for a in summary.attempts)
    return len(summary.text) + len(summary.error or "") + counted
