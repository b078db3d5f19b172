"""One service and one bus with JetStream for all these tests. Each has a new stream."""

import pytest

from rp_dag_client import TriggerCache
from rp_dag_client._triggers import consumers
from rp_dag_client._triggers import stream as stream_module
from tests.client.triggers.conftest import api, service  # noqa: F401
from tests.support.streams import PlatformStream, jetstream_server


@pytest.fixture(scope="package")
def bus_server(tmp_path_factory):
    with jetstream_server(tmp_path_factory.mktemp("bus")) as server:
        yield server


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setattr(consumers, "HANDOVER_SECONDS", 1)
    monkeypatch.setattr(stream_module, "_LIST_SECONDS", 0.1)


@pytest.fixture
def shop(bus_server):
    with PlatformStream(bus_server.url) as stream:
        yield stream
        stream.delete()


@pytest.fixture
def fired():
    return []


@pytest.fixture
def follow(api, bus_server, fired):  # noqa: F811
    def note(trigger, event):
        fired.append(event.data.decode())

    defaults = {"url": api.url, "bus_url": bus_server.url, "queue": "q", "stream": "SHOP"}
    return lambda on_fire=note, **options: TriggerCache(on_fire, **defaults | options)
