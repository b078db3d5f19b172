"""Runtimes are killed and the bus is restarted while triggers are edited and events flow."""

import itertools
import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, suppress

import nats.errors
import pytest

from rp_dag_client import Client, LogWriter
from rp_dag_client._triggers.topics import matches
from tests.support import servers
from tests.support.servers import wait_for
from tests.support.streams import PlatformStream, jetstream_server
from tests.system.test_firing_once import repeating

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)]

TOPICS = ["shop.a.x", "shop.b.x", "shop.*.x", "shop.a.*", "shop.>"]
RUNTIME = """
import sys, time
from rp_dag_client import LogWriter, TriggerCache
from rp_dag_client._triggers import consumers
consumers.ACK_WAIT_SECONDS = 3
url, bus_url, cache_url = sys.argv[1:]
log = LogWriter(cache_url, url=url)
options = {"url": url, "bus_url": bus_url, "queue": "q", "stream": "SHOP", "refresh_seconds": 1}
with TriggerCache(lambda *_: time.sleep(0.05), log=log, **options):
    time.sleep(10**6)
"""


def each_event_has_one_run(rounds, serve, cache_url, folder):
    chance, editor, publisher = (random.Random(seed) for seed in range(3))
    with ExitStack() as stack:
        server = stack.enter_context(jetstream_server(folder))
        stream = stack.enter_context(PlatformStream(server.url))
        api = serve(bus_url=server.url, workers=1, max_runs=10**7)
        triggers = [api.create(f"t{n}", topic) for n, topic in enumerate(TOPICS[:3])]
        topics = {trigger["id"]: trigger["topic"] for trigger in triggers}
        expected, acknowledged, numbers = set(), set(), itertools.count()
        replaced_at, allowed = {}, set()  # A former topic still fires until its edit is live.

        def edit_and_publish():
            """On one thread, so that each event's triggers are known."""
            if editor.random() < 0.1:
                edited = api.update(editor.choice(triggers), topic=editor.choice(TOPICS))
                replaced_at[edited["id"], topics[edited["id"]]] = time.monotonic()
                topics[edited["id"]] = edited["topic"]
            topic = publisher.choice(TOPICS[:2])
            recent = [former for former, at in replaced_at.items() if time.monotonic() < at + 3]
            with suppress(nats.errors.Error, TimeoutError):
                acknowledged.add(sequence := stream.store(topic, next(numbers)))
                expected.update((id, sequence) for id in topics if matches(topics[id], topic))
                allowed.update((id, sequence) for id, former in recent if matches(former, topic))

        def start():
            command = [sys.executable, "-c", RUNTIME, api.url, server.url, cache_url]
            process = stack.enter_context(subprocess.Popen(command))
            stack.callback(process.kill)
            return process

        def kill(*members):
            for member in members:
                runtimes[member].kill()
            time.sleep(chance.uniform(0, 2))
            for member in members:
                runtimes[member] = start()

        def restart_bus():
            with servers.stopped(server):
                time.sleep(chance.uniform(0, 1))

        runtimes = [start(), start()]
        faults = [lambda: kill(0), lambda: kill(1), lambda: kill(0, 1), restart_bus] * rounds
        chance.shuffle(faults)
        with repeating(edit_and_publish, 0.03):
            for fault in faults:
                time.sleep(chance.uniform(3, 5))
                fault()
        wait_for(lambda: len(stream.consumers()) == len(triggers) and stream.is_settled(), 120)
        # A writer that starts commits what the killed ones left in the cache.
        with LogWriter(cache_url, url=api.url) as log:
            log.flush()
        with suppress(AssertionError):  # The comparison below says what is missing.
            wait_for(lambda: expected <= finished_runs(api).keys())
        runs = finished_runs(api)

    ours = {firing: count for firing, count in runs.items() if firing[1] in acknowledged}
    assert len(expected) > 20 * rounds
    assert ours == dict.fromkeys(expected | (allowed & ours.keys()), 1)
    assert len(ours) < 1.1 * len(expected)
    return f"{len(acknowledged)} events had their {len(ours)} runs through {len(faults)} faults"


def finished_runs(api):
    """How many runs are done for each trigger and sequence."""
    counts, cursor = Counter(), None
    with Client(api.url) as client:
        while True:
            page = client.runs(status="done", limit=200, cursor=cursor)
            counts.update((r["trigger"]["id"], r["cause"]["sequence"]) for r in page["items"])
            if not (cursor := page.get("nextCursor")):
                return counts


def test_each_event_has_one_run_through_one_round_of_faults(serve, cache_server, tmp_path):
    print(each_event_has_one_run(1, serve, cache_server.url, tmp_path))


@pytest.mark.soak
def test_each_event_has_one_run_through_many(serve, cache_server, tmp_path, request):
    rounds = request.config.getoption("rounds")
    print(each_event_has_one_run(rounds, serve, cache_server.url, tmp_path))
