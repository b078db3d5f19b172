"""The bus is restarted, frozen and slowed while triggers are edited and events flow."""

import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

import pytest

from rp_dag_client import TriggerCache
from tests.support import servers
from tests.support.bus import RawPublisher, SlowLink
from tests.support.servers import wait_for

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)]

TOPICS = ["e.x", "e.*", "e.>", "*.x"]  # Each matches every event.
# Two caches share a queue, two that name their scripts share another, and one is on its own.
QUEUES = ["q", "q", "scripts", "scripts", None]


def restart(server, links, seconds):
    with servers.stopped(server):
        time.sleep(seconds / 4)


def freeze(server, links, seconds):
    with servers.frozen(server):
        time.sleep(seconds)


def slow_down(server, links, seconds):
    for link in links:
        link.delay = seconds / 2
    time.sleep(seconds)
    for link in links:
        link.delay = 0


def restart_slowly(server, links, seconds):
    server.process.kill()
    server.process.wait()
    server.start()
    slow_down(server, links, seconds)


FAULTS = [restart, freeze, slow_down, restart_slowly]


@contextmanager
def repeating(action, pause):
    stop = threading.Event()

    def repeat():
        while not stop.wait(pause):
            action()

    with ThreadPoolExecutor(1) as thread:
        work = thread.submit(repeat)
        try:
            yield
        finally:
            stop.set()
        work.result()


def fires_once_through(rounds, crowd, serve, server):
    """Three triggers move between topics, beside a `crowd` of them that stays on one."""
    chance, editor = random.Random(21), random.Random(12)
    faults = FAULTS * rounds
    chance.shuffle(faults)
    api = serve(bus_url=server.url, workers=1)
    moving = [api.create(f"t{n}", topic) for n, topic in enumerate(TOPICS[:3])]
    triggers = moving + [api.create(f"crowd {n}", "e.x") for n in range(crowd)]
    numbers, fired, twice = itertools.count(), {}, []

    def follow(link, queue):
        def on_fire(trigger, event):
            firing, call = (queue, trigger.id, int(event.data)), object()
            if fired.setdefault(firing, call) is not call:
                twice.append(firing)

        scripts = [moving[0]["script"]] if queue == "scripts" else None
        options = {"queue": queue, "scripts": scripts, "refresh_seconds": 1}
        return TriggerCache(on_fire, url=api.url, bus_url=link.url, **options)

    def have_fired(events):
        firings = itertools.product(set(QUEUES), (t["id"] for t in triggers), events)
        return all(firing in fired for firing in firings)

    def publish():
        batch = list(itertools.islice(numbers, 1 if crowd else 10))
        with RawPublisher(server) as bus:
            bus.publish(b"e.x", *(b"%d" % number for number in batch))
        return batch

    def try_to_publish():
        with suppress(OSError, AssertionError):  # Never sent again, so no number comes twice.
            publish()

    def edit():
        return api.update(editor.choice(moving), topic=editor.choice(TOPICS))

    def all_fire(probes):
        probes.append(publish())
        time.sleep(0.1 + crowd / 100)
        return any(map(have_fired, probes))

    with ExitStack() as stack:
        links = [stack.enter_context(SlowLink(server)) for _ in QUEUES]
        caches = [stack.enter_context(follow(*pair)) for pair in zip(links, QUEUES, strict=True)]
        for fault in faults:
            with repeating(try_to_publish, 0.03 + crowd / 100), repeating(edit, 0.2):
                fault(server, links, chance.uniform(2, 5))
                wait_for(partial(all_fire, []), 60)
            # Once every cache is back, nothing may be lost either.
            revision = api.create(f"Marker {next(numbers)}", "marker", enabled=False)["revision"]
            wait_for(lambda at=revision: all(cache.revision == at for cache in caches), 60)
            with repeating(edit, 0.02):
                calm = [number for _ in range(20) for number in publish()]
            wait_for(lambda calm=calm: have_fired(calm), 60)

    assert twice[:5] == []
    assert all(cache.disconnections >= 2 * rounds for cache in caches)
    assert [link.most_open for link in links] == [1] * len(links)
    return f"{len(fired)} firings through {len(faults)} faults of the bus, and none twice"


def test_no_event_fires_twice_through_one_round_of_faults(serve, bus_server):
    fires_once_through(1, 0, serve, bus_server)


@pytest.mark.soak
def test_no_event_fires_twice_through_many(serve, bus_server, request):
    print(fires_once_through(request.config.getoption("rounds"), 0, serve, bus_server))


@pytest.mark.soak
def test_nor_with_100_triggers_on_one_topic(serve, bus_server, request):
    rounds = max(1, request.config.getoption("rounds") // 5)  # Every firing is kept in memory.
    print(fires_once_through(rounds, 100, serve, bus_server))
