"""A deleted row leaves no copy in SQLite's file, with no VACUUM, and so at any size."""

import random
from contextlib import closing

import apsw

from infra.db import connect
from infra.db.drivers import sqlite, sqlite_setup
from tests.support.databases import open_sqlite

SECRET = "swordfish"


def write_move_and_delete(connection):
    """Rewriting rows of many sizes makes SQLite move them between pages."""
    connection.execute("CREATE TABLE moved (key TEXT PRIMARY KEY, text TEXT) WITHOUT ROWID")
    connection.execute("CREATE INDEX moved_by_text ON moved (text)")
    draw = random.Random(1)
    with connection:
        for _ in range(12_000):
            text = f"{draw.random()}{SECRET * (draw.random() < 0.2)}{'x' * draw.randrange(300)}"
            connection.execute("REPLACE INTO moved VALUES (?, ?)", (draw.randrange(5000), text))
    connection.pragma("secure_delete", "ON")
    connection.execute("DELETE FROM moved WHERE instr(text, ?)", [SECRET])


def test_the_sqlite_that_we_bring_clears_what_it_moves(tmp_path):
    """SQLite 3.51.3 fails this test."""
    path = tmp_path / "test.db"
    with closing(sqlite.open_connection(path, apsw.SQLITE_OPEN_CREATE)) as connection:
        write_move_and_delete(connection)
    assert SECRET.encode() not in path.read_bytes()


def test_the_upgrade_clears_what_an_earlier_release_left(tmp_path, monkeypatch):
    path = tmp_path / "test.db"
    url, migrations = f"sqlite:///{path}", sqlite_setup.announced_migrations
    with monkeypatch.context() as patch:
        patch.setattr(sqlite_setup, "announced_migrations", lambda *at: list(migrations(*at))[:12])
        sqlite_setup.migrate(path)
    with closing(open_sqlite(url)) as connection:
        write_move_and_delete(connection)
    assert SECRET.encode() in path.read_bytes()
    connect.migrate(url)
    assert SECRET.encode() not in path.read_bytes()
