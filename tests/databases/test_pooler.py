"""PostgreSQL through PgBouncer."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import psycopg
import pytest

from domain.errors import SetupError, UnavailableError
from infra.db import connect
from projections.sql import Access
from tests.support.cli import Cli
from tests.support.databases import on_postgres
from tests.support.load import Load
from tests.support.pgbouncer import pgbouncer
from tests.support.servers import free_port

pytestmark = on_postgres

LEFT_BEHIND = """
    SELECT name FROM pg_settings WHERE source = 'session'
        AND name NOT IN ('application_name', 'client_encoding')  -- PgBouncer tracks these.
    UNION ALL SELECT statement FROM pg_prepared_statements
    UNION ALL SELECT locktype FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
"""


@pytest.mark.usefixtures("sql")  # For an empty database, which they migrate through the pooler.
def test_replicas_work_through_few_backends(postgres, database_url, serve):
    with pgbouncer(postgres, database_url, "transaction", round_robin=True) as url:
        apis = [serve(database_url=url, database_pooler="transaction", workers=1) for _ in "ab"]
        with Load(*apis) as load:
            for _ in range(5):
                load.wait_for_progress()
        load.audit(apis[0])
        assert apis[1].run_ids() >= load.committed
        assert apis[1].get("/v1/stats/workflows")["items"][0]["total"] >= len(load.committed)


def test_nothing_outlives_a_transaction_not_even_of_migrations(postgres, database_url, sql):
    with pgbouncer(postgres, database_url, "transaction") as url, ExitStack() as stack:
        with ThreadPoolExecutor(6) as threads:
            list(threads.map(connect.migrate, [url] * 6))
        assert sql("SELECT count(*) FROM run_counts") == [(1,)]
        opened = stack.enter_context(closing(connect.open_database(url)))
        for access in Access:
            with opened.session(access) as session:
                assert session.rows("SHOW statement_timeout") == [("5s",)]
        for _ in range(3):  # Each holds a transaction open, so that every backend is asked.
            assert stack.enter_context(psycopg.connect(url)).execute(LEFT_BEHIND).fetchall() == []


def test_forgetting_the_setting_stops_start_up(postgres, database_url, cache_server):
    with pgbouncer(postgres, database_url, "transaction") as url:
        settings = {
            "RP_DAG_DATABASE_URL": url,
            "RP_DAG_CACHE_URL": cache_server.url,
            "RP_DAG_BIND": f"127.0.0.1:{free_port()}",
        }
        assert "set RP_DAG_DATABASE_POOLER=transaction" in Cli("", **settings).fails("serve")


def test_it_is_also_noticed_when_backends_take_turns(postgres, database_url):
    with pgbouncer(postgres, database_url, "transaction", 2, round_robin=True) as url:
        with psycopg.connect(url) as one, psycopg.connect(url) as other:
            one.execute("SELECT 1")
            other.execute("SELECT 1")
        with pytest.raises(SetupError, match="RP_DAG_DATABASE_POOLER"):
            connect.check_session_state(url)


def test_a_pooler_that_appears_later_is_named(postgres, database_url):
    connect.migrate(database_url)
    with (
        pgbouncer(postgres, database_url, "transaction", pool_size=1) as url,
        closing(connect.open_database(url, session_state=True)) as one,
        closing(connect.open_database(url, session_state=True)) as other,
    ):
        one.check_writable()
        with pytest.raises(UnavailableError, match="RP_DAG_DATABASE_POOLER"):
            other.check_writable()


def test_session_mode_needs_no_setting(postgres, database_url, serve):
    with pgbouncer(postgres, database_url, "session", pool_size=20) as url:
        assert serve(database_url=url, workers=1).create()["revision"] == 1
