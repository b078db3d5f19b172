"""What an operator says of an error group: that it is resolved, or muted for a time."""

import re
from collections.abc import Callable
from typing import Literal, Protocol

from domain.errors import InvalidError, NotFoundError, quoted
from domain.log.ports import Mark
from domain.times import DAY_MS

MAX_MUTE_MS = 365 * DAY_MS

MarkKind = Literal["resolved", "muted"]


class ErrorMarkStore(Protocol):
    """Each change records its action in the same transaction. A call may raise UnavailableError."""

    def last_seen(self, group_id: str) -> float | None: ...

    def put(self, group_id: str, kind: MarkKind, mark: Mark, until: float) -> None: ...

    def delete(self, group_id: str, kind: MarkKind, mark: Mark) -> None: ...


class ErrorMarks:
    def __init__(self, store: ErrorMarkStore, require_own: Callable[[str], None]) -> None:
        """`require_own` raises an error if a group is not the caller's to mark."""
        self._require_own = require_own
        self._store = store

    def resolve(self, group_id: str, mark: Mark) -> None:
        """Resolve every failure so far, even one that a runtime's fast clock dates after now."""
        self._store.put(group_id, "resolved", mark, max(mark.at, self._last_seen(group_id)))

    def mute(self, group_id: str, mark: Mark, milliseconds: int | None) -> int:
        """Mute the group, and return the time at which the mute ends."""
        if not milliseconds or milliseconds > MAX_MUTE_MS:
            raise InvalidError("for must be a duration of up to a year, such as 2h or 7d", "for")
        self._last_seen(group_id)
        self._store.put(group_id, "muted", mark, mark.at + milliseconds)
        return mark.at + milliseconds

    def undo(self, group_id: str, kind: MarkKind, mark: Mark) -> None:
        self._last_seen(group_id)
        self._store.delete(group_id, kind, mark)

    def _last_seen(self, group_id: str) -> float:
        self._require_own(group_id)
        is_id = re.fullmatch("[0-9a-f]{16}", group_id)
        if not is_id or (last_seen := self._store.last_seen(group_id)) is None:
            raise NotFoundError(f"No error group has the id {quoted(group_id)}")
        return last_seen
