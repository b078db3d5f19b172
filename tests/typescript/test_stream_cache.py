"""The TypeScript client's TriggerCache on a JetStream stream, and its replays."""

import re

import pytest

from rp_dag_client import Event, LogWriter, TriggerCache
from rp_dag_client._triggers.firings import run_id_for
from tests.support.bus import RawPublisher, numbered_events
from tests.support.paths import ROOT
from tests.support.servers import stopped, wait_for
from tests.support.streams import PlatformStream, jetstream_server
from tests.typescript.programs import BUN, NODE
from tests.typescript.runtimes import report_of, runtime

SHARED = {"queue": "my shöp 🛒", "stream": "SHOP"}


@pytest.fixture
def bus_server(tmp_path):
    with jetstream_server(tmp_path) as server:
        yield server


@pytest.fixture
def api(serve, bus_server):
    return serve(workers=1, bus_url=bus_server.url)


@pytest.fixture
def shop(bus_server):
    with PlatformStream(bus_server.url) as stream:
        yield stream


@pytest.fixture
def member(programs, bus_server):
    return lambda **options: runtime(programs, bus_server.url, name="js", **SHARED | options)


@pytest.fixture
def in_python():
    return []


@pytest.fixture
def python_member(api, bus_server, in_python):
    def note(trigger, event):
        in_python.append(event.data.decode())

    return lambda **more: TriggerCache(note, url=api.url, bus_url=bus_server.url, **SHARED | more)


@pytest.mark.parametrize("engine", [NODE, BUN], ids=["node", "bun"])
def test_a_backlog_fires_by_the_topic_that_the_trigger_had(api, shop, member, engine):
    shop.store("shop.a", "before the trigger")
    trigger = api.create("T", "shop.a")
    shop.store("shop.a", 1)
    shop.store("shop.b", "too early")
    api.update(trigger, topic="shop.b")
    shop.store("shop.a", "too late")
    shop.store("shop.b", 2)
    with member(engine=engine) as js:
        wait_for(shop.is_settled)
        api.delete(trigger)
        wait_for(lambda: not shop.consumers())
        assert js.end() == ""
    assert sorted(js.bodies) == ["1", "2"]


def test_a_queue_shared_with_python_fires_once_through_edits(
    api, bus_server, shop, member, python_member, in_python
):
    trigger = api.create("T", "shop.a")
    with member() as js, python_member(name="py"), RawPublisher(bus_server) as bus:
        with numbered_events(bus, b"shop.a") as sent:
            for topic in ("shop.*", "*.a"):
                revision = api.update(trigger, topic=topic)["revision"]
                for name in ("js", "py"):
                    wait_for(lambda n=name, r=revision: report_of(api, n).get("revision") == r)
        wait_for(lambda: len(js.bodies + in_python) >= len(sent) and shop.is_settled(), 30)
        js.end()
    assert js.bodies
    assert in_python
    assert sorted(map(int, js.bodies + in_python)) == list(range(len(sent)))


def test_a_run_has_the_id_that_python_gives_and_either_can_replay_it(
    api, cache_server, shop, member, python_member, in_python
):
    trigger, body = api.create("T", "shop.a"), '{"password": "failsafe-hunter2"}'
    shop.store("shop.a", body)
    with member(logged=True) as js:
        [run] = wait_for(lambda: api.get("/v1/executions", status="failed")["items"])
        stored_at = api.get(f"/v1/executions/{run['id']}")["event"]["storedAt"]
        event = Event("shop.a", b"", {}, "SHOP", 1, stored_at)
        assert run["id"] == run_id_for(event, trigger["id"], SHARED["queue"])

        replay = f"cache.replay('{run['id']}')"
        assert js.ask(replay) is False
        assert js.ask(f"isFixed = true, {replay}") is True
        assert api.get(f"/v1/executions/{run['id']}")["status"] == "done"
        with LogWriter(url=api.url, cache_url=cache_server.url) as log:
            assert python_member(log=log).replay(run["id"])
        assert js.bodies + in_python == [body] * 4

        shop.run(shop.jetstream.purge_stream("SHOP"))
        assert "masked or cut, and the stream SHOP no longer holds the event" in js.ask(replay)
        api.update(trigger, enabled=False)
        assert js.ask(replay).endswith('its trigger "T" is disabled')
        assert js.ask("cache.replay('nobody')").startswith("ReplayError")


def test_without_the_stream_it_fires_from_core_nats_and_replays_the_logged_copy(
    api, bus_server, member
):
    trigger = api.create("T", "shop.a")
    with member(starts=False, logged=True) as js, RawPublisher(bus_server) as bus:
        wait_for(lambda: report_of(api, "js").get("notDurable") == [trigger["id"]])
        assert "no such stream" in report_of(api, "js")["streamError"]
        bus.publish(b"shop.a", b'{"n":  1.0}')
        [run] = wait_for(lambda: api.get("/v1/executions", status="done")["items"])
        assert js.ask(f"cache.replay('{run['id']}')") is True
        js.end()
    assert js.bodies == ['{"n":  1.0}'] * 2


def test_a_full_runtime_leaves_events_to_the_others(api, shop, member, python_member, in_python):
    trigger = api.create("T", "shop.a")
    shop.store("shop.a", *["wait"] * 10)
    with member(concurrency=3) as js:
        wait_for(lambda: report_of(api, "js").get("backlog") == {trigger["id"]: 7})
        with python_member():
            wait_for(lambda: len(in_python) == 7)
        js.ask("setTimeout(release, 300), cache.close()")
        assert shop.is_settled()
    assert len(js.bodies) == 3


@pytest.mark.slow
def test_an_event_that_ends_while_the_bus_is_away_is_acknowledged_later(
    api, bus_server, shop, member
):
    api.create("T", "shop.a")
    shop.store("shop.a", "wait")
    with member() as js:
        wait_for(lambda: js.bodies)
        with stopped(bus_server):
            wait_for(lambda: js.ask("cache.streamError"))
            js.ask("release()")
        wait_for(lambda: not js.ask("cache.streamError"))
        shop.store("shop.a", "next")
        wait_for(lambda: "next" in js.bodies and shop.is_settled())
        assert js.ask("cache.disconnections") == 0
        js.end()
    assert js.bodies == ["wait", "next"]


def test_an_event_is_given_up_at_its_sixth_delivery(api, shop, member, python_member):
    trigger = api.create("T", "shop.a")
    with python_member():
        [consumer] = shop.consumers()
    shop.store("shop.a", "poison")
    wait_for(lambda: not shop.consumers()[0].num_waiting)
    for _ in range(5):
        pull = f"$JS.API.CONSUMER.MSG.NEXT.SHOP.{consumer.name}"
        delivery = shop.run(shop.connection.request(pull, b"1", timeout=5, old_style=True))
        shop.run(shop.connection.request(delivery.reply, b"-NAK", timeout=5))
    shop.store("shop.a", "next")
    with member() as js:
        wait_for(shop.is_settled)
        given_up = report_of(api, "js")["givenUp"][trigger["id"]]
        assert "Gave up event 1" in js.end()
    assert (given_up["count"], given_up["sequence"], js.bodies) == (1, 1, ["next"])


@pytest.mark.slow
def test_the_documented_permissions_are_enough(api, programs, tmp_path):
    page = (ROOT / "docs" / "streams.md").read_text()
    [publish] = re.findall(r"^publish: \[.*?\]", page, re.MULTILINE | re.DOTALL)
    limited = f'permissions: {{{publish}, subscribe: ["_INBOX.>", "dag.triggers.changed"]}}'
    users = f"[{{user: js, password: js, {limited}}}, {{user: platform, password: platform}}]"
    (folder := tmp_path / "strict").mkdir()
    (folder / "bus.conf").write_text(f"authorization {{users: {users}}}")
    api.create("T", "shop.a")
    with (
        jetstream_server(folder, "--config", str(folder / "bus.conf")) as server,
        PlatformStream(server.url.replace("//", "//platform:platform@")) as shop,
        runtime(programs, server.url.replace("//", "//js:js@"), **SHARED) as js,
    ):
        shop.store("shop.a", 1)
        wait_for(shop.is_settled)
        assert js.end() == ""
    assert js.bodies == ["1"]


@pytest.mark.slow
def test_a_long_callback_is_kept_alive_and_a_former_consumer_is_deleted(
    api, shop, member, python_member, in_python
):
    api.create("Long", "shop.long")
    moved = api.create("Moved", "shop.a")
    shop.store("shop.long", "wait")
    with member() as js:
        wait_for(lambda: js.bodies)
        js.ask("void setTimeout(release, 33_000)")
        api.update(moved, topic="shop.b")
        wait_for(lambda: len(shop.consumers()) == 3)
        wait_for(lambda: len(shop.consumers()) == 2, 30)
        with python_member():
            wait_for(shop.is_settled, 40)
        js.end()
    assert js.bodies + in_python == ["wait"]
