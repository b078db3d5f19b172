"""What SQLite and PostgreSQL both offer to the stores, and the SQL files that they run.

Queries are shared unless a dialect's folder holds one of the same name. Each driver translates:

    :name            a parameter
    IN :name         membership in a list
    ROWS(type, ...)  the rows given to `Session.bulk`
    JOINED(column)   an aggregate that joins bytes with SEPARATOR
"""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from enum import Enum, auto
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple, Protocol

from domain.errors import SetupError

Row = tuple[Any, ...]

# How long a request waits on the database before it is answered with a 503.
PATIENCE_SECONDS = 4.0

ROWS = re.compile(r"ROWS\(([^)]*)\)")
IN_LIST = re.compile(r"\bIN :(\w+)")
JOINED = re.compile(r"JOINED\((\w+)\)")


class Access(Enum):
    READ = auto()  # One snapshot.
    WRITE = auto()
    WRITE_LOG = auto()  # Alongside other commits, while trees keep their labels.
    RESHAPE_LOG = auto()  # Alone, to merge trees.
    PRUNE_LOG = auto()  # Alone, and for as long as it takes: a tree goes whole, however large.


class DuplicateError(Exception):
    """A row with that key exists."""


class Session(Protocol):
    def rows(
        self, query: str, fragments: Mapping[str, str] | None = None, /, **parameters: object
    ) -> list[Row]:
        """Run a named query. `fragments` fill its {placeholders} with SQL, never with input."""

    def bulk(self, query: str, rows: Sequence[Row]) -> list[Row]: ...

    def start(self, query: str, rows: Sequence[Row]) -> Callable[[], list[Row]]:
        """As `bulk`, but it may run while the caller goes on. Call the result for its rows."""


class Database(Protocol):
    def session(self, access: Access) -> AbstractContextManager[Session]:
        """One transaction, durable once the block ends."""

    def close(self) -> None: ...


class Migration(NamedTuple):
    number: int
    script: str


def query_text(dialect: str, name: str, fragments: Mapping[str, str] | None) -> str:
    text = _queries(dialect)[name]
    return text.format_map(fragments) if fragments else text


def pending_migrations(dialect: str, applied: int) -> list[Migration]:
    scripts = (files("infra") / "sql" / dialect / "migrations").iterdir()
    known = sorted(Migration(int(file.name[:4]), file.read_text("utf-8")) for file in scripts)
    if applied > known[-1].number:
        raise SetupError(
            f"the database is from a newer release of rp-dag (schema {applied}; this release "
            f"knows {known[-1].number}) and was left untouched"
        )
    return [migration for migration in known if migration.number > applied]


@cache
def _queries(dialect: str) -> dict[str, str]:
    queries = {}
    for folder in (files("infra") / "sql", files("infra") / "sql" / dialect):
        for file in folder.iterdir():
            if file.name.endswith(".sql"):
                for block in file.read_text("utf-8").split("-- name: ")[1:]:
                    name, _, text = block.partition("\n")
                    queries[name] = re.sub(r"--.*", "", text).strip()
    return queries
