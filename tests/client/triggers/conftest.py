"""One service and one bus for all these tests, since each test cleans up its triggers."""

import pytest

from rp_dag_client import TriggerCache
from tests.support import servers
from tests.support.bus import RawPublisher
from tests.support.callers import OverHttp
from tests.support.servers import wait_for


@pytest.fixture(scope="package")
def bus_server(tmp_path_factory):
    with servers.bus_server(tmp_path_factory.mktemp("bus")) as server:
        yield server


@pytest.fixture(scope="package")
def service(tmp_path_factory, bus_server, cache_server):
    folder = tmp_path_factory.mktemp("service")
    urls = {"bus_url": bus_server.url, "cache_url": cache_server.url}
    database_url = f"sqlite:///{folder / 'test.db'}"
    with servers.RunningService(folder, database_url=database_url, workers=1, **urls) as running:
        api = OverHttp(running.url)
        wait_for(lambda: api.get("/readyz")["checks"]["bus"] == "up")
        yield api


@pytest.fixture
def api(service):
    yield service
    for trigger in service.get("/v1/triggers")["items"]:
        service.delete(trigger)


@pytest.fixture
def follow(api, bus_server):
    return lambda on_fire, **options: TriggerCache(
        on_fire, url=api.url, bus_url=bus_server.url, **options
    )


@pytest.fixture
def bus(bus_server):
    with RawPublisher(bus_server) as publisher:
        yield publisher
