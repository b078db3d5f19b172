"""The scale-out database."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, TypeVar

import msgspec
import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool

from domain.errors import SetupError, UnavailableError
from infra.database import (
    IN_LIST,
    JOINED,
    PATIENCE_SECONDS,
    ROWS,
    Access,
    DuplicateError,
    Row,
    pending_migrations,
    query_text,
)

T = TypeVar("T")

_MIGRATION_LOCK = 0x72706461_67000001
_LOG_LOCK = 0x72706461_67000002
_POOL_SIZE = 10
_CONNECT_SECONDS = 2  # The least that libpq accepts.

_BEGIN = {
    Access.READ: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    Access.WRITE: "BEGIN ISOLATION LEVEL READ COMMITTED",
    Access.WRITE_LOG: "BEGIN ISOLATION LEVEL READ COMMITTED;"
    f"SELECT pg_advisory_xact_lock_shared({_LOG_LOCK})",
    Access.RESHAPE_LOG: "BEGIN ISOLATION LEVEL READ COMMITTED;"
    f"SELECT pg_advisory_xact_lock({_LOG_LOCK})",
}

_SESSION_SETTINGS = """
    -- Compiling costs more than any of these queries.
    SET jit = off;
    -- A plan is prepared while the tables are small and kept while they grow.
    SET enable_seqscan = off;
    -- A frozen worker must not keep its locks, nor an abandoned query its backend.
    SET idle_in_transaction_session_timeout = '15s';
    SET statement_timeout = '120s';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off';
"""


class _Connection(psycopg.Connection[Row]):
    """Gives up on a server that is frozen: its kernel still answers, so TCP never would."""

    patience = PATIENCE_SECONDS

    def wait(self, gen: PQGen[T], interval: float = 0.1, timeout: float | None = None) -> T:
        try:
            return super().wait(gen, interval, timeout or self.patience)
        except psycopg.errors._WaitTimeout:
            self.pgconn.finish()
            raise psycopg.errors.ConnectionTimeout("it did not answer in time") from None


class PostgresDatabase:
    def __init__(self, url: str) -> None:
        self._pool = ConnectionPool(
            url,
            connection_class=_Connection,
            kwargs=_options(url),
            configure=_configure,
            min_size=1,
            max_size=_POOL_SIZE,
            timeout=PATIENCE_SECONDS,
            # Give up soon: the next request starts a fresh attempt, with no long backoff.
            reconnect_timeout=1,
            open=True,
        )

    @contextmanager
    def session(self, access: Access) -> Iterator["_Session"]:
        try:
            connection = self._begin(access)
            try:
                yield _Session(connection)
                connection.commit()
            finally:
                with suppress(psycopg.Error):
                    connection.rollback()
                self._pool.putconn(connection)
        except psycopg.errors.UniqueViolation as error:
            raise DuplicateError from error
        except (
            psycopg.OperationalError,
            psycopg.errors.ReadOnlySqlTransaction,
            psycopg.errors.IdleInTransactionSessionTimeout,
        ) as error:
            raise UnavailableError("database", _first_line(error)) from error

    def close(self) -> None:
        self._pool.close(timeout=0.5)

    def _begin(self, access: Access, first_try: bool = True) -> _Connection:
        connection = self._pool.getconn()
        try:
            connection.patience = PATIENCE_SECONDS
            connection.execute(_BEGIN[access], prepare=False)
        except psycopg.OperationalError as error:
            self._pool.putconn(connection)
            # After a restart every pooled connection is dead; finding out one by one is slow.
            self._pool.drain()
            if first_try and not isinstance(error, psycopg.errors.ConnectionTimeout):
                return self._begin(access, first_try=False)
            raise
        if access is Access.RESHAPE_LOG:
            connection.patience = 120  # A tree goes whole, however large.
        return connection


def migrate(url: str) -> None:
    try:
        options = _options(url)
    except psycopg.ProgrammingError:
        # libpq's own message quotes the URL, password and all.
        raise SetupError("it is not a valid PostgreSQL URL") from None
    try:
        with psycopg.connect(url, **options) as connection:
            # The lock comes first, so that the transaction sees what its last holder did.
            connection.execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
            with connection.transaction():
                _apply_migrations(connection)
    except psycopg.Error as error:
        raise SetupError(_first_line(error)) from None


def _apply_migrations(connection: psycopg.Connection[Row]) -> None:
    [(encoding,)] = connection.execute("SHOW server_encoding")
    if encoding != "UTF8":
        raise SetupError(f"the database's encoding is {encoding}; rp-dag needs UTF8")
    connection.execute("CREATE TABLE IF NOT EXISTS schema_migrations (version integer PRIMARY KEY)")
    [(applied,)] = connection.execute("SELECT coalesce(max(version), 0) FROM schema_migrations")
    for number, script in pending_migrations("postgresql", applied):
        connection.execute(script)
        connection.execute("INSERT INTO schema_migrations VALUES (%s)", [number])


def _options(url: str) -> dict[str, Any]:
    defaults = {"connect_timeout": _CONNECT_SECONDS, "application_name": "rp-dag"}
    given = conninfo_to_dict(url)
    options = {name: value for name, value in defaults.items() if name not in given}
    return options | {"autocommit": True, "client_encoding": "UTF8"}


def _configure(connection: _Connection) -> None:
    connection.execute(_SESSION_SETTINGS, prepare=False)


def _first_line(error: psycopg.Error) -> str:
    # Later lines can quote a row.
    return str(error).partition("\n")[0]


class _Session:
    def __init__(self, connection: _Connection) -> None:
        self._cursor = connection.cursor(binary=True)

    def rows(
        self, query: str, fragments: Mapping[str, str] | None = None, /, **parameters: object
    ) -> list[Row]:
        for name, value in parameters.items():
            if isinstance(value, list):
                parameters[name] = _array(value)
        # A filter's best plan depends on its values, so those are planned each time.
        prepare = not fragments or "where" not in fragments
        return self._run(query_text("postgresql", query, fragments), parameters, prepare)

    def bulk(self, query: str, rows: Sequence[Row]) -> list[Row]:
        if not rows:
            return []
        columns = [
            list(column) if isinstance(column[0], bytes) else _array(column)
            for column in zip(*rows, strict=True)
        ]
        return self._run(query_text("postgresql", query, None), columns, prepare=True)

    def _run(self, text: str, parameters: Any, prepare: bool) -> list[Row]:
        self._cursor.execute(_translate(text), parameters, prepare=prepare)
        return self._cursor.fetchall() if self._cursor.rownumber is not None else []


def _array(values: Sequence[object]) -> str | list[object]:
    """An array parameter. Without escapes JSON is an array literal, and far quicker to write."""
    text = msgspec.json.encode(values).decode()
    return list(values) if "\\" in text else f"{{{text[1:-1]}}}"


@lru_cache(maxsize=512)
def _translate(text: str) -> str:
    def unnest(types: str) -> str:
        arrays = (f"%{'b' if t == 'bytea' else 't'}::{t}[]" for t in types.split(", "))
        return f"SELECT * FROM unnest({', '.join(arrays)})"

    text = re.sub(r":(\w+)", r"%(\1)s", IN_LIST.sub(r"= ANY(:\1)", text))
    text = JOINED.sub(r"string_agg(\1, '\\x1e')", text)
    return ROWS.sub(lambda match: unnest(match[1]), text)
