"""Noting each workflow's most slowed step, since looking at them all on a read takes too long."""

import time
from collections.abc import Iterable

import msgspec

from projections.counts.model import MAX_WORKFLOWS
from projections.counts.steps import slowest_step, slowest_steps
from projections.counts.table import (
    workflow_keys,
)
from projections.projector.fencing import FencedDatabase

_REST_FACTOR = 20  # So this takes a twentieth of the projector's time at most.


class SlowStepWatch:
    def __init__(self, database: FencedDatabase) -> None:
        self._database = database
        self._due: dict[str, None] | None = None  # The workflows' keys to check. None means all.
        self._rests_until = 0.0

    def note(self, keys: Iterable[str]) -> None:
        if self._due is not None:
            self._due |= dict.fromkeys(keys)
            if len(self._due) > MAX_WORKFLOWS:  # Most of those have no counts of their own.
                self.forget()

    def forget(self) -> None:
        """Check every workflow again, as after another projector has been at work."""
        self._due = None

    def check_one(self, now: float) -> None:
        if self._due == {} or (began := time.monotonic()) < self._rests_until:
            return
        with self._database.snapshot() as session:
            if self._due is None:
                self._due = dict.fromkeys(workflow_keys(session))
            if not self._due:
                return
            del self._due[key := next(iter(self._due))]
            found, noted = slowest_step(session, key, now), slowest_steps(session).get(key)
        self._rests_until = time.monotonic() + _REST_FACTOR * (time.monotonic() - began)
        if found != noted:
            sql = "UPDATE workflow_counts SET slowest_step = nullif(:step, '') WHERE key = :key"
            step = msgspec.json.encode(found).decode() if found else ""
            with self._database.write() as session:
                session.rows(sql, key=key, step=step)
