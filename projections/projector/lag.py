"""How far the projector is behind. A read waits briefly for it, and otherwise says so."""

import time

from domain.times import Clock
from projections.sql import Database

# This is longer than another replica's projector takes to step in.
LONGEST_WAIT_SECONDS = 3.0

_POLL_SECONDS = 0.005


class Lag:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database = database
        self._clock = clock
        self._gave_up_on = range(0)  # While these commits wait, no other read waits for them.

    def wait(self, seconds: float | None = None) -> dict[str, object]:
        """Wait for what was committed before this call. Return what the answer must add if not."""
        began, pending = time.monotonic(), self._pending()
        longest = LONGEST_WAIT_SECONDS if seconds is None else seconds
        awaited = range(0) if pending is None else range(pending[1] + 1)
        while pending and pending[0] in awaited:
            waited = time.monotonic() - began
            if waited > longest or pending[0] in self._gave_up_on:
                self._gave_up_on = awaited if waited > LONGEST_WAIT_SECONDS else self._gave_up_on
                return {"behind": behind} if (behind := self.behind())["commits"] else {}
            time.sleep(max(_POLL_SECONDS, waited / 10))
            pending = self._pending()
        self._gave_up_on = range(0)
        return {}

    def behind(self) -> dict[str, int]:
        """The commits that are not summarised, and the age of the oldest."""
        with self._database.session() as session:
            [(commits, oldest)] = session.rows("SELECT count(*), min(at) FROM pending_runs")
        return {"commits": commits, "ms": max(int(self._clock() - oldest), 0) if oldest else 0}

    def _pending(self) -> tuple[int, int] | None:
        """The first and last commit that wait for the projector."""
        sql = "SELECT (SELECT min(id) FROM pending_runs), (SELECT max(id) FROM pending_runs)"
        with self._database.session() as session:
            [(first, last)] = session.rows(sql)
        return None if first is None else (first, last)
