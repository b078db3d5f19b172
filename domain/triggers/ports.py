"""What edits need from storage. Any of these calls may raise UnavailableError.

Those that give events raise HistoryDamagedError rather than give a wrong or partial answer.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from domain.triggers.trigger import Trigger
from domain.triggers.trigger_set import TriggerSet


class StoredEdit(NamedTuple):
    """What is stored under a revision, damaged or not."""

    revision: int
    event: TriggerSet.Edited | None  # None if it cannot be read.
    matches_hash: bool
    fault: str | None


class TriggerStream(Protocol):
    def append(self, events: Sequence[TriggerSet.Edited], request_key: str | None) -> None:
        """Store all or none.

        Raises eventsourcing's IntegrityError unless the first follows the last one stored.
        """

    def attempts(self) -> Iterator[None]:
        """Yield once for each try at an append, pausing in between, until time runs out."""

    def created_by_request(self, request_key: str) -> Trigger | None: ...

    def head(self) -> int:
        """The latest revision; 0 before the first edit."""

    def last_of_each_trigger(self, revision: int) -> list[TriggerSet.Edited]:
        """Each trigger's last event up to a revision, in stream order."""
