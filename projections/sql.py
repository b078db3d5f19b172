"""What SQLite and PostgreSQL both offer. A query stands in the function that needs its rows.

Queries are written once, and each driver translates:

    :name            a parameter
    IN :name         membership in a list
    ROWS(type, ...)  the rows given to `Session.start`
    JOINED(column)   an aggregate that joins bytes with SEPARATOR

Users' values are always parameters. Any call may raise UnavailableError.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from enum import Enum, auto
from typing import Any, Literal, Protocol

Row = tuple[Any, ...]
Dialect = Literal["sqlite", "postgresql"]

SEPARATOR = b"\x1e"  # Valid JSON cannot hold this byte.


class Access(Enum):
    READ = auto()  # Every query sees the same snapshot.
    WRITE = auto()
    OVERWRITE = auto()  # A write that its retry makes again, so it is safe to abandon.
    WRITE_LOG = auto()  # Takes the log's lock in shared mode, so commits run in parallel.
    WRITE_LOG_ALONE = auto()  # Takes it exclusively, to merge, pin or delete trees.


class Session(Protocol):
    """One transaction."""

    @property
    def dialect(self) -> Dialect:
        """For the few queries that each database needs in its own words."""

    def rows(self, sql: str, /, **parameters: object) -> list[Row]: ...

    def rows_unprepared(self, sql: str, /, **parameters: object) -> list[Row]:
        """For a filter, whose best plan depends on its values."""

    def start(self, sql: str, rows: Sequence[Row]) -> Callable[[], list[Row]]:
        """Start a query on its ROWS(...). Call the result to wait for the rows that it returns."""

    def start_writing(self, sql: str, rows: Sequence[Row]) -> Callable[[], int]:
        """Like `start`, but the result says how many rows the query wrote."""

    def discard(self) -> None:
        """Have the transaction end without its changes."""


class Database(Protocol):
    def session(self, access: Access = Access.READ) -> AbstractContextManager[Session]:
        """One transaction, durable once the block ends."""

    def check_writable(self) -> None:
        """Raise UnavailableError unless a commit and an edit would work. It writes nothing."""

    def vacuum(self) -> bool:
        """Remove the copies of deleted rows from SQLite's files. False means try again later."""

    def close(self) -> None: ...
