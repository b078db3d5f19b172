"""Readiness on a full disk, which only a real write can discover."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from domain.errors import UnavailableError
from infra.db.database import DiskError
from projections.sql import Access, Database, Session

# An unready replica is sent no commits, so it must become ready to learn that there is room again.
REMEMBERED_FOR_SECONDS = 5.0


class DiskWatch:
    """Wraps a database, and reports it as not writable for a while after its disk refuses."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._refusal = 0.0, ""  # Until when it counts, and its cause.

    @contextmanager
    def session(self, access: Access = Access.READ) -> Iterator[Session]:
        try:
            with self._database.session(access) as session:
                yield session
        except DiskError as error:
            self._refusal = time.monotonic() + REMEMBERED_FOR_SECONDS, error.cause
            raise
        if access is Access.WRITE_LOG:  # Other sessions may have written nothing.
            self._refusal = 0.0, ""

    def check_writable(self) -> None:
        until, cause = self._refusal
        if time.monotonic() < until:
            raise UnavailableError("database", cause)
        self._database.check_writable()

    def vacuum(self) -> bool:
        return self._database.vacuum()

    def close(self) -> None:
        self._database.close()
