"""Noting each workflow's most slowed step, since looking at them all on a read takes too long."""

import time
from collections.abc import Iterable

from projections.counts.slowest_step import slowest_step
from projections.counts.tally import MAX_WORKFLOWS
from projections.projector.ports import ProjectorStore

_REST_FACTOR = 20  # So this takes a twentieth of the projector's time at most.


class SlowStepWatch:
    def __init__(self, store: ProjectorStore) -> None:
        self._store = store
        self._due: dict[str, None] | None = None  # Workflows' keys, in turn. None: all of them.
        self._rests_until = 0.0

    def note(self, keys: Iterable[str]) -> None:
        if self._due is not None:
            self._due |= dict.fromkeys(keys)
            if len(self._due) > MAX_WORKFLOWS:  # Most of those have no counts of their own.
                self.forget()

    def forget(self) -> None:
        """Check all again, as after another projector has been at work."""
        self._due = None

    def check_one(self, now: float) -> None:
        if self._due == {} or (began := time.monotonic()) < self._rests_until:
            return
        with self._store.counts() as view:
            if self._due is None:
                self._due = dict.fromkeys(view.workflow_keys())
            if not self._due:
                return
            del self._due[key := next(iter(self._due))]
            found, noted = slowest_step(view, key, now), view.slowest_steps().get(key)
        self._rests_until = time.monotonic() + _REST_FACTOR * (time.monotonic() - began)
        if found != noted:
            with self._store.write() as store:
                store.counts.set_slowest_step(key, found)
