"""A migration at start-up that meets another program's lock."""

import os
import subprocess
from contextlib import closing, contextmanager

import pytest
import urllib3

from infra.db import connect
from infra.db.database import pending_migrations
from tests.support.databases import on_both, open_sqlite
from tests.support.paths import FIXTURES
from tests.support.servers import ForkedService, postgres_program, wait_for


@contextmanager
def running_pg_dump(url, sql):
    """It holds its locks for as long as nobody reads its output."""
    sql("CREATE TABLE large AS SELECT generate_series(1, 200000)")
    with subprocess.Popen([postgres_program("pg_dump"), url], stdout=subprocess.PIPE) as dump:
        dump.stdout.read(1)
        [(pid,)] = sql(
            "SELECT pid FROM pg_stat_activity"
            " WHERE application_name = 'pg_dump' AND datname = current_database()"
        )
        yield f"pg_dump (backend {pid}, user rp)"
        dump.stdout.read()
    assert dump.returncode == 0


@contextmanager
def open_write(url, sql):
    with closing(open_sqlite(url)) as connection:
        connection.execute("PRAGMA journal_mode = WAL; BEGIN IMMEDIATE").fetchall()
        yield f"(process {os.getpid()})"


@on_both
@pytest.mark.slow
def test_it_says_whom_it_waits_for_and_callers_get_503(database_url, sql, cache_server, tmp_path):
    dialect = database_url.partition(":")[0]
    sql((FIXTURES / "releases" / "142b0e7" / f"{dialect}.sql").read_text("utf-8"))
    locked = running_pg_dump if connect.is_postgres(database_url) else open_write
    service = ForkedService(tmp_path, database_url=database_url, cache_url=cache_server.url)

    def request(method, path):
        return urllib3.request(method, service.url + path, retries=False, timeout=5)

    try:
        with locked(database_url, sql) as holder:
            service.launch()
            wait_for(lambda: service.log.exists() and holder in service.log.read_text())
            assert request("GET", "/healthz").json() == {"status": "starting"}
            for refused in (request("GET", "/readyz"), request("POST", "/v1/commits")):
                assert (refused.status, refused.json()["code"]) == (503, "UNAVAILABLE")
                assert refused.headers["Retry-After"]
        wait_for(lambda: request("GET", "/readyz").status == 200, 30)
    finally:
        service.kill()
    log, pending = service.log.read_text(), pending_migrations(dialect, 1)
    assert all(f"Applying migration {number} of {pending[-1][0]}" in log for number, _ in pending)
