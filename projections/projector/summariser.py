"""Summarising the pending commits, with a bound on the work that any one tree may take."""

import logging
import time
from collections import defaultdict
from functools import partial
from typing import Any, cast

from domain.batching import batches
from domain.errors import UnavailableError
from domain.times import Clock
from projections.counts.tally import workflow_key
from projections.projector.counting import store_summaries
from projections.projector.ports import ProjectorStore, TurnLostError
from projections.projector.scheduling import RUNS_A_STEP, next_step, rest_after
from projections.projector.slow_steps import SlowStepWatch
from projections.projector.summarise import Summary, set_aside, summarise
from projections.sql import Session
from projections.tree.loading import tree_ids_of

log = logging.getLogger(__name__)

# Of CPU time, so that a busy machine sets nothing aside.
SECONDS_A_TREE = 8.0

# On SQLite commits wait for each write, so one holds about 250 small runs, or 60 failures.
_BYTES_A_WRITE = 256 * 1024
_BYTES_A_ROW = 1000
_BYTES_A_COUNT = 40
_ROWS_A_FAILURE = 4  # Its summary, its failure, and at worst a group and counts of its own.
_OUTAGES_BEFORE_BLAMING_A_TREE = 3


class Summariser:
    def __init__(self, store: ProjectorStore, watch: SlowStepWatch, clock: Clock) -> None:
        self._store = store
        self._watch = watch
        self._clock = clock
        self._outages = 0  # In a row, while the pending commits themselves could be read.
        self._rests_until = 0.0
        self._linked: set[str] = set()  # Summarised in the last step, though it did not name them.

    def summarise_some(self) -> bool:
        """Whether more commits are known to be pending."""
        if time.monotonic() < self._rests_until:
            return False
        with self._store.snapshot() as view:
            commits, more = view.pending()
            step = next_step(commits, partial(_workflows, view.session), self._linked)
        self._linked = set()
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
        """One large commit's runs, in parts that each hold whole trees."""
        parts = batches(self._trees(run_ids), len, RUNS_A_STEP)
        return [set().union(*trees) for trees in parts] or [set()]

    def _trees(self, run_ids: set[str]) -> list[set[str]]:
        trees = defaultdict(set)
        with self._store.snapshot() as view:
            for run_id, tree_id in tree_ids_of(view.session, run_ids).items():
                trees[tree_id].add(run_id)
        return list(trees.values())

    def _try(self, record_ids: set[str], run_ids: set[str], done: list[int]) -> Exception | None:
        """Gives an error that these runs may be to blame for, and raises any other."""
        summaries, began = None, time.thread_time()
        try:
            with self._store.snapshot() as view:
                summaries = summarise(
                    view, cast(Session, _Timed(view.session)), record_ids, run_ids
                )
            self._write(summaries, done)
        except TurnLostError:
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
                with self._store.snapshot() as view:
                    summaries = set_aside(view, tree)
                self._write(summaries, [])
        self._write([], done)

    def _write(self, summaries: list[Summary], done: list[int]) -> None:
        """Writing a summary again changes nothing, so the commits are `done` only with the last."""
        parts = list(batches(summaries, _size, _BYTES_A_WRITE)) or [[]]
        for part in parts:
            store_summaries(self._store, part, done if part is parts[-1] else [], self._clock())
        self._watch.note(workflow_key(a.workflow) for s in summaries for a in s.attempts if a.steps)


class OutOfTimeError(Exception):
    pass


class _Timed:
    """Entries are read about a megabyte at a time, so each query is a chance to give up."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._deadline = time.thread_time() + SECONDS_A_TREE

    def __getattr__(self, name: str) -> Any:
        if time.thread_time() > self._deadline:
            raise OutOfTimeError
        return getattr(self._session, name)


def _workflows(session: Session, run_ids: set[str]) -> dict[str, str]:
    return dict(session.rows("SELECT id, workflow FROM runs WHERE id IN :ids", ids=list(run_ids)))


def _size(summary: Summary) -> int:
    rows = sum(_ROWS_A_FAILURE if attempt.group else 1 for attempt in summary.attempts)
    counted = _BYTES_A_ROW * rows + _BYTES_A_COUNT * sum(len(a.steps) for a in summary.attempts)
    return len(summary.text) + len(summary.error or "") + counted
