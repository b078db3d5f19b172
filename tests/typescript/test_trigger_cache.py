"""The TypeScript client's TriggerCache on core NATS."""

import signal
import socket

import pytest

from rp_dag_client import TriggerCache
from tests.support import servers
from tests.support.bus import RawPublisher, numbered_events
from tests.support.servers import wait_for
from tests.system.test_bus_credentials import bus_with, client_certificate, credentials_file, nkey
from tests.typescript.programs import BUN, NODE
from tests.typescript.runtimes import report_of, runtime


@pytest.fixture
def api(serve, bus_server):
    return serve(workers=1, bus_url=bus_server.url)


@pytest.fixture
def bus(bus_server):
    with RawPublisher(bus_server) as publisher:
        yield publisher


def wait_until_live(api, trigger, *names):
    revision = trigger["revision"]
    wait_for(lambda: all(report_of(api, name).get("revision") == revision for name in names))


@pytest.mark.parametrize("engine", [NODE, BUN], ids=["node", "bun"])
def test_it_fires_reports_and_leaves(api, programs, bus_server, bus, engine):
    api.create("All", "shop.>")
    with runtime(programs, bus_server.url, name="js", engine=engine) as js:
        one = api.create("One", "shop.a")
        wait_until_live(api, one, "js")
        bus.publish(b"shop.a", b"fail")
        bus.publish(b"shop.a", b"loop", headers=b"NATS/1.0\r\nrp-dag-hops: 16\r\n\r\n")
        bus.publish(b"shop.b", b"", headers=b"NATS/1.0 100 Idle Heartbeat\r\n\r\n")
        odd = b"NATS/1.0\r\na b: 1\r\n\xff: 2\r\nKept: 3\r\nKept: \xff\r\n\r\n"
        bus.publish(b"shop.\xff", b"odd", headers=odd)
        wait_for(lambda: "odd" in js.bodies and report_of(api, "js").get("heldBack"))
        report = report_of(api, "js")
        js.end()
    assert js.bodies == ["fail", "fail", "odd"]
    assert js.firings[-1]["headers"] == {"Kept": "\ufffd"}
    assert (report["state"], report["heldBack"][one["id"]]) == ("current", 1)
    assert report["failedFirings"][one["id"]]["error"] == "RangeError"
    assert report["listeningSince"]
    assert "a secret" not in str(report)
    assert not report_of(api, "js")


@pytest.mark.parametrize("has_scripts", [False, True])
def test_a_queue_shared_with_python_fires_once_through_edits(
    api, programs, bus_server, bus, has_scripts
):
    trigger, in_python = api.create("T", "shop.a"), []
    shared = {"queue": "my shöp 🛒"} | ({"scripts": [trigger["script"]]} if has_scripts else {})
    python = TriggerCache(
        lambda _, event: in_python.append(event.data.decode()),
        **{"url": api.url, "bus_url": bus_server.url, "name": "py"} | shared,
    )
    with runtime(programs, bus_server.url, name="js", **shared) as js, python:
        with numbered_events(bus, b"shop.a") as sent:
            for topic in ("shop.*", "*.a", "shop.>", "shop.a"):
                wait_until_live(api, api.update(trigger, topic=topic), "js", "py")
        js.end()
    assert js.bodies
    assert in_python
    assert sorted(map(int, js.bodies + in_python)) == list(range(len(sent)))


def test_it_returns_to_a_restarted_bus_and_counts_the_loss(api, programs, bus_server):
    api.create("T", "shop.a")
    with runtime(programs, bus_server.url, name="js") as js:
        since = wait_for(lambda: report_of(api, "js").get("listeningSince"))
        with servers.stopped(bus_server):
            wait_for(lambda: report_of(api, "js")["bus"] == "down")
            api.create("Made meanwhile", "shop.a")
        wait_for(lambda: report_of(api, "js")["state"] == "current")
        with RawPublisher(bus_server) as bus:
            bus.publish(b"shop.a", b"1")
        report = report_of(api, "js")
        assert "Lost the bus" in js.end()
    assert sorted(firing["trigger"] for firing in js.firings) == ["Made meanwhile", "T"]
    assert report["disconnections"] == 1
    assert report["listeningSince"] > since


def test_events_past_the_bound_are_dropped_and_close_says_what_is_unfinished(
    api, programs, bus_server, bus
):
    api.create("T", "shop.a")
    with runtime(programs, bus_server.url, name="js", maxBytes=16_000) as js:
        bus.publish(b"shop.a", *[b"wait"] * 10)
        wait_for(lambda: report_of(api, "js").get("droppedEvents") == 7)
        assert js.ask("cache.close(100)") is False
        assert js.ask("release(), cache.close()") is True
        js.end()
    assert js.bodies == ["wait"] * 3


def test_sigterm_takes_it_off_the_list(api, programs, bus_server):
    with runtime(programs, bus_server.url, name="js") as js:
        wait_for(lambda: report_of(api, "js"))
        js.process.terminate()
        assert js.process.wait(10) == -signal.SIGTERM
    assert not report_of(api, "js")


@pytest.mark.parametrize("engine", [NODE, BUN], ids=["node", "bun"])
@pytest.mark.parametrize("outage", [servers.frozen, servers.stopped])
@pytest.mark.slow
def test_a_closed_cache_lets_the_process_end_though_no_server_answers(
    programs, bus_server, outage, engine
):
    # A listener that never accepts is a service that never answers.
    with socket.create_server(("127.0.0.1", 0)) as silent, outage(bus_server):
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        options = {"url": url, "queue": "q", "stream": "SHOP", "engine": engine}
        with runtime(programs, bus_server.url, starts=None, **options) as js:
            assert js.ask("cache.start(300)") is False
            assert js.ask("cache.close(100)") is True
            js.end()


def test_denied_topics_are_named_also_after_a_reload(api, programs, tmp_path):
    def config(*denied):
        permissions = f"permissions: {{subscribe: {{deny: {list(denied)}}}}}"
        return f"authorization {{users: [{{user: u, password: 'p@/', {permissions}}}]}}"

    for topic in ("a", "b", "c"):
        api.create(topic, topic)
    with bus_with(config("b"), tmp_path) as server:
        url = server.url.replace("//", "//u:p%40%2F@")
        with runtime(programs, url, starts=False) as js:
            assert js.ask("[cache.denied, cache.revision]") == [["b"], None]
            (tmp_path / "bus.conf").write_text(config("c"))
            server.process.send_signal(signal.SIGHUP)
            wait_for(lambda: js.ask("[cache.denied, cache.disconnections]") == [["c"], 0])
            js.end()


@pytest.mark.slow
def test_past_the_limit_of_subscriptions_the_others_fire(api, programs, tmp_path):
    ids = {topic: api.create(topic, topic)["id"] for topic in ("a", "b", "c")}
    with (
        bus_with("max_subscriptions: 3", tmp_path) as server,
        RawPublisher(server) as bus,
        runtime(programs, server.url, starts=False) as js,
    ):
        [left_out] = js.ask("cache.leftOut")
        for topic in ids:
            bus.publish(topic.encode(), topic.encode())
        js.end()
    assert js.bodies == [topic for topic in ids if ids[topic] != left_out]


@pytest.mark.slow
def test_it_moves_to_a_member_of_the_cluster_that_it_was_not_given(api, programs, tmp_path):
    def member(name, route, *options):
        (tmp_path / name).mkdir()
        clustered = ["--cluster_name", "c", "--cluster", route, *options]
        return servers.bus_server(tmp_path / name, *clustered)

    api.create("T", "shop.a")
    routes = [f"nats://127.0.0.1:{servers.free_port()}" for _ in range(2)]
    with member("a", routes[0]) as given, member("b", routes[1], "--routes", routes[0]) as other:
        wait_for(lambda: "Route connection created" in given.log.read_text())
        with runtime(programs, given.url, name="js") as js, servers.stopped(given):
            wait_for(lambda: report_of(api, "js").get("disconnections"))
            wait_for(lambda: report_of(api, "js")["bus"] == "up")
            with RawPublisher(other) as bus:
                bus.publish(b"shop.a", b"1")
            js.end()
    assert js.bodies == ["1"]


@pytest.mark.parametrize("way", [client_certificate, credentials_file, nkey])
@pytest.mark.slow
def test_it_reads_the_credentials_in_a_bus_url(programs, tmp_path, way):
    config, url = way(tmp_path)
    with bus_with(config, tmp_path) as server:
        url = url.replace("PORT", str(server.port))
        with runtime(programs, url) as js:
            assert js.end() == ""
        with runtime(programs, url.partition("?")[0], starts=None) as js:
            assert js.ask("cache.start(500)") is False
            assert "Trouble with the bus" in js.end()
