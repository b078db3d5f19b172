"""PostgreSQL at start-up: the options to connect with, migrations, and the check for a pooler."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from domain.errors import SetupError
from infra.db.database import migrations_table_is_misnamed
from infra.db.drivers.migration_log import announced_migrations, reporting_waits
from infra.db.drivers.postgres_hosts import PrimaryPipeline
from projections.sql import Row

POOLER_ADVICE = "it is behind a pooler in transaction mode; set RP_DAG_DATABASE_POOLER=transaction"

_LAST_MIGRATION = "SELECT coalesce(max(version), 0) FROM rp_dag_migrations"
_MIGRATION_LOCK = 0x72706461_67000001
_CONNECT_SECONDS = 2  # The least that libpq accepts.
_ENCODING_ADVICE = "in a user name or password, write @ as %40 and / as %2F"
# The scheme, and the user and password as far as libpq takes them to reach.
_CREDENTIALS = re.compile(r"^\w+://([^@/]*@)?")
# Any role may see these columns. The holder's query is left out, since it can quote data.
_LOCK_HOLDERS = """
    SELECT DISTINCT pid, nullif(application_name, ''), usename
    FROM unnest(pg_blocking_pids(%s)) AS pid LEFT JOIN pg_stat_activity USING (pid) ORDER BY pid
"""


def connection_options(url: str) -> dict[str, Any]:
    given = conninfo_to_dict(url)
    defaults: dict[str, Any] = {"connect_timeout": _CONNECT_SECONDS, "application_name": "rp-dag"}
    # A single host is taken as it is, so that reads go on while it is read-only.
    several_hosts = any("," in str(given.get(name, "")) for name in ("host", "hostaddr"))
    if several_hosts and "PGTARGETSESSIONATTRS" not in os.environ:
        defaults["target_session_attrs"] = "read-write"
    options = {name: value for name, value in defaults.items() if name not in given}
    return options | {"autocommit": True, "client_encoding": "UTF8", "prepare_threshold": None}


def first_line(error: Exception) -> str:
    # Later lines can quote a row.
    return str(error).partition("\n")[0]


def migrate(url: str) -> None:
    """Everything happens in one transaction, lock included, so it is safe through any pooler."""
    with _connect(url) as connection:
        # At this level, what follows the lock sees the migrations that another replica applied.
        connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
        with (
            connection.transaction(),
            reporting_waits(partial(_lock_holders, url, _backend(connection))),
        ):
            connection.execute("SELECT pg_advisory_xact_lock(%s)", [_MIGRATION_LOCK])
            _apply_migrations(connection)


def schema_version(url: str) -> int:
    """The last migration that was applied, or 0 if our table of them is absent."""
    with _connect(url) as connection:
        [(table,)] = connection.execute("SELECT to_regclass('rp_dag_migrations')")
        if table is None:
            return 0
        [(applied,)] = connection.execute(_LAST_MIGRATION)
        return int(applied)


def refuse_transaction_pooler(url: str) -> None:
    with _connect(url) as first:
        if _backend(first) == first.info.backend_pid:
            return  # A pooler would have announced a process id of its own making.
        # In session mode, each of two clients keeps a backend to itself.
        with _connect(url) as second:
            seen = {(client, _backend(client)) for client in (first, first, second) * 4}
    if len(seen) > 2 or len({backend for _, backend in seen}) == 1:
        raise SetupError(POOLER_ADVICE)


def _lock_holders(url: str, backend: int) -> list[str]:
    try:
        with _connect(url) as connection:
            holders = connection.execute(_LOCK_HOLDERS, [backend]).fetchall()
    except SetupError:  # The migration goes on even if the server has no connection to spare.
        return []
    return [f"{name or 'a session'} (backend {pid}, user {user})" for pid, name, user in holders]


def _backend(connection: psycopg.Connection[Row]) -> int:
    [(pid,)] = connection.execute("SELECT pg_backend_pid()")
    return int(pid)


@contextmanager
def _connect(url: str) -> Iterator[psycopg.Connection[Row]]:
    # After an unencoded @ or /, libpq reads the rest of a password as the host, port or database.
    rest = _CREDENTIALS.sub("", url)
    invalid = SetupError(f"it is not a valid PostgreSQL URL; {_ENCODING_ADVICE}")
    if re.match(r"[^/?]*@", rest):
        raise invalid
    try:
        options = connection_options(url)
    except (psycopg.ProgrammingError, UnicodeError):
        raise invalid from None  # libpq's own message quotes the URL, password and all.
    try:
        with PrimaryPipeline.connect(url, **options) as connection:
            yield connection
    except (psycopg.Error, UnicodeError) as error:
        if "@" in rest:
            hidden = "it failed, and the cause is not shown because it may quote the password"
            raise SetupError(f"{hidden}; {_ENCODING_ADVICE}") from None
        raise SetupError(first_line(error)) from None


def _apply_migrations(connection: psycopg.Connection[Row]) -> None:
    [(encoding,)] = connection.execute("SHOW server_encoding")
    if encoding != "UTF8":
        raise SetupError(f"the database's encoding is {encoding}; rp-dag needs UTF8")
    listed = connection.execute(
        "SELECT relname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace"
        " WHERE nspname = current_schema()"
    )
    tables = {name for (name,) in listed}
    if migrations_table_is_misnamed(tables):
        connection.execute("ALTER TABLE schema_migrations RENAME TO rp_dag_migrations")
        connection.execute("ALTER INDEX schema_migrations_pkey RENAME TO rp_dag_migrations_pkey")
    # Not IF NOT EXISTS, which needs the privilege to create even when there is nothing to do.
    elif "rp_dag_migrations" not in tables:
        connection.execute("CREATE TABLE rp_dag_migrations (version integer PRIMARY KEY)")
    [(applied,)] = connection.execute(_LAST_MIGRATION)
    for number, script in announced_migrations("postgresql", applied):
        connection.execute(script)
        connection.execute("INSERT INTO rp_dag_migrations VALUES (%s)", [number])
