"""PostgreSQL when it is slow, and when its own limits end a transaction."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial

import pytest

from infra.db import connect
from tests.databases.checks import writes
from tests.support import servers
from tests.support.databases import on_postgres
from tests.support.entries import node, run
from tests.support.pgbouncer import pgbouncer
from tests.support.servers import wait_for

pytestmark = on_postgres


def before_storing_nodes(execute, statement):
    execute(
        "CREATE FUNCTION hinder() RETURNS trigger LANGUAGE plpgsql "
        f"AS $$ BEGIN {statement}; RETURN NULL; END $$;"
        "CREATE TRIGGER hinder BEFORE INSERT ON nodes EXECUTE FUNCTION hinder()"
    )


@pytest.mark.slow
@pytest.mark.parametrize("pooler", [None, "transaction"])
@pytest.mark.parametrize("waits_for", ["PgSleep", "SyncRep"])
def test_commits_that_time_out_give_their_connections_back(start, pooler, waits_for):
    with servers.postgres_server("fsync=off") as server:
        pooled = pgbouncer(server, server.url(), pooler, 20)
        with pooled if pooler else nullcontext(server.url()) as url:
            api = start(database_url=url, database_pooler=pooler, projector=False)
            api.store(*(run(f"r{n}", "running") for n in range(3)))
            report = partial(api.request, "PUT", "/v1/runtimes/one", {"revision": 0})
            assert report().status < 300
            if waits_for == "PgSleep":
                before_storing_nodes(server.execute, "PERFORM pg_sleep(600)")
            else:
                server.execute("ALTER SYSTEM SET synchronous_standby_names = 'absent'")
                server.execute("SELECT pg_reload_conf()")
                wait_for(lambda: api.request("GET", "/readyz").status == 503)

            def commit(n):
                return api.request("POST", "/v1/commits", {"keys": api.put(node(f"r{n}", 1))})

            def waiting():
                query = f"SELECT pid FROM pg_stat_activity WHERE wait_event = '{waits_for}'"
                return len(server.execute(query))

            with ThreadPoolExecutor() as threads:
                answers = threads.map(commit, range(3))
                threads.submit(report)
                wait_for(lambda: waiting() > 1)
                assert [answer.status for answer in answers] == [503] * 3
            wait_for(lambda: waiting() == 0, 5)


@pytest.mark.parametrize(
    "limit", ["transaction_timeout", "lock_timeout", "idle_session_timeout", "terminated"]
)
def test_the_servers_own_limits_give_503(database_url, sql, start, limit):
    connect.migrate(database_url)
    if limit == "terminated":
        before_storing_nodes(sql, "PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(1)")
    elif limit == "transaction_timeout" and sql("SHOW server_version_num") >= [("170000",)]:
        before_storing_nodes(sql, "SET LOCAL transaction_timeout = '50ms'; PERFORM pg_sleep(2)")
    else:  # The error alone, which every version can raise.
        code = {"transaction_timeout": "25P04", "lock_timeout": "55P03"}.get(limit, "57P05")
        before_storing_nodes(sql, f"RAISE SQLSTATE '{code}'")
    api = start()

    assert not writes(api)

    sql("DROP TRIGGER hinder ON nodes")
    assert writes(api)
