"""What the two drivers share."""

import re
from collections.abc import Collection
from importlib.resources import files

from domain.errors import SetupError, UnavailableError

# How long a request waits on the database before it is answered with a 503.
TIMEOUT_SECONDS = 4.0

ROWS = re.compile(r"ROWS\(([^)]*)\)")
IN_LIST = re.compile(r"\bIN :(\w+)")
JOINED = re.compile(r"JOINED\((\w+)\)")


class DuplicateError(Exception):
    """A row with that key exists."""


class DiskError(UnavailableError):
    """The database's disk is full, or failing."""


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
