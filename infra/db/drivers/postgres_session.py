"""One transaction on PostgreSQL, and the shared SQL in its dialect."""

import re
import struct
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain

import msgspec
import psycopg
from psycopg_pool import ConnectionPool

from infra.db.database import IN_LIST, JOINED, ROWS, TIMEOUT_SECONDS
from infra.db.drivers.pipeline import Binary, Pipeline, Statement
from projections.sql import Access, Dialect, Row

_LOG_LOCK = 0x72706461_67000002
_BEGIN_WRITING = b"BEGIN ISOLATION LEVEL READ COMMITTED"
_BEGIN = {
    # A reader holds no lock that others need, so it may think for longer between its queries.
    Access.READ: [
        b"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
        b"SET LOCAL idle_in_transaction_session_timeout = '60s'",
    ],
    Access.WRITE: [_BEGIN_WRITING],
    Access.OVERWRITE: [_BEGIN_WRITING],
    Access.WRITE_LOG: [_BEGIN_WRITING, b"SELECT pg_advisory_xact_lock_shared(%d)" % _LOG_LOCK],
    Access.WRITE_LOG_ALONE: [_BEGIN_WRITING, b"SELECT pg_advisory_xact_lock(%d)" % _LOG_LOCK],
}
# Quoted text and casts are matched only to pass over their colons.
_PARAMETER = re.compile(r"'[^']*'|::|:(\w+)")
_BYTEA_OID = 17
_LENGTH = struct.Struct("!i").pack


class PostgresSession:
    dialect: Dialect = "postgresql"

    def __init__(
        self, pool: ConnectionPool[Pipeline], access: Access, settings: list[bytes]
    ) -> None:
        self._pool = pool
        self._access = access
        self._pipeline = pool.getconn()
        begin, *then = _BEGIN[access]
        self._opening = [Statement(sql, []) for sql in (begin, *settings, *then)]
        # Sent again if the pooled connection turns out to be dead. Later statements are not kept.
        self._before_first_answer: list[Statement] = []
        self._begun = self._committed = self._discarded = self._reconnected = False

    def rows(self, sql: str, /, **parameters: object) -> list[Row]:
        return self._start(_with_parameters(sql, parameters, prepare=True))()

    def rows_unprepared(self, sql: str, /, **parameters: object) -> list[Row]:
        return self._start(_with_parameters(sql, parameters, prepare=False))()

    def start(self, sql: str, rows: Sequence[Row]) -> Callable[[], list[Row]]:
        return self._start(_on_rows(sql, rows)) if rows else list

    def start_writing(self, sql: str, rows: Sequence[Row]) -> Callable[[], int]:
        if not rows:
            return int
        answer = self._start(statement := _on_rows(sql, rows))

        def written() -> int:
            answer()
            return statement.written

        return written

    def discard(self) -> None:
        self._discarded = True

    def commit(self) -> None:
        if self._discarded:
            return
        if self._begun:
            self._pipeline.send(Statement(b"COMMIT", []))
            # No timeout ends a COMMIT that waits for a standby, so each would keep a backend.
            # Only those that a retry writes again are cancelled. A retried edit would find
            # itself done, and be acknowledged though no standby has it.
            cancel_if_late = self._access in (Access.WRITE_LOG, Access.OVERWRITE)
            if error := self._pipeline.synchronise(TIMEOUT_SECONDS, cancel_if_late):
                raise error
        self._committed = True

    def close(self) -> None:
        if self._begun and not self._committed:
            try:
                self._pipeline.synchronise(TIMEOUT_SECONDS)
                self._pipeline.send(Statement(b"ROLLBACK", [], prepare=False))
                self._pipeline.synchronise(TIMEOUT_SECONDS)
            except psycopg.Error:
                self._pipeline.pgconn.finish()
                # After a server restart all pooled connections are dead, so replace them at once.
                self._pool.drain()
        self._pool.putconn(self._pipeline)

    def _start(self, statement: Statement) -> Callable[[], list[Row]]:
        fresh = [statement] if self._begun else [*self._opening, statement]
        self._begun = True
        if self._opening[-1].rows is None:
            self._before_first_answer += fresh
        with suppress(psycopg.OperationalError):  # _answer meets the same error, and handles it.
            self._send(fresh)
        return partial(self._answer, statement)

    def _send(self, statements: list[Statement]) -> None:
        for statement in statements:
            self._pipeline.send(statement)
        self._pipeline.dispatch()

    def _answer(self, statement: Statement) -> list[Row]:
        try:
            self._pipeline.wait_for(self._opening[-1], TIMEOUT_SECONDS)
        except psycopg.OperationalError as error:
            if self._reconnected or isinstance(error, psycopg.errors.ConnectionTimeout):
                raise
            self._reconnect()
            return self._answer(statement)
        self._pipeline.wait_for(statement, TIMEOUT_SECONDS)
        return statement.rows or []

    def _reconnect(self) -> None:
        """The connection died while idle in the pool, so nothing ran and all can be sent again."""
        self._reconnected, dead = True, self._pipeline
        dead.pgconn.finish()
        self._pool.drain()
        self._pipeline = self._pool.getconn()
        self._pool.putconn(dead)
        self._send(self._before_first_answer)


def _with_parameters(sql: str, parameters: Mapping[str, object], prepare: bool) -> Statement:
    text, names = _translate(sql)
    return Statement(text, [_literal(parameters[name]) for name in names], prepare)


def _on_rows(sql: str, rows: Sequence[Row]) -> Statement:
    text, _ = _translate(sql)
    return Statement(text, [_column(column) for column in zip(*rows, strict=True)])


def _literal(value: object) -> bytes | Binary:
    return _column(value) if isinstance(value, list) else str(value).encode()


def _column(values: Sequence[object]) -> bytes | Binary:
    if values and isinstance(values[0], bytes):
        entries: Sequence[bytes] = values  # type: ignore[assignment]
        header = struct.pack("!5i", 1, 0, _BYTEA_OID, len(entries), 1)
        sized = zip(map(_LENGTH, map(len, entries)), entries, strict=True)
        return Binary(b"".join(chain([header], *sized)))
    # A JSON array with no escapes is a PostgreSQL array once [] become {}, and is quicker to write.
    text = msgspec.json.encode(values)
    if b"\\" in text:
        quoted = (
            "NULL" if v is None else '"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", str(v)))
            for v in values
        )
        return b"{%b}" % ",".join(quoted).encode()
    return b"{%b}" % text[1:-1]


@lru_cache(maxsize=512)
def _translate(text: str) -> tuple[bytes, list[str]]:
    """The statement, and the names of its parameters in order."""

    def unnest(types: str) -> str:
        # In FROM, unnest would first copy each array into a table: 15% of the time to store nodes.
        kinds = enumerate(types.split(", "), 1)
        return "SELECT " + ", ".join(f"unnest(${number}::{kind}[])" for number, kind in kinds)

    text = IN_LIST.sub(r"= ANY(:\1)", text)
    names = list(dict.fromkeys(filter(None, _PARAMETER.findall(text))))
    text = _PARAMETER.sub(lambda m: f"${names.index(m[1]) + 1}" if m[1] else m[0], text)
    text = JOINED.sub(r"string_agg(\1, '\\x1e')", text)
    return ROWS.sub(lambda match: unnest(match[1]), text).encode(), names
