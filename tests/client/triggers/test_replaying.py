"""`TriggerCache.replay`, and the how-to in docs/replaying.md."""

import asyncio
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from infra.tokens import Tokens
from rp_dag_client import Client, Event, LogWriter, ReplayError, TriggerCache, current_run
from tests.conftest import CATALOGUE
from tests.support import servers
from tests.support.bus import BusClient
from tests.support.servers import wait_for

HOW_TO = Path(__file__).parents[3] / "docs" / "replaying.md"
TRIGGER = {"name": "Ship", "topic": "order.*", "script": "ship.py", "params": {"carrier": "a"}}
WITH_SECRET = b'{"password": "hunter2-xyz"}'


@pytest.fixture(scope="module")
def bus_url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streams")
    with servers.bus_server(folder, "-js", "-sd", str(folder)) as server:
        yield server.url


@pytest.fixture
def client(serve):
    with Client(serve(workers=1).url) as client:
        yield client


@pytest.fixture
def log(client, cache_server):
    with LogWriter(cache_server.url, url=client.url) as writer:
        yield writer


@pytest.fixture
def trigger(client):
    return client.create_trigger(TRIGGER)


@pytest.fixture
def failed(log, trigger):
    def log_failure(run_id, event):
        with log.run("ship.py", trigger=trigger, event=event, id=run_id) as run:
            run.fail("broken")
        assert log.flush(20)

    return log_failure


@pytest.fixture
def seen():
    return []


@pytest.fixture
def cache_with(client, log, bus_url, seen):
    def make(callback=lambda *given: seen.append(given), **options):
        given = {"log": log, "url": client.url, "bus_url": bus_url}
        return TriggerCache(callback, **given | options)

    return make


@pytest.mark.parametrize("body", [b'{"n": 1.10} ', b"text \xc3\xa9", bytes(range(256))], ids=len)
def test_a_replay_is_a_new_attempt_with_the_same_bytes_and_todays_trigger(
    client, trigger, failed, cache_with, seen, body
):
    failed("r", Event("order.placed", body, {"Nats-Msg-Id": "m1"}))
    client.update_trigger(trigger["id"], {"params": {"carrier": "b"}})
    client.create_trigger(TRIGGER | {"name": "Another"})
    assert cache_with().replay("r") is True
    [(fired, event)] = seen
    assert (fired.name, fired.params) == ("Ship", {"carrier": "b"})
    assert (event.topic, event.data, event.headers) == ("order.placed", body, {"Nats-Msg-Id": "m1"})
    run = client.run("r")
    assert (run["status"], len(run["derived"]["earlierAttempts"])) == ("done", 1)
    assert client.runtimes()["items"] == []


def test_a_replay_that_fails_says_so(client, failed, cache_with):
    async def raises(trigger, event):
        await asyncio.sleep(0)
        raise KeyError(current_run().id)

    failed("r", Event("order.placed", b"{}"))
    assert cache_with(raises).replay("r") is False
    assert client.run("r")["error"] == "KeyError: 'r'"
    assert cache_with(lambda *_: current_run().fail("no")).replay("r") is False


def test_a_masked_event_comes_from_its_stream_and_never_from_a_later_one_of_that_name(
    failed, cache_with, seen, bus_url
):
    with BusClient(bus_url) as bus:
        streams = bus.connection.jetstream()

        def fill_stream(*bodies):
            bus.run(streams.add_stream(name="SHOP", subjects=["order.*"]))
            for body in bodies:
                bus.run(streams.publish("order.placed", body, headers={"Tenant": "a"}))

        fill_stream(WITH_SECRET, b"[1]")
        consumer = bus.run(streams.pull_subscribe("order.*"))
        for run_id, got in zip(["masked", "exact"], bus.run(consumer.fetch(2)), strict=True):
            sequence, _, nanoseconds = map(int, got.reply.split(".")[-4:-1])
            place = "SHOP", sequence, nanoseconds // 10**6
            failed(run_id, Event(got.subject, got.data, got.headers, *place))
        cache = cache_with()
        assert cache.replay("masked")
        assert bus.run(streams.stream_info("SHOP")).state.messages == 2

        bus.run(streams.delete_stream("SHOP"))
        assert cache.replay("exact")
        fill_stream(WITH_SECRET.replace(b"2", b"3"), b"[2]")
        with pytest.raises(ReplayError, match="masked or cut, and the stream SHOP no longer holds"):
            cache.replay("masked")
        assert cache.replay("exact")
        bus.run(streams.delete_stream("SHOP"))
    assert [(e.data, e.sequence) for _, e in seen] == [(WITH_SECRET, 1), (b"[1]", 2), (b"[1]", 2)]
    assert all(event.headers == {"Tenant": "a"} for _, event in seen)


def test_a_refusal_says_why_and_calls_nothing(client, log, trigger, failed, cache_with, seen):
    def refused(run_id, reason, **options):
        with pytest.raises(ReplayError, match=reason):
            cache_with(**options).replay(run_id)

    event = Event("order.placed", b"{}")
    failed("r", event)
    failed("masked", Event("order.placed", WITH_SECRET))
    failed("bare", None)
    with log.run("ship.py", trigger=trigger, event=event, id="open") as run:
        with run.sub("part", "part.py", id="child"):
            pass
        assert log.flush(20)
        refused("open", "still running")
    refused("child", "a child of run 'open'")
    refused("masked", "masked or cut, and the event came through no stream")
    refused("bare", "without its event")
    refused("unknown", "cannot be read")
    refused("r", "needs a callback and a log", log=None)
    refused("r", "not in the cache's scripts", scripts=["other.py"])
    client.update_trigger(trigger["id"], {"enabled": False})
    refused("r", "'Ship' is disabled")
    client.delete_trigger(trigger["id"])
    refused("r", "trigger is gone")
    assert seen == []


def test_a_token_that_may_not_read_runs_is_named_as_the_reason(serve, bus_url):
    secured = CATALOGUE | {"ACCESS_JWT_SECRET": "s" * 32}
    given = {"url": serve(secured, workers=1).url, "bus_url": bus_url}
    token = Tokens(secured, None).mint("runtime", "worker", 600)
    cache = TriggerCache(print, log=LogWriter.in_memory(), token=token, **given)
    with pytest.raises(ReplayError, match="the token may not read it"):
        cache.replay("r")


def test_the_how_to_replays_an_error_group_and_the_problem_clears(
    client, log, trigger, cache_with, bus_url, cache_server, tmp_path, request
):
    def bad_deploy(trigger, event):
        with current_run().sub("label", "label.py"):
            return event.json()["address"]

    runtime = cache_with(bad_deploy)  # It stays up, and would fail whatever a replay published.
    request.addfinalizer(runtime.close)
    assert runtime.start(20)
    with BusClient(bus_url) as bus:
        for order in range(12):
            bus.publish("order.placed", {"order": order})
        wait_for(lambda: len(client.runs(workflow="ship.py", status="failed")["items"]) == 12)
    assert log.flush(20)
    wait_for(lambda: client.problems()["items"])
    wait_for(lambda: [group["count"] for group in client.errors()["items"]] == [12])
    [group] = client.errors()["items"]

    (tmp_path / "runtime.py").write_text("def execute(_, event): print(event.json()['order'])")
    (tmp_path / "replay.py").write_text(
        re.search(r"```python\n(.*?)```", HOW_TO.read_text(), re.S)[1]
    )
    urls = {
        "RP_DAG_URL": client.url,
        "RP_DAG_BUS_URL": bus_url,
        "RP_DAG_CACHE_URL": cache_server.url,
    }
    command = [sys.executable, tmp_path / "replay.py", group["id"]]
    *orders, total = subprocess.check_output(command, env=os.environ | urls, text=True).splitlines()

    assert (sorted(map(int, orders)), total) == (list(range(12)), "12 of 12 runs succeeded")
    assert len(client.runs(workflow="ship.py", status="done")["items"]) == 12
    wait_for(lambda: client.problems()["items"] == [])
