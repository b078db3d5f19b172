"""What the rules need from storage. Any of these calls may raise UnavailableError."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from domain.batch import Batch
from domain.trigger_set import TriggerSet
from domain.triggers import Trigger

# An entry's bytes; its size, when that is past the limit; or None when the key is absent.
Cached = bytes | int | None


class EntryCache(Protocol):
    def read(self, keys: list[str], take: Callable[[dict[str, Cached]], None]) -> None:
        """Hand the values to `take`: at once as a rule, in portions when they are large."""


class TriggerStream(Protocol):
    def append(self, events: Sequence[TriggerSet.Edited], request_key: str | None) -> None:
        """Store all or none. Raises eventsourcing's IntegrityError if a revision is taken."""

    def created_by_request(self, request_key: str) -> Trigger | None: ...


class StoredTree(NamedTuple):
    id: str
    runs: int
    entries: int
    live: bool


class Shelf(Protocol):
    """The log's trees, held still. A live tree has a running run and was heard from lately."""

    def kept_runs(self) -> int: ...

    def newest(self) -> StoredTree: ...

    def oldest(self, live: bool, except_id: str, limit: int) -> list[StoredTree]:
        """Trees that hold at least one run, least recently heard from first."""

    def abandoned(self, limit: int) -> list[StoredTree]:
        """Nodes whose run never arrived, and that were not heard from lately."""

    def delete(self, trees: list[StoredTree]) -> None: ...


class LogWriter(Protocol):
    def store(self, batch: Batch, heard_at: float) -> range:
        """Store durably. Returns the ordinals of the runs that this stored for the first time."""

    def shelf(self, live_since: float) -> AbstractContextManager[Shelf]: ...
