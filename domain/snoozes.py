"""Snoozing a problem: it is off the list until a given time, even if it clears and returns."""

from collections.abc import Callable
from typing import Protocol

from domain.actions import Detail
from domain.errors import InvalidError, NotFoundError, quoted
from domain.log.ports import Mark
from domain.times import DAY_MS

# A snooze also hides the problem's return, so one that is forgotten must not last long.
MAX_SNOOZE_MS = 30 * DAY_MS


class Snooze(Mark, frozen=True):
    until: int


class SnoozeStore(Protocol):
    """Each change records its action in the same transaction. A call may raise UnavailableError."""

    def put(self, problem_id: str, snooze: Snooze, details: list[Detail]) -> None:
        """Also delete the snoozes that had ended when this one was made."""

    def delete(self, problem_id: str, mark: Mark) -> bool:
        """Return whether there was one."""


class Snoozes:
    def __init__(
        self,
        store: SnoozeStore,
        details_of: Callable[[str], list[Detail] | None],
        require_own: Callable[[str], None],
    ) -> None:
        """`details_of` gives None unless a problem with that id stands now, snoozed or not.

        `require_own` raises an error if the problem is not the caller's to snooze.
        """
        self._require_own = require_own
        self._store = store
        self._details_of = details_of

    def snooze(self, problem_id: str, mark: Mark, milliseconds: int | None) -> Snooze:
        if not milliseconds or milliseconds > MAX_SNOOZE_MS:
            raise InvalidError("for must be a duration of up to 30 days, such as 2h or 7d", "for")
        self._require_own(problem_id)
        snooze = Snooze(mark.by, mark.at, mark.reason, mark.at + milliseconds)
        self._store.put(problem_id, snooze, self._require(problem_id))
        return snooze

    def unsnooze(self, problem_id: str, mark: Mark) -> None:
        """This also ends the snooze of a problem that has cleared meanwhile."""
        self._require_own(problem_id)
        if not self._store.delete(problem_id, mark):
            self._require(problem_id)

    def _require(self, problem_id: str) -> list[Detail]:
        if (details := self._details_of(problem_id)) is None:
            raise NotFoundError(f"No problem has the id {quoted(problem_id)}. It may have cleared")
        return details
