"""One PostgreSQL connection in libpq's pipeline mode.

Statements are sent without waiting for those before them, so the server works while Python
prepares the next. Every wait has a deadline, since TCP cannot tell that a server is frozen.
docs/architecture.md says why psycopg's own pipeline is not used.
"""

import select
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from typing import NamedTuple

import psycopg
from psycopg.adapt import Transformer
from psycopg.pq import ExecStatus, Format

from projections.sql import Row

_CANCEL_SECONDS = 0.5


class Binary(NamedTuple):
    """A parameter in PostgreSQL's binary format."""

    data: bytes


@dataclass
class Statement:
    sql: bytes
    parameters: list[bytes | Binary]
    prepare: bool = True
    rows: list[Row] | None = None  # Once it has been answered.
    written: int = 0


class Pipeline(psycopg.Connection[Row]):
    def open_pipeline(self, may_prepare: bool) -> None:
        self._may_prepare = may_prepare
        self._names: dict[bytes, bytes] = {}
        # For each answer still to come: its statement, the SQL being prepared, or None for a sync.
        self._awaited: deque[Statement | bytes | None] = deque()
        self.pgconn.enter_pipeline_mode()

    def send(self, statement: Statement) -> None:
        pgconn, given = self.pgconn, statement.parameters
        values = [value.data if isinstance(value, Binary) else value for value in given]
        formats = [int(isinstance(value, Binary)) for value in given]
        if not (statement.prepare and self._may_prepare):
            pgconn.send_query_params(statement.sql, values, None, formats, Format.BINARY)
        else:
            if statement.sql not in self._names:
                # Named by its text, so that no pooler can make the name mean another statement.
                self._names[statement.sql] = b"s" + sha256(statement.sql).hexdigest()[:24].encode()
                pgconn.send_prepare(self._names[statement.sql], statement.sql)
                self._awaited.append(statement.sql)
            pgconn.send_query_prepared(self._names[statement.sql], values, formats, Format.BINARY)
        self._awaited.append(statement)

    def dispatch(self) -> None:
        """Let the server start on what has been sent.

        With a sync, not a flush: only then does the server count us as idle, and end the
        transaction if we freeze in it.
        """
        self.pgconn.pipeline_sync()
        self._awaited.append(None)

    def wait_for(self, statement: Statement, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while statement.rows is None:
            if error := self._receive(deadline):
                raise error

    def run(self, sql: bytes, timeout: float) -> list[Row]:
        self.send(statement := Statement(sql, [], prepare=False))
        if error := self.synchronise(timeout):
            raise error
        return statement.rows or []

    def synchronise(self, timeout: float, cancel_if_late: bool = False) -> psycopg.Error | None:
        """Wait for everything. Gives the first error; whatever followed it had no effect."""
        deadline, first_error = time.monotonic() + timeout, None
        self.dispatch()
        while self._awaited:
            error = self._receive(deadline, cancel_if_late)
            first_error = first_error or error
        return first_error

    def _receive(self, deadline: float, cancel_if_late: bool = False) -> psycopg.Error | None:
        result = None
        while result is None:  # A None separates one statement's result from the next.
            self._until_answered(deadline, cancel_if_late)
            result = self.pgconn.get_result()
        awaited = self._awaited.popleft()
        failed = result.status in (ExecStatus.FATAL_ERROR, ExecStatus.PIPELINE_ABORTED)
        if isinstance(awaited, bytes) and failed:
            del self._names[awaited]
        elif isinstance(awaited, Statement) and not failed:
            awaited.rows, awaited.written = [], result.command_tuples or 0
            if result.ntuples:
                loader = Transformer(self)
                loader.set_pgresult(result)
                awaited.rows = loader.load_rows(0, result.ntuples, tuple)
        if result.status != ExecStatus.FATAL_ERROR:
            return None
        error = psycopg.errors.error_from_result(result)
        # An error with no SQLSTATE comes from libpq, not the server: the connection broke.
        return error if error.sqlstate else psycopg.OperationalError(str(error))

    def _until_answered(self, deadline: float, cancel_if_late: bool) -> None:
        pgconn = self.pgconn
        while pgconn.is_busy():
            poller = select.poll()
            poller.register(
                pgconn.socket, select.POLLIN | (select.POLLOUT if pgconn.flush() else 0)
            )
            if pgconn.is_busy() and not poller.poll(max(deadline - time.monotonic(), 0) * 1000):
                if cancel_if_late:
                    with suppress(psycopg.Error):
                        self.cancel_safe(timeout=_CANCEL_SECONDS)
                pgconn.finish()
                raise psycopg.errors.ConnectionTimeout("it did not answer in time")
            pgconn.consume_input()
        if self.closed:
            raise psycopg.OperationalError("the connection is closed")
