"""A database for each test. Copying one that was migrated once is quicker than migrating."""

import itertools
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import apsw
import pytest

from infra.db import connect
from tests.support.servers import wait_for

# An unmarked test runs on SQLite in the quick tier, and again on PostgreSQL in the slow one. A test
# that depends on storage names its databases with one of these, and runs on them in its own tier.
on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
on_postgres = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
on_both = pytest.mark.parametrize("database_url", ["sqlite", "postgresql"], indirect=True)


class SqliteDatabases:
    def __init__(self, folder):
        self._folder, self._names = folder, itertools.count()
        self._template = folder / "template.db"
        connect.migrate(f"sqlite:///{self._template}")

    @contextmanager
    def new(self, migrated):
        folder = self._folder / str(next(self._names))
        folder.mkdir()
        if migrated:
            shutil.copy(self._template, folder / "test.db")
        yield f"sqlite:///{folder / 'test.db'}"
        shutil.rmtree(folder)


class PostgresDatabases:
    def __init__(self, server):
        self._server = server
        url = server.new_database()
        connect.migrate(url)
        self._template = url.rpartition("/")[2]

    @contextmanager
    def new(self, migrated):
        url = self._server.new_database(f"TEMPLATE {self._template}" if migrated else "")
        yield url
        self._server.drop_database(url)


def sqlite_path(url):
    return Path(url.removeprefix("sqlite:///"))


def open_sqlite(url):
    """With the service's driver, since a second SQLite in one process would break its locks."""
    connection = apsw.Connection(str(sqlite_path(url)))
    connection.set_busy_timeout(5000)
    return connection


def checkpoint(sql):
    """SQLite refuses at once, whatever the timeout, while the service runs one of its own."""
    wait_for(lambda: sql("PRAGMA wal_checkpoint(TRUNCATE)") == [(0, 0, 0)])


def scratch_folder():
    """In memory, where a sync costs nothing, unless there is little of it (as in Docker)."""
    memory = Path("/dev/shm")
    roomy = memory.is_dir() and shutil.disk_usage(memory).free > 4 * 2**30
    return tempfile.TemporaryDirectory(prefix="rp-dag-tests-", dir=memory if roomy else None)
