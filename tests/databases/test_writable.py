"""Knowing when the database cannot be written to, and finding one that can."""

import os
import signal
import subprocess
from contextlib import ExitStack
from urllib.parse import urlsplit

import psycopg
import pytest

from infra.db import connect, disk_watch
from infra.db.database import DiskError
from infra.db.drivers.postgres_setup import connection_options
from projections.sql import Access
from tests.databases.checks import obstacle, opened, writes
from tests.support import servers
from tests.support.databases import on_postgres
from tests.support.pgbouncer import pgbouncer
from tests.support.servers import wait_for


def configure(server, setting, value):
    server.execute(f"ALTER SYSTEM SET {setting} = '{value}'")
    server.execute("SELECT pg_reload_conf()")
    with psycopg.connect(server.url(), autocommit=True) as connection:
        wait_for(lambda: connection.execute(f"SHOW {setting}").fetchall() == [(value,)])


@pytest.fixture
def primary():
    with servers.postgres_server("fsync=off") as server:
        connect.migrate(server.url())
        yield server


@pytest.fixture
def standby(primary):
    with servers.postgres_server("fsync=off") as server:
        server.stop()
        (server.folder / "data").rename(server.folder / "unused")
        copy = [servers.postgres_program("pg_basebackup"), "-RN", "-cfast", "-Ddata"]
        subprocess.run([*copy, "-d", primary.url()], cwd=server.folder, check=True, **server.owner)
        server.start()
        yield server


def url_of(*hosts):
    return f"postgresql://rp@{','.join(f'127.0.0.1:{host.port}' for host in hosts)}/postgres"


@on_postgres
@pytest.mark.slow
def test_writes_resume_after_a_restart_and_after_a_switchover(primary, standby, start):
    with ExitStack() as stack:
        api = start(database_url=url_of(primary, standby))
        probed = stack.enter_context(opened(url_of(primary, standby)))
        assert writes(api)
        assert obstacle(stack.enter_context(opened(standby.url()))) == "it is a standby"

        with servers.stopped(primary):
            assert not writes(api)
        wait_for(lambda: writes(api) and not obstacle(probed), 10)

        configure(primary, "default_transaction_read_only", "on")
        wait_for(lambda: obstacle(probed))
        standby.execute("SELECT pg_promote()")
        wait_for(lambda: writes(api) and not obstacle(probed), 10)
        assert api.create()["revision"] == 1


@on_postgres
@pytest.mark.slow
@pytest.mark.parametrize("mode", ["session", "transaction"])
@pytest.mark.parametrize("old_primary", ["stopped", "read-only"])
def test_hosts_behind_poolers_fail_over(primary, standby, start, mode, old_primary):
    with ExitStack() as stack:
        poolers = [pgbouncer(host, host.url(), mode, 20) for host in (primary, standby)]
        urls = [stack.enter_context(pooler) for pooler in poolers]
        for url in urls:  # Each pooler will go on repeating the greeting that it hears now.
            psycopg.connect(url).close()
        url = f"postgresql://rp@{','.join(urlsplit(url).netloc[3:] for url in urls)}/postgres"
        options = {"database_url": url, "database_pooler": None if mode == "session" else mode}
        api = start(**options)
        assert writes(api)

        if old_primary == "stopped":
            primary.stop()
        else:
            configure(primary, "default_transaction_read_only", "on")
        standby.execute("SELECT pg_promote()")

        wait_for(lambda: writes(api) and api.request("GET", "/readyz").status == 200, 30)
        assert start(**options).create()["revision"] == 1
        assert standby.execute("SELECT count(*) FROM trigger_events") == [(1,)]


@pytest.mark.slow
@pytest.mark.parametrize("role", ["rp", "unprivileged"])
def test_only_the_standbys_that_commits_wait_for_count(primary, standby, role):
    primary.execute("CREATE ROLE unprivileged LOGIN IN ROLE pg_read_all_data, pg_write_all_data")
    wait_for(lambda: primary.execute("SELECT 1 FROM pg_stat_replication WHERE state = 'streaming'"))

    def becomes(is_ready, names):
        configure(primary, "synchronous_standby_names", names)
        wait_for(lambda: (obstacle(database) is None) == is_ready)

    with opened(primary.url().replace("//rp@", f"//{role}@")) as database:
        # The standby is called walreceiver. Each answer differs from the one before.
        becomes(False, "absent")
        becomes(True, "absent, WalReceiver")
        becomes(False, "ANY 2 (absent, walreceiver)")
        becomes(True, 'first 1 ("an absent one", "walreceiver")')
        becomes(False, "2 (*)")
        becomes(True, "*")

        standby.stop()
        wait_for(lambda: not primary.execute("SELECT 1 FROM pg_stat_replication"))
        backup = [servers.postgres_program("pg_basebackup"), "-cfast", "-r32k", "-Dbackup"]
        backup += ["-d", primary.url()]
        with subprocess.Popen(
            backup, cwd=standby.folder, **standby.owner, start_new_session=True
        ) as process:
            try:
                wait_for(lambda: len(primary.execute("SELECT 1 FROM pg_stat_replication")) == 2)
                assert "synchronous standby" in obstacle(database)
            finally:
                os.killpg(process.pid, signal.SIGKILL)


@on_postgres
def test_a_single_read_only_host_is_still_read(database_url, sql, start, postgres):
    connect.migrate(database_url)
    alter = f"ALTER DATABASE {database_url.rpartition('/')[2]} SET default_transaction_read_only"
    postgres.execute(f"{alter} = on")
    api = start()
    with opened(database_url) as database:
        assert obstacle(database) == "it is read-only"
        assert not writes(api)
        assert api.get("/v1/triggers")["items"] == []
        postgres.execute(f"{alter} = off")  # Connections that are open never hear of it.
        wait_for(lambda: writes(api) and not obstacle(database), 10)


def test_the_probe_writes_nothing_and_sees_a_missing_synchronous_standby(primary):
    next_transaction = "SELECT pg_snapshot_xmax(pg_current_snapshot())"
    with opened(primary.url()) as database, psycopg.connect(primary.url()) as connection:
        before = connection.execute(next_transaction).fetchall()
        assert obstacle(database) is None
        assert connection.execute(next_transaction).fetchall() == before
        configure(primary, "synchronous_standby_names", "absent")
        assert "synchronous standby" in wait_for(lambda: obstacle(database))


def test_a_users_own_choice_of_host_is_kept(monkeypatch):
    url = "postgresql://127.0.0.1:1,127.0.0.1:2/db"
    assert connection_options(url)["target_session_attrs"] == "read-write"
    assert "target_session_attrs" not in connection_options(f"{url}?target_session_attrs=any")
    monkeypatch.setenv("PGTARGETSESSIONATTRS", "primary")
    assert "target_session_attrs" not in connection_options(url)


def test_a_read_only_sqlite_file(tmp_path):
    path = tmp_path / "test.db"
    connect.migrate(f"sqlite:///{path}")

    def set_write_version(version):
        # Root ignores a file's mode, but nobody may write to a file whose version is above 2.
        with path.open("r+b") as file:
            file.seek(18)
            file.write(bytes([version]))

    set_write_version(3)
    with opened(f"sqlite:///{path}") as database:
        assert "readonly" in obstacle(database)
        with database.session(Access.READ) as session:
            assert session.rows("SELECT count(*) FROM members") == [(0,)]
        set_write_version(2)
        assert obstacle(database) is None
        assert (tmp_path / "test.db-wal").stat().st_size == 0


def test_a_refused_write_counts_until_a_commit_works_or_time_passes(database_url, monkeypatch):
    def refuse_a_write():
        with pytest.raises(DiskError), database.session(Access.WRITE):
            raise DiskError("database", "no room")

    connect.migrate(database_url)
    with opened(database_url) as database:
        refuse_a_write()
        with database.session(Access.WRITE):
            pass
        assert obstacle(database) == "no room"
        with database.session(Access.WRITE_LOG):
            pass
        assert obstacle(database) is None

        monkeypatch.setattr(disk_watch, "REMEMBERED_FOR_SECONDS", 0.2)
        refuse_a_write()
        wait_for(lambda: obstacle(database) is None, 5)
