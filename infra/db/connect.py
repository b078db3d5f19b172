"""Choosing the database that a URL names."""

from contextlib import closing
from pathlib import Path

from domain.errors import SetupError, UnavailableError
from infra.db.database import pending_migrations
from infra.db.disk_watch import DiskWatch
from infra.db.drivers import postgres, postgres_setup, sqlite, sqlite_setup
from projections.regrouping import regroup_if_due
from projections.sql import Database

_SQLITE = "sqlite:///"


def is_postgres(url: str) -> bool:
    return url.startswith(("postgresql://", "postgres://"))


def migrate(url: str) -> None:
    if is_postgres(url):
        postgres_setup.migrate(url)
    else:
        sqlite_setup.migrate(_sqlite_path(url))
    try:
        with closing(open_database(url)) as database:
            regroup_if_due(database)
    except UnavailableError as error:
        raise SetupError(f"cannot finish the migration: {error}") from None


def needs_migration(url: str) -> bool:
    """Whether `migrate` would change the schema. This changes nothing."""
    if is_postgres(url):
        return bool(pending_migrations("postgresql", postgres_setup.schema_version(url)))
    return bool(pending_migrations("sqlite", sqlite_setup.schema_version(_sqlite_path(url))))


def check_session_state(url: str) -> None:
    """Refuse a URL that cannot be opened with `session_state`."""
    if is_postgres(url):
        postgres_setup.refuse_transaction_pooler(url)


def open_database(url: str, *, session_state: bool = False, durable: bool = True) -> Database:
    """`session_state` lets connections keep their settings and prepared statements.

    That is faster, but wrong behind a pooler in transaction mode. Without `durable`, a crash
    may undo the last transactions, each as a whole: enough for what can be worked out again.
    """
    if is_postgres(url):
        return DiskWatch(postgres.PostgresDatabase(url, session_state, durable))
    return DiskWatch(sqlite.SqliteDatabase(_sqlite_path(url), durable))


def _sqlite_path(url: str) -> Path:
    path = url.removeprefix(_SQLITE)
    if path in (url, "", "/", ":memory:"):
        raise SetupError("use postgresql://..., sqlite:///relative.db or sqlite:////absolute.db")
    return Path(path).expanduser()
