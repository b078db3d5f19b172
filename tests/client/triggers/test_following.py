import asyncio
import queue
import signal
import subprocess
import sys
import time

import pytest

from rp_dag_client import TriggerCache
from tests.support import servers
from tests.support.bus import BusClient
from tests.support.paths import ROOT
from tests.support.servers import clean_environment, wait_for

EXAMPLE = ROOT / "examples" / "runtime.py"


@pytest.fixture
def bus(bus_server):
    with BusClient(bus_server.url) as client:
        yield client


def cache_into(fired, api, bus_server, **options):
    def on_fire(trigger, event):
        fired.put((trigger.name, event.json()))

    return TriggerCache(on_fire, url=api.url, bus_url=bus_server.url, **options)


def test_each_matching_trigger_fires_once_across_replicas(api, bus, bus_server):
    patterns = {"exact": "a.b", "twin": "a.b", "star": "a.*", "tail": ">", "other": "b"}
    for name, topic in patterns.items():
        api.create(name, topic)
    api.create("off", "a.b", enabled=False)
    fired = queue.Queue()

    with (
        cache_into(fired, api, bus_server, queue="q") as cache,
        cache_into(fired, api, bus_server, queue="q"),
    ):
        assert {t.name for t in cache.matching("a.b")} == {"exact", "twin", "star", "tail"}
        for number in range(20):
            bus.publish("a.b", number)
        calls = [fired.get(timeout=15) for _ in range(80)]

    assert set(calls) == {(name, n) for name in list(patterns)[:4] for n in range(20)}
    assert fired.empty()


def test_without_a_bus_it_polls(api):
    with TriggerCache(url=api.url, refresh_seconds=0.05) as cache:
        api.create("t", "a.>", params={"n": 2**70})
        assert wait_for(lambda: cache.matching("a.b"))[0].params == {"n": 2**70}


def test_a_coroutine_runs_on_the_callers_loop(api, bus, bus_server):
    api.create("t", "a")

    async def main():
        loops = asyncio.Queue()

        async def on_fire(trigger, event):
            loops.put_nowait(asyncio.get_running_loop())

        with TriggerCache(on_fire, url=api.url, bus_url=bus_server.url):
            bus.publish("a", 1)
            return await asyncio.wait_for(loops.get(), 15) is asyncio.get_running_loop()

    assert asyncio.run(main())


def test_the_example_runtime_closes_the_loop(api, bus, bus_server, cache_server, cache):
    environment = clean_environment(
        RP_DAG_URL=api.url, RP_DAG_CACHE_URL=cache_server.url, RP_DAG_BUS_URL=bus_server.url
    )
    trigger = api.create("Greet", "user.>", "workflows/welcome.py")

    def finished(workflow, status="done"):
        return api.get("/v1/executions", status=status, workflow=f"workflows/{workflow}.py")[
            "items"
        ]

    with subprocess.Popen(
        [sys.executable, EXAMPLE],
        env=environment,
        stdout=subprocess.PIPE,
        # A test run in a shell's background ignores Ctrl-C, and would pass that on.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as runtime:
        try:
            runtime.stdout.readline()
            bus.publish("user.joined", {"name": "Ada"})
            [run] = wait_for(lambda: finished("welcome"))
            assert run["cause"]["topic"] == "user.joined"
            assert [(row["node"], row["depth"]) for row in api.tree(run["id"])["rows"]] == [
                ("write greeting", 0),
                ("deliver", 0),
                ("render", 1),
                ("send", 1),
                ("connect", 1),
            ]
            connect = api.tree(run["id"])["rows"][-1]
            assert (connect["parentSeq"], len(connect["logs"])) == (2, 1)
            assert run["labels"]["release"] == "dev"

            bus.run(bus.connection.publish("user.joined", b"password=made-up"))
            bus.publish("user.joined", [{"name": "Ada", "password": "made-up"}])
            wait_for(lambda: len(finished("welcome", "failed")) == 2)
            bodies = [
                api.get(f"/v1/executions/{run['id']}")["event"]["data"]
                for run in finished("welcome", "failed")
            ]
            [user], text = sorted(bodies, key=str)
            assert (text, user["name"]) == ("password=<redacted>", "Ada")
            assert "made-up" not in str(bodies)

            api.update(trigger, enabled=False)
            # Once this later edit has taken effect, so has the one before it.
            api.create("Marker", "marker", "workflows/send-mail.py")
            wait_for(lambda: bus.publish("marker", {"text": ""}) or len(finished("send-mail")) > 1)
            bus.publish("user.joined", {"name": "Bo"})
        finally:
            runtime.send_signal(signal.SIGINT)
    assert runtime.returncode == 0
    assert len(finished("welcome")) == 1


@pytest.mark.slow
def test_it_follows_edits_and_outlasts_the_service_and_the_bus(serve, tmp_path):
    with servers.bus_server(tmp_path) as bus_server, BusClient(bus_server.url) as bus:
        api = serve(bus_url=bus_server.url, workers=1)
        fired = queue.Queue()
        with cache_into(fired, api, bus_server, refresh_seconds=600) as cache:
            trigger = api.create("t", "old")
            api.update(trigger, topic="new")
            wait_for(lambda: cache.revision == 2)
            api.service.stop()
            bus_server.stop()
            bus_server.start()
            wait_for(lambda: bus.connection.is_connected)

            def fires():
                bus.publish("old", "old")
                bus.publish("new", "new")
                return not fired.empty()

            wait_for(fires)
            assert fired.get() == ("t", "new")

            api.service.start()
            api.delete(trigger)
            wait_for(lambda: cache.matching("new") == [])


@pytest.mark.slow
def test_a_topic_dropped_while_the_bus_hangs_fires_once_when_it_returns(api, tmp_path):
    trigger, fired = api.create("t", "a"), queue.Queue()
    with (
        servers.bus_server(tmp_path) as own_bus,
        cache_into(fired, api, own_bus, refresh_seconds=0.1) as cache,
    ):
        with servers.frozen(own_bus):
            api.update(trigger, enabled=False)
            wait_for(lambda: not cache.matching("a"))
            time.sleep(5)  # Past the timeouts of a check that was under way, and of unsubscribing.
        own_bus.stop()
        own_bus.start()
        revision = api.update(trigger, enabled=True)["revision"]
        wait_for(lambda: cache.revision == revision)
        with BusClient(own_bus.url) as bus:
            bus.publish("a", 1)
    assert list(fired.queue) == [("t", 1)]
