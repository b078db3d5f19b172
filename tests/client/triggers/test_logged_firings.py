"""`TriggerCache(execute, log=log)`: every firing is a run."""

import asyncio
import queue
from dataclasses import replace
from hashlib import sha256

import pytest

from rp_dag_client import Client, Event, LogWriter, TriggerCache, current_run
from rp_dag_client._triggers.firings import run_id_for

TRIGGER = {"topic": "order.*", "script": "ship.py", "params": {"carrier": "post"}}


def plain(trigger, event):
    with current_run().node("read") as node:
        node.result = trigger.params | event.json()


async def coroutine(trigger, event):
    await asyncio.sleep(0.001)
    plain(trigger, event)


@pytest.mark.parametrize("callback", [plain, coroutine, lambda *given: coroutine(*given)])
def test_a_poison_event_is_a_failed_run_and_no_failed_firing(callback):
    log = LogWriter.in_memory()
    with TriggerCache.in_memory(callback, [TRIGGER], log=log, threads=1) as cache:
        for body in (b"not JSON", b"[1,2]", b'{"order": 1}'):
            cache.publish("order.placed", body)
    first, second, third = log.runs
    assert [run["status"] for run in log.runs] == ["failed", "failed", "done"]
    assert [run["event"]["data"] for run in log.runs] == ["not JSON", [1, 2], {"order": 1}]
    assert "JSONDecodeError" in first["nodes"][0]["stack"]
    assert "TypeError" in second["nodes"][0]["stack"]
    assert (third["workflow"], third["params"]) == ("ship.py", {"carrier": "post"})
    assert third["nodes"][0]["result"] == {"carrier": "post", "order": 1}
    assert cache.failed_firings == {}


def test_a_stream_events_run_id_is_the_documented_one():
    event = Event("t", b"", stream="SHOP", sequence=7, stored_at=1000)
    documented = "evt-" + sha256(b"SHOP\n7\n1000\nt1\nshop").hexdigest()[:24]
    assert run_id_for(event, "t1", "shop") == documented
    assert run_id_for(replace(event, stream=None, sequence=None), "t1", "shop") is None


def test_a_second_start_does_nothing_and_the_servers_heartbeats_fire_nothing(api, follow, bus):
    Client(api.url).create_trigger({"name": "All", "topic": ">", "script": "all.py"})
    fired = queue.Queue()
    with follow(lambda _, event: fired.put(event)) as cache:
        assert cache.start()
        beat = b"NATS/1.0 100 Idle Heartbeat\r\nNats-Last-Consumer: 0\r\n\r\n"
        bus.publish(b"deliver.orders", b"", headers=beat)
        bus.publish(b"deliver.orders", b"", headers=b"NATS/1.0\r\nStatus: 100\r\n\r\n")
        events = [fired.get(timeout=10)]
    events += fired.queue
    assert [e.headers for e in events if e.topic == "deliver.orders"] == [{"Status": "100"}]
