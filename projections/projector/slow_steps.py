"""Noting each workflow's slowed steps, since looking for them on a read takes too long."""

import time
from collections.abc import Iterable

import msgspec

from projections.counts.model import MAX_WORKFLOWS
from projections.counts.slow_steps import find_slow_steps, noted_slow_steps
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
            found = find_slow_steps(session, key, now)
            noted = noted_slow_steps(session).get(key, [])
        self._rests_until = time.monotonic() + _REST_FACTOR * (time.monotonic() - began)
        if found != noted:
            sql = "UPDATE workflow_counts SET slow_steps = nullif(:steps, '') WHERE key = :key"
            steps = msgspec.json.encode(found).decode() if found else ""
            with self._database.write() as session:
                session.rows(sql, key=key, steps=steps)
