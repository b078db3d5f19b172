"""The embedded database.

It uses apsw, which brings its own SQLite. The standard library takes the system's, and before
3.51.3 that can lose commits when several processes write (sqlite.org/wal.html, "WAL-reset bug").
Never open the file with both in one process: each would release the other's locks.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path

import apsw
import msgspec

from domain.errors import UnavailableError
from infra.db.database import (
    IN_LIST,
    JOINED,
    ROWS,
    TIMEOUT_SECONDS,
    DiskError,
    DuplicateError,
)
from projections.sql import Access, Dialect, Row

_MAX_ROWS_A_STATEMENT = 256
_FUNCTION_NAMES = {"greatest": "max", "strpos": "instr", "least": "min"}
_DUPLICATE_KEY = (apsw.SQLITE_CONSTRAINT_PRIMARYKEY, apsw.SQLITE_CONSTRAINT_UNIQUE)
# On an insert, a trigger reports a revision that is taken before the primary key can.
_REVISION_TAKEN = "trigger_events is append-only"
_DISK_ERRORS = (apsw.FullError, apsw.IOError)
# What may pass by itself, unlike a mistake in the SQL.
_PASSING_ERRORS = (
    apsw.BusyError,
    apsw.CantOpenError,
    apsw.LockedError,
    apsw.PermissionsError,
    apsw.ProtocolError,
    apsw.ReadOnlyError,
)
_WAL_LIMIT_BYTES = 64 * 2**20
_WAL_WAIT_SECONDS = 0.5
_BRIEF_WAL_WAIT_SECONDS = 0.1
_LARGEST_VACUUM_BYTES = 64 * 2**20  # Commits wait for it: about half a second at this size.
_VACUUM_REST_FACTOR = 9  # So that a bulk erasure holds commits back a tenth of the time at most.
_WRITER_SETTINGS = """
    PRAGMA busy_timeout = 0;
    PRAGMA cache_size = -32000;
    PRAGMA temp_store = MEMORY;
    -- A checkpoint syncs twice and copies the same index pages each time, so it is done at 16 MB.
    PRAGMA wal_autocheckpoint = 4000;
"""


class SqliteDatabase:
    def __init__(self, path: Path, durable: bool) -> None:
        self._path = path
        self._writer_settings = _WRITER_SETTINGS + (
            "" if durable else "PRAGMA synchronous = NORMAL"
        )
        self._wal = Path(f"{path.resolve()}-wal")
        self._wal_stuck_at = 0  # Its size when a long reader last kept it from being emptied.
        self._vacuum_rests_until = 0.0
        self._idle: dict[bool, list[apsw.Connection]] = {True: [], False: []}
        # This process's writers wait on a lock, since SQLite's own way of waiting is to poll.
        self._writing = threading.Lock()

    @contextmanager
    def session(self, access: Access = Access.READ) -> Iterator["_Session"]:
        writes = access is not Access.READ
        deadline = time.monotonic() + TIMEOUT_SECONDS
        if writes and not self._writing.acquire(timeout=TIMEOUT_SECONDS):
            raise UnavailableError("database", "database is locked")
        try:
            with self._connection(writes) as connection:
                if writes:
                    self._limit_wal(connection)
                    _execute_when_free(connection, "BEGIN IMMEDIATE", deadline)
                else:
                    connection.execute("BEGIN")
                yield _Session(connection)
                if connection.in_transaction:
                    connection.execute("COMMIT")
        except apsw.ConstraintError as error:
            if error.extendedresult in _DUPLICATE_KEY:  # type: ignore[attr-defined]
                raise DuplicateError from error
            raise
        except _DISK_ERRORS as error:
            raise DiskError("database", str(error)) from error
        except _PASSING_ERRORS as error:
            raise UnavailableError("database", str(error)) from error
        finally:
            if writes:
                self._writing.release()

    def check_writable(self) -> None:
        with self.session(Access.WRITE) as session:
            # This changes nothing, but it fails on a file that is read-only.
            session.rows("UPDATE run_counts SET kept = kept WHERE false")

    def vacuum(self) -> bool:
        if time.monotonic() < self._vacuum_rests_until:
            return False
        with self._writing, self._connection(writes=True) as connection:
            # Emptied first too, or a long reader would let each try add a whole copy to the log.
            return (
                _empty_wal(connection, _BRIEF_WAL_WAIT_SECONDS)
                and self._vacuum_if_small(connection)
                and _empty_wal(connection, _WAL_WAIT_SECONDS)
            )

    def close(self) -> None:
        for connection in chain(*self._idle.values()):
            connection.close()

    def _vacuum_if_small(self, connection: apsw.Connection) -> bool:
        """This clears the copies of moved rows that another program's SQLite may have left.

        Ours leaves none, as tests/databases/test_sqlite_remnants.py checks.
        """
        if self._path.stat().st_size > _LARGEST_VACUUM_BYTES:
            return True
        began = time.monotonic()
        try:
            _execute_when_free(connection, "VACUUM", began + _BRIEF_WAL_WAIT_SECONDS)
        except _PASSING_ERRORS + _DISK_ERRORS:  # Pruning must go on.
            return False
        finally:
            ended = time.monotonic()
            self._vacuum_rests_until = ended + _VACUUM_REST_FACTOR * (ended - began)
        return True

    def _limit_wal(self, connection: apsw.Connection) -> None:
        """SQLite reuses its log only when nobody reads it, so overlapping readers let it grow."""
        try:
            size = self._wal.stat().st_size
        except FileNotFoundError:
            return
        if size < self._wal_stuck_at:
            self._wal_stuck_at = 0
        if size > self._wal_stuck_at + _WAL_LIMIT_BYTES:
            self._wal_stuck_at = 0 if _empty_wal(connection, _WAL_WAIT_SECONDS) else size

    @contextmanager
    def _connection(self, writes: bool) -> Iterator[apsw.Connection]:
        # Writes reuse one connection: SQLite drops a connection's page cache when another writes.
        try:
            connection = self._idle[writes].pop()
        except IndexError:
            connection = open_connection(self._path)
            if writes:
                connection.execute(self._writer_settings).fetchall()
        try:
            yield connection
        except apsw.ReadOnlyError:
            connection.close()  # It would stay so even after the file is made writable.
            raise
        except BaseException:
            _roll_back(connection)
            self._idle[writes].append(connection)
            raise
        self._idle[writes].append(connection)


def open_connection(path: Path, flags: int = 0) -> apsw.Connection:
    flags |= apsw.SQLITE_OPEN_READWRITE
    connection = apsw.Connection(str(path.absolute()), flags, statementcachesize=256)
    connection.set_busy_timeout(int(TIMEOUT_SECONDS * 1000))
    # A script stops at each statement that gives a row, until that row is fetched.
    connection.execute(f"""
        PRAGMA synchronous = FULL;
        PRAGMA cache_size = -8000;
        PRAGMA fullfsync = ON;
        PRAGMA secure_delete = ON;
        PRAGMA journal_size_limit = {_WAL_LIMIT_BYTES};
    """).fetchall()
    return connection


def _roll_back(connection: apsw.Connection) -> None:
    if connection.in_transaction:  # Some errors end the transaction themselves.
        connection.execute("ROLLBACK")


def _empty_wal(connection: apsw.Connection, seconds: float) -> bool:
    """Hold writers back until the present readers finish. New readers are not delayed."""
    deadline = time.monotonic() + seconds
    # Many short waits: one long wait can be for a lock that new readers keep taking over.
    connection.set_busy_timeout(50)
    try:
        while time.monotonic() < deadline:
            [(busy, _, _)] = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            if not busy:
                return True
            time.sleep(0.001)
        return False
    finally:
        connection.set_busy_timeout(0)


def _execute_when_free(connection: apsw.Connection, statement: str, deadline: float) -> None:
    # SQLite's busy handler backs off to 100 ms, so a busy worker would starve the others.
    while time.monotonic() < deadline:
        with suppress(apsw.BusyError):
            connection.execute(statement)
            return
        time.sleep(0.001)
    connection.execute(statement)


class _Session:
    dialect: Dialect = "sqlite"

    def __init__(self, connection: apsw.Connection) -> None:
        self._connection = connection

    def rows(self, sql: str, /, **parameters: object) -> list[Row]:
        for name, value in parameters.items():
            if isinstance(value, list):
                parameters[name] = msgspec.json.encode(value).decode()
        statement = _translate(sql, 0)
        return self._connection.execute(statement, parameters).fetchall()

    rows_unprepared = rows  # SQLite plans a statement again where its values matter.

    def start(self, sql: str, rows: Sequence[Row]) -> Callable[[], list[Row]]:
        results = list(chain.from_iterable(self._execute(sql, rows)))
        return lambda: results

    def start_writing(self, sql: str, rows: Sequence[Row]) -> Callable[[], int]:
        written = sum(self._connection.changes() for _ in self._execute(sql, rows))
        return lambda: written

    def discard(self) -> None:
        _roll_back(self._connection)

    def _execute(self, sql: str, rows: Sequence[Row]) -> Iterator[list[Row]]:
        start = 0
        while left := len(rows) - start:
            # Powers of two, so that a few prepared statements serve every batch size.
            count = min(1 << (left.bit_length() - 1), _MAX_ROWS_A_STATEMENT)
            values = list(chain.from_iterable(rows[start : start + count]))
            try:
                yield self._connection.execute(_translate(sql, count), values).fetchall()
            except apsw.ConstraintError as error:
                if str(error) == _REVISION_TAKEN:
                    raise DuplicateError from error
                raise
            start += count


@lru_cache(maxsize=512)
def _translate(text: str, row_count: int) -> str:
    def values(types: str) -> str:
        return "VALUES " + ",".join([f"({','.join('?' * len(types.split(',')))})"] * row_count)

    text = ROWS.sub(lambda match: values(match[1]), text)
    text = IN_LIST.sub(r"IN (SELECT value FROM json_each(:\1))", text)
    text = JOINED.sub(r"CAST(group_concat(\1, x'1e') AS BLOB)", text)
    for postgres_name, sqlite_name in _FUNCTION_NAMES.items():
        text = text.replace(f"{postgres_name}(", f"{sqlite_name}(")
    return text
