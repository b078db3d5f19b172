"""The trigger cache when its server restarts, is slow, or hands over to another."""

import asyncio
import signal
import ssl
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress

import pytest

from infra.local_servers import LOOPBACK
from rp_dag_client import TriggerCache
from tests.support import servers
from tests.support.bus import BusClient, RawPublisher, SlowLink
from tests.support.credentials import certificate
from tests.support.servers import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def fired(api):
    api.create("t", "a")
    return []


@pytest.fixture
def follow(api, fired):
    return lambda bus_url, **options: TriggerCache(
        lambda trigger, event: fired.append(event.data), url=api.url, bus_url=bus_url, **options
    )


def until_firing(server, fired):
    mark = b"probe %d" % len(fired)
    with RawPublisher(server) as bus:
        wait_for(lambda: bus.publish(b"a", mark) or mark in fired, 30)


def firings_of_100_events(server, cache, fired):
    """How many events fired once, twice and so on."""
    until_firing(server, fired)
    with RawPublisher(server) as bus:
        bus.publish(b"a", *(b"%d" % n for n in range(100)))
    cache.close()
    return Counter(Counter(data for data in fired if data.isdigit()).values())


@pytest.mark.parametrize("queue_name", [None, "q"])
@pytest.mark.parametrize("delay", [1.2, 2.5], ids=["slow", "past the timeout"])
def test_a_slow_restart_leaves_one_connection(follow, fired, tmp_path, delay, queue_name):
    with (
        servers.bus_server(tmp_path) as server,
        SlowLink(server) as link,
        follow(link.url, queue=queue_name) as cache,
    ):
        with servers.stopped(server):
            link.delay = delay
        time.sleep(5)
        link.delay = 0
        until_firing(server, fired)
        time.sleep(2.5)  # For any attempt that is still under way.
        assert firings_of_100_events(server, cache, fired) == {1: 100}
        assert link.most_open == 1
        wait_for(lambda: link.open == 0)


def test_a_server_that_hangs_is_passed_over(follow, fired, tmp_path):
    with (
        servers.bus_server(tmp_path) as hanging,
        servers.bus_server(tmp_path) as well,
        servers.frozen(hanging),
        follow(f"{hanging.url},{well.url}") as cache,
    ):
        with servers.stopped(well):
            time.sleep(1)
        assert firings_of_100_events(well, cache, fired) == {1: 100}


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGUSR2], ids=["killed", "lame duck"])
def test_it_moves_to_a_member_that_it_was_not_given(follow, fired, tmp_path, ending):
    route = f"nats://{LOOPBACK}:{servers.free_port()}"
    cluster = ["--cluster_name", "c", "--cluster"]
    with ExitStack() as stack:
        first = stack.enter_context(servers.bus_server(tmp_path, *cluster, route))
        cache = stack.enter_context(follow(first.url))
        joining = [*cluster, f"nats://{LOOPBACK}:{servers.free_port()}", "--routes", route]
        second = stack.enter_context(servers.bus_server(tmp_path, *joining))
        until_firing(second, fired)
        with BusClient(first.url) as bus:
            wait_for(lambda: bus.connection.discovered_servers)

        first.process.send_signal(ending)
        first.process.wait(60)
        assert firings_of_100_events(second, cache, fired) == {1: 100}


def test_a_member_known_by_address_is_checked_against_the_given_name(
    follow, fired, tmp_path, monkeypatch
):
    pem, key = map(str, certificate(tmp_path, "server"))
    monkeypatch.setenv("SSL_CERT_FILE", pem)
    route = f"nats://{LOOPBACK}:{servers.free_port()}"
    member = ["--tlscert", pem, "--tlskey", key, "--cluster_name", "c", "--cluster"]
    joining = [*member, f"nats://{LOOPBACK}:{servers.free_port()}", "--routes", route]
    with (
        servers.bus_server(tmp_path, *member, route) as first,
        follow(f"tls://localhost:{first.port}"),
        servers.bus_server(tmp_path, *joining) as second,
        BusClient(f"tls://localhost:{second.port}") as bus,
    ):
        wait_for(lambda: bus.publish("a", 1) or fired)
        first.stop()
        wait_for(lambda: bus.publish("a", 2) or b"2" in fired)


def test_it_connects_to_a_server_that_wants_tls_before_it_speaks(
    follow, fired, bus_server, tmp_path
):
    """A front plays `handshake_first`, which came with NATS 2.10.4."""
    pem, key = certificate(tmp_path, "server")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(pem, key)

    async def pass_on(source, target):
        with closing(target), suppress(OSError):
            while data := await source.read(2**16):
                target.write(data.replace(b"INFO {", b'INFO {"tls_required":true,'))

    async def serve(from_client, to_client):
        from_server, to_server = await asyncio.open_connection(LOOPBACK, bus_server.port)
        await asyncio.gather(pass_on(from_client, to_server), pass_on(from_server, to_client))

    port = servers.free_port()
    with BusClient(bus_server.url) as bus:
        front = bus.run(asyncio.start_server(serve, LOOPBACK, port, ssl=context))
        with follow(f"tls://localhost:{port}?tlsca={pem}&tlsfirst=true") as cache:
            assert firings_of_100_events(bus_server, cache, fired) == {1: 100}
        bus.run(_close(front))


async def _close(server):
    server.close()
    await server.wait_closed()
