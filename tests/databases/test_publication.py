"""Logical replication of every table, as change capture and blue-green upgrades set it up."""

import pytest

from infra.db import connect
from tests.support import servers
from tests.support.callers import run_path
from tests.support.databases import on_postgres
from tests.support.entries import node, run
from tests.support.replicas import subscriber
from tests.support.servers import wait_for

HAS_KEY = {
    "postgresql": """
        SELECT relname, EXISTS (SELECT FROM pg_index WHERE indrelid = t.oid AND indisprimary)
        FROM pg_class t WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace
    """,
    "sqlite": """
        SELECT t.name, EXISTS (SELECT 1 FROM pragma_table_info(t.name) WHERE pk)
        FROM sqlite_master t WHERE type = 'table' AND t.name NOT LIKE 'sqlite%'
    """,
}


def test_every_table_has_a_primary_key(database_url, sql):
    connect.migrate(database_url)
    tables = dict(sql(HAS_KEY[database_url.partition(":")[0]]))
    assert "runs" in tables
    assert [name for name, has_key in tables.items() if not has_key] == []


def contents(server):
    tables = server.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    return {name: sorted(server.execute(f"SELECT t::text FROM {name} t")) for (name,) in tables}


@on_postgres
@pytest.mark.slow
def test_everything_works_and_reaches_a_subscriber(start):
    with servers.postgres_server("fsync=off", "wal_level=logical") as blue:
        api = start(database_url=blue.url(), max_runs=50)
        with subscriber(blue.url()) as green:
            trigger = api.create()
            api.ok("DELETE", f"/v1/triggers/{trigger['id']}")
            for name in ("pinned", "unpinned", "erased"):
                api.store(run(name, "failed"), node(name, 1, "failed"))
                api.ok("PUT", run_path(name, "/pin"), {})
            api.ok("DELETE", run_path("unpinned", "/pin"))
            api.ok("DELETE", run_path("erased"), tree="true")
            for batch in range(4):
                api.store(*(run(f"r{batch}-{n}") for n in range(50)))
            wait_for(lambda: len(api.run_ids()) <= 50)

            wait_for(lambda: contents(green) == contents(blue), 30)
        kept = api.run_ids()
        assert "pinned" in kept
        assert "erased" not in kept
