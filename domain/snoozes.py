"""Snoozing a problem: it is off the list until a given time, even if it clears and returns."""

from collections.abc import Callable
from typing import Protocol

from domain.errors import InvalidError, NotFoundError, quoted
from domain.log.ports import Mark
from domain.times import DAY_MS

# A snooze also hides the problem's return, so one that is forgotten must not last long.
MAX_SNOOZE_MS = 30 * DAY_MS


class Snooze(Mark, frozen=True):
    until: int


class SnoozeStore(Protocol):
    """Any of these calls may raise UnavailableError."""

    def put(self, problem_id: str, snooze: Snooze) -> None:
        """Also delete the snoozes that had ended when this one was made."""

    def delete(self, problem_id: str) -> bool:
        """Return whether there was one."""


class Snoozes:
    def __init__(
        self, store: SnoozeStore, exists: Callable[[str], bool], require_own: Callable[[str], None]
    ) -> None:
        """`exists` says whether a problem with that id stands now, snoozed or not.

        `require_own` raises an error if the problem is not the caller's to snooze.
        """
        self._require_own = require_own
        self._store = store
        self._exists = exists

    def snooze(self, problem_id: str, mark: Mark, milliseconds: int | None) -> Snooze:
        if not milliseconds or milliseconds > MAX_SNOOZE_MS:
            raise InvalidError("for must be a duration of up to 30 days, such as 2h or 7d", "for")
        self._require_own(problem_id)
        self._require(problem_id)
        snooze = Snooze(mark.by, mark.at, mark.reason, mark.at + milliseconds)
        self._store.put(problem_id, snooze)
        return snooze

    def unsnooze(self, problem_id: str) -> None:
        """This also ends the snooze of a problem that has cleared meanwhile."""
        self._require_own(problem_id)
        if not self._store.delete(problem_id):
            self._require(problem_id)

    def _require(self, problem_id: str) -> None:
        if not self._exists(problem_id):
            raise NotFoundError(f"No problem has the id {quoted(problem_id)}. It may have cleared")
