"""The projector's steps, and which replica takes them."""

import time
from collections.abc import Iterator
from itertools import chain

from domain.log.retention import Limits
from domain.times import Clock
from projections.projector.backlog import Backlog
from projections.projector.erased_names import erase_queued_names
from projections.projector.expiry import drop_surplus_groups, expire, merge_old_hours
from projections.projector.fencing import FencedDatabase, FencedOutError
from projections.projector.pruner import Pruner, delete_hidden
from projections.projector.slow_steps import SlowStepWatch
from projections.projector.state import State, read_state

# Every replica has a projector. While one keeps writing, the others leave the work to it.
TAKEOVER_SECONDS = 2.0

_SECONDS_A_TASK = 0.25  # After this, the other kinds of work get their turn.
_EXPIRE_EVERY_MS = 3_600_000
_CHECK_GROUPS_EVERY_MS = 10_000


class Projector:
    def __init__(self, database: FencedDatabase, limits: Limits, clock: Clock) -> None:
        self._database = database
        self._clock = clock
        self._max_bytes = limits.max_bytes
        self._slow_steps = SlowStepWatch(database)
        self._backlog = Backlog(database, self._slow_steps, clock)
        self._pruner = Pruner(database, limits, clock)
        self._task: Iterator[None] | None = None  # Pruning or expiring that is under way.
        self._other_wrote_at: float | None = None
        self._expired_at = self._groups_checked_at = 0.0
        self._groups_may_have_grown = False

    def step(self) -> bool:
        """Do a little of whatever is due, and return whether more is due at once."""
        with self._database.snapshot() as session:
            state = read_state(session)
        if not self._may_write(state.fencing_token):
            return False
        try:
            return self._work(state)
        except FencedOutError:
            return False

    def _may_write(self, token: int) -> bool:
        """A projector may write once no other has for a while, by this machine's clock alone.

        If two start at once, the first to write goes on and the other is fenced out.
        """
        if self._other_wrote_at is None:
            self._other_wrote_at = -TAKEOVER_SECONDS
        elif token != self._database.token:
            self._other_wrote_at, self._task = time.monotonic(), None
            self._slow_steps.forget()
        self._database.token = token
        return time.monotonic() - self._other_wrote_at >= TAKEOVER_SECONDS

    def _work(self, state: State) -> bool:
        more = state.has_hidden and _advance(delete_hidden(self._database, self._clock()))
        if state.has_erased_names:
            more |= _advance(erase_queued_names(self._database))
        if state.has_pending:
            more |= self._backlog.summarise_some()
            self._groups_may_have_grown = True
        if state.journal_due and not state.has_hidden and self._database.vacuum():
            with self._database.write() as session:
                session.rows("UPDATE projector SET journal_due = 0")
        # The task is taken out first, so that an error ends it and the next step starts afresh.
        task, self._task = self._task or self._next_task(state), None
        if task and _advance(task):
            self._task = task
        self._slow_steps.check_one(self._clock())
        return more or self._task is not None

    def _next_task(self, state: State) -> Iterator[None] | None:
        now = self._clock()
        if now - self._expired_at >= _EXPIRE_EVERY_MS:
            self._expired_at = now
            return chain(
                expire(self._database, now), merge_old_hours(self._database, self._max_bytes, now)
            )
        if self._groups_may_have_grown and now - self._groups_checked_at >= _CHECK_GROUPS_EVERY_MS:
            self._groups_may_have_grown, self._groups_checked_at = False, now
            return drop_surplus_groups(self._database)
        return self._pruner.prune() if self._pruner.is_due(state) else None


def _advance(task: Iterator[None]) -> bool:
    """Run the task for a short while, and return whether it is unfinished."""
    deadline = time.monotonic() + _SECONDS_A_TASK
    return any(time.monotonic() > deadline for _ in task)
