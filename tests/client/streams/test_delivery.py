"""Triggers that fire from a JetStream stream, on a real server."""

import asyncio
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import pytest

from rp_dag_client import LogWriter, TriggerCache
from rp_dag_client._http.client import Client
from rp_dag_client._triggers import consumers, deliveries
from rp_dag_client._triggers import stream as stream_module
from tests.support import servers
from tests.support.bus import BusClient
from tests.support.servers import wait_for
from tests.support.streams import PlatformStream, jetstream_server


def settled(shop, fired):
    wait_for(shop.is_settled)
    return sorted(fired)


def test_events_wait_for_a_runtime_and_the_past_does_not_fire(api, shop, follow, fired):
    shop.store("shop.a", "past")
    time.sleep(0.01)
    trigger = api.create("T", "shop.a")
    shop.store("shop.a", "1")
    api.update(trigger, name="Edited again")
    with follow():
        assert settled(shop, fired) == ["1"]
    shop.store("shop.a", "2")
    with follow():
        assert settled(shop, fired) == ["1", "2"]


def test_a_re_enabled_trigger_skips_the_time_when_it_was_disabled(api, shop, follow, fired):
    trigger = api.create("T", "shop.a")
    with follow():
        pass
    api.update(trigger, enabled=False)
    shop.store("shop.a", "disabled")
    time.sleep(0.01)
    api.update(trigger, enabled=True)
    shop.store("shop.a", "enabled")
    with follow():
        assert settled(shop, fired) == ["enabled"]
    assert len(shop.consumers()) == 1


@pytest.mark.parametrize("seconds", [-600, 600])
def test_the_services_clock_may_differ_from_the_buss(
    api, shop, follow, fired, monkeypatch, seconds
):
    def shifted(instant):
        return consumers.nanoseconds(instant) + seconds * consumers.SECOND

    monkeypatch.setattr("rp_dag_client._triggers.stream_consumers.nanoseconds", shifted)
    shop.store("shop.a", "past")
    time.sleep(0.7)
    api.create("T", "shop.a")
    shop.store("shop.a", "new")
    with follow():
        assert settled(shop, fired) == ["new"]


def test_a_new_queue_does_not_repeat_an_old_triggers_past(api, shop, follow, fired, monkeypatch):
    monkeypatch.setattr(consumers, "_LOOK_BACK_SECONDS", 0)
    api.create("T", "shop.a")
    shop.store("shop.a", "fired from core NATS")
    with follow():
        shop.store("shop.a", "new")
        assert settled(shop, fired) == ["new"]


def test_a_backlog_fires_by_the_topic_of_its_time(api, shop, follow, fired):
    trigger = api.create("T", "shop.a")
    for n, topic in enumerate(["shop.a", "shop.*", "shop.b", "elsewhere", "shop.a"]):
        time.sleep(0.01)
        api.update(trigger, topic=topic)
        shop.store("shop.a", f"{n}a")
        shop.store("shop.b", f"{n}b")
    with follow():
        wait_for(lambda: len(shop.consumers()) == 1)
        shop.store("shop.a", "5a")
        assert settled(shop, fired) == ["0a", "1a", "1b", "2b", "4a", "5a"]


def test_a_member_that_misses_the_edits_doubles_and_deletes_nothing(
    api, shop, follow, fired, monkeypatch
):
    trigger = api.create("T", "shop.a")
    with follow() as stale, follow() as current:
        cut_off = Client(f"http://127.0.0.1:{servers.free_port()}", retries=0)
        monkeypatch.setattr(stale, "_api", cut_off)
        other = api.create("Other", "shop.other")
        for n, topic in enumerate(["shop.*", "shop.a", "shop.>"]):
            api.update(trigger, topic=topic)
            shop.store("shop.a", *range(n * 30, n * 30 + 30))
        wait_for(lambda: len(shop.consumers()) == 2)
        shop.store("shop.a", *range(90, 120))
        assert sorted(map(int, settled(shop, fired))) == list(range(120))
        assert stale.revision < other["revision"] < current.revision


def test_events_fire_while_the_service_is_silent(api, shop, follow, fired, monkeypatch):
    monkeypatch.setattr("rp_dag_client._triggers.stream_consumers._FETCH_SECONDS", 0.2)
    api.create("T", "shop.a")
    asked, answer = threading.Event(), threading.Event()
    with follow(refresh_seconds=0.1) as cache:
        fetch = cache._api.triggers

        def slowly(held, periods=False, **query):
            if periods:
                asked.set()
                answer.wait(30)
            return fetch(held, periods=periods, **query)

        monkeypatch.setattr(cache._api, "triggers", slowly)
        assert asked.wait(5)
        time.sleep(consumers.HANDOVER_SECONDS + 0.1)
        shop.store("shop.a", "1")
        assert settled(shop, fired) == ["1"]
        answer.set()


def test_a_deleted_trigger_leaves_no_consumer_and_others_keep_theirs(api, shop, follow):
    gone, _ = api.create("Gone", "shop.a"), api.create("Kept", "shop.b")
    with follow(), follow(queue="another"):
        assert len(shop.consumers()) == 4
    api.delete(gone)
    with follow(scripts=["none.js"]):
        topics = sorted(each.config.filter_subject for each in shop.consumers())
    assert topics == ["shop.a", "shop.b", "shop.b"]


def test_what_the_stream_lacks_fires_from_core_nats(api, shop, follow, fired):
    ids = [api.create(topic, topic)["id"] for topic in ("*.a", "other.b")]
    with follow() as cache:
        shop.store("shop.a", "1")
        shop.publish("other.a", 2)
        shop.publish("other.b", 3)
        wait_for(lambda: len(fired) >= 3)
        assert settled(shop, fired) == ["1", "2", "3"]
        assert cache._report()["notDurable"] == sorted(ids)


def test_a_long_callback_fires_once_and_so_does_one_that_raises(
    api, shop, follow, fired, monkeypatch
):
    monkeypatch.setattr(consumers, "ACK_WAIT_SECONDS", 0.6)

    async def slow(trigger, event):
        fired.append((event.stream, event.sequence))
        await asyncio.sleep(1.5)
        raise ValueError

    api.create("T", "shop.a")
    with follow(slow), follow(lambda trigger, event: slow(trigger, event)):
        shop.store("shop.a", *range(4))
        assert settled(shop, fired) == [("SHOP", n) for n in (1, 2, 3, 4)]


def test_a_full_runtime_leaves_events_in_the_stream(api, shop, follow, fired):
    trigger, go = api.create("T", "shop.a"), threading.Event()
    shop.store("shop.a", *range(50))
    with follow(lambda *_: go.wait(15), threads=2, max_bytes=1) as cache:
        wait_for(lambda: cache._report()["backlog"] == {trigger["id"]: 49})
        go.set()
        wait_for(shop.is_settled)
    assert cache.dropped_events == 0


def test_closing_hands_back_what_has_not_begun(api, shop, follow, fired):
    def slow_after_some(trigger, event):
        time.sleep(0.4 * (len(fired) == 40))
        fired.append(event.data.decode())

    api.create("T", "shop.a")
    shop.store("shop.a", *range(100))
    cache = follow(slow_after_some, threads=1)
    cache.start()
    wait_for(lambda: len(fired) == 40)
    assert cache.close()
    assert (len(fired), cache.dropped_events) == (41, 0)
    with follow():
        assert sorted(map(int, settled(shop, fired))) == list(range(100))


def test_an_event_past_max_hops_is_acknowledged(api, shop, follow, fired):
    trigger = api.create("T", "shop.a")
    with follow(max_hops=2) as cache:
        shop.publish("shop.a", 1, {"Rp-Dag-Hops": "2"})
        wait_for(lambda: cache.held_back == {trigger["id"]: 1})
        assert settled(shop, fired) == []


def test_an_event_is_acknowledged_once_its_run_is_cached(api, shop, follow, fired, cache_server):
    api.create("T", "shop.a")
    with LogWriter(cache_server.url, url=api.url) as log, follow(log=log):
        with servers.frozen(cache_server):
            shop.store("shop.a", *range(20))
            wait_for(lambda: len(fired) == 20)
            time.sleep(0.3)
            assert shop.consumers()[0].num_ack_pending == 20
        assert len(settled(shop, fired)) == 20


def test_a_log_that_stays_down_does_not_hold_events(api, shop, follow, fired, monkeypatch):
    monkeypatch.setattr(deliveries, "_POSTPONE_SECONDS", 0.2)
    api.create("T", "shop.a")
    down = f"redis://127.0.0.1:{servers.free_port()}"
    with LogWriter(down, url=api.url, exit_timeout=0) as log, follow(log=log):
        shop.store("shop.a", "1")
        assert settled(shop, fired) == ["1"]


RUNTIME = """
import os, sys, time
from rp_dag_client import TriggerCache
from rp_dag_client._triggers import consumers
consumers.ACK_WAIT_SECONDS = float(sys.argv[3])
def execute(trigger, event):
    if event.data == b"poison":
        os._exit(3)
    print(event.data.decode(), flush=True)
    time.sleep(0.5 * (event.data == b"30"))
TriggerCache(
    execute, url=sys.argv[1], bus_url=sys.argv[2], queue="q", stream="SHOP", threads=1
).start()
time.sleep(30)
"""


def runtime(api, bus_server, ack_wait):
    command = [sys.executable, "-c", RUNTIME, api.url, bus_server.url, str(ack_wait)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def test_sigterm_hands_back_what_has_not_begun(api, bus_server, shop, follow, fired):
    api.create("T", "shop.a")
    shop.store("shop.a", *range(60))
    with runtime(api, bus_server, ack_wait=600) as process:
        fired += [process.stdout.readline().strip() for _ in range(31)]
        process.terminate()
        assert (process.stdout.read(), process.wait()) == ("", -signal.SIGTERM)
    with follow():
        assert sorted(map(int, settled(shop, fired))) == list(range(60))


@pytest.mark.slow
def test_an_event_that_kills_every_runtime_is_given_up_alone(api, bus_server, shop, follow, fired):
    trigger = api.create("T", "shop.a")
    shop.store("shop.a", *range(10), "poison", *range(10, 20))
    for _ in range(stream_module.MAX_DELIVERIES):
        with runtime(api, bus_server, ack_wait=0.3) as process:
            fired += process.stdout.read().split()
            assert process.wait() == 3
    with follow(name="survivor"):
        assert set(settled(shop, fired)) == set(map(str, range(20)))
        [listed] = [r for r in api.get("/v1/runtimes")["items"] if r["name"] == "survivor"]
        [(given_up_for, given_up)] = listed["givenUp"].items()
    assert (given_up_for, given_up["count"], given_up["sequence"]) == (trigger["id"], 1, 11)


def test_an_interest_stream_lets_go_of_what_has_fired(api, bus_server, follow, fired):
    api.create("T", "kept.a")
    with PlatformStream(bus_server.url, "KEPT", ["kept.*"], retention="interest") as stream:
        with follow(stream="KEPT"):
            pass
        stream.store("kept.a", "1")
        with follow(stream="KEPT"):
            assert settled(stream, fired) == ["1"]
        wait_for(lambda: not stream.run(stream.jetstream.stream_info("KEPT")).state.messages)


@pytest.mark.parametrize("reason", ["no such stream", "not enabled", "work queue"])
def test_without_a_usable_stream_it_says_why_and_fires_from_core_nats(
    api, bus_server, follow, fired, caplog, tmp_path, reason
):
    trigger = api.create("T", "jobs.a")
    with ExitStack() as stack:
        server = bus_server
        if reason == "not enabled":
            server = stack.enter_context(servers.bus_server(tmp_path))
        if reason == "work queue":
            jobs = PlatformStream(server.url, "JOBS", ["jobs.*"], retention="workqueue")
            stack.callback(stack.enter_context(jobs).delete)
        cache = stack.enter_context(follow(stream="JOBS", bus_url=server.url))
        assert not cache.start()
        stack.enter_context(BusClient(server.url)).publish("jobs.a", 1)
        wait_for(lambda: fired == ["1"])
        time.sleep(0.3)
        assert reason in cache.stream_error
        assert cache._report()["notDurable"] == [trigger["id"]]
    assert caplog.text.count("Cannot take events") == 1


@pytest.mark.parametrize("denied", ["$JS.API.>", "$JS.API.CONSUMER.MSG.NEXT.>", "$JS.ACK.>"])
def test_a_denial_is_reported_and_warned_of_once(api, follow, caplog, tmp_path, denied):
    limited = f'{{user: r, password: p, permissions: {{publish: {{deny: ["{denied}"]}}}}}}'
    config = tmp_path / "bus.conf"
    config.write_text(f"authorization {{users: [{{user: a, password: p}}, {limited}]}}")
    api.create("T", "shop.a")
    with (
        jetstream_server(tmp_path, "-c", str(config)) as server,
        PlatformStream(server.url.replace("//", "//a:p@")) as stream,
        follow(bus_url=server.url.replace("//", "//r:p@")) as cache,
    ):
        stream.store("shop.a", "1")
        assert "permissions violation" in wait_for(lambda: cache.stream_error)
        time.sleep(0.7)
    assert caplog.text.count("Cannot take events") == 1


def test_a_stream_needs_a_queue(follow, monkeypatch):
    with pytest.raises(ValueError, match="queue"):
        follow(queue=None)
    monkeypatch.setenv("RP_DAG_BUS_STREAM", "SHOP")
    with pytest.raises(ValueError, match="RP_DAG_BUS_STREAM is set"):
        TriggerCache.start(TriggerCache.in_memory(print))  # The real `start`, without a loop.
    with pytest.raises(ValueError, match="not a stream's name"):
        follow(stream="shop.>")
