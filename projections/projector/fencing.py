"""The fencing token, which stops a projector that was frozen from writing anything stale."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from projections.sql import Access, Database, Session

# SQLite's writers have no queue: those in other processes try again each millisecond.
_SECONDS_BETWEEN_WRITES = 0.002


class FencedOutError(Exception):
    """Another replica's projector has written since this one last did."""


class FencedDatabase:
    def __init__(self, database: Database) -> None:
        self.token = 0  # The next write succeeds only if the stored token equals this.
        self._database = database

    def snapshot(self) -> AbstractContextManager[Session]:
        return self._database.session(Access.READ)

    @contextmanager
    def write(self, lock_out_commits: bool = False) -> Iterator[Session]:
        """Begin a transaction that raises the token by one, or else raise FencedOutError."""
        sql = """
            UPDATE projector SET fencing_token = fencing_token + 1 WHERE fencing_token = :token
            RETURNING fencing_token
        """
        access = Access.WRITE_LOG_ALONE if lock_out_commits else Access.WRITE
        with self._database.session(access) as session:
            if not session.rows(sql, token=self.token):
                raise FencedOutError
            yield session
        self.token += 1
        time.sleep(_SECONDS_BETWEEN_WRITES)

    def vacuum(self) -> bool:
        return self._database.vacuum()
