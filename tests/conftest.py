import gc
import json
import os
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import psycopg
import pytest
import redis
from hypothesis import HealthCheck, settings

from domain.triggers.catalogue import read_catalogue
from infra.db import connect
from infra.tokens import Tokens
from rp_dag.settings import Settings
from rp_dag.wiring import open_app, open_projector
from tests.support import databases, servers
from tests.support.callers import SCRIPT, InProcess, OverHttp
from tests.support.entries import T0

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

CATALOGUE = {"WORKFLOWS": json.dumps([{"name": "a", "script": SCRIPT}])}


def pytest_addoption(parser):
    parser.addoption("--rounds", type=int, default=1, help="How often the soak repeats a fault.")


def pytest_configure():
    # Many images turn the cache of bytecode off. Each process would then compile all of rp-dag.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    # As in a worker of the service: the tests make many objects, and few reference cycles.
    gc.set_threshold(100_000)


class Clock:
    """The service's own clock. It ticks a millisecond a reading, and tests move it."""

    def __init__(self):
        self.now = T0

    def __call__(self):
        self.now += 1
        return self.now

    def advance(self, minutes=0, hours=0):
        self.now += (minutes + hours * 60) * 60_000


@pytest.fixture(scope="session")
def postgres():
    with servers.postgres_server("fsync=off") as server:
        yield server


@pytest.fixture(scope="session")
def cache_server(tmp_path_factory):
    with servers.cache_server(tmp_path_factory.mktemp("cache")) as server:
        yield server


@pytest.fixture
def bus_server(tmp_path):
    with servers.bus_server(tmp_path) as server:
        yield server


@pytest.fixture
def cache(cache_server):
    with redis.Redis.from_url(cache_server.url) as client:
        yield client
        client.flushall()


@pytest.fixture(scope="session")
def sqlite_databases():
    with databases.scratch_folder() as folder:
        yield databases.SqliteDatabases(Path(folder))


@pytest.fixture(scope="session")
def postgresql_databases(postgres):
    return databases.PostgresDatabases(postgres)


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def database_url(request):
    """A database of the test's own. Unless the test is marked, PostgreSQL is for the slow tier.

    It is empty, since the test may be about migrating it. Only where a service would migrate it
    before anything else could touch it, which is without `sql`, is it a copy of a migrated one.
    """
    used = set(request.fixturenames)
    migrated = bool(used & {"start", "serve"}) and "sql" not in used
    with request.getfixturevalue(f"{request.param}_databases").new(migrated) as url:
        yield url


@pytest.fixture
def sql(database_url):
    """Runs a statement behind the service's back."""

    def execute(statement):
        if not connect.is_postgres(database_url):
            with closing(databases.open_sqlite(database_url)) as connection:
                return connection.execute(statement).fetchall()
        with psycopg.connect(database_url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    return execute


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def start(database_url, cache_server, cache, clock):
    """Starts a worker and a projector in this process. Each call is a replica on one database."""
    with ExitStack() as stack:

        def start_worker(environment=CATALOGUE, projector=True, **options):
            options = {"database_url": database_url, "cache_url": cache_server.url} | options
            connect.migrate(options["database_url"])
            tokens = Tokens(environment, options.get("scope"))
            if projector:
                stack.enter_context(open_projector(Settings(**options), clock))
            app = open_app(Settings(**options), read_catalogue(environment), tokens, clock)
            return InProcess(stack.enter_context(app), cache)

        yield start_worker


@pytest.fixture
def api(start):
    return start()


@pytest.fixture
def serve(database_url, cache_server, cache, tmp_path):
    """Starts `rp-dag serve` as a real process, and gives a caller with `.service`.

    It is forked, unless the test gives a `program` to run: one that measures memory, say.
    """
    with ExitStack() as stack:

        def start_service(environment=CATALOGUE, **options):
            options = {"database_url": database_url, "cache_url": cache_server.url} | options
            kind = servers.RunningService if "program" in options else servers.ForkedService
            # A killed service leaves its temporary files behind.
            service = kind(tmp_path, environment={"TMPDIR": str(tmp_path)} | environment, **options)
            stack.callback(service.kill)
            service.start()
            caller = OverHttp(service.url, cache)
            caller.service = service
            return caller

        yield start_service
