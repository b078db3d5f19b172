"""The trigger cache with awkward callbacks, awkward events and many events."""

import asyncio
import itertools
import queue
import threading
import time
import tracemalloc
from collections import Counter

import pytest

from rp_dag_client import LogWriter, TriggerCache
from tests.client.triggers.reports import report_of
from tests.support import servers
from tests.support.bus import BusClient, RawPublisher, numbered_events
from tests.support.servers import wait_for


class AsyncCallable:
    def __init__(self, function):
        self.function = function

    async def __call__(self, trigger, event):
        await self.function(trigger, event)


@pytest.mark.parametrize("wrap", [lambda f: f, AsyncCallable, lambda f: lambda t, e: f(t, e)])
def test_any_async_callable_runs_and_closing_waits_for_it(api, bus, follow, wrap):
    api.create("t", "a")
    loops = []

    async def on_fire(trigger, event):
        await asyncio.sleep(0.05)
        loops.append(asyncio.get_running_loop())

    with follow(wrap(on_fire)):
        bus.publish(b"a", b"1")
    assert len(loops) == 1

    async def main():
        async with follow(wrap(on_fire)):
            bus.publish(b"a", b"2")
        assert loops[1:] == [asyncio.get_running_loop()]

    asyncio.run(main())


def test_a_callback_may_fail_or_close_the_cache(api, bus, follow, caplog):
    api.create("t", "a")
    closed = threading.Event()

    def on_fire(trigger, event):
        event.json()
        cache.close()
        closed.set()

    with follow(on_fire, threads=1) as cache:
        bus.publish(b"a", b"not JSON", b"1")
        assert closed.wait(15)
    assert "A trigger's callback failed" in caplog.text


def test_events_on_different_topics_fire_in_the_order_that_they_came(api, bus_server, follow):
    for topic in "ab":
        api.create(topic, topic)
    fired = []

    async def publish_at_once(connection):
        for topic in "abba" * 50:
            await connection.publish(topic)

    with follow(lambda t, e: fired.append(e.topic), threads=1), BusClient(bus_server.url) as bus:
        bus.run(publish_at_once(bus.connection))
        bus.flush()
    assert "".join(fired) == "abba" * 50


def test_changing_params_does_not_reach_the_next_firing(api, bus, follow):
    api.create("t", "a", params={"files": ["x"]})
    seen = []

    def on_fire(trigger, event):
        seen.append(trigger.params["files"].pop())

    with follow(on_fire, threads=1) as cache:
        cache.matching("a")[0].params.clear()
        bus.publish(b"a", b"1", b"2")
    assert seen == ["x", "x"]


def test_bytes_that_are_not_utf8_stop_nothing(api, bus, follow):
    api.create("t", "a.*")
    events = []
    with follow(lambda trigger, event: events.append(event), threads=1):
        bus.publish(b"a.\xff", b"")
        bus.publish(b"a.reply \xff", b"")
        bus.publish(b"a.status", b"", headers=b"NATS/1.0 \xff\xff\xff \xff\r\nK: \xff\r\n\r\n")
        bus.publish(b"a.short", b"", headers=b"N")
        bus.publish(b"a.good", b"", headers=b"NATS/1.0\r\nTrace-Id: a:b\r\n\r\n")
    assert [(event.topic, event.headers) for event in events] == [
        ("a.\ufffd", {}),
        ("a.reply", {}),
        ("a.status", {"K": "\ufffd"}),
        ("a.short", {}),
        ("a.good", {"Trace-Id": "a:b"}),
    ]


@pytest.mark.parametrize("size", [pytest.param(0, marks=pytest.mark.slow), 10_000])
@pytest.mark.parametrize("kind", ["plain", "async"])
def test_memory_is_bounded_and_overflow_is_counted(api, bus, follow, caplog, kind, size):
    api.create("t", "a")
    release, handled, max_bytes = threading.Event(), [], 2 * 2**20

    def plain(trigger, event):
        handled.append(release.wait(30))

    async def coroutine(trigger, event):
        while not release.is_set():
            await asyncio.sleep(0.1)
        handled.append(True)

    with follow(plain if kind == "plain" else coroutine, max_bytes=max_bytes) as cache:
        tracemalloc.start()
        try:
            for _ in range(20):
                bus.publish(b"a", *[bytes(size)] * 100)
            api.create("Read after the events", "b")
            wait_for(lambda: cache.matching("b"))
            held = tracemalloc.get_traced_memory()[0]
        finally:
            tracemalloc.stop()
            release.set()
        wait_for(lambda: report_of(api, cache).get("droppedEvents") == cache.dropped_events)
        assert "lastDroppedEventAt" in report_of(api, cache)
        wait_for(lambda: len(handled) + cache.dropped_events == 2000)
        dropped = cache.dropped_events
        bus.publish(b"a", b"There is room again")

    assert held < 1.5 * max_bytes
    assert len(handled) + dropped == 2001
    assert dropped > 1000
    assert caplog.text.count("Dropping events") == 1


def test_closing_gives_up_at_its_deadline(api, bus, follow):
    api.create("t", "a")
    release = threading.Event()
    cache = follow(lambda trigger, event: release.wait(30), threads=2)
    assert cache.start()
    bus.publish(b"a", *[b""] * 10)
    try:
        assert cache.close(timeout=0.5) is False
        assert cache.dropped_events == 8
    finally:
        release.set()


@pytest.mark.parametrize(
    ("queue_name", "bystanders"),
    [(None, []), ("q", []), pytest.param("q", ["e.x", "e.*"], marks=pytest.mark.slow)],
)
def test_each_event_fires_once_while_its_topic_is_edited(api, bus, follow, queue_name, bystanders):
    for topic in bystanders:
        api.create(topic, topic)
    trigger, fired = api.create("moved", "e.x"), []

    with (
        follow(lambda t, event: fired.append((t.name, event.data)), queue=queue_name) as cache,
        numbered_events(bus, b"e.x") as sent,
    ):
        for edits, topic in enumerate(itertools.cycle(["e.*", "e.x"])):
            if edits >= 4 and len(sent) >= 5000:
                break
            revision = api.update(trigger, topic=topic)["revision"]
            wait_for(lambda revision=revision: cache.revision == revision)

    assert Counter(fired) == Counter(itertools.product(["moved", *bystanders], sent))


def test_an_edit_fires_once_in_a_queue_while_a_member_has_not_heard_of_it(api, tmp_path):
    trigger, fired = api.create("t", "e.x"), []

    def member(refresh_seconds):
        options = {"bus_url": own_bus.url, "queue": "q", "refresh_seconds": refresh_seconds}
        return TriggerCache(lambda t, event: fired.append(event.data), url=api.url, **options)

    # The service announces nothing on this bus, so only the member that polls takes the edit.
    with (
        servers.bus_server(tmp_path) as own_bus,
        RawPublisher(own_bus) as bus,
        member(600) as behind,
        member(0.05) as ahead,
    ):
        time.sleep(0.3)  # For the fetch that follows connecting.
        with numbered_events(bus, b"e.x") as sent:
            revision = api.update(trigger, topic="e.*")["revision"]
            wait_for(lambda: ahead.revision == revision)
            enough = len(sent) + 200
            wait_for(lambda: len(sent) > enough)
        assert behind.revision < revision
    assert Counter(fired) == Counter(sent)


@pytest.mark.parametrize(
    "expected",
    [
        {
            # The stream dropped the second, but NATS had already sent it to every subscriber.
            (">", "orders.new"): 2,
            ("*.*", "orders.new"): 2,
            ("orders.>", "orders.new"): 2,
            ("$JS.API.STREAM.CREATE.*", "$JS.API.STREAM.CREATE.orders"): 1,
        },
        {("orders.>", "orders.new"): 2, ("deliver", "orders.new"): 1},
    ],
    ids=["wildcards", "a consumer's topic"],
)
def test_jetstream_traffic_fires_only_a_trigger_that_names_it(api, tmp_path, expected):
    for topic, _ in expected:
        api.create(topic, topic)
    fired = []

    async def use_jetstream(connection):
        stream = connection.jetstream()
        await stream.add_stream(name="orders", subjects=["orders.new"])
        acks = [await stream.publish("orders.new", headers={"Nats-Msg-Id": "1"}) for _ in range(2)]
        assert acks[1].duplicate
        [message] = await (await stream.pull_subscribe("orders.new", "puller")).fetch()
        await message.ack_sync()
        for name, topic in [("a", "orders.copy"), ("b", "deliver")]:
            copies = await connection.subscribe(topic)
            await stream.add_consumer("orders", durable_name=name, deliver_subject=topic)
            await copies.next_msg(15)

    with (
        servers.bus_server(tmp_path, "-js", "-sd", str(tmp_path)) as own_bus,
        BusClient(own_bus.url) as bus,
        TriggerCache(
            lambda t, event: fired.append((t.name, event.topic)), url=api.url, bus_url=own_bus.url
        ) as cache,
    ):
        bus.run(use_jetstream(bus.connection))
        assert cache.matching("_INBOX.x") == []
    assert Counter(fired) == expected


def test_a_member_that_leaves_a_queue_loses_nothing(api, bus, follow):
    api.create("t", "a")
    stayed, left = [], []
    with (
        follow(lambda trigger, event: stayed.append(event.data), queue="q"),
        numbered_events(bus, b"a") as sent,
    ):
        for _ in range(5):
            with follow(lambda trigger, event: left.append(event.data), queue="q"):
                enough = len(left) + 100
                wait_for(lambda enough=enough: len(left) > enough)
    assert Counter(stayed + left) == Counter(sent)


def test_a_loop_stops_after_max_hops(api, bus_server, cache_server, cache, follow, caplog):
    trigger, runs = api.create("Echo", "loop"), []

    def on_fire(trigger, event):
        with log.run(trigger.script, event=event) as run:
            runs.append(run)
            bus.publish("loop", {}, run.headers())

    with (
        BusClient(bus_server.url) as bus,
        LogWriter(url=api.url, cache_url=cache_server.url) as log,
        follow(on_fire) as triggers,
    ):
        bus.publish("loop", {})
        assert wait_for(lambda: report_of(api, triggers).get("heldBack")) == {trigger["id"]: 1}
    assert len(runs) == 16
    assert "Held back trigger 'Echo'" in caplog.text


@pytest.mark.parametrize(("max_hops", "expected"), [(2, [b"1", b"x"]), (None, [b"1", b"99", b"x"])])
def test_max_hops_can_be_changed(api, bus, follow, max_hops, expected):
    api.create("t", "a")
    fired = queue.Queue()
    with follow(lambda trigger, event: fired.put(event.data), max_hops=max_hops):
        for hops in (b"1", b"99", b"x"):
            bus.publish(b"a", hops, headers=b"NATS/1.0\r\nRp-Dag-Hops: %s\r\n\r\n" % hops)
    assert sorted(fired.queue) == expected
