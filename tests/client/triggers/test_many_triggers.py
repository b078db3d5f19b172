"""Many triggers that match one event."""

import threading
from collections import Counter
from contextlib import ExitStack

import pytest

from rp_dag_client import TriggerCache
from tests.support import servers
from tests.support.bus import RawPublisher, bytes_sent
from tests.support.servers import wait_for


@pytest.mark.parametrize(
    ("members", "options"),
    [(1, {"scripts": [f"{n}.js" for n in range(100)]}), (3, {"queue": "q"})],
    ids=["alone", "in a queue"],
)
def test_an_event_crosses_the_wire_once_and_fires_each(api, tmp_path, members, options):
    """Older servers slow the publisher and lose nothing, so only the bytes show the copies."""
    topics = ["e.x"] * 97 + ["e.*", "*.x", ">"]
    triggers = [{"name": f"{n}", "topic": t, "script": f"{n}.js"} for n, t in enumerate(topics)]
    api.ok("POST", "/v1/triggers/apply", triggers)
    events = [bytes([n]) * 100_000 for n in range(50)] + [b"x" * 1_000_000]
    port, fired, all_sent = servers.free_port(), [], threading.Event()

    def on_fire(trigger, event):
        all_sent.wait(30)  # So all wait at once, and must fit the default max_bytes.
        fired.append((trigger.name, event.data[0]))

    with ExitStack() as stack:
        server = stack.enter_context(servers.bus_server(tmp_path, "-m", str(port)))
        caches = [
            stack.enter_context(TriggerCache(on_fire, url=api.url, bus_url=server.url, **options))
            for _ in range(members)
        ]
        stack.enter_context(RawPublisher(server)).publish(b"e.x", *events)
        all_sent.set()
        assert wait_for(lambda: bytes_sent(port)) <= sum(map(len, events))

    assert Counter(fired) == Counter((t["name"], event[0]) for t in triggers for event in events)
    assert [(c.dropped_events, c.disconnections) for c in caches] == [(0, 0)] * members


def test_firings_share_an_event_in_the_bound_but_not_its_headers():
    seen = []

    def on_fire(trigger, event):
        seen.append(event.headers.pop("K"))

    triggers = [{"topic": "a", "script": "s"}] * 100
    with TriggerCache.in_memory(on_fire, triggers, max_bytes=1_500_000) as cache:
        for _ in range(3):
            cache.publish("a", bytes(1_000_000), {"K": "v"})
    assert (seen, cache.dropped_events) == (["v"] * 300, 0)
