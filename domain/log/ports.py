"""What commits, pins and erasures need from storage. Any call may raise UnavailableError."""

from collections.abc import Callable, Collection, Generator
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

import msgspec

from domain.actions import Action
from domain.errors import ForbiddenError, quoted
from domain.log.batch import Batch
from domain.log.names import Name
from domain.reasons import check_reason
from domain.text import column_text

MAX_REASON_LENGTH = 1000

# An entry's bytes; its size, when that is past the limit; or None when the key is absent.
Cached = bytes | int | None


class EntryCache(Protocol):
    def read(self, keys: list[str]) -> Generator[dict[str, Cached], None, None]:
        """The values: all at once as a rule, and in several parts when they are large."""


class Stored(NamedTuple):
    opened: int = 0  # New runs in the batch. If there are none, the other fields are 0 too.
    kept: int = 0
    unjudged: int = 0  # Runs that have arrived since retention's last pass.


class LogStore(Protocol):
    def store(self, batch: Batch, heard_at: float) -> Stored:
        """Store durably, and leave a note for the projector of the runs that changed."""


class StoredTree(NamedTuple):
    """Runs that parent and child links join: a row of the `trees` table."""

    id: str
    runs: int  # Only runs whose record is stored are counted.
    pinned: bool
    is_shared: bool = False  # It holds runs that are outside the caller's scope.

    def refuse_if_shared(self, run_id: str) -> None:
        if self.is_shared:
            raise ForbiddenError(
                f"The tree of {quoted(run_id)} holds runs outside this token's workflows, "
                "so the token cannot pin, unpin or erase it"
            )


class Mark(msgspec.Struct, frozen=True):
    """Who pinned or erased a tree, or resolved or muted an error group, with when and why."""

    by: str
    at: int
    reason: str | None

    @classmethod
    def from_input(cls, actor: str, now: float, reason: str | None) -> "Mark":
        check_reason(reason, MAX_REASON_LENGTH)
        return cls(column_text(actor), int(now), reason and column_text(reason, MAX_REASON_LENGTH))


class TreeStore(Protocol):
    """One transaction. If it was opened to write, commits are locked out."""

    def tree_of(self, run_id: str) -> StoredTree | None: ...

    def trees_of(self, run_ids: Collection[str]) -> dict[str, StoredTree]:
        """The tree of each of these runs that is kept."""

    def runs_below(self, run_id: str) -> int:
        """How many stored runs are below this one, not counting the run itself."""

    def runs_by_workflow(self, trees: Collection[StoredTree]) -> dict[str, int]: ...

    def record(self, action: Action, mark: Mark) -> str:
        """Record who did it, for auditors, and return the action's id."""

    def pinned_runs(self) -> int: ...

    def pin_of(self, run_id: str) -> Mark | None: ...

    def set_pin(self, tree: StoredTree, pin: Mark | None) -> None: ...

    def erasure_of(self, run_id: str) -> Mark | None:
        """Who erased this id. None if nobody did, or if a new run has used the id since."""

    def erase(self, trees: Collection[StoredTree], erasure: Mark) -> list[str]:
        """Hide the trees' runs, block their ids and return them. The projector deletes them."""

    def erase_names(self, names: Collection[Name], now: float) -> None:
        """Ask the projector to take these names out of the counts."""

    def erase_unknown(self, run_id: str, erasure: Mark) -> None:
        """Block commits of an id that nothing has named yet."""

    def blocked(self, run_ids: Collection[str], erased_since: float) -> dict[str, Mark]:
        """The ids that take no commits, with their erasures."""


OpenTreeStore = Callable[[], AbstractContextManager[TreeStore]]
