"""The demo's side of the bus. It stands for the platform, so it creates the stream."""

import asyncio
import secrets
import threading
from collections.abc import Callable

import nats

from rp_dag_client import Event

STREAM = "SHOP"

_SUBJECTS = ["billing.>", "clock.>", "crm.>", "file.>", "order.>"]
_KEPT_SECONDS = 3600


def create_stream(url: str) -> None:
    """It does nothing if the stream is there from an earlier start."""

    async def create() -> None:
        async with await nats.connect(url) as bus:
            await bus.jetstream().add_stream(name=STREAM, subjects=_SUBJECTS, max_age=_KEPT_SECONDS)

    asyncio.run(create())


def keep_publishing(
    url: str, next_event: Callable[[], Event], pause: float, stopping: threading.Event
) -> None:
    async def publish() -> None:
        async with await nats.connect(url) as bus:
            while not stopping.is_set():
                event, headers = next_event(), {"Nats-Msg-Id": secrets.token_hex(8)}
                await bus.publish(event.topic, event.data, headers=headers)
                await asyncio.to_thread(stopping.wait, pause)

    asyncio.run(publish())
