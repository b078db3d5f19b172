"""SQLite's files: their safety and their size."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from infra.db import connect
from infra.db.drivers import sqlite
from projections.sql import Access
from tests.support.databases import checkpoint, on_sqlite, open_sqlite, sqlite_path
from tests.support.entries import node, run

pytestmark = on_sqlite

LIMIT = 2 * 2**20


@pytest.fixture(autouse=True)
def small_limit(monkeypatch):
    monkeypatch.setattr(sqlite, "_WAL_LIMIT_BYTES", LIMIT)


@pytest.fixture
def file(database_url):
    return sqlite_path(database_url)


@pytest.fixture
def wal(file):
    return file.with_name(f"{file.name}-wal")


def store_half_a_mebibyte(api, name):
    api.store(run(name), *(node(name, seq + 1, result="x" * 2**16) for seq in range(8)))


def test_sqlite_is_past_the_wal_reset_bug(sql):
    [(version,)] = sql("SELECT sqlite_version()")
    assert tuple(map(int, version.split("."))) >= (3, 51, 3)


def test_the_wal_levels_off_under_readers_that_overlap(start, database_url, wal):
    apis, done, sizes = [start(), start()], threading.Event(), []

    def read():
        with closing(connect.open_database(database_url)) as database:
            while not done.is_set():
                with database.session(Access.READ) as session:
                    session.rows("SELECT count(*) FROM runs")
                    time.sleep(0.05)  # As long as the stats of a full store take.

    with ThreadPoolExecutor(6) as threads:
        readers = [threads.submit(read) for _ in range(6)]
        try:
            for number in range(60):
                store_half_a_mebibyte(apis[number % 2], f"r{number}")
                sizes.append(wal.stat().st_size)
        finally:
            done.set()
    assert [reader.exception() for reader in readers] == [None] * 6
    assert LIMIT < max(sizes) < 3 * LIMIT


def test_a_long_reader_does_not_stop_commits(api, database_url, wal, monkeypatch):
    monkeypatch.setattr(sqlite, "_WAL_WAIT_SECONDS", 0.2)
    with closing(open_sqlite(database_url)) as backup:
        backup.execute("BEGIN")
        backup.execute("SELECT * FROM run_counts").fetchall()
        for number in range(12):
            store_half_a_mebibyte(api, f"during{number}")
        assert wal.stat().st_size > 3 * LIMIT
    for number in range(6):
        store_half_a_mebibyte(api, f"after{number}")
    assert wal.stat().st_size < 2 * LIMIT


def test_the_documented_steps_shrink_the_file_of_a_running_service(api, sql, file):
    for number in range(10):
        store_half_a_mebibyte(api, f"r{number}")
    sql("DELETE FROM nodes WHERE run_id <> 'r0'")
    checkpoint(sql)
    before = file.stat().st_size
    sql("VACUUM")
    checkpoint(sql)
    assert file.stat().st_size < before / 4
    assert len(api.tree("r0")["rows"]) == 8
    store_half_a_mebibyte(api, "later")
