"""What the trigger cache tells the service about itself."""

import json
import signal
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from infra.local_servers import LOOPBACK
from rp_dag_client import TriggerCache
from rp_dag_client._shared import losses
from tests.client.triggers.reports import report_of
from tests.support import servers
from tests.support.bus import RawPublisher, SlowLink, numbered_events
from tests.support.servers import wait_for


def test_it_reports_every_revision_and_leaves_the_list(api, follow):
    with follow(print, refresh_seconds=600) as cache, follow(print) as second:
        for enabled in (True, False):
            revision = api.create(f"t{enabled}", "a", enabled=enabled)["revision"]
            wait_for(lambda revision=revision: report_of(api, cache).get("revision") == revision)
            assert report_of(api, cache)["state"] == "current"
        assert wait_for(lambda: report_of(api, second))["name"] != cache.name
    assert api.get("/v1/runtimes")["items"] == []


def test_it_reports_again_at_its_refresh(api):
    with TriggerCache(url=api.url, name="eu/worker 1", refresh_seconds=0.05) as cache:
        assert wait_for(lambda: report_of(api, cache))["bus"] == "off"
        api.ok("DELETE", "/v1/runtimes/eu%2Fworker%201")
        assert wait_for(lambda: report_of(api, cache))["state"] == "current"


@pytest.mark.slow
def test_a_bus_that_is_down_keeps_the_revision_behind(api, tmp_path):
    with (
        servers.bus_server(tmp_path) as own_bus,
        TriggerCache(print, url=api.url, bus_url=own_bus.url, refresh_seconds=0.1) as cache,
    ):
        before = cache.revision
        with servers.stopped(own_bus):
            api.create("t", "a")
            wait_for(lambda: cache.matching("a") and report_of(api, cache).get("bus") == "down")
            assert report_of(api, cache)["revision"] == before
        wait_for(lambda: report_of(api, cache)["state"] == "current")


def test_being_cut_off_as_a_slow_consumer_is_reported(api, tmp_path, caplog):
    config = tmp_path / "nats.conf"
    config.write_text('write_deadline: "50ms"\nmax_pending: 1MB\n')
    api.create("t", "a")
    with (
        servers.bus_server(tmp_path, "-c", str(config)) as own_bus,
        RawPublisher(own_bus) as bus,
        SlowLink(own_bus) as link,
        TriggerCache(lambda trigger, event: None, url=api.url, bus_url=link.url) as cache,
    ):
        assert wait_for(lambda: report_of(api, cache))["disconnections"] == 0
        link.delay = 1
        wait_for(
            lambda: (
                bus.publish(b"a", *[bytes(500_000)] * 10)
                or "Slow Consumer" in (tmp_path / "bus.log").read_text()
            )
        )
        link.delay = 0
        wait_for(lambda: report_of(api, cache).get("lastDisconnectedAt"))
        assert report_of(api, cache)["disconnections"] == cache.disconnections == 1
        wait_for(lambda: "missed_events" in str(api.get("/v1/problems")))
    assert "Lost the bus" in caplog.text


@pytest.mark.parametrize("queue_name", [None, "q"])
def test_a_denied_subscription_is_reported_until_it_is_allowed(api, tmp_path, queue_name):
    def deny(topic):
        permissions = f'permissions: {{subscribe: {{deny: ["{topic}"]}}}}'
        users = f"users: [{{user: u, password: p, {permissions}}}]"
        config.write_text(f"authorization {{{users}}}\nno_auth_user: u\n")

    config, fired = tmp_path / "nats.conf", []
    deny("Secret")
    for topic in ("Secret", "secret"):
        api.create(topic, topic)

    with servers.bus_server(tmp_path, "-c", str(config)) as own_bus, RawPublisher(own_bus) as bus:
        options = {"bus_url": own_bus.url, "queue": queue_name, "refresh_seconds": 0.1}
        cache = TriggerCache(lambda t, event: fired.append(t.name), url=api.url, **options)
        try:
            assert cache.start(15) is False
            assert wait_for(lambda: report_of(api, cache).get("denied")) == ["Secret"]
            assert report_of(api, cache)["revision"] is None
            bus.publish(b"secret", b"")

            deny("nothing")
            own_bus.process.send_signal(signal.SIGHUP)
            wait_for(lambda: report_of(api, cache)["state"] == "current")
            bus.publish(b"Secret", b"")
            bus.publish(b"secret", b"")
            wait_for(lambda: len(fired) >= 3)

            deny("secret")
            own_bus.process.send_signal(signal.SIGHUP)
            wait_for(lambda: report_of(api, cache)["denied"] == ["secret"])
        finally:
            cache.close()
    assert Counter(fired) == {"Secret": 1, "secret": 2}


@pytest.mark.parametrize(("status", "warnings"), [(403, 0), (404, 1)])
def test_a_refused_report_stops_no_firing(bus, bus_server, caplog, status, warnings):
    reports, fired = [], []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            item = {"id": "i", "name": "t", "topic": "a", "script": "s", "revision": 1}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"revision": 1, "hash": "h", "items": [item]}).encode())

        def do_PUT(self):
            reports.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_error(status)

        def do_DELETE(self):
            self.send_error(status)

    with ThreadingHTTPServer((LOOPBACK, 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://{LOOPBACK}:{server.server_port}"
        with TriggerCache(lambda t, event: fired.append(t.name), url=url, bus_url=bus_server.url):
            wait_for(lambda: reports and reports[-1]["revision"] == 1)
            bus.publish(b"a", b"")
        server.shutdown()
    assert (fired, reports[-1]["hash"], len(caplog.records)) == (["t"], "h", warnings)


def test_a_denied_topic_that_the_server_escapes_is_reported(api, tmp_path):
    config = tmp_path / "nats.conf"
    users = 'users: [{user: u, password: p, permissions: {subscribe: {deny: ["a.>"]}}}]'
    config.write_text(f"authorization {{{users}}}\nno_auth_user: u\n")
    for topic in ('a."x"', 'b."x"', "a.É"):
        api.create(topic, topic)
    with (
        servers.bus_server(tmp_path, "-c", str(config)) as own_bus,
        TriggerCache(print, url=api.url, bus_url=own_bus.url) as cache,
    ):
        assert cache.denied == ['a."x"', "a.É"]


@pytest.mark.parametrize("queue_name", [None, "q"])
def test_a_trigger_past_max_subscriptions_is_left_out_and_reported(api, tmp_path, queue_name):
    config, fired = tmp_path / "nats.conf", []
    config.write_text("max_subscriptions: 3\n")  # One is for hearing of edits.
    first, second = api.create("y", "y"), api.create("z", "z")

    def firing(*topics):
        fired.clear()
        for topic in topics:
            bus.publish(topic, b"")
        wait_for(lambda: topics[-1].decode() in fired)
        return fired

    with servers.bus_server(tmp_path, "-c", str(config)) as own_bus, RawPublisher(own_bus) as bus:
        options = {"bus_url": own_bus.url, "queue": queue_name, "refresh_seconds": 0.1}
        with TriggerCache(
            lambda t, event: fired.append(event.topic), url=api.url, threads=1, **options
        ) as cache:
            third = api.create("a", "a")
            assert wait_for(lambda: report_of(api, cache).get("leftOut")) == [third["id"]]
            assert "left_out" in {reason["code"] for reason in report_of(api, cache)["reasons"]}
            with numbered_events(bus, b"y") as sent:
                time.sleep(0.5)  # Refreshes must not ask again, which would end the connection.
            wait_for(lambda: len(fired) == len(sent))
            assert firing(b"a", b"y", b"z") == ["y", "z"]

            late = TriggerCache(print, url=api.url, **options)
            assert (late.start(15), len(late.left_out), late.close()) == (False, 1, True)

            api.update(second, topic="moved")
            api.delete(first)
            wait_for(lambda: report_of(api, cache)["state"] == "current")
            assert firing(b"y", b"z", b"a", b"moved") == ["a", "moved"]


@pytest.mark.parametrize("kind", ["plain", "async"])
def test_a_callback_that_raises_is_reported_without_its_text(api, bus, follow, kind):
    bad, _ = api.create("bad", "a"), api.create("good", "a")

    def plain(trigger, event):
        if trigger.name == "bad":
            raise KeyError(event.data)

    async def coroutine(trigger, event):
        plain(trigger, event)

    def failed(count):
        reported = report_of(api, cache).get("failedFirings", {}).get(bad["id"], {})
        return reported.get("count") == count and reported

    with follow(plain if kind == "plain" else coroutine) as cache:
        began = time.time() * 1000
        bus.publish(b"a", b"made-up secret")
        first = wait_for(lambda: failed(1))
        bus.publish(b"a", b"made-up secret")
        second = wait_for(lambda: failed(2))
        assert "made-up" not in str(report_of(api, cache))
    assert began - 1 <= first["lastAt"] <= time.time() * 1000
    assert (second["error"], cache.failed_firings) == ("KeyError", {bad["id"]: 2})


def test_the_time_of_a_loss_stays_until_the_next(api, monkeypatch):
    monkeypatch.setattr(losses, "_lost", 0)
    with TriggerCache(url=api.url, refresh_seconds=0.05) as cache:
        assert "lastDroppedEntryAt" not in wait_for(lambda: report_of(api, cache))
        losses.count_lost_entry()
        first = wait_for(lambda: report_of(api, cache).get("lastDroppedEntryAt"))
        wait_for(
            lambda: (r := report_of(api, cache))["lastHeardAt"] > r["lastDroppedEntryAt"] + 500
        )
        losses.count_lost_entry()
        wait_for(lambda: report_of(api, cache)["lastDroppedEntryAt"] > first + 400)
