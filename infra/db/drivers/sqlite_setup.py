"""SQLite at start-up: migrations, and who holds them up."""

import fcntl
import os
import re
import time
from contextlib import closing
from functools import partial
from glob import escape
from pathlib import Path

import apsw

from domain.errors import SetupError
from infra.db.database import migrations_table_is_misnamed
from infra.db.drivers import sqlite
from infra.db.drivers.migration_log import announced_migrations, reporting_waits

# A line of /proc/locks, with the holder's process id and the file's inode. A waiter's has "->".
_WRITE_LOCK = re.compile(r"^\d+: \w+ +\w+ +WRITE +(\d+) \w+:\w+:(\d+) ", re.MULTILINE)
# A file of an earlier schema was written by a SQLite that left copies of the rows which it moved.
_FIRST_SCHEMA_WITHOUT_REMNANTS = 25
_LAST_MIGRATION = "SELECT coalesce(max(version), 0) FROM rp_dag_migrations"


def migrate(path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with (
            path.with_name(path.name + "-migrating").open("w") as lock,
            reporting_waits(partial(_lock_holders, path)),
        ):
            fcntl.flock(lock, fcntl.LOCK_EX)
            with closing(sqlite.open_connection(path, apsw.SQLITE_OPEN_CREATE)) as connection:
                connection.set_busy_handler(_keep_waiting)
                _apply_migrations(connection)
    except (OSError, apsw.Error) as error:
        raise SetupError(f"cannot open {path}: {error}") from None


def schema_version(path: Path) -> int:
    """The last migration that was applied, or 0 if our table of them is absent."""
    try:
        with closing(sqlite.open_connection(path)) as connection:
            if not connection.table_exists("main", "rp_dag_migrations"):
                return 0
            [(applied,)] = connection.execute(_LAST_MIGRATION)
            return int(applied)
    except apsw.Error as error:
        raise SetupError(f"cannot open {path}: {error}") from None


def _apply_migrations(connection: apsw.Connection) -> None:
    tables = {name for (name,) in connection.execute("SELECT lower(name) FROM sqlite_master")}
    if migrations_table_is_misnamed(tables):
        connection.execute("ALTER TABLE schema_migrations RENAME TO rp_dag_migrations")
    connection.execute("CREATE TABLE IF NOT EXISTS rp_dag_migrations (version INTEGER PRIMARY KEY)")
    [(applied,)] = connection.execute(_LAST_MIGRATION)
    pending = announced_migrations("sqlite", applied)
    connection.pragma("journal_mode", "WAL")
    if 0 < applied < _FIRST_SCHEMA_WITHOUT_REMNANTS:
        # It is done now, since on a large file it would hold commits for too long.
        connection.execute("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    for number, script in pending:
        connection.execute(f"""
            BEGIN IMMEDIATE;
            {script}
            INSERT INTO rp_dag_migrations VALUES ({number});
            COMMIT;
        """).fetchall()


def _keep_waiting(attempts: int) -> bool:
    time.sleep(0.01)
    return True


def _lock_holders(path: Path) -> list[str]:
    """Only Linux lists them. Asking the files would release our own locks as we closed them."""
    try:
        inodes = {file.stat().st_ino for file in path.parent.glob(f"{escape(path.name)}*")}
        locks = _WRITE_LOCK.findall(Path("/proc/locks").read_text())
        pids = {int(pid) for pid, inode in locks if int(inode) in inodes} - {os.getpid()}
        names = {pid: Path(f"/proc/{pid}/comm").read_text().strip() for pid in sorted(pids)}
    except OSError:
        return []
    return [f"{name} (process {pid})" for pid, name in names.items()]
