"""Retention: cap the number of runs by deleting whole trees, least recently heard from first."""

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait

from domain.errors import UnavailableError
from domain.ports import LogWriter, Shelf, StoredTree
from domain.times import DAY_MS, Clock

log = logging.getLogger(__name__)

OPENS_BETWEEN_PASSES = 100
LIVE_FOR_MS = DAY_MS

# Commits wait while a batch is deleted, so batches are small.
_TREES_PER_BATCH = 200
_ENTRIES_PER_BATCH = 10_000
# A usual pass ends before its commit is answered; a long one goes on behind it.
_COMMIT_WAITS_SECONDS = 1.0
_SWEEP_EVERY_MS = 3_600_000


class Retention:
    def __init__(self, writer: LogWriter, max_runs: int, clock: Clock) -> None:
        self._writer = writer
        self._max_runs = max_runs
        self._clock = clock
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="retention")
        self._pass: Future[None] | None = None
        self._swept_at = clock()
        self._closing = False

    def after_commit(self, opened: range) -> None:
        """`opened` numbers the runs that the commit stored first, among all runs ever stored."""
        if any(number % OPENS_BETWEEN_PASSES == 0 for number in opened):
            behind = self._pass is not None and not self._pass.done()
            self._pass = self._thread.submit(self._prune, self._max_runs)
            wait([self._pass], 0 if behind else _COMMIT_WAITS_SECONDS)
        elif self._clock() - self._swept_at > _SWEEP_EVERY_MS:
            # Nodes without a run open nothing, so no pass would ever come for them.
            self._swept_at = self._clock()
            self._thread.submit(self._prune, None)

    def close(self) -> None:
        self._closing = True
        self._thread.shutdown(cancel_futures=True)

    def _prune(self, max_runs: int | None) -> None:
        try:
            while not self._closing:
                began = time.monotonic()
                with self._writer.shelf(live_since=self._clock() - LIVE_FOR_MS) as shelf:
                    trees, more = _next_batch(shelf, max_runs)
                    shelf.delete(trees)
                if not more:
                    return
                time.sleep(min(time.monotonic() - began, 0.2))  # Let waiting commits in.
        except UnavailableError as error:
            log.warning("Retention stopped until its next pass. %s", error)
        except Exception:
            log.exception("Retention failed")


def _next_batch(shelf: Shelf, max_runs: int | None) -> tuple[list[StoredTree], bool]:
    """The trees to delete now, and whether more may be due after them."""
    if abandoned := shelf.abandoned(_TREES_PER_BATCH):
        return _short_batch(abandoned, excess=1)[0], True
    excess = 0 if max_runs is None else shelf.kept_runs() - max_runs
    if excess <= 0:
        return [], False
    newest = shelf.newest()
    candidates = shelf.oldest(live=False, except_id=newest.id, limit=_TREES_PER_BATCH)
    if not candidates:
        # Live trees go only as far as they alone exceed the cap, and the last one never:
        # a single large run in flight is the one that someone is watching.
        excess -= 0 if newest.live else newest.runs
        candidates = shelf.oldest(live=True, except_id="", limit=_TREES_PER_BATCH + 1)[:-1]
    return _short_batch(candidates, excess)


def _short_batch(candidates: list[StoredTree], excess: int) -> tuple[list[StoredTree], bool]:
    batch, entries = [], 0
    for tree in candidates:
        if excess <= 0 or entries >= _ENTRIES_PER_BATCH:
            break
        batch.append(tree)
        excess -= tree.runs
        entries += tree.entries
    return batch, bool(batch) and excess > 0
