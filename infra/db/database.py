"""What SQLite and PostgreSQL both offer to the stores, and the SQL files that they run.

Queries are shared unless a dialect's folder holds one of the same name. Each driver translates:

    :name            a parameter
    IN :name         membership in a list
    ROWS(type, ...)  the rows given to `Session.start`
    JOINED(column)   an aggregate that joins bytes with SEPARATOR
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from enum import Enum, auto
from functools import cache
from importlib.resources import files
from typing import Any, Protocol

from domain.errors import SetupError, UnavailableError

Row = tuple[Any, ...]

# How long a request waits on the database before it is answered with a 503.
TIMEOUT_SECONDS = 4.0

ROWS = re.compile(r"ROWS\(([^)]*)\)")
IN_LIST = re.compile(r"\bIN :(\w+)")
JOINED = re.compile(r"JOINED\((\w+)\)")


class Access(Enum):
    READ = auto()  # Every query sees the same snapshot.
    WRITE = auto()
    OVERWRITE = auto()  # A write that its retry makes again, so it is safe to abandon.
    WRITE_LOG = auto()  # Takes the log's lock in shared mode, so commits run in parallel.
    WRITE_LOG_ALONE = auto()  # Takes it exclusively, to merge, pin or delete trees.


class DuplicateError(Exception):
    """A row with that key exists."""


class DiskError(UnavailableError):
    """The database's disk is full, or failing."""


class Session(Protocol):
    def rows(
        self, query: str, fragments: Mapping[str, str] | None = None, /, **parameters: object
    ) -> list[Row]:
        """Run a named query. `fragments` fill its {placeholders} with SQL, never with input."""

    def start(self, query: str, rows: Sequence[Row]) -> Callable[[], list[Row]]:
        """Start a named query on its ROWS(...). Call the result to wait for the rows it returns."""

    def start_writing(self, query: str, rows: Sequence[Row]) -> Callable[[], int]:
        """Like `start`, but the result says how many rows the query wrote."""

    def discard(self) -> None:
        """Have the transaction end without its changes."""


class Database(Protocol):
    def session(self, access: Access) -> AbstractContextManager[Session]:
        """One transaction, durable once the block ends."""

    def check_writable(self) -> None:
        """Raise UnavailableError unless a commit and an edit would work. It writes nothing."""

    def empty_journal(self) -> bool:
        """Drop the copies of deleted rows that are in our reach. False if readers prevent it."""

    def close(self) -> None: ...


def query_text(dialect: str, name: str, fragments: Mapping[str, str] | None) -> str:
    text = _queries(dialect)[name]
    return text.format_map(fragments) if fragments else text


def migrations_table_is_misnamed(tables: Collection[str]) -> bool:
    """Whether `schema_migrations` is ours, from before schema 8, and not another program's."""
    return "rp_dag_migrations" not in tables and {"trigger_events", "run_counts"} <= set(tables)


def pending_migrations(dialect: str, applied: int) -> list[tuple[int, str]]:
    """The number and SQL of each migration after `applied`, in order."""
    scripts = (files("infra.db") / "sql" / dialect / "migrations").iterdir()
    known = sorted((int(file.name[:4]), file.read_text("utf-8")) for file in scripts)
    if applied > (latest := known[-1][0]):
        raise SetupError(
            f"the database is from a newer release of rp-dag (schema {applied}; this release "
            f"knows {latest}) and was left untouched"
        )
    return [(number, script) for number, script in known if number > applied]


@cache
def _queries(dialect: str) -> dict[str, str]:
    queries: dict[str, str] = {}
    for folder in (files("infra.db") / "sql", files("infra.db") / "sql" / dialect):
        for file in folder.iterdir():
            if file.name.endswith(".sql"):
                for block in file.read_text("utf-8").split("-- name: ")[1:]:
                    name, _, text = block.partition("\n")
                    if name in queries:
                        raise ValueError(f"Two queries are named {name}; one is in {file.name}")
                    queries[name] = re.sub(r"--.*", "", text).strip()
    return queries
