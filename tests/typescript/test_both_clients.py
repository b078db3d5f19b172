"""The Python and TypeScript clients play the same scenarios, and must leave the same trees."""

import json
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import redis

from tests.support import servers
from tests.support.bus import BusClient
from tests.support.callers import run_path
from tests.support.servers import clean_environment, wait_for
from tests.support.streams import PlatformStream, jetstream_server

SCENARIOS = Path(__file__).with_name("scenarios")
COMMANDS = {
    "python": [sys.executable, SCENARIOS / "runtime.py"],
    "typescript": ["node", SCENARIOS / "runtime.mjs"],
}
LANGUAGES = list(COMMANDS)
BOTH_WAYS = [LANGUAGES, LANGUAGES[::-1]]


class Runtime(subprocess.Popen):
    def read(self):
        return self.stdout.readline().strip()

    def wait_for_pause(self):
        assert self.read() == "paused"

    def resume(self):
        print(file=self.stdin, flush=True)

    def finish(self):
        assert self.wait(60) == 0


@pytest.fixture
def play(built_client, api, cache_server):
    """Starts a scenario in one language. Keywords are variables, without their RP_DAG_."""
    with ExitStack() as stack:

        def start_runtime(language, *arguments, **settings):
            settings = {"url": api.url, "cache_url": cache_server.url} | settings
            variables = {f"RP_DAG_{name.upper()}": value for name, value in settings.items()}
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            command = [*COMMANDS[language], *arguments]
            runtime = Runtime(command, env=clean_environment(**variables), **pipes)
            stack.enter_context(runtime)
            stack.callback(runtime.kill)
            return runtime

        yield start_runtime


def tree_of(api, run_id):
    """The tree with its payloads and derived facts, less what must differ between two runs."""
    tree = api.get(run_path(run_id, "/tree"), limit=2000, payloads="true")
    ids = [run_id, *(run["id"] for run in tree["executions"])]

    def comparable(value, name=""):
        if value is None:
            return None
        if re.fullmatch(r"at|.+(At|Ms)|stack|logger|version", name):
            return "given"
        if isinstance(value, dict):
            return {k: comparable(v, k) for k, v in value.items() if v is not None}
        if isinstance(value, list):
            return [comparable(item) for item in value]
        return f"run {ids.index(value)}" if value in ids else value

    return comparable({name: tree[name] for name in ("execution", "rows", "executions")})


def the_same_tree(api, run_ids=LANGUAGES):
    first, second = (tree_of(api, run_id) for run_id in run_ids)
    assert first == second
    return first


def states(tree):
    return [tree["execution"]["status"], *(f"{row['node']} {row['state']}" for row in tree["rows"])]


def test_a_nested_run_with_failures_and_a_secret(api, play):
    for runtime in [play(language, "nested", language) for language in LANGUAGES]:
        runtime.finish()
    tree = the_same_tree(api)
    assert states(tree) == [
        *("failed", "fetch done", "parse done", "reserve failed", "reserve done"),
        *("pay failed", "charge failed"),
    ]
    assert "Logged in with" in json.dumps(tree)
    assert "correct-horse" not in json.dumps(tree)


def test_each_takes_up_what_the_other_delegates(api, play):
    for sender, worker in BOTH_WAYS:
        parent = play(sender, "delegate", sender)
        parent.finish()
        play(worker, "take_up", parent.read()).finish()
    tree = the_same_tree(api)
    assert states(tree) == ["done", "résumé done", "scale done"]
    assert tree["executions"][-1]["parentNode"] == "résumé"


def test_a_chain_goes_from_python_to_typescript_and_back(api, play, bus_server):
    links = {"a": "python", "b": "typescript", "c": "python"}
    for name in links:
        api.create(name, f"shop.{name}", f"{name}.js")
    runtimes = {n: play(links[n], "relay", f"{n}.js", bus_url=bus_server.url) for n in links}
    headers = None
    with BusClient(bus_server.url) as bus:
        for name, runtime in runtimes.items():
            runtime.wait_for_pause()
            bus.publish(f"shop.{name}", {}, headers)
            headers = dict(pair.split("=") for pair in runtime.read().split())
            runtime.resume()
            runtime.finish()
    a, b, c = sorted(api.get("/v1/executions")["items"], key=lambda run: run["workflow"])
    assert [api.get(run_path(run["id"]))["cause"] for run in (a, b, c)] == [
        {"topic": "shop.a"},
        {"topic": "shop.b", "executionId": a["id"], "hops": 1},
        {"topic": "shop.c", "executionId": b["id"], "hops": 2},
    ]


@pytest.mark.slow
def test_an_outage_of_the_service(api, play, cache):
    runtimes = [play(language, "outage", language) for language in LANGUAGES]
    for runtime in runtimes:
        runtime.wait_for_pause()
    api.service.kill()
    for runtime in runtimes:
        runtime.resume()
        runtime.wait_for_pause()
    api.service.start()
    for runtime in runtimes:
        runtime.resume()
        runtime.finish()
    assert states(the_same_tree(api)) == ["done", "wait done", "during done"]
    assert cache.keys() == []


@pytest.mark.slow
def test_a_cache_that_is_smaller_than_the_run(serve, play, tmp_path):
    with servers.cache_server(tmp_path) as server, redis.Redis.from_url(server.url) as cache:
        api = serve(cache_url=server.url, workers=1)
        cache.config_set("maxmemory", cache.info()["used_memory"] + 800_000)
        for language in LANGUAGES:
            cache.config_resetstat()
            play(language, "large", language, url=api.url, cache_url=server.url).finish()
            assert "errorstat_OOM" in cache.info("errorstats")
        assert [row["result"] for row in the_same_tree(api)["rows"]] == list(range(1500))


@pytest.mark.slow
def test_each_recovers_what_the_other_left_when_it_was_killed(api, play, cache):
    def is_staged(run_id):
        return cache.exists(*(f"dag:log:{run_id}:{k}" for k in ("exec", "n:000001", "n:000002")))

    nowhere = f"http://127.0.0.1:{servers.free_port()}"
    for victim, heir in BOTH_WAYS:
        runtime = play(victim, "killed", victim, url=nowhere)
        wait_for(lambda victim=victim: is_staged(victim) == 3)
        runtime.kill()
        runtime.wait()
        runtime = play(heir, "recover")
        wait_for(lambda: not cache.exists("dag:log:unconfirmed"))
        runtime.resume()
        runtime.finish()
    assert states(the_same_tree(api)) == ["running", "first done", "second running"]


@pytest.mark.slow
def test_an_event_that_one_dies_on_is_the_others_second_attempt(api, play, tmp_path):
    api.create(topic="shop.order")
    with jetstream_server(tmp_path) as bus, PlatformStream(bus.url) as stream:
        stream.store("shop.order", '{"order": 17}')
        for victim, heir in BOTH_WAYS:
            # Each pair is a queue of its own, so both fire the one event.
            runtime = play(victim, "follow", victim, "hang", bus_url=bus.url)
            runtime.wait_for_pause()
            runtime.wait_for_pause()
            runtime.kill()
            runtime.wait()
            # This spares the test the 30 seconds after which the stream would deliver it again.
            [consumer] = [each for each in stream.consumers() if each.num_ack_pending]
            stream.run(
                stream.connection.request(f"$JS.ACK.SHOP.{consumer.name}.1.1.1.0.0", b"-NAK")
            )
            runtime = play(heir, "follow", victim, "finish", bus_url=bus.url)
            runtime.wait_for_pause()
            wait_for(stream.is_settled)
            runtime.resume()
            runtime.finish()
    tree = the_same_tree(api, api.run_ids())
    assert states(tree) == ["done", "first done", "second running"]
    assert tree["rows"][0]["result"] == {"order": 17}
    assert tree["rows"][1]["derived"]["earlierAttempt"]
