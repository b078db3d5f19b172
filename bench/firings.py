"""How fast triggers fire from a stream, beside the least that a consumer of it can do."""

import asyncio
import itertools
import time
from collections.abc import Iterator
from functools import partial

import nats

from bench.deployment import Deployment
from bench.figures import Figure, Target, compared, interleaved, rate
from rp_dag_client import Client, TriggerCache
from tests.support.bus import RawPublisher
from tests.support.servers import wait_for
from tests.support.streams import PlatformStream, jetstream_server

_EVENTS = 20_000
_BARE_BATCH = 100


def rates(deployment: Deployment) -> Iterator[Figure]:
    events, url = deployment.scaled(_EVENTS), deployment.service().process.url
    server = deployment.stack.enter_context(jetstream_server(deployment.folder))
    stream = deployment.stack.enter_context(PlatformStream(server.url))
    Client(url).create_trigger({"name": "Bench", "topic": "shop.order", "script": "order.js"})
    with RawPublisher(server) as bus:
        bus.publish(b"shop.order", *[b"x" * 300] * events)
    info = partial(stream.jetstream.stream_info, stream.name)
    wait_for(lambda: stream.run(info()).state.messages == events)
    queues = (f"queue-{number}" for number in itertools.count())

    def fire() -> float:
        times: list[float] = []
        options = {"url": url, "bus_url": server.url, "queue": next(queues), "stream": stream.name}
        with TriggerCache(lambda *_: times.append(time.perf_counter()), **options):
            wait_for(lambda: len(times) == events, 120)
        return times[-1] - times[0]

    def consume() -> float:
        return asyncio.run(_consume(server.url, next(queues), events))

    ours, bare = interleaved(5, fire, consume)
    measure = "Firings from a stream, against a bare pull consumer's messages"
    yield compared(measure, rate(events, ours), bare, ours, Target("at least", 0.5))


async def _consume(url: str, name: str, events: int) -> float:
    times: list[float] = []
    async with await nats.connect(url) as connection:
        consumer = await connection.jetstream().pull_subscribe("shop.order", name)
        while len(times) < events:
            for message in await consumer.fetch(min(_BARE_BATCH, events - len(times))):
                times.append(time.perf_counter())
                await message.ack()
    return times[-1] - times[0]
