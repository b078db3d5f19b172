"""No load on the log, and no frozen replica, costs another runtime its commits."""

import multiprocessing
import os
import signal
import time
from contextlib import closing

import pytest

from infra.db import connect
from projections.sql import Access
from tests.support import storms
from tests.support.databases import on_postgres
from tests.support.entries import run

pytestmark = pytest.mark.slow


def through_every_storm(api, cache_server, sql, name, megabytes):
    """Gives the bystander's waits."""
    runtime = storms.Runtime(api.url, cache_server.url)
    storms.store_huge_tree(runtime, name, megabytes)
    left = f"SELECT count(*) FROM runs WHERE id = '{name}'"
    with storms.bystander(api.url, cache_server.url) as waits:
        storms.erase(runtime, name, lambda: sql(left) == [(0,)])
        for number, storm in enumerate(storms.STORMS.values()):
            storm(runtime, f"{name}-{number}")
    assert waits
    assert None not in waits
    return waits


@pytest.mark.timeout(400)
def test_a_bystander_is_never_refused(serve, cache_server, sql):
    through_every_storm(serve(max_runs=100_000), cache_server, sql, "storm", megabytes=60)


@pytest.mark.soak
def test_a_bystander_is_never_refused_round_after_round(serve, cache_server, sql, request):
    api, waits = serve(max_runs=20_000), []
    for number in range(request.config.getoption("rounds")):
        waits += through_every_storm(api, cache_server, sql, f"storm{number}", megabytes=600)
    print(f"The bystander made {len(waits)} commits; the longest took {max(waits):.2f} s")


def freeze_holding_the_locks(url, holding):
    with (
        closing(connect.open_database(url)) as database,
        database.session(Access.WRITE_LOG_ALONE) as session,
    ):
        session.rows("UPDATE run_counts SET kept = kept")
        holding.set()
        os.kill(os.getpid(), signal.SIGSTOP)


@on_postgres
def test_a_replica_that_freezes_in_a_transaction_loses_its_locks(serve, database_url):
    api, context = serve(), multiprocessing.get_context("fork")
    process = context.Process(
        target=freeze_holding_the_locks, args=(database_url, holding := context.Event())
    )
    process.start()
    try:
        assert holding.wait(30)
        time.sleep(0.5)
        api.store(run("r", "failed"))
        assert api.get("/v1/errors")["totalCount"] == 1
    finally:
        process.kill()
        process.join()
